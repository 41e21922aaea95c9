"""Claiming a lane's messages, and the transitions by which they leave its queue."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from ferryman.errors import Wait, storable
from ferryman.store.bulk import array
from ferryman.store.cursor import Snapshot
from ferryman.store.encoding import for_database
from ferryman.store.leases import SNAPSHOT, Lease, Overtaken
from ferryman.store.link import Link, own
from ferryman.store.tables import BY_INDEX, MAX_ATTEMPTS, insert_from, tallied

BATCH_BYTES = 2 * 2**20

_SIZE = "coalesce(octet_length(body), octet_length(data), 0) + coalesce(octet_length(headers), 0)"
_CLAIM = f"""{BY_INDEX} set local DateStyle = 'ISO, YMD';
with head as materialized (
    select position, {_SIZE} as size from {{queue}}
    -- Judged in the claim's own snapshot: it must not see what followed a commit and miss what that commit wrote.
    where lane = %(lane)s and position > least(%(cursor)s, (
        select min(floor) from unnest(%(watched)s::xid8[], %(floors)s::bigint[]) as w (xid, floor)
        where pg_visible_in_snapshot(xid, pg_current_snapshot())))
    order by position limit %(rows)s
),
bounds as (
    select min(position) as first, count(*) = %(rows)s or sum(size) > %(bytes)s as is_full,
        case when sum(size) <= %(bytes)s then max(position) else (
            select max(position) from (select position, sum(size) over (order by position) - size as before from head) h
            where before < %(bytes)s
        ) end as last
    from head
)
select {{columns}}, case when position = (select first from bounds) then
    (select is_full from bounds) || ' ' || {SNAPSHOT} end
from {{queue}} where lane = %(lane)s and position between (select first from bounds) and (select last from bounds)
order by position
"""
# Found by binary search in a sorted array. A join would be at the mercy of the planner's estimates.
_INDEX = "width_bucket(position, %(positions)s::bigint[])"
CHOSEN = f"""lane = %(lane)s and position between %(first)s and %(last)s
    and position = (%(positions)s::bigint[])[{_INDEX}]"""
_TRIED = {"last_tried_at": "now()"}


class Claimed(Protocol):
    @property
    def position(self) -> int: ...

    @property
    def key(self) -> str | None: ...


Row = TypeVar("Row", bound=Claimed)


@dataclass
class Batch(Generic[Row]):
    lease: Lease
    rows: list[Row]
    """In order. A stage takes out those that it has dealt with beforehand."""
    last: int
    full: bool
    snapshot: Snapshot | None

    def drop(self, positions: Collection[int]) -> None:
        self.rows = [row for row in self.rows if row.position not in positions]

    def advance(self, left: Collection[int] = ()) -> None:
        """Move the lease's cursor past the batch, but for the positions that are `left` in the queue."""
        lease = self.lease
        if self.snapshot is None:
            lease.cursor = lease.cursor.after_empty_read(lease.taken_under)
        else:
            lease.cursor = lease.cursor.after_read(self.snapshot, self.last, reached_end=not self.full)
        if left:
            lease.cursor = lease.cursor.back_to(min(left) - 1)
        lease.suspects = max(lease.suspects - max(len(self.rows), 1), 0) if self.full else 0
        if lease.suspect is not None and lease.suspect <= lease.cursor.position:
            lease.suspect, lease.suspect_runs, lease.verdict = None, 0, None


def claim(lease: Lease, kind: Callable[..., Row], columns: str, rows: int) -> Batch[Row]:
    """The lane's next messages, bounded by rows and bytes. The lease is the claim: nothing is written or locked."""
    found = own.rows(
        _CLAIM.format(columns=columns, queue=lease.stage.queue),
        {
            "lane": lease.lane,
            "cursor": lease.cursor.position,
            "watched": array(lease.cursor.floors),
            "floors": array(lease.cursor.floors.values()),
            "rows": rows,
            "bytes": BATCH_BYTES,
        },
    )
    if not found:
        return Batch(lease, [], 0, False, None)
    claimed = [kind(*row[:-1]) for row in found]
    full, snapshot = found[0][-1].split()
    return Batch(lease, claimed, claimed[-1].position, full == "true", Snapshot.parse(snapshot))


