"""The broker of a run, with a proxy for each worker, and what differs between Kafka and RabbitMQ."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing

import confluent_kafka

import ferryman
from ferryman.dev.ports import HOST
from ferryman.transports.kafka.clients import leave_group
from ferryman.transports.protocol import Subscription
from tools.servers import ApacheKafka, Proxy, RabbitMQServer, Server, free_port
from tools.servers.kafka_cluster import KafkaCluster

from .checker import evidence
from .checker.evidence import STREAMS, Arrival
from .checker.tap import QUEUE, Tap

GROUPS = {f"sink.{stream}": [stream] for stream in STREAMS}


class Broker(ABC):
    server: Server
    proxies: list[Proxy]
    queues_may_differ = False
    """Whether a message that was never confirmed can reach the sink and not `arrivals`."""

    @abstractmethod
    def prepare(self, stack: ExitStack) -> None:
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
            # Kafka lowers this to the number of replicas, so it counts only while there are three nodes.
            "min.insync.replicas": 2,
        }
        # With this feature, a node that is killed after the others have left for good is not elected leader again.
        self.server.features["eligible.leader.replicas.version"] = 0
        self.cluster = KafkaCluster(self.server, [f"WORKER{n}" for n in range(workers)])

    def prepare(self, stack: ExitStack) -> None:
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
            leave_group(stranger)
        return f"took {taken} partitions of {group}"

    def arrivals(self) -> Iterator[Arrival]:
        return evidence.on_kafka(self.server.url)


class Rabbit(Broker):
    # When a connection closes, the message that is being routed may have reached only some of its queues.
    queues_may_differ = True

    def __init__(self, workers: int) -> None:
        # A restart replays the write-ahead log, which by default grows to 512 MB.
        self.server: RabbitMQServer = RabbitMQServer({"raft.wal_max_size_bytes": 16 << 20})
        self.proxies = [Proxy(self.server.port) for _ in range(workers)]

    def prepare(self, stack: ExitStack) -> None:
        self._tap = stack.enter_context(closing(Tap(self.server.url, "data")))
        # RabbitMQ 3.10 loses a queue if it is killed before it has saved the name.
        files = list(self.server.directory.glob("data/*/*/*/names.dets"))
        wanted = [name.encode() for name in (*GROUPS, QUEUE)]
        deadline = time.monotonic() + 30
        while not all(any(name in file.read_bytes() for file in files) for name in wanted):
            if time.monotonic() > deadline:
                raise TimeoutError("RabbitMQ did not save its queues' names in 30 s")
            time.sleep(0.05)

    def environment(self, proxy: Proxy) -> dict[str, str | None]:
        return {"AMQP_URL": proxy.reroute(self.server.url)}

    def rebalance(self, group: str, seconds: float) -> str:
        """A queue has one active reader, so all older connections are closed to give the stranger its turn."""
        subscription = Subscription("stranger", tuple(GROUPS[group]), group)
        now = time.time_ns() // 10**6
        with closing(ferryman.RabbitMQ(self.server.url).reader(subscription)) as stranger:
            self.server.ctl("eval", _CLOSE_OLDER.format(milliseconds=now))
            stranger.hold(seconds)
            return f"took {len(stranger.read(2000, 1 << 24, 0))} messages of {group}"

    def arrivals(self) -> Iterator[Arrival]:
        return iter(self._tap.arrivals())


_CLOSE_OLDER = """[catch rabbit_networking:close_connection(P, "fault run") || P <- rabbit_networking:connections(),
    [{{connected_at, T}}] <- [catch rabbit_networking:connection_info(P, [connected_at])], T < {milliseconds}]."""

BROKERS: dict[str, type[Kafka] | type[Rabbit]] = {"kafka": Kafka, "rabbitmq": Rabbit}
