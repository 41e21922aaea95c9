"""Warming the broker's JVM, so that the contender which runs first does not pay for compiling the broker's code."""

from confluent_kafka import Producer

from . import rows
from .arrivals import Arrivals
from .bench import Bench
from .contenders.relay import headers, producer_settings

FLUSHES = 4000
MESSAGES_IN_A_FLUSH = 50


def warm_broker(bench: Bench) -> None:
    """Write and read a topic in many small requests. The JVM compiles a method after some thousands of calls."""
    topic = bench.topic()
    producer, arrivals = Producer(producer_settings(bench.kafka.url)), Arrivals(bench, topic)
    for _ in range(bench.size(FLUSHES)):
        for n in arrivals.expect(MESSAGES_IN_A_FLUSH):
            sent_with = headers(b"elsewhere", b"%d-1767225600000000" % n, b"2026-01-01T00:00:00.000000Z", n)
            producer.produce(topic, rows.body(n), b"%d" % n, headers=sent_with)
        producer.flush()
        arrivals.read(0)
    arrivals.wait()
