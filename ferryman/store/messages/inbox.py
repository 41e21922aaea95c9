"""Storing the records that a reader has read in the inbox, each of them once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from ferryman.messages import stored_key
from ferryman.store.connection.bulk import as_table
from ferryman.store.connection.encoding import database_codec, escaped
from ferryman.store.connection.link import db
from ferryman.store.messages import history, inbox_batches, offsets
from ferryman.store.messages.inbox_batches import InboxRow
from ferryman.store.messages.leases import MAX_USER_BATCH
from ferryman.store.messages.stripping import IS_STRIPPED
from ferryman.store.messages.tables import BY_INDEX
from ferryman.transports.offsets import Partition, Progress
from ferryman.transports.protocol import Record

_LATEST_TIME = 253_402_300_799  # the end of the year 9999: Python's datetime holds nothing later
_ARRAYS = {
    "topic": "text",
    "key": "text",
    "timestamp": "float8",
    "partition": "integer",
    "offset": "bigint",
    "message_id": "text",
    "origin": "text",
    "type": "text",
    "content_type": "text",
    "reply_to": "text",
    "correlation_id": "text",
    "sequence": "bigint",
    "error": "text",
    "via": "text",
    "forced": "boolean",
}
_BYTES = ("raw_key", "body", "headers")
_KEY_HASH = """hashtext(coalesce(r.key, r.message_id, r."offset"::text, random()::text))"""
_COLUMNS = """id, position, lane, key_hash, registered_at, topic, key, raw_key, body, headers, timestamp, partition,
    "offset", message_id, origin, type, content_type, reply_to, correlation_id, sequence, state, error, via, forced"""
_STORE = f"""
insert into ferryman.to_deserialize ({_COLUMNS})
select number, number, ferryman.lane_of(%(endpoint)s, %(lanes)s, key_hash), key_hash, now(), topic, key,
    raw_key, body, headers, to_timestamp(timestamp), partition, "offset", message_id, origin, type, content_type,
    reply_to, correlation_id, sequence, case when sequence is not null and key is not null then true end, error,
    via, forced
from (select ferryman.next_number() as number, {_KEY_HASH} as key_hash, r.* from {{records}} r) r
"""
_PLACE = 'lane, key_hash, topic, partition, "offset", timestamp, key, message_id, body, journal'
_HASHES = "array(select key_hash from r)"
# A recreated topic starts at offset 0 again, so an offset alone does not tell that a record is stored already.
_STORED = f"""
with r as materialized (select {_KEY_HASH} as key_hash, r.* from {{records}} r),
known as materialized (
    select topic, partition, "offset", timestamp, key, message_id, md5(body) as body, key_hash,
        {IS_STRIPPED} as stripped
    from (
        select {_PLACE} from ferryman.to_deserialize
        union all select {_PLACE} from ferryman.queued_in_batch
        union all select {_PLACE} from ferryman.parked
        union all select {_PLACE} from ferryman.incoming_history
        union all select {_PLACE} from ferryman.incoming_in_batch m where {history.batches_with_keys(_HASHES)}
    ) m
    where lane between ferryman.first_lane(%(endpoint)s) and ferryman.last_lane(%(endpoint)s)
        and key_hash = any ({_HASHES})
        and "offset" between (select min("offset") from r) and (select max("offset") from r)
)
select index from r
where row(topic, partition, "offset", to_timestamp(timestamp), key, message_id, md5(body))::text
        in (select row(topic, partition, "offset", timestamp, key, message_id, body)::text from known)
    or row(topic, partition, "offset", to_timestamp(timestamp), key_hash, message_id)::text
        in (select row(topic, partition, "offset", timestamp, key_hash, message_id)::text from known where stripped)
"""


def _row(record: Record) -> InboxRow:
    """Return a broker's record as the inbox's columns. A time or sequence that they cannot hold is left out."""
    key, raw_key = (None, None) if record.key is None else stored_key(record.key)
    sequence, time = record.state_sequence, record.timestamp
    return InboxRow(
        record.topic,
        key,
        raw_key,
        record.body,
        msgspec.msgpack.encode(record.headers) if record.headers else None,
        time if time is not None and 0 <= time <= _LATEST_TIME - 86_400 else None,
        record.partition,
        record.offset,
        record.message_id or None,
        record.source,
        record.type,
        record.content_type,
        record.reply_to,
        record.correlation_id,
        sequence if sequence is not None and 0 <= sequence < 2**63 else None,
        record.fault,
        record.state_of,
    )


def _escape(row: InboxRow, codec: str, length: int | None = None) -> None:
    """Escape the characters that the codec lacks, and cut the envelope's fields to `length`.

    The key's bytes are kept for the handler. A message whose type or reply address would change is stored as failed.
    """
    if row.key is not None and (key := escaped(row.key, codec)) != row.key:
        row.key, row.raw_key = key, row.raw_key or row.key.encode()
    for name in ("type", "reply_to", "correlation_id", "content_type", "message_id", "origin", "via"):
        if (text := getattr(row, name)) is not None and (spelt := escaped(text, codec)[:length]) != text:
            setattr(row, name, spelt)
            if name in ("type", "reply_to", "correlation_id") and not row.error:
                row.error = (
                    f"its {name} has characters that the database's encoding ({codec}) lacks; "
                    "requeue it to have it handled with escapes in their place"
                )
    row.error = row.error and escaped(row.error, codec)


def _rows(records: Sequence[Record], refusal: str | None = None) -> list[InboxRow]:
    """Return records as rows that the database's encoding can hold. With a `refusal` they are failed ones."""
    rows = [_row(record) for record in records]
    if refusal:
        for row in rows:
            row.error = refusal
            _escape(row, "ascii", 255)
    elif (codec := database_codec()) != "utf-8":
        for row in rows:
            _escape(row, codec)
    return rows


