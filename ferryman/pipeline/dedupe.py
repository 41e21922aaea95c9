"""The dedupe stage: dropping the waiting states that a later state of their key supersedes, which is called folding.

Each stage folds its own lane before it works on it. Workers of this stage fold the lanes that are stalled, so that an
outage or a pause piles up one state of each key and not one for each change.
"""

import logging
import time
from itertools import product

from ferryman.errors import describe
from ferryman.logs import RECURRING
from ferryman.pipeline import fingerprints
from ferryman.pipeline.incoming import duplicates
from ferryman.runtime.backstop import BatchRun, reconnect_if_lost
from ferryman.runtime.worker import Worker
from ferryman.store.connection.encoding import for_database
from ferryman.store.messages import folding, leases, queues, unconfirmed_sends
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.tables import DESERIALIZE, PUBLISH, STAGES

log = logging.getLogger("ferryman")

STALLED_INTERVALS = 3
RETRY_SECONDS = 10.0


def step(worker: Worker, stalled_for: float | None = None) -> bool:
    """Fold one lane whose states have waited for `stalled_for` seconds, and return whether there was such a lane."""
    settings = worker.settings
    stalled_for = STALLED_INTERVALS * settings.interval if stalled_for is None else stalled_for
    first, worker.turns.first_lane = worker.turns.first_lane, None
    for lane, stage in product([None] if first is None else [first, None], STAGES.values()):
        if lease := leases.take(stage, fingerprints.of_worker(worker, stage.kind), worker.token, stalled_for, lane):
            try:
                _fold_stalled(lease, settings.interval)
            except Overtaken:
                lease.rest(0, None)
            except Exception as error:  # the lane's own stage can go on, and narrows the fault down when it meets it
                cause = f"its waiting states cannot be deduplicated: {describe(error)}"
                log.warning('%s "%s" waits at dedupe: %s', stage.kind, lease.name, cause, extra=RECURRING)
                reconnect_if_lost()
                lease.fold_no_sooner_than(RETRY_SECONDS)
                lease.rest(0, for_database(cause))
            return True
    return False


def _fold_stalled(lease: Lease, interval: float) -> None:
    """Fold a lane from its cursor on, free it, and say when it may be folded again."""
    began = time.monotonic()
    with lease.transaction(release=True):
        if lease.stage is PUBLISH and lease.inherited:
            unconfirmed_sends.record_after_takeover(lease)
        _fold(lease, lease.cursor.position + 1)
        # However long the queue, going over it takes a small share of the time.
        lease.fold_no_sooner_than(interval + 30 * (time.monotonic() - began))


def fold(batch: Batch, run: BatchRun) -> None:
    """Drop from a claimed batch each state that a later one supersedes, whether that is in the batch or behind it."""
    lease = batch.lease
    # A narrowed batch touches no other message, or it could be blamed for another's fault.
    backlog = batch.full and batch.last > lease.folded_to and run.limit is None
    keys, positions = batch.messages.column("key") or (), batch.messages.positions
    if backlog or len(set(keys)) < len(keys):
        with lease.transaction():
            batch.drop(_fold(lease, min([*batch.stored, *positions]), None if backlog else max(positions)))


def _fold(lease: Lease, first: int, last: int | None = None) -> set[int]:
    """Move the superseded states between two positions to the history, and return their positions."""
    if lease.stage is not DESERIALIZE:
        return folding.fold(lease, first, last)
    # The consumer may have had batches queued before it was set to keep only the latest state.
    queues.unpack_head(lease, first, folding.WINDOW)
    # Repeats go first, or one would pass for its key's newest message.
    last = last or folding.window_end(lease, first)
    return duplicates.drop_repeats(lease, first, last) | folding.fold(lease, first, last)
