"""The stored position of each Kafka partition that a consumer reads, and the gaps found on the way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ferryman.store.connection.bulk import as_json
from ferryman.store.connection.database import database
from ferryman.store.connection.link import db
from ferryman.store.messages import endpoints
from ferryman.store.messages.receipts import digest
from ferryman.transports.offsets import MemoryOffsets, Partition, Position, Positions, Progress

_THIS_PARTITION = "(endpoint, topic, partition) = (%(endpoint)s, %(topic)s, %(number)s)"


class StoredOffsets:
    """Keeps a consumer's Kafka positions in PostgreSQL. Each call borrows a connection, unless the thread has one."""

    def __init__(self, consumer: str) -> None:
        with database.borrowed():
            self.endpoint = endpoints.id_of("consumer", consumer)
            # The microsecond of the first migration tells databases apart, and a dump keeps it.
            installed = db.value(
                "select (extract(epoch from applied_at) * 1000000)::bigint from ferryman.migration where version = 1"
            )
        self.owner = digest(installed, consumer)

    def positions(self) -> Positions:
        """Return the offset at which each of the consumer's partitions goes on."""
        with database.borrowed():
            rows = db.rows(
                """select topic, partition, topic_id, coalesce(rewind_to, next_offset), first_offset
                from ferryman.loaded where endpoint = %s""",
                [self.endpoint],
            )
        return {Partition(topic, number): Position(*position) for topic, number, *position in rows}

    def begin(self, starts: Positions, seen: Positions) -> Positions:
        """Store where to start in partitions that have no position yet."""
        # `rewind_to` is a replay that was asked for before schema 9, and that no reader had begun.
        sql = """insert into ferryman.loaded as l (endpoint, topic, partition, topic_id, next_offset, first_offset)
            values (%(endpoint)s, %(topic)s, %(number)s, %(topic_id)s, %(offset)s, %(first_offset)s)
            on conflict (endpoint, topic, partition) do update
            set topic_id = excluded.topic_id, next_offset = excluded.next_offset, first_offset = excluded.first_offset,
                recheck_until = greatest(l.recheck_until, l.next_offset), rewind_to = null,
                replay_until = case when l.topic_id <> excluded.topic_id then 0 when l.rewind_to is null
                    then l.replay_until else greatest(l.replay_until, l.next_offset) end
            where l.topic_id is not distinct from %(seen_id)s
                and coalesce(l.rewind_to, l.next_offset) = %(seen_offset)s"""
        with database.borrowed():
            with db.atomic():
                for partition, start in sorted(starts.items()):
                    old = seen.get(partition)
                    before = {"seen_id": old and old.topic_id, "seen_offset": old and old.offset}
                    db.run(sql, self._parameters(partition) | vars(start) | before)
            return self.positions()

    def acknowledge(self, progress: Sequence[Progress]) -> Positions:
        """Return all positions. They have moved already, in the transaction that stored the batch."""
        return self.positions()

    def copy(self) -> MemoryOffsets:
        """Return the present positions in a store that changes nothing in the database."""
        return MemoryOffsets(self.positions(), self.owner)

    def rewind(self, partition: Partition, offset: int) -> None:
        """Move a partition back to `offset`, and have what is read again handled again. It never moves forward."""
        db.run(
            f"""update ferryman.loaded set next_offset = %(offset)s, replay_until = greatest(replay_until, next_offset)
            where {_THIS_PARTITION} and next_offset > %(offset)s""",
            self._parameters(partition) | {"offset": offset},
        )

    def skip(self, partition: Partition, offset: int) -> range:
        """Move a partition forward to `offset`, and return the offsets passed over. Call it in a transaction."""
        parameters = self._parameters(partition) | {"offset": offset}
        reached = db.value(f"select next_offset from ferryman.loaded where {_THIS_PARTITION} for update", parameters)
        db.run(
            f"update ferryman.loaded set next_offset = greatest(next_offset, %(offset)s) where {_THIS_PARTITION}",
            parameters,
        )
        return range(reached, offset)

    def _parameters(self, partition: Partition) -> dict[str, object]:
        return {"endpoint": self.endpoint, **partition._asdict()}


