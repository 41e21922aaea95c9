"""Making the messages of a producer that has Debezium's envelope."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import msgspec
from msgspec import Raw

from ferryman import exact_json
from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, Reject
from ferryman.formats.debezium.columns import Definition, definitions
from ferryman.formats.debezium.reading import EventReader
from ferryman.formats.debezium.writing import EventWriter, Origin, Stamps
from ferryman.formats.records import Decoded
from ferryman.messages import Outgoing
from ferryman.pipeline.outgoing.changes import NO_ROW, holds_row_change, read_row_change
from ferryman.pipeline.outgoing.source_cache import Source
from ferryman.runtime.backstop import BatchRun
from ferryman.runtime.worker import Worker
from ferryman.store.capture import known_columns
from ferryman.store.capture.documents import PIN_OUTPUT, Tree
from ferryman.store.connection.link import db
from ferryman.store.messages import outbox_batches
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.message import Message, Selection
from ferryman.store.messages.tables import ENCODED_ROWS

_CONTENT_TYPE = "application/json"
_FIELDS = Selection("key", "origin", "registered_at", "data", "requeued", "attempts")

_known: dict[tuple[object, int], tuple[object, "ChangeEvents"]] = {}


class ChangeEvents:
    """Turns queued changes into Debezium's events, for one definition of the producer's table.

    Making one also records that definition. It raises `FerrymanError` if the table's key cannot be sent.
    """

    def __init__(self, settings: Settings, producer: Producer, endpoint: int, tree: Tree) -> None:
        assert producer.debezium
        self._tree, self._options, table = tree, producer.debezium, tree.table
        deployment = (*settings.former_names, settings.name)[0]
        topic, suffix = settings.topic_of(producer), f".{table.schema}.{table.name}"
        prefix = self._options.prefix or (topic.removesuffix(suffix) if topic.endswith(suffix) else deployment)
        with db.atomic():
            db.run(PIN_OUTPUT)
            columns = self._columns = columns_of(producer, tree)
            earlier = known_columns.remember(endpoint, [msgspec.json.encode(it).decode() for it in columns])
            origin = Origin(prefix, known_columns.database_name(), table.schema, table.name)
        known = [msgspec.json.decode(text, type=Definition) for text in earlier]
        self._writer = EventWriter(columns, known, origin, self._options)

    def messages(self, row: Message, *, as_deletion: bool = False) -> list[Outgoing]:
        """Return the event for one change, and the tombstone that follows a deletion.

        With `as_deletion`, they tell a topic that it has lost the row.
        """
        before, after, transaction = NO_ROW, Raw(row.data or "null"), None
        if holds_row_change(row):
            change = read_row_change(row.data or "")
            before, after, transaction = change.before, change.after, change.header[0]
        elif bytes(after)[:1] not in (b"{", b"n") or (after == NO_ROW and row.key is None):
            raise Reject("under Debezium's envelope, enqueued data must be a row of the table")
        if as_deletion:
            before, after = after if before == NO_ROW else before, NO_ROW
        if before == after == NO_ROW:
            before = self._writer.bare_row(known_columns.key_object(self._tree, row.key or ""))
        op = _op(before, after) if transaction or after == NO_ROW else "r"
        stamps = Stamps(self._writer.origin, datetime.now(UTC)).text(op, row.registered_at, transaction)
        key, head, rest = self._writer.write(before, after, stamps)
        tombstones = [Outgoing(None, key=key)] if op == "d" and self._options.tombstones_on_delete else []
        return [Outgoing(head + rest, key=key, content_type=_CONTENT_TYPE), *tombstones]

    def row_keys(self, wire_keys: Sequence[bytes]) -> list[str | None]:
        """Return the keys under which the rows with these keys on the wire are registered. Others raise."""
        read = EventReader(replace(self._options, types={it.name: it.type for it in self._columns})).key_fields
        objects = [exact_json.encode(read(Decoded(key, None), None)).decode() for key in wire_keys]
        return known_columns.keys_of_objects(self._tree, objects)

    def in_bulk(self, rows: Sequence[Message]) -> outbox_batches.Bodies:
        """Return the events for many captured changes, column by column, with no object for each message.

        The embedded schema is most of a body, so it is kept apart, unless the table was altered between the changes.
        """
        changes, keys, heads = [], [], []
        bodies: list[bytes | None] = []
        stamps: Callable[..., bytes] = cache(Stamps(self._writer.origin, datetime.now(UTC)).text)
        write, tombstones = self._writer.write, self._options.tombstones_on_delete
        for row in rows:
            change = read_row_change(row.data or "")
            op = _op(change.before, change.after)
            key, head, rest = write(change.before, change.after, stamps(op, row.registered_at, change.header[0]))
            for body in (rest, None) if op == "d" and tombstones else (rest,):
                changes.append(row)
                keys.append(key)
                heads.append(head)
                bodies.append(body)
        if len(set(heads)) == 1:
            return outbox_batches.Bodies(changes, keys, bodies, heads[0])
        whole = [body and head + body for head, body in zip(heads, bodies, strict=True)]
        return outbox_batches.Bodies(changes, keys, whole, b"")


def _op(before: Raw, after: Raw) -> str:
    """Return Debezium's letter for the operation that turned one row into the other."""
    return "d" if after == NO_ROW else "c" if before == NO_ROW else "u"


def columns_of(producer: Producer, tree: Tree) -> list[Definition]:
    """Return the columns that the producer captures. Raises `FerrymanError` unless the key can be made of them."""
    assert producer.debezium
    columns = list(definitions(tree))
    by_name = {it.name: it for it in columns}
    for name in (column.name for column in tree.by):
        if name not in by_name:
            raise FerrymanError(f'Debezium\'s envelope needs the key column "{name}"; add it to columns=')
        if by_name[name].encoding(producer.debezium) is None:
            raise FerrymanError(
                f'Debezium\'s envelope cannot hold the key column "{name}", of type {by_name[name].type}; '
                "choose other columns with key="
            )
    return columns


def events_of(settings: Settings, producer: Producer, endpoint: int, source: Source) -> ChangeEvents:
    """Return what makes the producer's events. It is kept for as long as the table is not altered."""
    place, state = (settings.database_url, endpoint), (source, producer, settings.name)
    if place not in _known or _known[place][0] != state:
        _known[place] = (state, ChangeEvents(settings, producer, endpoint, source.tree))
    return _known[place][1]


def serialize_in_bulk(worker: Worker, lease: Lease, run: BatchRun, events: ChangeEvents, source: Source) -> bool | None:
    """Serialize the head of the lane as a whole, which is possible while it holds nothing but new, captured changes.

    Returns whether there was work, or None if the messages have to be looked at one by one.
    """
    batch = run.claim(lease, _FIELDS, ENCODED_ROWS, as_stored=True)
    if any(map(batch.messages.column, ("requeued", "attempts"))) or not all(map(holds_row_change, batch.rows)):
        return None
    try:
        made = events.in_bulk(batch.rows)
    except (Reject, msgspec.DecodeError):
        return None
    if len(made.prefix) + max(map(len, filter(None, made.bodies)), default=0) > worker.settings.max_body:
        return None
    if not batch.rows:
        batch.advance()
        lease.release()
        return False
    with lease.transaction(release=True):
        outbox_batches.replace_changes(batch, made, _CONTENT_TYPE)
        source.require_current()
        batch.advance()
    return True
