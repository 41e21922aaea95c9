"""Slowing down whoever guesses passwords, without locking out those who know them."""

import threading
import time
from dataclasses import dataclass, field
from hashlib import sha256
from math import ceil

from werkzeug.exceptions import TooManyRequests

FREE_GUESSES = 5
LONGEST_WAIT = 60
FORGET_SECONDS = 900
REPEAT_SECONDS = 0.3
"""The delay for a wrong password that keeps being sent."""
_MOST_RECORDS = 1024


@dataclass
class _Failures:
    passwords: set[bytes] = field(default_factory=set)
    """Digests of the different wrong passwords."""
    attempts: int = 0
    last_at: float = 0
    closed_until: float = 0


class Guesses:
    """The recent wrong passwords of one console process.

    After `FREE_GUESSES` different wrong passwords for a name, no password for it is judged for a second, and each
    further guess doubles that wait. A client that has signed in before is counted apart, so a stranger's guesses do
    not hold it up. Nor does a forgotten script that keeps sending one old password: that is only answered slowly.
    """

    def __init__(self) -> None:
        self._failures: dict[object, _Failures] = {}
        self._known: set[tuple[str, str]] = set()
        self._lock, self._delaying = threading.Lock(), threading.Lock()

    def judge(self, name: str, password: str, client: str, *, is_account: bool, is_right: bool) -> bool:
        """Return `is_right`, or raise `TooManyRequests` without giving it away if the attempt comes too soon."""
        now, digest = time.monotonic(), sha256(ascii((name, password)).encode()).digest()
        with self._lock:
            # Names that are no account's share a bounded number of records, and are treated alike in all else.
            key = (
                (name, client) if (name, client) in self._known else name if is_account else hash(name) % _MOST_RECORDS
            )
            if key not in self._failures or now - self._failures[key].last_at > FORGET_SECONDS:
                self._failures[key] = _Failures(last_at=now)
            it = self._failures[key]
            if now < it.closed_until:
                raise _too_soon(it.closed_until - now)
            if is_right:
                if len(self._known) < _MOST_RECORDS:
                    self._known.add((name, client))
                return True
            it.attempts, it.last_at = it.attempts + 1, now
            if digest not in it.passwords:
                if (excess := len(it.passwords) + 1 - FREE_GUESSES) >= 0:
                    it.closed_until = now + min(2**excess, LONGEST_WAIT)
                if excess < 20:
                    it.passwords.add(digest)
                return False
        if it.attempts > FREE_GUESSES:
            self._delay()
        return False

    def _delay(self) -> None:
        """Only one request is delayed at a time, or a few of them could occupy all the console's threads."""
        if not self._delaying.acquire(blocking=False):
            raise _too_soon(REPEAT_SECONDS)
        try:
            time.sleep(REPEAT_SECONDS)
        finally:
            self._delaying.release()


def _too_soon(seconds: float) -> TooManyRequests:
    wait = ceil(seconds)
    return TooManyRequests(f"There were too many wrong passwords. Try again in {wait} s.", retry_after=wait)
