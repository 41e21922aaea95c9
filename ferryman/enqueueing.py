"""Registering messages from application code, on the application's own transaction."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from ferryman import exact_json, tracing
from ferryman.errors import FerrymanError, storable, suggestion
from ferryman.messages import GivenHeaders, pack_headers, stored_key, to_bytes
from ferryman.store.connection.link import Link, link_to
from ferryman.store.messages import outbox

CHUNK_ROWS = 5000
CHUNK_BYTES = 16 * 2**20
_LARGEST_BODY = 512 * 2**20
_TEXTS = ("type", "topic", "reply_to", "correlation_id", "content_type")
_FIELDS = ("key", "body", "data", "deleted", "headers", *_TEXTS)


def enqueue(
    producer: str,
    key: object = None,
    *,
    body: str | bytes | None = None,
    data: object = None,
    deleted: bool = False,
    headers: GivenHeaders | None = None,
    type: str | None = None,
    topic: str | None = None,
    reply_to: str | None = None,
    correlation_id: str | None = None,
    content_type: str | None = None,
    using: Any = None,
) -> int | None:
    """Register a ready `body`, `data` for the serializer, a tombstone, or else the current state of the row `key`.

    Returns the message's id, or None if the producer's filter refuses the row.
    """
    values = (key, body, data, deleted, headers, type, topic, reply_to, correlation_id, content_type)
    return enqueue_many(producer, [dict(zip(_FIELDS, values, strict=True))], using=using)[0]


def enqueue_many(producer: str, messages: Iterable[Mapping[str, Any]], *, using: Any = None) -> list[int | None]:
    """Register messages in order, each a mapping of `enqueue`'s arguments. If one is refused, none is registered."""
    link = link_to(using)
    chunks: list[list[dict[str, Any]]] = [[]]
    size = 0
    trace = tracing.current_headers()
    for message in map(_stored, messages):
        if trace:
            message["headers"] = tracing.with_trace(message.get("headers"), trace)
        if len(chunks[-1]) >= CHUNK_ROWS or size >= CHUNK_BYTES:
            chunks.append([])
            size = 0
        chunks[-1].append(message)
        size += len(message.get("body") or message.get("data") or "")
    if len(chunks) == 1:
        return _register(link, producer, chunks[0])
    link.driver()
    with link.atomic():
        return [number for chunk in chunks for number in _register(link, producer, chunk)]


def _register(link: Link, producer: str, messages: list[dict[str, Any]]) -> list[int | None]:
    results = outbox.register(link, storable(producer), messages)
    if results and (refusal := results[0][1]):
        known = [name for (name,) in link.rows("select ferryman.producer_names()")]
        raise FerrymanError(refusal + ("" if producer in known else suggestion(producer, known)))
    return [number for number, _ in results]


def _stored(message: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(message, Mapping):
        raise FerrymanError(f'each message must be a mapping, such as {{"key": ..., "body": ...}}, not {message!r:.50}')
    stored: dict[str, Any] = {}
    for name, value in message.items():
        if name not in _FIELDS:
            raise FerrymanError(f'a message has no "{name}"{suggestion(name, _FIELDS)}')
        if value is None:
            continue
        if name == "key":
            stored["key"], stored["raw_key"] = stored_key(_key(value))
        elif name == "body":
            if not isinstance(value, str | bytes | bytearray | memoryview):
                raise FerrymanError(f"a body must be text or bytes, not {type(value).__name__}; pass it as data=")
            if len(value) > _LARGEST_BODY:
                raise FerrymanError(f"a body of {len(value)} bytes is over what PostgreSQL can take")
            stored[name] = to_bytes(value if isinstance(value, str) else bytes(value))
        elif name == "data":
            stored[name] = _json(value)
        elif name == "headers":
            stored[name] = pack_headers(value)
        elif name == "deleted":
            stored[name] = bool(value)
        elif isinstance(value, str) and storable(value) == value:
            stored[name] = value
        else:
            raise FerrymanError(f"{name}= must be plain text, not {value!r:.50}")
    return stored


def _key(key: object) -> str | bytes:
    if isinstance(key, list | tuple):
        return _json(key)
    return key if isinstance(key, str | bytes) else str(key)


def _json(data: object) -> str:
    try:
        text = exact_json.encode(data).decode()
        if "null" in text or "NaN" in text or "Infinity" in text:
            text = exact_json.encode(_finite(data)).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise FerrymanError(f"the data cannot be written as JSON: {error}") from None
    return text


def _finite(data: object) -> object:
    """JSON has no NaN or infinity. They are spelt as PostgreSQL spells them, as strings."""
    if isinstance(data, float | Decimal) and not Decimal(data).is_finite():
        return str(Decimal(data))
    if isinstance(data, Mapping):
        return {name: _finite(value) for name, value in data.items()}
    return [_finite(value) for value in data] if isinstance(data, list | tuple) else data
