"""What a batch of messages does to one table, and the pieces of SQL that say so."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ferryman import exact_json
from ferryman.rules.writing.obstacles import Writes, stored_columns
from ferryman.rules.writing.query import MESSAGE, Query, listed, place_of
from ferryman.rules.writing.tables import Target
from ferryman.store.capture.catalog import quoted
from ferryman.store.connection.bulk import array


@dataclass
class Rows:
    """Rows that give the same columns. Each is a JSON object by column, which may hold other fields too."""

    values: list[Mapping[str, Any]] = field(default_factory=list)
    messages: list[int] = field(default_factory=list)

    def add(self, values: Mapping[str, Any], message: int) -> None:
        self.values.append(values)
        self.messages.append(message)


@dataclass
class TableChange:
    """Rows to insert or update in one table, and rows to delete from it.

    Attributes:
        target: The table.
        key: The columns by which a given row finds its stored one. With none, every given row is inserted.
        by: The columns that `owners` give.
        sets: Whether the given rows are all the rows of their owners, as for parts and record sets.
        exact: Whether `by` must also be spelt the same. To a sender 'Bob' and 'bob' are two keys, even in citext.
        flag: The column that marks a row as deleted, in place of deleting it.
        rows: The given rows, by the columns that they give. A column that is not given keeps its value.
        owners: A stored row that has one of these values is deleted, unless it is among the given rows.
    """

    target: Target
    key: tuple[str, ...]
    by: tuple[str, ...]
    sets: bool = False
    exact: bool = True
    flag: str | None = None
    rows: dict[tuple[str, ...], Rows] = field(default_factory=dict)
    owners: Rows = field(default_factory=Rows)

    @property
    def always_written(self) -> set[str]:
        """The columns that each of its updates sets."""
        return set(self.target.types).intersection(*map(self.updated, self.rows))

    def inserted(self, given: Sequence[str]) -> list[str]:
        """Return those of the given columns that an insert sets."""
        return [name for name in given if not self.target.types[name].column.generated]

    def updated(self, given: Sequence[str]) -> list[str]:
        """Return those of the given columns that an update sets."""
        return [name for name in self.inserted(given) if name not in self.key and name not in self.target.fixed]


def given_rows(query: Query, target: Target, columns: Sequence[str], rows: Rows, numbered: bool = True) -> str:
    """Add the rows to a query as a typed relation, and return its name. With `numbered` it also has `MESSAGE`."""
    values = []
    for name in columns:
        of = target.types[name]
        # Such a column has no SQL null, so the message means JSON's.
        json_null = of.required and of.column.base.is_json
        values.append(f"coalesce({quoted(name)}, 'null') as {quoted(name)}" if json_null else quoted(name))
    types = ", ".join(f"{quoted(name)} {target.types[name].sql}" for name in columns)
    source = f"json_to_recordset({query.parameter(exact_json.encode(rows.values).decode())}) as ({types})"
    if not numbered:
        return query.clause(f"select {', '.join(values)} from {source}")
    # The array also tells the planner how many rows there are, which it cannot see in the JSON.
    messages = f"unnest({query.parameter(array(rows.messages))}::bigint[])"
    values.append(MESSAGE)
    source = f"rows from ({source}, {messages}) _given ({listed(columns)}, {MESSAGE})"
    return query.clause(f"select {', '.join(values)} from {source}")


class ChangeSql:
    """A change's rows as clauses of a query, and conditions on them.

    In the conditions, `t` is a stored row, `v` a given one, and `o` an owner.

    Args:
        change: The change.
        query: The query to add to.
        numbered: Whether the rows say which message they belong to.
    """

    def __init__(self, change: TableChange, query: Query, numbered: bool = True) -> None:
        self.change, self.target = change, change.target
        self.table = f"{self.target.sql} t"
        self.given = {
            columns: given_rows(query, self.target, columns, rows, numbered) for columns, rows in change.rows.items()
        }
        """The name of each group of rows, by its columns."""
        owned = change.owners.values
        self.owners = given_rows(query, self.target, change.by, change.owners, numbered) if owned else None

    @property
    def same(self) -> str:
        """Whether `v` is the new state of `t`. A row of a set is not taken from an owner that is outside the batch."""
        change = self.change
        if not change.sets:
            return self._equal(change.key, "v", change.exact)
        if not change.key:
            return "false"
        ours = f"exists (select from {self.owners} o where {self.owned})"
        return f"{self._equal(change.key, 'v')} and ({ours if not change.flag else f'{ours} or not ({self.live})'})"

    @property
    def owned(self) -> str:
        """Whether `t` belongs to `o`."""
        return self._equal(self.change.by, "o", self.change.exact)

    @property
    def doomed(self) -> str:
        """Whether `t` is to be deleted, or flagged, for `o`."""
        change = self.change
        kept = self.given.values() if change.sets and change.key else ()
        tests = [f"not exists (select from {name} v where {self._equal(change.key, 'v')})" for name in kept]
        return " and ".join([self.owned, self.live, *tests])

    @property
    def live(self) -> str:
        """Whether `t` is not flagged as deleted."""
        return is_live(self.target, self.change.flag, "t")

    def image(self, columns: Sequence[str], alias: str) -> str:
        """Return SQL for these columns as one value, to compare byte by byte with `*=` or `*<>`."""
        return f"row({', '.join(f'{alias}.{quoted(n)}::{self.target.types[n].sql}' for n in columns)})::record"

    def differs(self, columns: Sequence[str]) -> str:
        """Return SQL for whether `t` and `v` differ in these columns."""
        return f"{self.image(columns, 't')} *<> {self.image(columns, 'v')}" if columns else "false"

    def writes(self) -> Writes:
        """Describe the change for a survey."""
        stored, new, old = stored_columns(self.target, "t"), [], []
        for columns, name in self.given.items():
            values = ", ".join(self._new_values(columns))
            new.append(
                f"select {MESSAGE}, {place_of('t')}, {values} from {name} v left join {self.table} on {self.same}"
            )
            if not self.change.sets:
                old.append(f"select {MESSAGE}, {stored} from {name} v join {self.table} on {self.same}")
        if self.owners:
            # A row that is only flagged stays where it is.
            among_new = " or ".join(f"exists (select from {it} v where {self.same})" for it in self.given.values())
            goes = f"({among_new or 'false'})" if self.change.flag else "true"
            old.append(
                f"select {MESSAGE}, {stored} from {self.owners} o join {self.table} on {self.owned} where {goes}"
            )
        return Writes(self.target, new, old)

    def _new_values(self, given: Sequence[str]) -> Iterator[str]:
        for name, of in self.target.types.items():
            if name in given:
                yield f"v.{quoted(name)}"
                continue
            # A sequence's next value is in nobody's way, and asking for it would use it up.
            unknown = of.column.generated or any(it.column == name for it in self.target.counters)
            default = of.default if of.default and not unknown else "null"
            yield f"case when t.ctid is null then ({default})::{of.sql} else t.{quoted(name)}::{of.sql} end"

    def _equal(self, names: Sequence[str], alias: str, exact: bool = False) -> str:
        tests = []
        for name in names:
            column, stored, given = self.target.types[name].column, f"t.{quoted(name)}", f"{alias}.{quoted(name)}"
            tests.append(column.compare(stored, "=", given))
            if exact and not column.has_one_spelling:
                tests.append(f'{stored}::text collate "C" = {given}::text')
        return " and ".join(tests)


def is_live(target: Target, flag: str | None, alias: str) -> str:
    """Return SQL for whether a stored row is not flagged as deleted."""
    if flag is None:
        return "true"
    return f"{alias}.{quoted(flag)} is {'not true' if target.types[flag].kind == 'boolean' else 'null'}"
