"""What the cases share: one set of servers, each started when first needed, and the size of the run."""

import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import psycopg2

from tests.processes import ROOT, Site
from tools import servers

from .case import Invalid
from .usage import Stopwatch

T = TypeVar("T")

POSTGRES = {
    "shared_buffers": "2GB",
    "effective_cache_size": "8GB",
    "work_mem": "16MB",
    "maintenance_work_mem": "512MB",
    "min_wal_size": "4GB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "15min",
    "random_page_cost": 1.1,
    # Only Debezium needs these. It would spill large transactions to disk, and be disconnected while it is frozen.
    "wal_level": "logical",
    "logical_decoding_work_mem": "256MB",
    "wal_sender_timeout": 0,
}
PARTITIONS = 4
KAFKA_JAVA = ("-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35")


class Bench:
    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale
        self.run = ExitStack()
        """Closed when the whole run ends."""
        self.round = ExitStack()
        """Closed when the contender's round ends."""
        self._shared: dict[Callable[..., Any], Any] = {}

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def shared(self, make: Callable[["Bench"], T]) -> T:
        """What `make` returned when it was first asked for in this run."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    @cached_property
    def postgres(self) -> servers.Postgres:
        return self.run.enter_context(servers.Postgres(fsync=True, settings=POSTGRES))

    @cached_property
    def redis(self) -> servers.Redis:
        server = servers.Redis()
        if server.fake:
            raise servers.NotInstalled("the benchmark needs redis-server")
        return self.run.enter_context(server)

    @cached_property
    def kafka(self) -> servers.ApacheKafka:
        settings = {
            "message.max.bytes": 8 << 20,
            "log.segment.delete.delay.ms": 0,
            "log.retention.check.interval.ms": 10_000,
        }
        return self.run.enter_context(servers.ApacheKafka(settings, java_options=KAFKA_JAVA))

    @cached_property
    def rabbitmq(self) -> servers.RabbitMQServer:
        return self.run.enter_context(servers.RabbitMQServer())

    def folder(self, *, keep: bool = False) -> Path:
        """Like all that follows, it lasts for the round or, with `keep`, for the run."""
        return Path(self._owner(keep).enter_context(tempfile.TemporaryDirectory(prefix="ferryman-bench-")))

    def database(self, *, keep: bool = False) -> str:
        url = self.postgres.create_database()
        self._owner(keep).callback(self.postgres.drop_database, url)
        return url

    def topic(self, config: Mapping[str, object] | None = None, *, keep: bool = False) -> str:
        # It is named as Debezium would name it, which spares Debezium a transform.
        name = self.kafka.create_topic(f"t{uuid.uuid4().hex[:10]}.public.orders", PARTITIONS, config)
        self._owner(keep).callback(self.kafka.delete_topic, name)
        return name

    def site(self, database_url: str | None = None) -> Site:
        """A deployment's folder, on a new database unless one is given. What it starts ends with the round."""
        site = Site(self.folder(), database_url or self.database(), self.redis.url, self.kafka.url)
        self.round.callback(lambda: [process.kill() for process in site._started])
        return site

    def program(self, module: str, *arguments: object) -> servers.Process:
        """Run a module of the benchmark as a process of its own."""
        process = servers.Process([sys.executable, "-m", module, *map(str, arguments)], cwd=ROOT)
        self.round.callback(process.close)
        self.round.callback(process.kill)
        return process.start()

    def stopwatch(self, **programs: list[int]) -> Stopwatch:
        """Counts the running servers and the processes given, such as `Python=[worker.pid]`."""
        started = {"PostgreSQL": "postgres", "Kafka": "kafka", "RabbitMQ": "rabbitmq", "Redis": "redis"}
        own = {name: [getattr(self, server).pid] for name, server in started.items() if server in vars(self)}
        return Stopwatch(own | programs)

    def _owner(self, keep: bool) -> ExitStack:
        return self.run if keep else self.round


@contextmanager
def session(url: str) -> Iterator[Any]:
    """A cursor that commits each statement."""
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        yield connection.cursor()


def sql(url: str, statement: str, parameters: Any = None) -> list[Any]:
    with session(url) as cursor:
        cursor.execute(statement, parameters)
        return [] if cursor.description is None else cursor.fetchall()


def wait_for(condition: Callable[[], T], what: str, *, every: float = 0.02, timeout: float = 120) -> T:
    deadline = time.monotonic() + timeout
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise Invalid(f"waited {timeout:g} s for {what}")
        time.sleep(every)
    return outcome


def has_printed(process: servers.Process, text: str) -> bool:
    if not process.running:
        raise Invalid(f"{' '.join(process.argv[-4:])} has ended:\n{process.log_text[-3000:]}")
    return text in process.log_text
