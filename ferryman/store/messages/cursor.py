"""Where in its queue a lane goes on reading.

While any transaction stays open, vacuum leaves every finished row in the queue's index, and a scan from the start
gets slower by the minute. So a lane reads on from a cursor. Positions are not commit order, though: an open
transaction may yet commit rows below it. The lane therefore watches each transaction that was open when the cursor
moved, with the cursor's place before that, and goes back there once when the transaction has ended.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Snapshot:
    """Which transactions a statement could not see."""

    running: frozenset[int]
    unseen_from: int
    """No transaction from this one on had ended."""
    begun_before: int
    """The reader's own xid. Every transaction that had taken a position before the reader began has a lower one."""

    @classmethod
    def parse(cls, text: str) -> "Snapshot":
        """Make a snapshot from the text of `pg_current_snapshot() || ':' || pg_current_xact_id()`."""
        _, xmax, running, own = text.split(":")
        return cls(frozenset(int(xid) for xid in running.split(",") if xid), int(xmax), int(own))

    def ended(self, xid: int) -> bool:
        """Return whether the transaction had committed or rolled back when the snapshot was taken."""
        return xid < self.unseen_from and xid not in self.running


@dataclass(frozen=True)
class Cursor:
    """The position after which a lane reads next, and the open transactions that may still commit rows below it."""

    position: int = 0
    floors: Mapping[int, int] = field(default_factory=dict)
    """Each watched transaction, and a position that all its rows lie above."""

    def back_to(self, position: int) -> "Cursor":
        """Return a cursor that is no further on than `position`, so that what follows it is read again."""
        return Cursor(min(self.position, position), self.floors)

    def after_empty_read(self, earlier: Snapshot) -> "Cursor":
        """Return the cursor after a read that found nothing.

        It stops watching the transactions that had ended before that read, because they left no rows.
        """
        return Cursor(self.position, {xid: floor for xid, floor in self.floors.items() if not earlier.ended(xid)})

    def after_read(self, snapshot: Snapshot, last: int, reached_end: bool) -> "Cursor":
        """Return the cursor after a batch, in which every row up to `last` that the snapshot saw has left the queue.

        It watches the transactions that were open at the time. `last` must be a position that had been given out
        before the reader's transaction began, because of those that began later the snapshot may not know.
        """
        open_then = [*snapshot.running, *range(snapshot.unseen_from, snapshot.begun_before)]
        floors = dict.fromkeys(open_then, self.position) | dict(self.after_empty_read(snapshot).floors)
        return Cursor(max(last, self.position) if reached_end else last, floors)
