"""Sending an alert when a limit is crossed, and another when it has recovered."""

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
from ferryman.operations import audit
from ferryman.operations.limits import Reading, limits_of, readings
from ferryman.operations.status import status
from ferryman.store.reports import alerts as stored
from ferryman.store.reports import overview

log = logging.getLogger("ferryman")

EVERY_SECONDS = 30.0
_PROCESSES = ("clock", "workers", "Redis")


@dataclass(frozen=True)
class AlertAddress:
    """One of the settings' alert addresses, with the Apprise object that sends to it."""

    name: str
    """It gives nothing of the address but its scheme."""
    digest: str
    service: Any

    def tell(self, title: str, text: str, tone: str) -> bool:
        """Send one notification, and return whether the address accepted it."""
        told = bool(self.service.notify(text, title, notify_type=tone, body_format="text"))
        if not told:
            log.warning("%s did not take an alert, and will be tried again", self.name)
        return told


@cache
def _target(number: int, url: str) -> AlertAddress:
    try:
        service = import_module("apprise").Apprise()
    except ImportError:
        raise missing_extra("sending alerts", "alerts") from None
    logger = logging.getLogger("apprise")
    logger.setLevel(logging.CRITICAL)  # it would quote a bad address
    if not service.add(url):
        raise FerrymanError(f"alert address {number} is not one that Apprise knows; a webhook is jsons://host/path")
    logger.setLevel(logging.WARNING)
    return AlertAddress(
        f"alert address {number} ({url.partition('://')[0]})", sha256(url.encode()).hexdigest()[:16], service
    )


def _targets(settings: Settings) -> tuple[list[AlertAddress], list[Finding]]:
    """Return the usable addresses, and a finding for each bad one, which must not keep alerts from the others."""
    targets, faults = [], []
    for number, url in enumerate(dict.fromkeys(settings.alerts), 1):
        try:
            targets.append(_target(number, url))
        except FerrymanError as error:
            faults.append(Finding("alerts", str(error)))
    return targets, list(dict.fromkeys(faults))


def address_findings(settings: Settings) -> list[Finding]:
    """Return a finding for each alert address that Apprise cannot use."""
    return _targets(settings)[1]


def delivery_findings(settings: Settings) -> list[Finding]:
    """Return a warning for each address that has not accepted an alert within one round."""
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
    """Return the seconds between runs of the `alerts` job, or None if there is no address to send to."""
    return EVERY_SECONDS if settings.alerts else None


def alerts(turn: Turn) -> None:
    """Run one round of the periodic `alerts` job."""
    send_due(turn.settings)


def send_due(settings: Settings, *, unless_within: float = 0) -> None:
    """Check the limits, and send the alerts and recoveries that are due.

    It does nothing if another process is at it, or finished less than `unless_within` seconds ago.
    """
    with stored.round_of_alerts(unless_within) as ours:
        if ours:
            _send(settings, {(it.location, it.measure): it for it in _readings(settings)})


def _readings(settings: Settings) -> list[Reading]:
    """Measure every limit, and whether the clock and the workers run."""
    lag = any(limits_of(settings, "consumer", it.name).lag is not None for it in settings.consumers)
    now = status(settings, lag=lag)
    stopped = [str(finding) for finding in now.findings if finding.location in _PROCESSES]
    running = Reading("the deployment", "running", bool(stopped), "; ".join(stopped) or "the clock and workers run")
    return [running, *readings(settings, now)]


def _send(settings: Settings, found: dict[tuple[str, str], Reading]) -> None:
    """Record the crossed limits, and tell each address of every change that it has not heard of yet."""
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
