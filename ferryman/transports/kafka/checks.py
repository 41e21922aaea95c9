"""Checking a cluster for missing topics and rights, and measuring a consumer's lag."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from ferryman.errors import Outage, suggestion
from ferryman.findings import Finding
from ferryman.transports.offsets import MemoryOffsets, Partition, Positions
from ferryman.transports.protocol import Subscription, Topology

from .clients import LoginRefused, Trouble, close_consumer, committed, create, offsets_at, partitions_of
from .cluster import Cluster
from .config import TOPIC_NAME, TOPIC_RULE, Config
from .log import KafkaLog
from .positions import locate

_COUNTED_OFFSETS, _COUNTING_SECONDS = 1000, 1.0


def positions(config: Config, subscription: Subscription) -> Positions:
    """Store a starting position for each partition that has none, without joining the group, and return them all."""
    with _non_member(config, subscription.group) as consumer:
        return locate(consumer, Cluster(config), config.prefix, subscription)


def lag(config: Config, subscription: Subscription) -> int:
    """Return how many messages lie between the subscription's positions and the ends of its topics."""
    copy = MemoryOffsets(subscription.offsets.positions(), subscription.offsets.owner)
    waiting = 0
    with _non_member(config, subscription.group) as consumer:
        reached = locate(consumer, Cluster(config), config.prefix, replace(subscription, offsets=copy))
        for topic in subscription.topics:
            if not (numbers := partitions_of(consumer, config.prefix + topic)):
                continue
            starts = offsets_at(consumer, config.prefix + topic, numbers, OFFSET_BEGINNING)
            ends = offsets_at(consumer, config.prefix + topic, numbers, OFFSET_END)
            for number in numbers:
                position = reached.get(Partition(topic, number))
                if position and starts[number] <= position.offset <= ends[number]:
                    starts[number] = position.offset
            waiting += _count(config, topic, starts, ends)
    return waiting


def _count(config: Config, topic: str, starts: dict[int, int], ends: dict[int, int]) -> int:
    """Return the number of messages between the offsets, or the number of offsets if they are too many to read.

    Only reading tells a message from a transaction's marker, an aborted record or an offset emptied by compaction.
    """
    offsets = sum(ends.values()) - sum(starts.values())
    if not 0 < offsets <= _COUNTED_OFFSETS:
        return offsets
    messages, deadline = 0, None
    with closing(KafkaLog(config, topic)) as log:
        for records in log.read(starts, ends):
            messages += len(records)
            deadline = deadline or time.monotonic() + _COUNTING_SECONDS
            if time.monotonic() > deadline:
                return offsets
    return messages


def check(config: Config, location: str, topology: Topology) -> list[Finding]:
    """Return what is wrong with the cluster's connection, topics and groups, for `ferryman check`."""
    create(Producer, config, config.for_producer(0))
    try:
        cluster = Cluster(config)
        findings = [] if cluster.built_in else list(_topics(config, cluster, topology))
        for subscription in topology.subscriptions:
            findings += _group(config, subscription)
    except Outage as outage:
        login = isinstance(outage, LoginRefused)
        fix = "check the user, password and mechanism" if login else "check the address and TLS, and that Kafka runs"
        return [Finding(location, str(outage), fix)]
    return findings


def topic_fault(config: Config, topic: str) -> str | None:
    """Return why the cluster would refuse every message for a topic: its name, its absence, or a missing right."""
    if not TOPIC_NAME.fullmatch(config.prefix + topic) or config.prefix + topic in (".", ".."):
        return TOPIC_RULE
    with suppress(Outage):
        cluster = Cluster(config)
        for it in () if cluster.built_in else _topics(config, cluster, Topology((("", topic),), ())):
            if it.severity == "error":
                return f"{it.cause}; {it.fix}"
    return None


def _topics(config: Config, cluster: Cluster, topology: Topology) -> Iterator[Finding]:
    """Yield a finding for each topic that does not exist, or that these credentials may not use."""
    uses = [(f'producer "{producer}"', topic, "WRITE") for producer, topic in topology.topics]
    uses += [(f'consumer "{s.consumer}"', topic, "READ") for s in topology.subscriptions for topic in s.topics]
    rights = cluster.rights(config.prefix + topic for _, topic, _ in uses)
    made_on_use = None in rights.values() and cluster.creates_topics()
    for location, topic, right in uses:
        name = config.prefix + topic
        create_it = f"create it (on Heroku: heroku kafka:topics:create {topic})" if config.prefix else "create it"
        granted = rights[name]
        if granted is None:
            cause = f'topic "{name}" does not exist{suggestion(name, cluster.topics)}'
            if right == "READ":
                yield Finding(location, cause, f"it is read once it exists, so {create_it}", "warning")
            elif made_on_use:
                yield Finding(location, cause, "the first message creates it with the broker's defaults", "warning")
            else:
                yield Finding(location, cause, create_it)
        elif not granted & {right, "ALL"}:
            fix = f"grant them {right.title()} on it" + ("" if granted else f", or if it is missing, {create_it}")
            yield Finding(location, f'these credentials may not {right.lower()} topic "{name}"', fix)


def _group(config: Config, subscription: Subscription) -> list[Finding]:
    """Return a finding if these credentials may not use the subscription's group."""
    places = [TopicPartition(config.prefix + topic, 0) for topic in subscription.topics]
    with _non_member(config, subscription.group) as consumer:
        try:
            committed(consumer, places)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                cause = f'these credentials may not use group "{config.prefix}{subscription.group}"'
                fix = f"grant them Read on it (on Heroku: heroku kafka:consumer-groups:create {subscription.group})"
                return [Finding(f'consumer "{subscription.consumer}"', cause, fix)]
            if error.args[0].code() < 0:  # the client's own errors; the broker's are about topics, reported apart
                raise
    return []


@contextmanager
def _non_member(config: Config, group: str) -> Iterator[Any]:
    """Yield a client that reads the group's offsets without joining it."""
    trouble = Trouble(config)
    consumer = create(Consumer, config, config.for_consumer(group) | {"error_cb": trouble})
    try:
        with trouble.as_outage(consumer.poll):
            yield consumer
    finally:
        close_consumer(consumer)
