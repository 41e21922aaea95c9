"""Asking Kafka, on connections apart from a producer's, whether topics can be written."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec  # type: ignore[attr-defined]

from ferryman.errors import Outage
from ferryman.transports.progress import SILENCE_SECONDS

from .clients import create, reason
from .config import Config


class LeaderProbe:
    """Checks the leaders of a topic's partitions. It connects when it is first used.

    A quota mutes only the connection that exceeded it, and a large request delays only its own connection. So this
    probe is answered while the producer hears nothing.

    Args:
        config: The cluster's settings.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._admin: Any = None

    def require_writable(self, topics: Iterable[str]) -> None:
        """Raise `Outage` unless each partition has a leader that answers, and enough in-sync replicas.

        Args:
            topics: Their names on the cluster, with the prefix.
        """
        if self._admin is None:
            self._admin = create(AdminClient, self._config, self._config.for_admin())
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        try:
            self._admin.poll(0)
            wanted = {TopicPartition(topic, number): latest for topic in topics for number in self._partitions(topic)}
            # Any broker answers for metadata, but only its leader knows a partition's offsets.
            for answer in self._admin.list_offsets(wanted, request_timeout=SILENCE_SECONDS).values():
                answer.result()
        except KafkaException as error:
            raise Outage(reason(error)) from None

    def _partitions(self, topic: str) -> list[int]:
        found = self._admin.list_topics(topic, timeout=SILENCE_SECONDS).topics[topic]
        if found.error is not None:
            raise Outage(f'topic "{topic}": {found.error.str()}')
        partitions = found.partitions.values()
        if leaderless := [partition.id for partition in partitions if partition.leader < 0]:
            raise Outage(f'partition {leaderless[0]} of topic "{topic}" has no leader')
        in_sync = [len(partition.isrs) for partition in partitions if len(partition.isrs) < len(partition.replicas)]
        if in_sync and min(in_sync) < (needed := self._replicas_needed(topic)):
            raise Outage(f'topic "{topic}" has too few in-sync replicas: {min(in_sync)}, and it needs {needed}')
        return list(found.partitions)

    def _replicas_needed(self, topic: str) -> int:
        """Return the topic's `min.insync.replicas`, or 1 if these credentials may not read it."""
        resource = ConfigResource("topic", topic)
        try:
            settings = self._admin.describe_configs([resource], request_timeout=SILENCE_SECONDS)[resource].result()
        except KafkaException:
            return 1
        return int(settings["min.insync.replicas"].value) if "min.insync.replicas" in settings else 1
