"""The values that serializers and handlers are given, and give back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar

import msgspec

from ferryman.errors import FerrymanError, Reject, storable

HeaderValue = str | bytes | None
GivenHeaders = Mapping[str, HeaderValue] | Iterable[tuple[str, HeaderValue]]
Operation = Literal["insert", "update", "delete", "read"]
Function = TypeVar("Function", bound=Callable[..., Any])

_PAIRS = msgspec.msgpack.Decoder(list[tuple[str, bytes | None]])


def to_bytes(text: str | bytes) -> bytes:
    """Encode text as UTF-8. A lone surrogate keeps its bytes, so nothing that Python can hold is lost."""
    return text.encode("utf-8", "surrogatepass") if isinstance(text, str) else bytes(text)


def stored_key(key: str | bytes) -> tuple[str, bytes | None]:
    """Return a key's text, and its bytes too if the text does not spell them."""
    raw = to_bytes(key)
    if raw.isalnum():
        return raw.decode(), None
    text = storable(raw)
    return text, None if text.encode() == raw else raw


def pack_headers(headers: GivenHeaders | None) -> bytes | None:
    """Return the stored form of headers, which is a MessagePack list of name and value pairs."""
    if isinstance(headers, Headers):
        headers = headers.pairs
    pairs = []
    for pair in headers.items() if isinstance(headers, Mapping) else headers or ():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise FerrymanError("headers must be a mapping, or a list of name and value pairs")
        name, value = pair
        if not isinstance(name, str) or storable(name) != name or not isinstance(value, str | bytes | None):
            raise FerrymanError(f"header {name!r}: a name must be plain text, and a value text, bytes or None")
        pairs.append((name, None if value is None else to_bytes(value)))
    return msgspec.msgpack.encode(pairs) if pairs else None


def unpack_headers(packed: bytes | memoryview | None) -> list[tuple[str, bytes | None]]:
    return _PAIRS.decode(packed) if packed else []


class Headers(Mapping[str, HeaderValue]):
    """A message's headers. Lookup gives the last value of a name: text if it is UTF-8, else bytes, or None."""

    def __init__(self, packed: bytes | memoryview | None = None) -> None:
        self._packed = packed

    @property
    def pairs(self) -> list[tuple[str, bytes | None]]:
        """Every header as it came, in order, repeated names included."""
        return unpack_headers(self._packed)

    def __getitem__(self, name: str) -> HeaderValue:
        value = dict(self.pairs)[name]
        try:
            return None if value is None else value.decode()
        except UnicodeDecodeError:
            return value

    def __iter__(self) -> Iterator[str]:
        return iter(dict(self.pairs))

    def __len__(self) -> int:
        return len(dict(self.pairs))

    def __repr__(self) -> str:
        return f"Headers({self.pairs!r})"


@dataclass(frozen=True)
class Change:
    """One change to a source, or one enqueued message, as a serializer or a routing function is given it.

    Attributes:
        producer: The producer's name.
        key: The message's key. A key of several columns is a JSON array.
        data: The row with its parts, the record set's rows, or what was enqueued. Fractions are `Decimal`.
        deleted: Whether the row is gone, so that the message would be a tombstone.
        origin: The consumer whose handler made the change, if one did.
        registered_at: When the change was registered.
        attempts: How often the serializer has raised `Again` for it, since it was registered or requeued.
        operation: What happened to the row. `"read"` is a backfill or a repair. Without `Table(before=True)` it is
            known only for a deletion, and otherwise None.
        before: Under `Table(before=True)`, the row's own columns before an update or a deletion.
        changed: Under `Table(before=True)`, the columns that an update changed. For any other operation, all of them.
    """

    producer: str
    key: str | None
    data: Any
    deleted: bool
    origin: str | None
    registered_at: datetime
    attempts: int = 0
    operation: Operation | None = None
    before: dict[str, Any] | None = None
    changed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Outgoing:
    """A serializer's result, where a body alone is not enough.

    Args:
        body: The message's body. None is a tombstone.
        key: The message's key, in place of the change's.
        headers: A mapping, or a list of name and value pairs.
        topic: The topic, in place of the producer's.
        type: The message's type, in place of the producer's.
        content_type: The body's media type.
    """

    body: str | bytes | None
    _: KW_ONLY
    key: str | bytes | None = None
    headers: GivenHeaders | None = None
    topic: str | None = None
    type: str | None = None
    content_type: str | None = None


class Incoming(msgspec.Struct, frozen=True, kw_only=True):
    """A stored message, as a handler is given it.

    Attributes:
        id: Its id in the register, which `ferryman show` takes.
        consumer: The consumer's name.
        topic: The topic or routing key that it came on.
        body: Text, or bytes under `Consumer(binary=True)`. None is a tombstone.
        key: Text, or bytes if it is not UTF-8, or None.
        key_fields: The key's values by name, if the consumer's envelope or format names them.
        message_id: The id that its sender gave it, by which a repeat is recognised.
        type: The type that its sender gave it.
        partition: Its partition, on Kafka.
        offset: Its offset in that partition.
        headers: All of its headers.
        content_type: The body's media type.
        reply_to: The topic on which its sender expects an answer.
        correlation_id: What ties an answer to its request.
        timestamp: The broker's time for it.
        loaded_at: When it was stored.
        last_tried_at: When a handler last had it, if one has.
        attempts: How often the handler has raised `Again` for it, since it was loaded or requeued.
    """

    id: int
    consumer: str
    topic: str
    body: Any
    key: Any = None
    key_fields: Mapping[str, Any] | None = None
    message_id: str | None = None
    type: str | None = None
    partition: int | None = None
    offset: int | None = None
    headers: Headers = msgspec.field(default_factory=Headers)
    content_type: str | None = None
    reply_to: str | None = None
    correlation_id: str | None = None
    timestamp: datetime | None = None
    loaded_at: datetime | None = None
    last_tried_at: datetime | None = None
    attempts: int = 0
    _notes: list[str] = []
    _replier: Callable[..., int | None] | None = None

    def log(self, text: object) -> None:
        """Keep `text` as a line of the message's log, whether or not the handler goes on to fail."""
        self._notes.append(str(text))

    def reply(
        self,
        body: str | bytes,
        *,
        headers: GivenHeaders | None = None,
        type: str | None = None,
        content_type: str | None = None,
    ) -> int | None:
        """Answer to `reply_to` through the outbox, in the handler's transaction, and return the answer's id.

        Args:
            body: The answer's body.
            headers: A mapping, or a list of name and value pairs.
            type: The answer's type. By default it is this message's type or topic, followed by `.reply`.
            content_type: The body's media type.
        """
        if self.reply_to is None or self._replier is None:
            raise Reject(f"message {self.id} names no reply_to, so it cannot be answered")
        return self._replier(self, body, headers, type, content_type)


def batch(function: Function) -> Function:
    """Mark `function` as a serializer that takes a list of `Change`, or a handler that takes a list of `Incoming`."""
    function.takes_batch = True  # type: ignore[attr-defined]
    return function


def takes_batch(function: object) -> bool:
    return getattr(function, "takes_batch", False)
