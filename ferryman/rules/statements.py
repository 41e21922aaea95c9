"""The SQL by which rules write. Each statement takes the rows of a whole batch, as one JSON parameter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.formats.column_types import ColumnType
from ferryman.formats.plan import Entity
from ferryman.store.capture.catalog import quoted
from ferryman.store.connection.link import Link

Values = dict[str, Any]
Found = list[Any]
"""Columns of a row in a form that can be given back: as text, or parsed if they hold JSON."""

_LOCKS = 1024


@dataclass(frozen=True)
class Effect:
    """One row that was written."""

    action: Literal["insert", "update", "delete"]
    table: str
    row: Values
    before: Values | None = None


class Given:
    """Rows that are passed to a statement as a typed relation. Its column `_i` numbers them from 1.

    Args:
        types: The type of each column.
        rows: The rows. Each may leave columns out.
        names: The columns of the relation.
        alias: Its name in the statement.
    """

    def __init__(
        self, types: Mapping[str, ColumnType], rows: Sequence[Values], names: Sequence[str], alias: str = "_v"
    ) -> None:
        self.alias, self._types, self._names = alias, types, list(names)
        wanted = set(names)
        short = [wanted - row.keys() for row in rows if not wanted <= row.keys()]
        self._absent = sorted(set().union(*short))
        if short:
            flags = {name: f"_absent {index}" for index, name in enumerate(self._absent)}
            rows = [row | {flag: True for name, flag in flags.items() if name not in row} for row in rows]
        self.json = exact_json.encode(rows).decode()
        columns = [f"{quoted(name)} {types[name].sql}" for name in names]
        columns += [f'"_absent {index}" boolean' for index in range(len(self._absent))]
        aliases = "".join(f"_{index}, " for index in range(len(columns)))
        records = f"json_to_recordset(\0{alias}\0) as ({', '.join(columns)})"
        self.sql = f"rows from ({records}) with ordinality {alias} ({aliases}_i)"

    def value(self, name: str, otherwise: str | None = None) -> str:
        """Return the SQL for a column's value. `otherwise` is the SQL for the rows that leave the column out."""
        given, of = f"{self.alias}._{self._names.index(name)}", self._types[name]
        if of.required and of.column.base.is_json:
            given = f"coalesce({given}, 'null')"  # the column has no SQL null, so the message means JSON's
        if of.column.loose_collation:
            given = f"({given} collate {of.column.loose_collation})"
        if otherwise is None or name not in self._absent:
            return given
        flag = f"{self.alias}._{len(self._names) + self._absent.index(name)}"
        return f"case when {flag} then ({otherwise})::{self._types[name].sql} else {given} end"

    def listed(self, names: Sequence[str]) -> str:
        """Return the SQL for several columns' values, with commas between them."""
        return ", ".join(map(self.value, names))

    def new(self, names: Sequence[str]) -> str:
        """Return the SQL for the values of a new row, in which an absent column takes its default."""
        return ", ".join(self.value(name, self._types[name].default) for name in names)


def _execute(link: Link, sql: str, *given: Given) -> list[Any]:
    # Names and filters may hold a percent sign, and nothing can hold a NUL, so that marks the parameters.
    sql = sql.replace("%", "%%")
    for each in given:
        sql = sql.replace(f"\0{each.alias}\0", f"%({each.alias})s")
    return link.rows(sql, {each.alias: each.json for each in given})


def ranks(link: Link, types: Sequence[ColumnType], keys: Sequence[Sequence[Any]]) -> list[int]:
    """Return a number for each key. Keys that the database holds equal get the same number."""
    names = [str(index) for index in range(len(types))]
    given = Given(dict(zip(names, types, strict=True)), [dict(zip(names, key, strict=True)) for key in keys], names)
    sql = f"select dense_rank() over (order by {given.listed(names)}) from {given.sql} order by _i"
    return [rank for (rank,) in _execute(link, sql, given)]


