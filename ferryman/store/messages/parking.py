"""What a lane's holder does with the messages that are out of its queue."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ferryman.errors import FerrymanError
from ferryman.narrowing import Narrowing
from ferryman.store.capture.catalog import literal, quoted, relation
from ferryman.store.capture.documents import verbatim
from ferryman.store.connection.bulk import array
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.queues import park
from ferryman.store.messages.stripping import finish_unwanted
from ferryman.store.messages.tables import BY_INDEX, MAX_ATTEMPTS, PUBLISH, SERIALIZE, insert_from, tallied

_IN_LANE = "lane = %(lane)s and stage = %(stage)s"
_DUE = f"{_IN_LANE} and due_at <= now() and (%(only)s::bigint[] is null or id = any (%(only)s::bigint[]))"
_HELD = "position is not null and due_at is null and status in ('new', 'ready')"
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
    id: int
    position: int
    key: str
    topic: str | None
    raw_key: bytes | None
    status: str
    state: bool
    kind: str | None
    """Of an incoming message: the producer whose state it is, or else its type."""


def due(lease: Lease, rows: int) -> list[int]:
    """Return the ids of the messages that have been due for longest."""
    sql = f"{BY_INDEX} select id from ferryman.parked where {_DUE} order by due_at limit %(rows)s"
    return [number for (number,) in db.rows(sql, lease.parameters | {"rows": rows, "only": None})]


def fail_in_place(lease: Lease, number: int, error: str) -> bool:
    """Fail a parked message that cannot go back into its queue, with no attempts left. False if it is gone."""
    return bool(
        db.run(
            f"""update ferryman.parked set status = %(status)s, due_at = null, error = %(error)s, last_tried_at = now(),
                position = coalesce(position, ferryman.next_number()),
                attempts = {MAX_ATTEMPTS if lease.stage is PUBLISH else "coalesce(attempts, 0) + 1"},
                journal = ferryman.noted(journal, %(status)s, %(error)s)
            where id = %(id)s and {_IN_LANE}""",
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
    first = db.value(
        f"""{BY_INDEX} with due as (
            select id, key_hash from ferryman.parked where {_DUE} and status <> 'waiting'
            order by due_at limit %(rows)s for update
        ),
        m as (
            delete from ferryman.parked where id = any (array(
                select id from due union all select id from ferryman.parked
                where {_IN_LANE} and {_HELD} and key_hash = any (array(select key_hash from due))))
            returning *
        ),
        back as ({insert_from("(select * from m order by id) m", lease.stage.queue, fresh)} returning position)
        select min(position) from back""",
        lease.parameters | {"rows": rows, "only": only and array(only)},
    )
    if first is not None:
        lease.go_back_to(first)
    return first is not None


def with_keys(lease: Lease, keys: Collection[str]) -> dict[str, list[Parked]]:
    """The lane's parked messages that have one of these keys. Of those held in a row, the first stands for all."""
    found = defaultdict(list)
    for number, position, key, topic, raw_key, *rest in db.rows(
        f"""{BY_INDEX} select distinct on (key, topic, raw_key, status, state, case when not ({_HELD}) then id end)
            id, position, key, topic, raw_key, status, coalesce(state, false), coalesce(via, type)
        from ferryman.parked
        where {_IN_LANE} and position is not null and key is not null
            and key_hash = any (array(select hashtext(k) from unnest(%(keys)s::text[]) k))
        order by key, topic, raw_key, status, state, case when not ({_HELD}) then id end, position""",
        lease.parameters | {"keys": array(keys)},
    ):
        found[key].append(Parked(number, position, key, topic, None if raw_key is None else bytes(raw_key), *rest))
    return found


def hold(lease: Lease, positions: Sequence[int], behind: Collection[int]) -> None:
    """Park messages until those they are `behind` move. The lock keeps one from being discarded unseen meanwhile."""
    if db.run("select from ferryman.parked where id = any (%s) for share", [list(behind)]) != len(behind):
        raise Overtaken
    park(lease, positions, lease.stage.status)


