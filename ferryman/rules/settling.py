"""Applying rules when other rows are in the way.

A batch is first applied as it is. If that breaks a unique index or a foreign key, it is applied again with a survey
before each statement. That names the messages that must wait, and lets rows exchange unique values.
"""

from collections.abc import Callable, Sequence
from functools import partial

from ferryman.errors import Reject, SomeBlocked
from ferryman.formats.plan import Entity, Plan, descendants
from ferryman.rules.incoming import Row
from ferryman.rules.statements import Effect, Found, Statements, Values
from ferryman.rules.writing.changes import ChangeSql, Rows, TableChange
from ferryman.rules.writing.making_room import clear_the_way, holders
from ferryman.rules.writing.obstacles import BatchObstacles, Writes, stored_columns, survey
from ferryman.rules.writing.query import MESSAGE, PLACE, Query, listed, place_of
from ferryman.rules.writing.statement import IN_THE_WAY
from ferryman.rules.writing.tables import Target
from ferryman.store.capture import constraints
from ferryman.store.capture.catalog import Relation, quoted
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link

MakeStatements = Callable[[Entity, Link, list[Effect] | None, Sequence[str]], Statements]


def apply_settled(
    plan: Plan, link: Link, effects: list[Effect] | None, apply: Callable[[MakeStatements], None], may_wait: bool
) -> None:
    """Apply a batch, carefully if it has to be.

    Args:
        plan: The rules.
        link: The connection.
        effects: The list in which `apply` notes what it writes.
        apply: Reads the batch afresh, and applies it with the given kind of statements.
        may_wait: Whether the messages can wait. If so it raises `SomeBlocked` for those that must, and else `Reject`.
    """
    entities = [plan.root, *(each.entity for each in descendants(plan.root.fields) if each.entity and each.receives)]
    noted = len(effects or ())
    try:
        with link.atomic():
            apply(Statements)
            constraints.check_now(constraints.deferred({it.table.oid for it in entities}, link), link)
        return
    except Exception as error:  # whichever driver's the link is
        if sqlstate(error) not in IN_THE_WAY:
            raise
    if effects:
        del effects[noted:]
    try:
        apply(partial(_Surveying, target_reader(link)))
    except SomeBlocked as some:
        if may_wait:
            raise
        raise Reject(str(some)) from None


def target_reader(link: Link) -> Callable[[Relation], Target]:
    """Return a function that reads the facts about a table, once for each."""
    known: dict[int, Target] = {}
    return lambda table: known.get(table.oid) or known.setdefault(table.oid, Target.read(table, link))


def mark(row: Row, message: int) -> None:
    """Note in a row, and in the rows that hang from it, which message they came in."""
    row.values[MESSAGE] = message
    for branch in row.branches.values():
        for each in branch if isinstance(branch, list) else filter(None, [branch]):
            mark(each, message)


