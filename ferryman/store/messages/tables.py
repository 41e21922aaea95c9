"""The names of the stages' tables, the columns that they share, and how rows reach them from Python."""

from collections.abc import Mapping
from dataclasses import dataclass

from ferryman.store.messages.message import COLUMNS

MAX_ATTEMPTS = 3
"""How often a refused send is tried. A CHECK on `parked` repeats the number, so a change needs a migration."""
LANES_PER_ENDPOINT = 64
"""A lane's id is this times its endpoint's id, plus the lane's number. Stored rows depend on it."""
BATCH_ROWS = 4000
"""The most messages in a batch, whether it is claimed, sent or stored."""
ENCODED_ROWS = 2000
"""The most rows that Python encodes at once, as Avro or in an envelope. Their objects take more memory than bodies."""
BATCH_BYTES = 2 * 2**20
LARGEST_BATCHED_MESSAGE = 16_384
"""A message of more bytes keeps a row of its own, because a batch would save nothing."""
REPAIR_SOURCE = "ferryman verify"
"""The sender of the tombstones that a consumer's repair makes up."""
SMALLEST_QUEUED_BATCH = 32
"""Fewer messages than this enter a queue as rows, which costs less."""
SMALLEST_UNINDEXED_BATCH = 100
"""The history indexes the keys of smaller batches. A migration has fixed the number."""

# A queue swings between empty and huge, so its statistics are always wrong: the planner must use the indexes anyway.
BY_INDEX = "set local enable_seqscan = off; set local enable_bitmapscan = off; set local jit = off;"


@dataclass(frozen=True)
class Stage:
    """A stage that works on lanes."""

    name: str
    kind: str
    direction: str
    status: str
    """Of a message that waits for it."""

    @property
    def failed(self) -> str:
        """The status of a message that has failed in it."""
        return "send_failed" if self.name == "publish" else "processing_failed"

    @property
    def queue(self) -> str:
        """The table of the messages that wait for the stage."""
        return f"ferryman.to_{self.name}"

    @property
    def history(self) -> str:
        """The table of the finished messages of the stage's direction that have a row of their own."""
        return f"ferryman.{self.direction}_history"


SERIALIZE = Stage("serialize", "producer", "outgoing", "new")
PUBLISH = Stage("publish", "producer", "outgoing", "ready")
DESERIALIZE = Stage("deserialize", "consumer", "incoming", "new")
STAGES = {stage.name: stage for stage in (SERIALIZE, PUBLISH, DESERIALIZE)}


def insert_from(source: str, table: str, changes: Mapping[str, str], prefix: str = "") -> str:
    """Return SQL that copies the messages called `m` in `source` into a table.

    `changes` has SQL expressions for the columns that are to differ.
    """
    values = {name: f'm."{prefix}{name}"' for name in COLUMNS} | dict(changes)
    names = ", ".join(f'"{name}"' for name in values)
    return f"insert into {table} ({names}) select {', '.join(values.values())} from {source}"


def tallied(insert: str) -> str:
    """Return the end of a `with` statement that runs `insert` into a history, tallies it, and selects the count."""
    return f"""
        finished as ({insert} returning lane, status, id, registered_at),
        counted as (
            select lane, status, date_trunc('minute', now()), count(*) as messages, min(id), max(id),
                sum(date_part('epoch', statement_timestamp() - registered_at))
            from finished group by lane, status
        ),
        tally as (
            insert into ferryman.tally as t select * from counted order by lane, status
            on conflict (lane, status, minute) do update set
                messages = t.messages + excluded.messages, delay = t.delay + excluded.delay,
                first_id = least(t.first_id, excluded.first_id), last_id = greatest(t.last_id, excluded.last_id)
        )
        select coalesce(sum(messages), 0)::integer from counted"""
