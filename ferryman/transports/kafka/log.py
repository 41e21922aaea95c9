"""Reading a topic outside any group."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from ferryman.errors import FerrymanError
from ferryman.transports.progress import SILENCE_SECONDS
from ferryman.transports.protocol import Record

from .clients import Trouble, close_consumer, create, offsets_at, partitions_of
from .cluster import Cluster
from .config import Config
from .records import records_of

_BATCH_ROWS = 64
"""Few enough for their headers to be freed before the garbage collector walks them, which costs as much as reading."""


class KafkaLog:
    """The `TopicLog` of a Kafka topic, which `replay` and `verify` read."""

    def __init__(self, config: Config, topic: str) -> None:
        self._config, self._topic = config, config.prefix + topic
        self._trouble = Trouble(config)
        # The client insists on a group's name, but never joins it or commits to it.
        own = {"error_cb": self._trouble, "enable.partition.eof": True, "fetch.wait.max.ms": 50}
        self._consumer: Any = create(Consumer, config, config.for_consumer("ferryman.log") | own)

    def bounds(self) -> dict[int, tuple[int, int]]:
        firsts, ends = self._offsets(OFFSET_BEGINNING), self._offsets(OFFSET_END)
        return {partition: (firsts.get(partition, 0), end) for partition, end in ends.items()}

    def offsets_at(self, time: datetime) -> dict[int, int]:
        ends = self._offsets(OFFSET_END)
        found = self._offsets(max(0, round(time.timestamp() * 1000)))
        return ends | {partition: offset for partition, offset in found.items() if offset >= 0}

    def read(self, start: dict[int, int], end: dict[int, int]) -> Iterator[list[Record]]:
        unfinished = {partition: end[partition] for partition, at in start.items() if at < end.get(partition, 0)}
        with self._trouble.as_outage(self._consumer.poll):
            places = {partition: TopicPartition(self._topic, partition, start[partition]) for partition in unfinished}
            self._consumer.assign(list(places.values()))
            heard_at = time.monotonic()
            while unfinished:
                messages = self._consumer.consume(_BATCH_ROWS, 0) or self._consumer.consume(1, 0.5)
                if not messages and time.monotonic() - heard_at > 2 * SILENCE_SECONDS:
                    raise self._trouble.outage(f'topic "{self._topic}" gave no more records')
                before = set(unfinished)
                wanted = [message for message in messages if self._wanted(message, unfinished)]
                if finished := before - unfinished.keys():
                    self._consumer.incremental_unassign([places[partition] for partition in finished])
                if wanted:
                    yield records_of(wanted, self._config.prefix)
                if messages:
                    heard_at = time.monotonic()

    def forgets(self) -> str | None:
        settings = Cluster(self._config).topic_settings(self._topic)
        if settings.get("cleanup.policy") == "compact" or not any(self._offsets(OFFSET_BEGINNING).values()):
            return None
        names = ("cleanup.policy", "retention.ms", "retention.bytes")
        policy = ", ".join(f"{name}={settings[name]}" for name in names if name in settings)
        return f'topic "{self._topic}" has dropped its oldest messages' + (f" ({policy})" if policy else "")

    def close(self) -> None:
        close_consumer(self._consumer)

    def _offsets(self, when: int) -> dict[int, int]:
        with self._trouble.as_outage(self._consumer.poll):
            partitions = partitions_of(self._consumer, self._topic)
            if partitions is None:
                raise FerrymanError(f'topic "{self._topic}" does not exist')
            return offsets_at(self._consumer, self._topic, partitions, when)

    @staticmethod
    def _wanted(message: Any, unfinished: dict[int, int]) -> bool:
        """Return whether a message is in the requested range, and remove a finished partition from `unfinished`.

        Compaction and transactions leave offsets with no record, so reaching a partition's end also finishes it.
        """
        partition = message.partition()
        if (error := message.error()) is not None:
            if error.code() == KafkaError._PARTITION_EOF:
                unfinished.pop(partition, None)
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise KafkaException(error)
            return False
        end = unfinished.get(partition, 0)
        if message.offset() >= end - 1:
            unfinished.pop(partition, None)
        return bool(message.offset() < end)