class Statements:
    """The statements on one table.

    Args:
        entity: The table, as the rules describe it.
        link: The connection to run them on.
        effects: A list in which each row that is written is noted.
        exact: Columns that match a given value only if they spell it the same, as 1.0 and 1.00 do not.
    """

    def __init__(self, entity: Entity, link: Link, effects: list[Effect] | None, exact: Sequence[str] = ()) -> None:
        self._entity, self._link, self._effects, self._exact = entity, link, effects, exact
        self._alias = quoted(entity.table.name)
        self._table = f"{entity.table.sql} as {self._alias}"
        self._whole = f"to_json({self._alias}.*)::text"
        # The filter of a part says which rows are its own. That of the root only says which are sent.
        self._own = f"({entity.where}\n)" if entity.where and entity.to else "true"

    def find(self, rows: Sequence[Values], key: Sequence[str], wanted: Sequence[str], lock: bool) -> dict[int, Found]:
        """Return the `wanted` columns of the stored rows that match on `key`, by the index of each in `rows`."""
        given = self._keys(rows, key)
        locking = f"order by {self._listed(key)} for no key update of {self._alias}" if lock else ""
        source = f"{given.sql} join {self._table} on {self._same(given, key)} and {self._own}"
        found = self._run(f"select _i - 1{self._texts(wanted)} from {source} {locking}", given)
        return {index: self._found(wanted, texts) for index, *texts in found}

    def create(self, rows: Sequence[Values], key: Sequence[str], wanted: Sequence[str]) -> dict[int, Found]:
        """Insert the rows whose keys are free, and return their `wanted` columns by index.

        Every writer inserts keys in the same order, so two of them do not deadlock.
        """
        given, insert = self._insert(rows)
        unique = ", ".join(map(quoted, self._entity.unique_within(tuple(key)) or ()))
        noted = self._whole if self._effects is not None else "null"
        made = self._run(
            f"""with _v as (select * from {given.sql}), _made as (
                {insert} _v order by {given.listed(key)}, _i on conflict ({unique}) do nothing
                returning {self._listed(list(dict.fromkeys([*key, *wanted])))}, {noted} as _whole
            ) select distinct on ({self._listed(key)}) _i - 1, _whole{self._texts(wanted)}
            from _v join _made as {self._alias} on {self._same(given, key)} order by {self._listed(key)}, _i""",
            given,
        )
        self._note("insert", [row[1] for row in made])
        return {index: self._found(wanted, texts) for index, _, *texts in made}

    def append(self, rows: Sequence[Values], wanted: Sequence[str]) -> list[Found]:
        """Insert every row, in order."""
        given, insert = self._insert(rows)
        noted = self._whole if self._effects is not None else "null"
        returning = f"returning {noted}{self._texts(wanted)}" if wanted or self._effects is not None else ""
        made = self._run(f"{insert} {given.sql} order by _i {returning}", given)
        if wanted and len(made) != len(rows):
            raise Reject(f'a trigger on "{self._entity.table.name}" dropped rows that have parts of their own')
        self._note("insert", [row[0] for row in made])
        return [self._found(wanted, texts) for _, *texts in made]

    def update(self, rows: Sequence[Values], key: Sequence[str]) -> None:
        """Update the rows that would change. A key that is equal but spelt otherwise takes the new spelling."""
        types = self._entity.types
        names = [name for name in self._present(rows) if name not in key or not types[name].column.has_one_spelling]
        if not names:
            return
        given = Given(self._entity.types, rows, list(dict.fromkeys([*key, *names])))
        values = ", ".join(given.value(name, self._listed([name])) for name in names)
        same = f"{self._same(given, key)} and {self._own}"
        watch = f"select {self._whole} from {given.sql}, {self._table} where {same} order by _i, {self._order()}"
        before = self._run(watch, given) if self._effects is not None else []
        self._run(
            f"""update {self._table} set ({", ".join(map(quoted, names))}) = row({values}) from {given.sql}
            where {same} and row({self._listed(names)})::text <> row({values})::text""",
            given,
        )
        if self._effects is not None:
            for (old,), (new,) in zip(before, self._run(watch, given), strict=False):
                if old != new:
                    effect = Effect("update", self._entity.table.name, exact_json.parse(new), exact_json.parse(old))
                    self._effects.append(effect)

    def delete(self, owners: Sequence[Values], by: Sequence[str], keep: Sequence[Values] = ()) -> None:
        """Delete the rows that share `by` with an owner, and their parts. Rows that match one of `keep` stay."""
        given = [self._keys(owners, by)]
        condition = f"exists (select from {given[0].sql} where {self._same(given[0], by)}) and {self._own}"
        if keep:
            key = (*by, *self._entity.match)
            given.append(kept := self._keys(keep, key, "_k"))
            condition += f" and not exists (select from {kept.sql} where {self._same(kept, key)})"
        self._delete(condition, given)

    def _delete(self, condition: str, given: list[Given]) -> None:
        for field in self._entity.members():
            if field.entity and field.many and field.receives:
                part = Statements(field.entity, self._link, self._effects)
                columns = ", ".join(f"_{index}" for index in range(len(field.entity.to)))
                parents = f"select {self._listed(field.entity.to)} from {self._table} where {condition}"
                same = " and ".join(
                    part._equals(name, f"_parents._{index}", self._entity.types[to])
                    for index, (name, to) in enumerate(zip(field.entity.by, field.entity.to, strict=True))
                )
                part._delete(f"exists (select from ({parents}) _parents ({columns}) where {same})", given)
        returning = f"returning {self._whole}" if self._effects is not None else ""
        gone = self._run(f"delete from {self._table} where {condition} {returning}", *given)
        self._note("delete", [text for (text,) in gone])

    def unchanged(self, rows: Sequence[Values], names: Sequence[str], wanted: Sequence[str]) -> dict[int, Found]:
        """Return, by index, the rows of each owner whose stored rows already equal the given ones."""
        entity, by = self._entity, self._entity.by
        names = list(dict.fromkeys([*by, *names, *self._present(rows)]))
        given = Given(entity.types, rows, names)
        new, old = f"row({given.new(names)})::text", f"row({self._listed(names)})::text"
        # Only a key that a sequence fills remembers the order in which rows came.
        serial = any("nextval" in (entity.types[n].default or "") for n in entity.table.primary_key if n not in names)
        new_order, old_order = ("_i", self._order()) if serial else (f"{new}, _i", f"{old}, {self._order()}")
        texts = f"json_build_array({self._texts(wanted)[2:]})"
        found = self._run(
            f"""with _v as (select * from {given.sql})
            select _new.indexes, _old.texts from (
                select row({given.listed(by)})::text as owner, array_agg({new} order by {new_order}) as content,
                    array_agg(_i - 1 order by {new_order}) as indexes
                from _v group by {given.listed(by)}
            ) _new join (
                select row({self._listed(by)})::text as owner, array_agg({old} order by {old_order}) as content,
                    json_agg({texts} order by {old_order}) as texts
                from {self._table} where exists (select from _v where {self._same(given, by)}) and {self._own}
                group by {self._listed(by)}
            ) _old using (owner, content)""",
            given,
        )
        pairs = (pair for indexes, texts in found for pair in zip(indexes, texts, strict=True))
        return {index: self._found(wanted, row) for index, row in pairs}

    def lock_sets(self, owners: Sequence[Values]) -> None:
        """Take an advisory lock for each record set.

        A record set has no parent row to lock, and two writers at once would leave the rows of both.
        """
        given = self._keys(owners, self._entity.by)
        slot = f"hashtext(row({given.listed(self._entity.by)})::text) & {_LOCKS - 1}"
        slots = f"select distinct {slot} as slot from {given.sql} order by 1"
        self._run(f"select pg_advisory_xact_lock({self._entity.table.oid}::oid::int, slot) from ({slots}) _s", given)

    def _insert(self, rows: Sequence[Values]) -> tuple[Given, str]:
        names = self._present(rows)
        given = Given(self._entity.types, rows, names)
        columns = ", ".join(map(quoted, names))
        return given, f"insert into {self._table} ({columns}) overriding system value select {given.new(names)} from"

    def _present(self, rows: Sequence[Values]) -> list[str]:
        present = set().union(*rows)
        return [name for name in self._entity.types if name in present]

    def _keys(self, rows: Sequence[Values], key: Sequence[str], alias: str = "_v") -> Given:
        return Given(self._entity.types, [{name: row[name] for name in key} for row in rows], key, alias)

    def _order(self) -> str:
        return self._listed(self._entity.table.primary_key) or f"{self._alias}.ctid"

    def _listed(self, names: Sequence[str]) -> str:
        return ", ".join(f"{self._alias}.{quoted(name)}" for name in names)

    def _texts(self, names: Sequence[str]) -> str:
        return "".join(f", {self._alias}.{quoted(name)}::text" for name in names)

    def _same(self, given: Given, key: Sequence[str]) -> str:
        tests = [self._equals(name, given.value(name), self._entity.types[name]) for name in key]
        tests += [f'{self._listed([n])}::text collate "C" = ({given.value(n)})::text' for n in key if n in self._exact]
        return " and ".join(tests)

    def _equals(self, name: str, value: str, of: ColumnType) -> str:
        column, stored = self._entity.types[name].column, self._listed([name])
        return column.compare(stored, "=", value) if column.base == of.column.base else f"{stored} = {value}"

    def _found(self, wanted: Sequence[str], texts: Found) -> Found:
        return [
            exact_json.parse(text) if text is not None and self._entity.types[name].column.base.is_json else text
            for name, text in zip(wanted, texts, strict=True)
        ]

    def _run(self, sql: str, *given: Given) -> list[Any]:
        return _execute(self._link, sql, *given)

    def _note(self, action: Literal["insert", "delete"], rows: list[str]) -> None:
        if self._effects is not None:
            self._effects += (Effect(action, self._entity.table.name, exact_json.parse(row)) for row in rows)
