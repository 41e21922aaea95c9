"""Turning changes to parts and looked-up rows into changes of the documents that show them.

A trigger registers only the key of the row that was written. The documents are found here, because a trigger would
make the writer pay for them, and could miss one that another transaction is changing.

One batch registers about `CHUNK_KEYS` documents at most. They are parked, and enter their lanes between live changes,
as a backfill's do. A change that has more documents is parked behind them, and so goes on at the pace of the sending.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ferryman.store.capture.documents import Tree
from ferryman.store.capture.triggers import part_path
from ferryman.store.messages import following, queues
from ferryman.store.messages.following import FanOut
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.message import Message
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.tables import BATCH_ROWS

CHUNK_KEYS = 5000
LIVE_KEYS = BATCH_ROWS
"""Up to this many documents go straight into the queue. It is a batch, so that parts' changes always do."""


def follow(batch: Batch, tree: Tree, lanes: int) -> None:
    """Take the changes that have a part's or look-up's key out of the batch, and register their documents."""
    changes = [row for row in batch.rows if row.part_path]
    if not changes:
        return
    with batch.lease.transaction():
        chunk = _Chunk(batch.lease, tree, lanes)
        chunk.fill(changes)
        following.postpone(batch.lease, chunk.unfinished)
        queues.remove(batch.lease, [row.position for row in changes if row.position not in chunk.unfinished])
    batch.drop({row.position for row in changes})


class _Chunk:
    """The documents that one batch registers."""

    def __init__(self, lease: Lease, tree: Tree, lanes: int) -> None:
        self._lease, self._lanes = lease, lanes
        self._paths = {part_path(path): path for path in tree.watched()[1:]}
        self._room = CHUNK_KEYS
        self.unfinished: dict[int, FanOut | None] = {}
        """By position, the changes that have documents left."""

    def fill(self, changes: Sequence[Message]) -> None:
        """Register the documents of new changes, and use the room that is left for those that are under way."""
        # A path that the settings no longer have is in no document, and `migrate` has asked for a backfill.
        changes = [row for row in changes if row.part_path in self._paths]
        under_way = {row.position: FanOut.parse(row.progress) for row in changes if row.progress}
        positions = {(row.part_path, row.key, row.origin): row.position for row in changes if row.progress}
        groups = defaultdict(list)
        # The newest come first, so that a live change does not wait for those of an earlier bulk update.
        for row in reversed([row for row in changes if not row.progress]):
            if (earlier := positions.get((row.part_path, row.key, row.origin))) is not None:
                under_way[earlier] = _changed_again(under_way[earlier])
            else:
                groups[row.part_path or "", row.origin].append(row)
        for (via, origin), rows in groups.items():
            if large := self._begin(via, origin, self._without_postponed(via, origin, rows)):
                under_way[large.position] = FanOut()
        for row in changes:
            if row.position in under_way and (left := self._continue(row, under_way[row.position])):
                self.unfinished[row.position] = left

    def _without_postponed(self, via: str, origin: str | None, rows: list[Message]) -> list[Message]:
        """Leave out the changes whose row has an earlier change postponed. That one then stands for both.

        The two must have the same origin, because a serializer may skip the changes that one origin made.
        """
        earlier = following.postponed(self._lease, via, origin, [row.key or "" for row in rows])
        for number, progress in (earlier[row.key] for row in rows if row.key in earlier):
            if progress:
                following.save_progress(number, _changed_again(progress))
        return [row for row in rows if row.key not in earlier]

    def _begin(self, via: str, origin: str | None, rows: list[Message]) -> Message | None:
        """Finish, with one query, as many new changes as there is room for. Return the first that did not fit."""
        found = following.first_documents(self._paths[via], [row.key or "" for row in rows], self._room + 1)
        fitting = found[-1][0] if len(found) > self._room else len(rows)
        keys = list(dict.fromkeys(key for index, key in found if index < fitting))
        self._register(keys, origin, later=CHUNK_KEYS - self._room + len(keys) > LIVE_KEYS)
        self.unfinished |= {row.position: None for row in rows[fitting + 1 :]}
        return rows[fitting] if fitting < len(rows) else None

    def _continue(self, row: Message, progress: FanOut) -> FanOut | None:
        """Register a change's next documents. Return how far it has come, or None if it is finished."""
        if not (room := self._room):
            return progress
        keys = following.next_documents(self._paths[row.part_path or ""], row.key or "", progress, room)
        self._register(keys, row.origin, later=True)
        if len(keys) == room:
            return replace(progress, after=keys[-1], chunks=progress.chunks + 1)
        return None if progress.again_to is None else FanOut(stop_at=progress.again_to)

    def _register(self, keys: Sequence[str], origin: str | None, *, later: bool) -> None:
        """Register changes for these documents' keys, and count them against the chunk's size."""
        if keys:
            following.register(self._lease, self._lanes, keys, origin, later=later)
            self._room -= len(keys)


def _changed_again(progress: FanOut) -> FanOut:
    """Go on to the last document, and then from the first up to here.

    Starting over would never reach the last documents of a row that keeps changing, and a round for each change would
    let the work pile up.
    """
    return replace(progress, again_to=progress.after, stop_at=None)
