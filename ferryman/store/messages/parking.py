"""Parked messages, which are unfinished but out of their queue: holding them, superseding them, and queueing them
again.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ferryman.store.connection.bulk import array
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.queues import park
from ferryman.store.messages.stripping import finish_unwanted
from ferryman.store.messages.tables import (
    BY_INDEX,
    MAX_ATTEMPTS,
    PUBLISH,
    REPAIR_SOURCE,
    SERIALIZE,
    insert_from,
    tallied,
)

IN_LANE = "lane = %(lane)s and stage = %(stage)s"
IS_BLOCKED = "status = 'waiting' and awaits ? 'blocked'"
"""Such a message does not go back into its queue when it is due. See `blocked`."""
DUE = f"""{IN_LANE} and due_at <= now() and not ({IS_BLOCKED})
    and (%(only)s::bigint[] is null or id = any (%(only)s::bigint[]))"""
LONGEST_DUE = f"""select id, key_hash, status, awaits from ferryman.parked where {DUE}
    order by due_at limit %(rows)s for update"""
"""The messages that have been due for longest. Filter its result, so that a flood of one kind is not read through."""
HELD = "position is not null and due_at is null and status in ('new', 'ready')"
# The change of a part or look-up has that row's key, which may look like a document's and has no place in its order.
_IN_KEY_ORDER = "position is not null and (stage <> 'serialize' or coalesce(via, '') = '')"
_HAS_BEEN_TRIED = """(error is not null or journal @> '[{"event": "send_failed"}]')"""
# A backfill goes in only while the publisher keeps up, or live changes would queue behind it there.
_PUBLISHER_BEHIND = """exists (
    select from ferryman.to_publish where lane = %(lane)s
        and position > (select cursor from ferryman.lane where stage = 'publish' and id = %(lane)s)
    order by position offset 2 * %(rows)s
) or exists (
    select from ferryman.queued_batch where lane = %(lane)s and stage = 'publish'
        and first_position > (select cursor from ferryman.lane where stage = 'publish' and id = %(lane)s)
    order by first_position offset 1)"""


@dataclass(frozen=True)
class Parked:
    """What the ordering of a key needs to know of a parked message."""

    id: int
    position: int
    key: str
    topic: str | None
    raw_key: bytes | None
    status: str
    state: bool
    kind: str | None
    """Of an incoming message: the producer whose state it is, or else its type."""
    retries: bool
    """It waits because its handler or serializer raised `Again`."""
    made_up: bool
    """It is a tombstone that a repair has queued for a row with no message."""


def due(lease: Lease, rows: int) -> list[int]:
    """Return the ids of the messages that have been due for longest."""
    sql = f"{BY_INDEX} select id from ferryman.parked where {DUE} order by due_at limit %(rows)s"
    return [number for (number,) in db.rows(sql, lease.parameters | {"rows": rows, "only": None})]


def fail_in_place(lease: Lease, number: int, error: str) -> bool:
    """Fail a parked message that cannot re-enter its queue, with no attempts left. Return False if it is gone."""
    return bool(
        db.run(
            f"""update ferryman.parked set status = %(status)s, due_at = null, error = %(error)s, last_tried_at = now(),
                position = coalesce(position, ferryman.next_number()),
                attempts = {MAX_ATTEMPTS if lease.stage is PUBLISH else "coalesce(attempts, 0) + 1"},
                journal = ferryman.noted(journal, %(status)s, %(error)s)
            where id = %(id)s and {IN_LANE}""",
            lease.parameters | {"id": number, "status": lease.stage.failed, "error": for_database(error)},
        )
    )


def revive(lease: Lease, rows: int, only: Sequence[int] | None = None) -> bool:
    """Put due messages back in the queue, at their old places, with all that was held behind them.

    With `only`, the due messages that have other ids stay parked.
    """
    if lease.stage is SERIALIZE and db.value(
        f"{BY_INDEX} select {_PUBLISHER_BEHIND}", lease.parameters | {"rows": rows}
    ):
        return False
    fresh = {"position": "coalesce(m.position, ferryman.next_number())"}
    ((first, has_tried_state),) = db.rows(
        f"""{BY_INDEX} with due as (
            select id, key_hash from ({LONGEST_DUE}) due where status not in ('waiting', 'delayed')
        ),
        m as (
            delete from ferryman.parked where id = any (array(
                select id from due union all select id from ferryman.parked
                where {IN_LANE} and {HELD} and key_hash = any (array(select key_hash from due))))
            returning *
        ),
        back as ({insert_from("(select * from m order by id) m", lease.stage.queue, fresh)} returning position)
        select min(position), exists (select from m where state and {_HAS_BEEN_TRIED}) from back""",
        lease.parameters | {"rows": rows, "only": only and array(only)},
    )
    if first is not None:
        lease.go_back_to(first)
        if lease.stage is PUBLISH and has_tried_state:
            # That state may be on the broker already, so it must supersede the repeats before it.
            lease.folded_to = min(lease.folded_to, lease.cursor.position)
    return first is not None


def with_keys(lease: Lease, keys: Collection[str]) -> dict[str, list[Parked]]:
    """Return the lane's parked messages that have one of these keys, by key.

    Of a key's held messages, only the first is returned.
    """
    found = defaultdict(list)
    for number, position, key, topic, raw_key, *rest in db.rows(
        f"""{BY_INDEX} select distinct on (key, topic, raw_key, status, state, case when not ({HELD}) then id end)
            id, position, key, topic, raw_key, status, coalesce(state, false), coalesce(via, type),
            due_at is not null and (awaits ? 'retry_at') is true, (origin = '{REPAIR_SOURCE}') is true
        from ferryman.parked
        where {IN_LANE} and {_IN_KEY_ORDER} and key is not null
            and key_hash = any (array(select hashtext(k) from unnest(%(keys)s::text[]) k))
        order by key, topic, raw_key, status, state, case when not ({HELD}) then id end, position""",
        lease.parameters | {"keys": array(keys)},
    ):
        found[key].append(Parked(number, position, key, topic, None if raw_key is None else bytes(raw_key), *rest))
    return found


def hold(lease: Lease, positions: Sequence[int], behind: Collection[int]) -> None:
    """Park messages until the earlier ones that they are `behind` have moved on.

    Those are locked, so that none is discarded unseen meanwhile.
    """
    if db.run("select from ferryman.parked where id = any (%s) for share", [list(behind)]) != len(behind):
        raise Overtaken
    park(lease, positions, lease.stage.status)


def mark_replaced(lease: Lease, ids: Collection[int]) -> None:
    """Move parked messages that a later state has superseded to the history, as duplicates."""
    ending = {"status": "'duplicate'", "finished_at": "now()"}
    sql = f"""with m as (delete from ferryman.parked where id = any (%(ids)s) and {IN_LANE} returning *),
        {tallied(insert_from("m", lease.stage.history, ending))}"""

    def move(group: list[int]) -> int:
        return int(db.value(sql, lease.parameters | {"ids": group}))

    finish_unwanted(move, "ferryman.parked", lease.lane, "id", list(ids))
    free_held(lease.stage.name, lease.lane)


def free_held(stage: str, lane: int) -> None:
    """Make due each held message that now has no parked message before it. Call it when one has left the table."""
    db.run(
        f"""update ferryman.parked set due_at = now() where {HELD} and id in (
            select distinct on (key, topic) id from ferryman.parked
            where {IN_LANE} and {_IN_KEY_ORDER}
                and (status <> 'processing_failed' or stage <> 'deserialize')
            order by key, topic, position)""",
        {"stage": stage, "lane": lane},
    )
