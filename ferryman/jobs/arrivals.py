"""What a processed incoming message starts or wakes. It commits together with the message's status."""

from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress

from ferryman import exact_json
from ferryman.config.events import OnMessage
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, Outage, Reject, storable
from ferryman.messages import Incoming, batch, to_bytes
from ferryman.store.connection.link import Link
from ferryman.store.jobs import events
from ferryman.store.jobs.job_table import to_json


@batch
def accept(messages: list[Incoming]) -> None:
    """A handler that does nothing, for a consumer whose messages only start events or answer flows."""


def announce(settings: Settings, consumer: str, processed: Iterable[Incoming], link: Link) -> None:
    listening = [(e.name, e.on) for e in settings.events if isinstance(e.on, OnMessage) and e.on.consumer == consumer]
    messages = list(processed) if listening or settings.flows else []
    for event, on in listening:
        chosen = [_params(it) for it in messages if on.topic in (None, it.topic) and on.type in (None, it.type)]
        if chosen and not events.start_many(link, event, chosen):
            raise Outage(f'event "{event}" is not in the registers yet; run `ferryman migrate`')
    if settings.flows and (replies := [message for message in messages if message.correlation_id]):
        events.signal_replies(link, [it.correlation_id or "" for it in replies], [_params(it) for it in replies])


def _params(message: Incoming) -> str:
    names = ("id", "consumer", "topic", "type", "message_id", "correlation_id", "reply_to")
    params = {name: getattr(message, name) for name in names}
    params["key"] = None if message.key is None else storable(message.key)
    params["headers"] = {storable(name): value and storable(value) for name, value in message.headers.items()}
    params["body"] = params["data"] = None
    if message.body is not None:
        raw = to_bytes(message.body)
        try:
            params["body"] = raw.decode()
        except UnicodeDecodeError:
            params["base64"] = b64encode(raw).decode()
        with suppress(Reject, FerrymanError):
            return to_json(params | {"data": exact_json.parse(raw)})
    return to_json(params)
