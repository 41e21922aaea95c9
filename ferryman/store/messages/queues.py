"""Claiming a lane's messages, and the transitions by which they leave its queue."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, compress

import msgspec

from ferryman.store.connection.bulk import array
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link, db, undone
from ferryman.store.messages.cursor import Snapshot
from ferryman.store.messages.leases import HELD_LANES, Lease, Overtaken, parameters_of
from ferryman.store.messages.message import Message, Messages, Selection
from ferryman.store.messages.tables import BATCH_BYTES, BATCH_ROWS, BY_INDEX, MAX_ATTEMPTS, PUBLISH, insert_from

_CLAIM = f"""select json_build_array(l.lane, c.stored_at, c.last, c.is_full, c.snapshot), {{fields}}
from {HELD_LANES}, lateral ferryman.claim_{{stage}}(l.lane, l.cursor, l.watched, l.floors, %(rows)s, %(bytes)s) c,
    lateral (select (c.b).*) b"""
# If a crash of the server undoes this, the same messages are rows again, so it need not wait for the disk.
_PACK_HEAD = f"""set local synchronous_commit = off;
select ferryman.pack_bodies(lane, %(token)s, cursor, watched, floors, %(rows)s, %(bytes)s) from {HELD_LANES};"""
_UNPACK_HEAD = """select ferryman.unpack_{stage}(%(lane)s, array(
    select first_position from (
        select first_position, sum(messages) over (order by first_position) - messages as before
        from ferryman.queued_batch where lane = %(lane)s and stage = %(stage)s and first_position >= %(first)s
        order by first_position limit %(rows)s
    ) head where before < %(rows)s))"""
# Found by binary search in a sorted array. A join would be at the mercy of the planner's estimates.
_INDEX = "width_bucket(position, %(positions)s::bigint[])"
CHOSEN = f"""lane = %(lane)s and position between %(first)s and %(last)s
    and position = (%(positions)s::bigint[])[{_INDEX}]"""
_TRIED = {"last_tried_at": "now()"}


@dataclass
class Batch:
    """The messages that a worker has claimed from its lane."""

    lease: Lease
    messages: Messages
    """In order. A stage takes out those that it has dealt with beforehand."""
    last: int
    """The position up to which the claim has read the queue."""
    full: bool
    """More messages may be waiting behind these."""
    snapshot: Snapshot | None
    stored: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """The batches that the queue stores as such: by the position of each, the positions of its messages."""

    @property
    def rows(self) -> list[Message]:
        """The messages as objects, which are made on first use."""
        return self.messages.rows

    def drop(self, positions: Collection[int]) -> None:
        """Leave out messages that have left the queue."""
        if positions:
            self.messages = self.messages.without(positions)

    def advance(self, left: Collection[int] = ()) -> None:
        """Move the lease's cursor past the batch, but for the positions that are `left` in the queue."""
        lease = self.lease
        if self.snapshot is None:
            lease.cursor = lease.cursor.after_empty_read(lease.taken_under)
        else:
            last = min(self.last, lease.horizon)
            lease.cursor = lease.cursor.after_read(self.snapshot, last, reached_end=not self.full)
        if left:
            lease.cursor = lease.cursor.back_to(min(left) - 1)
        lease.caught_up = not (self.full or left)
        lease.suspects = max(lease.suspects - max(len(self.messages), 1), 0) if self.full else 0
        if lease.suspect is not None and lease.suspect <= lease.cursor.position:
            lease.suspect, lease.suspect_runs, lease.timeout_error = None, 0, None


def claim(lease: Lease, fields: Selection, rows: int, *, as_stored: bool = False) -> Batch:
    """Read the lane's next messages, up to `rows` of them and about `BATCH_BYTES`.

    Messages that are queued as a batch first get a row each, so that any of them can be moved alone. With `as_stored`
    they stay as they are, and the caller must use `unpack` before it moves only some of them.
    """
    while True:
        (batch,) = claim_each([lease], fields, rows, pack=as_stored and lease.stage is PUBLISH)
        if not batch.stored or (as_stored and len(batch.messages) <= rows):
            return batch
        with lease.transaction():
            unpack(lease, list(batch.stored))
        as_stored = False


def claim_each(leases: Sequence[Lease], fields: Selection, rows: int, *, pack: bool) -> list[Batch]:
    """Read the next messages of each lane in one round trip, and leave the stored batches as they are.

    With `pack`, a run of plain bodies at the head of a lane is first made into a stored batch.
    """
    found = db.binary_rows(
        _CLAIM.format(fields=fields.sql, stage=leases[0].stage.name),
        parameters_of(leases) | {"rows": rows, "bytes": BATCH_BYTES},
        "set local jit = off;" + (_PACK_HEAD if pack else ""),
    )
    batches = {lease.lane: Batch(lease, Messages({}), 0, False, None) for lease in leases}
    parts: list[tuple[int | None, Messages]] = []
    for place, *arrays in found:
        lane, stored_at, last, full, snapshot = msgspec.json.decode(place or b"")
        if snapshot is None:
            parts.append((stored_at, fields.read(arrays)))
            continue
        messages = Messages.joined([part for _, part in parts])
        stored = {at: part.positions for at, part in parts if at is not None}
        batches[lane], parts = Batch(batches[lane].lease, messages, last, full, Snapshot.parse(snapshot), stored), []
    return list(batches.values())


