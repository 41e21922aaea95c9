"""Bare batches: the least that a relay can do if it keeps its history as one compressed row for each batch.

One statement takes a batch from the queue, reads the bodies and stores them. The loop produces the messages with
Ferryman's headers, and stores their offsets as one more row. It has no leases and no retries, and it would skip a
row that commits late, so it shows roughly where the ceiling is.
"""

import sys
import time
from array import array

import psycopg2
from confluent_kafka import Producer

from tools.benchmarks import rows
from tools.benchmarks.bench import Bench

from .relay import Relay, headers, producer_settings

LANES = 4
PROCESSES = 2
BATCH = 4000
STATEMENTS_IN_BATCH = BATCH * LANES // rows.TRANSACTION_ROWS

_TABLES = """
    create sequence position;
    create table queue (
        lane integer, position bigint default nextval('position'), queued_at timestamptz default now(),
        keys text[] compression lz4, bodies text[] compression lz4, primary key (lane, position));
    create table batch (
        id bigint generated always as identity primary key, lane integer, key_hashes integer[],
        keys text compression lz4, times text compression lz4, bodies text compression lz4,
        changes integer[] compression lz4);
    alter table batch alter key_hashes set storage external;
    create index on batch using gin (key_hashes) with (gin_pending_list_limit = 16384);
    create table outcome (batch bigint primary key, sent_at timestamptz, partitions bytea, offsets bytea)"""

# As in Ferryman, a ready body has a queue row of its own, and a statement's changed keys have one for each lane.
_ENQUEUE = f"""
    insert into queue (lane, keys, bodies)
    select hashtext(n::text) & {LANES - 1}, array[n::text], array[{rows.BODY}] from {rows.NUMBERS}"""
_CAPTURE = f"""
    create function capture() returns trigger language plpgsql as $$ begin
        insert into queue (lane, keys)
        select hashtext(id::text) & {LANES - 1}, array_agg(id::text) from changed group by 1;
        return null;
    end $$;
    create trigger inserted after insert on orders referencing new table as changed execute function capture();
    create trigger updated after update on orders referencing new table as changed execute function capture()"""

_MESSAGES = {
    "ready": "select unnest(keys) as key, queued_at, 1 as changes, unnest(bodies) as body from taken",
    "captured": """
        select *, (select row_to_json(orders)::text from orders where id = key::bigint) as body from (
            select key, max(queued_at) as queued_at, count(*)::integer as changes
            from (select unnest(keys) as key, queued_at from taken) changed group by key) folded
        offset 0""",
}
_STORE_BATCH = """
    with head as (
        select position from queue where lane = %(lane)s and position > %(after)s order by position limit %(rows)s),
    taken as (
        delete from queue where lane = %(lane)s and position > %(after)s
            and position <= (select max(position) from head)
        returning *),
    messages as ({messages})
    insert into batch (lane, key_hashes, keys, times, bodies, changes)
    select %(lane)s, array_agg(hashtext(key)), string_agg(key, e'\\n'),
        string_agg((queued_at at time zone 'UTC')::text || 'Z', e'\\n'), string_agg(body, e'\\n'), array_agg(changes)
    from messages having count(*) > 0
    returning id, (select max(position) from taken), keys, replace(times, ' ', 'T'), bodies"""


class BareBatches(Relay):
    """Starts the loops, which share the lanes between them.

    Args:
        bench: The run.
        topic: Where the messages go.
        kind: "ready" or "captured".
        queue_rows: How many rows of the queue make a batch. Changes of one key within a batch are sent once.
    """

    def __init__(self, bench: Bench, topic: str, kind: str, queue_rows: int) -> None:
        super().__init__(bench, bench.database())
        self.cursor.execute(_TABLES)
        self.insert = _ENQUEUE
        if kind == "captured":
            self.cursor.execute(f"{rows.ORDERS}; {_CAPTURE}")
            self.insert = rows.INSERT
        arguments = (self.url, bench.kafka.url, topic, kind, queue_rows)
        self.gates = [bench.program(__name__, *arguments, number) for number in range(PROCESSES)]
        self.programs = {"Python": [process.pid for process in self.gates]}


def ready(bench: Bench, topic: str) -> BareBatches:
    return BareBatches(bench, topic, "ready", BATCH)


def captured(bench: Bench, topic: str, statements: int = STATEMENTS_IN_BATCH) -> BareBatches:
    return BareBatches(bench, topic, "captured", statements)


def _relay(database_url: str, kafka_url: str, topic: str, kind: str, queue_rows: str, process: str) -> None:
    connection = psycopg2.connect(database_url, options="-c enable_seqscan=off -c enable_bitmapscan=off -c jit=off")
    connection.autocommit = True
    cursor, store_batch = connection.cursor(), _STORE_BATCH.format(messages=_MESSAGES[kind])
    delivered = []
    reporting = {"delivery.report.only.error": False, "on_delivery": lambda _, message: delivered.append(message)}
    producer = Producer(producer_settings(kafka_url) | reporting)
    positions, sequence = dict.fromkeys(range(int(process), LANES, PROCESSES), 0), 0
    while True:
        sequence_before = sequence
        for lane, after in positions.items():
            cursor.execute(store_batch, {"lane": lane, "after": after, "rows": int(queue_rows)})
            if not cursor.rowcount:
                continue
            batch, positions[lane], *columns = cursor.fetchone()
            for key, when, body in zip(*(column.encode().split(b"\n") for column in columns), strict=True):
                sequence += 1
                producer.produce(
                    topic, body, key, headers=headers(b"bench", b"%d-%d" % (batch, sequence), when, sequence)
                )
            producer.flush()
            if errors := [message.error() for message in delivered if message.error()]:
                sys.exit(str(errors[0]))
            partitions = array("i", [message.partition() for message in delivered])
            offsets = array("q", [message.offset() for message in delivered])
            cursor.execute("insert into outcome values (%s, now(), %s, %s)", [batch, bytes(partitions), bytes(offsets)])
            delivered.clear()
        if sequence == sequence_before:
            time.sleep(0.005)


if __name__ == "__main__":
    _relay(*sys.argv[1:])
