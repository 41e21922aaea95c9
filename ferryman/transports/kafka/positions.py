"""Deciding where to begin in a partition for which the consumer has no usable position."""

import logging
from dataclasses import dataclass
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, TopicPartition

from ferryman.transports.offsets import Partition, Position, Positions
from ferryman.transports.protocol import Subscription

from .clients import committed, offsets_at
from .cluster import NO_TOPIC_ID, Cluster, Topic

log = logging.getLogger("ferryman.kafka")

_NOT_CREATED = Position("not created", 0)
"""Stored for a topic that does not exist yet, so that all of it is read even under `start="latest"`."""


@dataclass(frozen=True)
class Commit:
    """A group's committed offset, with what a Ferryman wrote in its metadata."""

    offset: int
    topic_id: str | None = None
    owner: str | None = None
    first_offset: int = 0

    @classmethod
    def of(cls, place: TopicPartition) -> Self:
        """Read a committed offset. Metadata that another program wrote is ignored."""
        match (place.metadata or "").split(":"):
            case ["ferryman", topic_id, owner, first] if first.isdecimal():
                return cls(place.offset, topic_id, owner or None, int(first))
            case ["topic-id", topic_id]:  # as written before schema 9
                return cls(place.offset, topic_id)
        return cls(place.offset)


def commit_metadata(position: Position, owner: str) -> str:
    """Return the text that is committed with an offset, and that `Commit.of` reads."""
    return f"ferryman:{position.topic_id}:{owner}:{position.first_offset}"


def locate(
    client: Any, cluster: Cluster, prefix: str, subscription: Subscription, *, reading: bool = False
) -> Positions:
    """Give each partition of the subscription a position in the topic as it is now, and return all positions.

    `client` is a consumer with the subscription's group. It need not be a member. `reading` says that it is in the
    middle of reading, so that a topic with no id is taken to be the same one still.
    """
    # Positions are read before topics, so a position that is newer than our view of its topic is never replaced.
    stored = subscription.offsets.positions()
    starts: dict[Partition, Position] = {}
    for name, topic in cluster.describe(prefix + name for name in subscription.topics).items():
        own_name = name.removeprefix(prefix)
        known = {it.number: position for it, position in stored.items() if it.topic == own_name}
        if topic is None:
            found = {} if known else {0: _NOT_CREATED}
        else:
            usable = {number for number, it in known.items() if it.topic_id == topic.id}
            if topic.id == NO_TOPIC_ID and not reading:
                usable = set()
            numbers = [number for number in range(topic.partitions) if number not in usable]
            found = _starts(client, name, topic, numbers, known, subscription) if numbers else {}
        starts |= {Partition(own_name, number): it for number, it in found.items() if it != known.get(number)}
    return subscription.offsets.begin(starts, stored) if starts else stored


def _starts(
    client: Any, name: str, topic: Topic, numbers: list[int], known: dict[int, Position], subscription: Subscription
) -> dict[int, Position]:
    """Return a position for each of the partitions `numbers` of one topic. `known` holds its stored positions."""
    current = {number for number, it in known.items() if it.topic_id == topic.id}
    answers = committed(client, [TopicPartition(name, number) for number in numbers])
    commits = {it.partition: Commit.of(it) for it in answers if it.offset >= 0}
    firsts, ends = (offsets_at(client, name, numbers, when) for when in (OFFSET_BEGINNING, OFFSET_END))
    replaced = not current and any(it.topic_id for it in known.values())
    if replaced and _NOT_CREATED not in known.values():
        log.warning('topic "%s" is not the one that was read before under that name, so it is read anew', name)

    def start(number: int) -> int:
        old, commit = known.get(number), commits.get(number)
        if commit and commit.topic_id not in (None, topic.id):
            return 0  # it was committed for an earlier topic of this name
        if old and old.topic_id in (None, topic.id):
            # No id tells whether this is still the same topic. Kafka deletes a group's offsets with their topic.
            if commit:
                return min(old.offset, commit.offset) if old.topic_id is None else old.offset
            if old.offset > ends[number]:
                return 0
            return old.offset if subscription.start == "latest" else min(old.offset, firsts[number])
        if current:
            return 0  # the partition was added after reading began
        if commit:
            # An offset that this consumer committed, and has no record of, was lost from the database by a restore.
            return commit.first_offset if commit.owner == subscription.offsets.owner else commit.offset
        if replaced:
            return 0
        return ends[number] if subscription.start == "latest" and not known and not commits else firsts[number]

    offsets = {number: start(number) for number in numbers}
    return {
        number: Position(topic.id, offset, offset)
        for number, offset in offsets.items()
        if number not in current or offset != known[number].offset
    }
