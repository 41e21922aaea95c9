"""Reading the ledger, the broker and the second database, with nothing but their own clients."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple

import confluent_kafka
import pika
import psycopg2

STREAMS = ("items", "invoices", "payments")
LINES = 3
"""Of an invoice. Line n of invoice k is cell `k * LINES + n`. Elsewhere the cell is the key."""
TAP = "tap"
"""The RabbitMQ stream that keeps a copy of all that the exchange routes."""
SILENCE = 60

Ledger = dict[tuple[str, int], dict[int, int | None]]
"""For each stream and cell, the stamp of each version. A deletion has none."""


class Arrival(NamedTuple):
    stream: str
    key: str | bytes | int | None
    id: str | None
    body: str | bytes | None
    sequence: int | None = None


def _rows(url: str, statement: str) -> Iterator[Any]:
    with closing(psycopg2.connect(url)) as connection, connection.cursor("evidence") as cursor:
        cursor.itersize = 20_000
        cursor.execute(statement)
        yield from cursor


def ledger(url: str) -> Ledger:
    cells: Ledger = defaultdict(dict)
    for stream, cell, version, stamp in _rows(url, "select stream, cell, version, stamp from ledger"):
        cells[stream, cell][version] = stamp
    return dict(cells)


def applied(url: str) -> Iterator[Arrival]:
    return (Arrival(*row) for row in _rows(url, "select stream, key, message_id, body from applied order by n"))


def copies(url: str) -> Iterator[Arrival]:
    return (Arrival(*row) for row in _rows(url, "select stream, key, null, body from copy where stream <> 'payments'"))


def counters(url: str) -> dict[int, tuple[int, int]]:
    """For each account, how many payments were added, and their sum."""
    return {key: (payments, int(total)) for key, payments, total in _rows(url, "select * from counter")}


def on_kafka(address: str) -> Iterator[Arrival]:
    settings = {
        "bootstrap.servers": address,
        "group.id": "checker",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.queue.backoff.ms": 10,
        "fetch.wait.max.ms": 20,
    }
    with closing(confluent_kafka.Consumer(settings)) as consumer:
        topics = consumer.list_topics(timeout=SILENCE).topics
        unread = {(topic, partition) for topic in STREAMS for partition in topics[topic].partitions}
        consumer.assign([confluent_kafka.TopicPartition(*place, confluent_kafka.OFFSET_BEGINNING) for place in unread])
        heard = time.monotonic()
        while unread:
            messages: list[Any] = consumer.consume(10_000, 0.1)
            if messages:
                heard = time.monotonic()
            elif time.monotonic() - heard > SILENCE:
                raise TimeoutError(f"Kafka did not give the end of {sorted(unread)}")
            for message in messages:
                if message.error() is None:
                    headers = dict(message.headers() or ())
                    identity, sequence = headers.get("ce_id", b"").decode(), int(headers.get("ce_sequence", 0))
                    yield Arrival(message.topic(), message.key(), identity, message.value(), sequence)
                elif message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                    unread.discard((message.topic(), message.partition()))
                else:
                    raise confluent_kafka.KafkaException(message.error())


def on_rabbitmq(url: str) -> Iterator[Arrival]:
    """A stream does not say where it ends, so this reads up to a mark of its own."""
    mark = str(time.time_ns()).encode()
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_publish("", TAP, mark)
        channel.basic_qos(prefetch_count=5000)
        deliveries: Any = channel.consume(TAP, arguments={"x-stream-offset": "first"}, inactivity_timeout=SILENCE)
        for method, properties, body in deliveries:
            if method is None:
                raise TimeoutError("RabbitMQ did not give the end of the stream")
            if method.delivery_tag % 1000 == 0:
                channel.basic_ack(method.delivery_tag, multiple=True)
            if body == mark:
                # Closing hands back what came after the mark, and a stream answers that by dropping the connection.
                with suppress(pika.exceptions.ConnectionClosedByBroker):
                    connection.close()
                return
            if method.routing_key != TAP:
                headers = properties.headers or {}
                key, sequence = headers.get("ferryman-key"), int(headers.get("ce_sequence", 0))
                content = None if headers.get("ferryman-deleted") else body
                yield Arrival(method.routing_key, key, properties.message_id, content, sequence)
