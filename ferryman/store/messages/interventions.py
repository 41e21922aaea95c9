"""The statements by which an operator requeues and discards messages."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypeVar

from ferryman.errors import Outage
from ferryman.store.connection.bulk import array
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db
from ferryman.store.messages import history, outbox, parking, unconfirmed_sends
from ferryman.store.messages.stripping import IS_STRIPPED, finish_unwanted
from ferryman.store.messages.tables import BY_INDEX, LANES_PER_ENDPOINT, insert_from, tallied
from ferryman.store.reports.message_filter import MAX_ID, MessageTable, Search

Result = TypeVar("Result")

CHUNK_ROWS = 2000
SELECTION_ROWS = 100_000
LOCK_WAIT_SECONDS = 90

_ENDPOINT = "join ferryman.endpoint e on e.id = ferryman.endpoint_of(m.lane)"
_LANE = "ferryman.lane_of(e.id, e.lanes, m.key_hash)"
_READS_AGAIN = "(e.captures and m.key is not null and m.data is null and (e.latest or %(reserialize)s))"
_MENDED = """m.status in ('processed', 'sent') and m.journal @> '[{"event": "requeued"}]'
    and m.journal @> any (array['[{"event": "processing_failed"}]', '[{"event": "send_failed"}]']::jsonb[])"""
_FRESH = {
    "lane": _LANE,
    "attempts": "null",
    "error": "null",
    "requeued": "true",
    "due_at": "%(start)s + make_interval(secs => (%(delays)s::float8[])[width_bucket(m.id, %(chosen)s::bigint[])])",
    "journal": """ferryman.noted(m.journal, 'requeued', concat('it was ', m.status,
        ' at partition ' || m.partition || ', offset ' || case when m.status = 'sent' then m."offset" end), %(by)s)""",
}
_INCOMING = _FRESH | {
    "stage": "'deserialize'",
    "status": "'new'",
    "ready_at": "null",
    "forced": "case when %(force)s then true else m.forced end",
}
# Notes in the tally that the messages `taken` have left the history. Retention merges old minutes into their hours.
_UNTALLY = """insert into ferryman.tally as t (lane, status, minute, messages, first_id, last_id, delay, requeued)
    select lane, status, date_trunc('minute', finished_at), 0, min(id), max(id), 0, count(*)
    from taken group by 1, 2, 3 order by 1, 2, 3
    on conflict (lane, status, minute) do update set requeued = t.requeued + excluded.requeued"""


class Match(NamedTuple):
    """A message that an operator's filter has matched."""

    id: int
    lane: int
    """The lane that its key has now."""


def chunks(search: Search) -> Iterator[list[Match]]:
    """Yield the messages that match a search, oldest first. Those registered meanwhile are left out."""
    left, after = search.filter.limit or MAX_ID, 0
    through = db.value("select last_value from ferryman.message_number")
    selects = [
        f"""(select id, lane, key_hash from {place.table} m
        where {place.where} and id > %(after)s and id <= %(through)s
            {"and batch_last_id > %(after)s" if place in search.finished_batches else ""} order by id limit %(rows)s)"""
        for place in search.places
    ]
    while selects and left:
        rows = min(left, SELECTION_ROWS)
        found = db.rows(
            f"select m.id, {_LANE} from ({' union all '.join(selects)}) m {_ENDPOINT} order by m.id limit %(rows)s",
            search.parameters | {"after": after, "through": through, "rows": rows},
        )
        for start in range(0, len(found), CHUNK_ROWS):
            yield [Match(*row) for row in found[start : start + CHUNK_ROWS]]
        if len(found) < rows:
            return
        left, after = left - rows, found[-1][0]


