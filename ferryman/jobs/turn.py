"""Runs a job for one turn, which lasts from its claim until it is finished or queued again."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ferryman.errors import FerrymanError
from ferryman.jobs.job import Item, Job
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database, lease_database
from ferryman.store.connection.link import Link, db, lease_db
from ferryman.store.connection.session import Session, session_of
from ferryman.store.connection.user_settings import users_code
from ferryman.store.jobs import interventions, job_table
from ferryman.store.jobs.job_table import JobClaim, Outcome, from_json, to_json

REPORT_SECONDS = 0.5
REST_SECONDS = (0.001, 0.05)
"""The shortest and the longest rest."""
SLOWEST_SECONDS = 60.0

_RUNNING = Outcome("running")


class JobLost(BaseException):
    """The job was discarded, or went to another worker. A handler's `except Exception` does not catch this."""


def margin(limit: float) -> float:
    """Return how many seconds before its time limit a handler is told to stop."""
    return min(max(limit / 10, 1.0), limit / 4, 30.0)


def overran(limit: float) -> str:
    """Return the error of a job or step that ran past its time limit."""
    return f"it ran past its time limit of {limit:g} s, and was stopped"


class Turn(Job):
    """A claimed job: what its function is given, and the means to save its state while the claim holds.

    Args:
        worker: The worker that claimed the job.
        claim: The job's row as it was claimed.
        seconds: How long the turn lasts, unless `allow` sets another time.
    """

    def __init__(self, worker: Worker, claim: JobClaim, seconds: float) -> None:
        self.worker = worker
        self.settings = worker.settings
        self.claim = claim
        self.id = claim.id
        self.event = claim.event
        self.params = from_json(claim.params)
        self.checkpoint = from_json(claim.checkpoint)
        self.done = claim.done
        self.total = claim.total
        self.step = claim.step
        self.limit = seconds
        self.unfinished = False
        """Time ran out with work left."""
        self.restarting: Mapping[str, object] | None = None
        self.ended = False
        self._saved = (claim.checkpoint, claim.done, claim.total, claim.step)
        self._ending: Outcome | None = None
        self._depth = 0
        self._in_users_code = False
        self._items = 0
        self._counts = False
        self._messages_flow = False
        self._rested_at = time.thread_time()
        self._reported = time.monotonic()
        self._until = self._reported + seconds
        self._overrun_at = float("inf")

    def allow(self, limit: float) -> None:
        """Let the turn last for `limit` seconds from now, less the margin."""
        self._overrun_at = time.monotonic() + limit
        self._until = self._overrun_at - margin(limit)

    @property
    def time_left(self) -> float:
        return max(self._until - time.monotonic(), 0.0) if self.worker.may_go_on() else 0.0

    def time_remains(self) -> bool:
        """Return whether the turn has time left. If not, the job is queued again when its function returns."""
        self._report()
        self.unfinished |= self.time_left <= 0
        return not self.unfinished

    def while_time_remains(self, items: Iterable[Item]) -> Iterator[Item]:
        if not self.time_remains():
            return
        slowest = look_at = 0.0
        for item in items:
            began = time.monotonic()
            yield item
            self._items += 1
            now = time.monotonic()
            slowest = max(slowest, now - began)
            # An item may take longer than the margin.
            self.unfinished |= now + 1.25 * slowest > self._overrun_at
            if now >= look_at:
                self._yield_to_messages()
                look_at = now + REST_SECONDS[0]
            if not self.time_remains():
                return

    def progress(self, done: int, total: int | None = None) -> None:
        if max(abs(done), abs(total or 0)) >= 2**63:
            raise FerrymanError(f"progress({done}, {total}) is too large to be stored")
        self.done, self.total = int(done), self.total if total is None else int(total)
        self._counts = True
        self._report()

    def restart(self, params: Mapping[str, object]) -> None:
        if not isinstance(params, Mapping):
            raise FerrymanError(f"an event's parameters are a dictionary, not {type(params).__name__}")
        self.restarting = from_json(to_json(params))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        before = self._state()
        outermost = not database.in_transaction()
        self._depth += 1
        try:
            with database.atomic(settings=Session.start_for_users if self._in_users_code else Session.start):
                yield
                if self._in_users_code and outermost:
                    # Deferred triggers fire first, while the role and settings are still those that the job chose.
                    db.run(f"set constraints all immediate;{session_of(db.driver()).for_ferryman()}")
                state = self._state()
                self._save(db, state, self._ending or _RUNNING)
        except BaseException:
            self.checkpoint, self.done, self.total, self.step = from_json(before[0]), *before[1:]
            self._ending = None
            raise
        finally:
            self._depth -= 1
        if outermost:
            self._saved = state
            self.ended = self._ending is not None

    @contextmanager
    def limited(self, seconds: float) -> Iterator[None]:
        """Raise `Overrun` in the block once its time is up. If even that does not stop it, the job is failed."""
        self.limit = seconds
        with self.worker.limited(seconds, db.driver(), self._fail_as_overrun):
            yield

    @contextmanager
    def running_users_code(self, seconds: float) -> Iterator[None]:
        """Run users' code under a time limit, and afterwards undo any role or setting that it chose."""
        self._in_users_code = True
        try:
            with users_code(), self.limited(seconds):
                yield
        finally:
            self._in_users_code = False

    def end(self, outcome: Outcome) -> None:
        """Give the job its next status. Within `transaction` this commits with it, and otherwise at once."""
        if self._depth:
            self._ending = outcome
            return
        try:
            self._save(db, self._state(), outcome)
        except JobLost:
            # If the job was discarded, this is how far it really came.
            finished, checkpoint = outcome.status == "done", self._state()[0]
            interventions.note_stopped(self.id, self.worker.token, finished=finished, checkpoint=checkpoint)
            raise
        self.ended = True

    def revert_checkpoint(self) -> None:
        """Go back to the last saved checkpoint, because an error may have undone the work since then."""
        self.checkpoint, self.step = from_json(self._saved[0]), self._saved[3]

    def stalls(self) -> int:
        """Return how many turns in a row, including this one, have made no progress."""
        moved = from_json(self._state()[0]) != from_json(self.claim.checkpoint)
        moved |= self.done != self.claim.done if self._counts else self._items > 0
        if moved:
            return 0
        return self.claim.stalls + self.worker.may_go_on()

    def again(self, after: float = 0, error: str | None = None) -> Outcome:
        """Return the outcome that queues the job again after `after` seconds, or later if it makes no progress."""
        stalls = self.stalls()
        delay = max(after, stall_delay(stalls))
        return Outcome("waiting" if delay else "queued", delay, error, stalls=stalls)

    def _state(self) -> tuple[Any, ...]:
        return None if self.checkpoint is None else to_json(self.checkpoint), self.done, self.total, self.step

    def _save(self, link: Link, state: tuple[Any, ...], outcome: Outcome) -> None:
        if not job_table.save(link, self.id, self.worker.token, state[0], state[1:3], state[3], outcome):
            raise JobLost

    def _report(self) -> None:
        """Store the progress from time to time, and raise `JobLost` if this worker no longer holds the job."""
        if self._depth or time.monotonic() - self._reported < REPORT_SECONDS:
            return
        self._reported = time.monotonic()
        with suppress(*DATABASE_ERRORS), lease_database.borrowed():
            flowing = job_table.report(lease_db, self.id, self.worker.token, (self.done, self.total))
            if flowing is None:
                raise JobLost
            self._messages_flow = flowing

    def _yield_to_messages(self) -> None:
        """While messages flow, sleep for as long as this thread has computed, as they share the GIL."""
        computed = time.thread_time() - self._rested_at
        if computed >= REST_SECONDS[0]:
            if self._messages_flow:
                time.sleep(min(computed, REST_SECONDS[1]))
            self._rested_at = time.thread_time()

    def _fail_as_overrun(self, link: Link) -> None:
        with suppress(JobLost):
            self._save(link, self._saved, Outcome("failed", error=overran(self.limit)))


def stall_delay(stalls: int) -> float:
    """Return the seconds to wait: none after the first turn without progress, then twice as long each time."""
    return 0.0 if stalls < 2 else min(2.0 ** min(stalls - 4, 8), SLOWEST_SECONDS)
