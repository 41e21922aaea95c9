"""Finding out, for a whole batch in one query, which rows stand in the way of which messages.

PostgreSQL reports only the first violation of a statement, and does not say whose it is. So after a violation the
writes are described as two relations, the rows as they would be and the stored rows that they touch, and each
constraint is tried against those.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ferryman.errors import Blocked, Reject
from ferryman.rules.writing.query import MESSAGE, PLACE, Query, listed, place_of
from ferryman.rules.writing.tables import Target
from ferryman.store.capture.catalog import quoted
from ferryman.store.capture.constraints import End, ForeignKeyConstraint, Uniqueness
from ferryman.store.connection.link import Link

_MOST_ROWS = 50
"""Of the rows that a message writes or waits for, this many are remembered."""
_KEEPS_CHILDREN = ("a", "r")


class Writes(NamedTuple):
    """What some messages do to a table, as queries whose columns are `MESSAGE`, `PLACE` and then the table's own.

    Attributes:
        target: The table.
        new: The rows that are inserted or updated, as they would be. An inserted row has no place.
        old: The stored rows that are updated or deleted.
    """

    target: Target
    new: Sequence[str]
    old: Sequence[str]


@dataclass(frozen=True)
class Obstacle:
    """A row that is in a message's way, or that the message lacks.

    Attributes:
        message: The id of the message that is held up.
        other: The id of the message in the batch that writes that row, if there is one.
        kind: A `parent` is missing, a `child` still refers to a row, or a `holder` has a unique value. In these cases
            the other message clears the way. A `rival` is the other message's own row, so only one of the two can go.
        reason: What to tell an operator.
        row: Names the row, in the same way as `Survey.rows`.
        target: The table that the message writes.
        uniqueness: The constraint, unless it is a foreign key.
        place: Where a holder is stored, if the other message updates it.
    """

    message: int
    other: int | None
    kind: Literal["parent", "child", "holder", "rival"]
    reason: str
    row: str
    target: Target
    uniqueness: Uniqueness | None
    place: str | None


@dataclass(frozen=True)
class BatchObstacles:
    """All the obstacles to a batch, and by message the rows that it writes."""

    obstacles: list[Obstacle]
    rows: dict[int, list[str]]

    def blocked(self) -> dict[int, Blocked]:
        """Return messages that cannot be applied with this batch. Without them, the rest must be surveyed again."""
        for it in self.obstacles:
            if it.kind == "rival" and it.uniqueness and it.other == it.message:
                raise Reject(
                    f'two of its rows for "{it.target.name}" conflict under the constraint "{it.uniqueness.name}"'
                )
        stuck = [it for it in self.obstacles if it.other is None]
        # A rival counts only once it is known to be able to go itself.
        return self.waits(stuck or [it for it in self.obstacles if it.kind == "rival"])

    def waits(self, stuck: Sequence[Obstacle]) -> dict[int, Blocked]:
        """Return the waits of the messages that these obstacles stop, and of all that depend on those messages."""
        dependents, needs = defaultdict(list), defaultdict(list)
        for it in self.obstacles:
            needs[it.message].append(it.row)
            if it.kind != "rival":
                dependents[it.other].append(it)
        waits: dict[int, Blocked] = {}
        pending = list(stuck)
        for it in pending:
            if it.message not in waits:
                rows, needed = self.rows.get(it.message, [])[:_MOST_ROWS], needs[it.message][:_MOST_ROWS]
                waits[it.message] = Blocked(it.reason, writes=rows, needs=needed)
                pending += dependents[it.message]
        return waits


class _Probe(NamedTuple):
    """A query for one kind of obstacle: the message, the other message, the row's key, a value and a place."""

    sql: str
    kind: Literal["parent", "child", "holder", "rival"]
    root: int
    reason: Callable[[str, str], str]
    target: Target
    uniqueness: Uniqueness | None = None


