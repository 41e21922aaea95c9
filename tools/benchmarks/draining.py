"""Draining a backlog to Kafka.

Every contender is started, carries a few rows to open its connections, and is frozen. The backlog is written. The
stopwatch runs from the thaw until the independent consumer has the last row.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from . import rows, storage
from .arrivals import Arrivals
from .bench import Bench
from .case import Case, Sample, Target
from .contenders import bare_batches, debezium, deployment
from .contenders.relay import Relay
from .contenders.usual import Usual
from .warming import warm_broker

Start = Callable[[Bench, str], Relay]

BACKLOG = 500_000
HOT_KEYS = 5000
SHOWN_BACKLOG = 200_000
"""For the contenders that no target rests on."""
USUAL_SAMPLE = 1000
FIRST_ROWS = 100
WORKER_MEMORY = Target("ferryman", at_most=150, figure="largest worker MB")

# Bytes for each captured row in the first release (commit 963f329), by `StorageMeter` over a backlog of 50,000.
FIRST_RELEASE_WAL = 1626
FIRST_RELEASE_HISTORY = 466


def warm(
    bench: Bench, start: Start, first_rows: int = FIRST_ROWS, reader: type[Arrivals] = Arrivals
) -> tuple[Relay, Arrivals]:
    """A contender that has carried its first rows, to a broker that has been under load."""
    bench.shared(warm_broker)
    if getattr(start, "func", start) in (debezium.ready, debezium.captured):
        bench.shared(debezium.warm_up)
    topic = bench.topic()
    relay, arrivals = start(bench, topic), reader(bench, topic)
    relay.write(arrivals.expect(first_rows))
    arrivals.wait()
    return relay, arrivals


def drain(start: Start, bench: Bench, backlog: int = BACKLOG, first_rows: int = FIRST_ROWS) -> Sample:
    relay, arrivals = warm(bench, start, first_rows)
    relay.hold()
    relay.write(arrivals.expect(bench.size(backlog)))
    return timed(bench, relay, arrivals, bench.size(backlog))


def _drain_captured(start: Start, bench: Bench) -> Sample:
    """Drain a backlog, and count what is stored from its first write to its last confirmation."""
    (relay, arrivals), backlog = warm(bench, start), bench.size(BACKLOG)
    relay.hold()
    meter = storage.StorageMeter(relay.url)
    relay.write(arrivals.expect(backlog))
    sample = timed(bench, relay, arrivals, backlog)
    relay.wait_until_recorded()
    return replace(sample, figures={**sample.figures, **meter.for_each(backlog)})


def _drain_single_rows(start: Start, bench: Bench) -> Sample:
    (relay, arrivals), backlog = warm(bench, start), bench.size(BACKLOG)
    relay.hold()
    relay.write_singly(arrivals.expect(backlog))
    return timed(bench, relay, arrivals, backlog)


def _drain_updates(start: Start, bench: Bench) -> Sample:
    keys, versions = bench.size(HOT_KEYS), BACKLOG // HOT_KEYS
    relay, arrivals = warm(bench, start, keys)
    relay.hold()
    for _ in range(versions):
        rows.write(relay.cursor, rows.UPDATE, range(1, keys + 1))
    arrivals.expect_version(versions)
    sample = timed(bench, relay, arrivals, keys * versions)
    return replace(sample, figures={"sent messages": arrivals.messages - keys})


def timed(bench: Bench, relay: Relay, arrivals: Arrivals, messages: int) -> Sample:
    relay.settle()
    arrivals.require_none()
    watch = bench.stopwatch(**relay.programs)
    relay.release()
    arrivals.wait()
    sample = watch.rate(messages)
    arrivals.confirm()
    return replace(sample, figures=relay.memory())


def _shown(start: Start) -> Callable[[Bench], Sample]:
    return partial(drain, start, backlog=SHOWN_BACKLOG)


_FASTER_THAN_DEBEZIUM = Target("ferryman", at_least=1.2, of="debezium")
_SHOWN_NOTE = f"Bare batches and the single process drain {SHOWN_BACKLOG:,}."

CASES = [
    Case(
        "ready",
        "Drain 500,000 ready bodies",
        "messages/s",
        {
            "ferryman": partial(drain, deployment.ready),
            "debezium": partial(drain, debezium.ready),
            "bare batches": _shown(bare_batches.ready),
            "ferryman, one process": _shown(partial(deployment.ready, processes=1)),
            "row at a time": partial(drain, Usual, backlog=USUAL_SAMPLE),
        },
        [
            _FASTER_THAN_DEBEZIUM,
            Target("ferryman", of="bare batches"),
            Target("ferryman", of="ferryman, one process"),
            Target("ferryman", of="row at a time"),
            WORKER_MEMORY,
            Target("ferryman", of="debezium", figure="all processes MB"),
        ],
        note=f"{_SHOWN_NOTE} The row-at-a-time outbox drains {USUAL_SAMPLE:,}.",
        once=["bare batches", "ferryman, one process", "row at a time"],
    ),
    Case(
        "captured",
        "Drain 500,000 captured rows, all keys distinct",
        "messages/s",
        {
            "ferryman": partial(_drain_captured, deployment.captured),
            "debezium": partial(_drain_captured, debezium.captured),
            "bare batches": _shown(bare_batches.captured),
            "ferryman, one process": _shown(partial(deployment.captured, processes=1)),
        },
        [
            _FASTER_THAN_DEBEZIUM,
            Target("ferryman", of="bare batches"),
            Target("ferryman", of="ferryman, one process"),
            WORKER_MEMORY,
            Target("ferryman", at_most=FIRST_RELEASE_WAL // 2, figure=storage.WAL),
            Target("ferryman", at_most=FIRST_RELEASE_HISTORY // 3, figure=storage.HISTORY),
        ],
        note=f"{_SHOWN_NOTE} The WAL includes the application's own insert.",
        once=["bare batches", "ferryman, one process"],
    ),
    Case(
        "ready-single",
        "Drain 500,000 ready bodies that were written one a transaction",
        "messages/s",
        {
            "ferryman": partial(_drain_single_rows, deployment.ready),
            "debezium": partial(_drain_single_rows, debezium.ready),
        },
        [_FASTER_THAN_DEBEZIUM],
        note="Ferryman's are written by `ferryman.enqueue`.",
    ),
    Case(
        "captured-single",
        "Drain 500,000 captured rows that were written one a transaction",
        "messages/s",
        {
            "ferryman": partial(_drain_single_rows, deployment.captured),
            "debezium": partial(_drain_single_rows, debezium.captured),
        },
        [_FASTER_THAN_DEBEZIUM],
    ),
    Case(
        "updates",
        "500,000 updates over 5,000 keys, until the topic is current",
        "updates/s",
        {
            "ferryman": partial(_drain_updates, deployment.captured),
            "debezium": partial(_drain_updates, debezium.captured),
            "bare batches": partial(
                _drain_updates, partial(bare_batches.captured, statements=BACKLOG // rows.TRANSACTION_ROWS)
            ),
        },
        [Target("ferryman", at_least=10, of="debezium"), Target("ferryman", of="bare batches")],
        note="Debezium sends every update. The others send each key's latest state.",
        once=["bare batches"],
    ),
]
