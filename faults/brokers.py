"""The broker of a run, with a proxy for each worker, and what differs between Kafka and RabbitMQ."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import confluent_kafka
import pika

from ferryman.servers import ApacheKafka, Proxy, RabbitMQ, Server, free_port
from ferryman.servers.ports import HOST

from .checker import evidence
from .checker.evidence import STREAMS, TAP, Arrival

GROUPS = {"sink.payments": ["payments"], "sink.states": ["items", "invoices"]}


class Broker(ABC):
    server: Server
    proxies: list[Proxy]

    @abstractmethod
    def prepare(self) -> None:
        """Make what the deployments do not, once they are migrated."""

    @abstractmethod
    def environment(self, proxy: Proxy) -> dict[str, str | None]:
        """What sends a process's traffic through that proxy."""

    @abstractmethod
    def rebalance(self, group: str, seconds: float) -> str:
        """Have a stranger take the readers' place, acknowledge nothing, and leave. Says what it got."""

    @abstractmethod
    def arrivals(self) -> Iterator[Arrival]: ...


class Kafka(Broker):
    def __init__(self, workers: int) -> None:
        self.server: ApacheKafka = ApacheKafka()
        # A client goes where the broker tells it to, so each proxy needs a listener that advertises it.
        self.proxies = [Proxy(free_port()) for _ in range(workers)]
        controller = free_port()
        ports = {"PLAINTEXT": (self.server.port,) * 2, "CONTROLLER": (controller,) * 2}
        ports |= {f"WORKER{n}": (proxy.target_port, proxy.port) for n, proxy in enumerate(self.proxies)}
        self.server.settings |= {
            "controller.quorum.voters": f"1@{HOST}:{controller}",
            "listeners": ",".join(f"{name}://{HOST}:{pair[0]}" for name, pair in ports.items()),
            "advertised.listeners": ",".join(f"{name}://{HOST}:{pair[1]}" for name, pair in ports.items()),
            "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in ports),
            "auto.create.topics.enable": False,
        }

    def prepare(self) -> None:
        for topic in STREAMS:
            self.server.create_topic(topic)

    def environment(self, proxy: Proxy) -> dict[str, str | None]:
        return {"KAFKA_URL": proxy.url, "KAFKA_PREFIX": None, "AMQP_URL": None}

    def rebalance(self, group: str, seconds: float) -> str:
        settings = {
            "bootstrap.servers": self.server.url,
            "group.id": group,
            "enable.auto.commit": False,
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
            "log_level": 0,
        }
        with closing(confluent_kafka.Consumer(settings)) as stranger:
            stranger.subscribe(GROUPS[group])
            deadline = time.monotonic() + 8
            while not stranger.assignment() and time.monotonic() < deadline:
                stranger.consume(1000, 0.1)
            taken = len(stranger.assignment())
            time.sleep(seconds)
        return f"took {taken} partitions of {group}"

    def arrivals(self) -> Iterator[Arrival]:
        return evidence.on_kafka(self.server.url)


class Rabbit(Broker):
    def __init__(self, workers: int) -> None:
        self.server: RabbitMQ = RabbitMQ()
        self.proxies = [Proxy(self.server.port) for _ in range(workers)]

    def prepare(self) -> None:
        with self._channel() as channel:
            channel.queue_declare(TAP, durable=True, arguments={"x-queue-type": "stream"})
            channel.queue_bind(TAP, "data", "#")
        # RabbitMQ 3.10 loses a queue if it is killed before it has saved the name.
        [names] = self.server.directory.glob("data/*/quorum/*/names.dets")
        wanted = [name.encode() for name in (*GROUPS, "rabbit_stream_coordinator")]
        deadline = time.monotonic() + 30
        while not all(name in names.read_bytes() for name in wanted):
            if time.monotonic() > deadline:
                raise TimeoutError("RabbitMQ did not save its queues' names in 30 s")
            time.sleep(0.05)

    def environment(self, proxy: Proxy) -> dict[str, str | None]:
        return {"AMQP_URL": proxy.reroute(self.server.url)}

    def rebalance(self, group: str, seconds: float) -> str:
        """A queue has one active consumer, so the readers' connections are closed to give the stranger its turn."""
        taken = []
        with self._channel() as channel:
            channel.basic_qos(prefetch_count=500)
            channel.basic_consume(group, lambda *delivery: taken.append(delivery))
            self.server.ctl("eval", _CLOSE_READERS)
            channel.connection.sleep(seconds)
        return f"took {len(taken)} messages of {group}"

    def arrivals(self) -> Iterator[Arrival]:
        return evidence.on_rabbitmq(self.server.url)

    @contextmanager
    def _channel(self) -> Iterator["pika.adapters.blocking_connection.BlockingChannel"]:
        parameters = pika.URLParameters(self.server.url)
        parameters.client_properties = {"connection_name": "stranger"}
        connection = pika.BlockingConnection(parameters)
        try:
            yield connection.channel()
        finally:
            with suppress(pika.exceptions.AMQPError):
                connection.close()


_CLOSE_READERS = """[catch rabbit_networking:close_connection(P, "fault run") || P <- rabbit_networking:connections(),
    [{client_properties, C}] <- [catch rabbit_networking:connection_info(P, [client_properties])],
    not lists:member({<<"connection_name">>, longstr, <<"stranger">>}, C)]."""

BROKERS: dict[str, type[Kafka] | type[Rabbit]] = {"kafka": Kafka, "rabbitmq": Rabbit}
