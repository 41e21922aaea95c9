"""Converting messages to and from AMQP. A field goes in AMQP's own property if there is one, or else in a header."""

import json
from datetime import datetime
from itertools import pairwise
from typing import Any

import msgspec
from pika import BasicProperties

from ferryman.errors import storable
from ferryman.messages import to_bytes, unpack_headers
from ferryman.transports.protocol import Envelope, HeaderPairs, Record
from ferryman.transports.wire import sequence, text

KEY, DELETED, PAIRS = "ferryman-key", "ferryman-deleted", "ferryman-headers"
SEQUENCE, STATE = "ce_sequence", "ce_fmstate"

_OWN = frozenset((KEY, DELETED, PAIRS, SEQUENCE, STATE))
_BROKERS = frozenset(("CC", "BCC", "x-death", "x-delivery-count"))
"""The headers that RabbitMQ acts on, and expects lists or numbers in. A user's are sent only in `PAIRS`."""

_PERSISTENT = 2
_FRAME_OVERHEAD = 20
_SHORT_STRING_BYTES = 255


class Unfit(Exception):
    """Raised if a part of a message is too long for AMQP."""


def routing_key_of(envelope: Envelope) -> bytes:
    """Return the envelope's topic as a routing key. Raises `Unfit` if it is too long."""
    routing_key: bytes = _short("routing key", envelope.topic)
    return routing_key


def properties_of(envelope: Envelope, source: str, frame_max: int) -> BasicProperties:
    """Return an envelope's AMQP properties.

    Raises `Unfit` if one is too long. Found later, that would end the connection and fail the message's neighbours.

    Args:
        envelope: The message.
        source: The deployment's name.
        frame_max: The size of the connection's largest frame, which must hold all the properties.
    """
    table: dict[Any, Any] = {SEQUENCE: f"{envelope.sequence:020d}"}
    if envelope.key is not None:
        table[KEY] = _field(envelope.key)
    if envelope.state:
        table[STATE] = envelope.producer
    if envelope.body is None:
        table[DELETED] = True
    if envelope.headers:
        table |= _users_fields(envelope.headers)
    properties = BasicProperties(
        content_type=_short("content type", envelope.content_type),
        headers=table,
        delivery_mode=_PERSISTENT,
        correlation_id=_short("correlation_id", envelope.correlation_id),
        reply_to=_short("reply_to", envelope.reply_to),
        message_id=_short("id", envelope.id),
        timestamp=max(0, int(datetime.fromisoformat(envelope.time).timestamp())),
        type=_short("type", envelope.type),
        app_id=_short("deployment's name", source),
    )
    # Measuring takes a second encoding. Without headers or a long key, even AMQP's smallest frame has room.
    if envelope.headers or len(envelope.key or b"") > _SHORT_STRING_BYTES:
        size, limit = sum(map(len, properties.encode())), frame_max - _FRAME_OVERHEAD
        if size > limit:
            raise Unfit(f"the key and headers take {size} bytes, and RabbitMQ's limit is {limit}")
    return properties


def _short(what: str, value: str | None) -> Any:
    """Return a property as bytes, or None if it is absent. Raises `Unfit` if AMQP's short string cannot hold it."""
    if value is None:
        return None
    encoded = value.encode("utf-8", "surrogatepass")
    if len(encoded) > _SHORT_STRING_BYTES:
        raise Unfit(f'the {what} "{storable(value[:40])}..." has {len(encoded)} bytes, and AMQP\'s limit is 255')
    return encoded


def _field(value: bytes | None) -> str | bytes | None:
    """Return a header's value as text if it is UTF-8, which is how other clients expect it."""
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return value


def _users_fields(headers: HeaderPairs) -> dict[str | bytes, str | bytes | None]:
    """Return the user's headers as the fields of an AMQP table.

    A table has one value for a name, and no order. Where that would lose something, the pairs are also packed into one
    field.
    """
    pairs = [(name, value) for name, value in headers if name not in _OWN]
    plain = {name: value for name, value in pairs if name not in _BROKERS}
    fields = {_short("header name", name): _field(value) for name, value in plain.items()}
    if len(plain) < len(pairs) or any(first > second for first, second in pairwise(plain)):
        fields[PAIRS] = msgspec.msgpack.encode(pairs)
    return fields


def record_of(routing_key: str | bytes, properties: Any, body: bytes) -> Record:
    """Convert a delivery to a record."""
    stamp = properties.timestamp
    if stamp is not None and stamp >= 10**11:  # AMQP asks for seconds, and many programs give milliseconds
        stamp = stamp / 1000 if stamp < 10**14 else None
    record = Record(text(routing_key) or "", None, body, (), stamp)
    record.message_id = text(properties.message_id)
    record.source = text(properties.app_id)
    record.type = text(properties.type)
    record.content_type = text(properties.content_type)
    record.reply_to = text(properties.reply_to)
    record.correlation_id = text(properties.correlation_id)
    if table := properties.headers:
        record.key = _as_bytes(table.pop(KEY, None))
        if table.pop(DELETED, False) is True and not body:
            record.body = None
        if STATE in table:
            record.state_of = text(_as_bytes(table[STATE]))
            record.state_sequence = sequence(_as_bytes(table.get(SEQUENCE)))
        record.headers = _pairs(table)
    if properties.content_encoding:
        record.headers = [*record.headers, ("content-encoding", to_bytes(properties.content_encoding))]
    return record


def _pairs(table: dict[str | bytes, Any]) -> HeaderPairs:
    """Return a delivery's headers as pairs, with those that a Ferryman packed restored to their order."""
    packed: list[tuple[str, bytes | None]] = []
    if isinstance(table.get(PAIRS), bytes):
        try:
            packed = [(storable(name), value) for name, value in unpack_headers(table[PAIRS])]
        except (ValueError, msgspec.DecodeError):
            pass  # not a Ferryman's, so it stays a header like any other
        else:
            for name in (PAIRS, *dict(packed)):
                table.pop(name, None)
    return [(text(name) or "", _as_bytes(value)) for name, value in table.items()] + packed


def _as_bytes(value: Any) -> bytes | None:
    """Return a header's value as bytes. Numbers, times, lists and tables are written as in JSON."""
    if isinstance(value, str):
        return value.encode()
    if value is None or isinstance(value, bytes):
        return value
    plain = _plain(value)
    return (plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(name): _plain(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    if isinstance(value, bytes):
        return storable(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str | int | float | None) else str(value)
