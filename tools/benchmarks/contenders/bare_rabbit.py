"""Bare pika clients: a publisher with pipelined confirms and no database, and a consumer that stores batches."""

import signal
import sys
import time
from typing import Any

import pika
import psycopg2
from psycopg2.extras import execute_values

from tools.benchmarks import rows

EXCHANGE, ROUTING_KEY, KEY = "data", "orders", "ferryman-key"
WINDOW = 2000
BATCH = 1000

INBOX = "create table inbox (id bigint generated always as identity primary key, message_id text, key text, body text)"


class _Publisher:
    """Persistent and mandatory, with Ferryman's properties. It tops its window up as confirms arrive."""

    def __init__(self, url: str, count: str) -> None:
        self._bodies = [rows.body(n) for n in range(1, int(count) + 1)]
        self._sent = self._confirmed = 0
        self._connection = pika.SelectConnection(
            pika.URLParameters(url), lambda connection: connection.channel(on_open_callback=self._open)
        )
        self._connection.ioloop.start()

    def _open(self, channel: Any) -> None:
        self._channel = channel
        channel.confirm_delivery(self._on_confirm, self._begin)

    def _begin(self, _: Any) -> None:
        signal.raise_signal(signal.SIGSTOP)  # until the stopwatch starts
        self._fill()

    def _fill(self) -> None:
        # A few at a time, so that the broker has work while the next are encoded.
        for _ in range(min(100, len(self._bodies) - self._sent, self._confirmed + WINDOW - self._sent)):
            self._sent = n = self._sent + 1
            properties = pika.BasicProperties(
                headers={"ce_sequence": f"{n:020}", KEY: str(n)},
                delivery_mode=2,
                message_id=f"{n}-1767225600000000",
                timestamp=int(time.time()),
                type="orders",
                app_id="elsewhere",
            )
            self._channel.basic_publish(EXCHANGE, ROUTING_KEY, self._bodies[n - 1], properties, mandatory=True)
        self._filling = self._sent < min(len(self._bodies), self._confirmed + WINDOW)
        if self._filling:
            self._connection.ioloop.call_later(0, self._fill)

    def _on_confirm(self, frame: Any) -> None:
        if not isinstance(frame.method, pika.spec.Basic.Ack):
            sys.exit("the broker refused a message")
        self._confirmed = max(self._confirmed, frame.method.delivery_tag)
        if not self._filling:
            self._fill()


def _load(url: str, database_url: str) -> None:
    database = psycopg2.connect(database_url)
    connection = pika.BlockingConnection(pika.URLParameters(url))
    channel, batch, tag = connection.channel(), [], 0

    def take(_: Any, method: Any, properties: Any, body: bytes) -> None:
        nonlocal tag
        batch.append((properties.message_id, properties.headers[KEY], body.decode()))
        tag = method.delivery_tag

    channel.basic_qos(prefetch_count=WINDOW)
    channel.basic_consume(ROUTING_KEY, take)
    while True:
        before = len(batch)
        connection.process_data_events(0.02)
        if len(batch) >= BATCH or 0 < len(batch) == before:
            execute_values(
                database.cursor(), "insert into inbox (message_id, key, body) values %s", batch, None, WINDOW
            )
            database.commit()
            channel.basic_ack(tag, multiple=True)
            batch.clear()


if __name__ == "__main__":
    {"publish": _Publisher, "load": _load}[sys.argv[1]](*sys.argv[2:])
