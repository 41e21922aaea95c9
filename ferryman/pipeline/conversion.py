"""What the settings say of turning changes into bodies, and bodies into writes. The stages ask only here."""

from collections.abc import Callable
from typing import Any

from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer, Producer
from ferryman.errors import Reject
from ferryman.messages import Incoming
from ferryman.store.documents import Shape


def shape_of(producer: Producer) -> Shape | None:
    """The document that is captured and read, if the producer has one."""
    return producer.source and producer.source.shape(producer.key)


def serializer_of(producer: Producer) -> Callable[..., Any] | None:
    """None for the default body."""
    serializer: Callable[..., Any] | None = find(producer.serializer)
    return serializer


def body_check_of(producer: Producer) -> Callable[[bytes], None] | None:
    """What every body must pass, ready ones too. It raises `Reject`."""
    return None


def handlers_of(consumer: Consumer) -> Callable[[Incoming], Callable[..., Any]]:
    """What picks a message's handler. It raises `Reject` for a message that has none."""
    named = {name: find(handler) for name, handler in consumer.handlers.items()}
    default = find(consumer.handler)

    def pick(message: Incoming) -> Callable[..., Any]:
        handler: Callable[..., Any] | None = named.get(message.type or "") or named.get(message.topic) or default
        if handler is None:
            raise Reject(f"no handler for type {message.type!r} or topic {message.topic!r}; add one to handlers=")
        return handler

    return pick


def body_reader_of(consumer: Consumer) -> Callable[[Incoming, bytes], object]:
    """What turns stored bytes into the body that the handler is given. It raises `Reject`."""
    return (lambda message, body: body) if consumer.binary else _text


def _text(message: Incoming, body: bytes) -> str:
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Reject(
            f"the body is not UTF-8 ({error.reason} at byte {error.start}); use Consumer(binary=True)"
        ) from None
