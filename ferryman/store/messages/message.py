"""The message: the columns that every table of messages has, and the object that the stages work on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import compress, repeat
from types import GenericAlias
from typing import Annotated, Any, get_args, get_type_hints

import msgspec

from ferryman.store.connection.binary import split_values

COLUMNS = (
    *("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body"),
    *("content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id"),
    *("sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error"),
    *("log", "journal"),
)
"""The columns of the SQL type `ferryman.message`, in order. In a batch, each of them but `lane` is an array.

Two of them serve each direction differently:

- `via` is the path to the part that changed in an outgoing message, and the sender's producer in an incoming state.
- `ready_at` is when an outgoing message's body was made, and when an incoming message began to wait.
"""


@dataclass(frozen=True)
class Derived:
    """Marks a field of `Message` that is not the column of its name. `sql` gives its array from the batch `b`."""

    sql: str
    is_json: bool = False


def _for_each(expression: str, *columns: str) -> Derived:
    """Declare a field whose values come from an SQL expression over some columns of each message."""
    arrays, names = ", ".join(f"unnest(b.{name})" for name in ("id", *columns)), ", ".join(("id", *columns))
    return Derived(f"array(select {expression} from (select {arrays}) m ({names}))")


_WIRE_TIMES = "replace(to_json(ferryman.once_if_same(b.registered_at))::text, '+00:00', 'Z')"
_OFTEN_THE_SAME = ("topic", "type", "content_type", "origin", "state_of", "registered_at")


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
    """The path to a part or look-up, if `key` is that row's and its documents are still to be found."""
    progress: Annotated[str | None, Derived("b.log")] = None
    """How far those documents have been gone over, if they are too many for one batch."""
    wire_id: Annotated[str, _for_each("ferryman.wire_id(id, ready_at)", "ready_at")] = ""
    wire_time: Annotated[str, Derived(_WIRE_TIMES, is_json=True)] = ""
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
    name: get_args(hint)[1]
    for name, hint in get_type_hints(Message, include_extras=True).items()
    if isinstance((get_args(hint) or (None,))[-1], Derived)
}
_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(Message)}
_ARRAY_HEADER_BYTES = 20


class Messages:
    """Messages in order, kept column by column. A stage that needs no object for each message is spared making them.

    Args:
        columns: By the name of a field of `Message`, its values. A field that is missing has its default throughout.
    """

    def __init__(self, columns: Mapping[str, list[Any]]) -> None:
        self._columns = columns
        self.positions: list[int] = columns.get("position", [])

    @classmethod
    def joined(cls, parts: Sequence["Messages"]) -> "Messages":
        """Return the messages of all the parts, in their order."""
        if len(parts) == 1:
            return parts[0]
        columns: dict[str, list[Any]] = {name: [] for part in parts for name in part._columns}
        for name, values in columns.items():
            for part in parts:
                values += part.column(name) or [_DEFAULTS[name]] * len(part)
        return cls(columns)

    def __len__(self) -> int:
        return len(self.positions)

    def column(self, name: str) -> list[Any] | None:
        """Return a field's values, or None if no message has one."""
        return self._columns.get(name)

    @cached_property
    def rows(self) -> list[Message]:
        """The messages as one object each, made from the columns."""
        used = 1 + max(map(list(_DEFAULTS).index, self._columns), default=-1)
        fields = [self._columns.get(name) or repeat(default) for name, default in _DEFAULTS.items()]
        return list(map(Message, *fields[:used])) if self.positions else []

    def without(self, positions: Collection[int]) -> "Messages":
        """Return the messages whose `position` is not among these. Those that are objects already stay the same."""
        kept = [position not in positions for position in self.positions]
        rest = Messages({name: list(compress(values, kept)) for name, values in self._columns.items()})
        if "rows" in vars(self):
            rest.rows = list(compress(self.rows, kept))
        return rest


class Selection:
    """The fields that a stage reads. Each travels as one array, which costs far less than a result row a message.

    Args:
        names: Fields of `Message`. `position` and `id` are always included.
    """

    def __init__(self, *names: str) -> None:
        self._decoders: dict[str, Callable[[bytes], list[Any]]] = {}
        columns = []
        for name in ("position", "id", *names):
            array, kind = _DERIVED.get(name, Derived(f'b."{name}"')), _TYPES[name]
            binary = bytes in get_args(kind)
            sql = f"ferryman.once_if_same({array.sql})" if name in _OFTEN_THE_SAME else array.sql
            columns.append(sql if binary or array.is_json else f"to_json({sql})")
            self._decoders[name] = _split_bytes if binary else msgspec.json.Decoder(GenericAlias(list, kind)).decode
        self.sql = ", ".join([*columns, "b.body_prefix"])
        """The select list, over a batch called `b`."""

    def read(self, values: Sequence[bytes | None]) -> Messages:
        """Make the messages from the values that `sql` selected, as `Link.binary_rows` returns them."""
        *arrays, prefix = values
        decoded = zip(self._decoders.items(), arrays, strict=True)
        columns = {name: decode(value) for (name, decode), value in decoded if value is not None}
        count = len(columns["position"])
        columns |= {name: values * count for name, values in columns.items() if len(values) == 1}
        if prefix and "body" in columns:
            columns["body"] = [None if rest is None else prefix + rest for rest in columns["body"]]
        return Messages(columns)


def _split_bytes(array: bytes) -> list[bytes | None]:
    """Read a `bytea[]` in PostgreSQL's binary form."""
    return split_values(array, _ARRAY_HEADER_BYTES, len(array))
