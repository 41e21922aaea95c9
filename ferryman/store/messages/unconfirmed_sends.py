"""Repairing a key's order after a send that the broker never answered.

Such a state may still be on its way, in a network that heals or a broker that wakes, and arrive after a newer state.
Nobody hears of that, and the process that sent it may be gone. So each unconfirmed send is recorded, in the table
`doubt`. If its key has moved on, the newest state is sent again 10, 40 and 160 seconds later.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ferryman.store.connection.bulk import array, as_json
from ferryman.store.connection.link import db
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.newer_states import IS_NEWER
from ferryman.store.messages.queues import CHOSEN, chosen, unpack_head
from ferryman.store.messages.stripping import IS_STRIPPED
from ferryman.store.messages.tables import BATCH_ROWS, BY_INDEX, LANES_PER_ENDPOINT, insert_from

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
_DUE = f"select * from ferryman.doubt where lane = %(lane)s and due_at <= now() order by due_at, position limit {_ROWS}"

# Each position is looked up in an object: under stale statistics a join would be a nested loop.
NOTE_TAKEN = """update ferryman.doubt d set not_before = greatest(not_before, ((
        select jsonb_object_agg(name, position order by position) from (
            select row(t.lane, t.key, t.raw_key, nullif(t.topic, e.topic))::text as name, t.position
            from taken t join ferryman.endpoint e on e.id = ferryman.endpoint_of(t.lane)
            where t.status in ('sent', 'send_failed', 'ready')) named
    ) ->> row(d.lane, d.key, d.raw_key, nullif(d.topic, e.topic))::text)::bigint)
    from ferryman.endpoint e
    where e.id = ferryman.endpoint_of(d.lane) and d.lane = any (array(select distinct lane from taken))
        and (d.key in (select key from taken)) is true"""
"""Notes that the messages `taken` may be on the broker, so that no older state of their keys is repeated."""
# For each of the states `s`, takes its key's newest message from the history, if that is a newer state.
# While a still newer one is parked, the repeat would only be dropped, so the message stays in the history as sent.
_TAKE_NEWEST = f"""taken as (
        delete from ferryman.outgoing_sent m where state and not {IS_STRIPPED} and id = any (array(
            select (select id from ferryman.outgoing_sent h
                    where {IS_NEWER} and h.position >= coalesce(s.not_before, 0)
                    order by h.position desc limit 1) from s))
            and not exists (
                select from ferryman.parked h, (select m.*) s where {IS_NEWER} and h.stage = 'publish' offset 0)
        returning *),
    noted as ({NOTE_TAKEN})"""
_REPEATED = {
    "requeued": "true",
    "topic": "nullif(m.topic, %(topic)s)",
    "journal": "ferryman.noted(m.journal, 'repeated', 'a stalled worker may have sent an older state after it')",
}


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
        _unpack_newest(lease.lane, keys, after)
    first = db.value(
        f"""{BY_INDEX} with s as (
            select lane, hashtext(key) as key_hash, key, topic, raw_key, min(position) as position,
                max(not_before) as not_before
            from ({_DUE}) due group by lane, key, topic, raw_key
        ),
        {_TAKE_NEWEST},
        back as ({insert_from("taken m", "ferryman.to_publish", _REPEATED)} returning position)
        select min(position) from back""",
        lease.parameters | {"topic": topic},
    )
    db.run(
        f"""with due as materialized ({_DUE}),
        ended as (
            delete from ferryman.doubt
            where lane = %(lane)s and position = any (array(select position from due where delay >= {_LAST}))
        )
        update ferryman.doubt set delay = delay * {_FACTOR}, due_at = now() + delay * {_FACTOR - 1}
        where lane = %(lane)s and position = any (array(select position from due where delay < {_LAST}));
        {_SCHEDULE}""",
        lease.parameters,
    )
    if first is not None:
        lease.go_back_to(first)


def repeat_after_late_send(lane: int, states: Sequence[Mapping[str, Any]], topic: str, token: str) -> bool:
    """Queue the newest sent state of each key again, if it is newer than the state given.

    Returns False, with nothing done, while the lane has a holder, whose sends are not yet in the history.
    """
    with db.atomic():
        if not db.run(
            """select from ferryman.lane l where stage = 'publish' and id = %s
                and not exists (select from ferryman.worker where token = nullif(l.holder, %s) and expires_at > now())
            for update""",
            [lane, token],
        ):
            return False
        _unpack_newest(lane, {state["key"] for state in states}, min(state["position"] for state in states))
        again = _REPEATED | {"stage": "'publish'", "status": "'ready'", "due_at": "now()"}
        db.run(
            f"""with s as (
                select %(lane)s as lane, hashtext(key) as key_hash, key, topic, position,
                    decode(raw_key, 'base64') as raw_key,
                    (select not_before from ferryman.doubt d where d.lane = %(lane)s and d.position = s.position)
                from json_to_recordset(%(states)s::json) as s (key text, topic text, raw_key text, position bigint)
            ),
            {_TAKE_NEWEST}
            {insert_from("taken m", "ferryman.parked", again)}""",
            {"lane": lane, "states": as_json(states), "topic": topic},
        )
    return True


def _unpack_newest(lane: int, keys: Collection[str], after: int) -> None:
    """Give a row of its own to the newest message that was sent of each key, if it lies after that position."""
    db.run(
        """select ferryman.unpack_outgoing(array(
            select id_at_position from ferryman.newest_batched_outgoing(
                %(endpoint)s, 'sent', array(select hashtext(key) from unnest(%(keys)s::text[]) key), 0, %(after)s)
            where position > %(after)s))""",
        {"endpoint": lane // LANES_PER_ENDPOINT, "keys": array(keys), "after": after},
    )
