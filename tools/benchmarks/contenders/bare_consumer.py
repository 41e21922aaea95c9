"""A bare Kafka consumer: it writes a batch in one transaction, then commits its offsets. It keeps no inbox."""

import sys

import psycopg2
from confluent_kafka import Consumer

from ferryman.transports.kafka.config import Config

from .upserts import upsert_many, upsert_one

BATCH = 2000


def _consume(database_url: str, kafka_url: str, topic: str, way: str, count: str) -> None:
    connection = psycopg2.connect(database_url)
    cursor, left = connection.cursor(), int(count)
    settings = Config({"bootstrap.servers": kafka_url}, "").for_consumer(database_url.rpartition("/")[2])
    consumer = Consumer(settings | {"enable.auto.offset.store": True})
    consumer.subscribe([topic])
    while True:
        if bodies := [message.value().decode() for message in consumer.consume(min(BATCH, left or BATCH), 0.1)]:
            if way == "batch":
                upsert_many(cursor, bodies)
            else:
                for body in bodies:
                    upsert_one(cursor, body)
            connection.commit()
            consumer.commit(asynchronous=True)
            if not (left := left - len(bodies)):
                print("handled all", flush=True)


if __name__ == "__main__":
    _consume(*sys.argv[1:])
