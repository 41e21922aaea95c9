"""The console's pages over a large history, and the database's size under steady load."""

import statistics
import time
import urllib.request
from functools import partial

from ferryman.store.messages.tables import BATCH_ROWS
from tools import servers

from .bench import Bench, has_printed, session, sql, wait_for
from .case import Case, Invalid, Sample, Target
from .contenders.deployment import Deployment
from .history import ROWS, site_with_history

FAILED = 5000
JOBS = 100_000
LOADS = 5
RATE = 1000
KEEP_SECONDS = 8
LOAD_SECONDS = 72

_FAIL = """
    insert into ferryman.parked (id, position, lane, key_hash, registered_at, key, ready_at, body, attempts,
        last_tried_at, error, stage, status)
    select number, number, ferryman.lane_of(e.id, e.lanes, hashtext('f' || n)), hashtext('f' || n), now(), 'f' || n,
        now(), '{}', 3, now(), 'a message of ' || n || ' bytes is over the limit', 'publish', 'send_failed'
    from ferryman.endpoint e,
        (select n, nextval('ferryman.message_number') as number from generate_series(1, %(failed)s) n) numbered
    where e.name = 'orders';
    insert into ferryman.job_history (id, kind, name, pool, priority, params, created_at, turns, status, finished_at)
    select nextval('ferryman.job_number'), 'event', 'recalculate', '', 0, '{}', now(), 1, 'done', now()
    from generate_series(1, %(jobs)s);
    analyze ferryman.parked, ferryman.job_history;
    select (select max(id) from ferryman.parked), (select max(id) from ferryman.job_history)"""

_STEADY = """
    from datetime import timedelta

    KEEP = timedelta(seconds={keep})
    FERRYMAN = Settings(
        NAME,
        producers=[Producer("orders", topic={topic!r})],
        consumers=[Consumer("orders", topics=[{topic!r}], handler=batch(lambda messages: None))],
        retention=Retention(sent=KEEP, processed=KEEP, receipts=KEEP),
    )"""


def _addresses(rows: int, failed: int, job: int) -> list[str]:
    middle = max(rows // 2, 1)
    filters = [
        *("", "status=sent", "status=failed", "status=discarded", "name=orders", f"key={middle}", "key=absent"),
        *("topic=absent", "error=absent", "since=3d&until=2d", "until=4d", f"before={middle}"),
    ]
    return [
        *("/", "/?over=day", "/?over=week", f"/find?key={middle}", "/incoming"),
        *(f"/outgoing?{chosen}" for chosen in filters),
        *(f"/outgoing/{middle}", f"/outgoing/{failed}", f"/outgoing/{middle}/body"),
        *(f"/outgoing/requeue?id={middle}", "/outgoing/requeue?all=1", "/outgoing/discard?all=1"),
        *("/events", "/events?name=absent", "/events?error=absent", "/flows", "/upkeep", f"/jobs/{job}"),
        *("/controls", "/settings", "/audit", "/metrics"),
    ]


def _pages(bench: Bench, batch_size: int = BATCH_ROWS) -> Sample:
    site, port = site_with_history(bench, bench.topic(), batch_size), servers.free_port()
    bench.round.callback(sql, site.database_url, "delete from ferryman.parked; truncate ferryman.job_history")
    ((failed, job),) = sql(site.database_url, _FAIL, {"failed": FAILED, "jobs": bench.size(JOBS)})
    console = site.start("ferryman", "console", "--port", port)
    wait_for(lambda: has_printed(console, "the console is at"), "the console to start")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def load(address: str) -> float:
        """Any status but 200 raises."""
        began = time.perf_counter()
        with opener.open(f"http://127.0.0.1:{port}{address}", timeout=60) as response:
            response.read()
        return 1000 * (time.perf_counter() - began)

    addresses = _addresses(bench.size(ROWS), failed, job)
    times = {address: statistics.median(load(address) for _ in range(LOADS)) for address in addresses}
    slowest = sorted(times, key=times.__getitem__, reverse=True)[:5]
    figures = {"median page ms": statistics.median(times.values())} | {f"{it} ms": times[it] for it in slowest}
    return Sample(max(times.values()), figures=figures)


def _levelling(bench: Bench) -> Sample:
    # Seconds stand for days here, so autovacuum has to come round sooner too.
    postgres = bench.round.enter_context(servers.Postgres(settings={"autovacuum_naptime": "2s"}))
    site = bench.site(postgres.create_database())
    site.settings(_STEADY.format(keep=KEEP_SECONDS, topic=bench.topic()))
    site.ferryman("migrate")
    deployment = Deployment(bench, site)
    deployment.wait_until_up()
    rate, sizes = max(bench.size(RATE), 200), []
    enqueue = "select count(ferryman.enqueue('orders', n::text, repeat('x', 300))) from generate_series(1, %s) n"
    with session(site.database_url) as cursor:
        began = time.monotonic()
        for second in range(1, LOAD_SECONDS + 1):
            cursor.execute(f"{enqueue}; select pg_database_size(current_database())", [rate])
            sizes.append(cursor.fetchone()[0] / 1e6)
            time.sleep(max(began + second - time.monotonic(), 0))
    counts = "select status, messages from ferryman.tally union all select status, messages from ferryman.tally_expired"
    processed = deployment.value(f"select coalesce(sum(messages), 0) from ({counts}) t where status = 'processed'")
    if processed < 0.9 * rate * LOAD_SECONDS:
        raise Invalid(f"only {processed} of {rate * LOAD_SECONDS} messages were processed")
    third = LOAD_SECONDS // 3
    middle, last = max(sizes[third : 2 * third]), max(sizes[2 * third :])
    figures = {"at first MB": sizes[0], "middle third MB": middle, "last third MB": last}
    return Sample(100 * (last - sizes[0]) / (middle - sizes[0]), int(processed), figures=figures)


CASES = [
    Case(
        "console",
        "The console's slowest page, with 10,000,000 messages in history",
        "ms",
        {"ferryman": _pages, "batches of 1": partial(_pages, batch_size=1)},
        [Target("ferryman", at_most=300), Target("batches of 1", at_most=300)],
        rounds=1,
        note=f"Each page's time is the median of {LOADS} loads. {FAILED:,} messages have failed.",
    ),
    Case(
        "levelling",
        f"The database's growth after {LOAD_SECONDS} s of steady load, against that after {LOAD_SECONDS * 2 // 3} s",
        "%",
        {"ferryman": _levelling},
        [Target("ferryman", at_most=115)],
        rounds=1,
        note=f"{RATE:,} messages a second go out and come back, and are kept for {KEEP_SECONDS} s. "
        "Steady growth would give 150 %.",
    ),
]
