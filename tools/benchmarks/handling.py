"""Loading a topic and handling it, with an upsert for each message."""

from collections.abc import Callable
from functools import partial

from confluent_kafka import Producer

from tests.processes import ROOT

from . import rows
from .bench import Bench, has_printed, session, sql, wait_for
from .case import Case, Invalid, Sample, Target
from .contenders import bare_consumer
from .contenders.deployment import Deployment
from .contenders.relay import headers, producer_settings
from .usage import Stopwatch

MESSAGES = 500_000
LONGEST_WAIT = 900

_HANDLERS = """
    import ferryman
    from upserts import upsert_many, upsert_one

    def single(body, message):
        upsert_one(ferryman.database.cursor(), body)

    @ferryman.batch
    def batch(messages):
        upsert_many(ferryman.database.cursor(), [message.body for message in messages])

    mirror = ferryman.Mirror("orders")
"""


def filled_topic(bench: Bench) -> str:
    """The messages are as another Ferryman would send them, so each has an id that the inbox must remember."""
    topic = bench.topic(keep=True)
    producer = Producer(producer_settings(bench.kafka.url))
    for n in range(1, bench.size(MESSAGES) + 1):
        sent_with = headers(b"elsewhere", b"%d-1767225600000000" % n, b"2026-01-01T00:00:00.000000Z", n)
        producer.produce(topic, rows.body(n), b"%d" % n, headers=sent_with)
        if n % 10_000 == 0:
            producer.flush()
    producer.flush()
    return topic


def at_first_write(bench: Bench, url: str, table: str, start: Callable[[], dict[str, list[int]]]) -> Stopwatch:
    """Start a consumer, and the stopwatch when it has connected, has read a batch and is about to write it."""
    with session(url) as cursor:
        cursor.execute(f"begin; lock {table} in share mode")
        programs = start()

        def is_waiting() -> bool:
            # Locking a view locks its tables, so the writer may be waiting for any of those.
            cursor.execute(
                """select from pg_locks where not granted and mode = 'RowExclusiveLock'
                and pg_backend_pid() = any (pg_blocking_pids(pid))"""
            )
            return cursor.rowcount > 0

        wait_for(is_waiting, "the first batch", every=0.005)
        watch = bench.stopwatch(**programs)
        cursor.execute("commit")
    return watch


def _ferryman(way: str, bench: Bench) -> Sample:
    topic, count, site = bench.shared(filled_topic), bench.size(MESSAGES), bench.site()
    site.sql(rows.ORDERS)
    site.write("upserts.py", (ROOT / "tools" / "benchmarks" / "contenders" / "upserts.py").read_text())
    site.write("handlers.py", _HANDLERS)
    consumer = f"Consumer('in', topics=[{topic!r}], handler='handlers.{way}')"
    site.settings(f"FERRYMAN = Settings(NAME, consumers=[{consumer}])")
    site.ferryman("migrate")
    deployment = Deployment(bench, site, clock=False)
    watch = at_first_write(bench, site.database_url, "ferryman.queued", deployment.start_clock)
    processed = "select coalesce(sum(messages), 0) from ferryman.tally where status = 'processed'"
    wait_for(lambda: deployment.value(processed) >= count, "the handler", timeout=LONGEST_WAIT)
    return _checked(watch.rate(count, deployment.memory()), site.database_url)


def _bare(way: str, bench: Bench) -> Sample:
    topic, count, url = bench.shared(filled_topic), bench.size(MESSAGES), bench.database()
    sql(url, rows.ORDERS)
    started = []

    def start() -> dict[str, list[int]]:
        started.append(bench.program(bare_consumer.__name__, url, bench.kafka.url, topic, way, count))
        return {"Python": [started[0].pid]}

    watch = at_first_write(bench, url, "orders", start)
    wait_for(lambda: has_printed(started[0], "handled all"), "the bare consumer", timeout=LONGEST_WAIT)
    return _checked(watch.rate(count), url)


def _checked(sample: Sample, url: str) -> Sample:
    right = "id between 1 and %s and total = id %% 1000 + 0.5 and strpos(note, md5(id::text)) > 0"
    ((written,),) = sql(url, f"select count(*) from orders where {right}", [sample.messages])
    if written != sample.messages:
        raise Invalid(f"only {written:,} of {sample.messages:,} rows were written")
    return sample


CASES = [
    Case(
        "handle-batch",
        "Load and handle 500,000, batch handler",
        "messages/s",
        {"ferryman": partial(_ferryman, "batch"), "bare": partial(_bare, "batch")},
        [Target("ferryman", at_least=0.7, of="bare"), Target("ferryman", at_most=150, figure="largest worker MB")],
    ),
    Case(
        "handle-single",
        "Load and handle 500,000, one-message handler",
        "messages/s",
        {"ferryman": partial(_ferryman, "single"), "bare": partial(_bare, "single")},
        [Target("ferryman", at_least=0.55, of="bare")],
        rounds=1,
    ),
    Case(
        "mirror",
        "Load and handle 500,000, by a mirror",
        "messages/s",
        {"mirror": partial(_ferryman, "mirror"), "by hand": partial(_ferryman, "batch")},
        [Target("mirror", at_least=1.0, of="by hand")],
        note="Both run under Ferryman. The hand-written handler is the batch upsert of `handle-batch`.",
    ),
]
