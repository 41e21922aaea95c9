"""Storing what a reader has read, each record once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from ferryman.messages import stored_key
from ferryman.store.bulk import as_json, as_table
from ferryman.store.encoding import database_codec, escaped
from ferryman.store.link import own
from ferryman.store.tables import BY_INDEX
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
# A recreated topic starts at offset 0 again, so an offset alone does not tell that a record is stored already.
_STORED = f"""
with r as materialized (select {_KEY_HASH} as key_hash, r.* from {{records}} r),
known as materialized (
    select topic, partition, "offset", timestamp, key, message_id, md5(body) as body from ferryman.incoming
    where lane between %(endpoint)s * 64 and %(endpoint)s * 64 + 63 and key_hash = any (array(select key_hash from r))
        and "offset" between (select min("offset") from r) and (select max("offset") from r)
)
select index from r
where row(topic, partition, "offset", to_timestamp(timestamp), key, message_id, md5(body))::text
    in (select row(known.*)::text from known)
"""


class _Row(msgspec.Struct, gc=False):
    topic: str
    key: str | None = None
    raw_key: bytes | None = None
    body: bytes | None = None
    headers: bytes | None = None
    timestamp: float | None = None
    partition: int | None = None
    offset: int | None = None
    message_id: str | None = None
    origin: str | None = None
    type: str | None = None
    content_type: str | None = None
    reply_to: str | None = None
    correlation_id: str | None = None
    sequence: int | None = None
    error: str | None = None
    via: str | None = None
    forced: bool | None = None


def _row(record: Record) -> _Row:
    key, raw_key = (None, None) if record.key is None else stored_key(record.key)
    sequence, time = record.state_sequence, record.timestamp
    return _Row(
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


def _escape(row: _Row, codec: str, length: int | None = None) -> None:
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


def store(endpoint: int, records: Sequence[Record], token: str, refusal: str | None = None) -> bool:
    """Store the records that are new, durably. False, with nothing stored, if loading is paused.

    With `refusal`, which says why the database did not take them as they are, they are stored as failed, with the
    envelope's fields in short ASCII. Their key, headers and body keep their bytes.
    """
    rows = [_row(record) for record in records]
    if refusal:
        for row in rows:
            row.error = refusal
            _escape(row, "ascii", 255)
    elif (codec := database_codec()) != "utf-8":
        for row in rows:
            _escape(row, codec)
    with own.atomic():
        # The lock holds off a change of the number of lanes.
        ((lanes, paused),) = own.rows(
            """set transaction isolation level read committed; set local application_name = %s;
            select lanes, exists (select from ferryman.paused p where p.endpoint = e.id and stage = 'load')
            from ferryman.endpoint e where id = %s for key share""",
            [f"ferryman worker {token}", endpoint],
        )
        if not paused and (new := _pass_marks(endpoint, rows)):
            _with_records(_STORE, new, {"endpoint": endpoint, "lanes": lanes})
    return not paused


def _with_records(sql: str, rows: Sequence[_Row], parameters: dict[str, object]) -> list[Any]:
    records, values = as_table(rows, _ARRAYS, _BYTES)
    return own.rows(sql.format(records=records), parameters | values)


def _pass_marks(endpoint: int, rows: list[_Row]) -> list[_Row]:
    """Move each partition's mark past the rows, and return those to store. The mark's lock orders two readers."""
    partitions: dict[tuple[str, int], list[_Row]] = defaultdict(list)
    for row in rows:
        if row.partition is not None:
            partitions[row.topic, row.partition].append(row)
    if not partitions:
        return rows
    marks = own.rows(
        """insert into ferryman.loaded as l (endpoint, topic, partition, next_offset)
        select %s, topic, partition, 0 from unnest(%s::text[], %s::integer[]) as p (topic, partition) order by 2, 3
        on conflict (endpoint, topic, partition) do update set next_offset = l.next_offset
        returning topic, partition, next_offset, replay_until""",
        [endpoint, *map(list, zip(*partitions, strict=True))],
    )
    doubtful = [row for topic, n, mark, _ in marks for row in partitions[topic, n] if (row.offset or 0) < mark]
    known = _with_records(_STORED, doubtful, {"endpoint": endpoint}) if doubtful else []
    stored = {id(doubtful[index]) for (index,) in known}
    moved = []
    for topic, partition, _, replay_until in marks:
        if new := [row for row in partitions[topic, partition] if id(row) not in stored]:
            for row in new:
                row.forced = True if (row.offset or 0) < replay_until else None
            moved.append({"topic": topic, "partition": partition, "next": (new[-1].offset or 0) + 1})
    own.run(
        """update ferryman.loaded l set next_offset = m.next,
            replay_until = case when m.next >= replay_until and rewind_to is null then 0 else replay_until end
        from json_to_recordset(%s::json) as m (topic text, partition integer, next bigint)
        where (l.endpoint, l.topic, l.partition) = (%s, m.topic, m.partition)""",
        [as_json(moved), endpoint],
    )
    return [row for row in rows if id(row) not in stored]


def is_behind(endpoint: int, backlog: int) -> bool:
    """Whether more than `backlog` messages wait for the handler."""
    return bool(
        own.value(
            f"""{BY_INDEX} select exists (
                select from ferryman.lane l, lateral (
                    select from ferryman.to_deserialize q where q.lane = l.id and q.position > l.cursor offset 0) q
                where l.endpoint = %s offset %s)""",
            [endpoint, backlog],
        )
    )


def rewinds(endpoint: int) -> list[tuple[str, int, int]]:
    """The replays that no reader has begun: topic, partition and offset."""
    sql = "select topic, partition, rewind_to from ferryman.loaded where endpoint = %s and rewind_to is not null"
    return own.rows(sql, [endpoint])


def mark_rewound(endpoint: int, topic: str, partition: int, offset: int) -> None:
    own.run(
        """update ferryman.loaded set replay_until = greatest(replay_until, next_offset), next_offset = rewind_to,
            rewind_to = null
        where (endpoint, topic, partition, rewind_to) = (%s, %s, %s, %s)""",
        [endpoint, topic, partition, offset],
    )
