"""The statements of the outgoing stages: making bodies, recording sends, and remembering keys' recipients."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from ferryman.store.capture import catalog
from ferryman.store.capture.documents import PIN_OUTPUT, Tree, verbatim
from ferryman.store.connection.bulk import array, as_json
from ferryman.store.connection.link import db
from ferryman.store.messages.cursor import Snapshot
from ferryman.store.messages.leases import HELD_LANES, Lease, Overtaken, commit_and_release, run_alone
from ferryman.store.messages.message import COLUMNS, Messages
from ferryman.store.messages.queues import CHOSEN, Batch, chosen
from ferryman.store.messages.receipts import digest
from ferryman.store.messages.tables import BATCH_BYTES, BATCH_ROWS, BY_INDEX, insert_from

# A statement takes its locks before its snapshot, so a table that is being rewritten never reads as empty.
READING = f"{PIN_OUTPUT} set local lock_timeout = '2s'; set local jit = off;"


class Ready(msgspec.Struct, gc=False):
    """One result of a serializer."""

    change: int
    """The position of the change that it came from."""
    first: bool
    """The first result keeps the change's id."""
    body: bytes | memoryview | None
    state: bool
    topic: str | None
    raw_key: bytes | None
    headers: bytes | None
    type: str | None
    content_type: str | None


class Oversized(Exception):
    """Raised when bodies are over the limit. `sizes` has their bytes, by the message's id."""

    def __init__(self, sizes: Mapping[int, int]) -> None:
        super().__init__(sizes)
        self.sizes = sizes


class Head(NamedTuple):
    """What `serialize_keys` found at the head of a lane."""

    outcome: Literal["done", "empty", "fold", "mixed"]
    """As the SQL function `ferryman.take_keys` explains it."""
    first: int
    batch: Batch
    """The stretch of the queue that it looked at. The messages themselves stay in the database."""


def serialize_keys(
    leases: Sequence[Lease], tree: Tree, version: str, max_body: int, *, folded: bool = False
) -> list[Head]:
    """Serialize the head of each of a producer's lanes that holds nothing but changed keys, and commit.

    The lanes stay held. Raises `Overtaken`, with nothing done, if a lane is lost or the tables no longer have that
    `version`. With `folded`, it does not ask for superseded changes to be dropped first.
    """
    reading = f"select convert_to({tree.document('_wanted._key')}, 'UTF8') from (select unnest($1)) _wanted (_key)"
    exact_names, folded_names = catalog.spellings(tree.shape.tables)
    rows = run_alone(
        leases,
        f"""{READING} with heads as materialized (
            select l.lane, l.fingerprint, head.* from {HELD_LANES}, lateral ferryman.serialize_keys(
                l.lane, l.cursor, l.watched, l.floors, greatest(l.folded_to, %(folded_to)s),
                {BATCH_ROWS}, {BATCH_BYTES}, %(max_body)s, %(reading)s) head)
        select outcome, first, last, is_full, snapshot, (
            select ferryman.require(case when count(*) = 0 then true else
                bool_and(ferryman.holds_lane(%(stage)s, lane, %(token)s, fingerprint))
                and ferryman.has_definition(%(exact_names)s::text[], %(folded_names)s::text[], %(version)s) end)
            from heads where outcome = 'done')
        from heads""",
        {"folded_to": 2**63 - 1 if folded else 0, "max_body": max_body, "reading": reading}
        | {"exact_names": exact_names, "folded_names": folded_names, "version": version},
    )
    return [
        Head(outcome, first, Batch(lease, Messages({}), last or 0, bool(full), snapshot and Snapshot.parse(snapshot)))
        for lease, (outcome, first, last, full, snapshot, _) in zip(leases, rows, strict=True)
    ]


class Sent(NamedTuple):
    """A batch that the broker has confirmed throughout, with the partition and offset of each message."""

    batch: Batch
    topic: str
    partitions: Sequence[int]
    offsets: Sequence[int]


