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
    """Describes a deployment. The settings module assigns one to the name `FERRYMAN`.

    Args:
        name: This system's name. It is the messages' source, the prefix of default topics and groups, and the namespace
            in Redis.
        brokers: The brokers by name. By default there is one, `Kafka.from_env()`.
        producers: What the deployment sends.
        consumers: What it receives.
        events: The work that can be started by name, by a change or by a schedule.
        flows: The folder of the flows' YAML files.
        flow_vars: Values that every flow can refer to.
        job_timeout: The time limit of one call of an event's handler or a flow's step, in seconds.
        pools: The most workers of each pool of jobs. By default a pool has as many as `workers` gives the jobs stage.
        interval: The seconds between dispatches, and between the attempts of a send.
        workers: The most workers of each stage, across all processes. For `load` it counts for each consumer.
        handler_timeout: The time limit of one call of a handler or a serializer, in seconds.
        max_body: The size of the largest outgoing body, in bytes.
        max_connections: The most database connections of all the worker processes and the console together.
        setup: A function, or its dotted name, that each process calls once before it imports the deployment's code.
        retention: How long finished messages and jobs are kept.
        limits: When to alert about a producer or consumer that has no limits of its own.
        alerts: The Apprise URLs that alerts go to. By default they are read from `FERRYMAN_ALERTS`.
        log_format: Whether log lines are text or JSON.
        log_level: The least severe level that is logged.
        database_url: PostgreSQL's address. By default it is read from `DATABASE_URL`.
        redis_url: Redis's address. By default it is read from `REDIS_URL`.
        formerly: The deployment's earlier name, or several with the oldest first. Default topics and groups keep the
            oldest.
    """

    name: str
    _: KW_ONLY
    brokers: Mapping[str, Broker] = field(default_factory=lambda: {"main": Kafka.from_env()})
    producers: Sequence[Producer] = ()
    consumers: Sequence[Consumer] = ()
    events: Sequence[Event] = ()
    flows: str | Path | None = None
    flow_vars: Mapping[str, Any] = field(default_factory=dict, repr=False)
    job_timeout: Seconds = 600
    pools: Mapping[str, Count] = field(default_factory=dict)
    interval: Seconds = 1.0
    workers: Mapping[StageName, Count] = field(default_factory=dict)
    handler_timeout: Seconds = 60
    max_body: Count = 16 * 2**20
    max_connections: Count = 16
    setup: Code | None = None
    retention: Retention = field(default_factory=Retention)
    limits: Limits = field(default_factory=lambda: Limits(oldest=300, failures=0))
    alerts: Sequence[str] = field(default_factory=lambda: os.environ.get("FERRYMAN_ALERTS", "").split(), repr=False)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    database_url: str | None = field(default=None, repr=False)
    redis_url: str | None = field(default=None, repr=False)
    formerly: str | Sequence[str] = ()

    @property
    def former_names(self) -> tuple[str, ...]:
        """The deployment's earlier names, with the oldest first."""
        return names(self.formerly)

    def current_name(self, kind: str, name: str) -> str:
        """Return what the producer or consumer that was called `name` is called now."""
        return next((it.name for it in self.endpoints[kind].values() if name in it.former_names), name)

    def default_name(self, endpoint: Endpoint) -> str:
        """Return the endpoint's topic or group if it names none. A rename leaves it as it was."""
        return f"{(*self.former_names, self.name)[0]}.{endpoint.first_name}"

    @cached_property
    def endpoints(self) -> Mapping[str, Mapping[str, Endpoint]]:
        """The producers and consumers by kind and name. A broker with a consumer also has a producer for replies."""
        brokers = dict.fromkeys(self.broker_name(consumer) for consumer in self.consumers)
        replies = [Producer(replies_name(broker), broker=broker) for broker in brokers]
        return {
            "producer": {producer.name: producer for producer in (*self.producers, *replies)},
            "consumer": {consumer.name: consumer for consumer in self.consumers},
        }

    def endpoint(self, kind: str, name: str) -> Endpoint:
        """Return the producer or consumer of this kind and name, or raise `FerrymanError` with a suggestion."""
        known = self.endpoints[kind]
        if name not in known:
            raise FerrymanError(f'the settings have no {kind} "{name}"{suggestion(name, known)}')
        return known[name]

    def producer(self, name: str) -> Producer:
        """Return the producer of this name, or raise `FerrymanError`."""
        producer = self.endpoint("producer", name)
        assert isinstance(producer, Producer)
        return producer

    def consumer(self, name: str) -> Consumer:
        """Return the consumer of this name, or raise `FerrymanError`."""
        consumer = self.endpoint("consumer", name)
        assert isinstance(consumer, Consumer)
        return consumer

    def broker_name(self, endpoint: Endpoint) -> str:
        """Return the name of the endpoint's broker, which is the only one if it names none."""
        return endpoint.broker or next(iter(self.brokers))

    def broker_of(self, endpoint: Endpoint) -> Broker:
        """Return the broker that the endpoint sends to or reads from."""
        return self.brokers[self.broker_name(endpoint)]

    def topic_of(self, producer: Producer) -> str:
        """Return the topic of the producer's messages that name none of their own."""
        return producer.topic if isinstance(producer.topic, str) else self.default_name(producer)

    def subscription(self, consumer: Consumer) -> Subscription:
        """Return what the consumer asks of its broker."""
        group = consumer.group or self.default_name(consumer)
        topics, exchanges = tuple(consumer.topics), tuple(consumer.exchanges)
        return Subscription(consumer.name, topics, group, consumer.start, consumer.queue, exchanges)

    def topology(self, broker: str) -> Topology:
        """Return the topics and subscriptions that the broker of this name must have. Routed topics are left out."""
        producers = [p for p in self.producers if self.broker_name(p) == broker and not p.routed]
        consumers = [c for c in self.consumers if self.broker_name(c) == broker]
        return Topology(tuple((p.name, self.topic_of(p)) for p in producers), tuple(map(self.subscription, consumers)))

    def suppressed_by(self, consumer: Consumer) -> list[str]:
        """Return the producers that the consumer suppresses: those it names, and those that would echo to it."""
        broker, subscription = self.broker_of(consumer), self.subscription(consumer)
        topics = self.topology(self.broker_name(consumer)).topics
        return [*consumer.suppress, *(name for name, topic in topics if broker.delivers(topic, subscription))]

    def max_workers(self, stage: str) -> int:
        """Return the most workers of a stage, unless an operator has changed that."""
        chosen: dict[str, int] = {str(name): count for name, count in self.workers.items()}
        return chosen.get(stage, DEFAULT_WORKERS[stage])

    @property
    def redis_address(self) -> str:
        """Redis's URL, with the TLS options that it needs."""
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
    """Return the name of the producer that sends `message.reply` through the broker of this name."""
    return f"{broker}.replies"
