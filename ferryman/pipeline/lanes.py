"""What every stage does around its own work: take a lane, queue what is due, work on a batch, and free the lane."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ferryman.config.endpoints import Endpoint
from ferryman.config.settings import Settings
from ferryman.errors import BrokerOutage, FerrymanError, describe
from ferryman.logs import RECURRING
from ferryman.narrowing import Narrowing
from ferryman.pipeline import fingerprints
from ferryman.runtime.backstop import Backstop, StageCode, Work, is_schema_fault, reconnect_if_lost
from ferryman.runtime.user_code import BATCH_SECONDS
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link, db
from ferryman.store.messages import delays, leases, parking, queues, waiting, workers
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.message import Message
from ferryman.store.messages.parking import Parked
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.tables import DESERIALIZE, PUBLISH, SERIALIZE, Stage

log = logging.getLogger("ferryman")

REVIVED_ROWS = 1000
"""At most half a batch, so that a backfill or a bulk requeue leaves the rest to live messages."""
QUICK_SECONDS = 0.5
"""Lanes share turns only while a turn takes less than this. Slower work is better spread over several workers."""
STAY_SECONDS = 0.5


class Shared(NamedTuple):
    """The result of a turn that several lanes shared."""

    worked: bool
    unfinished: Sequence[tuple[Lease, Work]] = ()
    """The lanes that are still held, each with the function that finishes its turn alone."""


class Sharing(NamedTuple):
    """The functions with which a stage serves several lightly loaded lanes in one turn, which saves round trips."""

    group: Callable[[Settings, str], Sequence[str]]
    """Names the endpoints whose lanes may share a turn with those of a given endpoint, if any may."""
    work: Callable[[Worker, Sequence[Lease]], Shared]


def serve(worker: Worker, stage: Stage, code: StageCode, sharing: Sharing | None = None) -> bool:
    """Work a batch of the lane that has waited longest, or of several lanes, and return whether there was work."""
    turns = worker.turns
    if not (held := turns.take_next(stage, fingerprints.of_worker(worker, stage.kind))):
        return False
    began = time.monotonic()
    worked = _share(worker, held, code, sharing) if sharing and len(held) > 1 else _hold(worker, held[0], code)
    worker.keeps_up = all(lease.caught_up and not lease.has_due for lease in held) and turns.are_few
    first = held[0]
    if time.monotonic() - began > QUICK_SECONDS:
        turns.separate(first.name)
    elif sharing and worked and turns.may_combine(first.name):
        turns.combine(sharing.group(worker.settings, first.name))
    if first.suspects:
        _run_suspects(worker, first, code, began + BATCH_SECONDS)
    elif stage is DESERIALIZE and worked and not first.caught_up and turns.are_few:
        # A turn costs much the same however few messages it has, so one batch a round would starve a backlog.
        turns.stay_with(first.lane, STAY_SECONDS)
    return worked


def _run_suspects(worker: Worker, first: Lease, code: StageCode, until: float) -> None:
    """Go on with a lane whose messages run one at a time. With one for each turn, it would stand nearly still."""
    lease: Lease | None = first
    while lease and lease.suspects and time.monotonic() < until and not worker.should_leave():
        if lease := leases.take(lease.stage, {lease.name: lease.fingerprint}, worker.token, lane=lease.lane):
            _hold(worker, lease, code)


def _share(worker: Worker, held: Sequence[Lease], code: StageCode, sharing: Sharing) -> bool:
    """Work on a batch of each lane in one turn, and return whether there was work."""
    try:
        worked, unfinished = sharing.work(worker, held)
    except Exception as error:  # each lane now gets a turn of its own, in which the cause is found and recorded
        log.debug("a shared turn at %s failed: %s", held[0].stage.name, describe(error))
        reconnect_if_lost()
        worker.turns.separate(held[0].name)
        for lease in held:
            lease.caught_up = False
            lease.rest(0, None)
        return True
    for lease, begun in unfinished:
        worked |= _hold(worker, lease, code, begun)
    return worked


def _hold(worker: Worker, lease: Lease, code: StageCode, begun: Work | None = None) -> bool:
    """Work on one batch under the lease, and return whether there was work.

    An error that no single message caused is recorded on the lane, which then rests.
    """
    stage = lease.stage
    try:
        settled = lease.has_due and code.settle(worker, lease)
        if lease.has_due:
            _revive(worker, lease, code)
        return Backstop(worker, lease, code, partial(_fail_alone, worker)).work(begun) or settled or not lease.has_due
    except Overtaken:
        lease.rest(0, None)
    except Exception as error:  # whatever it is, it is recorded on the lane, where `status` finds it
        # No message is to blame for an outage, a dropped column or a handler that cannot be imported. They all wait.
        cause = describe(error, trace=not isinstance(error, (FerrymanError, *DATABASE_ERRORS)))
        log.warning('%s "%s" waits at %s: %s', stage.kind, lease.name, stage.name, cause, extra=RECURRING)
        interval = worker.settings.interval
        reconnect_if_lost()
        seconds = min(interval, 1.0) if is_outage(error) else min(3 * interval, 3.0)
        lease.rest(seconds, for_database(cause), broker_outage=isinstance(error, BrokerOutage))
        return False
    return True


def _revive(worker: Worker, lease: Lease, code: StageCode) -> None:
    """Put the parked messages that are due back in the queue. One that cannot go back fails where it is."""
    rows = REVIVED_ROWS // 20 if lease.stage is DESERIALIZE else REVIVED_ROWS

    def bring_back(only: Sequence[int] | None) -> Exception | None:
        try:
            with lease.transaction():
                if lease.stage is not PUBLISH:
                    waiting.check_waiting(lease, rows, only)
                if lease.stage is SERIALIZE:
                    delays.queue_due(lease, rows, only)
                parking.revive(lease, rows, only)
        except DATABASE_ERRORS as error:
            if is_outage(error) or is_schema_fault(error):
                raise
            return error
        return None

    if bring_back(None):
        code.check(worker, lease)
        for group in (narrowing := Narrowing(parking.due(lease, rows))):
            if (error := bring_back(group)) and not narrowing.split(group):
                with lease.transaction():
                    failed = parking.fail_in_place(lease, group[0], describe(error))
                lease.has_parked = True
                if failed:
                    log_failure(lease, lease.stage.failed, group[0], None, describe(error))


def _fail_alone(worker: Worker, lease: Lease, position: int, error: str) -> None:
    """Fail the one message that made its batch's statement fail, and free the lane."""
    with lease.transaction(release=True):
        number = queues.fail_alone(lease, position, error)
        count_failures(lease, worker.settings.endpoints[lease.stage.kind][lease.name], [True], db)
    log_failure(lease, lease.stage.failed, number, None, error)


