"""One deployment of a run, with servers of its own: PostgreSQL, PgBouncer, Redis, two workers and a clock."""

import os
import shutil
import sys
import threading
import time
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

from ferryman.dev.process import Environment, run
from tools.servers import PgBouncer, Postgres, Process, Proxy, Redis, ServerError

from .brokers import Broker
from .sql import query

WORKERS = 2
DATABASE = "shop"

_ROLES = "create role owner; create role login login in role owner"

_AT_WORK = """select process, w.stage from ferryman.worker w
    where expires_at > now() and (w.stage = 'load' or token in (select holder from ferryman.lane))"""


@dataclass
class Worker:
    name: str
    process: Process
    database: Proxy
    broker: Proxy


def await_output(process: Process, words: str, earlier: int) -> None:
    """Wait up to 20 s until the process has logged `words` more than `earlier` times."""
    deadline = time.monotonic() + 20
    while process.running and process.log_text.count(words) <= earlier and time.monotonic() < deadline:
        time.sleep(0.1)


class Side:
    """The source or the sink.

    Args:
        name: "source" or "sink", which is also the name of its settings and its schema in `deployment/`.
        broker: The broker that both sides share.
        broker_proxies: Each worker's way to the broker.
        code: The folder from which its processes run.
        logs: The folder for their output.
        strict: Whether its database has the settings of `deployment/strict.sql`.
    """

    def __init__(
        self, name: str, broker: Broker, broker_proxies: Sequence[Proxy], code: Path, logs: Path, *, strict: bool
    ) -> None:
        self.name, self._strict = name, strict
        self._user = "login" if strict else "postgres"
        # Frequent checkpoints keep the recovery from a crash short.
        settings = {"checkpoint_timeout": "30s", "full_page_writes": False}
        self.postgres = Postgres(settings=settings | {"wal_level": "logical" if strict else "replica"})
        self.pgbouncer = PgBouncer(self.postgres, {"log_connections": 0, "log_disconnections": 0}, user=self._user)
        self.redis = Redis()
        self._direct = Proxy(self.postgres.port)
        self.url = self._direct.reroute(self.postgres.database_url(DATABASE))
        """The superuser's way to the current primary, for the run's own queries. It never leads through PgBouncer."""
        self.entrance = Proxy(self.postgres.port)
        """The way in for whoever is not a worker."""
        self.application_url = self._url_through(self.entrance)
        self.pooled = False
        self._release: dict[str, str | None] = {"FAULTS_RELEASE": "0"}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._broker, self._code, self._logs = broker, code, logs
        self._environment = self._environment_for(self.entrance, broker_proxies[0])
        self.clock = self.new_clock("clock")
        self.workers = []
        for number, to_broker in enumerate(broker_proxies, 1):
            to_database = Proxy(self.postgres.port)
            argv = [sys.executable, "-m", "dramatiq", "actors", "--processes", "1"]
            log = logs / f"{name}-worker-{number}.log"
            process = Process(argv, code, self._environment_for(to_database, to_broker), log)
            self.workers.append(Worker(f"worker {number}", process, to_database, to_broker))
        self._spared = list(self.workers)
        self._change = threading.Condition()

    @property
    def processes(self) -> dict[str, Process]:
        return {"clock": self.clock} | {worker.name: worker.process for worker in self.workers}

    @property
    def release(self) -> int:
        """The release whose settings a process gets when it starts."""
        return int(self._release["FAULTS_RELEASE"] or 0)

    @release.setter
    def release(self, number: int) -> None:
        self._release["FAULTS_RELEASE"] = str(number)

    def exclusive(self, target: str) -> threading.Lock:
        """The lock that a fault holds while it has `target`, such as "clock" or "postgres", to itself."""
        return self._locks[target]

    def start_servers(self, stack: ExitStack) -> None:
        stack.callback(self._close_postgres)
        self.postgres.start()
        for server in (self.pgbouncer, self.redis):
            stack.enter_context(server)
        for proxy in (self._direct, *self._proxies):
            stack.enter_context(proxy)
        query(self.postgres.url, _ROLES)
        query(self.postgres.url, f"create database {DATABASE} owner owner")
        scripts = self._code / "tools" / "faults" / "deployment"
        self.sql("set role owner;" + (scripts / f"{self.name}.sql").read_text())
        if self._strict:
            self.sql((scripts / "strict.sql").read_text())

    def migrate(self, release: int | None = None) -> None:
        """Run `ferryman migrate` with the settings of `release`, by default the current one."""
        environment = {**self._environment, "FAULTS_RELEASE": str(self.release if release is None else release)}
        try:
            run([Path(sys.executable).with_name("ferryman"), "migrate"], cwd=self._code, env=environment)
        except ServerError as error:
            with (self._logs / f"{self.name}-migrate.log").open("a") as log:
                print(time.strftime("%X"), error, file=log)
            raise

    def restart_workers(self) -> list[int]:
        """Restart the workers one after the other, and return their exit statuses.

        SIGTERM goes to the whole group, as on Heroku. The next worker's turn comes once the last is back.
        """
        statuses = []
        for wanted in self.workers:
            with self.victim(wanted) as (worker, _):
                statuses.append(worker.process.stop(30, group=True))
                earlier = worker.process.log_text.count("ready for action")
                worker.process.start()
                if wanted is not self.workers[-1]:
                    await_output(worker.process, "ready for action", earlier)
        return statuses

    def replace_postgres(self, successor: Postgres) -> None:
        """Send all traffic to `successor`, which this side now owns, and remove the old server."""
        self.pgbouncer.kill()
        self.pgbouncer.postgres = successor
        self._direct.target_port = successor.port
        predecessor, self.postgres = self.postgres, successor
        self.pgbouncer.start()
        self._aim_proxies()
        self._close_postgres(predecessor)

    def new_clock(self, name: str) -> Process:
        return Process(
            [sys.executable, "scheduler.py"], self._code, self._environment, self._logs / f"{self.name}-{name}.log"
        )

    def sql(self, statement: str, *parameters: object) -> list[Any]:
        return query(self.url, statement, *parameters)

    def route(self, *, pooled: bool) -> None:
        """Send all traffic through PgBouncer, or straight to PostgreSQL. The old connections are dropped."""
        self.pooled = pooled
        self._aim_proxies()
        self.cut_connections()

    def cut_connections(self) -> int:
        ended = """select pg_terminate_backend(pid) from pg_stat_activity
            where backend_type = 'client backend' and application_name <> 'fault run'"""
        return len(self.sql(ended))

    @contextmanager
    def victim(self, wanted: Worker | None = None) -> Iterator[tuple[Worker, list[str]]]:
        """A worker that no other fault has, caught at work if that takes under a second, and its stages just then."""
        deadline = time.monotonic() + 1
        while True:
            at_work = self._at_work()
            with self._change:
                self._change.wait_for(lambda: wanted in self._spared if wanted else self._spared)
                worker = wanted or max(self._spared, key=lambda it: len(at_work.get(it.process.pid, ())))
                stages = at_work.get(worker.process.pid, [])
                if stages or wanted or time.monotonic() > deadline:
                    self._spared.remove(worker)
                    break
            time.sleep(0.03)
        try:
            yield worker, sorted(set(stages))
        finally:
            with self._change:
                self._spared.append(worker)
                self._change.notify_all()

    def _at_work(self) -> dict[int, list[str]]:
        """By process group."""
        stages: dict[int, list[str]] = {}
        with suppress(psycopg2.Error):  # another fault has the database down
            for process, stage in self.sql(_AT_WORK):
                with suppress(ProcessLookupError):
                    stages.setdefault(os.getpgid(int(process.rpartition(":")[2])), []).append(stage)
        return stages

    @property
    def _proxies(self) -> list[Proxy]:
        return [self.entrance, *(worker.database for worker in self.workers)]

    def _aim_proxies(self) -> None:
        for proxy in self._proxies:
            proxy.target_port = self.pgbouncer.port if self.pooled else self.postgres.port

    def _close_postgres(self, server: Postgres | None = None) -> None:
        """Keep the log of `server`, by default the current primary, and remove it."""
        server = server or self.postgres
        kept = self._logs / f"{self.name}-postgres.log"
        with suppress(FileNotFoundError), server.log.open("rb") as log, kept.open("ab") as copy:
            shutil.copyfileobj(log, copy)
        server.close()

    def _url_through(self, proxy: Proxy) -> str:
        return f"postgresql://{self._user}@{proxy.url}/{DATABASE}"

    def _environment_for(self, to_database: Proxy, to_broker: Proxy) -> Environment:
        """A process's environment. It is read at each start, so a restart picks up the current release."""
        fixed = self._broker.environment(to_broker) | {
            "FERRYMAN_SETTINGS": f"tools.faults.deployment.{self.name}",
            "PYTHONPATH": str(self._code),
            "DATABASE_URL": self._url_through(to_database),
            "REDIS_URL": self.redis.url,
            "FAULTS_STRICT_DATABASE": "1" if self._strict else None,
        }
        return ChainMap(self._release, fixed)
