"""Listing, counting, requeueing and discarding jobs."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields, replace
from datetime import datetime
from functools import partial
from typing import Any

from peewee import SQL, Case, fn

from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding
from ferryman.masking import Masker, masked
from ferryman.store.connection.link import db
from ferryman.store.jobs import events, interventions, job_table
from ferryman.store.jobs.job_models import JobRow
from ferryman.store.messages import controls

UNFINISHED = ("queued", "running", "waiting", "failed")
STATUSES = (*UNFINISHED, "done", "discarded")
STALLS_SHOWN = 3
UNSERVED_SECONDS = 60
RESUMABLE = ("event", "flow", "backfill", "bulk")
"""The kinds of job that can go on after they were discarded. The others clear their work away."""

_JSON = ("params", "checkpoint", "result")


@dataclass(frozen=True)
class JobState:
    """A job or a run, as the command line and the console show it."""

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
    stopping: bool = False
    """It was discarded while it ran, and its worker has not stopped yet. It may still be writing."""
    resumable: bool = False
    """It was discarded, and a requeue can take it up from its checkpoint."""
    held_by: str | None = None
    """The pause that keeps it from running, if it is queued."""

    @property
    def shown_status(self) -> str:
        return "stopping" if self.stopping else self.status

    @property
    def at_wait(self) -> bool:
        """Whether it is a run at a `wait` step, as against one that waits to retry."""
        return self.kind == "flow" and self.status == "waiting" and bool((self.checkpoint or {}).get("waiting_since"))

    @property
    def stamp(self) -> str:
        """A short text that changes whenever an operator who is about to act on the job should look again.

        It stays the same while the job merely passes between queued and running, as it does many times a minute.
        """
        if self.status in ("failed", "discarded", "done"):
            phase = f"{self.status}{self.turns}"
        elif self.at_wait:
            # In a loop, the same step waits for one item after another.
            phase = f"wait{self.checkpoint.get('steps', 0)}-{self.step}"
        else:
            phase = f"at-{self.step}" if self.kind == "flow" and self.status == "waiting" else "active"
        return f"{phase}-{len(self.journal or ())}"

    @property
    def slowed(self) -> bool:
        return self.stalls >= STALLS_SHOWN


@dataclass(frozen=True)
class JobFilter:
    """Which jobs are meant. A field that is left empty selects all."""

    ids: Sequence[int] = ()
    kinds: Sequence[str] = ()
    statuses: Sequence[str] = ()
    name: str | None = None
    """A part of the name, in any letter case. If some job has exactly this name, only those that do are chosen."""
    event: str | None = None
    step: str | None = None
    error: str | None = None
    """A part of the error's text, in any letter case."""
    before: int | None = None
    """Only smaller ids: the next page."""


@dataclass(frozen=True)
class JobCount:
    """The number of unfinished jobs of one kind, name and status."""

    kind: str
    name: str
    status: str
    jobs: int
    oldest: datetime


def list_jobs(chosen: JobFilter, limit: int | None = 100) -> list[JobState]:
    """Return the matching jobs, newest first."""
    return _states(_where(chosen).order_by(JobRow.id.desc()).limit(limit))


def brief_jobs(chosen: JobFilter, limit: int | None = None) -> list[JobState]:
    """Return the oldest first, without their parameters and results, which may be large."""
    return _states(_where(chosen).order_by(JobRow.id).limit(limit), brief=True)


def find_job(job: int) -> JobState:
    """Return the job or run that has this id. Raises if there is none."""
    if not (found := list_jobs(JobFilter(ids=[job]))):
        raise FerrymanError(f"there is no job {job}")
    return found[0]


def job_ids(chosen: JobFilter, limit: int | None = None) -> list[int]:
    """Return the ids of the matching jobs, oldest first."""
    return [job for (job,) in _where(chosen).select(JobRow.id).order_by(JobRow.id).limit(limit).tuples()]


def job_counts() -> list[JobCount]:
    """Count the unfinished jobs by kind, name and status. It does not read the history."""
    group = JobRow.kind, JobRow.name, JobRow.status
    query = _where(JobFilter(statuses=UNFINISHED)).select(*group, fn.count(JobRow.id), fn.min(JobRow.created_at))
    return [JobCount(*row) for row in query.group_by(*group).order_by(*group).tuples()]


def jobs_in_progress(limit: int = 20) -> list[JobState]:
    """Return the jobs that `status` lists: those that are running, have reported progress, or are slowed."""
    begun = (JobRow.status == "running") | JobRow.done.is_null(False) | (JobRow.stalls >= STALLS_SHOWN)
    query = _where(JobFilter(statuses=["queued", "running", "waiting"])).where(begun)
    return _states(query.order_by(JobRow.id + 0).limit(limit))


