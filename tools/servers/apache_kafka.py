"""Apache Kafka: one node in KRaft mode."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from ferryman.dev.errors import ServerError
from ferryman.dev.ports import HOST, free_port, is_listening
from ferryman.dev.process import Process, run
from ferryman.dev.proxy import Proxy
from ferryman.dev.server import Server

from . import maven
from .kafka_security import KafkaSecurity

if TYPE_CHECKING:
    from confluent_kafka.admin import AdminClient

VERSION = "4.4.0"
_ARTIFACTS = (
    f"org.apache.kafka:kafka_2.13:{VERSION}",
    f"org.apache.kafka:kafka-tools:{VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",  # without a binding, Kafka logs nothing
)
_CLUSTER_ID = "ZmVycnltYW4tc2VydmVycw"

QUICK_START = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")

_SETTINGS: Mapping[str, object] = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "num.partitions": 4,
    "num.network.threads": 2,
    "num.io.threads": 4,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    # A killed broker cannot register again until its old session has run out.
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 500,
    "log.cleaner.backoff.ms": 2000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
}


class ApacheKafka(Server):
    """A real broker, from Maven's artifacts. `url` is always open, in plain text.

    `settings` are those of server.properties. `security` adds listeners, which `self.security` describes.
    `advertised_port` adds one on `proxied_port` that sends its clients to that port, where `proxy()` listens.
    The default `java_options` trade peak speed for a quick start, so a benchmark gives its own.
    """

    name = "Apache Kafka"

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        security: Literal["tls", "scram", "both"] | None = None,
        *,
        advertised_port: int | None = None,
        java_options: Sequence[str] = QUICK_START,
        directory: str | Path | None = None,
    ) -> None:
        super().__init__(directory=directory)
        self.settings = dict(settings or {})
        self.features: dict[str, int] = {}
        """Feature levels other than the defaults. They are fixed when the storage is formatted, at the first start."""
        self.advertised_port = advertised_port
        self.proxied_port = free_port()
        self._security = KafkaSecurity(security) if security else None
        self._java_options = java_options
        self._controller_port = free_port()
        self._host = HOST

    @classmethod
    def attach(cls, url: str) -> Self:
        """Use the broker that another process runs at `host:port`. It cannot be stopped from here."""
        server = cls()
        server._host, _, port = url.rpartition(":")
        if server._host not in (HOST, "localhost") or not port.isdecimal():
            raise ServerError(f'"{url}" is not the address of a throw-away Kafka; expected {HOST}:PORT')
        server.port, server._attached = int(port), True
        if not is_listening(server.port):
            raise ServerError(f"no Kafka is running at {url}")
        return server

    @property
    def url(self) -> str:
        return f"{self._host}:{self.port}"

    @property
    def security(self) -> KafkaSecurity:
        if self._security is None:
            raise ServerError('this Kafka has no secure listener; pass security="tls", "scram" or "both"')
        return self._security

    @property
    def secure_url(self) -> str:
        """The TLS listener if there is one, else the SCRAM listener."""
        return self.security.tls_url if self.security.tls else self.security.scram_url

    def proxy(self) -> Proxy:
        """A proxy, not yet started, that carries all traffic of the clients that are given its `url`."""
        if self.advertised_port is None:
            raise ServerError("clients would go round the proxy; pass advertised_port=free_port()")
        return Proxy(self.proxied_port, port=self.advertised_port)

    def create_topic(self, name: str, partitions: int = 4, config: Mapping[str, object] | None = None) -> str:
        """Create a topic, wait until each partition is served, and return its name."""
        from confluent_kafka import KafkaException, TopicPartition
        from confluent_kafka.admin import NewTopic, OffsetSpec  # type: ignore[attr-defined]

        admin = self._admin()
        topic = NewTopic(name, partitions, 1, config={key: _text(value) for key, value in (config or {}).items()})
        admin.create_topics([topic], request_timeout=30)[name].result()

        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]

        def is_served() -> bool:
            wanted = {TopicPartition(name, number): latest for number in range(partitions)}
            try:
                for offset in admin.list_offsets(wanted, request_timeout=5).values():
                    offset.result()
            except KafkaException:
                return False
            return True

        _wait(lambda: name in admin.list_topics(timeout=30).topics and is_served(), f'create topic "{name}"')
        return name

    def delete_topic(self, name: str) -> None:
        admin = self._admin()
        admin.delete_topics([name], request_timeout=30)[name].result()
        _wait(lambda: name not in admin.list_topics(timeout=30).topics, f'delete topic "{name}"')

    def tool(self, main_class: str, *args: str) -> list[str]:
        """The command for one of Kafka's tools, such as `org.apache.kafka.tools.consumer.ConsoleConsumer`."""
        return [*_java(QUICK_START), main_class, *args]

    def start(self) -> Self:
        super().start()
        if self._security:
            self._security.restrict_reader(self._admin())
        return self

    def _prepare(self) -> Process:
        data, properties = self.directory / "data", self.directory / "server.properties"
        listeners = {"PLAINTEXT": ("PLAINTEXT", self.port), "CONTROLLER": ("PLAINTEXT", self._controller_port)}
        if self.advertised_port:
            listeners["PROXIED"] = ("PLAINTEXT", self.proxied_port)
        if self._security:
            listeners |= self._security.listeners()
        ports = {name: port for name, (_, port) in listeners.items()}
        advertised = ports | ({"PROXIED": self.advertised_port} if self.advertised_port else {})
        settings = {
            **_SETTINGS,
            "log.dirs": data,
            "controller.quorum.voters": f"1@{HOST}:{self._controller_port}",
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
            "advertised.listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in advertised.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, (kind, _) in listeners.items()),
            **(self._security.prepare(self.directory) if self._security else {}),
            **self.settings,
        }
        properties.write_text("".join(f"{name}={_escaped(value)}\n" for name, value in settings.items()), "ascii")
        if not (data / "meta.properties").exists():
            users = self._security.format_options() if self._security else []
            options = [*users, *(f"--feature={name}={level}" for name, level in self.features.items())]
            run(self.tool("kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(properties), *options))
        return Process([*_java(self._java_options), "kafka.Kafka", properties], cwd=self.directory, log=self.log)

    def _is_ready(self) -> bool:
        from confluent_kafka import KafkaException

        try:
            return is_listening(self.port) and bool(self._admin().list_topics(timeout=2).brokers)
        except KafkaException:
            return False

    def _admin(self) -> "AdminClient":
        from confluent_kafka.admin import AdminClient

        return AdminClient({"bootstrap.servers": self.url, "log_level": 0})


def _java(options: Sequence[str]) -> list[str]:
    logging = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true"]
    return [str(maven.java()), *options, *logging, "-cp", maven.classpath("kafka", _ARTIFACTS)]


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _escaped(value: object) -> str:
    """A value as Java's properties files spell it."""
    return json.dumps(_text(value))[1:-1]


def _wait(condition: Callable[[], bool], action: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise ServerError(f"Kafka did not {action} in 60 s")
        time.sleep(0.03)
