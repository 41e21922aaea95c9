"""Telling people once when a limit is crossed, and once when it no longer is."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from hashlib import sha256
from importlib import import_module
from typing import Any

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, missing_extra
from ferryman.findings import Finding
from ferryman.jobs.turn import Turn
from ferryman.operations.limits import Reading, limits_of, readings
from ferryman.operations.status import status
from ferryman.store.reports import alerts as stored
from ferryman.store.reports import audit, overview

log = logging.getLogger("ferryman")

EVERY_SECONDS = 30.0
_PROCESSES = ("clock", "workers", "Redis")


@dataclass(frozen=True)
class Target:
    name: str
    """It gives nothing of the address but its scheme."""
    digest: str
    service: Any

    def tell(self, title: str, text: str, tone: str) -> bool:
        told = bool(self.service.notify(text, title, notify_type=tone, body_format="text"))
        if not told:
            log.warning("%s did not take an alert, and will be tried again", self.name)
        return told


@cache
def _target(number: int, url: str) -> Target:
    try:
        service = import_module("apprise").Apprise()
    except ImportError:
        raise missing_extra("sending alerts", "alerts") from None
    logger = logging.getLogger("apprise")
    logger.setLevel(logging.CRITICAL)  # it would quote a bad address
    if not service.add(url):
        raise FerrymanError(f"alert address {number} is not one that Apprise knows; a webhook is jsons://host/path")
    logger.setLevel(logging.WARNING)
    return Target(f"alert address {number} ({url.partition('://')[0]})", sha256(url.encode()).hexdigest()[:16], service)


def _targets(settings: Settings) -> tuple[list[Target], list[Finding]]:
    """A bad address must not silence the others."""
    targets, faults = [], []
    for number, url in enumerate(dict.fromkeys(settings.alerts), 1):
        try:
            targets.append(_target(number, url))
        except FerrymanError as error:
            faults.append(Finding("alerts", str(error)))
    return targets, list(dict.fromkeys(faults))


def address_findings(settings: Settings) -> list[Finding]:
    return _targets(settings)[1]


def delivery_findings(settings: Settings) -> list[Finding]:
    if not settings.alerts:
        return []
    late = overview.now() - timedelta(seconds=EVERY_SECONDS)
    alerts = [alert for alert in stored.unresolved() if alert.crossed_at < late]
    return [
        Finding("alerts", f"{target.name} has not taken an alert", "the workers' log says why", "warning")
        for target in _targets(settings)[0]
        if any(target.digest not in alert.told for alert in alerts)
    ]


def send_test(settings: Settings, *, by: str) -> list[Finding]:
    """Send a test alert to every address in the name of the operator `by`, and return what went wrong."""
    audit.record(by, "test", "alerts")
    targets, faults = _targets(settings)
    title, text = f"{settings.name}: a test", "Ferryman's alerts reach this address."
    return faults + [
        Finding("alerts", f"{it.name} did not take it") for it in targets if not it.tell(title, text, "info")
    ]


def every(settings: Settings) -> float | None:
    return EVERY_SECONDS if settings.alerts else None


def alerts(turn: Turn) -> None:
    send_due(turn.settings)


def send_due(settings: Settings, *, unless_within: float = 0) -> None:
    """One round, unless another is under way, or has ended within so many seconds."""
    with stored.round_of_alerts(unless_within) as ours:
        if ours:
            _send(settings, {(it.location, it.measure): it for it in _readings(settings)})


def _readings(settings: Settings) -> list[Reading]:
    lag = any(limits_of(settings, "consumer", it.name).lag is not None for it in settings.consumers)
    now = status(settings, lag=lag)
    stopped = [str(finding) for finding in now.findings if finding.location in _PROCESSES]
    running = Reading("the deployment", "running", bool(stopped), "; ".join(stopped) or "the clock and workers run")
    return [running, *readings(settings, now)]


def _send(settings: Settings, found: dict[tuple[str, str], Reading]) -> None:
    targets, faults = _targets(settings)
    for fault in faults:
        log.error("%s", fault)
    for it in found.values():
        if it.over:
            stored.mark_crossed(it.location, it.measure, it.text)
    reachable = list(targets)
    for alert in stored.unresolved():
        reading = found.get((alert.location, alert.measure))
        crossed = reading is not None and reading.over is not False
        text = "it is no longer watched" if reading is None else alert.text if reading.over is None else reading.text
        title = f"{settings.name}: {alert.location} " + ("needs attention" if crossed else "has recovered")
        for target in [it for it in reachable if (it.digest in alert.told) != crossed]:
            if target.tell(title, f"{alert.location}: {text}", "failure" if crossed else "success"):
                stored.mark_told(alert, target.digest, crossed=crossed)
            else:
                reachable.remove(target)
        if not crossed:
            stored.mark_over(alert, [it.digest for it in targets])