def job_findings() -> list[Finding]:
    """Return findings for jobs that have failed, that repeat without progress, or that no worker serves."""
    group = JobRow.kind, JobRow.name, JobRow.status == "failed"
    query = _where(JobFilter(statuses=UNFINISHED)).where((JobRow.status == "failed") | (JobRow.stalls >= STALLS_SHOWN))
    query = query.select(*group, fn.count(JobRow.id), fn.max(JobRow.error)).group_by(*group).order_by(*group)
    found = [
        Finding(
            f'event "{name}"',
            f"its trigger failed in {count} transaction(s), so it was not started ({masked(error)})",
            "mend its on=, run `ferryman migrate`, and emit what was missed",
        )
        for name, count, error in events.capture_errors()
    ]
    for kind, name, failed, count, error in query.tuples():
        command, noun = ("ferryman flows", "run") if kind == "flow" else ("ferryman jobs", "job")
        where = f'{"handler" if kind == "event" else kind} "{name}"'
        what = f"{count} {noun}{'s' * (count != 1)}"
        cause = f" ({masked(error.splitlines()[0])})" if error else ""
        if failed:
            found.append(Finding(where, f"{what} failed{cause}", f"mend the cause, then run `{command} requeue`"))
        else:
            fix = f"see `{command} list --status waiting`"
            found.append(Finding(where, f"{what} slowed for repeating without progress{cause}", fix, "warning"))
    for pool, count in job_table.unserved_pools(UNSERVED_SECONDS):
        cause = f"{count} job(s) have been queued for over a minute, and it has no worker"
        fix = "start a worker whose FERRYMAN_POOLS includes it"
        found.append(Finding(f'pool "{pool or "default"}"', cause, fix, "warning"))
    return found


def requeue_jobs(ids: Sequence[int], by: str, event: str = "requeued", detail: str | None = None) -> list[int]:
    """Queue those that are failed, waiting or discarded, to go on from their checkpoints, and return which.

    Each one's journal gets `event` and `detail`.
    """
    with db.atomic():
        interventions.reopen(job_ids(JobFilter(ids, RESUMABLE, ["discarded"])) if ids else [])
        return interventions.requeue(ids, by, event, detail)


def discard_jobs(ids: Sequence[int], by: str) -> list[int]:
    """Cancel those that are unfinished. A running one is stopped, and its open chunk is undone. Returns which."""
    return interventions.discard(ids, by)


def _where(chosen: JobFilter) -> Any:
    query = JobRow.select()
    for status in chosen.statuses:
        if status not in STATUSES:
            raise FerrymanError(f'there is no status "{status}"{suggestion(status, STATUSES)}')
    for column, values in ((JobRow.id, chosen.ids), (JobRow.kind, chosen.kinds), (JobRow.status, chosen.statuses)):
        query = query.where(column.in_(list(values))) if values else query
    if name := (chosen.name or "").strip():
        # A link from one handler's count must not lead to the jobs of another whose name is longer.
        is_whole = JobRow.select(JobRow.id).where(JobRow.name == name).exists()
        query = query.where(JobRow.name == name if is_whole else fn.strpos(fn.lower(JobRow.name), fn.lower(name)) > 0)
    for field, value in ((JobRow.event, chosen.event), (JobRow.step, chosen.step)):
        query = query.where(field == value) if value else query
    if chosen.error:
        query = query.where(fn.strpos(fn.lower(JobRow.error), fn.lower(chosen.error)) > 0)
    return query.where(JobRow.id < chosen.before) if chosen.before else query


def _states(query: Any, *, brief: bool = False) -> list[JobState]:
    columns = {it.name: getattr(JobRow, it.name) for it in fields(JobState) if it.default is MISSING}
    columns |= {name: columns[name].cast("text") for name in _JSON}
    if brief:
        of_runs = Case(JobRow.kind, [("flow", columns["checkpoint"])])
        columns |= {"params": SQL("'{}'"), "result": SQL("null"), "checkpoint": of_runs}
    rows = [dict(zip(columns, row, strict=True)) for row in query.select(*columns.values()).tuples()]
    discarded = [row["id"] for row in rows if row["status"] == "discarded"]
    kept = interventions.kept(discarded) if discarded else {}
    pauses = {pool: controls.pauses_of_pool(pool) for pool in {it["pool"] for it in rows if it["status"] == "queued"}}
    states = []
    for row in rows:
        job = JobState(**row | {name: job_table.from_json(row[name]) for name in _JSON})
        if job.error:  # an earlier release stored it unmasked
            job = replace(job, error=masked(job.error))
        if job.event and not brief:
            job = _with_masks(job)
        if job.kind == "flow" and job.key:
            job = replace(job, key=job.key.partition(":")[2])
        if job.id in kept:
            stopping, finished_at = kept[job.id], None if kept[job.id] else job.finished_at
            job = replace(job, stopping=stopping, resumable=job.kind in RESUMABLE, finished_at=finished_at)
        if job.status == "queued" and (pause := next(iter(pauses[job.pool]), None)):
            reason = f" ({pause.reason})" if pause.reason else ""
            job = replace(job, held_by=f"{pause.paused_by} has paused jobs for {pause.subject}{reason}")
        states.append(job)
    return states


def _with_masks(job: JobState) -> JobState:
    """Mask the secrets in what a deployment's code gave to a job. Release 0.1.0 stored errors unmasked."""
    masker = Masker()
    masker.learn(job.params)
    mask = partial(masked, known=masker.secrets)
    return replace(
        job,
        params=masker.value(job.params),
        checkpoint=job.checkpoint if job.kind == "flow" else masker.value(job.checkpoint),
        error=job.error and mask(job.error),
        journal=job.journal and [{name: it and mask(it) for name, it in entry.items()} for entry in job.journal],
    )
