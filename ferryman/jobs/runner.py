"""The jobs stage's step: claim the most urgent job, give it a turn, and record how that ended."""

import logging
import threading
import time
from contextlib import nullcontext, suppress

from ferryman.config.declaration import find
from ferryman.errors import Again, Outage, Reject, describe
from ferryman.jobs.kinds import KINDS
from ferryman.jobs.turn import Lost, Turn, overran
from ferryman.runtime.worker import Overrun, Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database, is_outage, lease_database
from ferryman.store.connection.link import lease_db
from ferryman.store.connection.session import working_as
from ferryman.store.jobs import interventions, job_table
from ferryman.store.jobs.job_table import Claim, Outcome

log = logging.getLogger("ferryman")

WAKE_SECONDS = 0.1
SUSPECT_CRASHES = 2
"""From here on a job does not run beside another suspect, so that only the one that kills its process is blamed."""
MAX_CRASHES = 5

_suspects = threading.Lock()


class Runner:
    """A worker's step. It serves the worker's pool, or every pool, or only one job."""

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
                    except Lost:
                        interventions.note_stopped(claim.id, worker.token)
        finally:
            self._let_suspects_in()
        self._held = None
        return True

    def release(self, worker: Worker) -> None:
        """After the worker has ended. A job that a shutdown or an outage cut short is not to be counted as a crash."""
        self._let_suspects_in()
        if self._held is not None:
            with suppress(*DATABASE_ERRORS), lease_database.borrowed():
                job_table.put_back(lease_db, self._held, worker.token)

    def _let_suspects_in(self) -> None:
        if self._alone:
            self._alone = False
            _suspects.release()


def _give_turn(worker: Worker, claim: Claim) -> None:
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
    turn.fall_back()
    # The connection may be dead, or inside a transaction that an interruption left open.
    while database.in_transaction():
        database.pop_transaction()  # type: ignore[no-untyped-call]
    database.manual_close()  # type: ignore[no-untyped-call]
    database.connect()
    if is_outage(error):
        outcome = turn.again(min(turn.settings.interval, 1.0), describe(error))
    elif isinstance(error, Overrun):
        outcome = Outcome("failed", error=overran(turn.limit))
    else:
        outcome = Outcome("failed", error=describe(error, trace=True))
    turn.end(outcome)
    cause = (outcome.error or "").partition("\n")[0]
    log.warning('%s "%s": job %d, %s: %s', turn.claim.kind, turn.claim.name, turn.id, outcome.status, cause)
