"""The statements that fold a queue: they drop each waiting state that a later state of its key supersedes."""

from collections.abc import Iterator, Sequence

from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.queues import CHOSEN, chosen, finish, unpack
from ferryman.store.messages.stripping import finish_unwanted
from ferryman.store.messages.tables import BY_INDEX, DESERIALIZE, PUBLISH, SERIALIZE, SMALLEST_QUEUED_BATCH

WINDOW = 250_000
_CHUNK = 5000
_END = 2**63 - 1
_SAME_PLACE = "row(key, topic, raw_key)::text"

# The position of the last batch in the window, and those of the batches that hold a key which occurs more than once.
_REPEATING = f"""{BY_INDEX} set local work_mem = '32MB'; set local enable_sort = off;
with batches as materialized (
    select first_position, key from (
        select first_position, key, sum(messages) over (order by first_position) - messages as before
        from ferryman.queued_batch
        where lane = %(lane)s and stage = %(stage)s and first_position between %(first)s and %(last)s
        order by first_position limit %(window)s / {SMALLEST_QUEUED_BATCH}
    ) head where before < %(window)s
),
repeated as materialized (
    select key from (
        select unnest(key) from batches
        union all (
            select key from {{queue}} where lane = %(lane)s and position >= %(first)s
            order by position limit %(window)s)
    ) waiting (key) group by key having count(*) > 1
)
select max(first_position), array_agg(first_position) filter (
    where exists (select from repeated) and exists (
        select from (select unnest(b.key)) member (key) where (member.key in (select key from repeated)) is true))
from batches b"""

# For each stage: which rows are states, what makes two of them states of one thing, and which of them is kept.
_RULES = {
    # A registered key is read after the fold, so any one that waits stands for all, whatever their ids. A part's
    # change sends no tombstone and a requeue is never skipped, so the one that does the most is kept.
    "serialize": (
        "key is not null",
        "topic, nullif(via, ''), data is null and ready_at is null, reply_to, log, ferryman.is_change(data)",
        "requeued is null or data is not null or ready_at is not null, via is not null, position desc",
    ),
    # Positions here were given under the serialize lease: they are the order of reading.
    "publish": ("state", "topic, raw_key", "position desc"),
    # Several kinds of data may share a topic, each with keys of its own.
    "deserialize": (
        "key is not null and forced is null",
        "topic, raw_key, origin, coalesce(via, type)",
        "sequence desc, position desc",
    ),
}


def window_end(lease: Lease, first: int) -> int:
    """Return the position at which a fold that starts at `first` ends, so that it covers at most `WINDOW` rows."""
    end: int | None = db.value(
        f"""{BY_INDEX} select max(position) from (select position from {lease.stage.queue}
            where lane = %s and position >= %s order by position limit {WINDOW}) head""",
        [lease.lane, first],
    )
    return end or first


def known_by_id(lease: Lease, first: int, last: int) -> Iterator[list[tuple[int, int, str | None, str]]]:
    """Yield, in chunks, the incoming messages that only their id can show to be repeats, since they have no sequence.

    Each is given as its position, id, source and sender's id.
    """
    while rows := db.rows(
        f"""{BY_INDEX} select position, id, origin, message_id from ferryman.to_deserialize
        where lane = %s and position between %s and %s and {_RULES["deserialize"][0]}
            and state is null and message_id is not null
        order by position limit {_CHUNK}""",
        [lease.lane, first, last],
    ):
        yield rows
        first = rows[-1][0] + 1


