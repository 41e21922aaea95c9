"""Readers as members of their group."""

from dataclasses import replace

from confluent_kafka import Producer

from ferryman.transports.kafka import Kafka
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