def between_batches(lane: int, change: Callable[[], Result]) -> Result:
    """Make a change in a transaction while no worker holds the lane in any stage, and return its result.

    A holder acts on what it has read, without locks, so its messages must not change under it.
    """
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    rested = False
    while True:
        with db.atomic():
            # A holder's transaction may have the row locked, or may be waiting for the other stage's.
            free = db.value(
                """set local jit = off;
                select count(*) = (select count(*) from ferryman.lane where id = %(lane)s) from (
                    select from ferryman.lane l where id = %(lane)s
                        and not exists (select from ferryman.worker where token = l.holder and expires_at > now())
                    for no key update skip locked) free""",
                {"lane": lane},
            )
            if free:
                if rested:
                    db.run("update ferryman.lane set rest_until = now() where id = %s and error is null", [lane])
                return change()
        if time.monotonic() > deadline:
            raise Outage(
                f"a worker has been busy with one batch for {LOCK_WAIT_SECONDS} s; run this again for the rest"
            )
        # A busy lane is taken again at once, so ask for a gap. The request lapses by itself.
        rested = True
        db.run(
            """update ferryman.lane set rest_until = greatest(rest_until, now() + interval '1 second')
            where (stage, id) in (select stage, id from ferryman.lane where id = %s for no key update skip locked)""",
            [lane],
        )
        time.sleep(0.01)


def _among(place: MessageTable) -> str:
    """Return the condition that a message in this table matches the search and is one of the chosen ids."""
    return f"{place.where} and m.id = any (%(chosen)s::bigint[])"


def _passed(table: str, same: str) -> str:
    """Return the condition that a later message `h` that meets `same` has passed, as a row of `table` or in a batch.

    A delayed message has an old id, and counts as registered when it fell due. It always has a row of its own.
    """
    fell_due_later = """h.registered_at > m.registered_at and h.journal @> '[{"event": "due"}]'"""
    return f"""(exists (select from ferryman.{table} h where {same} and (h.id > m.id or {fell_due_later}) offset 0)
        or exists (select from batched h where {same} and h.id > m.id offset 0))"""


def judge(search: Search, ids: Sequence[int], *, force: bool, reserialize: bool, again: bool) -> dict[int, str]:
    """Say, by id, what requeueing would do to each of one endpoint's messages.

    The answers are `requeue`, `overtaken`, `erased` and `pending`. A message that is in a queue is left out.
    """
    incoming = search.filter.direction == "incoming"
    same = "h.key_hash = m.key_hash and h.key = m.key and ferryman.endpoint_of(h.lane) = e.id"
    if incoming:
        # Several producers may share a topic and its keys. A state has its own in `via`.
        same += " and h.topic = m.topic and h.via is not distinct from m.via"
        overtaken = f"not %(force)s and m.key is not null and {_passed('incoming_processed', same)}"
    else:
        same += """ and (m.ready_at is null or h.ready_at is null or h.raw_key is not distinct from m.raw_key
            and coalesce(h.topic, e.topic, m.topic) = coalesce(m.topic, e.topic, h.topic))"""
        sent = _passed("outgoing_sent", same)
        # These have no index on the key, so they are read once for all. "is true" keeps the planner from a join,
        # which it would make a nested loop while the statistics do not know of a flood of failures.
        unsent = """(m.lane, m.key) in (
            select lane, key from (
                select id, lane, key, key_hash from ferryman.queued
                union all select id, lane, key, key_hash from ferryman.parked where status <> 'delayed'
                union all select id, lane, key, key_hash from m) h
            where (h.key_hash in (select key_hash from m)) is true
            group by lane, key having max(id) not in (select id from m))"""
        overtaken = f"""e.latest and m.key is not null and not {_READS_AGAIN} and (
            {sent} or {unsent} or m.id < m.newest)"""
    answers: dict[int, str] = {}
    direction = search.filter.direction
    for place in (*search.parked, *search.history, *search.finished_batches):
        its_batches = history.batches_with_ids(direction, "%(chosen)s::bigint[]") if place.batch_where else "true"
        answers |= db.rows(
            f"""set local jit = off; with m as materialized (
                select id, lane, key, key_hash, topic, raw_key, via, registered_at, ready_at, status,
                    left(data, 1) as data, {IS_STRIPPED} as stripped, {_MENDED} as mended,
                    max(id) over (partition by lane, key, topic, raw_key) as newest
                from {place.table} m where {_among(place)} and {its_batches}),
            batched as materialized (select * from ferryman.newest_batched_{direction}(
                (select min(lane) / {LANES_PER_ENDPOINT} from m), '{"processed" if incoming else "sent"}',
                array(select distinct key_hash from m), (select min(id) from m), 0))
            select m.id, case
                when m.status in ('new', 'delayed') or m.status = 'ready' and not %(reserialize)s then 'pending'
                when m.mended and not %(again)s then 'finished'
                when m.stripped then 'erased' when {overtaken} then 'overtaken' else 'requeue' end
            from m {_ENDPOINT}""",
            search.parameters | {"chosen": array(ids), "force": force, "reserialize": reserialize, "again": again},
        )
    return answers