def chosen(lease: Lease, positions: Sequence[int]) -> dict[str, object]:
    """The parameters of `CHOSEN`. Positions are in order."""
    return lease.parameters | {"positions": array(positions), "first": positions[0], "last": positions[-1]}


def _each(parameter: str, kind: str) -> str:
    """The element of an array parameter that belongs to the row."""
    return f"(%({parameter})s::{kind}[])[{_INDEX}]"


def finish(
    lease: Lease,
    positions: Sequence[int],
    status: str,
    changes: Mapping[str, str] | None = None,
    values: Mapping[str, object] | None = None,
    link: Link = own,
) -> int:
    """Move messages to the history, in one statement. Returns how many were still there."""
    if not positions:
        return 0
    ending = {"status": "%(status)s", "finished_at": "now()", "error": "null", **(changes or {})}
    moved: int = link.value(
        f"""{BY_INDEX} with m as (delete from {lease.stage.queue} where {CHOSEN} returning *),
        {tallied(insert_from("m", lease.stage.history, ending))}""",
        chosen(lease, positions) | {"status": status, **(values or {})},
    )
    return moved


def park(
    lease: Lease,
    positions: Sequence[int],
    status: str,
    changes: Mapping[str, str] | None = None,
    values: Mapping[str, object] | None = None,
    link: Link = own,
) -> int:
    """Take messages out of the queue, unfinished. Returns how many were still there."""
    if not positions:
        return 0
    parked = {"stage": "%(stage)s", "status": "%(status)s", **(changes or {})}
    return link.run(
        f"""{BY_INDEX} with m as (delete from {lease.stage.queue} where {CHOSEN} returning *)
        {insert_from("m", "ferryman.parked", parked)}""",
        chosen(lease, positions) | {"status": status, **(values or {})},
    )


def remove(lease: Lease, positions: Sequence[int]) -> None:
    """Delete messages whose successors this transaction writes."""
    if positions:
        sql = f"{BY_INDEX} delete from {lease.stage.queue} where {CHOSEN}"
        if own.run(sql, chosen(lease, positions)) != len(positions):
            raise Overtaken


class _Undo(Exception):
    """Rolls back the transaction of a blank message."""


@contextmanager
def blank_message(lease: Lease, link: Link = own) -> Iterator[int]:
    """Put a message with no key and no body in the queue, and yield its position. The block is then rolled back."""
    with suppress(_Undo), lease.transaction(link):
        yield link.value(
            f"""insert into {lease.stage.queue} (id, position, lane, key_hash, registered_at, data)
            select number, number, %s, 0, now(), 'null' from ferryman.next_number() number returning position""",
            [lease.lane],
        )
        raise _Undo


def fail_alone(lease: Lease, position: int, error: str) -> int:
    """Park a message as failed, with no attempts left, and return its id.

    Nothing of the message leaves the server or enters the history, so its contents cannot be in the way.
    """
    number: int | None = own.value(
        f"{BY_INDEX} select id from {lease.stage.queue} where lane = %s and position = %s", [lease.lane, position]
    )
    if number is None:
        raise Overtaken
    status = lease.stage.failed
    changes = _failure(status) | ({"attempts": str(MAX_ATTEMPTS)} if status == "send_failed" else {})
    park(lease, [position], status, changes, {"errors": [for_database(error)]})
    return number


