"""A connection that publishes with confirms, used by one send at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from pika.spec import Basic, BasicProperties

from ferryman.errors import Outage
from ferryman.messages import to_bytes
from ferryman.transports.progress import ProgressWatch

from .address import Address
from .connection import AmqpConnection

_STEP_MESSAGES, _STEP_BYTES = 128, 1 << 20
"""How much is written at a time, so that the broker works on one step while the next is encoded."""
_FLIGHT_BYTES = 4 << 20
_LONGEST_STALL_SECONDS = 60.0
_HEARTBEAT_BYTES = 64
"""Up to this many bytes may leave as heartbeats, so they do not count as progress."""


class Publication(NamedTuple):
    position: int
    exchange: str
    routing_key: bytes
    properties: BasicProperties
    body: bytes


@dataclass
class Confirms:
    """What the broker has answered to a group of publications."""

    confirmed: set[int] = field(default_factory=set)
    """The positions that the broker acknowledged. It acknowledges returned messages too."""
    declined: set[int] = field(default_factory=set)
    returned: set[tuple[bytes, bytes]] = field(default_factory=set)
    """The routing key and id of each message that no queue took."""


class Publisher:
    """Publishes messages and collects their confirms, on a connection of its own to `endpoint`."""

    def __init__(self, endpoint: Address) -> None:
        self.connection = AmqpConnection(endpoint)
        self._endpoint = endpoint
        self._confirming: Any = None
        self._answers = Confirms()
        self._unanswered: dict[int, int] = {}
        self._tag = self._answered_tag = self._steps_posted = self._steps_done = 0

    def prepare(self) -> int:
        """Open a channel in confirm mode if there is none, and return the size of the largest frame."""
        connection = self.connection
        if connection.channel is None or connection.channel is not self._confirming or connection.refusal is not None:
            connection.ask("confirm_delivery", self._on_answer)
            connection.post(partial(connection.channel.add_on_return_callback, self._on_return))
            self._confirming, self._unanswered = connection.channel, {}
            self._tag = self._answered_tag = 0
        return int(connection.channel.connection.params.frame_max)

    def publish(self, publications: Iterable[Publication], answers: Confirms, may_go_on: Callable[[], bool]) -> None:
        """Publish and wait. `answers` holds what the broker has said even if this raises."""
        self._answers = answers
        step: list[Publication] = []
        step_size = flight_size = 0
        for publication in publications:
            step.append(publication)
            step_size += len(publication.body)
            if len(step) >= _STEP_MESSAGES or step_size >= _STEP_BYTES:
                if not self._hand_over(step, may_go_on):
                    break
                flight_size += step_size
                step, step_size = [], 0
                if flight_size >= _FLIGHT_BYTES:
                    self.settle(flight_size, may_go_on)
                    flight_size = 0
        else:
            self._hand_over(step, may_go_on)
        self.settle(flight_size + step_size, may_go_on)

    def settle(self, size: int = 0, may_go_on: Callable[[], bool] = lambda: True) -> None:
        """Wait until every publication is answered, however slowly the link or the broker works.

        Args:
            size: How many bytes await their confirms.
            may_go_on: Once it is false, confirms have two more seconds. Then the connection is dropped.
        """
        connection = self.connection
        waits_left = 8
        watch = ProgressWatch(lambda: AmqpConnection(self._endpoint).close(), size, _LONGEST_STALL_SECONDS)
        unanswered, unsent, received = len(self._unanswered), connection.unsent_bytes, connection.received_bytes
        while not connection.wait(lambda: connection.alarm or not self._unanswered, 0.25):
            if len(self._unanswered) < unanswered or connection.unsent_bytes < unsent - _HEARTBEAT_BYTES:
                watch.note_progress()
            elif connection.received_bytes > received:
                watch.note_alive()
            unanswered, unsent, received = len(self._unanswered), connection.unsent_bytes, connection.received_bytes
            if symptom := watch.reason_to_give_up():
                raise connection.give_up(symptom)
            if not may_go_on() and (waits_left := waits_left - 1) == 0:
                raise connection.give_up("the send was interrupted")
            connection.measure_unsent()
        if connection.alarm and self._unanswered:
            raise Outage(connection.alarm)

    def _hand_over(self, step: list[Publication], may_go_on: Callable[[], bool]) -> bool:
        if not step or not may_go_on():
            return False
        if alarm := self.connection.alarm:
            raise Outage(alarm)
        self._steps_posted += 1
        self.connection.post(partial(self._write, step))
        self.connection.expect(lambda: self._steps_done == self._steps_posted)
        self.connection.require_open()
        return True

    def _write(self, step: list[Publication]) -> None:
        publish = self._confirming.basic_publish
        try:
            for position, exchange, routing_key, properties, body in step:
                self._tag += 1
                self._unanswered[self._tag] = position
                # RabbitMQ returns a direct reply even when it has delivered it.
                mandatory = bool(exchange) or not routing_key.startswith(b"amq.rabbitmq.reply-to.")
                publish(exchange, routing_key, body, properties, mandatory)
        finally:
            self._steps_done += 1

    def _on_answer(self, frame: Any) -> None:
        method = frame.method
        tags: Iterable[int] = (method.delivery_tag,)
        if method.multiple:
            tags = range(self._answered_tag + 1, method.delivery_tag + 1)
            self._answered_tag = max(self._answered_tag, method.delivery_tag)
        elif method.delivery_tag == self._answered_tag + 1:
            self._answered_tag += 1
        answered = self._answers.confirmed if isinstance(method, Basic.Ack) else self._answers.declined
        for tag in tags:
            if tag in self._unanswered:
                # In this order, because the caller reads the answers as soon as none is outstanding.
                answered.add(self._unanswered[tag])
                del self._unanswered[tag]
        if not self._unanswered:
            self._answered_tag = self._tag
            self.connection.changed.set()

    def _on_return(self, _: Any, method: Any, properties: Any, body: bytes) -> None:
        self._answers.returned.add((to_bytes(method.routing_key), to_bytes(properties.message_id)))