def _outgoing(finished: bool) -> dict[str, str]:
    """Return the column changes that requeue an outgoing message, which decide the stage at which it starts again."""
    anew = f"({_READS_AGAIN} or %(reserialize)s and m.data is not null)"
    unchecked = "e.screened and m.topic is null" if finished else "m.stage = 'serialize'"
    restarts = f"({anew} or m.ready_at is null or {unchecked})"
    # A finished message has lost its place in its key's order. A state keeps it, to be known as old.
    placeless = "not e.latest" if finished else "false"
    return _FRESH | {
        **{name: f"case when not {anew} then m.{name} end" for name in ("ready_at", "body", "state")},
        "content_type": f"case when not {anew} or m.ready_at is null then m.content_type end",
        "raw_key": rf"case when not {anew} or strpos(m.key, E'\\x') > 0 then m.raw_key end",
        "headers": f"case when not {_READS_AGAIN} or m.ready_at is null then m.headers end",
        "type": f"case when not {_READS_AGAIN} or m.ready_at is null then m.type end",
        "topic": f"case when not {_READS_AGAIN} or m.ready_at is null then nullif(m.topic, e.topic) end",
        "via": "nullif(m.via, '')",
        "position": f"""case when e.latest and {_READS_AGAIN} or {placeless} then null
            when {anew} then m.id else m.position end""",
        "stage": f"case when {restarts} then 'serialize' else 'publish' end",
        "status": f"case when {restarts} then 'new' else 'ready' end",
        **dict.fromkeys(("partition", "offset", "sequence"), "null"),
    }


def requeue(
    search: Search, lane: int, delays: Mapping[int, float], start: datetime, by: str, *, force: bool, reserialize: bool
) -> None:
    """Park the messages so that each re-enters its stage after its delay. Call it through `between_batches`."""
    ids = sorted(delays)
    parameters = search.parameters | {
        "chosen": array(ids),
        "delays": [delays[number] for number in ids],
        "start": start,
        "by": for_database(by),
        "force": force,
        "reserialize": reserialize,
    }
    outgoing = search.filter.direction == "outgoing"
    if search.finished_batches:
        history.unpack(search.filter.direction, ids)
    db.run(BY_INDEX)
    for place in (*search.parked, *search.history):
        if outgoing:
            _owe_recipients(place, parameters)
        changes = _outgoing(place in search.history) if outgoing else _INCOMING
        # The sort makes the deletion finish before a row with the same id goes in.
        source = f"(select * from taken order by id) m {_ENDPOINT}"
        notes = f", untallied as ({_UNTALLY})" if place in search.history else ""
        if outgoing:
            notes += f", noted as ({unconfirmed_sends.NOTE_TAKEN})"
        db.run(
            f"""with taken as (delete from {place.table} m where {_among(place)} returning *) {notes}
            {insert_from(source, "ferryman.parked", changes)}""",
            parameters,
        )
    if outgoing and reserialize:
        _bring_back_followers(lane, ids)
    if outgoing and _keys_are_shared(lane, ids):
        _free_held(search, lane)


def _keys_are_shared(lane: int, ids: Sequence[int]) -> bool:
    """Return whether other messages are parked under the keys of these.

    If not, the costly search for held messages can be skipped.
    """
    return bool(
        db.value(
            """select exists (
                select from ferryman.parked m, lateral (
                    select from ferryman.parked other
                    where other.lane = %(lane)s and other.stage in ('serialize', 'publish') and other.id <> m.id
                        and other.key_hash = m.key_hash and other.position is not null offset 0) others
                where m.id = any (%(chosen)s::bigint[]))""",
            {"lane": lane, "chosen": array(ids)},
        )
    )


