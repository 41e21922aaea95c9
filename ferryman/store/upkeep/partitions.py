"""Creating the history tables' time partitions before they are needed, and dropping them whole when they expire.

The application's writers never touch the history. Workers do, so no lock here is awaited or held for long.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from ferryman.store.connection.link import db
from ferryman.store.upkeep import schema

SMALL_BYTES = 4 * 2**20
"""A default partition of this size can be read and emptied under a lock."""
FENCE_LEAD = timedelta(minutes=10)
LOCK_WAIT_SECONDS = 1.0

# Each divides the next, so that partitions still meet on a boundary after the retention has been changed.
_SPANS = [timedelta(seconds=seconds) for seconds in (2, 10, 60, 600, 3600, 21_600, 86_400, 604_800, 2_419_200)]
_EPOCH = datetime(2001, 1, 1, tzinfo=UTC)
_INSTANT = timedelta(microseconds=1)
"""The gap that is left to the default partition before a fenced range."""


@dataclass(frozen=True)
class HistoryPartition:
    """A partition of a history table, for the messages that finished from `start` until before `end`."""

    name: str
    start: datetime
    end: datetime


def span_for(keep: timedelta | None) -> timedelta:
    """Return how much time one partition covers: at most a quarter of the retention, which it can outlive by that."""
    return max((span for span in _SPANS if keep is None or span <= keep / 4), default=_SPANS[0])


def floor(time: datetime, span: timedelta) -> datetime:
    """Return the start of the span that contains a time."""
    return time - (time - _EPOCH) % span


def now() -> datetime:
    """Return the database's current time, in UTC."""
    moment: datetime = db.value("select clock_timestamp()")
    return moment.astimezone(UTC)


def of(table: str) -> list[HistoryPartition]:
    """Return the partitions of a table such as `outgoing_sent`, oldest first, without its default partition."""
    rows = db.rows(
        """select relname, bound[1]::timestamptz, bound[2]::timestamptz
        from pg_inherits join pg_class c on c.oid = inhrelid,
            regexp_match(pg_get_expr(relpartbound, 0), 'FROM [(]''(.*)''[)] TO [(]''(.*)''[)]') bound
        where inhparent = %s::regclass and bound is not null order by 2""",
        [f"ferryman.{table}"],
    )
    return [HistoryPartition(name, start.astimezone(UTC), end.astimezone(UTC)) for name, start, end in rows]


def cover(table: str, start: datetime, end: datetime, span: timedelta) -> int:
    """Make the partitions that are missing between two times, and return how many."""
    _unfence(table)
    if not any(_gaps(table, start, end, span)):
        return 0
    if db.value("select pg_table_size(%s::regclass)", [f"ferryman.{table}_default"]) > SMALL_BYTES:
        return _cover_behind_fence(table, end - start, span)
    return sum(
        schema.exclusively(lambda gap=gap: _make(table, gap, move=True), LOCK_WAIT_SECONDS)  # type: ignore[misc]
        for gap in list(_gaps(table, start, end, span))
    )


def begin(keeps: Mapping[str, timedelta | None]) -> None:
    """Give new tables their first partition, so that the first messages do not land in the default partition."""
    for table, keep in keeps.items():
        if not of(table) and not default_is_used(table):
            start = now()
            cover(table, start, start + timedelta(seconds=1), span_for(keep))


def drop(partition: HistoryPartition) -> None:
    """Drop a partition with all its messages."""
    schema.exclusively(lambda: db.run(f"drop table if exists ferryman.{partition.name}"), LOCK_WAIT_SECONDS)


def default_is_used(table: str) -> bool:
    """Return whether the table's default partition takes up any space."""
    return bool(db.value("select pg_relation_size(%s::regclass)", [f"ferryman.{table}_default"]))


def shrink_default(table: str) -> None:
    """Give back the space of a default partition whose rows have all expired."""
    default = f"ferryman.{table}_default"
    empty = f"select not exists (select from {default})"

    def truncate() -> None:
        db.run(f"lock table {default}")
        if db.value(empty):
            db.run(f"truncate {default}")

    if db.value(empty):
        schema.exclusively(truncate, LOCK_WAIT_SECONDS)


