"""Deployments with 10,000,000 sent messages. Each is built once, for all the cases that need it."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from ferryman.store.messages.tables import BATCH_ROWS
from ferryman.store.upkeep.expiry import EXACT_MINUTES
from tests.processes import Site

from .bench import Bench, session, sql
from .case import Invalid
from .rows import BODY

ROWS = 10_000_000
DAYS = 5
PRODUCER = "orders"

_DAY = timedelta(days=1)
_SETTINGS = """FERRYMAN = Settings("history", producers=[Producer("orders", topic={topic!r})])"""

# The statements below fill one day's partition. Making a body costs more than storing it, so bodies are repeated.
_FILL_ROWS = f"""
    insert into TABLE (
        id, position, lane, key_hash, registered_at, key, ready_at, body, state, topic, partition, "offset",
        last_tried_at, status, finished_at)
    select n, n, ferryman.lane_of(%(endpoint)s, %(lanes)s, hash), hash, at - interval '20 ms', n, at - interval '20 ms',
        (select convert_to({BODY}, 'UTF8') from (select 1234567) sample (n)), false, 'history.orders', n %% 4, n / 4,
        at, 'sent', at
    from (
        select n, hashtext(n::text) as hash, %(origin)s + n * %(step)s as at
        from (select generate_series(%(first)s, %(last)s) as n) numbers offset 0) rows"""

# Each block of consecutive ids is shared out among the lanes, so the ids of its batches overlap, as real ones do.
_FILL_BATCHES = f"""
    with sample as materialized (
        select array_agg(convert_to({BODY}, 'UTF8')) as bodies from generate_series(1000001, 1000000 + %(block)s) n)
    insert into TABLE (
        lane, messages, first_id, last_id, first_position, last_position, id, position, key_hash, registered_at, key,
        ready_at, body, state, topic, partition, "offset", last_tried_at, status, finished_at)
    select lane, size, ids[1], ids[size], ids[1], ids[size], ids, ids, hashes,
        array_fill(at - interval '20 ms', array[size]), keys, array_fill(at - interval '20 ms', array[size]),
        (select bodies from sample)[:size], array_fill(false, array[size]),
        array_fill('history.orders'::text, array[size]), array_fill(lane %% 4, array[size]), ids,
        array_fill(at, array[size]), 'sent', at
    from (select block, %(origin)s + block * %(step)s as at from generate_series(%(first)s, %(last)s) block) blocks,
    lateral (
        select ferryman.lane_of(%(endpoint)s, %(lanes)s, hash) as lane, count(*)::integer as size,
            array_agg(n) as ids, array_agg(hash) as hashes, array_agg(key) as keys
        from (
            select n, n::text as key, hashtext(n::text) as hash from (
                select generate_series((block - 1)::bigint * %(block)s + 1, least(block * %(block)s, %(rows)s))
            ) numbers (n) offset 0) messages
        group by 1) batches"""

_TALLY = """
    insert into ferryman.tally (lane, status, minute, messages, first_id, last_id, delay)
    select lane, 'sent', date_bin(case when finished_at < %(exact_from)s then interval '1 hour' else '1 minute' end,
        finished_at, 'epoch'), sum({messages}), min({first_id}), max({last_id}), sum({messages}) * 0.02
    from TABLE group by 1, 3"""

_INDEXES = """
    select indexrelid::regclass::text, pg_get_indexdef(indexrelid) from pg_index
    where indrelid = %s::regclass and not indisprimary"""


@dataclass(frozen=True)
class _Layout:
    """Where sent messages are stored, and the statements that fill and count one day of them."""

    history: str
    sent: str
    fill: str
    tally: str

    def partition(self, day: datetime) -> str:
        return f"{self.sent}_{day:%Y%m%d_%H%M%S}"


_AS_ROWS = _Layout(
    "ferryman.outgoing_history",
    "ferryman.outgoing_sent",
    _FILL_ROWS,
    _TALLY.format(messages="1", first_id="id", last_id="id"),
)
_AS_BATCHES = _Layout(
    "ferryman.outgoing_batch",
    "ferryman.outgoing_batch_sent",
    _FILL_BATCHES,
    _TALLY.format(messages="messages", first_id="first_id", last_id="last_id"),
)


@dataclass(frozen=True)
class _History:
    """Builds a database as retention leaves it: a partition a day, and a tally whose older minutes are hours.

    Instances with one batch size are equal, so `Bench.shared` builds each history once.
    """

    batch_size: int

    @property
    def layout(self) -> _Layout:
        return _AS_ROWS if self.batch_size == 1 else _AS_BATCHES

    def __call__(self, bench: Bench) -> str:
        url, rows, now = bench.database(keep=True), bench.size(ROWS), datetime.now(UTC)
        _migrated(bench, url, "history.orders")
        today = now.replace(hour=0, minute=0, second=0, microsecond=0)
        days = [today + _DAY * number for number in range(-DAYS - 1, 2)]
        # Building an index afterwards is many times quicker than feeding it.
        indexes = dict(sql(url, _INDEXES, [self.layout.history]))
        sql(url, f"drop index {', '.join(indexes)}")
        for layout in (_AS_ROWS, _AS_BATCHES):
            _make_partitions(url, layout, days, now)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(partial(self._fill_day, url, rows, now, list(indexes.values())), days))
        for definition in indexes.values():  # Each adopts the indexes that the days already have.
            sql(url, definition.replace(" ON ONLY ", " ON "))
        sql(url, "select setval('ferryman.message_number', %s); analyze ferryman.tally", [rows + 1])
        ((stored,),) = sql(url, "select sum(messages) from ferryman.tally")
        if stored != rows:
            raise Invalid(f"the history has {stored} messages, and not {rows}")
        return url

    def _fill_day(self, url: str, rows: int, now: datetime, indexes: list[str], day: datetime) -> None:
        ((endpoint, lanes),) = sql(url, "select id, lanes from ferryman.endpoint where name = %s", [PRODUCER])
        block = 1 if self.batch_size == 1 else self.batch_size * lanes
        blocks = math.ceil(rows / block)
        step, table = _DAY * DAYS // blocks, self.layout.partition(day)
        origin = now - timedelta(minutes=2) - step * blocks
        values = {
            "endpoint": endpoint,
            "lanes": lanes,
            "rows": rows,
            "block": block,
            "origin": origin,
            "step": step,
            "first": max(math.ceil((day - origin) / step), 1),
            "last": min(math.ceil((day + _DAY - origin) / step) - 1, blocks),
            "exact_from": (now - EXACT_MINUTES).replace(minute=0, second=0, microsecond=0),
        }
        with session(url) as cursor:
            cursor.execute("set jit = off; set enable_sort = off")
            cursor.execute(self.layout.fill.replace("TABLE", table), values)
            cursor.execute(f"vacuum (analyze) {table}")
            cursor.execute(self.layout.tally.replace("TABLE", table), values)
            for definition in indexes:
                cursor.execute(f"create index on {table} using {definition.partition(' USING ')[2]}")


def database_with_history(bench: Bench, batch_size: int = BATCH_ROWS) -> str:
    """Return the URL of a database whose producer "orders" has sent 10,000,000 messages over five days.

    Each message's key is its id. Rounds that send more messages add to the same history.

    Args:
        bench: The run.
        batch_size: How many messages a batch has on average. With 1, each message has a row of its own.
    """
    return bench.shared(_History(batch_size))


def site_with_history(bench: Bench, topic: str = "history.orders", batch_size: int = BATCH_ROWS) -> Site:
    """Return a deployment on `database_with_history`, whose producer sends to `topic`."""
    return _migrated(bench, database_with_history(bench, batch_size), topic)


def _migrated(bench: Bench, url: str, topic: str) -> Site:
    site = bench.site(url)
    site.settings(_SETTINGS.format(topic=topic))
    site.ferryman("migrate")
    return site


def _make_partitions(url: str, layout: _Layout, days: list[datetime], now: datetime) -> None:
    with session(url) as cursor:
        cursor.execute("select relid from pg_partition_tree(%s) where isleaf", [layout.sent])
        for (partition,) in cursor.fetchall():
            if not partition.endswith("_default"):
                cursor.execute(f"drop table {partition}")
        for day in days:
            # A day that is over is only read, and reading is the same without the write-ahead log.
            kind = "unlogged table" if day + _DAY <= now else "table"
            bounds = f"partition of {layout.sent} for values from (%s) to (%s)"
            cursor.execute(f"create {kind} {layout.partition(day)} {bounds}", [day, day + _DAY])
