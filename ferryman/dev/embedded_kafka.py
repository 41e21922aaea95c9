"""The mock Kafka cluster that is built into librdkafka, run as a throw-away server."""

import sys

from .ports import HOST
from .process import Process
from .proxy import Proxy
from .server import Server


class EmbeddedKafka(Server):
    """A stand-in for Kafka that needs no Java.

    It creates topics on use with 4 partitions, keeps about 5 MB a partition in memory, and restarts empty. Only
    librdkafka's clients can use it.
    """

    name = "the embedded Kafka"

    @property
    def url(self) -> str:
        return f"{HOST}:{self.port}"

    def _prepare(self) -> Process:
        program = f"from {__name__} import serve; serve({self.port})"
        return Process([sys.executable, "-c", program], cwd=self.directory, log=self.log)


def serve(port: int) -> None:
    """Run the cluster in this process, reachable on the given port."""
    from confluent_kafka import Producer

    owner = Producer({"test.mock.num.brokers": 1})
    [broker] = owner.list_topics(timeout=60).brokers.values()
    # The cluster chooses a new port each time. Clients bootstrap through this fixed one and then go to it directly.
    with Proxy(broker.port, port=port):
        while True:
            owner.poll(60)
