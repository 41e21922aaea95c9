"""The `Kafka` class, with which the settings declare a cluster."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.transports.offsets import Positions
from ferryman.transports.protocol import Broker, Reader, Sender, Subscription, TopicLog, Topology
from ferryman.transports.schema_registry import SchemaRegistry

from .config import Config, accept, address, certificates_from_environment, for_display


class Kafka(Broker):
    """A Kafka cluster. Without an address, `KAFKA_URL` and Heroku's other variables are read when first needed.

    Args:
        url: The bootstrap servers, as `host:port[,host:port]`.
        config: Any of librdkafka's settings, by their dotted names.
        prefix: It goes before every topic and group on the cluster, and never shows inside Ferryman.
        schema_registry: The address of a schema registry, or a mapping with `url` and the other settings of
            confluent-kafka's `SchemaRegistryClient`. By default `SCHEMA_REGISTRY_URL` is read when first needed.
        **settings: More of librdkafka's settings, with underscores for dots.
    """

    def __init__(
        self,
        url: str | None = None,
        config: Mapping[str, Any] | None = None,
        *,
        prefix: str | None = None,
        schema_registry: str | Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(url, str | None):
            raise FerrymanError('Kafka: the first argument is the address, "host:port"; pass settings as config={...}')
        self._settings = ({} if url is None else address(url)) | accept(config or {}, settings)
        self._prefix, self._registry_settings = prefix, schema_registry
        SchemaRegistry(schema_registry)  # refuses a wrong argument now

    @classmethod
    def from_env(cls, config: Mapping[str, Any] | None = None, *, prefix: str | None = None, **settings: Any) -> Self:
        """Return the cluster that `KAFKA_URL` names. The variable is read when it is first needed.

        Args:
            config: Any of librdkafka's settings, by their dotted names.
            prefix: What goes before every topic and group on the cluster. By default `KAFKA_PREFIX`.
            **settings: More of librdkafka's settings, with underscores for dots.
        """
        return cls(None, config, prefix=prefix, **settings)

    def __repr__(self) -> str:
        return f"Kafka({self.describe()!r})"

    def describe(self) -> dict[str, str]:
        try:
            config = self._config()
        except FerrymanError:
            config = Config({"bootstrap.servers": "$KAFKA_URL"} | self._settings, self._prefix or "")
        shown = for_display(config.settings) | ({"prefix": config.prefix} if config.prefix else {})
        return {"kind": "Kafka"} | shown | SchemaRegistry(self._registry_settings).describe()

    @cached_property
    def schema_registry(self) -> SchemaRegistry:
        from_environment = "" if "bootstrap.servers" in self._settings else os.environ.get("KAFKA_PREFIX", "")
        return SchemaRegistry(self._registry_settings, from_environment if self._prefix is None else self._prefix)

    def sender(self, source: str, max_body: int) -> Sender:
        from .sender import KafkaSender

        return KafkaSender(self._config(), source, max_body)

    def reader(self, subscription: Subscription) -> Reader:
        from .reader import KafkaReader

        return KafkaReader(self._config(), subscription)

    def log(self, topic: str) -> TopicLog:
        from .log import KafkaLog

        return KafkaLog(self._config(), topic)

    def lag(self, subscription: Subscription) -> int:
        from .checks import lag

        return lag(self._config(), subscription)

    def locate(self, subscription: Subscription) -> Positions:
        from .checks import positions

        return positions(self._config(), subscription)

    def check(self, name: str, topology: Topology) -> list[Finding]:
        from .checks import check

        try:
            return check(self._config(), f'broker "{name}"', topology)
        except FerrymanError as error:
            return [Finding(f'broker "{name}"', str(error))]

    def topic_fault(self, topic: str) -> str | None:
        from .checks import topic_fault

        return topic_fault(self._config(), topic)

    def _config(self) -> Config:
        """Return the settings, completed from the environment if they have no address."""
        if "bootstrap.servers" in self._settings:
            return Config(self._settings, self._prefix or "")
        url = os.environ.get("KAFKA_URL")
        if not url:
            raise FerrymanError('Kafka has no address: set KAFKA_URL to host:port, or write Kafka("host:port")')
        settings = address(url)
        if str((settings | self._settings).get("security.protocol")).lower().endswith("ssl"):
            settings |= certificates_from_environment()
        prefix = os.environ.get("KAFKA_PREFIX", "") if self._prefix is None else self._prefix
        return Config(settings | self._settings, prefix)
