"""Running users' code so that an error, a hang or a crash costs one message and no other."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ferryman.errors import Again, Blocked, Outage, Reject, SomeBlocked, Wait, describe
from ferryman.narrowing import Narrowing
from ferryman.runtime.backstop import BatchRun
from ferryman.runtime.worker import Overrun, Worker
from ferryman.store.connection.database import database, is_misuse, is_outage
from ferryman.store.connection.link import Link, acting_on
from ferryman.store.connection.savepoints import savepoints
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.queues import Batch

SAVEPOINTS = 60
"""The most calls in one transaction. Past 64 subtransactions, every snapshot on the server gets slower."""
CRASHES_ALONE = 2
BATCH_SECONDS = 1.0

_turn = threading.Lock()
_alone: list[Worker] = []
"""The worker that is running a message alone in this process, after crashes.

It counts only while it holds its lease, as its thread may never end.
"""


@dataclass
class Outcomes:
    """The results of a batch's calls, by position. A message that has none was not tried, and stays in the queue."""

    results: dict[int, Any] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    waits: dict[int, Wait | Again | Blocked] = field(default_factory=dict)

    def __contains__(self, position: int) -> bool:
        return position in self.results or position in self.errors or position in self.waits

    @property
    def failed_in_order(self) -> list[bool]:
        """For each message that succeeded or failed, in queue order, whether it failed."""
        return [position in self.errors for position in sorted([*self.results, *self.errors])]


@dataclass(frozen=True)
class Call:
    """One call of a function, on one message or on several. It returns a result for each.

    If it raises `SomeBlocked`, that names the messages by their positions.
    """

    function: Callable[[Sequence[int]], Sequence[Any]]
    positions: Sequence[int]


@dataclass(frozen=True)
class Isolation:
    """Calls users' code on a batch, with a savepoint and a time limit for each call."""

    worker: Worker
    lease: Lease
    batch_run: BatchRun
    link: Link
    timeout: float
    ordering_key: Callable[[int], Hashable | None] = lambda position: None
    """Gives a position's ordering key. After a message has stopped, the later ones of its key are not tried."""
    hold_failed: bool = True
    stop_after_failures: int | None = None
    may_wait: bool = False
    """Whether `Wait` parks a message, as `Again` always does. If not, it is an error like any other."""

    def run(self, calls: Sequence[Call], outcomes: Outcomes) -> None:
        """Make each call under a savepoint. One that raises is undone, and split until its failing message is alone."""
        stop_at = time.monotonic() + BATCH_SECONDS
        failures_in_a_row = 0
        savepoint, connection = savepoints(self.link), self.link.driver()
        for call, narrowing, group in _groups(calls):
            if failures_in_a_row == self.stop_after_failures:
                return
            positions = self._untried(group, outcomes) if outcomes.errors or outcomes.waits else group
            if not positions:
                continue
            try:
                with savepoint():
                    results = self._call(call.function, positions)
                outcomes.results.update(zip(positions, results, strict=True))
                failures_in_a_row = 0
            except BaseException as error:  # users' code may raise anything, SystemExit included
                if not isinstance(error, Again) and is_outage(error) and not is_misuse(error, connection):
                    self.batch_run.lost_connection = bool(connection.closed)
                    raise Outage(describe(error)) from error
                if isinstance(error, SomeBlocked) and self.may_wait:
                    outcomes.waits.update(error.waits)
                    narrowing.retry(positions)
                    continue
                if narrowing.split(positions):
                    continue
                if isinstance(error, Again) or (isinstance(error, Wait | Blocked) and self.may_wait):
                    outcomes.waits[positions[0]] = error
                else:
                    outcomes.errors[positions[0]] = self._explain(error)
                    failures_in_a_row += 1
            # A slow function must not hold its transaction, or a shutdown, for a whole batch.
            if time.monotonic() > stop_at or not self.worker.may_go_on():
                return

    def _untried(self, positions: Sequence[int], outcomes: Outcomes) -> list[int]:
        """Return the positions that have no outcome yet, and that no earlier message of their key holds back."""
        stopped: dict[Hashable, int] = {}
        for position in sorted([*outcomes.waits, *(outcomes.errors if self.hold_failed else ())], reverse=True):
            if (key := self.ordering_key(position)) is not None:
                stopped[key] = position
        return [p for p in positions if p not in outcomes and p <= stopped.get(self.ordering_key(p), p)]

    def _call(self, function: Callable[[Sequence[int]], Sequence[Any]], positions: Sequence[int]) -> Sequence[Any]:
        def record_timeout(link: Link) -> None:
            self.lease.record_timeout(positions, self._explain(Overrun()), link)

        with (
            database.sealed(),
            acting_on(self.link),
            self.worker.limited(self.timeout, self.link.driver(), record_timeout),
        ):
            return function(positions)

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, Overrun):
            return f"it ran past its time limit of {self.timeout:g} s, and was stopped"
        return describe(error, trace=not isinstance(error, Reject))


def _groups(calls: Sequence[Call]) -> Iterator[tuple[Call, Narrowing[int], list[int]]]:
    for call in calls:
        for group in (narrowing := Narrowing(call.positions)):
            yield call, narrowing, group


def next_batch_size(lease: Lease, rows: int) -> int:
    """Return 1 while isolating a message that crashes workers, and `rows` otherwise.

    The batch that the workers died in had at most `rows` messages, so no more than that many are run alone.
    """
    lease.suspects = min(lease.suspects, rows)
    return 1 if lease.suspects else rows


@contextmanager
def under_suspicion(worker: Worker, batch: Batch) -> Iterator[Outcomes]:
    """Yield the batch's `Outcomes`, in which a message that has hung or killed its process has already failed.

    After two workers in a row have died holding a lane, its messages run one at a time, and a process runs only one
    such message at once. A message fails only if the process keeps dying while it runs alone.
    """
    lease, outcomes = batch.lease, Outcomes()
    if any(row.position == lease.suspect for row in batch.rows) and lease.suspect is not None:
        if lease.timeout_error:
            outcomes.errors[lease.suspect] = lease.timeout_error
        elif lease.suspect_runs >= CRASHES_ALONE:
            outcomes.errors[lease.suspect] = (
                f"the process died {lease.suspect_runs} times while it ran this message alone"
            )
    if outcomes.errors or not lease.suspects or not batch.rows:
        lease.suspects = 0 if outcomes.errors else lease.suspects
        yield outcomes
        return
    _wait_for_turn(worker)
    try:
        position = batch.rows[0].position
        with lease.transaction():
            lease.suspect_runs = lease.suspect_runs + 1 if lease.suspect == position else 1
            lease.suspect, lease.timeout_error = position, None
        yield outcomes
    finally:
        with _turn:
            _alone[:] = [other for other in _alone if other is not worker]


def _wait_for_turn(worker: Worker) -> None:
    """Wait until no other worker of this process is running a message alone. Raise `Outage` after a second."""
    for _ in range(200):
        with _turn:
            if not any(other.holds_lease() for other in _alone):
                _alone[:] = [worker]
                return
        time.sleep(0.005)
    raise Outage("another lane's message is being run alone, after crashes")