@dataclass(frozen=True)
class Locked:
    """A partition's row, locked for the transaction that stores a batch."""

    position: Position
    replay_until: int
    recheck_until: int

    def is_replayed(self, offset: int) -> bool:
        """Whether an operator has asked for the record at `offset` to be handled again."""
        return offset < self.replay_until

    def may_be_stored(self, offset: int) -> bool:
        """Whether the record at `offset` has to be looked up, because that offset has been loaded before."""
        return offset < self.position.offset or self.replay_until <= offset < self.recheck_until


def lock(endpoint: int, partitions: Iterable[Partition]) -> dict[Partition, Locked]:
    """Lock the rows of those `partitions` that have one, so that two readers store one after the other."""
    rows = db.rows(
        """select topic, partition, replay_until, recheck_until, topic_id, next_offset, first_offset
        from ferryman.loaded join unnest(%s::text[], %s::integer[]) with ordinality as p (topic, partition, n)
            using (topic, partition)
        where endpoint = %s order by n for update of loaded""",
        [*map(list, zip(*sorted(partitions), strict=True)), endpoint],
    )
    return {
        Partition(topic, number): Locked(Position(*position), replay_until, recheck_until)
        for topic, number, replay_until, recheck_until, *position in rows
    }


def assume_progress(endpoint: int, ends: Mapping[Partition, int]) -> list[Progress]:
    """Return progress from wherever each partition stands to its offset in `ends`, for records that no reader read."""
    for partition in sorted(ends):
        db.run("insert into ferryman.loaded values (%s, %s, %s, 0) on conflict do nothing", [endpoint, *partition])
    return [Progress(partition, it.position, ends[partition]) for partition, it in lock(endpoint, ends).items()]


def advance(endpoint: int, progress: Sequence[Progress]) -> None:
    """Move locked partitions to the end of their progress, and record the gaps in it.

    The end lies before the start if the broker has lost the tail of its log, and the reader has had to go back.
    """
    ends = [{"topic": it.partition.topic, "partition": it.partition.number, "next": it.end} for it in progress]
    db.run(
        """update ferryman.loaded l set next_offset = m.next,
            recheck_until = greatest(recheck_until, case when m.next < next_offset then next_offset end),
            replay_until = case when m.next >= replay_until then 0 else replay_until end
        from json_to_recordset(%s::json) as m (topic text, partition integer, next bigint)
        where (l.endpoint, l.topic, l.partition) = (%s, m.topic, m.partition)""",
        [as_json(ends), endpoint],
    )
    for it in progress:
        for removed in it.removed:
            db.run(
                """insert into ferryman.gap (endpoint, topic, partition, first_offset, last_offset)
                values (%s, %s, %s, %s, %s)""",
                [endpoint, *it.partition, removed[0], removed[-1]],
            )


@dataclass(frozen=True)
class Gap:
    """Offsets that the broker removed before the consumer had loaded them."""

    id: int | None
    """None if no reader has reached and recorded it yet."""
    consumer: str
    topic: str
    partition: int
    first_offset: int
    last_offset: int
    found_at: datetime
    messages: int
    """At most, because an offset may have held a transaction's marker or an aborted record."""

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}] {self.first_offset} to {self.last_offset}"

    @property
    def stamp(self) -> str:
        """Names exactly these offsets, so that a gap that has grown since it was shown is not acknowledged."""
        return f"{self.consumer} {self}"


def gaps() -> list[Gap]:
    """Return the gaps that nobody has acknowledged, oldest first. Those of retired consumers are left out."""
    rows = db.rows(
        """select g.id, e.name, g.topic, partition, first_offset, last_offset, found_at, last_offset - first_offset + 1
        from ferryman.gap g join ferryman.endpoint e on e.id = g.endpoint where not e.retired order by g.id"""
    )
    return [Gap(*row) for row in rows]


def remove_gaps(ids: Sequence[int]) -> set[int]:
    """Delete the gaps with these ids, and return the ids of those that were still there."""
    return {number for (number,) in db.rows("delete from ferryman.gap where id = any (%s) returning id", [list(ids)])}
