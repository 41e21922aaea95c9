"""Messages that wait because of `Blocked`. Unlike other waiting messages, they are tried again where they are parked.

They may wait for each other across lanes, so one worker at a time takes those of a whole consumer. Its row locks keep
the lanes' holders from passing them meanwhile: a later message of the key must first lock or replace the parked one.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec

from ferryman.errors import Blocked, describe
from ferryman.store.connection.bulk import array
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link, db
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.message import COLUMNS, Message, Selection
from ferryman.store.messages.parking import HELD, IN_LANE, IS_BLOCKED
from ferryman.store.messages.tables import BY_INDEX, DESERIALIZE, LANES_PER_ENDPOINT, insert_from, tallied
from ferryman.store.messages.waiting import TIMED_OUT, awaits_of

ROWS = 3000
"""How many due messages are tried at once."""
MOST_ROWS = 50_000
"""With those that they wait for, and those held behind them."""
MOST_BYTES = 64 * 2**20
_FEW = 500
_LOCK = 0x666D7374
_OF_CONSUMER = "lane = any (%(lanes)s::integer[]) and stage = 'deserialize'"
_WAITING = f"{_OF_CONSUMER} and due_at is not null and {IS_BLOCKED}"
_CHOSEN = "id = any (%(ids)s::bigint[])"
_SIZE = "coalesce(octet_length(body), 0)"


class Taken(NamedTuple):
    """The ids of the messages to try, and of those among them whose obstacle is not known."""

    ids: list[int]
    unexplained: set[int]


class MissingPiece(NamedTuple):
    """Something that only an operator can supply, and how many of a consumer's messages wait for it."""

    consumer: str
    cause: str
    fix: str
    messages: int


def is_due(lease: Lease) -> bool:
    """Return whether the lane has a blocked message that is due for another try."""
    sql = f"{BY_INDEX} select exists (select from ferryman.parked where {IN_LANE} and due_at <= now() and {IS_BLOCKED})"
    return bool(db.value(sql, lease.parameters))


def take(lease: Lease, hold_key: bool, link: Link) -> Taken:
    """Lock the consumer's due messages, those that they wait for, and those held behind either.

    It takes none if another worker is at it. Call it in a transaction.

    Args:
        lease: The lease on any of the consumer's lanes.
        hold_key: Whether a failed message holds back the later ones of its key.
        link: The connection that the handler writes on.
    """
    if not link.value("select pg_try_advisory_xact_lock(%s, %s)", [_LOCK, lease.endpoint]):
        return Taken([], set())
    first = lease.endpoint * LANES_PER_ENDPOINT
    scope = {"lanes": array(range(first, first + LANES_PER_ENDPOINT))}
    found = link.rows(
        f"""select id, due_at <= now(), ready_at < now() - interval '30 seconds' from ferryman.parked
        where {_WAITING} order by due_at limit {ROWS + 1}""",
        scope,
    )
    # Not every link between two messages is known, so all are tried together if that is cheap, or now and then.
    everything = len(found) <= _FEW or any(due and old for _, due, old in found)
    ids = [number for number, due, _ in found[:ROWS] if due or everything]
    if not any(due for _, due, _ in found):
        return Taken([], set())
    if len(ids) < len(found):
        ids = _with_awaited(ids, scope, link)
    locked = link.rows(
        f"""select id, key_hash, awaits -> 'needs' = '[]' and awaits ->> 'fix' = '' from ferryman.parked
        where id = any (array(
            select id from (
                select id, sum({_SIZE}) over (order by n) - {_SIZE} as before
                from unnest(%(ids)s::bigint[]) with ordinality _ (id, n) join ferryman.parked using (id)
            ) sized where before < {MOST_BYTES}))
        and {IS_BLOCKED} for update skip locked""",
        {"ids": array(ids)},
    )
    ids = _in_key_order({number for number, *_ in locked}, {row[1] for row in locked}, hold_key, scope, link)
    return Taken(ids, {number for number, _, unexplained in locked if unexplained})


def _with_awaited(ids: Sequence[int], scope: Mapping[str, object], link: Link) -> list[int]:
    """Return the messages, each followed by all that write a row which it waits for, directly or not."""
    edges = link.rows(
        f"""with waiting as (select id, awaits from ferryman.parked where {_WAITING}),
        needs as materialized (select id, jsonb_array_elements_text(awaits -> 'needs') as item from waiting),
        writes as materialized (select id, jsonb_array_elements_text(awaits -> 'writes') as item from waiting)
        select needs.id, array_agg(distinct writes.id) from needs join writes using (item) group by 1""",
        scope,
    )
    awaited, chosen = dict(edges), dict[int, None]()
    pending = list(reversed(ids))
    while pending and len(chosen) < MOST_ROWS:
        if (number := pending.pop()) not in chosen:
            chosen[number] = None
            pending += awaited.get(number, ())
    return list(chosen)


def _in_key_order(
    locked: Collection[int], hashes: Collection[int], hold_key: bool, scope: Mapping[str, object], link: Link
) -> list[int]:
    """Return the locked messages with those held behind them, as far as nothing else of their key comes first."""
    of_key = defaultdict(list)
    for number, topic, key, size, held, failed in link.rows(
        f"""select id, topic, key, {_SIZE}, {HELD}, status = 'processing_failed' from ferryman.parked
        where {_OF_CONSUMER} and position is not null and key is not null and key_hash = any (%(hashes)s::integer[])
        order by position""",
        {**scope, "hashes": array(hashes)},
    ):
        if hold_key or not failed:
            of_key[topic, key].append((number, size, held))
    behind, room = list[int](), MOST_BYTES
    for messages in of_key.values():
        for number, size, held in messages[1:] if messages[0][0] in locked else ():
            if not held or room < 0 or len(behind) >= MOST_ROWS:
                break
            behind.append(number)
            room -= size
    sql = f"select id from ferryman.parked where {_CHOSEN} and {HELD} for update"
    return [*locked, *(number for (number,) in (link.rows(sql, {"ids": array(behind)}) if behind else ()))]