def commit_all_sent(all_sent: Sequence[Sent]) -> None:
    """Move batches to the history and free their lanes, in one round trip.

    Raises `Overtaken`, with nothing done, if a lane is lost or a stored batch has been unpacked since it was claimed.
    """
    calls: list[str] = []
    parameters: dict[str, object] = {}

    def given(value: object) -> str:
        parameters[name := f"value{len(parameters)}"] = value
        return f"%({name})s"

    def places(topic: str, partitions: Sequence[int], offsets: Sequence[int]) -> str:
        return f"{given(topic)}, {given(array(partitions))}::integer[], {given(array(offsets))}::bigint[]"

    for batch, topic, *columns in all_sent:
        lane = batch.lease.lane
        positions, partitions, offsets = map(list, (batch.messages.positions, *columns))
        # Each stored batch is cut out of the three lists, which leaves the messages that are queued as rows.
        for at, members in batch.stored.items():
            start = positions.index(members[0]) if members[0] in positions else 0
            if positions[(part := slice(start, start + len(members)))] != members:
                raise Overtaken
            sent_to = places(topic, partitions[part], offsets[part])
            calls.append(f"ferryman.require(ferryman.mark_batch_sent({lane:d}, {at:d}, {sent_to}) > 0)")
            del positions[part], partitions[part], offsets[part]
        if positions:
            rows, sent_to = given(array(positions)), places(topic, partitions, offsets)
            calls.append(f"ferryman.finish_publish({lane:d}, {rows}::bigint[], 'sent', true, {sent_to}, null, null)")
    commit_and_release([sent.batch.lease for sent in all_sent], calls, parameters)


def serialize_in_place(lease: Lease, positions: Sequence[int], tree: Tree | None, latest: bool, max_body: int) -> None:
    """Give changes their default bodies and move them on, without their passing through Python.

    Raises `Oversized` if a body is over `max_body`. The caller must then roll the move back.
    """
    # The queue's columns are renamed: a filter that names a dropped column must fail, and not find one of these.
    taken = ", ".join(f'"{name}" as _m_{name}' for name in COLUMNS)
    document = verbatim(tree.document("_m_key")) if tree else "null"
    # A change that has the row as it was lacks its document's parts.
    after = document if tree and tree.branches else "nullif(ferryman.row_after(_m_data), 'null')"
    ready = {
        "position": "ferryman.next_number()",
        "via": "null",
        "ready_at": "coalesce(_m_ready_at, statement_timestamp())",
        "body": f"""case when _m_ready_at is not null then _m_body
            when ferryman.is_change(_m_data) then convert_to({after}, 'UTF8')
            when _m_data is not null then convert_to(nullif(_m_data, 'null'), 'UTF8')
            else convert_to({document}, 'UTF8') end""",
        "content_type": "coalesce(_m_content_type, case when _m_ready_at is null then 'application/json' end)",
        "state": "%(latest)s and _m_key is not null",
        "attempts": "null",
        "error": "null",
    }
    source = "(select * from _taken order by _m_position offset 0) m"
    oversized = db.rows(
        f"""{READING} set local enable_seqscan = off;
        with _taken as (delete from ferryman.to_serialize where {CHOSEN} returning {taken}),
        _made as (
            {insert_from(source, "ferryman.to_publish", ready, prefix="_m_")} returning id, octet_length(body) as size)
        select id, size from _made where size > %(max_body)s""",
        chosen(lease, positions) | {"latest": latest, "max_body": max_body},
    )
    if oversized:
        raise Oversized(dict(oversized))


