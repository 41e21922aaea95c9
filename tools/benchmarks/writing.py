"""What capture costs the application's own writes. No worker runs."""

import re
import time
from dataclasses import replace
from functools import partial

from ferryman.dev.process import run

from . import rows
from .bench import Bench, session, sql
from .case import Case, Invalid, Sample, Target

PGBENCH_SCALE = 10
PGBENCH_SECONDS = 5
CLIENTS = 4
BULK_ROWS = 100_000
RENAMES = 500
_LOOKING_UP = "Table('orders', lookups={'money': Lookup('currency', table='currency')})"


def _capture(bench: Bench, url: str, table: str, before: bool = False) -> None:
    site = bench.site(url)
    site.settings(f"FERRYMAN = Settings(NAME, producers=[Producer('rows', source=Table({table!r}, before={before}))])")
    site.ferryman("migrate")


def _require_registered(url: str, least: float) -> None:
    ((registered,),) = sql(url, "select count(*) from ferryman.queued where stage = 'serialize'")
    if registered < least:
        raise Invalid(f"only {registered:,} changes were registered, of {least:,.0f}")


def _pgbench_database(bench: Bench) -> str:
    url = bench.database(keep=True)
    run([bench.postgres.program("pgbench"), "-i", "-I", "dtGvp", f"--scale={PGBENCH_SCALE}", url])
    return url


def _pgbench_databases(bench: Bench) -> dict[bool, str]:
    """By whether the accounts are captured."""
    urls = {captured: _pgbench_database(bench) for captured in (False, True)}
    _capture(bench, urls[True], "pgbench_accounts")
    return urls


def _pgbench_database_with_before(bench: Bench) -> str:
    url = _pgbench_database(bench)
    _capture(bench, url, "pgbench_accounts", before=True)
    return url


def _pgbench(captured: bool, bench: Bench, before: bool = False) -> Sample:
    url = bench.shared(_pgbench_database_with_before) if before else bench.shared(_pgbench_databases)[captured]
    if captured:
        sql(url, "truncate ferryman.to_serialize, ferryman.queued_batch")
    # Each round starts alike: with no page yet written since a checkpoint.
    sql(url, "checkpoint")
    options = [f"--client={CLIENTS}", f"--time={max(bench.size(PGBENCH_SECONDS), 2)}"]
    watch = bench.stopwatch()
    printed = run([bench.postgres.program("pgbench"), *options, url])
    cpu = watch.cpu()
    transactions = int(re.findall(r"actually processed: (\d+)", printed)[0])
    if captured:
        _require_registered(url, 0.99 * transactions)  # one in 10,001 adds 0 to the balance
    return Sample(float(re.findall(r"tps = ([\d.]+)", printed)[0]), transactions, {"PostgreSQL": cpu["PostgreSQL"]})


def _bulk(captured: bool, bench: Bench, before: bool = False) -> Sample:
    url, count = bench.database(), bench.size(BULK_ROWS)
    sql(url, rows.ORDERS)
    if captured:
        _capture(bench, url, "orders", before)
    statements = {"insert": rows.INSERT, "update": rows.UPDATE, "delete": "delete from orders"}
    rates = {}
    with session(url) as cursor:
        watch = bench.stopwatch()
        for name, statement in statements.items():
            began = time.monotonic()
            cursor.execute(statement, {"first": 1, "last": count})
            rates[f"{name} rows/s"] = count / (time.monotonic() - began)
        sample = watch.rate(3 * count, rates)
    if captured:
        _require_registered(url, 3 * count)
    return sample


def _with_lookups(source: str | None, bench: Bench) -> Sample:
    """Write the orders, which look up their currency, and then rename the one currency that they all show."""
    url, count = bench.database(), bench.size(BULK_ROWS)
    sql(url, f"{rows.ORDERS}; create index on orders (currency)")
    sql(url, "create table currency (code text primary key, name text); insert into currency values ('EUR', 'euro')")
    if source:
        site = bench.site(url)
        site.settings(f"FERRYMAN = Settings(NAME, producers=[Producer('rows', source={source})])")
        site.ferryman("migrate")
    with session(url) as cursor:
        watch = bench.stopwatch()
        for statement in (rows.INSERT, rows.UPDATE):
            cursor.execute(statement, {"first": 1, "last": count})
        sample = watch.rate(2 * count)
        began = time.monotonic()
        for number in range(RENAMES):
            cursor.execute("update currency set name = %s", [str(number)])
        renames = RENAMES / (time.monotonic() - began)
    expected = 2 * count + RENAMES * (source == _LOOKING_UP)
    if source and sql(url, "select count(*) from ferryman.queued") != [(expected,)]:
        raise Invalid("the writer did not register exactly one key for each row that it changed")
    return replace(sample, figures={"renames/s": renames})


CASES = [
    Case(
        "pgbench",
        "pgbench's standard script with `pgbench_accounts` captured",
        "transactions/s",
        {"ferryman": partial(_pgbench, True), "no capture": partial(_pgbench, False)},
        [Target("ferryman", at_least=0.85, of="no capture")],
        note=f"Workers stopped. Scale {PGBENCH_SCALE}, {CLIENTS} clients, {PGBENCH_SECONDS} s a round.",
    ),
    Case(
        "bulk",
        f"Insert, update and delete {BULK_ROWS:,} captured rows, one statement each",
        "rows/s",
        {"ferryman": partial(_bulk, True), "no capture": partial(_bulk, False)},
        [
            Target("ferryman", at_least=0.7, of="no capture", figure="insert rows/s"),
            Target("ferryman", at_least=0.5, of="no capture", figure="update rows/s"),
            Target("ferryman", of="no capture", figure="delete rows/s"),
        ],
    ),
    Case(
        "pgbench-before",
        "pgbench's standard script with `pgbench_accounts` captured under `before=True`",
        "transactions/s",
        {
            "ferryman": partial(_pgbench, True, before=True),
            "keys only": partial(_pgbench, True),
            "no capture": partial(_pgbench, False),
        },
        [Target("ferryman", of="keys only"), Target("ferryman", of="no capture")],
        note="Workers stopped.",
    ),
    Case(
        "bulk-before",
        f"Insert, update and delete {BULK_ROWS:,} rows under `before=True`, one statement each",
        "rows/s",
        {"ferryman": partial(_bulk, True, before=True), "no capture": partial(_bulk, False)},
        [Target("ferryman", of="no capture", figure=f"{it} rows/s") for it in ("insert", "update", "delete")],
    ),
    Case(
        "lookups",
        f"Insert and update {BULK_ROWS:,} rows that have a look-up, then rename the row that they all show",
        "rows/s",
        {
            "ferryman": partial(_with_lookups, _LOOKING_UP),
            "no look-up": partial(_with_lookups, "Table('orders')"),
            "no capture": partial(_with_lookups, None),
        },
        [
            Target("ferryman", of="no look-up"),
            Target("ferryman", of="no capture"),
            Target("ferryman", of="no capture", figure="renames/s"),
        ],
        note=f"Workers stopped. Each of the {RENAMES} renames is a transaction of its own, and registers one key.",
    ),
]
