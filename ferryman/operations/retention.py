"""The periodic job that makes partitions ahead of need, and removes what has outlived its retention."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from ferryman.config.monitoring import FINISHED_WORK, JobStatus, Retention
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.jobs.kinds import KINDS
from ferryman.jobs.turn import Turn
from ferryman.operations import jobs, triage
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.jobs import interventions, reading_gaps
from ferryman.store.reports import overview, verify_work
from ferryman.store.reports.message_filter import FAILED, FINISHED, UNFINISHED, MessageFilter
from ferryman.store.upkeep import expiry, partitions

log = logging.getLogger("ferryman")

BY = "retention"
CHUNK = 1000

MayGoOn = Callable[[], bool]


@dataclass(frozen=True)
class History:
    """The table of one register's messages or batches, or of the jobs, that have one status."""

    register: str
    status: str
    keep: timedelta | None

    @property
    def table(self) -> str:
        return f"{self.register}_{self.status}"

    @property
    def span(self) -> timedelta:
        """The length of time that one partition covers."""
        return partitions.span_for(self.keep)


def histories(retention: Retention) -> Iterator[History]:
    """Yield each history table with its retention period."""
    for direction, statuses in FINISHED.items():
        for status in statuses:
            if status != "discarded":  # a discarded message always has a row of its own
                yield History(f"{direction}_batch", status, getattr(retention, status))
            yield History(direction, status, getattr(retention, status))
    # Jobs and runs share their tables, which last as long as either must.
    yield History("job", "done", _longest(*_work(retention, "done")))
    yield History("job", "discarded", _longest(*_work(retention, "discarded")))


def every(settings: Settings) -> float:
    """Return the seconds between runs of the `retention` job."""
    bodies = partitions.span_for(settings.retention.bodies).total_seconds()
    return min(60.0, bodies, *(history.span.total_seconds() for history in histories(settings.retention)))


def retention(turn: Turn) -> None:
    """Run one round of the periodic `retention` job."""

    def may_go_on() -> bool:
        turn.checkpoint = (turn.checkpoint or 0) + 1  # or a long sweep would be slowed as a job that makes no progress
        return turn.time_remains()

    clean_up(turn.settings, may_go_on)


def clean_up(settings: Settings, may_go_on: MayGoOn = lambda: True) -> None:
    """Create the next partitions, and remove whatever has expired.

    Each part can be repeated, or cut short when `may_go_on` returns False. The next round does what is left.
    """
    keep = settings.retention
    ahead = timedelta(seconds=3 * every(settings))
    parts: list[Callable[[], None]] = [
        _tidy_periodic_jobs,
        *(partial(_create_partitions, history, ahead) for history in histories(keep)),
        *(partial(_expire, history, may_go_on) for history in histories(keep)),
        *(partial(_expire_bodies, history, keep.bodies, may_go_on) for history in histories(keep)),
        partial(_expire_failed, keep, may_go_on),
        partial(_expire_rows, keep, may_go_on),
        verify_work.sweep,
        overview.note_open_transactions,
    ]
    faults = []
    for part in parts:
        try:
            part()
        except FerrymanError as error:  # a lock that is not to be had, as during a backup
            log.warning("retention leaves a table for its next round: %s", str(error).partition(";")[0])
        except DATABASE_ERRORS as error:  # one table's fault must not let the others grow
            if is_outage(error):
                raise
            faults.append(error)
    while may_go_on() and expiry.compact_tally():
        pass
    if faults:
        raise faults[0]


def _tidy_periodic_jobs() -> None:
    periodic = [name for name, kind in KINDS.items() if kind.every]
    expiry.forget_periodic_jobs(periodic)
    if superseded := expiry.superseded_failures(periodic):
        jobs.discard_jobs(superseded, BY)


def _create_partitions(history: History, ahead: timedelta) -> None:
    """Create the partitions that will be needed before the next rounds."""
    now = partitions.now()
    partitions.cover(history.table, now, now + max(ahead, history.span), history.span)


