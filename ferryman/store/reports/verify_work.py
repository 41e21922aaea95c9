"""A verification's work table. Keys are spread over buckets, so that a few buckets at a time can be compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar
from zlib import crc32

import msgspec

from ferryman.store.connection.bulk import as_table
from ferryman.store.connection.link import db
from ferryman.store.messages.tables import BY_INDEX

BUCKETS = 1024

_CHOSEN = "job = %s and round = %s and side = %s and bucket >= %s and bucket < %s"
_ERRORS = "job = %(job)s and round = 0 and side = 'capture errors'"


class Keyed(Protocol):
    @property
    def key(self) -> bytes: ...


Entry = TypeVar("Entry", bound=Keyed)


class _Packed(NamedTuple):
    bucket: int
    entries: bytes


@dataclass(frozen=True)
class Pile:
    """The stored entries of one side of the comparison, in one round of one job."""

    job: int
    round: int
    side: str

    def add(self, entries: Iterable[Keyed]) -> None:
        """Store entries, each in the bucket of its key."""
        buckets = defaultdict(list)
        for entry in entries:
            buckets[crc32(entry.key) % BUCKETS].append(entry)
        if packed := [_Packed(bucket, msgspec.msgpack.encode(its)) for bucket, its in sorted(buckets.items())]:
            rows, parameters = as_table(packed, {"bucket": "integer"}, ["entries"])
            db.run(
                f"""insert into ferryman.verify_work (job, round, side, bucket, entries)
                select %(job)s, %(round)s, %(side)s, bucket, entries from {rows} packed""",
                parameters | {"job": self.job, "round": self.round, "side": self.side},
            )

    def read(self, buckets: range, kind: type[Entry]) -> Iterator[Entry]:
        """Yield the entries in these buckets. Those of one key come in the order in which they were added."""
        decoder = msgspec.msgpack.Decoder(list[kind])  # type: ignore[valid-type]
        sql = f"{BY_INDEX} select entries from ferryman.verify_work where {_CHOSEN} order by bucket, id"
        for (entries,) in db.rows(sql, self._chosen(buckets)):
            yield from decoder.decode(entries)

    def remove(self, buckets: range) -> None:
        """Delete the entries in these buckets."""
        db.run(f"{BY_INDEX} delete from ferryman.verify_work where {_CHOSEN}", self._chosen(buckets))

    def _chosen(self, buckets: range) -> list[object]:
        return [self.job, self.round, self.side, buckets.start, buckets.stop]


def sweep(ending: int | None = None) -> None:
    """Remove the work of a job that is ending, and whatever discarded jobs have left."""
    db.run(
        """delete from ferryman.verify_work w
        where job = %s or not exists (select from ferryman.job where id = w.job)""",
        [ending],
    )


def note_capture_errors(job: int, endpoint: int) -> None:
    """Record the ids of the producer's capture errors that are visible as a job begins.

    A time would not do. The job may miss the writes of a transaction that is still open, so that one's error must stay.
    """
    db.run(
        """insert into ferryman.verify_work (job, round, side, bucket, entries)
        select %s, 0, 'capture errors', 0, convert_to(array_agg(id)::text, 'UTF8')
        from ferryman.capture_error where endpoint = %s group by id / 10000""",
        [job, endpoint],
    )


def clear_capture_errors(job: int) -> int:
    """Delete the capture errors that `note_capture_errors` recorded for a job, and return how many."""
    return db.run(
        f"""delete from ferryman.capture_error where id in (
            select unnest(convert_from(entries, 'UTF8')::bigint[]) from ferryman.verify_work where {_ERRORS})""",
        {"job": job},
    )
