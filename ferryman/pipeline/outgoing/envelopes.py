"""Turning the publisher's messages into the envelopes that a transport sends."""

from collections.abc import Iterable
from itertools import count, repeat
from typing import Any

from ferryman.config.endpoints import Producer
from ferryman.messages import unpack_headers
from ferryman.store.messages.message import Messages
from ferryman.transports.protocol import Envelope


def wire_key(key: str | None, raw_key: bytes | None) -> bytes | None:
    """Return the key that goes to the broker: the serializer's own if it gave one, or else the message's."""
    return raw_key if raw_key is not None or key is None else key.encode()


def envelopes_of(messages: Messages, producer: Producer, topic: str, sequence: int) -> list[Envelope]:
    """Make an envelope for each message. It goes column by column, so a column that no message uses costs nothing.

    Args:
        messages: The messages, with the fields that the publish stage selects.
        producer: Their producer.
        topic: The topic of those that name none.
        sequence: The first message's sequence number. The others count on from it.
    """

    def column(name: str, default: object = None) -> Iterable[Any]:
        values = messages.column(name)
        if values is None:
            return repeat(default, len(messages))
        return values if default is None else [value or default for value in values]

    keys, raw_keys, states, topics = map(messages.column, ("key", "raw_key", "state", "topic"))
    if keys and not raw_keys and None not in keys:
        wire_keys = map(str.encode, keys)
    else:
        wire_keys = map(wire_key, column("key"), column("raw_key"))  # type: ignore[arg-type]
    # Under a key of the serializer's own, the states of different rows may meet, so a receiver must not drop any.
    own_states = map(bool, column("state"))
    if raw_keys:
        own_states = map(lambda state, raw_key: bool(state) and raw_key is None, column("state"), raw_keys)
    # States need no order among themselves, because a batch has only one of each key.
    ordering_keys = column("key")
    if states and all(states):
        ordering_keys = repeat(None)
    elif topics or any(states or ()):
        ordering_keys = map(_ordering_key, column("key"), column("topic"), column("state"))
    headers = messages.column("headers")
    return list(
        map(
            Envelope,
            column("topic", topic),
            wire_keys,
            column("body"),
            column("wire_id"),
            count(sequence),
            column("wire_time"),
            column("type", producer.message_type),
            column("content_type", producer.content_type),
            own_states,
            [unpack_headers(packed) if packed else () for packed in headers] if headers else repeat(()),
            column("reply_to"),
            column("correlation_id"),
            ordering_keys,
            repeat(producer.first_name),  # a receiver knows a key's repeats and older states by this name
            [name is None for name in topics] if topics else repeat(True),
        )
    )


def _ordering_key(key: str | None, topic: str | None, state: bool | None) -> str | None:
    """Return what a message must keep its order within, or None if it needs no order in its batch."""
    return None if state or key is None else f"{topic} {key}"
