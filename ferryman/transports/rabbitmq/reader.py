"""Consuming a queue."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ferryman.errors import Outage
from ferryman.transports.offsets import Progress
from ferryman.transports.protocol import Record, Subscription

from .address import Address
from .backlog import Deliveries
from .connection import NOT_FOUND, AmqpConnection, ChannelRefused
from .declarations import declare_on
from .pika_internals import deliver_undecodable
from .properties import record_of
from .topology import AmqpLayout


class RabbitReader:
    """Consumes one subscription's queue, and declares the queue first if it is missing and that is allowed."""

    def __init__(self, endpoint: Address, layout: AmqpLayout, subscription: Subscription, prefetch: int) -> None:
        self._queue = layout.queue(subscription)
        self._backlog = Deliveries()
        self._returned_tag: int | None = None
        self._delivered_tag = self._acknowledged_tag = 0
        self._fault: str | None = None
        self._connection = AmqpConnection(endpoint)
        try:
            with self._guard():
                try:
                    self._consume(prefetch)
                except ChannelRefused as refusal:
                    if refusal.code != NOT_FOUND or not layout.declare:
                        raise
                    declare_on(self._connection, layout, [subscription])
                    self._consume(prefetch)
        except BaseException:
            self.close()
            raise

    def read(self, rows: int, size: int, timeout: float) -> list[Record]:
        with self._guard():
            self._connection.wait(lambda: self._backlog, timeout)
            # What a lost channel delivered belongs to the next reader.
            self._connection.require_open()
        tag, records = self._backlog.take(rows, size)
        self._returned_tag = tag or self._returned_tag
        return records

    def acknowledge(self) -> None:
        tag, self._returned_tag = self._returned_tag, None
        with self._guard():
            self._connection.require_open()
        if tag is not None:
            self._connection.post(partial(self._connection.channel.basic_ack, tag, multiple=True))
            self._acknowledged_tag = tag

    def prefetched(self) -> int:
        # A channel numbers its deliveries from 1. Those of a channel that has ended are back in the queue.
        ended = self._connection.failure is not None or self._connection.refusal is not None
        return 0 if ended else self._delivered_tag - self._acknowledged_tag

    def hold(self, timeout: float) -> None:
        with self._guard():
            self._connection.wait(lambda: False, timeout)

    def progress(self) -> list[Progress]:
        return []

    def close(self) -> None:
        self._connection.close()
        self._backlog = Deliveries()
        self._acknowledged_tag = self._delivered_tag

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except ChannelRefused as refusal:
            raise Outage(f'RabbitMQ\'s queue "{self._queue}" cannot be read: {refusal}') from None

    def _consume(self, prefetch: int) -> None:
        connection = self._connection
        connection.ask("basic_qos", prefetch_count=prefetch)
        connection.post(partial(self._listen, connection.channel))
        connection.ask("basic_consume", self._queue, self._on_delivery)

    def _listen(self, channel: Any) -> None:
        channel.add_on_cancel_callback(
            lambda _: self._connection.give_up(f'queue "{self._queue}" was deleted or has failed')
        )
        deliver_undecodable(channel, self._note_fault)

    def _note_fault(self, error: Exception | None) -> None:
        self._fault = None if error is None else f"its properties could not be read: {error}"

    def _on_delivery(self, _: Any, method: Any, properties: Any, body: bytes) -> None:
        record = record_of(method.routing_key, properties, body)
        record.fault = self._fault
        self._delivered_tag = method.delivery_tag
        self._backlog.add(method.delivery_tag, record)
        if not self._connection.changed.is_set():
            self._connection.changed.set()
