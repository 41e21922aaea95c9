"""Removing what messages say, while the record that they existed stays."""

from collections.abc import Mapping, Sequence
from typing import Literal

from ferryman.store.connection.bulk import array
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link, db
from ferryman.store.messages import history
from ferryman.store.messages.message import Message
from ferryman.store.messages.stripping import IS_ERASED
from ferryman.store.reports.message_filter import FAILED, MessageFilter, MessageTable, Search

Standing = Literal["finished", "unfinished", "spared", "erased"]

_CONTENTS = ("body", "data", "headers", "content_type", "reply_to", "correlation_id", "error", "log")
# The journal keeps who did what and when, and loses its texts.
_EMPTIED = (
    ", ".join(f"{name} = null" for name in _CONTENTS)
    + """, journal = ferryman.noted((
    select jsonb_agg(entry - 'detail' order by n) from jsonb_array_elements(m.journal) with ordinality j (entry, n)
), 'erased', {detail}, {by})"""
)
# Discarding a deletion would keep at the receiver the very data that is to go. A change that is only a key may be one.
# So is Debezium's delete event, which has a body.
_MAY_DELETE = """case when m.body is not null then position('"op":"d"'::bytea in m.body) > 0
    when ferryman.is_change(m.data) then ferryman.row_after(m.data) = 'null'
    else m.data is null or m.data = 'null' end"""
_QUOTED_ERROR = " (error|cause)=(.*?)(?= (?:cause|since|until|limit)=|$)"


def standings(direction: str, ids: Sequence[int], *, keys: bool) -> dict[int, Standing]:
    """Return what erasing would do to each of these messages, wherever it is by now.

    `spared` is a deletion, or a change whose row is still to be read, that is on its way. With `keys`, a message is
    not `erased` while it has its key.
    """
    search = Search(MessageFilter(direction, ids=tuple(ids)))
    finished = f"case when {IS_ERASED} and {'m.key is null' if keys else 'true'} then 'erased' else 'finished' end"

    def standing(place: MessageTable) -> str:
        if place in (*search.history, *search.finished_batches):
            return finished
        is_on_its_way = f"({place.status} not in {FAILED} or {place.due_at} is not null)"
        return f"case when {is_on_its_way} and {_MAY_DELETE} then 'spared' else 'unfinished' end"

    selects = [f"select m.id, {standing(place)} from {place.table} m where {place.where}" for place in search.places]
    return dict(db.rows("set local jit = off;" + " union all ".join(selects), search.parameters))


def untried(ids: Sequence[int]) -> list[Message]:
    """Return those of these incoming messages that wait for their handler, with the fields that tell a repeat."""
    search = Search(MessageFilter("incoming", ids=tuple(ids), statuses=("new",)))
    fields = ("id", "key", "topic", "origin", "message_id", "sequence", "state", "via")
    selects = [f"select {', '.join(fields)} from {place.table} m where {place.where}" for place in search.places]
    names = (*fields[:-1], "state_of")
    rows = db.rows(" union all ".join(selects) + " order by id", search.parameters)
    return [Message(position=row[0], **dict(zip(names, row, strict=True))) for row in rows]


def erase(direction: str, ids: Sequence[int], by: str, *, keys: bool) -> int:
    """Erase finished messages, and return how many were found. Their batches are written again without them."""
    history.unpack(direction, ids)
    parameters = {"ids": array(ids), "by": for_database(by)}
    _erase_from_audit(direction, parameters)
    return db.run(
        f"""update ferryman.{direction}_history m set {_EMPTIED.format(detail="null", by="%(by)s")}
            {", key = null, raw_key = null" if keys else ""}
        where id = any (%(ids)s::bigint[])""",
        parameters,
    )


def _erase_from_audit(direction: str, parameters: Mapping[str, object]) -> None:
    """An operator who chose messages by their error has left its text in the audit log. `…` stands for any text."""
    db.run(
        f"""update ferryman.audit a set target = replace(a.target, quoted, '(erased)')
        from (select id, (regexp_match(target, %(pattern)s))[2] as quoted from ferryman.audit
            where starts_with(target, '{direction} ') offset 0) q
        where q.id = a.id and case when quoted <> '' then exists (
            select from ferryman.{direction}_history m, jsonb_array_elements(m.journal) entry
            where m.id = any (%(ids)s::bigint[]) and concat(m.error, entry ->> 'detail') ilike '%%' || replace(
                regexp_replace(quoted, '[%%_!]', %(escaped)s, 'g'), %(ellipsis)s, '%%') || '%%' escape '!') end""",
        {**parameters, "pattern": _QUOTED_ERROR, "escaped": r"!\&", "ellipsis": for_database("…")},
    )


def erase_repeats(originals: Mapping[int, int], link: Link = db) -> None:
    """Erase the duplicates whose original has been erased, or a repeated delivery would bring its contents back.

    Args:
        originals: By the id of an incoming message that has just become a duplicate, the id of the one that it repeats
            or that has overtaken it.
        link: The connection on which it did.
    """
    if originals:
        link.run(
            f"""update ferryman.incoming_duplicate m
            set {_EMPTIED.format(detail="'it repeats message ' || original", by="erased_by")},
                key = case when has_key then m.key end, raw_key = case when has_key then m.raw_key end
            from unnest(%(repeats)s::bigint[], %(originals)s::bigint[]) r (repeat, newest)
                join ferryman.incoming_duplicate d on d.id = repeat, lateral (
                select m.id as original, m.key is not null as has_key, m.journal -> -1 ->> 'by' as erased_by from (
                    select * from ferryman.incoming_history where id = newest
                    union all -- A state that a newer one has overtaken is found by its id.
                    select * from ferryman.incoming_history
                    where key_hash = d.key_hash and message_id = d.message_id and origin = d.origin and d.state
                        and ferryman.endpoint_of(lane) = ferryman.endpoint_of(d.lane)
                ) m where {IS_ERASED} limit 1) erased
            where m.id = repeat and m.id = any (%(repeats)s::bigint[])""",
            {"repeats": array(originals), "originals": array(originals.values())},
        )
