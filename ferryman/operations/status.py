"""`ferryman status`: the counts of messages and workers, and the findings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from ferryman.config.endpoints import Consumer
from ferryman.config.settings import DEFAULT_WORKERS, Settings, replies_name
from ferryman.errors import FerrymanError, describe
from ferryman.findings import Finding
from ferryman.masking import masked
from ferryman.operations import health
from ferryman.operations.controls import STAGES_OF
from ferryman.operations.jobs import jobs_in_progress
from ferryman.operations.limits import limit_findings
from ferryman.operations.status_types import EndpointStatus, StageStatus, Status
from ferryman.operations.trace import DIRECTIONS
from ferryman.store.connection.database import DATABASE_ERRORS
from ferryman.store.messages import controls
from ferryman.store.messages.controls import Pause
from ferryman.store.messages.offsets import StoredOffsets
from ferryman.store.reports import listing, overview
from ferryman.store.reports.message_filter import STATUSES
from ferryman.store.reports.overview import Backlog, Finished, StoredEndpoint
from ferryman.store.upkeep import schema

__all__ = ["BrokerAnswers", "EndpointStatus", "StageStatus", "Status", "ask_brokers", "lags", "stages", "status"]


@dataclass(frozen=True)
class BrokerAnswers:
    """The consumers' lags and the brokers' faults. Asking takes seconds if one is down, so a caller may ask ahead."""

    lags: Mapping[str, int] = field(default_factory=dict)
    findings: Sequence[Finding] = ()


def status(settings: Settings, *, lag: bool = False, answers: BrokerAnswers | None = None) -> Status:
    """Return the state of the deployment. Raises if PostgreSQL is down.

    Args:
        settings: The deployment.
        lag: Ask the brokers too, for their faults and each consumer's lag.
        answers: What `ask_brokers` returned earlier, to use instead of asking.
    """
    from ferryman.operations import alerts  # which takes its readings from here

    schema.require_current()
    with listing.snapshot():
        now, stored, pauses = overview.now(), overview.endpoints(), controls.pauses()
        holding = controls.pauses_by_endpoint()
        backlogs, finished = overview.backlogs(), overview.finished()
        workers, prefetched = overview.workers(), overview.prefetched()
    answers = answers or (ask_brokers(settings) if lag else BrokerAnswers())
    behind = {name: ready + prefetched.get(name, 0) for name, ready in answers.lags.items()}
    endpoints = [_endpoint(it, now, backlogs, finished, holding.get((it.kind, it.name), []), behind) for it in stored]
    idle = {replies_name(broker) for broker in settings.brokers}
    found = Status(
        now,
        [it for it in endpoints if any(it.counts.values()) or not (it.retired or it.name in idle)],
        stages(settings),
        workers,
        pauses,
        jobs_in_progress(),
        [],
    )
    findings = [
        *health.findings(settings, found),
        *answers.findings,
        *limit_findings(settings, found),
        *alerts.address_findings(settings),
        *alerts.delivery_findings(settings),
    ]
    # A cause may quote an error that a trigger or an earlier release stored as it came.
    findings = [replace(it, cause=masked(it.cause)) for it in findings]
    return replace(found, findings=sorted(dict.fromkeys(findings), key=lambda finding: finding.severity))


def stages(settings: Settings) -> list[StageStatus]:
    """Return each stage's number of workers and its maximum."""
    working, stored = Counter(worker.stage for worker in overview.workers()), overview.stages()
    found = []
    for name in DEFAULT_WORKERS:
        chosen, at = stored.get(name, (None, None))
        found.append(StageStatus(name, working[name], chosen or settings.max_workers(name), chosen is not None, at))
    return found


def ask_brokers(settings: Settings) -> BrokerAnswers:
    """Ask every broker: one that has consumers for their lags, and any other for the result of its own check."""
    unread = settings.brokers.keys() - set(map(settings.broker_name, settings.consumers))
    with ThreadPoolExecutor(8) as pool:
        checks = [pool.submit(settings.brokers[name].check, name, settings.topology(name)) for name in sorted(unread)]
        behind, faults = lags(settings)
    return BrokerAnswers(
        behind, [*faults, *(it for check in checks for it in check.result() if it.severity == "error")]
    )


def lags(settings: Settings) -> tuple[dict[str, int], list[Finding]]:
    """Return how many messages wait on the broker for each consumer, and a finding for each broker that failed."""

    subscriptions = {it.name: settings.subscription(it) for it in settings.consumers}
    # Before the first migration, or with PostgreSQL away, the group's offsets are the best that can be had.
    with suppress(*DATABASE_ERRORS):
        for name, subscription in subscriptions.items():
            with suppress(FerrymanError):
                subscriptions[name] = replace(subscription, offsets=StoredOffsets(name).copy())

    def ask(consumer: Consumer) -> int | Finding | None:
        try:
            return settings.broker_of(consumer).lag(subscriptions[consumer.name])
        except FerrymanError as error:
            return Finding(f'broker "{settings.broker_name(consumer)}"', describe(error), "run `ferryman check`")

    with ThreadPoolExecutor(8) as pool:
        answers = dict(zip([it.name for it in settings.consumers], pool.map(ask, settings.consumers), strict=True))
    faults = dict.fromkeys(answer for answer in answers.values() if isinstance(answer, Finding))
    return {name: answer for name, answer in answers.items() if isinstance(answer, int)}, list(faults)


def _endpoint(
    stored: StoredEndpoint,
    now: datetime,
    backlogs: list[Backlog],
    finished: list[Finished],
    pauses: list[Pause],
    behind: Mapping[str, int],
) -> EndpointStatus:
    waiting = [it for it in backlogs if it.endpoint == stored.id]
    done = [it for it in finished if it.endpoint == stored.id]
    counts = dict.fromkeys(STATUSES[DIRECTIONS[stored.kind]], 0)
    for status, messages in [*((it.status, it.messages) for it in waiting), *((it.status, it.messages) for it in done)]:
        counts[status] += messages
    since = min((it.since for it in waiting if it.since), default=None)
    paused = {pause.stage for pause in pauses}
    return EndpointStatus(
        kind=stored.kind,
        name=stored.name,
        broker=stored.broker,
        retired=stored.retired,
        counts=counts,
        capped=any(it.capped for it in waiting),
        held=sum(it.held for it in waiting),
        last_hour={it.status: it.last_hour for it in done},
        oldest_seconds=None if since is None else max((now - since).total_seconds(), 0.0),
        last_finished_at=max((it.last_minute for it in done), default=None),
        paused=[stage for stage in STAGES_OF[stored.kind] if stage in paused],
        lag=behind.get(stored.name) if stored.kind == "consumer" else None,
    )
