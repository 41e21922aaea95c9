"""`ferryman verify` over a large table and its topic: its memory, and its time."""

import json
import time
from contextlib import closing, suppress
from functools import partial

import psutil
import psycopg2
from confluent_kafka import Producer

from ferryman.store.capture.documents import PIN_OUTPUT
from ferryman.transports.kafka.records import headers_of
from ferryman.transports.protocol import Envelope

from . import rows
from .bench import Bench, sql
from .case import Case, Invalid, Sample, Target
from .usage import peak_megabytes

SMALL, LARGE = 250_000, 5_000_000
DIFFERENCES = 10
"""Of each kind."""

_SETTINGS = 'FERRYMAN = Settings(NAME, producers=[Producer("orders", topic={topic!r}, source=Table("orders"))])'
_DRIFT = """
    update orders set version = 1 where id between 1 and %(n)s;
    delete from orders where id between %(n)s + 1 and 2 * %(n)s;
    insert into orders select -id, version, customer, status, total, currency, placed_at, note
    from orders where id <= %(n)s"""


def _fill_topic(database_url: str, kafka_url: str, topic: str, source: str) -> None:
    """With what the workers would have sent, in a fraction of their time."""
    envelope = Envelope(topic, None, None, "1-1", 1, "2026-01-01T00:00:00Z", "orders", "application/json", True)
    headers = headers_of(envelope, ("ce_source", source.encode()))
    producer = Producer({"bootstrap.servers": kafka_url, "linger.ms": 50, "enable.idempotence": True})
    with closing(psycopg2.connect(database_url)) as connection:
        connection.cursor().execute(PIN_OUTPUT)
        cursor = connection.cursor("bodies")
        cursor.execute("select id::text, row_to_json(orders)::text from orders")
        while found := cursor.fetchmany(20_000):
            while len(producer) > 60_000:
                producer.poll(0.01)
            for key, body in found:
                producer.produce(topic, body, key, headers=headers)
            producer.poll(0)
    if producer.flush(120):
        raise Invalid("Kafka did not take every message")


def _verify(bench: Bench, full: int) -> Sample:
    keys, site, topic = max(bench.size(full), 2 * DIFFERENCES), bench.site(), bench.topic()
    # Unlogged, only to spare the set-up its WAL. The registers and the verification's work table are logged.
    sql(site.database_url, rows.ORDERS.replace("create table", "create unlogged table"))
    sql(site.database_url, f"{rows.INSERT}; analyze orders", {"first": 1, "last": keys})
    _fill_topic(site.database_url, bench.kafka.url, topic, site.name)
    sql(site.database_url, _DRIFT, {"n": DIFFERENCES})
    site.settings(_SETTINGS.format(topic=topic))
    site.ferryman("migrate")

    stopwatch, peak = bench.stopwatch(), 0.0
    command = site.start("ferryman", "verify", "orders", "--json")
    while command.running:
        # A process that has just ended has no record of its memory.
        with suppress(psutil.NoSuchProcess, OSError, IndexError):
            peak = max(peak, *peak_megabytes(command.pid))
        time.sleep(0.05)
    rate = stopwatch.rate(keys)
    last = command.log_text.strip().rpartition("\n")[2]
    report = json.loads(last) if last.startswith("{") else {}
    counts = [report.get(name) for name in ("keys", "messages", "missing", "stale", "orphaned")]
    if counts != [keys, keys, *[DIFFERENCES] * 3]:
        raise Invalid(f"it did not find just the {3 * DIFFERENCES} differences:\n{command.log_text[-2000:]}")
    return Sample(peak, figures={"time s": keys / rate.value, "keys/s": rate.value})


CASES = [
    Case(
        "verify",
        "The peak memory of `ferryman verify`",
        "MB",
        {f"{keys:,} keys": partial(_verify, full=keys) for keys in (SMALL, LARGE)},
        [Target(f"{LARGE:,} keys", at_most=1.25, of=f"{SMALL:,} keys")],
        rounds=1,
        note=f"Each key has one message. It must find just the {3 * DIFFERENCES} that were made to differ.",
    )
]
