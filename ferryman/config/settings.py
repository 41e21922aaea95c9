"""A deployment's settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ferryman.config.declaration import Code, Count, Declaration, Seconds
from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.events import Event
from ferryman.config.monitoring import Limits, Retention
from ferryman.config.sources import names
from ferryman.errors import FerrymanError, suggestion
from ferryman.transports.kafka import Kafka
from ferryman.transports.protocol import Broker, Subscription, Topology

StageName = Literal["serialize", "publish", "dedupe", "load", "deserialize", "jobs"]
DEFAULT_WORKERS = {"serialize": 2, "publish": 4, "dedupe": 1, "load": 1, "deserialize": 2, "jobs": 2}


@dataclass(frozen=True)
class Settings(Declaration):
    name: str
    _: KW_ONLY
    brokers: Mapping[str, Broker] = field(default_factory=lambda: {"main": Kafka.from_env()})
    producers: Sequence[Producer] = ()
    consumers: Sequence[Consumer] = ()
    events: Sequence[Event] = ()
    flows: str | Path | None = None
    """The folder of the flows' YAML files."""
    flow_vars: Mapping[str, Any] = field(default_factory=dict, repr=False)
    job_timeout: Seconds = 600
    """For one call of an event's handler or a flow's step."""
    pools: Mapping[str, Count] = field(default_factory=dict)
    """The most workers of a pool of jobs. By default, as many as `workers` gives the jobs stage."""
    interval: Seconds = 1.0
    workers: Mapping[StageName, Count] = field(default_factory=dict)
    """The most workers of a stage, across all processes. For `load`, the most readers of each consumer."""
    handler_timeout: Seconds = 60
    max_body: Count = 16 * 2**20
    max_connections: Count = 16
    """The most database connections of all the worker processes and the console together."""
    setup: Code | None = None
    """Called once in each process, before any of the deployment's functions is imported."""
    retention: Retention = field(default_factory=Retention)
    limits: Limits = field(default_factory=lambda: Limits(oldest=300, failures=0))
    alerts: Sequence[str] = field(default_factory=lambda: os.environ.get("FERRYMAN_ALERTS", "").split(), repr=False)
    """Apprise URLs."""
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    database_url: str | None = field(default=None, repr=False)
    redis_url: str | None = field(default=None, repr=False)
    formerly: str | Sequence[str] = ()
    """The deployment's earlier name, or several with the oldest first. Default topics and groups keep the oldest."""

    @property
    def former_names(self) -> tuple[str, ...]:
        return names(self.formerly)

    def current_name(self, kind: str, name: str) -> str:
        """Return what the producer or consumer that was called `name` is called now."""
        return next((it.name for it in self.endpoints[kind].values() if name in it.former_names), name)

    def default_name(self, endpoint: Endpoint) -> str:
        """Return the endpoint's topic or group if it names none. A rename leaves it as it was."""
        return f"{(*self.former_names, self.name)[0]}.{endpoint.first_name}"

    @cached_property
    def endpoints(self) -> Mapping[str, Mapping[str, Endpoint]]:
        """By kind and name. Each broker that has a consumer also has a producer for `message.reply`."""
        brokers = dict.fromkeys(self.broker_name(consumer) for consumer in self.consumers)
        replies = [Producer(replies_name(broker), broker=broker) for broker in brokers]
        return {
            "producer": {producer.name: producer for producer in (*self.producers, *replies)},
            "consumer": {consumer.name: consumer for consumer in self.consumers},
        }

    def endpoint(self, kind: str, name: str) -> Endpoint:
        known = self.endpoints[kind]
        if name not in known:
            raise FerrymanError(f'the settings have no {kind} "{name}"{suggestion(name, known)}')
        return known[name]

    def producer(self, name: str) -> Producer:
        producer = self.endpoint("producer", name)
        assert isinstance(producer, Producer)
        return producer

    def consumer(self, name: str) -> Consumer:
        consumer = self.endpoint("consumer", name)
        assert isinstance(consumer, Consumer)
        return consumer

    def broker_name(self, endpoint: Endpoint) -> str:
        return endpoint.broker or next(iter(self.brokers))

    def broker_of(self, endpoint: Endpoint) -> Broker:
        return self.brokers[self.broker_name(endpoint)]

    def topic_of(self, producer: Producer) -> str:
        """Where a message goes that names no topic of its own."""
        return producer.topic if isinstance(producer.topic, str) else self.default_name(producer)

    def subscription(self, consumer: Consumer) -> Subscription:
        group = consumer.group or self.default_name(consumer)
        topics, exchanges = tuple(consumer.topics), tuple(consumer.exchanges)
        return Subscription(consumer.name, topics, group, consumer.start, consumer.queue, exchanges)

    def topology(self, broker: str) -> Topology:
        producers = [p for p in self.producers if self.broker_name(p) == broker and not p.routed]
        consumers = [c for c in self.consumers if self.broker_name(c) == broker]
        return Topology(tuple((p.name, self.topic_of(p)) for p in producers), tuple(map(self.subscription, consumers)))

    def suppressed_by(self, consumer: Consumer) -> list[str]:
        """The producers that it names, and those that would send its writes straight back to it."""
        broker, subscription = self.broker_of(consumer), self.subscription(consumer)
        topics = self.topology(self.broker_name(consumer)).topics
        return [*consumer.suppress, *(name for name, topic in topics if broker.delivers(topic, subscription))]

    def max_workers(self, stage: str) -> int:
        chosen: dict[str, int] = {str(name): count for name, count in self.workers.items()}
        return chosen.get(stage, DEFAULT_WORKERS[stage])

    @property
    def redis_address(self) -> str:
        url = self.redis_url or os.environ.get("REDIS_URL")
        if not url:
            raise FerrymanError("REDIS_URL is not set; set it to redis://host:port")
        if self.skips_redis_certificate:
            url += ("&" if "?" in url else "?") + "ssl_cert_reqs=none&ssl_check_hostname=false"
        return url

    @property
    def skips_redis_certificate(self) -> bool:
        """Whether Ferryman turns off the check of Redis's certificate, as Heroku's self-signed one needs.

        Any `ssl_` option in `REDIS_URL`, or an address given as `redis_url=`, leaves the choice to that address.
        """
        url = os.environ.get("REDIS_URL", "")
        return not self.redis_url and url.startswith("rediss://") and "ssl_" not in url.partition("?")[2]


def replies_name(broker: str) -> str:
    return f"{broker}.replies"