def mark_ready(lease: Lease, results: Sequence[Ready]) -> None:
    """Put serializers' results in the publisher's queue, in order. The caller then removes the changes."""
    if not results:
        return
    ready = {name: f"r.{name}" for name in ("state", "topic", "type", "content_type")}
    ready |= {name: f"decode(r.{name}, 'base64')" for name in ("body", "raw_key", "headers")}
    ready |= {
        "id": "case when r.first then m.id else ferryman.next_number() end",
        "position": "ferryman.next_number()",
        "ready_at": "coalesce(m.ready_at, statement_timestamp())",
        "via": "null",
        "attempts": "null",
        "error": "null",
    }
    source = """rows from (json_to_recordset(%(results)s::json) as (change bigint, first boolean, body text,
        state boolean, topic text, raw_key text, headers text, type text, content_type text)) with ordinality r,
        lateral (select * from ferryman.to_serialize where lane = %(lane)s and position = r.change offset 0) m
        order by r.ordinality"""
    db.run(
        BY_INDEX + insert_from(source, "ferryman.to_publish", ready),
        lease.parameters | {"results": as_json(results)},
    )


def missing(tree: Tree, keys: Collection[str]) -> set[str]:
    """Return those of the keys for which the source has no row, or none that passes the producer's filter."""
    row = verbatim(f"select from {tree.source} where {tree.equals(tree.by, '_key')} and {tree.condition}")
    sql = f"{READING} select _key from unnest(%s::text[]) _key where not exists ({row} offset 0)"
    return {key for (key,) in db.rows(sql, [list(keys)])}


def promote_to_document_changes(lease: Lease, positions: Sequence[int]) -> list[int]:
    """Treat a change to child rows as a change to their document, if the document's own change has failed.

    The later change replaces the failed one, and a pending deletion must not be lost. Returns the positions of the
    changes that were promoted.
    """
    rows = db.rows(
        f"""{BY_INDEX} update ferryman.to_serialize q set via = null where {CHOSEN} and exists (
            select from ferryman.parked p
            where p.lane = q.lane and p.stage = 'serialize' and p.key_hash = q.key_hash and p.position is not null
                and p.key = q.key and p.status = 'processing_failed' and p.via is null offset 0)
        returning position""",
        chosen(lease, positions),
    )
    return [position for (position,) in rows]


def register_later(
    endpoint: int, lanes: int, keys: Sequence[str], *, topic: str | None = None, due_at: datetime | None = None
) -> None:
    """Register keys in bulk, for a backfill or a repair. They enter their lanes between live changes."""
    db.run(
        """insert into ferryman.parked (id, lane, key_hash, registered_at, key, topic, requeued, stage, status, due_at)
        select ferryman.next_number(), ferryman.lane_of(%s, %s, hashtext(key)), hashtext(key), now(), key, %s, true,
            'serialize', 'new', coalesce(%s, now())
        from json_array_elements_text(%s::json) key""",
        [endpoint, lanes, topic, due_at, as_json(keys)],
    )


def recipients(endpoint: int, keys: Collection[str]) -> dict[str, list[str]]:
    """Return, for each key of a routed producer, the topics that its latest state was sent to."""
    by_digest = {digest(key): key for key in keys}
    rows = db.rows(
        """select encode(uuid_send(key_digest), 'hex'), topics from ferryman.recipient
        where endpoint = %s and key_digest = any (%s::uuid[])""",
        [endpoint, list(by_digest)],
    )
    return {by_digest[found]: topics for found, topics in rows}


def remember_recipients(endpoint: int, topics: Mapping[str, Sequence[str]]) -> None:
    """Store the topics that now hold each key's state, so that they get a tombstone when the key leaves them."""
    rows: list[Any] = [{"key_digest": digest(key), "topics": its} for key, its in topics.items() if its]
    db.run(
        """delete from ferryman.recipient where endpoint = %(endpoint)s and key_digest = any (%(gone)s::uuid[]);
        insert into ferryman.recipient
        select %(endpoint)s, * from json_to_recordset(%(rows)s::json) as r (key_digest uuid, topics text[])
        on conflict (endpoint, key_digest) do update set topics = excluded.topics""",
        {"endpoint": endpoint, "rows": as_json(rows), "gone": [digest(key) for key, its in topics.items() if not its]},
    )
