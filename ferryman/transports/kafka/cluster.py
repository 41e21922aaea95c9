"""Reading topics' ids, settings and access rights through Kafka's administrative API."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]

from ferryman.transports.progress import SILENCE_SECONDS

from .clients import MISSING, Trouble, create
from .config import Config

NO_TOPIC_ID = "A" * 22
"""The id of every topic before Kafka 2.8."""


class Topic(NamedTuple):
    """A topic's id, which changes when it is deleted and made again, and its number of partitions."""

    id: str
    partitions: int


class Cluster:
    """An administrative client that connects when it is made. Calls raise `Outage` if the cluster does not answer."""

    def __init__(self, config: Config) -> None:
        self._trouble = Trouble(config)
        self._admin: Any = create(AdminClient, config, config.for_admin() | {"error_cb": self._trouble})
        metadata = self._metadata()
        self.topics: set[str] = set(metadata.topics)
        """The topics that these credentials could see when the connection was made."""
        self._broker = str(min(metadata.brokers))
        self.built_in = metadata.controller_id not in metadata.brokers and "mock" in str(metadata.cluster_id)
        """Whether this is librdkafka's mock cluster, which answers no administrative call."""

    def describe(self, topics: Iterable[str]) -> dict[str, Topic | None]:
        """Look up each of the topics. One that does not exist is None, and one that may not be seen is left out."""
        if self.built_in:
            # It has no topic ids, but its topics last exactly as long as it does.
            metadata = self._metadata()
            cluster_id = f"{metadata.cluster_id}-{metadata.brokers[min(metadata.brokers)].port}"
            sizes = {name: len(topic.partitions) for name, topic in metadata.topics.items()}
            return {name: Topic(cluster_id, sizes[name]) if name in sizes else None for name in topics}
        return {
            name: None if found is None else Topic(str(found.topic_id), len(found.partitions))
            for name, (found, code) in self._describe(topics).items()
            if found is not None or code in MISSING
        }

    def rights(self, topics: Iterable[str]) -> dict[str, set[str] | None]:
        """Return what these credentials may do with each topic, such as READ or WRITE, or None if it is missing."""
        rights: dict[str, set[str] | None] = {}
        for topic, (description, code) in self._describe(topics, include_authorized_operations=True).items():
            if description is None:
                rights[topic] = None if code in MISSING else set()
            elif description.authorized_operations is None:
                rights[topic] = {"READ", "WRITE"}
            else:
                rights[topic] = {operation.name for operation in description.authorized_operations}
        return rights

    def topic_settings(self, topic: str) -> dict[str, str]:
        """Return a topic's configuration. It is empty if these credentials may not read it."""
        return self._settings(ConfigResource("topic", topic))

    def creates_topics(self) -> bool:
        """Return whether the cluster creates a topic when it is first written to."""
        settings = self._settings(ConfigResource("broker", self._broker))
        return self.built_in or settings.get("auto.create.topics.enable") == "true"

    def _settings(self, resource: ConfigResource) -> dict[str, str]:
        if self.built_in:
            return {}
        with self._trouble.as_outage(self._admin.poll):
            try:
                entries = self._admin.describe_configs([resource], request_timeout=SILENCE_SECONDS)[resource].result()
            except KafkaException as error:
                if error.args[0].code() < 0:  # the client's own errors; the broker's are positive
                    raise
                return {}
        return {name: entry.value for name, entry in entries.items()}

    def _describe(self, topics: Iterable[str], **options: bool) -> dict[str, tuple[Any, int]]:
        names = sorted(set(topics))
        described: dict[str, tuple[Any, int]] = {}
        if not names:
            return described
        with self._trouble.as_outage(self._admin.poll):
            self._admin.poll(0)
            self._trouble.clear()
            asked = self._admin.describe_topics(TopicCollection(names), request_timeout=SILENCE_SECONDS, **options)
            for topic in names:
                try:
                    described[topic] = (asked[topic].result(), 0)
                except KafkaException as error:
                    code = error.args[0].code()
                    if code not in (*MISSING, KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION):
                        raise
                    described[topic] = (None, code)
        return described

    def _metadata(self) -> Any:
        with self._trouble.as_outage(self._admin.poll):
            return self._admin.list_topics(timeout=SILENCE_SECONDS)