def mark_replaced(lease: Lease, ids: Collection[int]) -> None:
    ending = {"status": "'duplicate'", "finished_at": "now()"}
    sql = f"""with m as (delete from ferryman.parked where id = any (%(ids)s) and {_IN_LANE} returning *),
        {tallied(insert_from("m", lease.stage.history, ending))}"""

    def move(group: list[int]) -> int:
        return int(db.value(sql, lease.parameters | {"ids": group}))

    finish_unwanted(move, "ferryman.parked", lease.lane, "id", list(ids))
    free_held(lease.stage.name, lease.lane)


def free_held(stage: str, lane: int) -> None:
    """Have the holder look again at each key whose first parked message is only held. Call it when one has left."""
    db.run(
        f"""update ferryman.parked set due_at = now() where {_HELD} and id in (
            select distinct on (key, topic) id from ferryman.parked
            where {_IN_LANE} and position is not null
                and (status <> 'processing_failed' or stage <> 'deserialize')
            order by key, topic, position)""",
        {"stage": stage, "lane": lane},
    )


def check_waiting(lease: Lease, rows: int, only: Sequence[int] | None = None) -> None:
    """Make due each waiting message whose row has come, fail those out of time, and look at the rest again later."""
    groups = db.rows(
        f"""{BY_INDEX} select awaits ->> 'table', array(select jsonb_object_keys(awaits -> 'match') order by 1),
            array_agg(id)
        from (select * from ferryman.parked where {_DUE} and status = 'waiting'
              order by due_at limit %(rows)s for update) due
        group by 1, 2""",
        lease.parameters | {"rows": rows, "only": only and array(only)},
    )
    if not groups:
        return
    ids = [number for _, _, group in groups for number in group]
    arrived = [number for table, columns, group in groups for number in _arrived(table, columns, group)]
    late = "'waited ' || (awaits ->> 'timeout') || ' s in vain: ' || error"
    # One whose row is there gets a last call, however late. A handler that waits on regardless gets no more.
    timed_out = db.run(
        f"""update ferryman.parked set status = 'processing_failed', due_at = null, ready_at = null,
            attempts = coalesce(attempts, 0) + 1, error = {late},
            journal = ferryman.noted(journal, 'processing_failed', {late})
        where id = any (%s) and ready_at + make_interval(secs => (awaits ->> 'timeout')::float8)
            <= case when id = any (%s) then last_tried_at else now() end""",
        [ids, arrived],
    )
    db.run(
        """update ferryman.parked set
            status = case when id = any (%(arrived)s) then 'new' else status end,
            due_at = now() + case when id = any (%(arrived)s) then interval '0'
                else least(greatest((now() - ready_at) / 10, interval '0.5 seconds'), interval '10 seconds') end
        where id = any (%(ids)s) and status = 'waiting'""",
        {"arrived": arrived, "ids": ids},
    )
    if timed_out:
        free_held(lease.stage.name, lease.lane)


def _arrived(table: str, columns: Sequence[str], ids: Sequence[int]) -> list[int]:
    """One value that its column cannot hold must not keep the others waiting. Its message waits out its own time."""
    arrived = []
    for group in (narrowing := Narrowing(ids)):
        try:
            with db.atomic():
                arrived += _with_matching_row(table, columns, group)
        except (FerrymanError, *DATABASE_ERRORS) as error:
            if is_outage(error):
                raise
            narrowing.split(group)
    return arrived


def _with_matching_row(table: str, columns: Sequence[str], ids: list[int]) -> list[int]:
    target = relation(table)
    match = " and ".join(
        verbatim(
            column.compare(f"t.{quoted(column.name)}", "=", f"(p.awaits -> 'match' ->> {literal(name)})::{column.type}")
        )
        for name, column in zip(columns, map(target.column, columns), strict=True)
    )
    found = db.rows(
        f"""select id from (select id, awaits from ferryman.parked where id = any (%s) offset 0) p
        where exists (select from {verbatim(target.sql)} t where {match or "true"})""",
        [ids],
    )
    return [number for (number,) in found]
