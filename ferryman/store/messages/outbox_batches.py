"""Queueing many bodies that Python has made as stored batches, which costs a fraction of a row for each."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from typing import NamedTuple

import msgspec

from ferryman.store.connection import binary
from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.messages import queues
from ferryman.store.messages.leases import Overtaken
from ferryman.store.messages.message import Message
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.tables import BATCH_BYTES, BATCH_ROWS, BY_INDEX, SMALLEST_QUEUED_BATCH

_COPY = """copy ferryman.queued_batch (stage, lane, messages, first_id, last_id, first_position, last_position,
    id, position, key_hash, registered_at, ready_at, key, origin, data, raw_key, body, content_type, state,
    body_prefix) from stdin (format binary)"""
_NUMBERS = """select json_build_array(
    array(select ferryman.next_number() from unnest(%(keys)s::text[])),
    array(select hashtext(unnest(%(keys)s::text[]))), date_part('epoch', statement_timestamp()))::text"""
# PostgreSQL has just given these texts, so they need no escaping.
_STORED_TEXT = binary.SqlType(binary.TEXT.oid, str.encode)


class Bodies(NamedTuple):
    """Messages in order, column by column. A change that has several is listed once for each."""

    changes: list[Message]
    keys: list[bytes]
    """Their keys on the wire."""
    bodies: list[bytes | None]
    """Each without `prefix`. None is a tombstone."""
    prefix: bytes
    """What every body begins with. It is stored once for a batch."""


def replace_changes(batch: Batch, made: Bodies, content_type: str) -> None:
    """Put the messages in the publisher's queue, and remove the claimed changes. Call it in the lane's transaction.

    Each message gets a new id, so that the ids are in the order of sending, in which a requeue sends them again.
    """
    lease, changes = batch.lease, made.changes
    keys = [change.key for change in changes]
    positions, hashes, now = msgspec.json.decode(db.value(_NUMBERS, {"keys": array(keys)}))
    stored, small = [], []
    for part in _parts(made):
        rows, size = changes[part], part.stop - part.start
        numbers = binary.BIGINT.array(positions[part])
        stored.append(
            [
                b"publish",
                *map(binary.INTEGER.encode, (lease.lane, size)),
                *map(binary.BIGINT.encode, (positions[part.start], positions[part.stop - 1]) * 2),
                numbers,
                numbers,
                binary.INTEGER.array(hashes[part]),
                binary.TIMESTAMPTZ.array([row.registered_at.timestamp() for row in rows]),
                binary.TIMESTAMPTZ.array([now] * size),
                _STORED_TEXT.array(keys[part]),
                _STORED_TEXT.array([row.origin for row in rows]),
                _STORED_TEXT.array([row.data for row in rows]),
                binary.BYTEA.array(made.keys[part]),
                binary.BYTEA.array(made.bodies[part]),
                binary.TEXT.array([content_type if body else None for body in made.bodies[part]]),
                binary.BOOLEAN.array([False] * size),
                made.prefix or None,
            ]
        )
        if size < SMALLEST_QUEUED_BATCH:
            small.append(positions[part.start])
    with db.cursor(db.driver()) as cursor:
        cursor.copy_expert(_COPY, BytesIO(binary.copy_input(stored)), size=BATCH_BYTES // 8)
    if small:
        db.run("select ferryman.unpack_publish(%s, %s::bigint[])", [lease.lane, array(small)])
    _remove(batch)


def _parts(made: Bodies) -> Iterator[slice]:
    """Cut the messages into batches of about the same number, within the limits of one."""
    bodies = made.bodies
    size = sum(map(len, filter(None, bodies))) + len(made.prefix) * len(bodies)
    count = max(size // BATCH_BYTES + 1, -(-len(bodies) // BATCH_ROWS))
    step = -(-len(bodies) // count)
    return (slice(start, min(start + step, len(bodies))) for start in range(0, len(bodies), step))


def _remove(batch: Batch) -> None:
    """Delete the claimed changes from the serializer's queue, both rows and stored batches."""
    in_batches = set(chain(*batch.stored.values()))
    queues.remove(batch.lease, [position for position in batch.messages.positions if position not in in_batches])
    sql = f"""{BY_INDEX} delete from ferryman.queued_batch
        where lane = %s and stage = 'serialize' and first_position = any (%s::bigint[])"""
    if batch.stored and db.run(sql, [batch.lease.lane, array(list(batch.stored))]) != len(batch.stored):
        raise Overtaken
