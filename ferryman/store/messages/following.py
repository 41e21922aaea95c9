"""The statements that find the documents of changed parts and looked-up rows, and register them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import msgspec

from ferryman.store.capture import documents
from ferryman.store.capture.catalog import literal, quoted
from ferryman.store.capture.documents import Tree, values_of, verbatim
from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.messages import queues
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.outbox import READING
from ferryman.store.messages.tables import BY_INDEX

_ROW_ESTIMATE = """
with recursive family (oid) as (
    select %s::oid union select inhrelid from pg_inherits join family on inhparent = family.oid)
select coalesce(sum(greatest(reltuples, 0)), 0) from family join pg_class using (oid) where relkind = 'r'
"""


class FanOut(msgspec.Struct, omit_defaults=True):
    """How far the documents of one changed row have been gone over, in the order of their keys.

    It is kept in the `log` of the change's message. A message that has lost it starts from the first document.

    Attributes:
        after: The key of the last document that was registered.
        again_to: The row has changed again, so the documents up to this key are to be registered once more at the end.
        stop_at: During that second round, the key at which it ends.
        chunks: How many chunks the present round has registered.
    """

    after: str | None = None
    again_to: str | None = None
    stop_at: str | None = None
    chunks: int = 0

    @classmethod
    def parse(cls, text: str) -> "FanOut":
        """Read the progress that is stored with a postponed change."""
        return msgspec.json.decode(text, type=cls)

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def _shows(path: Sequence[Tree], key: str) -> str:
    """Return SQL for whether the document's row leads to the last table's row whose key is the expression `key`.

    That row is not read, as it may have been deleted. Its key is given its own columns' types, and joined as it is.
    """
    changed = path[-1]
    values = (
        f"{value}{f' collate {column.loose_collation}' if column.loose_collation else ''} as {quoted(column.name)}"
        for value, column in zip(values_of(changed.by, key), changed.by, strict=True)
    )
    sources = [*(tree.source for tree in path[1:-1]), f"(select {', '.join(values)}) as {changed.alias}"]
    joins = [parent.joins(child) for parent, child in pairwise(path)]
    return f"exists (select from {', '.join(sources)} where {' and '.join(joins)})"


def first_documents(path: Sequence[Tree], keys: Sequence[str], limit: int) -> list[tuple[int, str]]:
    """Return the first documents that show the changed rows, in their order, each with the index of its row."""
    root = path[0]
    rows = f"from {root.source} where {_shows(path, '_changed._key')} and {root.condition}"
    return db.rows(
        f"""{READING} select _changed._n - 1, _found._key
        from unnest(%s::text[]) with ordinality _changed (_key, _n),
            lateral ({verbatim(f"select {root.key} as _key {rows}")} offset 0) _found
        order by _changed._n limit %s""",
        [array(keys), limit],
    )


def next_documents(path: Sequence[Tree], key: str, progress: FanOut, limit: int) -> list[str]:
    """Return the keys of the next documents that show one changed row.

    The row's key is a constant here, so the planner knows whether it is common. It then walks the documents' own
    index, where it would otherwise sort all the matches for every chunk. Over several joins it can misjudge that, so
    it is made to walk once the sorting may have cost as much as a walk over the whole table does.
    """
    among = _shows(path, literal(key))
    if progress.stop_at is not None:
        among += f" and not {documents.follows(path[0], literal(progress.stop_at))}"
    must_walk = progress.chunks**2 * limit > db.value(_ROW_ESTIMATE, [path[0].table.oid])
    db.run(READING + "set local enable_sort = off" * must_walk)
    keys = documents.keys_after(path[0], progress.after, limit, among)
    db.run("set local enable_sort to default")
    return keys


def register(lease: Lease, lanes: int, keys: Sequence[str], origin: str | None, *, later: bool) -> None:
    """Register documents of which only a part or look-up has changed. With `later`, they give way to live changes."""
    table, columns, values = "to_serialize", "position", "number"
    if later:
        table, columns, values = "parked", "stage, status, due_at", "'serialize', 'new', now()"
    db.run(
        f"""insert into ferryman.{table} (id, lane, key_hash, registered_at, key, origin, via, {columns})
        select number, ferryman.lane_of(%s, %s, hashtext(key)), hashtext(key), now(), key, %s, '', {values}
        from (select ferryman.next_number() as number, key from unnest(%s::text[]) key) numbered""",
        [lease.endpoint, lanes, origin, array(keys)],
    )


def postpone(lease: Lease, progress: Mapping[int, FanOut | None]) -> None:
    """Park the changes at these positions, to come back after the documents that have been registered so far."""
    positions = sorted(progress)
    note = "its key is that of a row of \"' || m.via || '\", whose documents are registered in chunks"
    changes = {
        "position": "ferryman.next_number()",
        "due_at": "clock_timestamp()",
        "log": "(%(logs)s::text[])[width_bucket(m.position, %(positions)s::bigint[])]",
        "journal": f"coalesce(m.journal, ferryman.noted(null, 'postponed', '{note}'))",
    }
    queues.park(lease, positions, "new", changes, {"logs": [progress[at] and str(progress[at]) for at in positions]})


def postponed(lease: Lease, via: str, origin: str | None, keys: Sequence[str]) -> dict[str, tuple[int, FanOut | None]]:
    """Return, by key, the id and progress of this origin's postponed changes to these rows, and lock them."""
    rows = db.rows(
        f"""{BY_INDEX} select key, id, log from ferryman.parked
        where lane = %s and stage = 'serialize' and position is not null and status = 'new' and via = %s
            and origin is not distinct from %s and key_hash = any (array(select hashtext(k) from unnest(%s::text[]) k))
        for update""",
        [lease.lane, via, origin, array(keys)],
    )
    return {key: (number, FanOut.parse(log) if log else None) for key, number, log in rows}


def save_progress(number: int, progress: FanOut) -> None:
    """Store how far the documents of postponed changes have been gone over."""
    db.run("update ferryman.parked set log = %s where id = %s", [str(progress), number])
