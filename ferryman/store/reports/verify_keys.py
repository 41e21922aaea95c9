"""A verification's queries about a producer's keys, and the repairs that registering a key cannot make."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from ferryman.messages import stored_key
from ferryman.store.capture.documents import Tree, values_of, verbatim
from ferryman.store.connection.bulk import array, as_json
from ferryman.store.connection.link import db
from ferryman.store.messages import history, receipts
from ferryman.store.messages.outbox import READING

_DIGITS = 20
_LANES = "lane between ferryman.first_lane(%(endpoint)s) and ferryman.last_lane(%(endpoint)s)"


@dataclass(frozen=True)
class Unsent:
    """A producer's unfinished messages, in one snapshot."""

    unread: frozenset[str]
    """The keys whose rows are still to be read."""
    moving: frozenset[str]
    """The `unread` keys, and those with any other message that will be sent with no operator's help."""
    failed: frozenset[str]
    earlier: bool
    """Whether a message of any key, registered up to the given number, is still to be sent."""
    untraced: bool
    """Whether one of those is a change to a part or look-up whose documents are not known yet."""


def digest(body: bytes | memoryview | None) -> str | None:
    """Return a short hash of a body, or None for a tombstone."""
    return None if body is None else sha256(body).hexdigest()[:_DIGITS]


def default_digests(tree: Tree, keys: Sequence[str]) -> list[str | None]:
    """Return the `digest` of each key's default body. The server computes it, so no body is transferred."""
    body = f"convert_to({verbatim(tree.document('_wanted._key'))}, 'UTF8')"
    rows = db.rows(
        f"""{READING} select left(encode(sha256({body}), 'hex'), {_DIGITS})
        from unnest(%s::text[]) with ordinality _wanted (_key, _i) order by _i""",
        [array(keys)],
    )
    return [found for (found,) in rows]


def cast(tree: Tree, keys: Sequence[str]) -> None:
    """Raise unless the key's columns can hold each of the keys."""
    counts = ", ".join(f"count({verbatim(value)})" for value in values_of(tree.by, "_key"))
    db.run(f"{READING} select {counts} from unnest(%s::text[]) _key", [array(keys)])


def last_number() -> int:
    """Return a number that no id of a message registered so far exceeds."""
    number: int = db.value("select last_value from ferryman.message_number")
    return number


def unsent(endpoint: int, keys: Collection[str], number: int) -> Unsent:
    """Return which of the keys have unfinished messages.

    One statement reads all the tables, or a message that moved between two of them could be missed.
    """
    unread, moving, failed, earlier, untraced = db.rows(
        # With too little memory to hash the keys, each message would be compared with each of them.
        f"""set local jit = off; set local work_mem = '64MB';
        with unfinished as not materialized (
            select id, key, via, data is null and ready_at is null as reads, true as moves
            from ferryman.queued where stage <> 'deserialize' and {_LANES}
            union all
            select id, key, via, data is null and ready_at is null, due_at is not null
            from ferryman.parked where {_LANES} and (status <> 'delayed' or due_at <= now())
            union all
            select null, key, null, false, true from ferryman.doubt where {_LANES}
        ),
        judged as (
            select *, key in (select unnest(%(keys)s::text[])) and coalesce(via, '') = '' as wanted from unfinished
        )
        select array_agg(distinct key) filter (where wanted and moves and reads),
            array_agg(distinct key) filter (where wanted and moves),
            array_agg(distinct key) filter (where wanted and not moves),
            bool_or(moves and id <= %(number)s), bool_or(moves and id <= %(number)s and via <> '')
        from judged""",
        {"endpoint": endpoint, "keys": array(keys), "number": number},
    )[0]
    return Unsent(
        frozenset(unread or ()), frozenset(moving or ()), frozenset(failed or ()), bool(earlier), bool(untraced)
    )


def source_keys(endpoint: int, ids: Collection[int]) -> dict[tuple[int, bytes], str]:
    """Return the row's key of each sent message whose serializer chose another key, by its id and that other key."""
    rows = db.rows(
        f"""select id, raw_key, key from (
            select id, lane, raw_key, key from ferryman.outgoing_sent
            union all select id, lane, raw_key, key from ferryman.outgoing_in_batch m
            where status = 'sent' and {history.batches_with_ids("outgoing", "%(ids)s::bigint[]")}
        ) sent where id = any (%(ids)s::bigint[]) and {_LANES} and raw_key is not null and key is not null""",
        {"endpoint": endpoint, "ids": array(ids)},
    )
    return {(number, bytes(raw_key)): key for number, raw_key, key in rows}


def recipient_topics(endpoint: int, limit: int) -> list[str]:
    """Return the topics that a routed producer is recorded to have sent keys to."""
    sql = "select distinct unnest(topics) from ferryman.recipient where endpoint = %s order by 1 limit %s"
    return [topic for (topic,) in db.rows(sql, [endpoint, limit])]


def add_recipients(endpoint: int, held: Iterable[tuple[str, str]]) -> None:
    """Record that each topic holds a key, so that it gets a tombstone if the key's next change goes elsewhere."""
    rows = [{"topic": topic, "key_digest": receipts.digest(key)} for topic, key in held]
    db.run(
        """insert into ferryman.recipient as r
        select %s, key_digest, array_agg(distinct topic)
        from json_to_recordset(%s::json) as held (key_digest uuid, topic text) group by key_digest order by key_digest
        on conflict (endpoint, key_digest) do update
        set topics = array(select distinct unnest(r.topics || excluded.topics))""",
        [endpoint, as_json(rows)],
    )


def send_tombstones(endpoint: int, lanes: int, places: Iterable[tuple[str, bytes]]) -> None:
    """Queue tombstones for keys on topics that no row can have, and that therefore cannot be registered."""
    rows = [dict(zip(("topic", "key", "raw_key"), (topic, *stored_key(key)), strict=True)) for topic, key in places]
    db.run(
        """insert into ferryman.parked
            (id, lane, key_hash, registered_at, ready_at, key, raw_key, topic, state, requeued, stage, status, due_at)
        select ferryman.next_number(), ferryman.lane_of(%s, %s, hashtext(key)), hashtext(key), now(), now(), key,
            decode(raw_key, 'base64'), topic, true, true, 'publish', 'ready', now()
        from json_to_recordset(%s::json) as r (topic text, key text, raw_key text)""",
        [endpoint, lanes, as_json(rows)],
    )
