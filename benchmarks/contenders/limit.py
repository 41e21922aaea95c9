"""The limit: a bare loop that claims a batch, produces it with Ferryman's headers, and moves it to a history table."""

import sys
import time

import psycopg2
from confluent_kafka import Producer

from benchmarks import rows
from benchmarks.bench import Bench

from .relay import Relay, producer_settings

BATCH = 2000

_TABLES = """
    create table outbox (lane integer, id bigint, created_at timestamptz, key text, body text, primary key (lane, id));
    create table history (like outbox, sent_at timestamptz, primary key (id))"""
_MOVE = f"""
    with claimed as (
        delete from outbox where lane = %(lane)s and id > %(after)s and id <= (
            select max(id) from (
                select id from outbox where lane = %(lane)s and id > %(after)s order by id limit {BATCH}) batch)
        returning *)
    insert into history select *, now() from claimed
    returning id, key, body, id || '-' || (extract(epoch from created_at) * 1000000)::bigint,
        to_char(created_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""


def headers(source: str, message_id: str, when: str, sequence: int) -> list[tuple[str, str | bytes]]:
    return [
        ("ce_specversion", b"1.0"),
        ("ce_id", message_id),
        ("ce_source", source),
        ("ce_type", b"orders"),
        ("ce_time", when),
        ("ce_sequence", b"%020d" % sequence),
    ]


class Limit(Relay):
    def __init__(self, bench: Bench, topic: str, loops: int = 1) -> None:
        super().__init__(bench, bench.database())
        self.cursor.execute(_TABLES)
        self.insert = f"insert into outbox select n %% {loops}, n, now(), n, {rows.BODY} from {rows.NUMBERS}"
        self.gates = [bench.program(__name__, self.url, bench.kafka.url, topic, lane) for lane in range(loops)]
        self.programs = {"Python": [process.pid for process in self.gates]}


def _loop(database_url: str, kafka_url: str, topic: str, lane: str) -> None:
    connection = psycopg2.connect(database_url, options="-c enable_seqscan=off -c enable_bitmapscan=off -c jit=off")
    cursor, source, after, failures = connection.cursor(), topic.partition(".")[0], 0, []
    only_failures = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
    producer = Producer(producer_settings(kafka_url) | only_failures)
    while True:
        cursor.execute(_MOVE, {"lane": lane, "after": after})
        batch = cursor.fetchall()
        for after, key, body, message_id, when in batch:
            producer.produce(topic, body, key, headers=headers(source, message_id, when, after))
        producer.flush()
        if failures:
            sys.exit(str(failures[0]))
        connection.commit()
        if not batch:
            time.sleep(0.005)


if __name__ == "__main__":
    _loop(*sys.argv[1:])
