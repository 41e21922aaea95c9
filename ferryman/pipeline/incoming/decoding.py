"""The one place where a stored record of another format or envelope becomes what handlers are given.

Whatever came on the wire, a handler then sees what a Ferryman producer would have sent by default: the row as JSON, a
key that is the value itself or a JSON array of several, and a body of None for a deletion.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import force_setattr

from ferryman.config.endpoints import Consumer
from ferryman.config.settings import Settings
from ferryman.formats.debezium.reading import EventReader
from ferryman.formats.records import Decoded, Step
from ferryman.messages import Incoming
from ferryman.pipeline.incoming.unframing import Unframing
from ferryman.rules.registry_formats import registry_format


class Decoder:
    """Applies a consumer's decoding steps, outermost first, to its messages."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        self._bodies: dict[int, bytes | None] = {}

    def __call__(self, message: Incoming, stored: bytes | None, handler: Callable[..., Any]) -> bytes | None:
        """Give the message its decoded key, and return its body as JSON. A message is decoded only once.

        A handler that stores fields in columns may have a method `field_types(message)`, which returns each field's
        SQL type. A step asks for them only if the record does not say how its values are encoded.
        """
        if message.id not in self._bodies:
            field_types = getattr(handler, "field_types", None)
            record = Decoded(message.key, stored)
            for step in self._steps:
                record = step(record, field_types and partial(field_types, message))
            force_setattr(message, "key", record.key)
            force_setattr(message, "key_fields", record.key_fields)
            self._bodies[message.id] = record.body
        return self._bodies[message.id]


def decoder_of(consumer: Consumer, settings: Settings) -> Decoder | None:
    """Return the decoder for one batch of the consumer's messages, or None if they need no decoding."""
    steps: list[Step] = []
    if registry_format(consumer):
        steps.append(Unframing(consumer, settings.broker_of(consumer).schema_registry))
    if consumer.debezium:
        steps.append(EventReader(consumer.debezium))
    return Decoder(steps) if steps else None
