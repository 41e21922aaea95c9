"""Ferryman as users run it: `dramatiq actors`, the clock, default settings, and the history kept."""

from typing import Any

from tests.processes import Site
from tools.benchmarks import rows
from tools.benchmarks.bench import Bench, has_printed, wait_for
from tools.benchmarks.case import Invalid
from tools.benchmarks.usage import peak_megabytes

from .relay import Relay

PROCESSES = 2


def enqueue_sql(body: str = rows.BODY, producers: int | None = None) -> str:
    """Return SQL that leaves the rows that a call of `enqueue` for each body would, in one statement.

    The producer is `orders`, or else there are `producers` of them, which are numbered.
    """
    return f"""
        insert into ferryman.to_publish (id, position, lane, key_hash, registered_at, key, ready_at, body, state)
        select number, number, ferryman.lane_of(e.id, e.lanes, hashtext(n::text)), hashtext(n::text), now(), n, now(),
            convert_to({body}, 'UTF8'), false
        from (select n, nextval('ferryman.message_number') as number from {rows.NUMBERS}) numbered
        join ferryman.endpoint e on e.name = {f"'orders' || n %% {producers}" if producers else "'orders'"}"""


def enqueue_many_sql(body: str = rows.BODY) -> str:
    """Return the SQL behind one call of `enqueue_many`. It is made with `synchronous_commit` on, as by default."""
    return f"""set local synchronous_commit = on; select count(*) from ferryman.register('orders', (
        select json_agg(json_build_object('key', n, 'body', encode(convert_to({body}, 'UTF8'), 'base64')))
        from {rows.NUMBERS})); set local synchronous_commit = off"""


class Deployment(Relay):
    """Starts a site that has been migrated. It is held by freezing its clock, so that no worker is dispatched."""

    def __init__(
        self, bench: Bench, site: Site, insert: str = "", processes: int = PROCESSES, *, clock: bool = True
    ) -> None:
        super().__init__(bench, site.database_url)
        self.insert = insert
        self._site, self._redis, self._processes = site, bench.redis, processes
        self._worker = site.worker(processes)
        self.gates = []
        bench.round.callback(self._show_trouble)
        if clock:
            self._start_clock()

    def start_clock(self) -> dict[str, list[int]]:
        """Once every worker process is up. Returns `programs`."""
        self.wait_until_up()
        self._start_clock()
        return self.programs

    def _start_clock(self) -> None:
        self._clock = self._site.clock()
        self.gates = [self._clock]
        self.programs = {"Python": [self._worker.pid, self._clock.pid]}

    def wait_until_up(self) -> None:
        ready = "Worker process is ready for action"
        wait_for(
            lambda: has_printed(self._worker, ready) and self._worker.log_text.count(ready) >= self._processes,
            "Dramatiq to start",
        )

    def pause(self, *stages: str) -> None:
        statement = "insert into ferryman.pause (stage, target, paused_by) select unnest(%s), '*', 'benchmark'"
        self.cursor.execute(statement, [list(stages)])

    def write_singly(self, numbers: range) -> None:
        if self.insert == rows.INSERT:
            super().write_singly(numbers)
            return
        rows.write_singly(self.url, f"perform ferryman.enqueue('orders', n::text, body => {rows.BODY})", numbers)
        if self.value("select exists (select from ferryman.queued where stage = 'serialize')"):
            raise Invalid("ready bodies were queued for the serializer")

    def hold(self) -> None:
        self.wait_until_up()
        super().hold()
        self.pause("serialize", "publish")  # for the workers that still linger
        self.wait_until_idle()  # a turn that began before the pause would send the backlog's first rows

    def wait_until_idle(self) -> None:
        stages = "select count(*) from ferryman.worker where stage in ('serialize', 'publish', 'dedupe')"
        wait_for(lambda: not self.value(stages), "the workers to leave")

    def settle(self) -> None:
        self.wait_until_idle()
        self.cursor.execute("delete from ferryman.pause")

    def wait_until_recorded(self) -> None:
        wait_for(lambda: not self.value("select exists (select from ferryman.queued)"), "the queues to empty")

    def value(self, query: str) -> Any:
        self.cursor.execute(query)
        return self.cursor.fetchone()[0]

    def memory(self) -> dict[str, float]:
        workers = peak_megabytes(self._worker.pid)
        others = peak_megabytes(self._clock.pid) + peak_megabytes(self._redis.pid)
        return {"largest worker MB": max(workers), "all processes MB": sum(workers + others)}

    def _show_trouble(self) -> None:
        log = "".join(process.log_text for process in [self._worker, *self.gates])
        for line in [line for line in log.splitlines() if "INFO" not in line][:40]:
            print(f"    {line[:300]}")


def _migrated(bench: Bench, producers: str, **env: str) -> Site:
    site = bench.site()
    site.env |= env
    site.sql(rows.ORDERS)
    site.settings(f"FERRYMAN = Settings(NAME, producers=[{producers}])")
    site.ferryman("migrate")
    return site


def ready(bench: Bench, topic: str, processes: int = PROCESSES, body: str = rows.BODY) -> Deployment:
    return Deployment(
        bench, _migrated(bench, f"Producer('orders', topic={topic!r})"), enqueue_many_sql(body), processes
    )


def captured(bench: Bench, topic: str, processes: int = PROCESSES) -> Deployment:
    site = _migrated(bench, f"Producer('orders', topic={topic!r}, source=Table('orders'))")
    return Deployment(bench, site, rows.INSERT, processes)


def enveloped(bench: Bench, topic: str) -> Deployment:
    site = _migrated(bench, f"Producer('orders', topic={topic!r}, source=Table('orders'), envelope='debezium')")
    return Deployment(bench, site, rows.INSERT)


def in_avro(bench: Bench, topic: str, registry_url: str) -> Deployment:
    producer = f"Producer('orders', topic={topic!r}, source=Table('orders'), format='avro')"
    return Deployment(bench, _migrated(bench, producer, SCHEMA_REGISTRY_URL=registry_url), rows.INSERT)


def many(bench: Bench, topic: str, producers: int) -> Deployment:
    site = _migrated(bench, f"Producer(f'orders{{n}}', topic={topic!r}) for n in range({producers})")
    return Deployment(bench, site, enqueue_sql(producers=producers))
