"""Three-step flows against DBOS, with and without 100,000 waiting runs, and message latency beside a long job."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from tests.processes import Site

from . import latency, rows
from .bench import Bench, has_printed, session, sql, wait_for
from .case import Case, Invalid, Sample, Target
from .contenders import three_steps
from .contenders.deployment import PROCESSES, Deployment

RUNS = 4000
DBOS_RUNS = 1600
"""So that both are timed for about as long."""
WRITERS = 4
WAITING = 100_000
ROWS = 1_000_000
LIMIT = 5

BILLING = """
name: billing
trigger: ordered
steps:
  - {id: price, use: steps.as_step, with: {name: price, value: "${event.order}"}}
  - {id: tax, use: steps.as_step, with: {name: tax, value: "${price}"}}
  - {id: bill, use: steps.as_step, with: {name: bill, value: "${tax}"}}
"""
REMINDER = """
name: reminder
trigger: invoiced
steps: [{id: paid, use: wait, with: {event: ordered, match: {order: "${event.order}"}, timeout: 30d}}]
"""
# Copies of one run that the engine has brought to its wait, each for an order of its own.
COPY_WAITING = """
with copies as (
    insert into ferryman.job (kind, name, event, pool, priority, params, checkpoint, definition, step, status, due_at)
    select kind, name, event, pool, priority, json_build_object('order', -n), checkpoint, definition, step, status,
        due_at + n * interval '1 ms'
    from ferryman.job, generate_series(2, %s) n where name = 'reminder' returning id, params, created_at)
