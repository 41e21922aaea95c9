"""From a queued message's data to the `Change` that a serializer or a routing function is given."""

from dataclasses import replace
from typing import Any

import msgspec

from ferryman import exact_json
from ferryman.config.endpoints import Producer
from ferryman.messages import Change, Operation
from ferryman.store.capture.documents import Tree
from ferryman.store.messages.message import Message

CHANGE_MARK = '{"$change":['
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
NO_ROW = msgspec.Raw(b"null")


class RowChange(msgspec.Struct, gc=False):
    """The data that a trigger keeps under `before=True`. Each row is JSON, and `NO_ROW` if it does not exist."""

    header: tuple[int, int] = msgspec.field(name="$change")
    """The id of the writer's transaction, and a length that only SQL needs."""
    before: msgspec.Raw
    after: msgspec.Raw


read_row_change = msgspec.json.Decoder(RowChange).decode


def holds_row_change(row: Message) -> bool:
    """Return whether a message has the row as it was. It does not ask the settings, which may have changed since."""
    return row.data is not None and row.data.startswith(CHANGE_MARK)


def state_of(row: Message) -> str | None:
    """Return the JSON text of a message's row or enqueued data, or None if it stands for a deletion."""
    text = bytes(read_row_change(row.data or "").after).decode() if holds_row_change(row) else row.data
    return None if text == "null" else text


def change_of(producer: Producer, row: Message, *, parse: bool = True) -> Change:
    """Return a message as a `Change`. Without `parse`, it has no rows."""
    operation: Operation | None = "read" if row.reads and producer.keeps_before else None
    before = data = None
    if holds_row_change(row):
        stored = read_row_change(row.data or "")
        deleted, operation = stored.after == NO_ROW, "insert" if stored.before == NO_ROW else "update"
        if parse:
            before, data = exact_json.decode(stored.before), exact_json.decode(stored.after)
    else:
        deleted = not row.is_ready and row.data in (None, "null")
        data = exact_json.decode(row.data) if row.data and parse else None
    changed = _changed(before, data) if operation else frozenset()
    operation = "delete" if deleted else operation
    known = (producer.name, row.key, data, deleted, row.origin, row.registered_at, row.attempts or 0)
    return Change(*known, operation=operation, before=before, changed=changed)


def _changed(before: dict[str, Any] | None, after: dict[str, Any] | None) -> frozenset[str]:
    """Return the columns that differ between two rows, or all of them if one row does not exist."""
    if before is None or after is None:
        return frozenset(before or after or ())
    return frozenset(name for name, value in before.items() if name not in after or after[name] != value)


def at_rest(change: Change) -> Change:
    """Return an update of the same row that changes nothing."""
    return replace(change, operation="update", before=change.data, changed=frozenset())


def unchanged_update(row: str) -> str:
    """Return the data of an update that leaves a row, which is given as JSON, as it was."""
    return f'{CHANGE_MARK}0,{len(row)}],"before":{row},"after":{row}}}'


def with_document(row: Message, document: str | None, tree: Tree) -> str | None:
    """Return a message's data, completed with the parts and look-ups of its document as that has just been read.

    A change to a part becomes an update that leaves the document's own row as it is.
    """
    read = _FIELDS.decode(document) if document else {}
    branches = {
        it.shape.name: read.pop(it.shape.name, msgspec.Raw(b"[]") if it.shape.many else NO_ROW) for it in tree.branches
    }
    if holds_row_change(row):
        change = read_row_change(row.data or "")
    elif document:
        change = read_row_change(unchanged_update(msgspec.json.encode(read).decode()))
    else:
        return None
    if change.after != NO_ROW:
        change.after = msgspec.Raw(msgspec.json.encode(_FIELDS.decode(change.after) | branches))
    return msgspec.json.encode(change).decode()
