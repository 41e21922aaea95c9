"""Noticing changes to a producer's rows that fire no trigger, and remembering that a backfill is due.

ALTER TABLE can rewrite a column, and a partition can come or go with its rows. Both leave traces in the catalog, so a
source's state is recorded at each migration and backfill, and compared with the present one.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from ferryman.store.capture.documents import Tree, path_name
from ferryman.store.connection.link import db

_TEXT_TYPES = {"text", "character varying"}
_COLUMNS = """
select attname, format_type(atttypid, -1), xmin::text, atthasmissing or atthasdef or attidentity <> '',
    array(select enumlabel::text from pg_enum
        where enumtypid in (select unnest(array[t.oid, typelem, typbasetype]) from pg_type t where t.oid = atttypid))
from pg_attribute where attrelid = %s and attnum > 0 and not attisdropped order by attnum
"""
_MEMBERS = """
with recursive family (oid, attached_by) as (
    select %s::oid, null::text
    union select inhrelid, i.xmin::text from pg_inherits i join family on inhparent = family.oid)
select c.oid::bigint, format('%%I.%%I', nspname, relname), relfilenode::bigint, attached_by
from family join pg_class c using (oid) join pg_namespace n on n.oid = relnamespace order by attached_by is not null, 2
"""
# A restore or pg_upgrade creates every table anew, Ferryman's too. Their catalog rows then say nothing of the past.
_INSTALLATION = """
select concat_ws(' ', attrelid, xmin) from pg_attribute
where attrelid = 'ferryman.source_state'::regclass and attname = 'endpoint'
"""


class Due(NamedTuple):
    """Why a producer's topic may differ from its rows."""

    cause: str
    removes: bool = False
    """Keys may have gone. A backfill sends the rows that exist, so only a repair sends their tombstones."""


class _Column(msgspec.Struct):
    type: str
    version: str
    has_default: bool
    labels: list[str]


class _Member(msgspec.Struct):
    """A table, or one of its partitions or children."""

    oid: int
    name: str
    file: int
    attached_by: str | None
    """The id of the transaction that attached it."""


class _TableShape(msgspec.Struct):
    key: list[str]
    filter: str | None
    chosen: list[str] | None
    columns: dict[str, _Column]
    """Those on which its messages depend."""
    members: list[_Member]
    referred_by: list[str] = []
    """For a look-up, the parent's columns that point at it."""


class _State(msgspec.Struct):
    installation: str
    destination: list[str | None]
    tables: dict[str, _TableShape]
    """The root under the empty name, and each part and look-up under its path."""


def key_columns(endpoint: int) -> list[str] | None:
    """Return the key columns of the producer's triggers, as of the last migration."""
    found: list[str] | None = db.value("select key_columns from ferryman.source_state where endpoint = %s", [endpoint])
    return found


def due(endpoint: int, tree: Tree) -> list[Due]:
    """Return every reason for a backfill: those recorded, and those that the catalog shows since."""
    rows = db.rows("select cause, removes from ferryman.backfill_due where endpoint = %s order by cause", [endpoint])
    return list(dict.fromkeys([*map(Due._make, rows), *_unrecorded(endpoint, _state(endpoint, tree))]))


def record(endpoint: int, tree: Tree, *, migrated: bool = False) -> list[Due]:
    """Record the source's present state, and return and remember how it differs from the last.

    `migrated` says that the triggers have just been made for `tree`.
    """
    db.run("select from ferryman.source_state where endpoint = %s for update", [endpoint])
    state = _state(endpoint, tree)
    found = _unrecorded(endpoint, state)
    remember(endpoint, found)
    db.run(
        """insert into ferryman.source_state as s values (%s, %s, %s) on conflict (endpoint) do update
        set state = excluded.state, key_columns = case when %s then excluded.key_columns else s.key_columns end""",
        [endpoint, state.tables[""].key, msgspec.json.encode(state).decode(), migrated],
    )
    return found


def remember(endpoint: int, reasons: Iterable[Due]) -> None:
    """Store reasons for a backfill, unless the producer is new. A job that has already begun will not clear them."""
    for reason in reasons:
        db.run(
            """insert into ferryman.backfill_due select endpoint, %s, %s from ferryman.source_state where endpoint = %s
            on conflict (endpoint, cause) do update set job = null""",
            [*reason, endpoint],
        )


def assign(endpoint: int, tree: Tree, job: int) -> None:
    """Give the present reasons to a job that is about to go over every row."""
    record(endpoint, tree)
    db.run("update ferryman.backfill_due set job = %s where endpoint = %s", [job, endpoint])


def has_unassigned(endpoint: int, tree: Tree) -> bool:
    """Return whether the source has changed since a job last began to go over its rows."""
    sql = "select exists (select from ferryman.backfill_due where endpoint = %s and job is null)"
    return bool(db.value(sql, [endpoint]) or _unrecorded(endpoint, _state(endpoint, tree)))


def clear(job: int) -> None:
    """Forget the reasons that were assigned to a job, which has now gone over every row."""
    db.run("delete from ferryman.backfill_due where job = %s", [job])


def _state(endpoint: int, tree: Tree) -> _State:
    """Return what a producer's bodies depend on now: where they are sent, and the definition of each table."""
    return _State(
        db.value(_INSTALLATION),
        list(db.rows("select broker, topic from ferryman.endpoint where id = %s", [endpoint])[0]),
        {path_name(path): _table(path[-1]) for path in tree.watched()},
    )


