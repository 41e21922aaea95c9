"""What the verification of a consumer asks about its messages that have not finished."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ferryman.messages import stored_key
from ferryman.store.connection.bulk import array
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db
from ferryman.store.messages.stripping import IS_ERASED
from ferryman.transports.offsets import Partition
from ferryman.transports.protocol import Record

KeyProgress = Literal["moving", "waiting", "failed"]
_RANKED: tuple[KeyProgress, ...] = ("failed", "waiting", "moving")


class Sought(NamedTuple):
    """A key of a topic, and where on the topic its last message is, if it has one."""

    topic: str
    key: bytes | None
    partition: int | None = None
    offset: int | None = None


def loaded(endpoint: int, *, lock: bool = False) -> dict[Partition, int]:
    """Return the offset from which each partition is loaded next. With `lock`, the readers wait for the commit."""
    # The readers lock their partitions in this order too.
    rows = db.rows(
        f"""select topic, partition, coalesce(rewind_to, next_offset) from ferryman.loaded where endpoint = %s
        order by topic collate "C", partition {"for update" if lock else ""}""",
        [endpoint],
    )
    return {Partition(topic, number): offset for topic, number, offset in rows}


def erased(endpoint: int, records: Sequence[Record]) -> set[tuple[str, int | None, int | None]]:
    """Return the topic, partition and offset of the erased messages that share a key with one of these records."""
    keys = [it.message_id or str(it.offset) if it.key is None else stored_key(it.key)[0] for it in records]
    rows = db.rows(
        f"""select topic, partition, "offset" from ferryman.incoming_history m
        where lane between ferryman.first_lane(%(endpoint)s) and ferryman.last_lane(%(endpoint)s)
            and key_hash = any (array(select hashtext(k) from unnest(%(keys)s::text[]) k)) and {IS_ERASED}""",
        {"endpoint": endpoint, "keys": array(map(for_database, keys))},
    )
    return set(map(tuple, rows))


def progress(endpoint: int, sought: Sequence[Sought]) -> list[KeyProgress | None]:
    """Return for each key what its unfinished messages are doing, or None if all are loaded and have finished.

    The positions are read first, and then all the tables in one statement, so no message slips between two of them.
    """
    if not sought:
        return []
    positions = loaded(endpoint)
    names = [f"{it.partition}@{it.offset}" if it.key is None else for_database(stored_key(it.key)[0]) for it in sought]
    lanes = """stage = 'deserialize'
        and lane between ferryman.first_lane(%(endpoint)s) and ferryman.last_lane(%(endpoint)s)"""
    name = """coalesce(key, partition || '@' || "offset")"""
    rows = db.rows(
        # With too little memory to hash the keys, each message would be compared with each of them.
        f"""set local jit = off; set local work_mem = '64MB';
        select topic, name, max(rank) from (
            select topic, {name} as name, 2 as rank from ferryman.queued where {lanes}
            union all
            select topic, {name}, case when status = 'processing_failed' then 0
                when status = 'waiting' or due_at is null then 1 else 2 end
            from ferryman.parked where {lanes}
        ) unfinished where (name in (select unnest(%(names)s::text[]))) is true group by topic, name""",
        {"endpoint": endpoint, "names": array(names)},
    )
    found = {(topic, name): _RANKED[rank] for topic, name, rank in rows}
    return [
        "moving"
        if it.offset is not None and it.offset >= positions.get(Partition(it.topic, it.partition or 0), 0)
        else found.get((it.topic, name))
        for it, name in zip(sought, names, strict=True)
    ]
