"""One deployment of a run, with servers of its own: PostgreSQL, PgBouncer, Redis, two workers and a clock."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

from ferryman.servers import PgBouncer, Postgres, Process, Proxy, Redis
from ferryman.servers.process import run

from .brokers import Broker
from .sql import query

WORKERS = 2

_AT_WORK = """select process, w.stage from ferryman.worker w
    where expires_at > now() and (w.stage = 'load' or token in (select holder from ferryman.lane))"""


@dataclass
class Worker:
    name: str
    process: Process
    database: Proxy
    broker: Proxy


class Side:
    def __init__(self, name: str, broker: Broker, broker_proxies: Sequence[Proxy], code: Path, logs: Path) -> None:
        self.name = name
        # Frequent checkpoints keep the recovery from a crash short.
        self.postgres = Postgres(settings={"checkpoint_timeout": "30s", "full_page_writes": False})
        self.pgbouncer = PgBouncer(self.postgres, {"log_connections": 0, "log_disconnections": 0})
        self.redis = Redis()
        self.url = self.postgres.url
        """Straight to PostgreSQL, for the run's own eyes."""
        self.entrance = Proxy(self.postgres.port)
        """The way in for whoever is not a worker."""
        self.pooled = False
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

    def start_servers(self, stack: ExitStack) -> None:
        for server in (self.postgres, self.pgbouncer, self.redis):
            stack.enter_context(server)
        for proxy in self._proxies:
            stack.enter_context(proxy)
        self.sql((self._code / "faults" / "deployment" / f"{self.name}.sql").read_text())

    def migrate(self) -> None:
        run([Path(sys.executable).with_name("ferryman"), "migrate"], cwd=self._code, env=self._environment)

    def new_clock(self, name: str) -> Process:
        return Process(
            [sys.executable, "scheduler.py"], self._code, self._environment, self._logs / f"{self.name}-{name}.log"
        )

    def sql(self, statement: str, *parameters: object) -> list[Any]:
        return query(self.url, statement, *parameters)

    def route(self, *, pooled: bool) -> None:
        """Send all traffic through PgBouncer, or straight to PostgreSQL. The old connections are dropped."""
        self.pooled = pooled
        for proxy in self._proxies:
            proxy.target_port = self.pgbouncer.port if pooled else self.postgres.port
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

    def _environment_for(self, to_database: Proxy, to_broker: Proxy) -> dict[str, str | None]:
        return self._broker.environment(to_broker) | {
            "FERRYMAN_SETTINGS": f"faults.deployment.{self.name}",
            "PYTHONPATH": str(self._code),
            "DATABASE_URL": to_database.reroute(self.url),
            "REDIS_URL": self.redis.url,
        }
