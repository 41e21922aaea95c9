"""Runs the scenario under the real Debezium. `python -m tests.debezium.recording` writes the fixture again."""

import gzip
import json
import os
import uuid
from contextlib import closing
from pathlib import Path

import psycopg2
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.debezium import scenario
from tests.waiting import wait_until
from tools.servers import ApacheKafka, Postgres
from tools.servers.kafka_connect import JSON_CONVERTER, KafkaConnect

FIXTURE = Path(__file__).with_name("records.json.gz")
_TABLES = ("kinds", "line", "note", "preset", "rare", "strict", "finish")


def recorded():
    """Return the fixture: by connector and table, the key and body of each record, as text."""
    return json.loads(gzip.decompress(FIXTURE.read_bytes()))


def record(kafka):
    """Return what Debezium sends for the scenario now, in the form of `recorded`."""
    run = uuid.uuid4().hex[:8]
    topics = {f"{name}{run}.public.{table}": (name, table) for name in scenario.CONNECTORS for table in _TABLES}
    with (
        Postgres(settings={"wal_level": "logical"}) as postgres,
        KafkaConnect(kafka.url) as connect,
        closing(psycopg2.connect(postgres.create_database("shop"))) as connection,
    ):
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(f"{scenario.TABLES}; create table finish (id integer primary key); {scenario.EXISTING}")
        for topic in topics:
            kafka.create_topic(topic, partitions=1)
        for name, options in scenario.CONNECTORS.items():
            connect.ask("PUT", f"/connectors/{name}/config", _configuration(name, run, postgres.port) | options)

        def all_stream():
            for name in scenario.CONNECTORS:
                connect.require_running(name)
            cursor.execute("select count(*) from pg_stat_replication where state = 'streaming'")
            return cursor.fetchone()[0] == len(scenario.CONNECTORS)

        wait_until(all_stream, 120, interval=0.3)
        for statement in (*scenario.STATEMENTS, *scenario.TOASTED, "insert into finish values (1)"):
            cursor.execute(statement)
        return _read(kafka, topics, run, all_stream)


def _configuration(name, run, port):
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "postgres",
        "database.dbname": "shop",
        "slot.name": f"slot_{name}",
        "publication.name": f"publication_{name}",
        "topic.prefix": name + run,
        "poll.interval.ms": 50,
        "key.converter": JSON_CONVERTER,
        "value.converter": JSON_CONVERTER,
    }


def _read(kafka, topics, run, check):
    """Read until each connector has sent the last statement's row, and then each topic up to its end."""
    found = {name: {table: [] for table in _TABLES} for name in scenario.CONNECTORS}
    settings = {"bootstrap.servers": kafka.url, "group.id": run, "enable.auto.commit": False}
    with closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING) for topic in topics])

        def is_complete():
            check()
            for message in consumer.consume(1000, 0.2):
                name, table = topics[message.topic()]
                texts = [it and it.decode().replace(run, "") for it in (message.key(), message.value())]
                found[name][table].append(texts)
            return all(its["finish"] for its in found.values()) and all(
                len(found[name][table]) == consumer.get_watermark_offsets(TopicPartition(topic, 0))[1]
                for topic, (name, table) in topics.items()
            )

        wait_until(is_complete, 90)
    return {name: {table: its[table] for table in _TABLES[:-1]} for name, its in found.items()}


if __name__ == "__main__":
    address = os.environ.get("FERRYMAN_TEST_KAFKA")
    with ApacheKafka.attach(address) if address else ApacheKafka() as broker:
        FIXTURE.write_bytes(gzip.compress(json.dumps(record(broker), indent=1).encode(), mtime=0))
