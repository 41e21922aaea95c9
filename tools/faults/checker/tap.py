"""A record of all that a RabbitMQ exchange routes.

It drains a quorum queue of its own. A stream would need no reader, but just after a restart RabbitMQ 3.10 confirms
messages that its streams never get.
"""

import threading
import time
from contextlib import suppress
from typing import Any

import pika

from .evidence import SILENCE, Arrival

QUEUE = "tap"
# With one active reader, what a lost connection held comes again before anything newer.
_ARGUMENTS = {"x-queue-type": "quorum", "x-single-active-consumer": True}


class Tap:
    def __init__(self, url: str, exchange: str) -> None:
        self._server = pika.URLParameters(url)
        self._arrivals: list[Arrival] = []
        self._recorded: set[Arrival] = set()
        self._marks: set[bytes] = set()
        self._closed = threading.Event()
        with pika.BlockingConnection(self._server) as connection:
            channel = connection.channel()
            channel.queue_declare(QUEUE, durable=True, arguments=_ARGUMENTS)
            channel.queue_bind(QUEUE, exchange, "#")
        self._thread = threading.Thread(target=self._keep_reading, name="tap", daemon=True)
        self._thread.start()

    def arrivals(self) -> list[Arrival]:
        """All that was routed until now, in order."""
        mark, deadline = str(time.time_ns()).encode(), time.monotonic() + SILENCE
        with pika.BlockingConnection(self._server) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            channel.basic_publish("", QUEUE, mark)
        while mark not in self._marks:
            if time.monotonic() > deadline:
                raise TimeoutError("RabbitMQ did not give the end of the tap's queue")
            time.sleep(0.05)
        return list(self._arrivals)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(SILENCE)

    def _keep_reading(self) -> None:
        while not self._closed.wait(0.5):
            with suppress(pika.exceptions.AMQPError, OSError), pika.BlockingConnection(self._server) as connection:
                self._read(connection.channel())

    def _read(self, channel: Any) -> None:
        channel.basic_qos(prefetch_count=1000)
        for method, properties, body in channel.consume(QUEUE, inactivity_timeout=0.5):
            if self._closed.is_set():
                return
            if method is None:
                continue
            if method.routing_key == QUEUE:
                self._marks.add(body)
            else:
                headers = properties.headers or {}
                key, sequence = headers.get("ferryman-key"), int(headers.get("ce_sequence", 0))
                content = None if headers.get("ferryman-deleted") else body
                arrival = Arrival(method.routing_key, key, properties.message_id, content, sequence)
                # The tap's own redeliveries are no repeats of the sender's.
                if not (method.redelivered and arrival in self._recorded):
                    self._arrivals.append(arrival)
                    self._recorded.add(arrival)
            if method.delivery_tag % 200 == 0:
                channel.basic_ack(method.delivery_tag, multiple=True)
