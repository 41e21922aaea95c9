"""What capture costs the application's own writes. No worker runs."""

import re
import time
from functools import partial

from ferryman.dev.process import run

from . import rows
from .bench import Bench, session, sql
from .case import Case, Invalid, Sample, Target

PGBENCH_SCALE = 10
PGBENCH_SECONDS = 5
CLIENTS = 4
BULK_ROWS = 100_000


def _capture(bench: Bench, url: str, table: str) -> None:
    site = bench.site(url)
    site.settings(f"FERRYMAN = Settings(NAME, producers=[Producer('rows', source=Table({table!r}))])")
    site.ferryman("migrate")


def _require_registered(url: str, least: float) -> None:
    ((registered,),) = sql(url, "select count(*) from ferryman.queued where stage = 'serialize'")
    if registered < least:
        raise Invalid(f"only {registered:,} changes were registered, of {least:,.0f}")


def _pgbench_databases(bench: Bench) -> dict[bool, str]:
    """By whether the accounts are captured."""
    urls = {captured: bench.database(keep=True) for captured in (False, True)}
    for url in urls.values():
        run([bench.postgres.program("pgbench"), "-i", "-I", "dtGvp", f"--scale={PGBENCH_SCALE}", url])
    _capture(bench, urls[True], "pgbench_accounts")
    return urls


def _pgbench(captured: bool, bench: Bench) -> Sample:
    url = bench.shared(_pgbench_databases)[captured]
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


def _bulk(captured: bool, bench: Bench) -> Sample:
    url, count = bench.database(), bench.size(BULK_ROWS)
    sql(url, rows.ORDERS)
    if captured:
        _capture(bench, url, "orders")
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
]
