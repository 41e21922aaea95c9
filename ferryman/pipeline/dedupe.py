"""The dedupe stage: drop the waiting states that a later one replaces.

A stage folds its own lane before it works on it. Workers of this stage fold the lanes that are standing still, so
that an outage or a pause piles up one state of each key and not one for each change.
"""

import time

from ferryman.pipeline import screening
from ferryman.pipeline.worker import Worker
from ferryman.store import doubts, folding, leases
from ferryman.store.leases import Lease
from ferryman.store.queues import Batch, Row
from ferryman.store.tables import DESERIALIZE, PUBLISH, STAGES

STANDING_INTERVALS = 3


def step(worker: Worker, standing: float | None = None) -> bool:
    settings = worker.settings
    standing = STANDING_INTERVALS * settings.interval if standing is None else standing
    for stage in STAGES.values():
        if lease := leases.take(stage, list(settings.endpoints[stage.kind]), worker.token, standing):
            began = time.monotonic()
            with lease.transaction(release=True):
                if stage is PUBLISH and lease.inherited:
                    doubts.note_inherited(lease)
                _fold(lease, lease.cursor.position + 1)
                # However long the queue, going over it takes a small share of the time.
                lease.fold_no_sooner_than(settings.interval + 30 * (time.monotonic() - began))
            return True
    return False


def fold(batch: Batch[Row]) -> None:
    """Leave a batch of states with one for each key, and none that has a later one waiting behind the batch."""
    lease = batch.lease
    backlog = batch.full and batch.last > lease.folded_to
    if backlog or len({row.key for row in batch.rows}) < len(batch.rows):
        with lease.transaction():
            batch.drop(_fold(lease, batch.rows[0].position, None if backlog else batch.last))


def _fold(lease: Lease, first: int, last: int | None = None) -> set[int]:
    if lease.stage is not DESERIALIZE:
        return folding.fold(lease, first, last)
    # Repeats go first, or one would pass for its key's newest message.
    last = last or folding.window_end(lease, first)
    return screening.drop_repeats(lease, first, last) | folding.fold(lease, first, last)