def apply_key_order(batch: Batch, relate: Callable[[Message, Parked], str | None]) -> None:
    """Park the batch's messages that an earlier parked message of their key blocks, and drop the parked ones that they
    supersede.

    `relate` says of a message and an earlier one whether that `holds` it, or is `replaced` by it.
    """
    lease = batch.lease
    if not lease.has_parked or not batch.messages:
        return
    parked = parking.with_keys(lease, {row.key for row in batch.rows if row.key is not None})
    held: list[int] = []
    holders: set[int] = set()
    replaced: set[int] = set()
    for row in batch.rows:
        earlier = [other for other in parked.get(row.key or "", ()) if other.position < row.position]
        relations = [(relate(row, other), other) for other in earlier] if row.key is not None else []
        if behind := {other.id for relation, other in relations if relation == "holds"}:
            held.append(row.position)
            holders |= behind
        else:
            replaced |= {other.id for relation, other in relations if relation == "replaced"}
    if held or replaced:
        with lease.transaction():
            parking.hold(lease, held, holders)
            if replaced:
                parking.mark_replaced(lease, replaced)
        batch.drop(set(held))


def failures_until_pause(lease: Lease, endpoint: Endpoint) -> int | None:
    """Return how many more failures in a row will pause the endpoint, or None if it has no `pause_after`."""
    return endpoint.pause_after and max(endpoint.pause_after - workers.failures_in_a_row(lease.endpoint), 1)


def count_failures(lease: Lease, endpoint: Endpoint, failed: Sequence[bool], link: Link) -> None:
    """Count a batch's failures in a row, and pause the endpoint at `pause_after`.

    `failed` has each outcome in order.
    """
    if endpoint.pause_after and failed:
        last_success = max((index for index, failure in enumerate(failed) if not failure), default=-1)
        run = workers.count_failures(link, lease.endpoint, len(failed) - last_success - 1, last_success >= 0)
        if run >= endpoint.pause_after:
            workers.pause_for_failures(link, lease.endpoint, lease.stage.name, run)
            log.error("%s is paused at %s after %d failures in a row", endpoint, lease.stage.name, run)


def log_failure(lease: Lease, status: str, number: int, key: str | None, error: str) -> None:
    """Log that a message has failed, with the first line of its error."""
    details = {lease.stage.kind: lease.name, "message_id": number, "key": key, "status": status}
    cause = error.partition("\n")[0]
    about = "" if key is None else f" key {key!r},"
    log.warning(
        '%s "%s": message %d,%s %s: %s', lease.stage.kind, lease.name, number, about, status, cause, extra=details
    )
