"""Finding out whether a state that has come back into the publisher's queue would make its key go back."""

from collections.abc import Sequence

from ferryman.store.connection.link import db
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.queues import CHOSEN, chosen
from ferryman.store.messages.tables import BY_INDEX

IS_NEWER = """h.key_hash = s.key_hash and h.lane = s.lane and h.key = s.key and h.position > s.position
    and h.raw_key is not distinct from s.raw_key and coalesce(h.topic, %(topic)s) = coalesce(s.topic, %(topic)s)"""
"""Whether the message `h` comes after the state `s`, under the same key and topic.

It need not be a state itself, because a serializer may spread one state over several messages.
"""
_COLUMNS = "lane, position, key_hash, key, raw_key, topic"


def maybe_sent(lease: Lease, positions: Sequence[int], topic: str) -> set[int]:
    """Return the positions of those states whose key may have a newer message on the broker.

    A newer one that is parked counts whatever its status, because any of its attempts may have arrived unconfirmed.
    So does one whose repeat was dropped or discarded. Only a state with a journal can be older than that.
    """
    rows = db.rows(
        f"""{BY_INDEX} with s as materialized (select {_COLUMNS}, journal from ferryman.to_publish where {CHOSEN}),
        batched as materialized (select * from ferryman.newest_batched_outgoing(
            %(endpoint)s, 'sent', array(select distinct key_hash from s), 0, %(first)s))
        select position from s
        where exists (select from ferryman.outgoing_sent h where {IS_NEWER} offset 0)
            or exists (select from batched h where {IS_NEWER} offset 0)
            or exists (select from ferryman.parked h where {IS_NEWER} and h.stage = 'publish' offset 0)
            or journal is not null and exists (
                select from ferryman.outgoing_history h where {IS_NEWER} and h.status in ('duplicate', 'discarded')
                    and h.journal @> '[{{"event": "repeated"}}]' offset 0)""",
        chosen(lease, positions) | {"topic": topic, "endpoint": lease.endpoint},
    )
    return {position for (position,) in rows}


def queued(lease: Lease, positions: Sequence[int], topic: str) -> set[int]:
    """Return the positions of those repeated or requeued states whose key has a newer message in the queue.

    It reads the whole lane, unless all the states are a backfill's. Those have no journal, and nothing has passed them.
    """
    wanted = "lane = %(lane)s and (key_hash in (select key_hash from s)) is true"
    rows = db.rows(
        f"""{BY_INDEX} with s as materialized (
            select {_COLUMNS} from ferryman.to_publish where {CHOSEN} and journal is not null),
        h as materialized (
            select {_COLUMNS} from ferryman.to_publish where {wanted} and position > %(first)s
            union all select {_COLUMNS} from ferryman.queued_in_batch where {wanted} and stage = 'publish')
        select position from s where exists (select from h where {IS_NEWER})""",
        chosen(lease, positions) | {"topic": topic},
    )
    return {position for (position,) in rows}