def survey(
    link: Link,
    query: Query,
    writes: Sequence[Writes],
    *,
    parents: bool = True,
    children: bool = True,
    protects: Callable[[ForeignKeyConstraint], bool] = lambda reference: False,
) -> BatchObstacles:
    """Find every obstacle to these writes. It changes nothing.

    Args:
        link: The connection.
        query: Has the parameters and clauses that the writes refer to.
        writes: What the messages do.
        parents: Whether to look for missing parents.
        children: Whether to look for rows that refer to a row that goes.
        protects: Whether a foreign key's children hold up a delete even though the key would cascade or set null.
    """
    tables = _Tables(query, writes)
    probes: list[_Probe] = []
    for target in tables.targets.values():
        for reference in target.references:
            if parents and reference.child.root == target.root:
                probes.append(_missing_parents(tables, target, reference))
            if children and reference.parent.root == target.root:
                probes += _children(tables, target, reference, protects(reference))
        for uniqueness in target.uniquenesses:
            probes += _conflicts(tables, target, uniqueness)
    selects = [f"select {index}, * from ({probe.sql}) _probe" for index, probe in enumerate(probes)]
    for root, target in tables.targets.items():
        own = _row(target.relation.primary_key, "w")
        both = f"(select * from {tables.new[root]} union all select * from {tables.old[root]}) w"
        selects.append(f"select distinct -1, {MESSAGE}, null::bigint, '{root}' || {own}, null, null from {both}")
    found, rows = [], defaultdict(list)
    link.run("set local jit = off")  # compiling so large a query would take longer than running it
    for index, message, other, key, value, place in query.rows(link, " union all ".join(selects)):
        if index < 0:
            rows[message].append(key[:200])
            continue
        it = probes[index]
        reason, row = it.reason(key[:200], (value or "")[:200]), f"{it.root}{key}"[:200]
        found.append(Obstacle(message, other, it.kind, reason, row, it.target, it.uniqueness, place))
    return BatchObstacles(found, rows)


class _Tables:
    """The clauses with each table's new and old rows, by the table's root."""

    def __init__(self, query: Query, writes: Sequence[Writes]) -> None:
        self.query = query
        self.targets = {it.target.root: it.target for it in writes}
        self.new: dict[int, str] = {}
        self.old: dict[int, str] = {}
        for root, target in self.targets.items():
            columns = "".join(f", null::{of.sql} as {quoted(name)}" for name, of in target.types.items())
            none = f"select null::bigint as {MESSAGE}, null::text as {PLACE}{columns} where false"
            own = [it for it in writes if it.target.root == root]
            self.new[root] = query.clause(" union all ".join([none, *(sql for it in own for sql in it.new)]))
            self.old[root] = query.clause(" union all ".join([none, *(sql for it in own for sql in it.old)]))

    def at(self, clauses: dict[int, str], end: End) -> str:
        """Return the new or old rows at one end of a foreign key. There are none if the batch leaves it alone."""
        if end.root in clauses:
            return f"(select * from {clauses[end.root]} where {end.bounds})"
        return f"(select null::bigint as {MESSAGE}, null::text as {PLACE}, * from {end.table} where false)"


def stored_columns(target: Target, alias: str) -> str:
    """Return the end of a select list for `Writes.old`: a stored row's place and columns."""
    return ", ".join([place_of(alias), *(f"{alias}.{quoted(name)}::{of.sql}" for name, of in target.types.items())])


def _row(names: Sequence[str], alias: str) -> str:
    return f"row({listed(sorted(names), alias)})::text"


def _named(table: str, names: Sequence[str], key: str) -> str:
    return f"{table} ({', '.join(sorted(names))})={key}"


def _refers(reference: ForeignKeyConstraint, child: str, parent: str) -> str:
    sides = zip(reference.parent.columns, reference.operators, reference.child.columns, strict=True)
    return " and ".join(f"{parent}.{quoted(to)} {equals} {child}.{quoted(by)}" for to, equals, by in sides)


def _unchanged(names: Sequence[str]) -> str:
    return f"n.{PLACE} = o.{PLACE} and {_row(names, 'n')} = {_row(names, 'o')}"


def _missing_parents(tables: _Tables, target: Target, reference: ForeignKeyConstraint) -> _Probe:
    child, parent = reference.child, reference.parent
    in_parents_order = [by for _, by in sorted(zip(parent.columns, child.columns, strict=True))]
    sql = f"""select n.{MESSAGE}, s.{MESSAGE}, row({listed(in_parents_order, "n")})::text, null::text, null::text
        from {tables.at(tables.new, child)} n
            left join {tables.at(tables.new, parent)} s on {_refers(reference, "n", "s")}
        where num_nulls({listed(child.columns, "n")}) = 0
            and not exists (select from {parent.table} p where {_refers(reference, "n", "p")})
            and not exists (select from {tables.old[child.root]} o where {_unchanged(child.columns)})"""

    def reason(key: str, _: str) -> str:
        return f'foreign key "{reference.name}" needs the row {_named(parent.table, parent.columns, key)}'

    return _Probe(sql, "parent", parent.root, reason, target)


