"""Ten minutes at full speed while another transaction stays open, so that vacuum can remove nothing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from . import rows
from .arrivals import Arrivals
from .bench import Bench, session
from .case import Case, Invalid, Sample, Target
from .contenders import deployment
from .warming import warm_broker

MINUTES = 10
AHEAD = 40_000
"""The writer keeps so many rows waiting, so that the rate is Ferryman's and not the writer's."""

_SHORT_RETENTION = {"segment.bytes": 64 << 20, "retention.bytes": 256 << 20}


def _feed(relay: deployment.Deployment, arrivals: Arrivals, stop: threading.Event) -> None:
    while not stop.is_set():
        if arrivals.missing >= AHEAD:
            stop.wait(0.02)
        else:
            relay.write(arrivals.expect(rows.TRANSACTION_ROWS))


def _endure(bench: Bench) -> Sample:
    bench.shared(warm_broker)
    topic = bench.topic(_SHORT_RETENTION)
    relay, arrivals = deployment.captured(bench, topic), Arrivals(bench, topic)
    relay.write(arrivals.expect(rows.TRANSACTION_ROWS))
    arrivals.wait()
    other = bench.round.enter_context(session(relay.url))
    other.execute("begin isolation level repeatable read; select pg_current_xact_id()")
    minute, rates, stop = max(60 * bench.scale, 1), [], threading.Event()
    watch, before = bench.stopwatch(**relay.programs), arrivals.messages
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(_feed, relay, arrivals, stop)
        try:
            while len(rates) < MINUTES and not writer.done():
                began, counted = time.monotonic(), arrivals.messages
                while time.monotonic() - began < minute:
                    arrivals.read(0.02)
                rates.append((arrivals.messages - counted) / (time.monotonic() - began))
        finally:
            stop.set()
        writer.result()
    cpu, messages = watch.cpu(), arrivals.messages - before
    other.execute("select 1")  # it raises if the transaction has been ended
    arrivals.wait()
    if not rates[0]:
        raise Invalid("nothing arrived in the first minute")
    figures = {"first minute messages/s": rates[0], "slowest minute messages/s": min(rates)}
    return Sample(rates[-1] / rates[0], messages, cpu, figures | {"last minute messages/s": rates[-1]} | relay.memory())


CASES = [
    Case(
        "open-transaction",
        "Ten minutes of captured rows at full speed while another transaction stays open, the last minute",
        "× the first",
        {"ferryman": _endure},
        [Target("ferryman", at_least=0.9), Target("ferryman", at_most=150, figure="largest worker MB")],
        rounds=1,
        note="The writer shares the cores.",
    ),
]
