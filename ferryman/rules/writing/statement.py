"""Applying the changes of a batch as one statement.

PostgreSQL checks foreign keys when a statement ends. So within one, rows may refer to each other in any order, across
tables too, even if the keys are not deferrable.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from ferryman.errors import Blocked, SomeBlocked
from ferryman.rules.writing.changes import ChangeSql, TableChange
from ferryman.rules.writing.making_room import at_places, clear_the_way, holders, unchecked_placeholders, unless_refused
from ferryman.rules.writing.obstacles import BatchObstacles, survey
from ferryman.rules.writing.query import MESSAGE, Query, listed, place_of
from ferryman.rules.writing.tables import Target
from ferryman.store.capture import constraints
from ferryman.store.capture.catalog import literal, quoted
from ferryman.store.capture.constraints import Counter, ForeignKeyConstraint
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link

IN_THE_WAY = ("23001", "23503", "23505", "23P01")
"""The violations that another row's change can mend: of a foreign key, a unique index or an exclusion constraint."""
_SEQUENCE_LOCK = 0x666D7371


class Writer:
    """Writes the changes of one batch.

    Args:
        link: The connection, inside a transaction.
        changes: What to write.
        foreign_keys: Whether foreign keys are in force, which they are not for a replica.
        protects: Whether the children of a cascading foreign key have messages of their own, and so must not be
            deleted or changed by the cascade.
    """

    def __init__(
        self,
        link: Link,
        changes: Sequence[TableChange],
        foreign_keys: bool = True,
        protects: Callable[[ForeignKeyConstraint], bool] = lambda reference: False,
    ) -> None:
        self._link, self._changes, self._foreign_keys, self._protects = link, changes, foreign_keys, protects

    def write(self, look_first: bool = False) -> None:
        """Write everything, or raise `SomeBlocked` and leave the undoing to the caller.

        Args:
            look_first: Survey the batch even if the database would accept it, because two messages give one row.
        """
        if not (self._lock_cascading_rows() or look_first):
            try:
                with self._link.atomic():
                    return self._run(self._renumbered())
            except Exception as error:  # whichever driver's the link is
                if sqlstate(error) not in IN_THE_WAY:
                    raise
        found = clear_the_way(self._link, self._survey, self._always_written)
        stuck, again = holders(found), self._renumbered()
        if stuck and (aside := unchecked_placeholders(stuck, self._always_written, again)):
            with unless_refused(self._link):
                return self._run(again, aside)
        # A row that no placeholder fits is deleted and inserted again, unless that would cost it its children.
        for target in {it.target.root: it.target for it in stuck}.values():
            places = {it.place for it in stuck if it.target.root == target.root and it.place}
            if pinned := self._pinned(target, places):
                raise SomeBlocked(found.waits([it for it in stuck if it.place in pinned]))
            again[target.root] = again.get(target.root, set()) | places
        return self._run(again)

    def _survey(self) -> BatchObstacles:
        query, keys = Query(), self._foreign_keys
        writes = [ChangeSql(change, query).writes() for change in self._changes]
        return survey(self._link, query, writes, parents=keys, children=keys, protects=self._protects)

    def _always_written(self, target: Target) -> set[str]:
        return set.intersection(*(it.always_written for it in self._changes if it.target.root == target.root))

    def _lock_cascading_rows(self) -> bool:
        """Lock the rows whose deletion could cascade to protected children, and return whether there are any."""
        locked = False
        for change in self._changes if self._foreign_keys else ():
            cascading = (it for it in change.target.referrers if it.on_delete not in "ar")
            if change.owners.values and not change.flag and any(map(self._protects, cascading)):
                it = ChangeSql(change, query := Query(), numbered=False)
                sql = f"select 1 from {it.table} join {it.owners} o on {it.doomed} for update of t"
                locked |= bool(query.rows(self._link, sql))
        return locked

    def _renumbered(self) -> dict[int, set[str]]:
        """Return the places of the rows that get another value in an identity column, which no update can give them."""
        again: dict[int, set[str]] = {}
        for change in self._changes:
            if not (fixed := set(change.target.fixed) - set(change.key)):
                continue
            it = ChangeSql(change, query := Query())
            selects = [
                f"select {place_of('t')}, {MESSAGE} from {it.table} join {name} v on {it.same} "
                f"where {it.differs(given)}"
                for columns, name in it.given.items()
                if (given := sorted(fixed.intersection(columns)))
            ]
            found = dict(query.rows(self._link, " union all ".join(selects))) if selects else {}
            if pinned := self._pinned(change.target, found):
                cause = (
                    f'{", ".join(sorted(fixed))} has changed in a row of "{change.target.name}" that others refer to'
                )
                fix = "make the column `generated by default`, so that it can be updated"
                raise SomeBlocked({found[place]: Blocked(cause, fix=fix) for place in pinned})
            again.setdefault(change.target.root, set()).update(found)
        return again

    def _pinned(self, target: Target, places: Collection[str]) -> set[str]:
        """Return the places of those rows whose children would not let them be deleted and inserted again."""
        tests = []
        for it in target.referrers if self._foreign_keys and places else ():
            if it.on_delete != "a":
                sides = zip(it.parent.columns, it.operators, it.child.columns, strict=True)
                refers = " and ".join(f"t.{quoted(to)} {equals} c.{quoted(by)}" for to, equals, by in sides)
                tests.append(f"exists (select from {it.child.table} c where {refers})")
        if not tests:
            return set()
        query = Query()
        rows = f"from {target.sql} t where {at_places(query, places, 't')}"
        query.rows(self._link, f"select {rows} for update")
        return {
            place for (place,) in query.rows(self._link, f"select {place_of('t')} {rows} and ({' or '.join(tests)})")
        }

    def _run(self, again: Mapping[int, Collection[str]], around: tuple[Query, str] | None = None) -> None:
        """Run the statement.

        Args:
            again: By a table's root, the places of the rows that are deleted and inserted in place of an update.
            around: A query, and SQL for a number, whose evaluation makes changes that the statement runs inside of.
        """
        query = Query()
        deletes, updates, inserts, counted = list[str](), list[str](), list[str](), list[tuple[Counter, str]]()
        for change in self._changes:
            it, places = ChangeSql(change, query, numbered=change.sets), again.get(change.target.root)
            if it.owners:
                deletes.append(query.clause(_delete(it)))
            for columns, name in it.given.items():
                moved = at_places(query, places, "t") if places else "false"
                if places:
                    deletes.append(taken := query.clause(_take_out(it, columns, name, moved)))
                    inserts.append(query.clause(_insert(change, list(change.target.types), taken, "true")))
                if change.key and (names := change.updated(columns)):
                    sql = f"""update {it.table} set ({listed(names)}) = row({listed(names, "v")}) from {name} v
                        where {it.same} and {it.differs(names)} and not ({moved}) returning 1"""
                    updates.append(query.clause(sql))
                absent = f"not exists (select from {it.table} where {it.same})"
                inserts.append(query.clause(_insert(change, columns, name, absent)))
                counted += _beyond_counters(change.target, columns, name)
        # The clauses run in the order in which they are read here, so a value is given up before it is taken.
        steps = [f"(select count(*) from {name})" for name in (*deletes, *updates, *inserts)]
        sql = f"select array[{', '.join([*steps, *(value for _, value in counted)])}]::bigint[]"
        if around:
            inner, (query, changed) = query.text(self._link, sql), around
            sql = f"select ferryman.run_nested({query.parameter(inner)}) where {changed} >= 0"
        furthest = query.rows(self._link, sql)[0][0][len(steps) :]
        constraints.check_now({name for it in self._changes for name in it.target.deferred}, self._link)
        for (counter, _), value in zip(counted, furthest, strict=True):
            if value is not None:
                self._advance(counter, value)

    def _advance(self, counter: Counter, value: int) -> None:
        """Move a sequence to a value, and never back. The rollback frees the lock at once, and `setval` outlives it."""
        name = literal(counter.sequence)
        self._link.run(
            f"""savepoint counter; select pg_advisory_xact_lock({_SEQUENCE_LOCK}, {name}::regclass::oid::integer);
            select setval({name}, {value}) where {_is_beyond(counter, str(value))};
            rollback to counter; release counter"""
        )


