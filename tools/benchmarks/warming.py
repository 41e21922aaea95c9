"""Warming the broker's JVM, so that the contender which runs first does not pay for compiling the broker's code."""

from confluent_kafka import Producer

from . import rows
from .arrivals import Arrivals
from .bench import Bench
from .contenders.relay import headers, producer_settings

REQUESTS = ((4000, 50), (500, 4000))
"""How many flushes there are, and of how many messages. A broker spends its time in other code for each size."""


def warm_broker(bench: Bench) -> None:
    """Write and read a topic, with headers and without. The JVM compiles a method after some thousands of calls."""
    topic = bench.topic()
    producer, arrivals = Producer(producer_settings(bench.kafka.url)), Arrivals(bench, topic)
    all_headers = headers(b"elsewhere", b"1-1767225600000000", b"2026-01-01T00:00:00.000000Z", 1)
    for flushes, messages in REQUESTS:
        for flush in range(bench.size(flushes)):
            sent_with = all_headers if flush % 2 else None
            for n in arrivals.expect(messages):
                producer.produce(topic, rows.body(n), b"%d" % n, headers=sent_with)
            producer.flush()
            arrivals.read(0)
    arrivals.wait()
