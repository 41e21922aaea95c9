"""What the verification of a consumer keeps of each key."""

from typing import Literal

import msgspec

from ferryman import exact_json
from ferryman.rules.comparing.copies import Claim
from ferryman.rules.comparing.images import Image
from ferryman.transports.protocol import Record

UNTRACED = -1
"""The key space of the messages that cannot be read, and whose key names no row either."""
_ENTRY_BYTES = 200

KeyPlace = tuple[int, bytes]
"""The index of a key space, and a key in it."""


class StoredKey(msgspec.Struct, array_like=True, gc=False):
    """A key that a table has, as a JSON array of texts."""

    space: int
    key: bytes


class Posting(msgspec.Struct, array_like=True, gc=False):
    """Where a message is on its topic, and what orders it among the others of its row."""

    topic: int
    partition: int
    offset: int
    time: float
    key: bytes | None
    sequence: int | None
    sender: str | None

    def follows(self, other: "Posting") -> bool:
        """Return whether this message is the later one. As in the inbox, a Ferryman's sequence decides first."""
        is_one_series = (self.topic, self.key, self.sender) == (other.topic, other.key, other.sender)
        if is_one_series and self.sequence is not None and other.sequence is not None:
            return self.sequence >= other.sequence
        if (self.topic, self.partition) == (other.topic, other.partition):
            return self.offset >= other.offset
        return self.time >= other.time


class KeyState(msgspec.Struct, array_like=True):
    """What the topics last say of a key.

    Attributes:
        space: The index of its key space.
        key: Its values, as a JSON array of texts.
        route: The index of the route that reads it.
        posting: Its last message. None for a row that has no message.
        rows: What the tables should hold. None for a tombstone, and where they held just that when it was read.
        suspect: The tables may differ.
        partial: Its messages leave out columns that earlier ones gave.
        ignored: It is a tombstone that the rules ignore.
        shares_message: Its message holds other objects too.
        records: The messages that repair it, oldest first, each with the columns and parts that it gives.
        error: Why its last message cannot be read.
        size: The bytes of the bodies that it stands for.
        verdict: How the tables differed at the last look.
        names: In which columns or parts.
        progress: What its last message in the inbox was doing then, unless all had finished.
    """

    space: int
    key: bytes
    route: int
    posting: Posting | None = None
    rows: list[Image] | None = None
    suspect: bool = True
    partial: bool = False
    ignored: bool = False
    shares_message: bool = False
    records: list[tuple[list[str], Record]] = []
    error: str | None = None
    size: int = 0
    verdict: Literal["missing", "stale", "extra", "unknown"] = "unknown"
    names: list[str] = []
    progress: Literal["moving", "waiting", "failed"] | None = None

    @property
    def place(self) -> KeyPlace:
        return self.space, self.key

    @property
    def claim(self) -> Claim:
        return Claim(exact_json.decode(self.key), self.rows)

    @property
    def weight(self) -> int:
        """How many entries it counts as in memory."""
        return 1 + self.size // _ENTRY_BYTES


def latest(held: KeyState | None, found: KeyState) -> KeyState:
    """Return a key's state after both of these. A message that leaves columns out is laid over the one before it."""
    if held is None or held.posting is None or held.ignored:
        return found
    if found.ignored or (found.posting and not found.posting.follows(held.posting)):
        return held
    if found.partial and found.rows:
        found.partial, given = held.partial, set(found.rows[0].names)
        if held.rows and not given.issuperset(held.rows[0].names):
            found.rows, found.suspect = [held.rows[0].under(found.rows[0])], True
            found.records = [it for it in held.records if not given.issuperset(it[0])] + found.records
            found.shares_message |= held.shares_message
            found.size = max(found.size, held.size, sum(len(record.body or b"") for _, record in found.records))
    return found
