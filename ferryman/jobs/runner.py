"""The work of the jobs stage: claim the most urgent job, run it for one turn, and record how that ended."""

import logging
import threading
import time
from contextlib import nullcontext, suppress
from itertools import islice

from ferryman.config.declaration import find
from ferryman.errors import Again, Outage, Reject, describe
from ferryman.jobs.kinds import KINDS
from ferryman.jobs.turn import JobLost, Turn, overran
from ferryman.masking import MAX_SECRETS, masked, secrets_in
from ferryman.runtime.worker import Overrun, Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database, is_outage, lease_database
from ferryman.store.connection.link import lease_db
from ferryman.store.connection.session import working_as
from ferryman.store.jobs import interventions, job_table
from ferryman.store.jobs.job_table import JobClaim, Outcome

log = logging.getLogger("ferryman")

WAKE_SECONDS = 0.1
SUSPECT_CRASHES = 2
"""After this many crashes a job does not run beside another such job, so that only the one at fault is failed."""
MAX_CRASHES = 5

_suspects = threading.Lock()


class Runner:
    """Runs one job each time a worker calls it, and returns whether there was one.

    Args:
        every_pool: Whether to take jobs from every pool, and not only from the worker's.
        only: The id of the one job to run, for a command that waits for it.
    """

    def __init__(self, *, every_pool: bool = False, only: int | None = None) -> None:
        self._every_pool = every_pool
        self._only = only
        self._woken = 0.0
        self._held: int | None = None
        self._alone = False

    def __call__(self, worker: Worker) -> bool:
        if time.monotonic() - self._woken > WAKE_SECONDS:
            self._woken = time.monotonic()
            job_table.wake()
        pools = [pool for pool, *_ in job_table.queued_pools()] if self._every_pool else [worker.pool]
        claim = next(filter(None, (job_table.claim(worker.token, pool, self._only) for pool in pools)), None)
        if claim is None:
            return False
        self._held = claim.id
        self._alone = claim.crashes >= SUSPECT_CRASHES and _suspects.acquire(blocking=False)
        try:
            if claim.crashes >= SUSPECT_CRASHES and not self._alone:
                with lease_database.borrowed():
                    job_table.put_back(lease_db, claim.id, worker.token, 1)
            else:
                with working_as(worker.token):
                    try:
                        _give_turn(worker, claim)
                    except JobLost:
                        interventions.note_stopped(claim.id, worker.token)
        finally:
            self._end_isolation()
        self._held = None
        return True

    def release(self, worker: Worker) -> None:
        """Put back the job that a shutdown or an outage cut short, so that this is not counted as a crash."""
        self._end_isolation()
        if self._held is not None:
            with suppress(*DATABASE_ERRORS), lease_database.borrowed():
                job_table.put_back(lease_db, self._held, worker.token)

    def _end_isolation(self) -> None:
        if self._alone:
            self._alone = False
            _suspects.release()


def _give_turn(worker: Worker, claim: JobClaim) -> None:
    """Call the job's function, and record whether the job is done, goes on later, or has failed."""
    kind = KINDS.get(claim.kind)
    turn = Turn(worker, claim, kind.turn if kind else 0)
    try:
        if kind is None:
            raise Outage(f'this release has no job of kind "{claim.kind}"')
        if claim.crashes >= MAX_CRASHES:
            raise Reject(f"its process died {claim.crashes} times in a row while it ran")
        try:
            with turn.limited(kind.timeout) if kind.timeout else nullcontext():
                result = find(kind.function)(turn)
        except Again as again:  # within the outer try, since a checkpoint may fail to be saved
            turn.end(turn.again(again.after))
            return
        if not turn.ended:
            turn.end(turn.again() if turn.unfinished else Outcome("done", result=result))
    except (Exception, Overrun, SystemExit) as error:  # users' code
        if not turn.ended:
            _record(turn, error)


def _record(turn: Turn, error: BaseException) -> None:
    """Record an error with its secrets masked. After an outage the job waits, and after any other it has failed."""
    turn.revert_checkpoint()
    # The connection may be dead, or inside a transaction that an interruption left open.
    while database.in_transaction():
        database.pop_transaction()  # type: ignore[no-untyped-call]
    database.manual_close()  # type: ignore[no-untyped-call]
    database.connect()
    secrets = set(islice(secrets_in(job_table.from_json(turn.claim.params)), MAX_SECRETS))
    if is_outage(error):
        outcome = turn.again(min(turn.settings.interval, 1.0), masked(describe(error), secrets))
    elif isinstance(error, Overrun):
        outcome = Outcome("failed", error=overran(turn.limit))
    else:
        outcome = Outcome("failed", error=masked(describe(error, trace=True), secrets))
    turn.end(outcome)
    cause = (outcome.error or "").partition("\n")[0]
    log.warning('%s "%s": job %d, %s: %s', turn.claim.kind, turn.claim.name, turn.id, outcome.status, cause)
