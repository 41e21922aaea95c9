"""The application: concurrent transactions that change rows and documents and enqueue payments."""

import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg2
from psycopg2.extensions import TransactionRollbackError

from .checker.evidence import LINES, STREAMS
from .sql import query

WRITERS = 4
PROBE_KEYS = 48
ACCOUNTS = 1000
BACKLOG_SECONDS = 8
"""Once the sink lacks this many seconds' worth of payments, the writers slow to a fifth."""

_DISCONNECTED = ("08", "57", "25P03")
"""The SQLSTATEs of a lost connection, an operator's intervention, and a transaction that was idle for too long."""
_SHARES = {"payments": 0.75, "items": 0.2, "invoices": 0.05}
_INVOICES = 20_000
_WINDOW = {"items": 400, "invoices": 40}
_CHANGES_OF_A_KEY = {"items": 4, "invoices": 8}


class Writer:
    def __init__(self, url: str, seed: str) -> None:
        self._url = url
        self._random = random.Random(seed)

    def probe(self) -> int:
        """Give each of the keys that are kept for it one new stamp, and return that."""
        stamp = time.time_ns()
        for stream in STREAMS:
            cells = [key * (LINES if stream == "invoices" else 1) for key in range(PROBE_KEYS)]
            query(self._url, "select change(%s, %s, %s)", stream, cells, [stamp] * PROBE_KEYS)
        return stamp

    def work(self, traffic: "Traffic") -> None:
        while not traffic.stopping.is_set():
            try:
                with closing(psycopg2.connect(self._url, connect_timeout=10)) as connection:
                    while not traffic.stopping.is_set():
                        try:
                            self._transact(connection, traffic)
                        except TransactionRollbackError:  # a deadlock, or a conflict under serializable isolation
                            connection.rollback()
            except psycopg2.OperationalError:
                traffic.stopping.wait(0.2)
            except psycopg2.Error as error:
                if error.pgcode is not None and not error.pgcode.startswith(_DISCONNECTED):
                    raise

    def _transact(self, connection: Any, traffic: "Traffic") -> None:
        """One in twenty is rolled back, and one in thirty stays open while later ones commit."""
        chance = self._random
        size = chance.randint(1, max(round(traffic.rate / 10), 4))
        made: Counter[str] = Counter()
        with connection.cursor() as cursor:
            for stream, share in _SHARES.items():
                if cells := self._cells(stream, int(size * share + chance.random()), traffic.written[stream]):
                    deleting = 0 if stream == "payments" else 0.1
                    stamps = [None if chance.random() < deleting else chance.getrandbits(48) for _ in cells]
                    cursor.execute("select public.change(%s, %s, %s::bigint[])", [stream, cells, stamps])
                    made[stream] = cursor.fetchone()[0]
        if traffic.paced and chance.random() < 1 / 30:
            traffic.stopping.wait(chance.uniform(0.1, 2))
        if chance.random() < 1 / 20:
            connection.rollback()
        else:
            connection.commit()
            traffic.count(made)
        if traffic.paced:
            traffic.pace(size)

    def _cells(self, stream: str, count: int, written: int) -> list[int]:
        chance = self._random
        if stream == "payments":
            busy = [chance.randrange(ACCOUNTS) for _ in range(2)]
            return [
                PROBE_KEYS + (chance.choice(busy) if chance.random() < 0.2 else chance.randrange(ACCOUNTS))
                for _ in range(count)
            ]
        # The keys in use move on, so each fault is the last thing to touch some. No later change hides a stale one.
        keys = [written // _CHANGES_OF_A_KEY[stream] + chance.randrange(_WINDOW[stream]) for _ in range(count)]
        if stream == "items":
            return sorted({PROBE_KEYS + key for key in keys})
        return sorted({(PROBE_KEYS + key % (_INVOICES - PROBE_KEYS)) * LINES + chance.randrange(LINES) for key in keys})


class Traffic:
    """Keeps the writers at `rate` changes a second on average. After a stop they catch up at twice that.

    Unless `paced`, they write as fast as they can, and `rate` only sets the size of their transactions.
    """

    def __init__(self, rate: float, sink_url: str, *, paced: bool = True) -> None:
        self.rate, self.paced = rate, paced
        self.written: Counter[str] = Counter(dict.fromkeys(STREAMS, 0))
        self.stopping = threading.Event()
        self.errors: list[BaseException] = []
        self._sink_url = sink_url
        self._applied_before, self._payments_applied = _payments_applied(sink_url), 0
        self._began = time.monotonic()
        self._lock = threading.Lock()

    def count(self, made: Counter[str]) -> None:
        with self._lock:
            self.written.update(made)

    @property
    def backlog(self) -> float:
        """About how many of these writers' changes the sink lacks, going by the payments."""
        return (self.written["payments"] - self._payments_applied) / _SHARES["payments"]

    def pace(self, size: int) -> None:
        if self.backlog > BACKLOG_SECONDS * self.rate:
            speed = 0.2
        else:
            speed = 2 if self.written.total() < self.rate * (time.monotonic() - self._began) else 1
        self.stopping.wait(size * WRITERS / (self.rate * speed))

    def look_at_sink(self) -> None:
        """Bring `backlog` up to date."""
        self._payments_applied = _payments_applied(self._sink_url) - self._applied_before

    def watch(self) -> None:
        while not self.stopping.wait(0.5):
            with suppress(psycopg2.Error):  # a fault has the sink down
                self.look_at_sink()

    def employ(self, writer: Writer) -> None:
        try:
            writer.work(self)
        except Exception as error:  # the run reports it, and fails
            self.errors.append(error)


def _payments_applied(sink_url: str) -> int:
    """Return how many payments the sink has applied, apart from the probes'."""
    [(payments,)] = query(sink_url, "select sum(payments) from counter where key >= %s", PROBE_KEYS)
    return int(payments or 0)


@contextmanager
def writing(source_url: str, sink_url: str, seed: int, rate: float, *, paced: bool = True) -> Iterator[Traffic]:
    traffic = Traffic(rate, sink_url, paced=paced)
    threads = [threading.Thread(target=traffic.watch, daemon=True)]
    for number in range(WRITERS):
        writer = Writer(source_url, f"{seed} writer {number}")
        threads.append(threading.Thread(target=traffic.employ, args=[writer], daemon=True))
    for thread in threads:
        thread.start()
    try:
        yield traffic
    finally:
        traffic.stopping.set()
        for thread in threads:
            thread.join(30)
