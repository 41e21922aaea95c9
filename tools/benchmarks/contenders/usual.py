"""The usual Python outbox: a poller sends a Dramatiq task for each row, and the task sends that row and marks it."""

import os
import sys
import threading
import time
from functools import cache

import dramatiq
import psycopg2
from confluent_kafka import Producer
from dramatiq.brokers.redis import RedisBroker

from tests.processes import BIN, ROOT
from tools.benchmarks import rows
from tools.benchmarks.bench import Bench
from tools.servers import Process

from .relay import Relay, producer_settings

_TABLE = """
    create table outbox (id bigint primary key, key text, body text, status text default 'new', sent_at timestamptz);
    create index on outbox (id) where status = 'new'"""
_thread = threading.local()


class Usual(Relay):
    def __init__(self, bench: Bench, topic: str) -> None:
        super().__init__(bench, bench.database())
        self.cursor.execute(_TABLE)
        self.insert = f"insert into outbox select n, n, {rows.BODY} from {rows.NUMBERS}"
        env = {"DATABASE_URL": self.url, "REDIS_URL": bench.redis.url, "KAFKA_URL": bench.kafka.url, "TOPIC": topic}
        commands = ([BIN / "dramatiq", f"{__name__}:_declare", "--processes", "2"], [sys.executable, "-m", __name__])
        worker, poller = (bench.round.enter_context(Process(command, ROOT, env)) for command in commands)
        bench.round.callback(worker.kill)
        self.gates = [poller]
        self.programs = {"Python": [worker.pid, poller.pid]}


@cache
def _producer() -> Producer:
    return Producer(producer_settings(os.environ["KAFKA_URL"]) | {"linger.ms": 0})


def _send(number: int) -> None:
    if not hasattr(_thread, "connection"):
        _thread.connection = psycopg2.connect(os.environ["DATABASE_URL"])
    with _thread.connection, _thread.connection.cursor() as cursor:
        cursor.execute("select key, body from outbox where id = %s for update", [number])
        key, body = cursor.fetchone()
        _producer().produce(os.environ["TOPIC"], body, key)
        _producer().flush()
        cursor.execute("update outbox set status = 'sent', sent_at = now() where id = %s", [number])


def _declare() -> dramatiq.Actor:
    dramatiq.set_broker(RedisBroker(url=os.environ["REDIS_URL"], namespace=os.environ["TOPIC"]))
    return dramatiq.actor(_send, actor_name="send")


def _poll() -> None:
    send, connection = _declare(), psycopg2.connect(os.environ["DATABASE_URL"])
    connection.autocommit = True
    cursor = connection.cursor()
    while True:
        cursor.execute("update outbox set status = 'queued' where status = 'new' returning id")
        for (number,) in cursor.fetchall():
            send.send(number)
        time.sleep(0.005)


if __name__ == "__main__":
    _poll()
