"""Reading the ledger, the broker and the second database, with nothing but their own clients."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import confluent_kafka
import psycopg2

STREAMS = ("items", "invoices", "payments")
LINES = 3
"""Of an invoice. Line n of invoice k is cell `k * LINES + n`. Elsewhere the cell is the key."""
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
