"""What a verification stores for each key.

A topic is given as an index into the checkpoint's list of topics. A digest of None stands for a tombstone.
"""

from typing import Literal

import msgspec

Verdict = Literal["missing", "stale", "orphaned", "unknown"]
Place = tuple[int, bytes]
"""A topic, and a key on the wire."""


class Expected(msgspec.Struct, array_like=True, gc=False):
    """A message that a row would produce."""

    topic: int
    key: bytes
    digest: str | None
    source: str
    """The row's key."""


class Seen(msgspec.Struct, array_like=True, gc=False):
    """A message on a topic."""

    topic: int
    key: bytes
    digest: str | None
    partition: int
    time: float
    foreign: bool
    """Somebody else sent it."""
    id: str | None


class Suspect(msgspec.Struct, array_like=True):
    """A key whose last message was not what its row would produce."""

    topic: int
    key: bytes
    seen: Seen | None
    sources: list[str]
    """The keys of the rows that produce it. A serializer may give several rows one key."""
    digests: list[str | None] = []
    """What they produced at the last look. Any of these is right."""
    verdict: Verdict = "orphaned"
    error: str | None = None
    """Why the verdict is unknown."""
    remedy: Literal["register", "tombstone", "none"] = "none"
    moving: bool = False
    """A message that may settle it was on its way."""
    unread: bool = False
    """Its row was registered, and still to be read."""
    failed: bool = False
    expected: bool = False
    """A row produced it when the table was read."""

    @property
    def last(self) -> str | None:
        return self.seen.digest if self.seen else None


def keep_last(last: dict[Place, Seen], seen: Seen) -> None:
    """Keep `seen` in `last` if it is the later message of its key.

    Within a partition the offset decides, as it does for compaction. After partitions were added a key can be in two,
    and then the time decides.
    """
    place = (seen.topic, seen.key)
    held = last.get(place)
    if held is None or held.partition == seen.partition or held.time <= seen.time:
        last[place] = seen