def unpack_head(lease: Lease, first: int, rows: int) -> None:
    """Give a row each to the messages of the queued batches from position `first` on, until there are `rows`."""
    db.run(BY_INDEX + _UNPACK_HEAD.format(stage=lease.stage.name), lease.parameters | {"first": first, "rows": rows})


def unpack(lease: Lease, batch_positions: Sequence[int], link: Link = db) -> None:
    """Give a row each to the messages of the queued batches at these positions, if they are still batches."""
    link.run(f"select ferryman.unpack_{lease.stage.name}(%s, %s::bigint[])", [lease.lane, array(batch_positions)])


def chosen(lease: Lease, positions: Sequence[int]) -> dict[str, object]:
    """Return the parameters with which the condition `CHOSEN` selects these positions, which must be in order."""
    return lease.parameters | {"positions": array(positions), "first": positions[0], "last": positions[-1]}


def each(parameter: str, kind: str) -> str:
    """Return SQL for the element of an array parameter that belongs to the current row of `CHOSEN`."""
    return f"(%({parameter})s::{kind}[])[{_INDEX}]"


def finish(
    lease: Lease,
    positions: Sequence[int],
    status: str,
    link: Link = db,
    *,
    topic: str | None = None,
    **columns: Sequence[object] | None,
) -> int:
    """Move messages from the queue to the history, and return how many were still there.

    `positions` are in order. `columns` may give `partitions`, `offsets`, `logs` and `reasons`, each with a value for
    every position.
    """
    moved = 0
    for start in range(0, len(positions), BATCH_ROWS):
        part = slice(start, start + BATCH_ROWS)
        arrays = {name: array(values[part]) for name, values in columns.items() if values}
        moved += link.value(
            f"""select ferryman.finish_{lease.stage.name}(
                %(lane)s, %(positions)s::bigint[], %(status)s, %(tried)s, %(topic)s,
                %(partitions)s::integer[], %(offsets)s::bigint[], %(logs)s::text[], %(reasons)s::text[])""",
            dict.fromkeys(("partitions", "offsets", "logs", "reasons"))
            | arrays
            | {"lane": lease.lane, "positions": array(positions[part]), "status": status, "topic": topic}
            | {"tried": status in ("sent", "processed")},
        )
    return moved


def park(
    lease: Lease,
    positions: Sequence[int],
    status: str,
    changes: Mapping[str, str] | None = None,
    values: Mapping[str, object] | None = None,
    link: Link = db,
) -> int:
    """Move unfinished messages from the queue to the table `parked`, and return how many were still in the queue.

    `changes` has SQL expressions for some of their columns, and `values` the parameters of those.
    """
    if not positions:
        return 0
    parked = {"stage": "%(stage)s", "status": "%(status)s", **(changes or {})}
    return link.run(
        f"""{BY_INDEX} with m as (delete from {lease.stage.queue} where {CHOSEN} returning *)
        {insert_from("m", "ferryman.parked", parked)}""",
        chosen(lease, positions) | {"status": status, **(values or {})},
    )


def remove(lease: Lease, positions: Sequence[int]) -> None:
    """Delete changes from the queue, in the transaction that queues their bodies. Raises `Overtaken` if one is gone."""
    if positions:
        sql = f"{BY_INDEX} delete from {lease.stage.queue} where {CHOSEN}"
        if db.run(sql, chosen(lease, positions)) != len(positions):
            raise Overtaken


@contextmanager
def blank_message(lease: Lease, link: Link = db) -> Iterator[int]:
    """Put a message with no key and no body in the queue, and yield its position. The block is then rolled back."""
    with undone(lease.transaction(link)):
        yield link.value(
            f"""insert into {lease.stage.queue} (id, position, lane, key_hash, registered_at, data)
            select number, number, %s, 0, now(), 'null' from ferryman.next_number() number returning position""",
            [lease.lane],
        )


def fail_alone(lease: Lease, position: int, error: str) -> int:
    """Park a message as failed, with no attempts left, and return its id.

    Nothing of the message leaves the server or enters the history, so its contents cannot be in the way.
    """
    number: int | None = db.value(
        f"{BY_INDEX} select id from {lease.stage.queue} where lane = %s and position = %s", [lease.lane, position]
    )
    if number is None:
        raise Overtaken
    status = lease.stage.failed
    changes = _failure(status) | ({"attempts": str(MAX_ATTEMPTS)} if status == "send_failed" else {})
    park(lease, [position], status, changes, {"errors": [for_database(error)]})
    return number


