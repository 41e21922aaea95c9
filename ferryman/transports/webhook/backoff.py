"""Deciding when to retry a webhook, and telling the receiver's outage from the failure of one message."""

import threading
import time
from dataclasses import dataclass

FIRST_DELAY_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 10.0
"""The longest back-off in an outage, and so how soon its end is noticed."""
LONGEST_DELAY_SECONDS = 300.0
"""The longest back-off of one message that fails while others are taken."""
MESSAGES_FOR_OUTAGE = 3
"""When this many different messages fail with no success in between, the receiver is taken to be down."""
_REMEMBERED = 10_000


@dataclass
class Setback:
    """The retry state of a message that met a time-out or an answer such as 503."""

    reason: str
    since: float
    """When its first failed request began."""
    delay: float = FIRST_DELAY_SECONDS / 2
    retry_at: float = 0.0


class ReceiverBackoff:
    """Tracks one receiver's failures, for all the threads of a process. Times are on the monotonic clock.

    A 503 may mean that the receiver is down, or that this one message is too much for it. So at first only the message
    backs off. The whole receiver is paused when several messages fail in a row, or when the answer says so itself.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._setbacks: dict[str, Setback] = {}
        self._failed_in_a_row: set[str] = set()
        self._answered_at = self._pause = 0.0
        self.paused_until = 0.0
        self.outage: str | None = None
        """Why the receiver was paused. It stays set until a request succeeds, and meanwhile one is sent at a time."""

    def setback(self, message_id: str) -> Setback | None:
        return self._setbacks.get(message_id)

    def is_singled_out(self, setback: Setback) -> bool:
        """Return whether the receiver has answered other messages since this one first failed."""
        return self._answered_at > setback.since

    def note_answer(self, message_id: str) -> None:
        """Record that the receiver took or refused a message, which shows that it works."""
        with self._lock:
            self._answered_at = time.monotonic()
            self._setbacks.pop(message_id, None)
            self._failed_in_a_row.clear()
            # A request that was already under way when the pause began does not end it.
            if self._answered_at >= self.paused_until:
                self.outage, self._pause = None, 0.0

    def note_setback(self, message_id: str, reason: str, began: float, *, pause: float | None) -> None:
        """Record a request that failed in a way that costs no attempt.

        Args:
            message_id: The message's id.
            reason: The cause, for operators.
            began: When the request began.
            pause: None if the message may be the cause. Otherwise the least seconds to leave the receiver alone.
        """
        with self._lock:
            now = time.monotonic()
            known = self._setbacks.pop(message_id, None)
            if not (known and self.is_singled_out(known)):
                self._failed_in_a_row.add(message_id)
            setback = self._setbacks[message_id] = known or Setback(reason, began)
            if len(self._setbacks) > _REMEMBERED:
                del self._setbacks[next(iter(self._setbacks))]
            longest = LONGEST_DELAY_SECONDS if self.is_singled_out(setback) and pause is None else LONGEST_PAUSE_SECONDS
            setback.reason, setback.delay = reason, min(2 * setback.delay, longest)
            setback.retry_at = now + setback.delay
            if pause is not None or len(self._failed_in_a_row) >= MESSAGES_FOR_OUTAGE:
                if now >= self.paused_until:  # requests that fail together count once
                    self._pause = min(max(2 * self._pause, FIRST_DELAY_SECONDS), LONGEST_PAUSE_SECONDS)
                self.outage, self.paused_until = reason, max(self.paused_until, now + max(self._pause, pause or 0))
                setback.retry_at = 0.0
