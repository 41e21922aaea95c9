"""Starts the events and wakes the runs that incoming messages cause, in the transaction that handles them."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from ferryman import exact_json
from ferryman.config.events import OnMessage
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, Outage, Reject, storable
from ferryman.formats import charsets
from ferryman.messages import Incoming, batch, to_bytes
from ferryman.store.connection.link import Link
from ferryman.store.jobs import events, reading_gaps
from ferryman.store.jobs.job_table import to_json
from ferryman.store.messages.message import Message

MESSAGE_FIELDS = ("id", "consumer", "topic", "type", "message_id", "correlation_id", "reply_to")
MESSAGE_PARAMS = (*MESSAGE_FIELDS, "key", "headers", "body", "base64", "data")
"""The parameters of an event that a message starts."""

_ROUNDING = timedelta(seconds=1)
"""RabbitMQ's timestamps are whole seconds."""


@batch
def accept(messages: list[Incoming]) -> None:
    """Do nothing. This is the handler for a consumer whose messages only start events or answer flows.

    Args:
        messages: The batch, which is marked as processed.
    """


class Arrivals:
    """Starts the events of one batch of a consumer's messages, and dates each by when its message arrived.

    After an outage the queues are read in any order, so the time of handling does not say which message came first.
    A message that was loaded as it came arrived then. One from a backlog arrived at its timestamp, or if it has none,
    at some time since its consumer had last read everything.

    Args:
        settings: The deployment's settings. If they have no flows, nothing waits, and nothing is dated.
        consumer: The consumer's name.
        rows: The messages of the batch.
        link: The connection of the handlers' transaction.
    """

    def __init__(self, settings: Settings, consumer: str, rows: Iterable[Message], link: Link) -> None:
        self._link, self._has_flows = link, bool(settings.flows)
        self._listening = [
            (it.name, it.on) for it in settings.events if isinstance(it.on, OnMessage) and it.on.consumer == consumer
        ]
        self._bounds: dict[int, tuple[datetime, datetime]] = {}
        if self._has_flows and (times := {row.id: (row.registered_at, row.timestamp) for row in rows}):
            gaps = reading_gaps.after(consumer, min(loaded for loaded, _ in times.values()))
            self._bounds = {message: _bounds(loaded, sent, gaps) for message, (loaded, sent) in times.items()}

    @property
    def first(self) -> str:
        """The batch's first arrival as `ferryman.arrival()` reads it. It dates the events that handlers start."""
        return _array_literal([min(earliest for earliest, _ in self._bounds.values())]) if self._bounds else ""

    def announce(self, processed: Iterable[Incoming]) -> None:
        """Wake the runs that wait for these messages as replies, and start the events that listen to them."""
        messages = list(processed) if self._listening or self._has_flows else []
        if self._has_flows and (replies := [message for message in messages if message.correlation_id]):
            events.signal_replies(self._link, [it.correlation_id or "" for it in replies], list(map(_params, replies)))
        for event, on in self._listening:
            chosen = [it for it in messages if on.topic in (None, it.topic) and on.type in (None, it.type)]
            arrivals = [_array_literal(self._bounds.get(it.id, ())) for it in chosen]
            if chosen and not events.start_many(self._link, event, list(map(_params, chosen)), arrivals):
                raise Outage(f'event "{event}" is not in the registers yet; run `ferryman migrate`')


def _bounds(
    loaded: datetime, sent: datetime | None, gaps: Sequence[reading_gaps.ReadingGap]
) -> tuple[datetime, datetime]:
    """Return the earliest and the latest time at which a message can have reached its broker."""
    read_until = next((gap.since for gap in gaps if gap.since < loaded <= gap.until), None)
    if read_until is None:
        return min(sent or loaded, loaded), loaded
    if sent is None or sent > loaded:
        return read_until, loaded
    # A timestamp from before the gap is not that of the arrival, or the message would have been read then.
    return sent, min(sent + _ROUNDING, loaded) if sent + _ROUNDING > read_until else loaded


def _array_literal(times: Iterable[datetime]) -> str:
    return "{" + ",".join(time.isoformat() for time in times) + "}"


def _params(message: Incoming) -> str:
    """Return a message as the JSON parameters of an event."""
    params = {name: getattr(message, name) for name in MESSAGE_FIELDS}
    params["key"] = None if message.key is None else storable(message.key)
    params["headers"] = {storable(name): value and storable(value) for name, value in message.headers.items()}
    params["body"] = params["data"] = None
    if message.body is not None:
        raw = to_bytes(message.body)
        if isinstance(message.body, bytes):
            with suppress(Reject):
                raw = to_bytes(charsets.as_declared(raw, message.content_type))
        try:
            params["body"] = raw.decode()
        except UnicodeDecodeError:
            params["base64"] = b64encode(raw).decode()
        with suppress(Reject, FerrymanError):
            return to_json(params | {"data": exact_json.parse(raw)})
    return to_json(params)
