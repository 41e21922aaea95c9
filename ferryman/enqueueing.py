"""Registering messages from application code, on the application's own transaction."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from ferryman import exact_json, tracing
from ferryman.errors import LONGEST_SECONDS, FerrymanError, storable, suggestion
from ferryman.messages import GivenHeaders, pack_headers, stored_key, to_bytes
from ferryman.store.connection import asynchronous
from ferryman.store.connection.link import Link, link_to
from ferryman.store.messages import registering

CHUNK_ROWS = 5000
CHUNK_BYTES = 16 * 2**20
_LARGEST_BODY = 512 * 2**20
_TEXTS = ("type", "topic", "reply_to", "correlation_id", "content_type")
_FIELDS = ("key", "body", "data", "deleted", "headers", *_TEXTS, "delay", "at")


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
    delay: float | timedelta | None = None,
    at: datetime | str | None = None,
    using: Any = None,
) -> int | None:
    """Register a message in the caller's transaction. It is sent if, and only if, that transaction commits.

    With none of `body`, `data` and `deleted`, the message is the current state of the source's row `key`.

    Args:
        producer: The producer's name.
        key: The message's key. Messages of one key are sent in order.
        body: A ready body, which is sent as it is.
        data: A value for the producer's serializer, or else to be sent as JSON.
        deleted: Send a tombstone.
        headers: A mapping, or a list of name and value pairs.
        type: The message's type, in place of the producer's.
        topic: The topic, in place of the producer's.
        reply_to: The topic on which an answer is expected.
        correlation_id: What ties an answer to its request.
        content_type: The body's media type.
        delay: Send it no sooner than this many seconds after the call.
        at: Send it no sooner than this time, which needs a time zone. Text is read as ISO 8601.
        using: The application's connection or session. By default it is `ferryman.database`.

    Returns:
        The message's id, or None if the producer's filter refuses the row.
    """
    values = (key, body, data, deleted, headers, type, topic, reply_to, correlation_id, content_type, delay, at)
    return enqueue_many(producer, [dict(zip(_FIELDS, values, strict=True))], using=using)[0]


async def enqueue_async(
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
    delay: float | timedelta | None = None,
    at: datetime | str | None = None,
    using: Any,
) -> int | None:
    """Do what `enqueue` does, with the same arguments, on an asynchronous connection.

    `using` is an asyncpg connection, psycopg's `AsyncConnection`, or SQLAlchemy's `AsyncSession` or `AsyncConnection`.
    """
    values = (key, body, data, deleted, headers, type, topic, reply_to, correlation_id, content_type, delay, at)
    (messages,) = _chunks([dict(zip(_FIELDS, values, strict=True))])
    results: list[tuple[int | None, str | None]]
    results = await asynchronous.rows(using, *registering.statement(storable(producer), messages))
    number, refusal = results[0]
    if refusal:
        raise _refused(refusal, producer, await asynchronous.rows(using, registering.PRODUCER_NAMES))
    return number


def enqueue_many(producer: str, messages: Iterable[Mapping[str, Any]], *, using: Any = None) -> list[int | None]:
    """Register messages in order, and return their ids. If one is refused, none is registered.

    Args:
        producer: The producer's name.
        messages: For each message, a mapping of the arguments that `enqueue` takes.
        using: The application's connection or session. By default it is `ferryman.database`.
    """
    link, chunks = link_to(using), _chunks(messages)
    if len(chunks) == 1:
        return _register(link, producer, chunks[0])
    link.driver()
    with link.atomic():
        return [number for chunk in chunks for number in _register(link, producer, chunk)]


def _register(link: Link, producer: str, messages: list[dict[str, Any]]) -> list[int | None]:
    results = link.rows(*registering.statement(storable(producer), messages))
    if results and (refusal := results[0][1]):
        raise _refused(refusal, producer, link.rows(registering.PRODUCER_NAMES))
    return [number for number, _ in results]


def _refused(refusal: str, producer: str, producers: list[tuple[str]]) -> FerrymanError:
    known = [name for (name,) in producers]
    return FerrymanError(refusal + ("" if producer in known else suggestion(producer, known)))


def _chunks(messages: Iterable[Mapping[str, Any]]) -> list[list[dict[str, Any]]]:
    """Return the messages as the database takes them, in parts that each fit in a statement."""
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
    return chunks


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
        elif name == "delay":
            stored[name] = _seconds(value)
        elif name == "at":
            stored[name] = _moment(value)
        elif isinstance(value, str) and storable(value) == value:
            stored[name] = value
        else:
            raise FerrymanError(f"{name}= must be plain text, not {value!r:.50}")
    return stored


def _seconds(delay: object) -> float:
    seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay
    if isinstance(seconds, bool) or not isinstance(seconds, int | float | Decimal):
        raise FerrymanError(f"delay= must be seconds or a timedelta, not {delay!r:.50}")
    if not (Decimal(seconds).is_finite() and 0 <= seconds <= LONGEST_SECONDS):
        raise FerrymanError(f"delay= must be from 0 seconds to 100 years, not {delay!s:.50}")
    return float(seconds)


def _moment(at: object) -> str:
    try:
        moment = datetime.fromisoformat(at) if isinstance(at, str) else at
        if isinstance(moment, datetime) and moment.utcoffset() is not None:
            return moment.astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        pass
    raise FerrymanError(f'at= must be a datetime with a time zone, or text such as "2027-03-01T14:30Z", not {at!r:.70}')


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
