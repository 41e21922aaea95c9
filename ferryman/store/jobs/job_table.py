"""The job table: adding, claiming and saving jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ferryman import exact_json
from ferryman.errors import FerrymanError
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link, db

Status = Literal["queued", "running", "waiting", "failed", "done"]


def to_json(value: object) -> str:
    """Return a value as JSON text, or raise an error that says why it cannot be stored."""
    try:
        return exact_json.encode(value).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise FerrymanError(f"it cannot be stored as JSON: {error}") from None


def from_json(text: str | None) -> Any:
    """Parse stored JSON text. A number with a fraction becomes a `Decimal`."""
    return None if text is None else exact_json.decode(text)


@dataclass(frozen=True)
class JobClaim:
    """A job as it was when a worker claimed it. The parameters and the checkpoint are JSON text."""

    id: int
    kind: str
    name: str
    event: str | None
    params: str
    checkpoint: str | None
    done: int | None
    total: int | None
    definition: str | None
    step: str | None
    created_at: datetime
    stalls: int
    crashes: int
    key: str | None
    arrived_at: datetime | None
    """If an incoming message started the job, the earliest that it can have reached its broker."""


@dataclass(frozen=True)
class Outcome:
    """The state in which a worker saves a job."""

    status: Status
    delay: float | None = 0
    """Seconds until a waiting job is due. None is for ever."""
    error: str | None = None
    result: object = None
    stalls: int = 0


def add(
    link: Link, kind: str, name: str, params: object, key: str | None, pool: str, priority: int
) -> tuple[int, bool]:
    """Add a job, unless an unfinished one of its kind has the key. Return the job's id, and whether it is new."""
    values = {"kind": kind, "name": name, "params": to_json(params), "key": key, "pool": pool, "priority": priority}
    while True:
        if added := link.value(
            """insert into ferryman.job (kind, name, params, key, pool, priority)
            values (%(kind)s, %(name)s, %(params)s, %(key)s, %(pool)s, %(priority)s)
            on conflict (kind, key) where key is not null and status <> 'failed' do nothing returning id""",
            values,
        ):
            return added, True
        if found := link.value(
            "select id from ferryman.job where kind = %(kind)s and key = %(key)s and status <> 'failed'", values
        ):
            return found, False


def claim(token: str, pool: str, chosen: int | None = None) -> JobClaim | None:
    """Take the pool's next queued job, or the `chosen` one, for a worker. Return None if there is none."""
    rows = db.rows(
        """select id, kind, name, event, params::text, checkpoint::text, done, total, definition, step, created_at,
            stalls, crashes, key, arrived_at from ferryman.claim_job(%s, %s, %s)""",
        [token, pool, chosen],
    )
    return JobClaim(*rows[0]) if rows else None


def save(
    link: Link,
    job: int,
    token: str,
    checkpoint: str | None,
    progress: Sequence[int | None],
    step: str | None,
    to: Outcome,
) -> bool:
    """Store a job's checkpoint, progress and outcome. Return False if this worker no longer holds the job."""
    result = None if to.result is None else to_json(to.result)
    error = to.error and for_database(to.error, link)
    return bool(
        link.value(
            "select ferryman.save_job(%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)",
            [job, token, to.status, checkpoint, *progress, step, to.stalls, to.delay, error, result],
        )
    )


def report(link: Link, job: int, token: str, progress: Sequence[int | None]) -> bool | None:
    """Store a job's progress, without waiting for any lock.

    Returns whether messages are flowing, or None if the job is no longer this holder's.
    """
    flowing: bool | None = link.value(
        """set local synchronous_commit = off;
        update ferryman.job set done = %(done)s, total = %(total)s
        where id = (select id from ferryman.job where id = %(job)s and holder = %(token)s
            and (done, total) is distinct from (%(done)s::bigint, %(total)s::bigint) for update skip locked);
        select exists (select from ferryman.worker where stage in ('serialize', 'publish', 'deserialize'))
        from ferryman.job where id = %(job)s and holder = %(token)s""",
        {"job": job, "token": token, "done": progress[0], "total": progress[1]},
    )
    return flowing


def put_back(link: Link, job: int, token: str, delay: float = 0) -> None:
    """Release a job without counting a failure, so that a worker takes it again after `delay` seconds."""
    link.run(
        """update ferryman.job set holder = null, status = case when %(delay)s > 0 then 'waiting' else 'queued' end,
            due_at = now() + make_interval(secs => %(delay)s)
        where id = (select id from ferryman.job where id = %(job)s and holder = %(token)s for update skip locked)""",
        {"job": job, "token": token, "delay": delay},
    )


def slow(ids: Sequence[int], stalls: int, delay: float) -> None:
    """Set the jobs' count of stalls, and make them wait for `delay` seconds."""
    db.run(
        """update ferryman.job set stalls = %(stalls)s, due_at = now() + make_interval(secs => %(delay)s),
            status = case when %(delay)s > 0 then 'waiting' else status end
        where id = any (%(ids)s)""",
        {"ids": list(ids), "stalls": stalls, "delay": delay},
    )


def needed() -> list[tuple[str, str, str | None, int]]:
    """Count the unfinished jobs that events started, by event, handler or flow, and version of the flow."""
    return db.rows(
        """select event, name, definition, count(*) from ferryman.job where event is not null
        group by 1, 2, 3 order by 1, 2, 3"""
    )


def wake() -> None:
    """Queue the waiting jobs that are due."""
    db.run("select ferryman.wake_jobs()")


def reap() -> None:
    """Free whatever is held by workers whose leases have expired."""
    db.run("select ferryman.reap()")


def queued_pools() -> list[tuple[str]]:
    """Return the pools that have queued jobs."""
    return db.rows("select distinct pool from ferryman.job where status = 'queued'")


PoolDemand = tuple[str, int, int, int | None]
"""A pool that has jobs queued: its name, how many, how many workers it has, and an operator's maximum."""


def dispatch() -> list[PoolDemand]:
    """Return each pool that has queued jobs, their number, its number of workers, and an operator's maximum."""
    return db.rows("select * from ferryman.dispatch_jobs()")


def demand() -> list[PoolDemand]:
    """Return each pool that has jobs to run, with their number, its workers and its maximum of workers."""
    return db.rows("select * from ferryman.pools_with_jobs()")


def unserved_pools(seconds: float) -> list[tuple[str, int]]:
    """Return each pool that has no worker and no pause, and how many of its jobs have been queued for this long."""
    return db.rows(
        """select pool, count(*) from ferryman.job j
        where status = 'queued' and due_at < now() - make_interval(secs => %s) group by pool
        having not exists (
                select from ferryman.worker w where stage = 'jobs' and w.pool = j.pool and expires_at > now())
            and not exists (select from ferryman.pause where stage = 'jobs' and target in ('*', 'pool:' || j.pool))
        order by pool""",
        [seconds],
    )


def schedules() -> tuple[datetime, dict[str, datetime]]:
    """Return the database's time, and when each schedule is due."""
    return db.value("select now()"), dict(db.rows("select name, due_at from ferryman.schedule"))


def move_schedule(name: str, was: datetime | None, due: datetime) -> bool:
    """Move a schedule's due time from `was` to `due`. Return False if another dispatcher has moved it first."""
    return bool(
        db.run(
            """insert into ferryman.schedule as s values (%s, %s)
            on conflict (name) do update set due_at = excluded.due_at where s.due_at = %s""",
            [name, due, was],
        )
    )