insert into ferryman.job_wait
select id, ferryman.subject_of('ordered', '{order}', params), created_at, '{}', false from copies
"""
BILLED = """
select count(*), sum((steps -> 2 ->> 'value')::bigint) from ferryman.job_history
where name = 'billing' and status = 'done'
"""


def _billed(orders: range) -> int:
    return sum(three_steps.bill(three_steps.tax(three_steps.price(order))) for order in orders)


def _site(bench: Bench) -> Site:
    site = bench.site()
    site.write("steps.py", Path(three_steps.__file__).read_text())
    return site


def _emit(url: str, orders: range) -> None:
    with session(url) as cursor:
        for order in orders:
            cursor.execute("select ferryman.emit('ordered', %s)", [f'{{"order": {order}}}'])


def _ferryman(waiting: int, bench: Bench) -> Sample:
    site, orders = _site(bench), range(bench.size(RUNS))
    site.write("flows/billing.yaml", BILLING)
    site.write("flows/reminder.yaml", REMINDER)
    site.settings('FERRYMAN = Settings(NAME, flows="flows", workers={"jobs": 4})')
    site.ferryman("migrate")
    deployment = Deployment(bench, site)
    deployment.wait_until_up()

    def busy() -> bool:
        return deployment.value(
            """select exists (select from ferryman.job where pool = '' and status = 'queued')
                or exists (select from ferryman.job where pool = '' and status = 'running')"""
        )

    if waiting:
        site.sql("""select ferryman.emit('invoiced', '{"order": -1}')""")
        wait_for(lambda: not busy(), "the first run to wait")
        site.sql(COPY_WAITING, bench.size(waiting))
        sql(site.database_url, "vacuum analyze")
    site.sql("""select ferryman.emit('ordered', '{"order": 0}') from generate_series(1, 100)""")
    wait_for(lambda: not busy(), "the first runs")

    watch = bench.stopwatch(**deployment.programs)
    with ThreadPoolExecutor(WRITERS) as writers:
        list(writers.map(partial(_emit, site.database_url), (orders[first::WRITERS] for first in range(WRITERS))))
    wait_for(lambda: not busy(), "the runs", every=0.05)
    sample = watch.rate(len(orders))
    if (found := site.sql(BILLED)[0]) != (100 + len(orders), _billed(orders)):
        raise Invalid(f"{len(orders)} orders left this many runs, and this sum: {found}")
    if waiting and site.sql("select count(*) from ferryman.job_wait") != [(bench.size(waiting),)]:
        raise Invalid("the waiting runs did not all go on waiting")
    return sample


def _dbos(bench: Bench) -> Sample:
    url, signal, each = bench.database(), bench.folder() / "start", bench.size(DBOS_RUNS) // PROCESSES
    shares = {}
    for orders in (range(number * each, (number + 1) * each) for number in range(PROCESSES)):
        process = shares[orders] = bench.program(
            "tools.benchmarks.contenders.dbos_flows", url, orders.start, orders.stop, signal
        )
        wait_for(partial(has_printed, process, "ready"), "DBOS to start")
    watch = bench.stopwatch(Python=[process.pid for process in shares.values()])
    signal.touch()
    for process in shares.values():
        wait_for(partial(has_printed, process, "billed"), "the workflows")
    sample = watch.rate(each * PROCESSES)
    if not all(f"billed {_billed(orders)}." in process.log_text for orders, process in shares.items()):
        raise Invalid("the workflows gave another sum")
    return sample


def _beside_a_job(bench: Bench) -> Sample:
    site, count = _site(bench), bench.size(ROWS)

    def start(bench: Bench, topic: str) -> Deployment:
        site.sql(rows.ORDERS)
        site.sql("create table stock as select id, 10.00 as price, 0 as times from generate_series(1, %s) id", count)
        site.sql("alter table stock add primary key (id); analyze stock")
        site.settings(f"""
            FERRYMAN = Settings(NAME, producers=[Producer("orders", topic={topic!r}, source=Table("orders"))],
                events=[Event("repriced", [EventHandler("steps.reprice", timeout={LIMIT})])])""")
        site.ferryman("migrate")
        deployment = Deployment(bench, site, rows.INSERT)
        deployment.wait_until_up()
        site.sql("select ferryman.emit('repriced', json_build_object('rows', %s))", count)
        return deployment

    sample = latency._steady(start, bench)
    ended = """select status, error, turns, date_part('epoch', finished_at - started_at),
        (select 100 * avg((placed_at between started_at and finished_at)::integer)::float8 from orders where id > %s)
        from ferryman.jobs where event = 'repriced' and status in ('done', 'failed')"""
    query = partial(site.sql, ended, latency.FIRST_ROWS + latency.SETTLING_SECONDS * latency.RATE)
    ((status, error, turns, seconds, overlap),) = wait_for(query, "the job", every=0.5)
    once = site.sql("select count(*) from stock where times = 1 and price = 10.50")[0][0]
    if (status, once) != ("done", count):
        raise Invalid(f"the job is {status} ({error}), and {once:,} of {count:,} rows were done once")
    if overlap < 80 and bench.scale >= 1:
        raise Invalid(f"only {overlap:.0f} % of the messages were written while the job ran")
    return replace(sample, figures={**sample.figures, "job s": seconds, "job turns": turns, "overlap %": overlap})


CASES = [
    Case(
        "flows",
        "Three-step flows, from their start to their end",
        "runs/s",
        {"ferryman": partial(_ferryman, 0), "dbos": _dbos, "100,000 waiting": partial(_ferryman, WAITING)},
        [Target("ferryman", at_least=1.5, of="dbos"), Target("100,000 waiting", at_least=0.9, of="ferryman")],
        note="Two processes each, the same Python functions, and a durable commit for each start and each step. "
        "The waiting runs wait for the very event that starts the others.",
    ),
    Case(
        "long-job",
        f"Commit to consumer beside a job over {ROWS:,} rows with a {LIMIT} s limit, p99",
        "ms",
        {"ferryman": _beside_a_job},
        [Target("ferryman", at_most=2, of="latency/ferryman")],
        rounds=2,
        note="The load is that of the latency case. Each row of the job must have been done once.",
    ),
]