def fold(lease: Lease, first: int, last: int | None = None) -> set[int]:
    """Keep one state of each key, move the others to the history as duplicates, and return their positions.

    It goes from position `first` to `last`, or for a window's length.
    """
    batches_end = None if lease.stage is DESERIALIZE else _fold_batches(lease, first, last)
    states, sameness, preference = _RULES[lease.stage.name]
    waiting = f"from {lease.stage.queue} where lane = %(lane)s and position between %(first)s and"
    ((end, stale, has_data, has_requeued),) = db.rows(
        f"""{BY_INDEX} set local work_mem = '32MB';
        with head as materialized (
            select position, key_hash, data is not null as has_data, requeued
            {waiting} %(last)s order by position limit {WINDOW}
        ),
        repeated as (select key_hash from head group by key_hash having count(*) > 1)
        select (select max(position) from head), case when exists (select from repeated) then (
            select string_agg(position::text, ',' order by position) from (
                select position, row_number() over (
                    partition by key_hash, key collate "C", {sameness} order by {preference}) as rank
                {waiting} (select max(position) from head) and {states}
            ) ranked where rank > 1
        ) end, exists (select from head where has_data), exists (select from head where requeued)""",
        {"lane": lease.lane, "first": first, "last": last or _END},
    )
    positions = [int(position) for position in stale.split(",")] if stale else []
    if positions and has_data and lease.stage is SERIALIZE:
        db.run("select ferryman.fold_changes(%s, %s::bigint[])", [lease.lane, array(positions)])
    if positions and has_requeued and lease.stage is PUBLISH:
        _inherit_requeue(lease, positions, end)
    finish_unwanted(
        lambda group: finish(lease, group, "duplicate"), lease.stage.queue, lease.lane, "position", positions
    )
    lease.folded_to = max(lease.folded_to, end or 0, batches_end or 0)
    return set(positions)


def _inherit_requeue(lease: Lease, superseded: Sequence[int], end: int) -> None:
    """Mark as requeued each state that supersedes a requeued one, so that `skip_unchanged` lets it through."""
    db.run(
        f"""{BY_INDEX} update ferryman.to_publish set requeued = true
        where lane = %(lane)s and position between %(first)s and %(end)s and state and requeued is null
            and ({_SAME_PLACE} in (
                select {_SAME_PLACE} from ferryman.to_publish where {CHOSEN} and requeued)) is true""",
        chosen(lease, superseded) | {"end": end},
    )


def inherit_parked_requeue(lease: Lease, positions: Sequence[int]) -> None:
    """Mark as requeued each of these states that is about to replace a parked one which was requeued."""
    db.run(
        f"""{BY_INDEX} update ferryman.to_publish set requeued = true where {CHOSEN} and state and requeued is null
            and ({_SAME_PLACE} in (
                select {_SAME_PLACE} from ferryman.parked
                where lane = %(lane)s and stage = 'publish' and position is not null and state and requeued
                    and key_hash = any (array(select key_hash from ferryman.to_publish where {CHOSEN})))) is true""",
        chosen(lease, positions),
    )


def requeued_among(lease: Lease, positions: Sequence[int]) -> set[int]:
    """Return the positions of those of these messages that are marked as requeued now."""
    sql = f"{BY_INDEX} select position from {lease.stage.queue} where {CHOSEN} and requeued"
    return {position for (position,) in db.rows(sql, chosen(lease, positions))}


def inherit_before(lease: Lease, positions: Sequence[int]) -> None:
    """Give each of these changes the earlier row of the parked change of its key, which it is about to replace."""
    parked = """from ferryman.parked p where p.lane = q.lane and p.stage = 'serialize' and p.key_hash = q.key_hash
        and p.position < q.position and p.key = q.key and ferryman.is_change(p.data)"""
    db.run(
        f"""{BY_INDEX} update ferryman.to_serialize q set data = ferryman.change_data(
            (select ferryman.row_before(p.data) {parked} order by p.position limit 1), ferryman.row_after(q.data))
        where {CHOSEN} and ferryman.is_change(data) and exists (select {parked} offset 0)""",
        chosen(lease, positions),
    )


def data_at(lease: Lease, positions: Sequence[int]) -> dict[int, str | None]:
    """Return the data that these messages have now, by position."""
    sql = f"{BY_INDEX} select position, data from ferryman.to_serialize where {CHOSEN}"
    return dict(db.rows(sql, chosen(lease, positions)))


def _fold_batches(lease: Lease, first: int, last: int | None) -> int | None:
    """Fold the queued batches that hold a repeated key, and return the position of the last batch looked at.

    Batches of changed keys are folded among themselves. A batch that still shares a key with another message is then
    unpacked, and its messages are folded as rows.
    """
    window = lease.parameters | {"first": first, "last": last or _END, "window": WINDOW}
    ((end, repeating),) = db.rows(_REPEATING.format(queue=lease.stage.queue), window)
    if repeating and lease.stage is SERIALIZE:
        db.run("select ferryman.fold_key_batches(%s, %s, %s)", [lease.lane, first, end])
        ((_, repeating),) = db.rows(_REPEATING.format(queue=lease.stage.queue), window | {"last": last or end})
    if repeating:
        unpack(lease, repeating)
    return int(end) if end else None
