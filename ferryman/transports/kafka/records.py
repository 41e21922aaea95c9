"""Converting messages to and from Kafka records, in the binary mode of CloudEvents' Kafka binding."""

from collections.abc import Callable, Iterable
from functools import cache
from operator import call
from typing import Any

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE

from ferryman.messages import to_bytes
from ferryman.transports.protocol import Envelope, Record
from ferryman.transports.wire import sequence, text

_VERSION = ("ce_specversion", b"1.0")
_STATE = "ce_fmstate"
_SEQUENCE = b"%020d"


def headers_of(envelope: Envelope, source: tuple[str, bytes]) -> list[tuple[str, Any]]:
    """Return a message's Kafka headers: Ferryman's own, then those of the user's that have other names."""
    headers: list[tuple[str, Any]] = [
        _VERSION,
        ("ce_id", envelope.id),
        source,
        ("ce_type", envelope.type),
        ("ce_time", envelope.time),
        ("ce_sequence", _SEQUENCE % envelope.sequence),
    ]
    if envelope.content_type is not None:
        headers.append(("content-type", envelope.content_type))
    if envelope.state:
        headers.append((_STATE, envelope.producer))
    if envelope.reply_to is not None:
        headers.append(("reply_to", to_bytes(envelope.reply_to)))
    if envelope.correlation_id is not None:
        headers.append(("correlation_id", to_bytes(envelope.correlation_id)))
    if envelope.headers:
        taken = {name for name, _ in headers} | {_STATE}
        headers += [(name, value) for name, value in envelope.headers if name not in taken]
    return headers


def header_maker(source: tuple[str, bytes]) -> Callable[[Envelope], Any]:
    """Return a function that gives the same headers as `headers_of`, in less time. A result is valid until the next.

    Most messages differ from the one before only in their id, time and sequence, so those are put into one dict.
    """
    kind: tuple[object, ...] = ()
    headers: dict[str, Any] = {}

    def make(envelope: Envelope) -> Any:
        nonlocal kind, headers
        if envelope.headers or envelope.reply_to is not None or envelope.correlation_id is not None:
            return headers_of(envelope, source)
        if kind != (its_kind := (envelope.type, envelope.content_type, envelope.state, envelope.producer)):
            pairs = headers_of(envelope, source)
            kind, headers = its_kind, {name: it.encode() if isinstance(it, str) else it for name, it in pairs}
        headers["ce_id"], headers["ce_time"] = envelope.id, envelope.time
        headers["ce_sequence"] = _SEQUENCE % envelope.sequence
        return headers

    return make


def records_of(messages: Iterable[Any], prefix: str) -> list[Record]:
    """Convert the client's messages to records, with `prefix` removed from their topics."""
    records = []
    cut = len(prefix)
    recurring = cache(text)
    for message in messages:
        fault = None
        try:
            # The binding returns a half-built list with the exception still set. `call` notices that, and the
            # interpreter's own fast path does not. A second call would return that list, and using it crashes.
            headers = call(message.headers) or ()
        except (SystemError, UnicodeDecodeError):
            headers, fault = (), "a header's name is not UTF-8, so the headers could not be read"
        kind, milliseconds = message.timestamp()
        record = Record(
            message.topic()[cut:],
            message.key(),
            message.value(),
            headers,
            None if kind == TIMESTAMP_NOT_AVAILABLE or milliseconds < 0 else milliseconds / 1000,
            message.partition(),
            message.offset(),
        )
        record.fault = fault
        if headers:
            named = dict(headers)
            record.message_id = text(named.get("ce_id"))
            record.source = recurring(named.get("ce_source"))
            record.type = recurring(named.get("ce_type"))
            record.content_type = recurring(named.get("content-type"))
            if "reply_to" in named:
                record.reply_to = text(named["reply_to"])
            if "correlation_id" in named:
                record.correlation_id = text(named["correlation_id"])
            if _STATE in named:
                record.state_of = recurring(named[_STATE])
                record.state_sequence = sequence(named.get("ce_sequence"))
        records.append(record)
    return records
