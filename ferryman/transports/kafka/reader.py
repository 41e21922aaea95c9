"""Reading topics as a member of a group."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from ferryman.errors import Outage
from ferryman.transports.protocol import Record, Subscription

from .clients import MISSING, PATIENCE, Trouble, answered, close_consumer, create, offsets_at, partitions_of, reason
from .cluster import Cluster
from .config import Config
from .records import records_of

log = logging.getLogger("ferryman.kafka")

Place = tuple[str, int]
"""A topic, by its name on the cluster, and a partition."""

# Seconds for which the topics are trusted to be the same ones: before records are returned, and while there are none.
_TRUST_BUSY, _TRUST_IDLE = 0.25, 3.0
_AHEAD_BYTES = 8 << 20
_MENDS_ITSELF = (
    *MISSING,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._PARTITION_EOF,
    KafkaError._MAX_POLL_EXCEEDED,
)


class KafkaReader:
    """librdkafka would go on at its old offset in a topic that was deleted and made again, and skip the start of the
    new one. So the reader watches each topic's id, and commits the id with every offset.
    """

    def __init__(self, config: Config, subscription: Subscription) -> None:
        self._config = config
        self._topics = [config.prefix + topic for topic in subscription.topics]
        self._assigned: set[Place] = set()
        self._waiting: list[Any] = []
        self._returned: dict[Place, int] = {}
        self._stored: dict[Place, int] = {}
        self._failed_commits: set[Place] = set()
        self._first_offsets: dict[Place, int] = {}
        self._held = self._closed = False
        self._failure: str | None = None
        self._trouble = Trouble(config)
        self._cluster: Cluster | None = Cluster(config)
        self._ids = self._cluster.topic_ids(self._topics)
        self._checked_at = time.monotonic()
        settings = config.for_consumer(subscription.group)
        settings |= {"error_cb": self._trouble, "on_commit": self._committed}
        self._cooperative = "cooperative" in settings.get("partition.assignment.strategy", "cooperative")
        self._consumer: Any = create(Consumer, config, settings)
        try:
            with self._trouble.as_outage(self._consumer.poll):
                if subscription.start == "latest":
                    self._begin_at_end()
                self._consumer.subscribe(self._topics, on_assign=self._on_assign, on_revoke=self._on_revoke)
        except BaseException:
            self.close()
            raise

    def read(self, rows: int, size: int, timeout: float) -> list[Record]:
        with self._guard():
            if self._held:
                self._held = False
                self._consumer.resume(self._consumer.assignment())
            deadline = time.monotonic() + timeout
            self._take(rows, 0)
            while not self._waiting and (left := deadline - time.monotonic()) > 0:
                self._keep_up(_TRUST_IDLE)
                self._take(rows, min(left, 1))
            self._keep_up(_TRUST_BUSY if self._waiting else _TRUST_IDLE)
        count = 0
        for message in self._waiting[:rows]:
            size -= len(message)
            if size < 0 and count:
                break
            count += 1
        records = records_of(self._waiting[:count], self._config.prefix)
        del self._waiting[:count]
        for (topic, partition), offset in {(r.topic, r.partition): r.offset for r in records}.items():
            assert partition is not None and offset is not None
            self._returned[self._config.prefix + topic, partition] = offset + 1
        return records

    def acknowledge(self) -> None:
        returned, self._returned = self._returned, {}
        with self._guard():
            self._commit(returned)

    def hold(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        with self._guard():
            if not self._held:
                self._held = True
                self._consumer.pause(self._consumer.assignment())
            while True:
                left = deadline - time.monotonic()
                self._keep(self._consumer.consume(1, min(max(left, 0), 1)))
                self._keep_up(_TRUST_IDLE)
                if left <= 1:
                    return

    def rewind(self, topic: str, partition: int, offset: int) -> bool:
        place = (self._config.prefix + topic, partition)
        if place not in self._assigned:
            return False
        with self._guard():
            self._forget({place})
            self._consumer.seek(TopicPartition(*place, offset))
            self._stored[place] = offset
            answered(self._consumer.commit(offsets=[self._offset(place)], asynchronous=False))
        return True

    def close(self) -> None:
        if not self._closed:
            self._closed, self._cluster, self._waiting = True, None, []
            close_consumer(self._consumer, member=True)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            self._failure = self._config.scrub(f"Kafka at {self._config.servers} cannot be read: {reason(error)}")
        if self._failure is not None:
            raise Outage(self._failure)

    def _take(self, rows: int, timeout: float) -> None:
        """Top up to `rows`. `consume` waits until it has all that it was asked for, so only the first is awaited."""
        if timeout:
            self._keep(self._consumer.consume(1, timeout))
        if len(self._waiting) < rows and sum(map(len, self._waiting)) < _AHEAD_BYTES:
            self._keep(self._consumer.consume(min(rows - len(self._waiting), 100_000), 0))

    def _keep(self, messages: Any) -> None:
        if self._failure is not None:
            raise Outage(self._failure)
        sound = [message for message in messages if message.error() is None]
        if len(sound) < len(messages):
            for message in messages:
                error = message.error()
                if error is not None and error.code() not in _MENDS_ITSELF:
                    raise KafkaException(error)
        self._waiting += sound

    def _keep_up(self, trust: float) -> None:
        """Notice a broker that has gone and a topic that is new, and repeat the commits that failed."""
        if time.monotonic() - self._checked_at < trust:
            return
        self._check_topics()
        failed, self._failed_commits = self._failed_commits, set()
        self._commit({place: self._stored[place] for place in failed if place in self._stored})

    def _check_topics(self) -> None:
        assert self._cluster is not None
        ids = self._cluster.topic_ids(self._topics)
        self._checked_at = time.monotonic()
        recreated = {topic for topic, now in ids.items() if self._ids.get(topic, now) != now}
        self._ids |= ids
        for topic in recreated:
            log.warning('topic "%s" was deleted and made again, so it is read from its start', topic)
            self._first_offsets = {place: at for place, at in self._first_offsets.items() if place[0] != topic}
            places = {place for place in self._assigned if place[0] == topic}
            self._forget(places)
            self._commit(dict.fromkeys(places, 0))
            for place in places:
                self._consumer.seek(TopicPartition(*place, OFFSET_BEGINNING))

    def _begin_at_end(self) -> None:
        """Note the end of each topic that the group has never read. What appears later is read from its start."""
        for topic in self._topics:
            if partitions := partitions_of(self._consumer, topic):
                places = [TopicPartition(topic, partition) for partition in partitions]
                if all(place.offset < 0 for place in answered(self._consumer.committed(places, timeout=PATIENCE))):
                    ends = offsets_at(self._consumer, topic, partitions, OFFSET_END)
                    self._first_offsets |= {(topic, partition): end for partition, end in ends.items()}

    def _on_assign(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        if self._closed:
            return
        starts: dict[Place, int] = {}
        try:
            self._check_topics()
            for committed in answered(consumer.committed(partitions, timeout=PATIENCE)) if partitions else ():
                place = (committed.topic, committed.partition)
                first = self._first_offsets.pop(place, None)
                mark = self._mark(committed.topic)
                if committed.offset < 0 and first is not None:
                    starts[place] = first
                elif mark and (committed.metadata or "").startswith("topic-id:") and committed.metadata != mark:
                    starts[place] = 0
        except (KafkaException, Outage) as error:
            # An exception must not leave a callback, or the rebalance stays unanswered. The call in progress raises.
            self._failure = str(error) if isinstance(error, Outage) else self._trouble.explain(reason(error))
            return
        for partition in partitions:
            self._assigned.add((partition.topic, partition.partition))
            partition.offset = starts.get((partition.topic, partition.partition), partition.offset)
        (consumer.incremental_assign if self._cooperative else consumer.assign)(partitions)
        (consumer.pause if self._held else consumer.resume)(partitions)
        self._commit(starts)

    def _on_revoke(self, _: Any, partitions: list[TopicPartition]) -> None:
        places = {(partition.topic, partition.partition) for partition in partitions}
        self._assigned -= places
        self._forget(places)

    def _forget(self, places: set[Place]) -> None:
        self._waiting[:] = [
            message for message in self._waiting if (message.topic(), message.partition()) not in places
        ]
        for place in places:
            self._returned.pop(place, None)
            self._stored.pop(place, None)

    def _commit(self, offsets: dict[Place, int]) -> None:
        """Without waiting: a commit that fails only means that stored records may be delivered again."""
        if owned := {place: offset for place, offset in offsets.items() if place in self._assigned}:
            self._stored |= owned
            self._consumer.commit(offsets=[self._offset(place) for place in owned], asynchronous=True)

    def _committed(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        self._failed_commits.update((p.topic, p.partition) for p in partitions if error or p.error)

    def _offset(self, place: Place) -> TopicPartition:
        return TopicPartition(*place, self._stored[place], self._mark(place[0]))

    def _mark(self, topic: str) -> str:
        return f"topic-id:{self._ids[topic]}" if topic in self._ids else ""