def _delete(it: ChangeSql) -> str:
    if flag := it.change.flag:
        mark = "true" if it.target.types[flag].kind == "boolean" else "now()"
        return f"update {it.table} set {quoted(flag)} = {mark} from {it.owners} o where {it.doomed} returning 1"
    return f"delete from {it.table} using {it.owners} o where {it.doomed} returning 1"


def _take_out(it: ChangeSql, given: Sequence[str], name: str, chosen: str) -> str:
    """Return SQL that deletes the chosen rows and returns their new states, with the columns that are not given."""
    values = ", ".join(f"{'v' if column in given else 't'}.{quoted(column)}" for column in it.target.types)
    return f"delete from {it.table} using {name} v where {it.same} and {chosen} returning {values}"


def _insert(change: TableChange, given: Sequence[str], source: str, condition: str) -> str:
    names = change.inserted(given)
    return f"""insert into {change.target.sql} ({listed(names)}) overriding system value
        select {listed(names, "v")} from {source} v where {condition} returning 1"""


def _beyond_counters(target: Target, given: Sequence[str], source: str) -> Iterator[tuple[Counter, str]]:
    """Yield each sequence of the given columns, with SQL for the furthest given value that it has yet to reach."""
    for it in target.counters:
        if it.column in given and target.types[it.column].kind in ("integer", "decimal"):
            column = quoted(it.column)
            furthest = f"{'max' if it.step > 0 else 'min'}({column})::bigint"
            within = f"{column} between {it.least} and {it.greatest}"
            yield it, f"(select {furthest} from {source} where {within} having {_is_beyond(it, furthest)})"


def _is_beyond(counter: Counter, value: str) -> str:
    state = f"(select last_value, is_called::integer from {counter.sequence})"
    return (
        f"({value}::bigint, 1) > {state}"
        if counter.step > 0
        else (f"(-({value})::numeric, 1) > (select -last_value::numeric, is_called::integer from {counter.sequence})")
    )
