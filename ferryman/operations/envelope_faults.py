"""What `check` says of Debezium's envelope and of `before=True`, beyond what the settings refuse by themselves."""

from collections.abc import Iterator
from dataclasses import fields

from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.envelopes import Debezium
from ferryman.findings import Finding
from ferryman.pipeline.outgoing.change_events import columns_of
from ferryman.store.capture.documents import Tree

_OF_PRODUCERS = ("schemas", "key_schemas", "prefix", "tombstones_on_delete")


def left_out_columns(producer: Producer, tree: Tree) -> Iterator[Finding]:
    """Yield a warning for each column that the envelope cannot hold. This needs a database connection."""
    if options := producer.debezium:
        for column in columns_of(producer, tree):
            if column.sent and column.encoding(options) is None:
                cause = f'the column "{column.name}" is left out, as the envelope has no encoding for {column.type}'
                yield Finding(str(producer), cause, "if that is meant, list the others in columns=", "warning")


def unused(endpoint: Endpoint) -> Iterator[tuple[str, str]]:
    """Yield each option that has no effect, with the reason."""
    options, usual = endpoint.debezium, Debezium()
    if options:
        for name in (it.name for it in fields(options) if getattr(options, it.name) != getattr(usual, it.name)):
            if isinstance(endpoint, Consumer) and name in _OF_PRODUCERS:
                yield f"Debezium({name}=)", "a consumer reads each record as it comes"
            if isinstance(endpoint, Producer) and name == "types":
                yield "Debezium(types=)", "a producer takes the types from its table"
        if endpoint.skip_unchanged:
            yield "skip_unchanged=", "each change event has a time of its own"
    elif (
        isinstance(endpoint, Producer)
        and endpoint.keeps_before
        and not (endpoint.serializer or callable(endpoint.topic))
    ):
        yield "before=", "only a serializer or a routing function is given the row as it was"