def _gaps(table: str, start: datetime, end: datetime, span: timedelta) -> Iterator[HistoryPartition]:
    """Yield the partitions that are missing between two times."""
    existing = of(table)
    at = floor(start, span)
    while at < end:
        if over := next((it for it in existing if it.start <= at < it.end), None):
            at = over.end
            continue
        until = min([floor(at, span) + span, *(it.start for it in existing if it.start > at)])
        if until > start and until - at > _INSTANT:
            yield HistoryPartition(f"{table}_{at.astimezone(UTC):%Y%m%d_%H%M%S}", at, until)
        at = until


def _make(table: str, partition: HistoryPartition, *, move: bool) -> bool:
    """Create and attach a partition, and return True, unless another process has done so.

    With `move`, its rows are moved out of the default partition.
    """
    if any(it.start < partition.end and partition.start < it.end for it in of(table)):
        return False
    parent, new = f"ferryman.{table}", f"ferryman.{partition.name}"
    bounds = [partition.start, partition.end]
    # ATTACH alone would lock only the default, and an insert that was already routed there would then fail.
    db.run(f"create table {new} (like {parent} including all); lock table only {parent}")
    # LIKE does not copy it, and under a publication FOR ALL TABLES no row could be deleted without one.
    db.run(f"alter table {new} replica identity full")
    if "batch" in table:
        db.run("select ferryman.skip_array_statistics(%s::regclass)", [new])
    elif table.startswith(("outgoing", "incoming")):
        # This finds replies. The parent cannot have it, as building it there would read the whole history.
        db.run(f"create index on {new} using hash (correlation_id) where correlation_id is not null")
    if move:
        db.run(
            f"""with m as (delete from {parent}_default where finished_at >= %s and finished_at < %s returning *)
            insert into {new} select * from m""",
            bounds,
        )
    db.run(f"alter table {parent} attach partition {new} for values from (%s) to (%s)", bounds)
    return True


def _cover_behind_fence(table: str, ahead: timedelta, span: timedelta) -> int:
    """Create future partitions while the default partition is large, and return how many.

    Attaching a partition reads the whole default partition under a lock, unless a constraint (the fence) proves that it
    has no rows in that range. The constraint is validated with no such lock. It would refuse rows, so it covers only
    times still to come. If a backup's lock or a crash leaves it in place until then, a trigger dates those rows to the
    instant before its range.
    """
    soon = now() + FENCE_LEAD
    gaps = [
        HistoryPartition(f"{table}_{soon:%Y%m%d_%H%M%S}", soon, gap.end) if gap.start < soon else gap
        for gap in _gaps(table, soon, soon + ahead, span)
        if gap.end - soon > _INSTANT
    ]
    if not gaps:
        return 0
    default = f"ferryman.{table}_default"
    spared = gaps[0].start
    gaps[0] = replace(gaps[0], start=spared + _INSTANT)
    fence = f"""alter table {default} add constraint fence
            check (finished_at < %(start)s or finished_at >= %(end)s) not valid;
        create trigger fence before insert on {default} for each row
            when (new.finished_at >= %(start)s and new.finished_at < %(end)s)
            execute function ferryman.date_before_fence(%(spared)s);
        alter table {default} enable always trigger fence"""
    times = {"start": gaps[0].start, "end": gaps[-1].end, "spared": spared.isoformat()}
    schema.exclusively(lambda: db.run(fence, times), LOCK_WAIT_SECONDS)
    try:
        db.run(f"alter table {default} validate constraint fence")
        return sum(
            schema.exclusively(lambda gap=gap: _make(table, gap, move=False), LOCK_WAIT_SECONDS)  # type: ignore[misc]
            for gap in gaps
        )
    finally:
        _unfence(table)


def _unfence(table: str) -> None:
    """Drop the constraint and trigger that `_cover_behind_fence` put on the default partition."""
    default = f"ferryman.{table}_default"
    if db.run("select from pg_constraint where conrelid = %s::regclass and conname = 'fence'", [default]):
        drop = f"alter table {default} drop constraint if exists fence; drop trigger if exists fence on {default}"
        schema.exclusively(lambda: db.run(drop), LOCK_WAIT_SECONDS)
