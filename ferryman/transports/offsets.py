"""Tracking how far a consumer has loaded each partition.

The consumer's own record decides where reading goes on, because it commits together with the messages. A Kafka
group's offsets are only a copy, which a restored database leaves too far ahead and which the broker lets expire.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol


class Partition(NamedTuple):
    """A topic, by its name in the settings, and the number of one of its partitions."""

    topic: str
    number: int


@dataclass(frozen=True)
class Position:
    """Where a partition is read from next."""

    topic_id: str | None
    """The id of the topic that the offset counts in, or None if it was not recorded. A recreated topic has a new id."""
    offset: int
    first_offset: int = 0
    """Where the consumer began to read the partition."""


Positions = Mapping[Partition, Position]


@dataclass
class Progress:
    """The range of offsets that a batch covers in a partition.

    It may hold no record, as after an aborted transaction.
    """

    partition: Partition
    start: Position
    """The batch may be stored only if this is still the stored position."""
    end: int
    """The offset to read next."""
    removed: list[range] = field(default_factory=list)
    """Offsets within the range that the broker deleted before they could be read."""

    @property
    def position(self) -> Position:
        """The position once the batch is stored."""
        return replace(self.start, offset=self.end)

    def split(self, offset: int) -> tuple["Progress", "Progress"]:
        """Return the range before `offset` and the rest, for a batch that is stored in parts."""
        head = Progress(self.partition, self.start, offset, [it for it in self.removed if it.stop <= offset])
        return head, Progress(self.partition, head.position, self.end, [it for it in self.removed if it.stop > offset])


class OffsetStore(Protocol):
    """One consumer's positions, shared by all its readers."""

    @property
    def owner(self) -> str:
        """An id for this consumer in this database, which stays the same in a restored copy."""

    def positions(self) -> Positions:
        """Return the position of every partition that has one."""

    def begin(self, starts: Positions, seen: Positions) -> Positions:
        """Store `starts` as the places where reading begins, and return all positions.

        A partition whose position is no longer the one in `seen` is left alone: another reader has been quicker.
        """

    def acknowledge(self, progress: Sequence[Progress]) -> Positions:
        """Record that the batch which made `progress` has been dealt with, and return all positions."""


class MemoryOffsets:
    """An `OffsetStore` in memory, for tests and for dry runs on a copy of the stored positions."""

    def __init__(self, positions: Positions | None = None, owner: str = "") -> None:
        self._positions = dict(positions or {})
        self.owner = owner

    def positions(self) -> Positions:
        return dict(self._positions)

    def begin(self, starts: Positions, seen: Positions) -> Positions:
        self._positions |= {it: start for it, start in starts.items() if self._positions.get(it) == seen.get(it)}
        return self.positions()

    def acknowledge(self, progress: Sequence[Progress]) -> Positions:
        ends = {it.partition: it.position for it in progress}
        return self.begin(ends, {it.partition: it.start for it in progress})
