"""The message: the columns that every table of messages has, and the object that the stages work on."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import repeat
from typing import Annotated, Any, get_args, get_type_hints

import msgspec

COLUMNS = (
    *("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body"),
    *("content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id"),
    *("sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error"),
    *("log", "journal"),
)
"""The columns of the SQL type `ferryman.message`, in order. In a batch, each of them but `lane` is an array."""


@dataclass(frozen=True)
class Derived:
    """Marks a field of `Message` that is not the column of its name. `sql` gives its array from the batch `b`."""

    sql: str


def _for_each(expression: str, *columns: str) -> Derived:
    arrays, names = ", ".join(f"unnest(b.{name})" for name in ("id", *columns)), ", ".join(("id", *columns))
    return Derived(f"array(select {expression} from (select {arrays}) m ({names}))")


class Message(msgspec.Struct, gc=False):
    """A message in a stage's queue. A stage names the fields that it needs in a `Selection`, and the rest are None."""

    position: int
    """Its place in the queue. A lane's messages are worked on in this order."""
    id: int
    key: str | None = None
    raw_key: bytes | None = None
    """The key on the wire, where that is not the text of `key`."""
    topic: str | None = None
    """None on an outgoing message means the producer's own topic."""
    body: bytes | None = None
    headers: bytes | None = None
    """Packed, as `pack_headers` does it."""
    type: str | None = None
    content_type: str | None = None
    reply_to: str | None = None
    correlation_id: str | None = None
    origin: str | None = None
    """The consumer whose handler wrote it or, for an incoming message, the system that sent it."""
    state: bool | None = None
    """It is the whole state of its key, so a later message of that key supersedes it."""
    requeued: bool | None = None
    attempts: int | None = None
    registered_at: datetime = datetime.min
    last_tried_at: datetime | None = None

    # Outgoing messages.
    data: str | None = None
    """The JSON text that its body is to be made from."""
    reads: Annotated[bool, _for_each("data is null and ready_at is null", "data", "ready_at")] = False
    """It is only a key, and the source's row is still to be read."""
    is_ready: Annotated[bool, _for_each("ready_at is not null", "ready_at")] = False
    """It has its body already."""
    from_part: Annotated[bool, _for_each("via is not null", "via")] = False
    """A child row of the document changed, and not the document's own row."""
    part_path: Annotated[str | None, _for_each("nullif(via, '')", "via")] = None
    """The child table, if `key` is the child row's and the document is still to be found."""
    wire_id: Annotated[str, _for_each("ferryman.wire_id(id, ready_at)", "ready_at")] = ""
    wire_time: Annotated[
        str, _for_each("replace((registered_at at time zone 'UTC')::text, ' ', 'T') || 'Z'", "registered_at")
    ] = ""
    """When it was registered, in RFC 3339."""

    # Incoming messages.
    message_id: str | None = None
    """The id that its sender gave it."""
    partition: int | None = None
    offset: int | None = None
    sequence: int | None = None
    timestamp: datetime | None = None
    forced: bool | None = None
    """An operator wants it handled even if it is a repeat, or older than a state that has been applied."""
    state_of: Annotated[str | None, Derived("b.via")] = None
    """The sender's producer, if the message is a state."""
    fault: Annotated[
        str | None, _for_each("case when last_tried_at is null then error end", "last_tried_at", "error")
    ] = None
    """What the reader could not read of it."""


_TYPES = get_type_hints(Message)
_DERIVED = {
    name: get_args(hint)[1].sql
    for name, hint in get_type_hints(Message, include_extras=True).items()
    if isinstance((get_args(hint) or (None,))[-1], Derived)
}
_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(Message)}
_LENGTH = struct.Struct("!i").unpack_from
_ARRAY_HEADER_BYTES = 20


class Selection:
    """The fields that a stage reads. They travel column by column, which costs far less than a result row each.

    Args:
        names: Fields of `Message`. `position` and `id` are always included.
    """

    def __init__(self, *names: str) -> None:
        self._names = ("position", "id", *names)
        self._decoders: list[Callable[[Any], list[Any]]] = []
        columns = []
        for name in self._names:
            array = _DERIVED.get(name, f'b."{name}"')
            binary = bytes in get_args(_TYPES[name])
            columns.append(f"array_send({array})" if binary else f"to_json({array})::text")
            self._decoders.append(_split_bytes if binary else msgspec.json.Decoder(list[_TYPES[name]]).decode)  # type: ignore[valid-type]
        self.sql = ", ".join(columns)
        """The select list, over a batch called `b`."""
        self._width = 1 + max(map(list(_DEFAULTS).index, self._names))

    def messages(self, columns: Sequence[Any]) -> list[Message]:
        """Make the messages from the values that `sql` selected."""
        found = {
            name: decode(column)
            for name, decode, column in zip(self._names, self._decoders, columns, strict=True)
            if column is not None
        }
        fields = [found.get(name) or repeat(default) for name, default in _DEFAULTS.items()]
        return list(map(Message, *fields[: self._width]))


def _split_bytes(array: memoryview) -> list[bytes | None]:
    """Read a `bytea[]` in PostgreSQL's binary form, where each element follows its length and a null has length -1."""
    data, at = bytes(array), _ARRAY_HEADER_BYTES
    elements: list[bytes | None] = []
    while at < len(data):
        (length,) = _LENGTH(data, at)
        at += 4
        if length < 0:
            elements.append(None)
        else:
            elements.append(data[at : at + length])
            at += length
    return elements
