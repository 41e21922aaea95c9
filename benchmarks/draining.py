"""Draining a backlog to Kafka.

Every contender is started, carries a few rows to open its connections, and is frozen. The backlog is written. The
stopwatch runs from the thaw until the independent consumer has the last row.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from . import rows
from .arrivals import Arrivals
from .bench import Bench
from .case import Case, Sample, Target
from .contenders import debezium, deployment
from .contenders.limit import Limit
from .contenders.relay import Relay
from .contenders.usual import Usual
from .handling import filled_topic

Start = Callable[[Bench, str], Relay]

BACKLOG = 500_000
HOT_KEYS = 5000
USUAL_SAMPLE = 3000
FIRST_ROWS = 100
WORKER_MEMORY = Target("ferryman", at_most=150, figure="largest worker MB")


def warm(bench: Bench, start: Start, first_rows: int = FIRST_ROWS) -> tuple[Relay, Arrivals]:
    """A contender that has carried its first rows, to a broker that has been under load."""
    bench.shared(filled_topic)
    if getattr(start, "func", start) in (debezium.ready, debezium.captured):
        bench.shared(debezium.warm_up)
    topic = bench.topic()
    relay, arrivals = start(bench, topic), Arrivals(bench, topic)
    relay.write(arrivals.expect(first_rows))
    arrivals.wait()
    return relay, arrivals


def drain(start: Start, bench: Bench, backlog: int = BACKLOG, first_rows: int = FIRST_ROWS) -> Sample:
    relay, arrivals = warm(bench, start, first_rows)
    relay.hold()
    relay.write(arrivals.expect(bench.size(backlog)))
    return _timed(bench, relay, arrivals, bench.size(backlog))


def _drain_updates(start: Start, bench: Bench) -> Sample:
    keys, versions = bench.size(HOT_KEYS), BACKLOG // HOT_KEYS
    relay, arrivals = warm(bench, start, keys)
    relay.hold()
    for _ in range(versions):
        rows.write(relay.cursor, rows.UPDATE, range(1, keys + 1))
    arrivals.expect_version(versions)
    sample = _timed(bench, relay, arrivals, keys * versions)
    return replace(sample, figures={"sent messages": arrivals.messages - keys})


def _timed(bench: Bench, relay: Relay, arrivals: Arrivals, messages: int) -> Sample:
    relay.settle()
    arrivals.require_none()
    watch = bench.stopwatch(**relay.programs)
    relay.release()
    arrivals.wait()
    sample = watch.rate(messages)
    arrivals.confirm()
    return replace(sample, figures=relay.memory())


CASES = [
    Case(
        "ready",
        "Drain 500,000 ready bodies",
        "messages/s",
        {
            "ferryman": partial(drain, deployment.ready),
            "debezium": partial(drain, debezium.ready),
            "limit": partial(drain, Limit),
            "ferryman, one process": partial(drain, partial(deployment.ready, processes=1)),
            "limit, two loops": partial(drain, partial(Limit, loops=2)),
            "row at a time": partial(drain, Usual, backlog=USUAL_SAMPLE),
        },
        [
            Target("ferryman", at_least=1.5, of="debezium"),
            Target("ferryman", at_least=0.75, of="limit"),
            Target("ferryman", of="ferryman, one process"),
            Target("ferryman", of="limit, two loops"),
            Target("ferryman", of="row at a time"),
            WORKER_MEMORY,
            Target("ferryman", of="debezium", figure="all processes MB"),
        ],
        note=f"The row-at-a-time outbox drains a sample of {USUAL_SAMPLE:,}.",
        once=["ferryman, one process", "limit, two loops", "row at a time"],
    ),
    Case(
        "captured",
        "Drain 500,000 captured rows, all keys distinct",
        "messages/s",
        {
            "ferryman": partial(drain, deployment.captured),
            "debezium": partial(drain, debezium.captured),
            "ferryman, one process": partial(drain, partial(deployment.captured, processes=1)),
        },
        [Target("ferryman", at_least=1.2, of="debezium"), Target("ferryman", of="ferryman, one process")],
        once=["ferryman, one process"],
    ),
    Case(
        "updates",
        "500,000 updates over 5,000 keys, until the topic is current",
        "updates/s",
        {
            "ferryman": partial(_drain_updates, deployment.captured),
            "debezium": partial(_drain_updates, debezium.captured),
        },
        [Target("ferryman", at_least=5, of="debezium")],
        note="Debezium sends every update. Ferryman sends each key's latest state.",
    ),
]
