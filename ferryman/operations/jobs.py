"""What an operator can ask about jobs, and do to them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from peewee import fn

from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding
from ferryman.masking import Masker
from ferryman.store.jobs import events, job_table
from ferryman.store.jobs.job_models import JobRow

UNFINISHED = ("queued", "running", "waiting", "failed")
STATUSES = (*UNFINISHED, "done", "discarded")
STALLS_SHOWN = 3

_JSON = ("params", "checkpoint", "result")


@dataclass(frozen=True)
class JobState:
    id: int
    kind: str
    """`event`, `flow`, or one of Ferryman's own."""
    name: str
    """The handler, the flow, or what the job works on."""
    status: str
    event: str | None
    key: str | None
    pool: str
    priority: int
    params: dict[str, Any]
    """An event's are shortened, and their secrets masked."""
    checkpoint: Any
    result: Any
    done: int | None
    total: int | None
    definition: str | None
    step: str | None
    created_at: datetime
    started_at: datetime | None
    due_at: datetime | None
    finished_at: datetime | None
    turns: int
    stalls: int
    """Turns in a row without progress."""
    crashes: int
    error: str | None
    journal: list[dict[str, str]] | None

    @property
    def slowed(self) -> bool:
        return self.stalls >= STALLS_SHOWN


@dataclass(frozen=True)
class JobFilter:
    """An empty field selects all."""

    ids: Sequence[int] = ()
    kinds: Sequence[str] = ()
    statuses: Sequence[str] = ()
    name: str | None = None
    event: str | None = None
    step: str | None = None
    error: str | None = None
    """A part of the error's text, in any letter case."""
    before: int | None = None
    """Only smaller ids: the next page."""


@dataclass(frozen=True)
class JobCount:
    kind: str
    name: str
    status: str
    jobs: int
    oldest: datetime


def list_jobs(chosen: JobFilter, limit: int | None = 100) -> list[JobState]:
    """The newest first."""
    return _states(_where(chosen).order_by(JobRow.id.desc()).limit(limit))


def find_job(job: int) -> JobState:
    if not (found := list_jobs(JobFilter(ids=[job]))):
        raise FerrymanError(f"there is no job {job}")
    return found[0]


def job_ids(chosen: JobFilter, limit: int | None = None) -> list[int]:
    return [job for (job,) in _where(chosen).select(JobRow.id).order_by(JobRow.id).limit(limit).tuples()]


def job_counts() -> list[JobCount]:
    """The unfinished jobs, by kind, name and status. It does not read the history."""
    group = JobRow.kind, JobRow.name, JobRow.status
    query = _where(JobFilter(statuses=UNFINISHED)).select(*group, fn.count(JobRow.id), fn.min(JobRow.created_at))
    return [JobCount(*row) for row in query.group_by(*group).order_by(*group).tuples()]


def jobs_in_progress(limit: int = 20) -> list[JobState]:
    """The jobs that `status` shows one by one: those that are running, have reported progress, or are slowed."""
    begun = (JobRow.status == "running") | JobRow.done.is_null(False) | (JobRow.stalls >= STALLS_SHOWN)
    query = _where(JobFilter(statuses=["queued", "running", "waiting"])).where(begun)
    return _states(query.order_by(JobRow.id + 0).limit(limit))


def job_findings() -> list[Finding]:
    """Jobs that have failed, and jobs that repeat without progress."""
    group = JobRow.kind, JobRow.name, JobRow.status == "failed"
    query = _where(JobFilter(statuses=UNFINISHED)).where((JobRow.status == "failed") | (JobRow.stalls >= STALLS_SHOWN))
    query = query.select(*group, fn.count(JobRow.id), fn.max(JobRow.error)).group_by(*group).order_by(*group)
    found = [
        Finding(
            f'event "{name}"',
            f"its trigger failed in {count} transaction(s), so it was not started ({error})",
            "mend its on=, run `ferryman migrate`, and emit what was missed",
        )
        for name, count, error in events.capture_errors()
    ]
    for kind, name, failed, count, error in query.tuples():
        command, noun = ("ferryman flows", "run") if kind == "flow" else ("ferryman jobs", "job")
        where = f'{"handler" if kind == "event" else kind} "{name}"'
        what = f"{count} {noun}{'s' * (count != 1)}"
        cause = f" ({error.splitlines()[0]})" if error else ""
        if failed:
            found.append(Finding(where, f"{what} failed{cause}", f"mend the cause, then run `{command} requeue`"))
        else:
            fix = f"see `{command} list --status waiting`"
            found.append(Finding(where, f"{what} slowed for repeating without progress{cause}", fix, "warning"))
    return found


def requeue_jobs(ids: Sequence[int], by: str) -> list[int]:
    """Queue those that are failed or waiting, to go on from their checkpoints. Returns which."""
    return job_table.requeue(ids, by)


def discard_jobs(ids: Sequence[int], by: str) -> list[int]:
    """Cancel those that are unfinished. A running one is stopped, and its open chunk is undone. Returns which."""
    return job_table.discard(ids, by)


def _where(chosen: JobFilter) -> Any:
    query = JobRow.select()
    for status in chosen.statuses:
        if status not in STATUSES:
            raise FerrymanError(f'there is no status "{status}"{suggestion(status, STATUSES)}')
    for column, values in ((JobRow.id, chosen.ids), (JobRow.kind, chosen.kinds), (JobRow.status, chosen.statuses)):
        query = query.where(column.in_(list(values))) if values else query
    for field, value in ((JobRow.name, chosen.name), (JobRow.event, chosen.event), (JobRow.step, chosen.step)):
        query = query.where(field == value) if value else query
    if chosen.error:
        query = query.where(fn.strpos(fn.lower(JobRow.error), fn.lower(chosen.error)) > 0)
    return query.where(JobRow.id < chosen.before) if chosen.before else query


def _states(query: Any) -> list[JobState]:
    names = [field.name for field in fields(JobState)]
    columns = [getattr(JobRow, name).cast("text") if name in _JSON else getattr(JobRow, name) for name in names]
    states = [
        JobState(
            *(job_table.from_json(value) if name in _JSON else value for name, value in zip(names, row, strict=True))
        )
        for row in query.select(*columns).tuples()
    ]
    return [replace(it, params=Masker().value(it.params)) if it.event else it for it in states]