def _children(tables: _Tables, target: Target, reference: ForeignKeyConstraint, protected: bool) -> Iterator[_Probe]:
    child, parent = reference.child, reference.parent
    deleted = f"not exists (select from {tables.new[parent.root]} n where n.{PLACE} = o.{PLACE})"
    stops_delete = protected or reference.on_delete in _KEEPS_CHILDREN
    stops_update = reference.on_update in _KEEPS_CHILDREN
    if not (stops_delete or stops_update):
        return
    which = "true" if stops_delete and stops_update else deleted if stops_delete else f"not {deleted}"
    going = tables.query.clause(
        f"""select * from {tables.at(tables.old, parent)} o
        where {which} and not exists (select from {tables.new[parent.root]} n where {_unchanged(parent.columns)})"""
    )
    # Under "no action", another row may take over the key that the children refer to.
    successor = f"{_row(parent.columns, 's')} = {_row(parent.columns, 'o')} and {reference.on_delete == 'a'}"
    source = f"{going} o left join {tables.at(tables.new, parent)} s on {successor}"
    shown = f"{_row(child.identity, 'c')}, {_row(parent.columns, 'o')}, null::text"

    def reason(key: str, value: str) -> str:
        return (
            f'foreign key "{reference.name}": the row {_named(child.table, child.identity, key)} '
            f"still refers to {_named(parent.table, parent.columns, value)}"
        )

    other = f"coalesce(s.{MESSAGE}, moved.{MESSAGE})"
    stored = f"""select distinct on (1, 2) o.{MESSAGE}, {other}, {shown}
        from {source} join {child.table} c on {_refers(reference, "c", "o")}
            left join {tables.at(tables.old, child)} moved on moved.{PLACE} = {place_of("c")}"""
    yield _Probe(stored, "child", child.root, reason, target)
    arriving = f"""select distinct on (1) o.{MESSAGE}, c.{MESSAGE}, {shown}
        from {source} join {tables.at(tables.new, child)} c on {_refers(reference, "c", "o")}
        where s.{MESSAGE} is null"""
    yield _Probe(arriving, "rival", child.root, reason, target)


def _conflicts(tables: _Tables, target: Target, index: Uniqueness) -> Iterator[_Probe]:
    root, identity = target.root, target.relation.primary_key or index.columns
    numbers = range(len(index.expressions))
    values = ", ".join(f"{index.expressions[n]} as _{n}" for n in numbers) + f", {_row(identity, 't')} as _row"

    def conflict(one: str, other: str) -> str:
        tests = [f"{one}._{n} {index.operators[n]} {other}._{n}" for n in numbers]
        if index.nulls_conflict:
            tests = [f"({test} or {one}._{n} is null and {other}._{n} is null)" for n, test in enumerate(tests)]
        return " and ".join(tests)

    def covered(clause: str) -> str:
        return f"(select {MESSAGE}, {PLACE}, {values} from {clause} t where {index.condition})"

    def reason(key: str, value: str) -> str:
        return (
            f'constraint "{index.name}": the row {_named(target.name, identity, key)} '
            f"has yet to give up ({', '.join(index.expressions)})={value}"
        )

    # Of the rows that want one value, the one that has it already comes first.
    new = tables.query.clause(
        f"""select n.*, row_number() over (order by o.{PLACE} is null, n.{MESSAGE}) as _rank
        from {covered(tables.new[root])} n
            left join {covered(tables.old[root])} o on o.{PLACE} = n.{PLACE} and {conflict("o", "n")}"""
    )
    value = f"row({', '.join(f'n._{n}' for n in numbers)})::text"
    holders = f"""select n.{MESSAGE}, o.{MESSAGE}, h._row, {value},
            case when h._place in (select {PLACE} from {tables.new[root]}) then h._place end
        from {new} n join (select {place_of("t")} as _place, {values} from {index.table} t where {index.condition}) h
            on {conflict("h", "n")} and h._place is distinct from n.{PLACE}
        left join {tables.old[root]} o on o.{PLACE} = h._place"""
    yield _Probe(holders, "holder", root, reason, target, index)
    rivals = f"""select distinct on (1) n.{MESSAGE}, h.{MESSAGE}, h._row, {value}, null::text
        from {new} n join {new} h on {conflict("h", "n")} and h._rank < n._rank"""
    yield _Probe(rivals, "rival", root, reason, target, index)
