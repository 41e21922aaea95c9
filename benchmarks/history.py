"""A deployment with 10,000,000 sent messages, built once for all the cases that need it."""

from datetime import UTC, datetime, timedelta

from tests.processes import Site

from .bench import Bench, session, sql
from .rows import BODY

ROWS = 10_000_000
DAYS = 5
PRODUCER = "orders"

_SETTINGS = """FERRYMAN = Settings("history", producers=[Producer("orders", topic={topic!r})])"""

_FILL = f"""
    insert into ferryman.outgoing_history (
        id, position, lane, key_hash, registered_at, key, ready_at, body, topic, sequence, partition, "offset",
        status, finished_at)
    select n, n, ferryman.lane_of(e.id, e.lanes, hashtext(n::text)), hashtext(n::text), at, n, at,
        convert_to({BODY}, 'UTF8'), 'history.orders', n, n %% 4, n / 4, 'sent', at + interval '20 ms'
    from ferryman.endpoint e, (
        select n, now() - interval '{DAYS} days' * (1 - n::float8 / %(rows)s) - interval '2 minutes' as at
        from (select generate_series(1, %(rows)s) as n) numbers) rows
    where e.name = '{PRODUCER}';
    insert into ferryman.tally (lane, status, minute, messages, first_id, last_id, delay)
    select lane, status, date_trunc('minute', finished_at), count(*), min(id), max(id), count(*) * 0.02
    from ferryman.outgoing_history group by 1, 2, 3;
    select setval('ferryman.message_number', %(rows)s + 1)"""


_PARTITION = """
    create table ferryman.outgoing_sent_{:%Y%m%d_%H%M%S} partition of ferryman.outgoing_sent
    for values from (%s) to (%s)"""


def site_with_history(bench: Bench, topic: str = "history.orders") -> Site:
    """Its producer, "orders", has sent the keys "1" to "10000000" over five days. Rounds add to the same history."""
    site = bench.site(bench.shared(_database))
    site.settings(_SETTINGS.format(topic=topic))
    site.ferryman("migrate")
    return site


def _database(bench: Bench) -> str:
    url = bench.database(keep=True)
    site = bench.site(url)
    site.settings(_SETTINGS.format(topic="history.orders"))
    site.ferryman("migrate")
    indexes = sql(
        url,
        "select indexname, indexdef from pg_indexes where tablename = 'outgoing_history'",
    )
    with session(url) as cursor:
        # Building an index afterwards is many times quicker than feeding it.
        for name, _ in indexes:
            cursor.execute(f"drop index ferryman.{name}")
        cursor.execute("select partition from pg_partition_tree('ferryman.outgoing_sent') t (partition) where isleaf")
        for (partition,) in cursor.fetchall():
            if not partition.endswith("_default"):
                cursor.execute(f"drop table {partition}")
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        for day in (today + timedelta(days) for days in range(-DAYS - 1, 2)):
            cursor.execute(_PARTITION.format(day), [day, day + timedelta(1)])
        cursor.execute(_FILL, {"rows": bench.size(ROWS)})
        for _, definition in indexes:
            cursor.execute(definition.replace(" ON ONLY ", " ON "))
        cursor.execute("vacuum (analyze) ferryman.outgoing_history, ferryman.tally")
    return url