def _table(tree: Tree) -> _TableShape:
    """Return the facts about one table whose change would make a backfill due."""
    key = [column.name for column in tree.by]
    chosen = None if tree.columns is None else [column.name for column in tree.columns]
    mentions = " ".join([tree.shape.where or "", *tree.shape.order_by])
    links = [column.name for branch in tree.branches if branch.shape.follow for column in branch.to]
    columns = {
        name: _Column(*rest)
        for name, *rest in db.rows(_COLUMNS, [tree.table.oid])
        if chosen is None or name in (*key, *chosen, *links) or re.search(rf"(?i)\b{re.escape(name)}\b", mentions)
    }
    members = [_Member(*row) for row in db.rows(_MEMBERS, [tree.table.oid])]
    referred_by = [column.name for column in tree.to] if tree.shape.follow else []
    return _TableShape(key, tree.shape.where, chosen, columns, members, referred_by)


def _lookups(state: _State) -> dict[str, object]:
    """Return the joining columns and the table of each look-up, by its path."""
    return {path: (it.referred_by, it.members[0].name) for path, it in state.tables.items() if it.referred_by}


def _unrecorded(endpoint: int, now: _State) -> list[Due]:
    """Return the reasons for a backfill that have arisen since the source's state was last stored."""
    text = db.value("select state::text from ferryman.source_state where endpoint = %s", [endpoint])
    if text is None or (before := msgspec.json.decode(text, type=_State)) == now:
        return []
    found = []
    if before.destination != now.destination:
        found.append(Due("its topic has changed"))
    if before.tables.keys() - _lookups(before) != now.tables.keys() - _lookups(now):
        found.append(Due("its parts have changed"))
    if _lookups(before) != _lookups(now):
        found.append(Due("its look-ups have changed"))
    same_installation = before.installation == now.installation
    for path, table in now.tables.items():
        if old := before.tables.get(path):
            reasons = [*_option_changes(old, table), *_member_changes(old, table, same_installation)]
            changes = list(_column_changes(old, table, same_installation))
            if changes and db.value(f"select exists (select from {table.members[0].name})"):
                reasons += changes
            # A document stays published when a row that it looks up is gone.
            found += [Due(it.cause) for it in reasons] if table.referred_by else reasons
    return found


def _option_changes(old: _TableShape, new: _TableShape) -> Iterator[Due]:
    """Yield a reason for a backfill for each of a table's options that has changed, such as its key or filter."""
    name = new.members[0].name
    if old.key != new.key:
        yield Due(f"the key of {name} has changed", removes=True)
    if old.filter != new.filter:
        yield Due(f"the filter on {name} has changed", removes=new.filter is not None)
    if old.chosen != new.chosen:
        yield Due(f"other columns of {name} are published")


def _column_changes(old: _TableShape, new: _TableShape, same_installation: bool) -> Iterator[Due]:
    """Yield a reason for a backfill for each change of columns that altered rows without firing a trigger."""
    files = {member.oid: member.file for member in old.members}
    rewritten = same_installation and any(files.get(it.oid, it.file) != it.file for it in new.members)
    table, publishes_all = new.members[0].name, old.chosen is None and new.chosen is None
    for name, column in new.columns.items():
        place, before = f'column "{name}" of {table}', old.columns.get(name)
        may_remove = name in new.key or new.filter is not None
        if before is None:
            if publishes_all and (column.has_default or rewritten):
                yield Due(f"{place} was added with a default")
        elif before.type != column.type and {before.type, column.type} != _TEXT_TYPES:
            yield Due(f"{place} has another type", may_remove)
        # VACUUM FULL gives a table a new file and leaves its columns alone. SET NOT NULL does the opposite.
        elif rewritten and before.version != column.version:
            yield Due(f"{place} may have been rewritten by ALTER TABLE", may_remove)
        elif not set(before.labels) <= set(column.labels):
            yield Due(f"a value of the enum in {place} was renamed", may_remove)
    if publishes_all:
        yield from (
            Due(f'column "{it}" of {table} was dropped or renamed') for it in old.columns if it not in new.columns
        )


def _member_changes(old: _TableShape, new: _TableShape, same_installation: bool) -> Iterator[Due]:
    """Yield a reason for a backfill for each partition that has come or gone."""

    def identity(member: _Member) -> object:
        return (member.oid, member.attached_by) if same_installation else member.name

    table = new.members[0].name
    before, now = ({identity(it): it for it in side.members[1:]} for side in (old, new))
    for gone in (member for it, member in before.items() if it not in now):
        yield Due(f"{gone.name} was detached from {table}, or dropped", removes=True)
    for added in (member for it, member in now.items() if it not in before):
        if same_installation and _came_with_rows(added):
            yield Due(f"{added.name} was attached to {table} with its rows")


def _came_with_rows(member: _Member) -> bool:
    """Return whether the table has rows that are no newer than its attachment. Those would be the first in its file."""
    sample = f"select xmin as writer from only {member.name} limit 1000"
    older = f"age(writer) >= age('{member.attached_by}'::xid)"
    return bool(db.value(f"select exists (select from ({sample}) sample where {older})"))
