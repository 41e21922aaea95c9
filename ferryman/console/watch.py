"""The deployment's status, with the brokers' last answers. A page never waits for a broker."""

import threading
import time
from collections.abc import Mapping
from dataclasses import replace

from ferryman.config.settings import Settings
from ferryman.findings import Finding
from ferryman.operations import alerts
from ferryman.operations.limits import limit_findings
from ferryman.operations.status import Status, lags, status

ASK_SECONDS = 10.0
STALE_SECONDS = 120.0


class Watch:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._answers: tuple[float, Mapping[str, int], list[Finding]] | None = None
        self._asking: threading.Thread | None = None
        self._last: tuple[float, Status] | None = None
        self._lock = threading.Lock()

    def status(self, *, max_age: float = 0, wait: float = 0.05) -> Status:
        """`wait` is how long the brokers may take, if it is time to ask them again."""
        if (last := self._last) and time.monotonic() - last[0] < max_age:
            return last[1]
        behind, faults = self._brokers(wait)
        found = status(self._settings)
        endpoints = [replace(it, lag=behind.get(it.name)) if it.kind == "consumer" else it for it in found.endpoints]
        more = [*faults, *alerts.delivery_findings(self._settings)]
        more += limit_findings(self._settings, replace(found, endpoints=endpoints))
        findings = sorted(dict.fromkeys([*found.findings, *more]), key=lambda finding: finding.severity)
        self._last = (time.monotonic(), replace(found, endpoints=endpoints, findings=findings))
        return self._last[1]

    def _brokers(self, wait: float) -> tuple[Mapping[str, int], list[Finding]]:
        with self._lock:
            if self._age() > ASK_SECONDS and not (self._asking and self._asking.is_alive()):
                self._asking = asking = threading.Thread(target=self._ask, name="ferryman-brokers", daemon=True)
                asking.start()
            else:
                asking = None
        if asking:
            asking.join(wait)
        return self._answers[1:] if self._answers and self._age() < STALE_SECONDS else ({}, [])

    def _age(self) -> float:
        return time.monotonic() - self._answers[0] if self._answers else float("inf")

    def _ask(self) -> None:
        settings = self._settings
        behind, faults = lags(settings)
        # Asking for the lag has tried every broker that has a consumer.
        for name in settings.brokers.keys() - set(map(settings.broker_name, settings.consumers)):
            faults += [
                it for it in settings.brokers[name].check(name, settings.topology(name)) if it.severity == "error"
            ]
        self._answers = (time.monotonic(), behind, faults + alerts.address_findings(settings))
