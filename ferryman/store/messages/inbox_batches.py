"""Queueing a large read of incoming messages as stored batches, which costs a fraction of a row for each."""

from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO
from operator import attrgetter

import msgspec

from ferryman.store.connection import binary
from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.messages.tables import (
    BATCH_BYTES,
    LANES_PER_ENDPOINT,
    LARGEST_BATCHED_MESSAGE,
    SMALLEST_QUEUED_BATCH,
)

SMALLEST_SHARE = 50
"""A read is queued as batches only if it has this many messages for each lane, because a batch may cost a turn."""


class InboxRow(msgspec.Struct, gc=False):
    """A record, as the columns of `ferryman.message` hold it."""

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


_FROM_ROWS = {
    **dict.fromkeys(("topic", "key", "message_id", "origin", "type", "content_type", "reply_to", "via"), binary.TEXT),
    **dict.fromkeys(("raw_key", "body", "headers"), binary.BYTEA),
    **dict.fromkeys(("offset", "sequence"), binary.BIGINT),
    "partition": binary.INTEGER,
    "timestamp": binary.TIMESTAMPTZ,
    "forced": binary.BOOLEAN,
}
_COPY = """copy ferryman.queued_batch (stage, lane, messages, first_id, last_id, first_position, last_position,
    id, position, key_hash, registered_at, state, {}) from stdin (format binary)""".format(
    ", ".join(f'"{name}"' for name in _FROM_ROWS)
)
_NUMBERS = """select json_build_array(
    array(select ferryman.next_number() from generate_series(1, %s)),
    array(select hashtext(coalesce(key, random()::text)) from (select unnest(%s::text[])) keys (key)),
    date_part('epoch', now()))::text"""


def queue(rows: list[InboxRow], endpoint: int, lanes: int, batch_rows: int) -> list[InboxRow]:
    """Queue the messages that suit a batch, and return the others in order. Call it in the reader's transaction.

    A lane's messages are either all queued or all returned, so that their order holds.

    Args:
        rows: The messages, in order.
        endpoint: The consumer's id.
        lanes: Its number of lanes.
        batch_rows: The most messages that its handler takes in one transaction.
    """
    if len(rows) < SMALLEST_SHARE * lanes:
        return rows
    keys = [row.key if row.key is not None else _in_place_of_key(row) for row in rows]
    numbers, hashes, now = msgspec.json.decode(db.value(_NUMBERS, [len(rows), array(keys)]))
    by_lane: dict[int, list[int]] = defaultdict(list)
    for index, key_hash in enumerate(hashes):
        by_lane[(key_hash & 0x7FFFFFFF) % lanes].append(index)  # as ferryman.lane_of
    batches, left = [], []
    for lane, indexes in by_lane.items():
        if len(indexes) < SMALLEST_QUEUED_BATCH or not _suit_a_batch([rows[index] for index in indexes]):
            left += indexes
            continue
        count = -(-len(indexes) // batch_rows)
        for n in range(count):
            part = indexes[n * len(indexes) // count : (n + 1) * len(indexes) // count]
            columns = [rows[i] for i in part], [numbers[i] for i in part], [hashes[i] for i in part]
            batches.append(_batch(endpoint * LANES_PER_ENDPOINT + lane, *columns, now))
    if batches:
        with db.cursor(db.driver()) as cursor:
            cursor.copy_expert(_COPY, BytesIO(binary.copy_input(batches)), size=BATCH_BYTES // 32)
    return [rows[index] for index in sorted(left)]


def _in_place_of_key(row: InboxRow) -> str | None:
    """Return what a message with no key is hashed by. It is the same as for a message that is stored as a row."""
    return row.message_id or (None if row.offset is None else str(row.offset))


def _suit_a_batch(rows: Sequence[InboxRow]) -> bool:
    """Return whether none of the messages will need a row of its own in the history.

    The SQL function `finish_deserialize` decides that in the same way.
    """
    return all(
        row.error is None
        and row.correlation_id is None
        and len(row.body or b"") + len(row.headers or b"") <= LARGEST_BATCHED_MESSAGE
        for row in rows
    )


def _batch(
    lane: int, rows: Sequence[InboxRow], numbers: Sequence[int], hashes: Sequence[int], now: float
) -> list[bytes | None]:
    """Return the values of one batch for `_COPY`. A new message's position is its id."""
    ids = binary.BIGINT.array(numbers)
    states = [True if row.sequence is not None and row.key is not None else None for row in rows]
    return [
        b"deserialize",
        *map(binary.INTEGER.encode, (lane, len(rows))),
        *map(binary.BIGINT.encode, (numbers[0], numbers[-1]) * 2),
        ids,
        ids,
        binary.INTEGER.array(hashes),
        binary.TIMESTAMPTZ.array([now] * len(rows)),
        binary.BOOLEAN.array(states),
        *(kind.array(list(map(attrgetter(name), rows))) for name, kind in _FROM_ROWS.items()),
    ]
