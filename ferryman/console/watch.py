"""Caching the brokers' answers, so that a page never waits for a broker that is down."""

import threading
import time

from ferryman.config.settings import Settings
from ferryman.operations.status import BrokerAnswers, Status, ask_brokers, status

ASK_SECONDS = 10.0
STALE_SECONDS = 120.0
PAGE_SECONDS, PROBE_SECONDS = 0.05, 2.0
"""How long the brokers may take, if it is time to ask them again."""


class StatusCache:
    """The deployment's status, with the brokers' latest answers. A background thread asks for new ones."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._answers = (-float("inf"), BrokerAnswers())
        self._asking: threading.Thread | None = None
        self._last: tuple[float, Status] | None = None
        self._lock = threading.Lock()

    def status(self, *, max_age: float = 0, probe: bool = False) -> Status:
        """Return the status, or one that is up to `max_age` seconds old. A `probe` waits longer for the brokers."""
        if (last := self._last) and time.monotonic() - last[0] < max_age:
            return last[1]
        found = status(self._settings, answers=self._brokers(probe))
        self._last = (time.monotonic(), found)
        return found

    def _brokers(self, probe: bool) -> BrokerAnswers:
        asking = None
        with self._lock:
            if self._age() > ASK_SECONDS and not (self._asking and self._asking.is_alive()):
                self._asking = asking = threading.Thread(target=self._ask, name="ferryman-brokers", daemon=True)
                asking.start()
        if asking:
            asking.join(PROBE_SECONDS if probe else PAGE_SECONDS)
        if self._age() < STALE_SECONDS:
            return self._answers[1]
        # A broker that is down never answers in time, so a probe that comes seldom would never hear of it.
        return BrokerAnswers(findings=self._answers[1].findings) if probe else BrokerAnswers()

    def _age(self) -> float:
        return time.monotonic() - self._answers[0]

    def _ask(self) -> None:
        answers = ask_brokers(self._settings)
        self._answers = (time.monotonic(), answers)
