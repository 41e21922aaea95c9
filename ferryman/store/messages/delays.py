"""Messages that were enqueued with a delay.

A delayed message is parked with no position, so it holds no other back and no claim reads it. When it is due, it gets
the next position in the serializer's queue. A message of its key that is enqueued between those two moments is parked
as delayed too, and due at once, so that it cannot pass. `ferryman.register` does that.
"""

from collections.abc import Sequence

from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.tables import BY_INDEX, SERIALIZE, insert_from

# From here on it counts as registered when it fell due, so that its delay shows in no backlog's age and no latency.
_QUEUED = {
    "position": "ferryman.next_number()",
    "registered_at": "m.due_at",
    "journal": """case when m.due_at > m.registered_at then jsonb_build_array(jsonb_build_object(
        'at', m.due_at, 'event', 'due', 'detail',
        to_char(m.registered_at at time zone 'UTC', '"it was enqueued at "YYYY-MM-DD HH24:MI:SS" UTC"'))) end""",
}


def queue_due(lease: Lease, rows: int, only: Sequence[int] | None = None) -> None:
    """Put up to `rows` of the lane's due messages into its queue. With `only`, those with other ids stay."""
    first = db.value(
        f"""{BY_INDEX} with m as (
            delete from ferryman.parked where id = any (array(
                select id from ferryman.parked
                where status = 'delayed' and lane = %(lane)s and due_at <= now()
                    and (%(only)s::bigint[] is null or id = any (%(only)s::bigint[]))
                order by due_at, id limit %(rows)s for update))
            returning *
        ),
        queued as (
            {insert_from("(select * from m order by due_at, id) m", SERIALIZE.queue, _QUEUED)} returning position)
        select min(position) from queued""",
        {"lane": lease.lane, "rows": rows, "only": only and array(only)},
    )
    if first is not None:
        lease.go_back_to(first)