def mark_sent(batch: Batch, places: Mapping[int, tuple[int, int]], topic: str) -> None:
    """Record the broker's confirmations. `places` gives, by position, the partition and offset, or -1 for none.

    A stored batch that was confirmed throughout moves to the history as it is. Any other is unpacked first.
    """
    lease, left = batch.lease, set(batch.messages.positions).intersection(places)
    whole = {at: positions for at, positions in batch.stored.items() if left.issuperset(positions)}
    moved = []
    if whole:
        calls = ", ".join(["ferryman.mark_batch_sent(%s, %s, %s, %s::integer[], %s::bigint[])"] * len(whole))
        arguments = [
            (lease.lane, at, topic, *map(array, zip(*map(places.__getitem__, positions), strict=True)))
            for at, positions in whole.items()
        ]
        # One that a fold has unpacked meanwhile is not found.
        moved = list(compress(whole, db.rows(f"select {calls}", list(chain.from_iterable(arguments)))[0]))
        left = left.difference(*map(whole.__getitem__, moved))
    if others := [at for at in batch.stored if at not in moved]:
        unpack(lease, others)
    if positions := sorted(left):
        partitions, offsets = zip(*map(places.__getitem__, positions), strict=True)
        finish(lease, positions, "sent", topic=topic, partitions=partitions, offsets=offsets)


def mark_processed(
    lease: Lease, positions: Collection[int], logs: Mapping[int, str], link: Link, stored: Mapping[int, Sequence[int]]
) -> None:
    """Move handled messages to the history. A message that is gone undoes the transaction, with the handler's writes.

    Args:
        lease: The lane's.
        positions: Of the messages that were processed.
        logs: By position, what the handler has logged.
        link: The connection that the handler wrote on.
        stored: The claim's stored batches. One that was processed throughout, with nothing logged, moves as it is.
            The others are unpacked, so that their remaining messages can be moved alone.
    """
    left, moved = set(positions), 0
    whole = [at for at, its in stored.items() if left.issuperset(its) and (not logs or logs.keys().isdisjoint(its))]
    if whole:
        moved = link.value("select ferryman.mark_batches_processed(%s, %s::bigint[])", [lease.lane, array(whole)])
        left = left.difference(*map(stored.__getitem__, whole))
    if others := [at for at in stored if at not in whole]:
        unpack(lease, others, link)
    rest = sorted(left)
    texts = [text and for_database(text, link) for text in map(logs.get, rest)] if logs else None
    if moved + finish(lease, rest, "processed", link, logs=texts) != len(positions):
        raise Overtaken


def mark_duplicate(lease: Lease, reasons: Mapping[int, str], link: Link = db) -> None:
    """Move messages to the history as duplicates. `reasons` says, by position, why each is one."""
    positions = sorted(reasons)
    finish(lease, positions, "duplicate", link, reasons=[reasons[position] for position in positions])


def _failure(status: str) -> dict[str, str]:
    """Return the column changes that record one more failed attempt, with its error from the parameter `errors`."""
    return _TRIED | {
        "attempts": "coalesce(m.attempts, 0) + 1",
        "error": each("errors", "text"),
        "journal": f"ferryman.noted(m.journal, '{status}', {each('errors', 'text')})",
    }


def mark_processing_failed(
    lease: Lease, errors: Mapping[int, str], logs: Mapping[int, str | None] | None = None, link: Link = db
) -> None:
    """Park the messages whose serializer or handler failed, with their errors and logs by position."""
    positions = sorted(errors)
    values = {
        "errors": [for_database(errors[position], link) for position in positions],
        "logs": [text and for_database(text, link) for text in map((logs or {}).get, positions)],
    }
    park(
        lease,
        positions,
        "processing_failed",
        _failure("processing_failed") | {"log": each("logs", "text")},
        values,
        link,
    )


def mark_send_failed(lease: Lease, errors: Mapping[int, str], interval: float) -> None:
    """Park the messages that the broker refused. Those with attempts left are due again after `interval` seconds."""
    positions = sorted(errors)
    again = "clock_timestamp() + make_interval(secs => %(interval)s)"
    due = f"case when coalesce(m.attempts, 0) + 1 < {MAX_ATTEMPTS} then {again} end"
    values = {"errors": [for_database(errors[position]) for position in positions], "interval": interval}
    park(lease, positions, "send_failed", _failure("send_failed") | {"due_at": due}, values)


def defer(lease: Lease, deferrals: Mapping[int, tuple[str, float]]) -> None:
    """Park messages, each with a reason and for some seconds, without spending an attempt. They stay `ready`."""
    positions = sorted(deferrals)
    due = f"clock_timestamp() + make_interval(secs => {each('seconds', 'float8')})"
    values = {
        "errors": [for_database(deferrals[position][0]) for position in positions],
        "seconds": [deferrals[position][1] for position in positions],
    }
    park(lease, positions, "ready", _TRIED | {"error": each("errors", "text"), "due_at": due}, values)