def read(ids: Collection[int], fields: Selection) -> list[Message]:
    """Return parked messages, in the order of their positions."""
    arrays = ", ".join(f'array_agg("{name}") as "{name}"' for name in COLUMNS) + ", null::bytea as body_prefix"
    rows = f"select * from ferryman.parked where {_CHOSEN} order by position"
    (values,) = db.binary_rows(f"select {fields.sql} from (select {arrays} from ({rows}) m) b", {"ids": array(ids)})
    return fields.read(values).rows


def finish(status: str, notes: Mapping[int, str | None], link: Link) -> None:
    """Move messages to the history as `processed` or `duplicate`. `notes` has each id's log or reason."""
    if not notes:
        return
    ids = sorted(notes)
    note = "(%(notes)s::text[])[width_bucket(m.id, %(ids)s::bigint[])]" if any(notes.values()) else "null"
    ending = {"status": "%(status)s", "finished_at": "now()", "error": note}
    if status == "processed":
        ending |= {"last_tried_at": "now()", "error": "null", "log": note}
    link.run(
        f"""with m as (delete from ferryman.parked where {_CHOSEN} returning *),
        {tallied(insert_from("m", DESERIALIZE.history, ending))}""",
        {
            "ids": array(ids),
            "status": status,
            "notes": array(notes[n] and for_database(notes[n] or "", link) for n in ids),
        },
    )


def wait_again(waits: Mapping[int, Blocked], timeout: float, pause: float, link: Link) -> None:
    """Record, by id, why these messages still wait. Each is tried again later, and after at least `pause` seconds."""
    rows = [
        {
            "id": number,
            "error": for_database(describe(wait), link),
            "awaits": msgspec.Raw(awaits_of(wait, timeout, link)),
        }
        for number, wait in waits.items()
    ]
    backoff = "least(greatest((now() - ready_at) / 10, interval '0.5 seconds'), interval '10 seconds')"
    link.run(
        f"""update ferryman.parked p set status = 'waiting', error = w.error, awaits = w.awaits, last_tried_at = now(),
            ready_at = coalesce(ready_at, now()),
            due_at = clock_timestamp() + greatest({backoff}, make_interval(secs => %(pause)s))
        from json_to_recordset(%(rows)s) as w (id bigint, error text, awaits jsonb)
        where p.id = w.id and p.id = any (%(ids)s::bigint[])""",
        {"rows": msgspec.json.encode(rows).decode(), "ids": array(waits), "pause": pause},
    )


def fail_overdue(ids: Collection[int], link: Link) -> list[tuple[int, str | None, str]]:
    """Fail those of the messages that have waited for their whole time. Returns each one's id, key and error."""
    return link.rows(
        f"""update ferryman.parked set status = 'processing_failed', due_at = null, ready_at = null,
            attempts = coalesce(attempts, 0) + 1, error = {TIMED_OUT},
            journal = ferryman.noted(journal, 'processing_failed', {TIMED_OUT})
        where {_CHOSEN} and {IS_BLOCKED} and ready_at + make_interval(secs => (awaits ->> 'timeout')::float8) <= now()
        returning id, key, error""",
        {"ids": array(ids)},
    )


def send_back(ids: Collection[int], link: Link) -> None:
    """Have the lanes' holders put these messages back in their queues, to be handled like any others."""
    sql = f"update ferryman.parked set status = 'new', due_at = now() where {_CHOSEN} and status in ('new', 'waiting')"
    link.run(sql, {"ids": array(ids)})


def free_held(lease: Lease, keys: Collection[str], link: Link) -> None:
    """Have the lanes' holders look again at each of these keys whose first unfailed message is only held."""
    first = lease.endpoint * LANES_PER_ENDPOINT
    link.run(
        f"""update ferryman.parked set due_at = now() where {HELD} and id = any (array(
            select distinct on (key, topic) id from ferryman.parked
            where {_OF_CONSUMER} and position is not null and status <> 'processing_failed'
                and key_hash = any (array(select hashtext(k) from unnest(%(keys)s::text[]) k))
            order by key, topic, position))""",
        {"lanes": array(range(first, first + LANES_PER_ENDPOINT)), "keys": array(keys)},
    )


def due_in(lease: Lease) -> list[int]:
    """Return the ids of some of the lane's blocked messages that are due."""
    sql = f"select id from ferryman.parked where {IN_LANE} and due_at <= now() and {IS_BLOCKED} limit {ROWS}"
    return [number for (number,) in db.rows(sql, lease.parameters)]


def missing_pieces() -> list[MissingPiece]:
    """Return what blocked messages lack that no other message will bring."""
    rows = db.rows(
        f"""select e.name, awaits ->> 'blocked', mode() within group (order by awaits ->> 'fix'), count(*)
        from ferryman.parked p join ferryman.endpoint e on e.id = p.lane / {LANES_PER_ENDPOINT}
        where stage = 'deserialize' and due_at is not null and {IS_BLOCKED} and awaits ->> 'fix' <> ''
        group by 1, 2 order by 4 desc, 1, 2 limit 50"""
    )
    return [MissingPiece(*row) for row in rows]
