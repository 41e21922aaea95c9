"""Isolating the message that makes a batch fail, so that it cannot block its lane.

Whatever makes a batch fail (its claim, a statement that reads or records it, or the commit), the stage's own code is
run again on smaller and smaller batches, until one message fails alone. That message is then parked as failed by a
minimal statement. So the backstop knows nothing of any stage's SQL, and a batch that succeeds pays nothing for it.

No message is blamed for a fault of the whole producer or consumer. To tell the two apart, each stage has a check that
puts a blank message through its statements. If that fails too, all the messages wait.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ferryman.errors import FerrymanError, describe
from ferryman.narrowing import Narrowing
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import database, is_outage, lease_database, sqlstate
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db
from ferryman.store.messages import leases, queues
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.message import Selection
from ferryman.store.messages.queues import Batch

log = logging.getLogger("ferryman")

FAILURES_ALONE = 2
"""How often a message must fail alone to be blamed. Once might be a DBA's cancelling the statement."""
LOST_CONNECTIONS_ALONE = 3
# A missing or forbidden table, column, function or schema.
_SCHEMA_STATES = ("42", "3F")


@dataclass
class BatchRun:
    """One run of a stage's code on one batch. It limits the batch's size, and records what the backstop needs."""

    limit: int | None = None
    """The most messages to claim, while a failed batch is being narrowed."""
    confirmed: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By position, the partition and offset of what the broker confirmed in a failed run. It is not sent again."""
    asked: int = 0
    """How many messages the claim asked for. It is 0 if the run failed before it had anything to do with a message."""
    positions: list[int] | None = None
    """What the claim returned, or None if it failed."""
    ran_handlers: bool = False
    lost_connection: bool = False

    def claim(self, lease: Lease, fields: Selection, rows: int, *, as_stored: bool = False) -> Batch:
        """Claim the lane's next messages, as `queues.claim` does, within this run's limit."""
        self.asked = min(rows, self.limit or rows)
        batch = queues.claim(lease, fields, self.asked, as_stored=as_stored and self.limit is None)
        self.positions = batch.messages.positions
        return batch


Work = Callable[[Worker, Lease, BatchRun], bool]


@dataclass(frozen=True)
class StageCode:
    """The functions with which a stage lets the backstop run its work."""

    work: Work
    """Works one batch, frees the lane with its last transaction, and returns whether there was work."""
    check: Callable[[Worker, Lease], None]
    """Raises if the stage's statements fail even for a blank message."""
    settle: Callable[[Worker, Lease], bool] = lambda worker, lease: False
    """Tries the lane's blocked messages again if they are due, and returns whether any could go on."""


class _Failure(NamedTuple):
    error: Exception
    positions: list[int]
    lost_connection: bool


class _LaneGone(Exception):
    """Raised if the lane is paused, empty or another worker's, or this worker must stop. The next one starts over."""


def reconnect_if_lost() -> bool:
    """Replace this thread's connection if the server has closed it, and return whether it had."""
    if not db.driver().closed:
        return False
    database.close()
    database.connect()
    return True


def is_schema_fault(error: BaseException) -> bool:
    """Return whether an error is about a table, column or privilege, and so not about any one message."""
    return (sqlstate(error) or "").startswith(_SCHEMA_STATES)


