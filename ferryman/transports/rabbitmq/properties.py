"""Messages on the wire: AMQP's own properties where it has one, and headers for the rest."""

import json
import struct
from datetime import datetime
from itertools import pairwise
from typing import Any

import msgspec

from ferryman.errors import storable
from ferryman.messages import to_bytes, unpack_headers
from ferryman.transports.protocol import Envelope, HeaderPairs, Record
from ferryman.transports.wire import sequence, text

KEY, DELETED, PAIRS = "ferryman-key", "ferryman-deleted", "ferryman-headers"
SEQUENCE, STATE = "ce_sequence", "ce_fmstate"

_OWN = frozenset((KEY, DELETED, PAIRS, SEQUENCE, STATE))
_BROKERS = frozenset(("CC", "BCC", "x-death", "x-delivery-count"))
"""RabbitMQ acts on these, and expects lists or numbers in them. A user's travel only among the packed pairs."""

_CONTENT_TYPE, _CORRELATION_ID, _REPLY_TO = 1 << 15, 1 << 10, 1 << 9
_ALWAYS = 1 << 13 | 1 << 12 | 1 << 7 | 1 << 6 | 1 << 5 | 1 << 3  # headers, delivery mode, id, time, type, app id
_PERSISTENT = b"\x02"
_FRAME_OVERHEAD = 20
_LENGTH = struct.Struct(">I").pack


class Unfit(Exception):
    """AMQP has no room for a part of the message."""


class Properties:
    """What pika takes as a message's properties, already encoded.

    Encoding here finds what does not fit before a frame is written, and spares pika's general encoder.
    """

    INDEX = 60
    __slots__ = ("_encoded", "routing_key")

    def __init__(self, envelope: Envelope, source: str, frame_max: int) -> None:
        self.routing_key = _short("routing key", envelope.topic)[1:]
        table = b"\x0bce_sequenceS\0\0\0\x14%020d" % envelope.sequence
        if envelope.key is not None:
            table += b"\x0cferryman-key" + _field(envelope.key)
        if envelope.state:
            table += b"\x0ace_fmstateS" + _LENGTH(len(producer := envelope.producer.encode())) + producer
        if envelope.body is None:
            table += b"\x10ferryman-deletedt\x01"
        if envelope.headers:
            table += _users_fields(envelope.headers)
        flags, content_type, conversation = _ALWAYS, b"", b""
        if envelope.content_type is not None:
            flags |= _CONTENT_TYPE
            content_type = _short("content type", envelope.content_type)
        if envelope.correlation_id is not None:
            flags |= _CORRELATION_ID
            conversation = _short("correlation_id", envelope.correlation_id)
        if envelope.reply_to is not None:
            flags |= _REPLY_TO
            conversation += _short("reply_to", envelope.reply_to)
        self._encoded = b"".join(
            (
                flags.to_bytes(2),
                content_type,
                _LENGTH(len(table)),
                table,
                _PERSISTENT,
                conversation,
                _short("id", envelope.id),
                max(0, int(datetime.fromisoformat(envelope.time).timestamp())).to_bytes(8),
                _short("type", envelope.type),
                _short("deployment's name", source),
            )
        )
        if len(self._encoded) > (limit := frame_max - _FRAME_OVERHEAD):
            raise Unfit(f"the key and headers take {len(self._encoded)} bytes, and RabbitMQ's limit is {limit}")

    def encode(self) -> list[bytes]:
        return [self._encoded]


def _short(what: str, value: str) -> bytes:
    encoded = value.encode("utf-8", "surrogatepass")
    if len(encoded) > 255:
        raise Unfit(f'the {what} "{storable(value[:40])}..." has {len(encoded)} bytes, and AMQP\'s limit is 255')
    return len(encoded).to_bytes() + encoded


def _field(value: bytes | None) -> bytes:
    if value is None:
        return b"V"
    try:
        value.decode()
    except UnicodeDecodeError:
        return b"x" + _LENGTH(len(value)) + value
    return b"S" + _LENGTH(len(value)) + value


def _users_fields(headers: HeaderPairs) -> bytes:
    """A table has one value for a name and no order. Where that would lose something, the pairs travel too."""
    pairs = [(name, value) for name, value in headers if name not in _OWN]
    plain = {name: value for name, value in pairs if name not in _BROKERS}
    fields = [_short("header name", name) + _field(value) for name, value in plain.items()]
    if len(plain) < len(pairs) or any(first > second for first, second in pairwise(plain)):
        packed = msgspec.msgpack.encode(pairs)
        fields.append(b"\x10ferryman-headersx" + _LENGTH(len(packed)) + packed)
    return b"".join(fields)


def record_of(routing_key: str | bytes, properties: Any, body: bytes) -> Record:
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
    """Text and bytes as they are. Numbers, times, lists and tables as JSON spells them."""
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
