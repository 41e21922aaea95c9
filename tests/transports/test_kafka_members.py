"""Readers as members of their group."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from ferryman.transports.kafka import Kafka, clients
from tests.transports.traffic import bodies, subscription, take, unique
from tests.waiting import wait_until


def produce(kafka, topic, body, partition=0):
    producer = Producer({"bootstrap.servers": kafka.url})
    producer.produce(topic, body, partition=partition)
    assert producer.flush(30) == 0


def test_reader_does_not_wait_for_a_predecessor_that_could_not_leave(kafka, opened):
    """The predecessor's session outlasts the test, as it would not if the group had to wait for it."""
    broker, topic = Kafka(kafka.url, session_timeout_ms=120_000), kafka.create_topic(unique(), 1)
    inbox = subscription(topic, reader_id=unique())
    produce(kafka, topic, b"1")
    stranded = opened(broker.reader(inbox))
    take(stranded, 1)
    stranded.acknowledge()
    produce(kafka, topic, b"2")
    assert bodies(take(opened(broker.reader(inbox)), 1)) == [b"2"]


def test_readers_share_partitions_and_one_that_closes_hands_its_own_over(kafka, opened):
    broker = Kafka(kafka.url, session_timeout_ms=120_000, heartbeat_interval_ms=100)
    topic = kafka.create_topic(unique(), 2)
    inbox = subscription(topic)
    readers = [opened(broker.reader(replace(inbox, reader_id=unique()))) for _ in range(2)]

    def partitions_read():
        for partition in range(2):
            produce(kafka, topic, b"body", partition)
        found = [{record.partition for record in reader.read(100, 1 << 20, 0.3)} for reader in readers]
        for reader in readers:
            reader.acknowledge()
        return sorted(map(sorted, found))

    wait_until(lambda: partitions_read() == [[0], [1]])
    readers.pop().close()
    wait_until(lambda: partitions_read() == [[0, 1]])


def consumer_that_answers(*codes):
    """Stands in for a client whose group's offsets fail with each of these errors, and are then read."""
    errors = [KafkaException(KafkaError(code)) for code in codes]

    def committed(places, timeout):
        if errors:
            raise errors.pop(0)
        return places

    return SimpleNamespace(committed=committed)


def test_offsets_are_asked_for_again_while_the_group_has_no_coordinator():
    places = [TopicPartition("topic", 0, 7)]
    waits = (KafkaError.NOT_COORDINATOR, KafkaError.COORDINATOR_NOT_AVAILABLE, KafkaError.COORDINATOR_LOAD_IN_PROGRESS)
    assert clients.committed(consumer_that_answers(*waits), places) == places
    with pytest.raises(KafkaException, match="GROUP_AUTHORIZATION_FAILED"):
        clients.committed(consumer_that_answers(KafkaError.GROUP_AUTHORIZATION_FAILED), places)
