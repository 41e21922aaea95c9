"""Everything that a run starts, and the questions that it asks of the whole."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psycopg2

from .brokers import BROKERS, Broker
from .checker import evidence
from .checker.verdict import Verdict, judge
from .side import WORKERS, Side
from .writers import PROBE_KEYS, Writer

# After an unanswered send, the first repeat of the newest states belongs to draining. The later two are not awaited.
_UNFINISHED = """select exists (select from ferryman.queued)
    or exists (select from ferryman.parked where due_at is not null)
    or exists (select from ferryman.doubt where delay <= '10 seconds')"""
_FAILED = """select id, status, attempts, coalesce(error, journal::text) from ferryman.{register}
    where status not in ({usual}) or attempts > {attempts} or journal @> '[{{"event": "send_failed"}}]'
        or journal @> '[{{"event": "processing_failed"}}]'"""
_STATE = (
    "select now(), * from ferryman.worker",
    "select * from ferryman.lane",
    "select stage, lane, count(*), min(position) from ferryman.queued group by 1, 2 order by 1, 2",
    "select stage, lane, status, count(*), min(due_at) from ferryman.parked group by 1, 2, 3",
    "select pid, application_name, state, xact_start, wait_event, left(query, 200) from pg_stat_activity",
)


@dataclass
class Rig:
    broker: Broker
    source: Side
    sink: Side
    logs: Path
    broker_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def sides(self) -> dict[str, Side]:
        return {"source": self.source, "sink": self.sink}

    def probe(self, timeout: float, when_late: tuple[float, Callable[[], None]] | None = None) -> bool:
        """Write to enough keys to cover every lane and partition, and wait until the sink has applied them all."""
        began = time.monotonic()
        stamp = Writer(self.source.url, "probe").probe()
        arrived = "select count(*) from copy where key < %s and strpos(body, %s) > 0"
        while self.sink.sql(arrived, PROBE_KEYS, str(stamp)) != [(PROBE_KEYS * len(evidence.STREAMS),)]:
            waited = time.monotonic() - began
            if when_late and waited > when_late[0]:
                when_late[1]()
                when_late = None
            if waited > timeout:
                return False
            time.sleep(0.15)
        return True

    def settle(self, timeout: float) -> bool:
        """Wait until all that was written has been applied. The probe comes behind whatever the broker holds."""
        deadline = time.monotonic() + timeout

        def drained(side: Side) -> bool:
            while side.sql(_UNFINISHED) == [(True,)]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
            return True

        return drained(self.source) and self.probe(timeout) and drained(self.source) and drained(self.sink)

    def check(self) -> Verdict:
        ledger, sink = evidence.ledger(self.source.url), self.sink.url
        return judge(
            ledger,
            self.broker.arrivals(),
            evidence.applied(sink),
            evidence.copies(sink),
            evidence.counters(sink),
            queues_may_differ=self.broker.queues_may_differ,
        )

    def failed(self) -> list[str]:
        """The messages that have spent an attempt or been blamed, by Ferryman's own registers."""
        outgoing = _FAILED.format(register="outgoing", usual="'new', 'ready', 'sent', 'duplicate'", attempts=0)
        incoming = _FAILED.format(register="incoming", usual="'new', 'processed', 'duplicate'", attempts=0)
        return [
            f"{side.name}: message {number} is {status} after {attempts} attempts: {error}"
            for side, statement in ((self.source, outgoing), (self.sink, incoming))
            for number, status, attempts, error in side.sql(statement)
        ]

    def write_state(self, name: str) -> None:
        """Keep what tells why work stands still."""
        with (self.logs / f"{name}.txt").open("w") as file, suppress(psycopg2.Error):
            for side in self.sides.values():
                for statement in _STATE:
                    rows = (" | ".join(" ".join(str(value).split()) for value in row) for row in side.sql(statement))
                    print(f"\n{side.name}: {statement}", *rows, sep="\n", file=file)

    def _keep_server_logs(self) -> None:
        servers = {"broker": self.broker.server}
        for name, side in self.sides.items():
            servers[f"{name}-pgbouncer"] = side.pgbouncer
        for name, server in servers.items():
            with suppress(FileNotFoundError):
                shutil.copyfile(server.log, self.logs / f"{name}.log")


@contextmanager
def _copy_of_code() -> Iterator[Path]:
    """Processes restart all through a run, and must not pick up what is edited in the meantime."""
    root = Path(__file__).parents[2]
    with tempfile.TemporaryDirectory(prefix="ferryman-code-") as folder:
        for package in ("ferryman", "actors", "tools"):
            shutil.copytree(root / package, Path(folder, package))
        shutil.copy(root / "scheduler.py", folder)
        yield Path(folder)


@contextmanager
def assemble(broker_name: str, logs: Path, *, strict_database: bool = False) -> Iterator[Rig]:
    """Start it all on free loopback ports. Nothing but the logs outlives the block."""
    logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        code = stack.enter_context(_copy_of_code())
        broker = BROKERS[broker_name](2 * WORKERS)
        source = Side("source", broker, broker.proxies[:WORKERS], code, logs, strict=strict_database)
        sink = Side("sink", broker, broker.proxies[WORKERS:], code, logs, strict=strict_database)
        rig = Rig(broker, source, sink, logs)
        for part in (broker.server, *broker.proxies):
            stack.push(part)
        with ThreadPoolExecutor() as pool:
            starts = [pool.submit(part.start) for part in (broker.server, *broker.proxies)]
            starts += [pool.submit(side.start_servers, stack) for side in (source, sink)]
            for start in starts:
                start.result()
            stack.callback(rig._keep_server_logs)
            list(pool.map(Side.migrate, (source, sink)))
        for process in (*source.processes.values(), *sink.processes.values()):
            stack.callback(process.kill)
        broker.prepare(stack)
        for process in (*source.processes.values(), *sink.processes.values()):
            process.start()
        yield rig