def _owe_recipients(place: MessageTable, parameters: Mapping[str, object]) -> None:
    """Put back on record the topics of requeued tombstones.

    Otherwise, reading the row again would not tell them that the key is gone.
    """
    rows = db.rows(
        f"""select e.id, m.key, array_agg(distinct m.topic) from {place.table} m {_ENDPOINT}
        where {_among(place)} and {_READS_AGAIN} and e.topic is null and m.topic is not null and m.ready_at is not null
        group by 1, 2""",
        parameters,
    )
    if rows:
        endpoint = rows[0][0]
        known = outbox.recipients(endpoint, [key for _, key, _ in rows])
        outbox.remember_recipients(endpoint, {key: sorted({*known.get(key, ()), *topics}) for _, key, topics in rows})


def _bring_back_followers(lane: int, ids: Sequence[int]) -> None:
    """Move a key's later messages back to the serializer when an earlier one restarts there, to keep their order.

    Their bodies stay as they are.
    """
    held = {"stage": "'serialize'", "status": "'new'", "position": "m.id"}
    parked = "m.stage = 'publish' and m.position is not null and m.key_hash = any (array(select key_hash from back))"
    for table, where in (("ferryman.parked", parked), ("ferryman.to_publish", "true")):
        # Each key's first id is looked up in an object: under stale statistics a join would be a nested loop.
        db.run(
            f"""with back as (
                select key, key_hash, min(id) as id from (
                    select key, key_hash, id, stage, position from ferryman.parked
                    where id = any (%(chosen)s::bigint[]) offset 0) chosen
                where stage = 'serialize' and position is not null and key is not null group by key, key_hash
            ),
            taken as (
                delete from {table} m where m.lane = %(lane)s and {where}
                    and m.id > ((select jsonb_object_agg(key, id) from back) ->> m.key)::bigint
                returning m.*
            )
            {insert_from("(select * from taken order by id) m", "ferryman.parked", held)}""",
            {"lane": lane, "chosen": array(ids)},
        )


def discard(search: Search, lane: int, ids: Sequence[int], by: str, reason: str | None) -> int:
    """Move messages to the history as discarded, and return how many were unfinished.

    Call it through `between_batches`.
    """
    ending = {
        "status": "'discarded'",
        "finished_at": "now()",
        "journal": "ferryman.noted(m.journal, 'discarded', %(reason)s, %(by)s)",
    }
    parameters = search.parameters | {"lane": lane, "by": for_database(by), "reason": reason and for_database(reason)}

    def move(place: MessageTable, group: list[int]) -> int:
        sql = f"""with m as (delete from {place.table} m where m.lane = %(lane)s and {_among(place)} returning *),
            {tallied(insert_from("m", search.filter.stages[0].history, ending))}"""
        return int(db.value(sql, parameters | {"chosen": array(group)}))

    for stage in search.filter.stages if search.queued_batches else ():
        db.run(
            f"""select ferryman.unpack_{stage.name}(%(lane)s, array(
                select distinct batch_position from ferryman.queued_in_batch
                where lane = %(lane)s and stage = '{stage.name}' and id = any (%(chosen)s::bigint[])))""",
            {"lane": lane, "chosen": array(ids)},
        )
    moved = 0
    for place in (*search.parked, *search.queues):
        if moved < len(ids):
            moved += finish_unwanted(partial(move, place), place.table, lane, "id", ids)
    _free_held(search, lane)
    _forget_errors(lane)
    return moved


def _forget_errors(lane: int) -> None:
    """Clear the lane's error after a discard. Otherwise only a finished batch would, and an empty lane has none."""
    db.run(
        """update ferryman.lane l set error = null, rest_until = now() where id = %s and error is not null
            and not (select has_work from ferryman.lane_state s where (s.stage, s.id) = (l.stage, l.id))""",
        [lane],
    )


def _free_held(search: Search, lane: int) -> None:
    """Let the messages go on that were held behind those which have just been moved."""
    for stage in search.filter.stages:
        parking.free_held(stage.name, lane)
