"""Reading topics as a member of a group."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from ferryman.errors import Outage
from ferryman.transports.offsets import Partition, Position, Positions, Progress
from ferryman.transports.protocol import Record, Subscription

from .clients import MISSING, Trouble, close_consumer, create, offsets_at, reason
from .cluster import Cluster
from .config import Config
from .positions import commit_metadata, locate
from .records import records_of

# Seconds for which the topics are trusted to be the same ones: before records are returned, and while there are none.
_TRUST_BUSY, _TRUST_IDLE = 0.25, 2.0
_AHEAD_BYTES = 8 << 20
_TEMPORARY_ERRORS = (
    *MISSING,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._MAX_POLL_EXCEEDED,
)


class KafkaReader:
    """Reads each partition that the group assigns to it from the position in the subscription's `OffsetStore`.

    The group only shares the partitions out. The reader follows the stored positions wherever a replay, a skip or a
    restore moves them, and commits them to the group for Kafka's own tools to show.
    """

    def __init__(self, config: Config, subscription: Subscription) -> None:
        self._config, self._subscription = config, subscription
        self._positions: dict[Partition, Position] = {}
        """The assigned partitions, each with the position that was last known to be stored."""
        self._progress: dict[Partition, Progress] = {}
        """What has been returned since then."""
        self._waiting: list[Any] = []
        self._ends: dict[Partition, int] = {}
        """Where the client has met the end of a partition. It counts once the records before it are returned."""
        self._failed_commits: set[Partition] = set()
        self._held = self._closed = False
        self._failure: Exception | None = None
        self._trouble = Trouble(config)
        self._cluster: Cluster | None = Cluster(config)
        self._checked_at = 0.0
        settings = config.for_consumer(subscription.group)
        settings |= {"error_cb": self._trouble, "on_commit": self._committed, "enable.partition.eof": True}
        if subscription.reader_id and settings.get("group.protocol") != "consumer" and not self._cluster.built_in:
            # A reader that is closed in an outage cannot leave its group, and a new member would have to wait until
            # that one's session ran out. A static member takes its predecessor's partitions at once. The newer
            # protocol refuses an id that is still in use, so nothing would be gained there.
            settings.setdefault("group.instance.id", f"ferryman-{subscription.reader_id}")
        self._cooperative = "cooperative" in settings.get("partition.assignment.strategy", "cooperative")
        self._consumer: Any = create(Consumer, config, settings)
        try:
            with self._trouble.as_outage(self._consumer.poll):
                self._locate()
                topics = [config.prefix + topic for topic in subscription.topics]
                self._consumer.subscribe(topics, on_assign=self._on_assign, on_revoke=self._on_revoke)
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
            self._note_progress(records)
        return records

    def progress(self) -> list[Progress]:
        return list(self._progress.values())

    def acknowledge(self) -> None:
        progress, self._progress = self._progress, {}
        stored = self._subscription.offsets.acknowledge(list(progress.values()))
        for partition, it in progress.items():
            self._positions[partition] = it.position
        with self._guard():
            self._follow(stored)
            self._commit(progress)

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

    def close(self) -> None:
        if not self._closed:
            self._closed, self._cluster, self._waiting = True, None, []
            close_consumer(self._consumer, member=True)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Raise `Outage` for a client's error in the block, or the error that a callback has stored."""
        try:
            yield
        except KafkaException as error:
            cause = f"Kafka at {self._config.servers} cannot be read: {reason(error)}"
            self._failure = Outage(self._config.scrub(cause))
        if self._failure is not None:
            raise self._failure

    def _take(self, rows: int, timeout: float) -> None:
        """Fetch until `rows` messages wait. `consume` blocks until it has all it asks for, so only one is awaited."""
        if timeout:
            self._keep(self._consumer.consume(1, timeout))
        if len(self._waiting) < rows and sum(map(len, self._waiting)) < _AHEAD_BYTES:
            self._keep(self._consumer.consume(min(rows - len(self._waiting), 100_000), 0))

    def _keep(self, messages: Any) -> None:
        """Add fetched messages to those that wait, note partitions' ends, and raise any lasting error."""
        if self._failure is not None:
            raise self._failure
        sound = [message for message in messages if message.error() is None]
        if len(sound) < len(messages):
            for message in messages:
                if (error := message.error()) is None or error.code() in _TEMPORARY_ERRORS:
                    continue
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                self._ends[self._partition(message.topic(), message.partition())] = message.offset()
        self._waiting += sound

    def _note_progress(self, records: list[Record]) -> None:
        """Extend each partition's progress over the records, and over what lies between the last one and the end.

        Transaction markers and aborted records are never delivered. If the position stayed before them they would
        count as lag for good, and as lost once retention had removed them.
        """
        offsets: dict[tuple[str, Any], list[Any]] = {}
        for record in records:
            offsets.setdefault((record.topic, record.partition), []).append(record.offset)
        for key, its in offsets.items():
            if (partition := Partition(*key)) not in self._positions:
                # The partition was revoked while these were being taken from the client. Its new reader has them.
                records[:] = [record for record in records if (record.topic, record.partition) != key]
                continue
            progress = self._progress_of(partition)
            for offset in its:
                if offset > progress.end:
                    self._note_jump(progress, offset)
                progress.end = offset + 1
            if self._ends.get(partition, 0) <= progress.end:
                self._ends.pop(partition, None)
        if not self._waiting:
            ends, self._ends = self._ends, {}
            for partition, end in ends.items():
                if partition in self._positions and end != self._next_offset(partition):
                    progress = self._progress_of(partition)
                    self._note_jump(progress, end)
                    progress.end = end

    def _note_jump(self, progress: Progress, offset: int) -> None:
        """Record a gap if the offsets that were passed over, up to `offset`, lie before the start of the log.

        Compaction and transactions also leave offsets with no record, but those lie inside the log.
        """
        assert self._cluster is not None
        place = self._on_cluster(progress.partition)
        # Every fetch tells the client where the log starts.
        first, _ = self._consumer.get_watermark_offsets(place, cached=True)
        if first < 0:
            first = offsets_at(self._consumer, place.topic, [place.partition], OFFSET_BEGINNING)[place.partition]
        removed = range(progress.end, min(first, offset))
        if removed and self._cluster.topic_settings(place.topic).get("cleanup.policy") != "compact":
            progress.removed.append(removed)

    def _progress_of(self, partition: Partition) -> Progress:
        start = self._positions[partition]
        return self._progress.setdefault(partition, Progress(partition, start, start.offset))

    def _next_offset(self, partition: Partition) -> int:
        return self._progress[partition].end if partition in self._progress else self._positions[partition].offset

    def _keep_up(self, trust: float) -> None:
        """Notice a broker that has gone, a recreated topic and a moved position, and repeat the commits that failed."""
        if time.monotonic() - self._checked_at < trust:
            return
        self._follow(self._locate(reading=True))
        failed, self._failed_commits = self._failed_commits, set()
        self._commit(failed)

    def _locate(self, *, reading: bool = False) -> Positions:
        assert self._cluster is not None
        positions = locate(self._consumer, self._cluster, self._config.prefix, self._subscription, reading=reading)
        self._checked_at = time.monotonic()
        return positions

    def _follow(self, stored: Positions) -> None:
        """Go to the stored position in each assigned partition where that is not what this reader left there."""
        if missing := self._positions.keys() - stored.keys():
            raise Outage(f'the position in topic "{min(missing).topic}" is no longer stored, so reading starts over')
        moved = {partition for partition, position in self._positions.items() if stored[partition] != position}
        if moved:
            self._forget(moved)
            for partition in moved:
                self._positions[partition] = stored[partition]
                self._consumer.seek(self._on_cluster(partition, stored[partition].offset))
            self._commit(moved)

    def _on_assign(self, consumer: Any, assigned: list[TopicPartition]) -> None:
        if self._closed:
            return
        partitions = [self._partition(it.topic, it.partition) for it in assigned]
        try:
            with self._trouble.as_outage(lambda _: None):
                stored = self._locate()
            if unknown := set(partitions) - stored.keys():
                raise Outage(f'the brokers do not agree yet on the partitions of topic "{min(unknown).topic}"')
        except Exception as error:
            # An exception must not leave a callback, or the rebalance stays unanswered. The call in progress raises.
            self._failure = error
            return
        self._positions |= {partition: stored[partition] for partition in partitions}
        starts = [self._on_cluster(partition, stored[partition].offset) for partition in partitions]
        (consumer.incremental_assign if self._cooperative else consumer.assign)(starts)
        (consumer.pause if self._held else consumer.resume)(starts)
        self._commit(partitions)

    def _on_revoke(self, _: Any, revoked: list[TopicPartition]) -> None:
        partitions = {self._partition(it.topic, it.partition) for it in revoked}
        self._forget(partitions)
        for partition in partitions:
            self._positions.pop(partition, None)

    def _forget(self, partitions: set[Partition]) -> None:
        self._waiting[:] = [it for it in self._waiting if self._partition(it.topic(), it.partition()) not in partitions]
        for partition in partitions:
            self._progress.pop(partition, None)
            self._ends.pop(partition, None)

    def _commit(self, partitions: Iterable[Partition]) -> None:
        """Copy the positions to the group without waiting. Reading does not depend on the copy."""
        owner = self._subscription.offsets.owner
        offsets = [
            self._on_cluster(partition, position.offset, commit_metadata(position, owner))
            for partition in partitions
            if (position := self._positions.get(partition))
        ]
        if offsets:
            self._consumer.commit(offsets=offsets, asynchronous=True)

    def _committed(self, error: KafkaError | None, offsets: list[TopicPartition]) -> None:
        self._failed_commits.update(self._partition(it.topic, it.partition) for it in offsets if error or it.error)

    def _partition(self, topic: str, number: int) -> Partition:
        return Partition(topic.removeprefix(self._config.prefix), number)

    def _on_cluster(self, partition: Partition, *offset_and_metadata: Any) -> TopicPartition:
        return TopicPartition(self._config.prefix + partition.topic, partition.number, *offset_and_metadata)
