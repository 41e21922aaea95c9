"""A deployment with 10,000,000 sent messages, built once for all the cases that need it."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

from ferryman.store.expiry import EXACT_MINUTES
from tests.processes import Site

from .bench import Bench, session, sql
from .rows import BODY

ROWS = 10_000_000
DAYS = 5
PRODUCER = "orders"

_DAY = timedelta(days=1)
_SETTINGS = """FERRYMAN = Settings("history", producers=[Producer("orders", topic={topic!r})])"""

_FILL = f"""
    insert into TABLE (
        id, position, lane, key_hash, registered_at, key, ready_at, body, topic, sequence, partition, "offset",
        status, finished_at)
    select n, n, ferryman.lane_of(%(endpoint)s, %(lanes)s, hash), hash, at - interval '20 ms', n, at - interval '20 ms',
        convert_to({BODY}, 'UTF8'), 'history.orders', n, n %% 4, n / 4, 'sent', at
    from (
        select n, hashtext(n::text) as hash, %(origin)s + n * %(step)s as at
        from (select generate_series(%(first)s, %(last)s) as n) numbers offset 0) rows"""

_TALLY = """
    insert into ferryman.tally (lane, status, minute, messages, first_id, last_id, delay)
    select lane, 'sent', date_bin(case when finished_at < %(exact_from)s then interval '1 hour' else '1 minute' end,
        finished_at, 'epoch'), count(*), min(id), max(id), count(*) * 0.02
    from TABLE group by 1, 3"""


def site_with_history(bench: Bench, topic: str = "history.orders") -> Site:
    """Its producer, "orders", has sent the keys "1" to "10000000" over five days. Rounds add to the same history."""
    site = bench.site(bench.shared(_database))
    site.settings(_SETTINGS.format(topic=topic))
    site.ferryman("migrate")
    return site


def _database(bench: Bench) -> str:
    """As retention leaves it: a partition a day, and a tally whose older minutes are folded into hours."""
    url, rows = bench.database(keep=True), bench.size(ROWS)
    site = bench.site(url)
    site.settings(_SETTINGS.format(topic="history.orders"))
    site.ferryman("migrate")
    indexes = sql(url, "select indexname, indexdef from pg_indexes where tablename = 'outgoing_history'")
    now = datetime.now(UTC)
    days = [now.replace(hour=0, minute=0, second=0, microsecond=0) + _DAY * number for number in range(-DAYS - 1, 2)]
    with session(url) as cursor:
        # Building an index afterwards is many times quicker than feeding it.
        for name, _ in indexes:
            cursor.execute(f"drop index ferryman.{name}")
        cursor.execute("select partition from pg_partition_tree('ferryman.outgoing_sent') t (partition) where isleaf")
        for (partition,) in cursor.fetchall():
            if not partition.endswith("_default"):
                cursor.execute(f"drop table {partition}")
        for day in days:
            # A day that is over is only read, and reading is the same without the write-ahead log.
            kind = "unlogged table" if day + _DAY <= now else "table"
            bounds = "partition of ferryman.outgoing_sent for values from (%s) to (%s)"
            cursor.execute(f"create {kind} {_table(day)} {bounds}", [day, day + _DAY])
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(partial(_fill, url, rows, now, [definition for _, definition in indexes]), days))
        for _, definition in indexes:  # each adopts the days' own
            cursor.execute(definition.replace(" ON ONLY ", " ON "))
        cursor.execute("select setval('ferryman.message_number', %s); analyze ferryman.tally", [rows + 1])
        cursor.execute("select sum(messages) from ferryman.tally")
        assert cursor.fetchone() == (rows,)
    return url


def _table(day: datetime) -> str:
    return f"ferryman.outgoing_sent_{day:%Y%m%d_%H%M%S}"


def _fill(url: str, rows: int, now: datetime, indexes: list[str], day: datetime) -> None:
    step, table = _DAY * DAYS // rows, _table(day)
    origin = now - timedelta(minutes=2) - step * rows
    values = {
        "origin": origin,
        "step": step,
        "first": max(math.ceil((day - origin) / step), 1),
        "last": min(math.ceil((day + _DAY - origin) / step) - 1, rows),
        "exact_from": (now - EXACT_MINUTES).replace(minute=0, second=0, microsecond=0),
    }
    with session(url) as cursor:
        cursor.execute("set jit = off; select id, lanes from ferryman.endpoint where name = %s", [PRODUCER])
        values["endpoint"], values["lanes"] = cursor.fetchone()
        cursor.execute(_FILL.replace("TABLE", table), values)
        cursor.execute(f"vacuum (analyze) {table}")
        cursor.execute(_TALLY.replace("TABLE", table), values)
        for definition in indexes:
            cursor.execute(f"create index on {table} using {definition.partition(' USING ')[2]}")
