"""The exchanges, queues and bindings that the settings stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ferryman.findings import Finding
from ferryman.messages import to_bytes
from ferryman.transports.protocol import Subscription, Topology


@dataclass(frozen=True)
class AmqpLayout:
    """The names and arguments of the exchanges and queues that one broker's settings call for."""

    exchange: str
    declare: bool
    queue_type: str
    extra_arguments: Mapping[str, Any]

    def queue(self, subscription: Subscription) -> str:
        return subscription.queue or subscription.group

    def exchanges(self, subscription: Subscription) -> tuple[str, ...]:
        return subscription.exchanges or (self.exchange,)

    def queue_arguments(self) -> dict[str, Any]:
        # One reader at a time is what keeps a key in order.
        arguments: dict[str, Any] = {"x-queue-type": self.queue_type, "x-single-active-consumer": True}
        if self.queue_type == "quorum":
            # RabbitMQ 4 drops a message after 20 deliveries, which a database outage can bring about.
            arguments["x-delivery-limit"] = 2**31 - 1
        return {name: value for name, value in (arguments | dict(self.extra_arguments)).items() if value is not None}

    def faults(self, topology: Topology) -> list[Finding]:
        """Return the mistakes that show without a server: names that are too long, and a queue with two consumers."""
        names = [(f'producer "{producer}"', "routing key", topic) for producer, topic in topology.topics]
        readers: dict[str, str] = {}
        findings = []
        for subscription in topology.subscriptions:
            location, queue = f'consumer "{subscription.consumer}"', self.queue(subscription)
            names.append((location, "queue", queue))
            names += [(location, "mask", mask) for mask in subscription.topics]
            names += [(location, "exchange", exchange) for exchange in subscription.exchanges]
            if readers.setdefault(queue, location) != location:
                cause = f'queue "{queue}" is also read by {readers[queue]}, and only one of them would get its messages'
                findings.append(Finding(location, cause, "give each a queue of its own"))
        return findings + [
            Finding(location, f'{kind} "{name[:40]}..." is over 255 bytes', "shorten it")
            for location, kind, name in names
            if len(to_bytes(name)) > 255
        ]