def store(
    endpoint: int,
    records: Sequence[Record],
    token: str,
    refusal: str | None = None,
    progress: Sequence[Progress] | None = None,
    batch_rows: int = MAX_USER_BATCH,
) -> bool:
    """Store the records that are new, durably. False, with nothing stored, if loading is paused.

    With `refusal`, which says why the database did not take them as they are, they are stored as failed, with the
    envelope's fields in short ASCII. Their key, headers and body keep their bytes.

    `progress` is the reader's, and moves the partitions' positions in the same transaction. Without it, each moves
    past its last record. Many records are stored as batches of at most `batch_rows`.
    """
    rows = _rows(records, refusal)
    with db.atomic():
        # The lock holds off a change of the number of lanes.
        ((lanes, latest, paused),) = db.rows(
            """set transaction isolation level read committed; set local application_name = %s;
            select lanes, latest, exists (select from ferryman.paused p where p.endpoint = e.id and stage = 'load')
            from ferryman.endpoint e where id = %s for key share""",
            [f"ferryman worker {token}", endpoint],
        )
        new = [] if paused else _new_rows(endpoint, rows, progress)
        if not latest:  # states are deduplicated as rows
            new = inbox_batches.queue(new, endpoint, lanes, batch_rows)
        if new:
            _with_records(_STORE, new, {"endpoint": endpoint, "lanes": lanes})
    return not paused


def store_again(endpoint: int, records: Sequence[Record]) -> None:
    """Queue records for the handler in the open transaction, although it may have had them. No position moves."""
    if rows := _rows(records):
        for row in rows:
            row.forced = True
        lanes = db.value("select lanes from ferryman.endpoint where id = %s for key share", [endpoint])
        _with_records(_STORE, rows, {"endpoint": endpoint, "lanes": lanes})


def _with_records(sql: str, rows: Sequence[InboxRow], parameters: dict[str, object]) -> list[Any]:
    """Run a statement in which `{records}` stands for a table of these rows."""
    records, values = as_table(rows, _ARRAYS, _BYTES)
    return db.rows(sql.replace("{records}", records), parameters | values)


def _new_rows(endpoint: int, rows: list[InboxRow], progress: Sequence[Progress] | None) -> list[InboxRow]:
    """Move the partitions' positions past the rows, and return the rows to store."""
    partitions: dict[tuple[str, int], list[InboxRow]] = defaultdict(list)
    for row in rows:
        if row.partition is not None:
            partitions[row.topic, row.partition].append(row)
    if progress is None and partitions:
        ends = {Partition(*key): (its[-1].offset or 0) + 1 for key, its in partitions.items()}
        progress = offsets.assume_progress(endpoint, ends)
    if not progress:
        return rows
    locked = offsets.lock(endpoint, [it.partition for it in progress])
    # Where the position is not the one that the reader started from, another reader has stored these records, or a
    # restore or an operator has moved it. They are left out, and the reader goes on from the stored position.
    valid = [it for it in progress if it.partition in locked and locked[it.partition].position == it.start]
    offsets.advance(endpoint, valid)
    accepted, seen_before = [], []
    for it in valid:
        state = locked[it.partition]
        accepted += partitions[it.partition]
        for row in partitions[it.partition]:
            row.forced = state.is_replayed(row.offset or 0) or None
            if state.may_be_stored(row.offset or 0):
                seen_before.append(row)
    if not seen_before and len(accepted) == len(rows):
        return rows
    known = _with_records(_STORED, seen_before, {"endpoint": endpoint}) if seen_before else []
    new = set(map(id, accepted)) - {id(seen_before[index]) for (index,) in known}
    return [row for row in rows if row.partition is None or id(row) in new]


def is_behind(endpoint: int, backlog: int) -> bool:
    """Return whether more than `backlog` messages wait for the consumer's handler."""
    return bool(
        db.value(
            f"""{BY_INDEX} with batched as materialized (
                select coalesce(sum(b.messages), 0) as messages from ferryman.lane l, lateral (
                    select messages from ferryman.queued_batch b
                    where b.lane = l.id and b.stage = l.stage and b.first_position > l.cursor offset 0) b
                where l.endpoint = %(endpoint)s)
            select messages > %(backlog)s or exists (
                select from ferryman.lane l, lateral (
                    select from ferryman.to_deserialize q where q.lane = l.id and q.position > l.cursor offset 0) q
                where l.endpoint = %(endpoint)s offset (select greatest(%(backlog)s - messages, 0) from batched))
            from batched""",
            {"endpoint": endpoint, "backlog": backlog},
        )
    )
