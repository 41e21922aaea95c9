"""From commit to consumer: under a steady load, and after a long idle. Also what the idle costs."""

import math
import time
from collections.abc import Sequence
from functools import partial

from tools.servers import Process

from . import rows
from .arrivals import Arrivals
from .bench import Bench, sql, wait_for
from .case import Case, Invalid, Sample, Target
from .contenders import debezium, deployment
from .draining import FIRST_ROWS, Start, warm

RATE = 1000
WRITERS = 4
SECONDS = 8
SETTLING_SECONDS = 2
IDLE_SECONDS = 30

_ROW = rows.ROW.replace("timestamptz '2026-01-01Z' + n * interval '1 s'", "clock_timestamp()").replace("%%", "%")


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank: the smallest value that so many percent do not exceed."""
    return sorted(values)[max(math.ceil(len(values) * percent / 100), 1) - 1]


def _steady(start: Start, bench: Bench) -> Sample:
    relay, arrivals = warm(bench, start)
    each = (max(bench.size(SECONDS * RATE), RATE) + SETTLING_SECONDS * RATE) // WRITERS
    numbers = arrivals.expect(each * WRITERS)
    relay.cursor.execute(f"create sequence numbers start {numbers[0]}")
    script = bench.folder() / "insert.sql"
    script.write_text(f"insert into orders select {_ROW} from nextval('numbers') n;")
    options = ["-n", "-M", "prepared", "-f", script, f"--rate={RATE}", f"--client={WRITERS}", f"--transactions={each}"]
    watch = bench.stopwatch(**relay.programs)
    bench.round.enter_context(Process([bench.postgres.program("pgbench"), *options, relay.url]))
    arrived: dict[int, float] = {}
    for batch in arrivals.batches(timeout=0.001):
        now = time.time()
        for message in batch:
            arrived.setdefault(int(message.key()), now)
    cpu = watch.cpu()
    steady = "select id, date_part('epoch', placed_at) from orders where id > %s order by id"
    written = sql(relay.url, steady, [FIRST_ROWS + SETTLING_SECONDS * RATE])
    rate = len(written) / (written[-1][1] - written[0][1])
    if rate < 0.9 * RATE and bench.scale >= 1:
        raise Invalid(f"the writers managed only {rate:.0f} a second")
    delays = [1000 * (arrived[number] - at) for number, at in written]
    figures = {"p50 ms": percentile(delays, 50), "max ms": max(delays), "written rows/s": rate}
    return Sample(percentile(delays, 99), len(numbers), cpu, figures)


def _idle(bench: Bench) -> Sample:
    topic, site = bench.topic(), bench.site()
    site.sql(rows.ORDERS)
    site.write("handlers.py", "def ignore(body, message): pass")
    site.settings(f"""
        FERRYMAN = Settings(NAME, producers=[Producer("orders", topic={topic!r}, source=Table("orders"))],
            consumers=[Consumer("in", topics=[{bench.topic()!r}], handler="handlers.ignore")])""")
    site.ferryman("migrate")
    relay, arrivals = deployment.Deployment(bench, site, rows.INSERT), Arrivals(bench, topic)
    relay.write(arrivals.expect(FIRST_ROWS))
    arrivals.wait()
    relay.wait_until_idle()
    watch = bench.stopwatch(**relay.programs)
    time.sleep(max(IDLE_SECONDS * bench.scale, 5))
    cpu, seconds = watch.cpu(), time.time() - watch.started
    shares = {f"{name} %": 100 * cpu[name] / seconds for name in ("Python", "PostgreSQL", "Redis")}

    # The worst moment to commit is when a tick has just looked.
    ticked = "select dispatched_at from ferryman.stage where name = 'serialize'"
    last = relay.value(ticked)
    wait_for(lambda: relay.value(ticked) != last, "a tick", every=0.002)
    time.sleep(0.02)
    written = time.time()
    relay.write(arrivals.expect(1))
    arrivals.wait()
    return Sample(sum(shares.values()), figures=shares | {"first message ms": 1000 * (time.time() - written)})


CASES = [
    Case(
        "latency",
        "Commit to consumer at a steady 1,000 captured rows a second, p99",
        "ms",
        {
            "ferryman": partial(_steady, deployment.captured),
            "debezium": partial(_steady, partial(debezium.captured, tuning=debezium.PROMPT)),
        },
        [Target("ferryman", at_most=3, of="debezium")],
        note="Debezium has its settings for latency. Ferryman has its defaults.",
    ),
    Case(
        "idle",
        f"Idle for {IDLE_SECONDS} s with a producer and a consumer, then one message",
        "% of a core",
        {"ferryman": _idle},
        [Target("ferryman", at_most=2), Target("ferryman", at_most=1250, figure="first message ms")],
        note="Python, PostgreSQL and Redis together. The message is committed just after a tick.",
    ),
]
