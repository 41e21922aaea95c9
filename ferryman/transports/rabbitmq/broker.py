"""The `RabbitMQ` class, with which the settings declare a broker."""

import os
import ssl
from collections.abc import Mapping
from typing import Any, Literal

from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.transports.protocol import Broker, Reader, Sender, Subscription, Topology

from .address import Address
from .masks import matches
from .topology import AmqpLayout

Path = str | os.PathLike[str]


class RabbitMQ(Broker):
    """A RabbitMQ virtual host and the topic exchange that producers publish to. It needs the `rabbitmq` extra.

    Args:
        url: The `amqp://` or `amqps://` address. By default `AMQP_URL` or `CLOUDAMQP_URL` is read when first needed.
        exchange: The name of the topic exchange.
        declare: Whether Ferryman creates the exchanges, queues and bindings.
        queue_type: The type of the consumers' queues.
        queue_arguments: Further arguments for those queues. None as a value removes one of Ferryman's own.
        heartbeat: The heartbeat in seconds. By default it is the one in the address, or else 5.
        prefetch: How many unacknowledged deliveries a reader may hold.
        ca_file: A PEM file with the certificate authorities to trust.
        cert_file: A PEM file with the client's certificate.
        key_file: A PEM file with that certificate's key, if `cert_file` does not hold it.
        ssl_context: A ready TLS context, in place of the three files.
    """

    def __init__(
        self,
        url: str | None = None,
        exchange: str = "data",
        *,
        declare: bool = True,
        queue_type: Literal["quorum", "classic"] = "quorum",
        queue_arguments: Mapping[str, Any] | None = None,
        heartbeat: int | None = None,
        prefetch: int = 2000,
        ca_file: Path | None = None,
        cert_file: Path | None = None,
        key_file: Path | None = None,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        if not 0 < len(exchange.encode()) <= 255:
            raise FerrymanError("RabbitMQ: exchange must be a name of 1 to 255 bytes")
        if queue_type not in ("quorum", "classic"):
            raise FerrymanError(f'RabbitMQ: queue_type is {queue_type!r}; use "quorum" or "classic"')
        for name, value, least in (("heartbeat", heartbeat or 0, 0), ("prefetch", prefetch, 1)):
            if not isinstance(value, int) or not least <= value <= 65535:
                raise FerrymanError(f"RabbitMQ: {name} is {value!r}; use a whole number from {least} to 65535")
        if key_file and not cert_file:
            raise FerrymanError("RabbitMQ: key_file needs its cert_file")
        if ssl_context and (ca_file or cert_file):
            raise FerrymanError("RabbitMQ: give ssl_context or the certificate files, not both")
        self._layout = AmqpLayout(exchange, declare, queue_type, dict(queue_arguments or {}))
        self._url, self._heartbeat, self._prefetch, self._ssl_context = url, heartbeat, prefetch, ssl_context
        self._files = [os.fspath(path) if path else None for path in (ca_file, cert_file, key_file)]
        if url is not None:
            self._endpoint()

    def __repr__(self) -> str:
        return f"RabbitMQ({self.describe()!r})"

    def describe(self) -> dict[str, str]:
        try:
            url = str(self._endpoint())
        except FerrymanError:
            url = "$AMQP_URL"
        layout = self._layout
        shown = {"url": url, "exchange": layout.exchange, "declare": layout.declare, "queue_type": layout.queue_type}
        return {"kind": "RabbitMQ"} | {name: str(value) for name, value in shown.items()}

    def sender(self, source: str, max_body: int) -> Sender:
        endpoint = self._usable_endpoint()
        from .sender import RabbitSender

        return RabbitSender(endpoint, self._layout.exchange, source)

    def reader(self, subscription: Subscription) -> Reader:
        endpoint = self._usable_endpoint()
        from .reader import RabbitReader

        return RabbitReader(endpoint, self._layout, subscription, self._prefetch)

    def lag(self, subscription: Subscription) -> int:
        endpoint = self._usable_endpoint()
        from .declarations import lag

        return lag(endpoint, self._layout.queue(subscription))

    def declare(self, topology: Topology) -> list[str]:
        if not self._layout.declare:
            return []
        endpoint = self._usable_endpoint()
        from .declarations import declare

        return declare(endpoint, self._layout, topology.subscriptions)

    def check(self, name: str, topology: Topology) -> list[Finding]:
        location = f'broker "{name}"'
        findings = self._layout.faults(topology)
        try:
            endpoint = self._usable_endpoint()
            from .declarations import check

            return findings or check(endpoint, self._layout, location, topology.subscriptions)
        except FerrymanError as error:
            return [*findings, Finding(location, str(error))]

    def topic_fault(self, topic: str) -> str | None:
        return "a routing key has at most 255 bytes" if len(topic.encode()) > 255 else None

    def delivers(self, topic: str, subscription: Subscription) -> bool:
        bound = self._layout.exchange in self._layout.exchanges(subscription)
        return bound and any(matches(mask, topic) for mask in subscription.topics)

    def _endpoint(self) -> Address:
        url = self._url
        if url is None and not (url := os.environ.get("AMQP_URL") or os.environ.get("CLOUDAMQP_URL")):
            raise FerrymanError('RabbitMQ has no address: set AMQP_URL, or write RabbitMQ("amqp://...")')
        return Address(url.strip(), self._heartbeat, self._ssl_context, *self._files)

    def _usable_endpoint(self) -> Address:
        """Return the address, or raise if pika or a certificate is missing. Call it before importing pika."""
        endpoint = self._endpoint()
        endpoint.parameters()
        return endpoint