def mark_sent(
    lease: Lease, positions: Sequence[int], topic: str, partitions: Sequence[int], offsets: Sequence[int]
) -> None:
    changes = _TRIED | {
        "topic": "coalesce(m.topic, %(topic)s)",
        "partition": f"nullif({_each('partitions', 'integer')}, -1)",
        "offset": f"nullif({_each('offsets', 'bigint')}, -1)",
    }
    values = {"topic": topic, "partitions": array(partitions), "offsets": array(offsets)}
    finish(lease, positions, "sent", changes, values)


def mark_processed(lease: Lease, logs: Mapping[int, str | None], link: Link) -> None:
    """The handler's writes must not commit without the status, so a message that is gone undoes the transaction."""
    changes = _TRIED | {"log": _each("logs", "text") if any(logs.values()) else "null"}
    texts = [text and for_database(text, link) for text in logs.values()]
    if finish(lease, list(logs), "processed", changes, {"logs": texts}, link) != len(logs):
        raise Overtaken


def mark_duplicate(lease: Lease, reasons: Mapping[int, str], link: Link = own) -> None:
    positions = sorted(reasons)
    changes = {"journal": f"ferryman.noted(m.journal, 'duplicate', {_each('reasons', 'text')})"}
    finish(lease, positions, "duplicate", changes, {"reasons": array(reasons[p] for p in positions)}, link)


def _failure(status: str) -> dict[str, str]:
    return _TRIED | {
        "attempts": "coalesce(m.attempts, 0) + 1",
        "error": _each("errors", "text"),
        "journal": f"ferryman.noted(m.journal, '{status}', {_each('errors', 'text')})",
    }


def mark_processing_failed(
    lease: Lease, errors: Mapping[int, str], logs: Mapping[int, str | None] | None = None, link: Link = own
) -> None:
    positions = sorted(errors)
    values = {
        "errors": [for_database(errors[position], link) for position in positions],
        "logs": [text and for_database(text, link) for text in map((logs or {}).get, positions)],
    }
    park(
        lease,
        positions,
        "processing_failed",
        _failure("processing_failed") | {"log": _each("logs", "text")},
        values,
        link,
    )


def mark_send_failed(lease: Lease, errors: Mapping[int, str], interval: float) -> None:
    positions = sorted(errors)
    again = "clock_timestamp() + make_interval(secs => %(interval)s)"
    due = f"case when coalesce(m.attempts, 0) + 1 < {MAX_ATTEMPTS} then {again} end"
    values = {"errors": [for_database(errors[position]) for position in positions], "interval": interval}
    park(lease, positions, "send_failed", _failure("send_failed") | {"due_at": due}, values)


def mark_waiting(
    lease: Lease, waits: Mapping[int, Wait], reasons: Mapping[int, str], timeout: float, link: Link
) -> None:
    """The time limit runs from the first wait since the message was loaded or requeued, kept as its `ready_at`."""
    positions = sorted(waits)
    awaits: list[Any] = [
        {"table": wait.table, "match": wait.match, "timeout": wait.timeout or timeout}
        for wait in map(waits.__getitem__, positions)
    ]
    changes = _TRIED | {
        "ready_at": "coalesce(m.ready_at, now())",
        "error": _each("reasons", "text"),
        "awaits": _each("awaits", "jsonb"),
        "due_at": "clock_timestamp() + interval '0.5 seconds'",
    }
    values = {
        "reasons": [for_database(reasons[position], link) for position in positions],
        "awaits": [msgspec.json.encode(_storable(item)).decode() for item in awaits],
    }
    park(lease, positions, "waiting", changes, values, link)


def _storable(value: object) -> object:
    """A handler's values, as `jsonb` takes them."""
    if isinstance(value, Mapping):
        return {storable(str(name)): _storable(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_storable, value))
    if isinstance(value, bytes | bytearray | memoryview):
        return "\\x" + value.hex()
    if isinstance(value, str):
        return storable(value)
    plain = msgspec.to_builtins(value, enc_hook=str)
    return _storable(plain) if isinstance(plain, str | dict | list | tuple) else plain