class Backstop:
    """Works one batch of a lane, and narrows it down if it fails.

    Args:
        worker: The lane's holder.
        lease: Its lease on the lane.
        code: The stage's work and check.
        fail: Parks the message at a position as failed, with an error, and frees the lane.
    """

    def __init__(self, worker: Worker, lease: Lease, code: StageCode, fail: Callable[[Lease, int, str], None]) -> None:
        self._worker = worker
        self._lease = lease
        self._code = code
        self._fail = fail
        self._confirmed: dict[int, tuple[int, int]] = {}
        self._holds_lane = True

    def work(self, begun: Work | None = None) -> bool:
        """Run one batch, and return whether there was work.

        An error that no message caused is raised with the lane still held. `begun` finishes a batch that the stage has
        already begun, and takes the place of the stage's work in the first run.
        """
        run = BatchRun(confirmed=self._confirmed)
        try:
            return (begun or self._code.work)(self._worker, self._lease, run)
        except Exception as error:  # nothing may jam a lane, not even a bug
            try:
                self._narrow(self._examine(error, run))
            except _LaneGone:
                if self._holds_lane:
                    self._lease.rest(0, for_database(describe(error)))
        return True

    def _narrow(self, first: _Failure) -> None:
        """Run ever smaller parts of a failed batch, and fail each message that fails alone."""
        lease = self._lease
        self._code.check(self._worker, lease)
        log.warning(
            '%s "%s": a batch of %d failed at %s, and is narrowed down: %s',
            *(lease.stage.kind, lease.name, len(first.positions), lease.stage.name, describe(first.error)),
        )
        narrowing = Narrowing(first.positions)
        for index, group in enumerate(narrowing):
            failure = self._run(len(group)) if index else first
            if failure and not narrowing.split(group):
                self._fail_if_certain(failure)

    def _run(self, limit: int) -> _Failure | None:
        """Run the stage on at most `limit` messages, and return the failure if there is one."""
        if not self._holds_lane:
            self._take_lane()
            if self._lease.inherited:  # another worker has sent from this lane meanwhile
                self._confirmed.clear()
        run = BatchRun(limit, self._confirmed)
        try:
            self._code.work(self._worker, self._lease, run)
        except Exception as error:
            return self._examine(error, run)
        self._holds_lane = False
        return None

    def _examine(self, error: Exception, run: BatchRun) -> _Failure:
        """Raise the error again unless a message may have caused it. Otherwise get ready for the next run."""
        lost_connection = reconnect_if_lost() or run.lost_connection
        if isinstance(error, Overtaken) or not run.asked or not (lost_connection or _may_be_a_message(error, run)):
            raise error
        # The lease in memory may be ahead of what was committed, so it is read again. No other worker can take the
        # lane in between, and meanwhile `status` shows the error.
        with db.atomic():
            self._lease.rest(-60, for_database(describe(error)))
            self._take_lane()
        positions = run.positions
        if positions is None:
            positions = queues.claim(self._lease, Selection(), run.asked).messages.positions
        if not positions:
            raise error
        return _Failure(error, positions, lost_connection)

    def _take_lane(self) -> None:
        """Take a new lease on the same lane, or raise `_LaneGone`."""
        old = self._lease
        if self._worker.should_leave():
            raise _LaneGone
        lease = leases.take(old.stage, {old.name: old.fingerprint}, old.token, lane=old.lane)
        if lease is None:
            raise _LaneGone
        self._lease, self._holds_lane = lease, True

    def _fail_if_certain(self, first: _Failure) -> None:
        """Fail a message that keeps failing alone, while a blank one passes."""
        witness = _lease_connection()
        for _ in range((LOST_CONNECTIONS_ALONE if first.lost_connection else FAILURES_ALONE) - 1):
            again = self._run(1)
            if again is None or (again.positions, again.lost_connection) != (first.positions, first.lost_connection):
                if again:
                    raise again.error
                return
        # An outage would have cut the process's other connection too.
        if first.lost_connection and _lease_connection() is not witness:
            raise first.error
        self._code.check(self._worker, self._lease)
        (position,) = first.positions
        self._fail(self._lease, position, self._explain(first))
        self._holds_lane = False

    def _explain(self, failure: _Failure) -> str:
        """Return the error to store on a message that failed alone."""
        cause = describe(failure.error, trace=not sqlstate(failure.error))
        if failure.lost_connection:
            return f"the database closed the connection {LOST_CONNECTIONS_ALONE} times while it ran alone: {cause}"
        if failure.positions[0] in self._confirmed:
            return f"the broker has confirmed it, but that could not be recorded: {cause}"
        return cause


def _may_be_a_message(error: Exception, run: BatchRun) -> bool:
    """Return whether one message could have caused the error, as opposed to an outage or a wrong setting."""
    if is_outage(error):
        return False
    if is_schema_fault(error):
        return run.ran_handlers  # a handler can change the role or the search path under the statements that follow
    # Ferryman raises its own errors for what the settings lack, and also around the errors of an ORM's connection.
    return not isinstance(error, FerrymanError) or sqlstate(error) is not None


def _lease_connection() -> object:
    """Return the connection on which this process renews its leases. The pool replaces one that has been cut."""
    with lease_database.borrowed():
        return lease_database.connection()  # type: ignore[no-untyped-call]