def _expire(history: History, may_go_on: MayGoOn) -> None:
    """Drop a history's expired partitions, and delete the expired rows of its default partition."""
    if history.keep is None:
        return
    cutoff = partitions.now() - history.keep
    horizon = partitions.floor(cutoff, history.span)
    for partition in partitions.of(history.table):
        if partition.end <= cutoff:
            partitions.drop(partition)
        else:
            horizon = min(horizon, partition.start)
    if partitions.default_is_used(history.table):
        default = f"{history.table}_default"
        if expiry.sweep(default, "finished_at < %(horizon)s", {"horizon": horizon}, history.span, may_go_on):
            partitions.shrink_default(history.table)
    if history.register in FINISHED:
        expiry.expire_tally("producer" if history.register == "outgoing" else "consumer", history.status, horizon)


def _expire_bodies(history: History, keep: timedelta | None, may_go_on: MayGoOn) -> None:
    """Remove the bodies that have outlived `Retention(bodies=)`, and keep their messages."""
    if keep is None or history.register == "job" or (history.keep is not None and history.keep <= keep):
        return
    cutoff, span = partitions.now() - keep, partitions.span_for(keep)
    drop = partial(expiry.drop_bodies, may_go_on=may_go_on, batches=history.register.endswith("_batch"))
    drop(f"{history.table}_default", cutoff, span)
    for partition in partitions.of(history.table):
        if partition.start < cutoff:
            # Once all of a partition has expired, one more pass finishes it.
            drop(partition.name, cutoff, None if partition.end + span <= cutoff else span)


def _expire_failed(keep: Retention, may_go_on: MayGoOn) -> None:
    """Discard the failed messages, jobs and runs whose retention has ended."""
    for direction, status in ((way, status) for way in UNFINISHED for status in FAILED if status in UNFINISHED[way]):
        if (period := getattr(keep, status)) is not None:
            cutoff = partitions.now() - period
            while may_go_on() and (ids := expiry.failed_messages(direction, status, period, CHUNK)):
                chosen = MessageFilter(direction, ids=tuple(ids), statuses=(status,), until=cutoff)
                if not triage.discard(chosen, by=BY, reason=f"it had failed more than {period} ago").changed:
                    break
    for runs, period in zip((False, True), _work(keep, "failed"), strict=True):
        while period and may_go_on() and expiry.discard_failed_jobs(runs, period, partial(jobs.discard_jobs, by=BY)):
            pass


def _expire_rows(keep: Retention, may_go_on: MayGoOn) -> None:
    """Delete expired receipts, audit entries and other rows that no partition removes."""
    if keep.receipts:
        expiry.sweep_receipts(keep.receipts, _longest(keep.processed, keep.duplicate, keep.discarded), may_go_on)
    if keep.audit:
        expiry.sweep("audit", "at < now() - %(keep)s", {"keep": keep.audit}, partitions.span_for(keep.audit), may_go_on)
    _expire_sooner(keep, "done", may_go_on)
    _expire_sooner(keep, "discarded", may_go_on)
    while may_go_on() and interventions.forget_expired():
        pass
    reading_gaps.forget_old()
    expiry.forget_sweeps()


def _expire_sooner(keep: Retention, status: JobStatus, may_go_on: MayGoOn) -> None:
    """Delete jobs or runs row by row, whichever have the shorter retention. The two share their partitions."""
    periods = _work(keep, status)
    for runs, period in zip((False, True), periods, strict=True):
        if period is not None and period != _longest(*periods):
            values = {"runs": runs, "cutoff": (cutoff := partitions.now() - period)}
            tables = [it.name for it in partitions.of(f"job_{status}") if it.start < cutoff]
            for table in (*tables, f"job_{status}_default"):
                condition = "(kind = 'flow') = %(runs)s and finished_at < %(cutoff)s"
                expiry.sweep(table, condition, values, partitions.span_for(period), may_go_on, purpose="sooner")


def _work(keep: Retention, status: JobStatus) -> tuple[timedelta | None, timedelta | None]:
    """Return the retention of jobs and that of runs."""
    return keep.jobs.get(status, FINISHED_WORK[status]), keep.runs.get(status, FINISHED_WORK[status])


def _longest(*periods: timedelta | None) -> timedelta | None:
    """Return the longest period, where None means for ever."""
    return None if None in periods else max(period for period in periods if period)
