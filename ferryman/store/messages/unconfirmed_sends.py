"""Repairing a key's order after a send that the broker never answered.

Such a state may still be on its way, in a network that heals or a broker that wakes, and arrive after a newer state.
Nobody hears of that, and the process that sent it may be gone. So each unconfirmed send is recorded, in the table
`doubt`. If its key has moved on, the newest state is sent again 10, 40 and 160 seconds later.
"""

from collections.abc import Sequence

from ferryman.store.connection.link import db
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.outbox import NEWEST_SENT, REPEATED, unpack_newest
from ferryman.store.messages.queues import CHOSEN, chosen, unpack_head
from ferryman.store.messages.tables import BATCH_ROWS, BY_INDEX, insert_from

_FIRST, _FACTOR, _LAST = "interval '10 seconds'", 4, "interval '160 seconds'"
_ROWS = 2000
_HEAD_ROWS = 2 * BATCH_ROWS
"""More than a batch, because late commits and revived messages may have come in before it."""
_HEAD = f"lane = %(lane)s order by position limit {_HEAD_ROWS}"

_NOTE = f"""{BY_INDEX} insert into ferryman.doubt (lane, position, key, topic, raw_key, delay, due_at)
    select lane, position, key, topic, raw_key, {_FIRST}, now() + {_FIRST}
    from (select lane, position, key, topic, raw_key, state from ferryman.to_publish where {{rows}}) q where state
    on conflict (lane, position) do update set delay = excluded.delay, due_at = excluded.due_at;"""
_SCHEDULE = """update ferryman.lane set doubt_due_at = (select min(due_at) from ferryman.doubt where lane = %(lane)s)
    where stage = 'publish' and id = %(lane)s"""


def record(lease: Lease, positions: Sequence[int]) -> None:
    """Record that the states at these positions were handed to the broker, which did not answer."""
    db.run(_NOTE.format(rows=CHOSEN) + _SCHEDULE, chosen(lease, positions))


def record_after_takeover(lease: Lease) -> None:
    """Treat the head of the queue as possibly sent, because the previous worker died while it held this lane."""
    unpack_head(lease, 0, _HEAD_ROWS)
    db.run(_NOTE.format(rows=_HEAD) + _SCHEDULE, lease.parameters)


def repeat_newest(lease: Lease, topic: str) -> None:
    """For each unconfirmed send that is due, queue its key's newest sent state again, if that is a later one."""
    ((keys, after),) = db.rows(
        "select array_agg(distinct key), min(position) from ferryman.doubt where lane = %s and due_at <= now()",
        [lease.lane],
    )
    if keys:
        unpack_newest(lease.lane, keys, after)
    first = db.value(
        f"""{BY_INDEX} with due as materialized (
            select * from ferryman.doubt where lane = %(lane)s and due_at <= now() order by due_at limit {_ROWS}
        ),
        ended as (
            delete from ferryman.doubt
            where lane = %(lane)s and position = any (array(select position from due where delay >= {_LAST}))
        ),
        put_off as (
            update ferryman.doubt set delay = delay * {_FACTOR}, due_at = now() + delay * {_FACTOR - 1}
            where lane = %(lane)s and position = any (array(select position from due where delay < {_LAST}))
        ),
        s as (
            select lane, hashtext(key) as key_hash, key, topic, raw_key, min(position) as position
            from due group by lane, key, topic, raw_key
        ),
        m as ({NEWEST_SENT}),
        back as ({insert_from("m", "ferryman.to_publish", REPEATED)} returning position)
        select min(position) from back""",
        lease.parameters | {"topic": topic},
    )
    db.run(_SCHEDULE, lease.parameters)
    if first is not None:
        lease.go_back_to(first)