class Deletions:
    """Rows of any tables that are to be deleted together, each with its parts.

    Args:
        link: The connection.
        target_of: Gives the facts about a table.
    """

    def __init__(self, link: Link, target_of: Callable[[Relation], Target]) -> None:
        self._link, self.target_of = link, target_of
        self._query = Query()
        self._writes: list[Writes] = []

    def add(
        self, entity: Entity, owners: Sequence[Values], by: Sequence[str], keep: Sequence[Values], exact: bool
    ) -> None:
        """Add the rows that `Statements.delete` would delete. With `exact`, `by` must also be spelt the same."""
        target, key = self.target_of(entity.table), tuple(dict.fromkeys((*by, *entity.match)))
        change = TableChange(target, key, tuple(by), sets=True, exact=exact, owners=_rows(owners, by))
        change.rows = {key: _rows(keep, key)} if keep else {}
        it = ChangeSql(change, self._query)
        self._add(entity, f"{it.owners} o", it.doomed)

    def statements(self, entity: Entity, link: Link, effects: list[Effect] | None, exact: Sequence[str]) -> Statements:
        """Make statements whose deletes are only added to these."""
        return _Collecting(self, entity, link, effects, exact)

    def require_possible(self) -> None:
        """Raise `SomeBlocked` for the messages whose rows other rows still refer to."""
        if self._writes and (blocked := survey(self._link, self._query, self._writes, parents=False).blocked()):
            raise SomeBlocked(blocked)

    def run(self) -> None:
        """Delete them all in one statement, within which they may refer to each other."""
        counts = []
        for target, _, (old,) in self._writes:
            tids = f"array(select substring({PLACE} from '[(].*')::tid from ({old}) o)"
            chosen = f"t.ctid = any ({tids}) and {place_of('t')} in (select {PLACE} from ({old}) o)"
            counts.append(self._query.clause(f"delete from {target.sql} t where {chosen} returning 1"))
        self._query.rows(self._link, f"select {', '.join(f'(select count(*) from {name})' for name in counts)}")

    def _add(self, entity: Entity, owners: str, condition: str) -> None:
        target, alias = self.target_of(entity.table), quoted(entity.table.name)
        # The filter of a part says which rows are its own, and knows the table by its name.
        own = f"({entity.where}\n)" if entity.where and entity.to else "true"
        rows = f"(select {alias}.tableoid, {alias}.ctid, * from {target.sql} {alias} where {own}) t"
        names = f"{MESSAGE}, {PLACE}, {listed(target.types)}"
        found = f"select o.{MESSAGE}, {stored_columns(target, 't')} from {owners} join {rows} on {condition}"
        old = self._query.clause(f"select * from ({found}) _found ({names})")
        self._writes.append(Writes(target, [], [f"select * from {old}"]))
        for field in entity.members():
            if (part := field.entity) and field.many and field.receives:
                pairs = zip(part.by, part.to, strict=True)
                joins = [part.types[by].column.compare(listed([by], "t"), "=", listed([to], "o")) for by, to in pairs]
                self._add(part, f"{old} o", " and ".join(joins))


class _Surveying(Statements):
    """Statements that first look for what is in their way. Each row must have been through `mark`."""

    def __init__(
        self,
        target_of: Callable[[Relation], Target],
        entity: Entity,
        link: Link,
        effects: list[Effect] | None,
        exact: Sequence[str],
    ) -> None:
        super().__init__(entity, link, effects, exact)
        self._target_of = target_of

    def create(self, rows: Sequence[Values], key: Sequence[str], wanted: Sequence[str]) -> dict[int, Found]:
        self._clear_the_way(rows, key)
        return super().create(rows, key, wanted)

    def append(self, rows: Sequence[Values], wanted: Sequence[str]) -> list[Found]:
        self._clear_the_way(rows, ())
        return super().append(rows, wanted)

    def update(self, rows: Sequence[Values], key: Sequence[str]) -> None:
        self._clear_the_way(rows, key)
        super().update(rows, key)

    def delete(self, owners: Sequence[Values], by: Sequence[str], keep: Sequence[Values] = ()) -> None:
        deletions = Deletions(self._link, self._target_of)
        deletions.add(self._entity, owners, by, keep, exact=bool(self._exact))
        deletions.require_possible()
        if self._effects is None:
            deletions.run()
        else:
            super().delete(owners, by, keep)

    def _clear_the_way(self, rows: Sequence[Values], key: Sequence[str]) -> None:
        target = self._target_of(self._entity.table)
        change = TableChange(target, tuple(key), (), sets=not key, exact=False)
        for row in rows:
            columns = tuple(name for name in target.types if name in row)
            change.rows.setdefault(columns, Rows()).add(row, row[MESSAGE])

        def look() -> BatchObstacles:
            # A reference is resolved, and waited for, by the rules themselves.
            return survey(self._link, query := Query(), [ChangeSql(change, query).writes()], parents=False)

        if rows and (stuck := holders(found := clear_the_way(self._link, look, lambda _: change.always_written))):
            raise SomeBlocked(found.waits(stuck))


class _Collecting(_Surveying):
    def __init__(
        self, deletions: Deletions, entity: Entity, link: Link, effects: list[Effect] | None, exact: Sequence[str]
    ) -> None:
        super().__init__(deletions.target_of, entity, link, effects, exact)
        self._deletions = deletions

    def delete(self, owners: Sequence[Values], by: Sequence[str], keep: Sequence[Values] = ()) -> None:
        self._deletions.add(self._entity, owners, by, keep, exact=bool(self._exact))


def _rows(values: Sequence[Values], names: Sequence[str]) -> Rows:
    return Rows([{name: row[name] for name in names} for row in values], [row[MESSAGE] for row in values])
