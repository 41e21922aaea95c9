"""The queries behind `status`. None of them reads the history."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from peewee import fn

from ferryman.store.connection.link import db
from ferryman.store.messages.models import EndpointRow, StageState, WorkerSlot, tuples_of
from ferryman.store.messages.tables import BY_INDEX, STAGES

LANE_COUNT_LIMIT = 250_000
_SINCE = "coalesce(case when requeued then (journal -> -1 ->> 'at')::timestamptz end, registered_at)"
# Every transaction holds a lock on its own virtual id, which any role can see. Autovacuum's backends have no user.
_HOLDING_UP_VACUUM = """select pid, virtualxid as virtual_xid, usename, application_name, xact_start
    from pg_stat_activity join pg_locks using (pid)
    where virtualxid = virtualtransaction and coalesce(backend_type = 'client backend', usesysid is not null)
        and (backend_xid is not null or backend_xmin is not null and datname = current_database())"""


class StoredEndpoint(NamedTuple):
    """A producer or consumer as the database records it."""

    id: int
    kind: str
    name: str
    broker: str
    retired: bool


class Backlog(NamedTuple):
    """The unfinished messages that one endpoint has in one stage and status."""

    endpoint: int
    stage: str
    status: str
    messages: int
    held: int
    capped: bool
    since: datetime | None
    """Since when the oldest has been waiting for a worker."""


class Finished(NamedTuple):
    """How many messages of one endpoint have finished with one status."""

    endpoint: int
    status: str
    messages: int
    last_hour: int
    last_minute: datetime


@dataclass(frozen=True)
class WorkerState:
    """A worker that holds a lease."""

    stage: str
    pool: str
    process: str
    started_at: datetime
    error: str | None


class LaneError(NamedTuple):
    """Why one endpoint's work in one stage is waiting."""

    endpoint: int
    stage: str
    error: str
    broker_outage: bool


class CaptureErrors(NamedTuple):
    """How many transactions a producer's triggers failed to capture on one table, with the latest error."""

    endpoint: int
    table: str
    transactions: int
    error: str
    last_at: datetime


class OpenTransaction(NamedTuple):
    """A transaction that has been open for long enough to hold up vacuum."""

    pid: int
    user: str | None
    application: str | None
    seconds: float


def endpoints() -> list[StoredEndpoint]:
    """Return every producer and then every consumer, by name, retired ones included."""
    it = EndpointRow
    query = it.select(it.id, it.kind, it.name, it.broker, it.retired).order_by(it.kind.desc(), it.name)
    return [StoredEndpoint(*row) for row in tuples_of(query)]


def backlogs() -> list[Backlog]:
    """Count the unfinished messages of each endpoint, by stage and status. Call it in a transaction."""
    rows = db.rows(
        """select ferryman.endpoint_of(lane), stage, status, sum(messages)::bigint, sum(held)::bigint, false, min(since)
        from (
            select lane, stage, status, count(*) as messages,
                count(*) filter (where due_at is null and status in ('new', 'ready')) as held,
                min(due_at) filter (where due_at <= now()) as since
            from ferryman.parked group by 1, 2, 3) lanes
        group by 1, 2, 3"""
    )
    for stage in STAGES.values():
        # Below the cursor lie only dead rows, which a long transaction elsewhere can make very many.
        waiting = f"""from {stage.queue} where lane = l.id
            and position > least(l.cursor, (select min(floor) from unnest(l.floors) floor)) order by position"""
        rows += db.rows(
            f"""{BY_INDEX} select endpoint, stage, %(status)s, sum(n)::bigint, 0, max(n) = %(limit)s, min(since)
            from ferryman.lane l, lateral (select count(*) as n from (select {waiting} limit %(limit)s) q) counted,
                lateral (select {_SINCE} as since {waiting} limit 1) head
            where stage = %(stage)s group by 1, 2""",
            {"stage": stage.name, "status": stage.status, "limit": LANE_COUNT_LIMIT},
        )
    rows += db.rows(
        """select endpoint, stage, case stage when 'publish' then 'ready' else 'new' end, sum(messages)::bigint,
            0, false, min(since)
        from ferryman.lane l, lateral (
            select min(first_position) as first, sum(messages) as messages from ferryman.queued_batch
            where lane = l.id and stage = l.stage
                and first_position > least(l.cursor, (select min(floor) from unnest(l.floors) floor))
            having count(*) > 0) counted, lateral (
            select registered_at[1] as since from ferryman.queued_batch
            where lane = l.id and stage = l.stage and first_position = first) head
        group by 1, 2"""
    )
    db.run("set local enable_seqscan = on; set local enable_bitmapscan = on")
    return [Backlog(*row) for row in rows]


def finished() -> list[Finished]:
    """Return how many messages each endpoint has in the history. One that was requeued counts only where it is now."""
    rows = db.rows(
        """select ferryman.endpoint_of(lane), status, greatest(sum(messages), 0)::bigint,
            greatest(sum(recent), 0)::bigint, max(minute)
        from (
            select lane, status, sum(messages - requeued) as messages, max(minute) as minute,
                sum(messages - requeued) filter (where minute > (select now() - interval '1 hour')) as recent
            from ferryman.tally group by 1, 2) lanes
        group by 1, 2"""
    )
    return [Finished(*row) for row in rows]


def workers() -> list[WorkerState]:
    """Return the workers whose leases have not expired."""
    it = WorkerSlot
    query = it.select(it.stage, it.pool, it.process, it.started_at, it.error).where(it.expires_at > fn.now())
    return [WorkerState(*row) for row in tuples_of(query.order_by(it.stage, it.pool, it.slot))]


def prefetched() -> dict[str, int]:
    """Return, for each consumer that has a reader, how many messages its readers hold and the broker does not count."""
    it = WorkerSlot
    query = it.select(it.pool, fn.sum(it.prefetched)).where(it.stage == "load", it.expires_at > fn.now())
    return {consumer: int(count) for consumer, count in tuples_of(query.group_by(it.pool))}


def stages() -> dict[str, tuple[int | None, datetime | None]]:
    """Return each stage's chosen maximum of workers, and when it was last dispatched."""
    return {it.name: (it.max_workers, it.dispatched_at) for it in StageState.select()}


def deferred_sends(seconds: float) -> list[tuple[int, int, str]]:
    """Return each producer whose broker has deferred messages older than `seconds`, their number, and a reason."""
    return db.rows(
        """select l.endpoint, count(*), min(p.error) from ferryman.lane l
        join ferryman.parked p on (p.lane, p.stage) = (l.id, l.stage) and p.position is not null
        where l.stage = 'publish' and p.status = 'ready' and p.due_at is not null and p.error is not null
            and p.registered_at < now() - make_interval(secs => %s)
        group by l.endpoint""",
        [seconds],
    )


def lane_errors() -> list[LaneError]:
    """Return why the work of each endpoint and stage waits. A lane that has no work left is passed over.

    A worker that dies records no error, so a lane that is taken again and again, and never freed, counts too.
    """
    rows = db.rows(
        """select distinct on (endpoint, stage) endpoint, stage, coalesce(error,
                'workers have taken a lane ' || unreleased || ' times without finishing a batch (see their logs)'),
            broker_outage and error is not null
        from ferryman.lane l
        where (error is not null or unreleased >= 5)
            and (select has_work from ferryman.lane_state s where (s.stage, s.id) = (l.stage, l.id))
        order by endpoint, stage, served_at desc"""
    )
    return [LaneError(*row) for row in rows]


def capture_errors() -> list[CaptureErrors]:
    """Return the recorded capture errors, grouped by endpoint and table."""
    rows = db.rows(
        """select endpoint, table_name, n, error, occurred_at
        from (select count(*) as n, max(id) as id from ferryman.capture_error group by endpoint, table_name) counted
        join ferryman.capture_error using (id) order by 1, 2"""
    )
    return [CaptureErrors(*row) for row in rows]


def open_transactions(seconds: float) -> list[OpenTransaction]:
    """Return the transactions older than `seconds` that keep vacuum from this database's dead rows.

    PostgreSQL hides the age of another role's transaction, so that is counted from when Ferryman first saw it.
    """
    rows = db.rows(
        f"""select pid, usename, nullif(application_name, ''), extract(epoch from now() - since)::float8
        from ({_HOLDING_UP_VACUUM}) open left join ferryman.seen_transaction using (pid, virtual_xid),
            coalesce(xact_start, seen_at) as since
        where since < now() - make_interval(secs => %s) order by since limit 5""",
        [seconds],
    )
    return [OpenTransaction(*row) for row in rows]


def note_open_transactions() -> None:
    """Record the open transactions whose age is hidden from this role, and forget those that have ended."""
    db.run(
        f"""with hidden as (select pid, virtual_xid from ({_HOLDING_UP_VACUUM}) open where xact_start is null),
        ended as (delete from ferryman.seen_transaction where (pid, virtual_xid) not in (select * from hidden))
        insert into ferryman.seen_transaction (pid, virtual_xid) select * from hidden on conflict do nothing"""
    )


def now() -> datetime:
    """Return the database's current time."""
    moment: datetime = db.value("select clock_timestamp()")
    return moment
