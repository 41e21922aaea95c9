"""A document: a row, or a set of rows, with the rows that hang from it. One statement reads it, so in one snapshot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ferryman.errors import FerrymanError, describe
from ferryman.store.capture.catalog import Column, Relation, literal, quoted, relation
from ferryman.store.connection.bulk import array
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.connection.link import Link, db

# The text of a key or a body must not depend on who asks for it.
OUTPUT_SETTINGS = {
    "TimeZone": "'UTC'",
    "DateStyle": "'ISO, YMD'",
    "IntervalStyle": "'iso_8601'",
    "extra_float_digits": "1",
    "bytea_output": "'hex'",
    "lc_monetary": "'C'",
    # A row that a policy hides would read as a deletion. This way the query fails instead.
    "row_security": "off",
}
PIN_OUTPUT = "".join(f"set local {name} = {value};" for name, value in OUTPUT_SETTINGS.items())


@dataclass(frozen=True)
class Shape:
    """One table of a document, as settings or rules describe it."""

    table: str
    by: tuple[str, ...] = ()
    """Its columns that hold the key (at the root) or equal the parent's `to`. By default, its primary key, or for
    a row that the parent refers to, the columns that the parent's foreign key names."""
    to: tuple[str, ...] = ()
    """The parent's columns. By default those that a foreign key on `by` names, else the parent's primary key."""
    many: bool = False
    """An array of rows (a part, a record set), and not one row or null (a table, a reference)."""
    name: str = ""
    """Its field in the parent's object."""
    columns: tuple[str, ...] | None = None
    where: str | None = None
    order_by: tuple[str, ...] = ()
    """Columns, each perhaps with a leading minus. The primary key breaks ties."""
    branches: tuple["Shape", ...] = ()
    follow: bool = False
    """It is a look-up: a row that the parent refers to, a change to which sends the document."""
    marks_json_nulls: bool = False
    """A row lists in the field `$null` those of its JSON columns that hold JSON's null, and not SQL's."""
    expressions: tuple[tuple[str, str], ...] = ()
    """Further fields, each with the SQL that computes it from this row and the rows above it."""

    @property
    def tables(self) -> list[str]:
        """The names of all the tables that the document is read from."""
        return [self.table, *(name for branch in self.branches for name in branch.tables)]


@dataclass(frozen=True)
class Tree:
    """A shape, checked against the catalogue."""

    shape: Shape
    table: Relation
    alias: str
    by: tuple[Column, ...]
    to: tuple[Column, ...]
    columns: tuple[Column, ...] | None
    order: str
    branches: tuple["Tree", ...]

    @property
    def source(self) -> str:
        """The table with its alias, as an item of a `from` clause."""
        return f"{self.table.sql} as {self.alias}"

    @property
    def condition(self) -> str:
        """Whether a row is published. One with a null in its key is not."""
        # A composite value "is not null" only if all its fields are not.
        tests = [
            f"{name} is distinct from null" if column.base.fields else f"{name} is not null"
            for name, column in zip(self.named(self.by), self.by, strict=True)
        ]
        return " and ".join([*tests, f"({self.shape.where}\n)"] if self.shape.where else tests)

    @property
    def key(self) -> str:
        """The text of `by`: the value itself, or a JSON array of several."""
        names = self.named(self.by)
        if len(names) == 1:
            # Keys are hashed and compared byte by byte, even if their column ignores letter case.
            return f'({names[0]}::text collate "C")' if self.by[0].loose_collation else f"{names[0]}::text"
        elements = (
            f"to_json({name}{'' if column.base.reads_own_json else '::text'})::text"
            for name, column in zip(names, self.by, strict=True)
        )
        text = "('[' || " + " || ',' || ".join(elements) + " || ']')"
        return f'({text} collate "C")' if any(column.loose_collation for column in self.by) else text

    def named(self, columns: Sequence[Column]) -> list[str]:
        """Return the columns' quoted names, each behind the table's alias."""
        return [f"{self.alias}.{quoted(column.name)}" for column in columns]

    def equals(self, columns: Sequence[Column], key: str) -> str:
        """Return an SQL condition that `columns` equal a key. `key` is SQL for its text. An index can serve it."""
        sides = zip(columns, self.named(columns), values_of(columns, key), strict=True)
        return " and ".join(column.compare(name, "=", value) for column, name, value in sides)

    def joins(self, branch: "Tree") -> str:
        """Return the SQL condition that joins one of this table's parts or look-ups to it."""
        sides = zip(branch.by, branch.named(branch.by), branch.to, self.named(branch.to), strict=True)
        return " and ".join(
            column.compare(name, "=", other) if column.base == target.base else f"{name} = {other}"
            for column, name, target, other in sides
        )

    def document(self, key: str) -> str:
        """SQL for the JSON text of the document whose key is the SQL expression `key`, or null if there is none."""
        # The texts are compared too: 'a' and 'A' may be one citext value, but they are two keys.
        found = self._json(f"{self.equals(self.by, key)} and {self.key} = {key}")
        return f"nullif({found}::text, '[]')" if self.shape.many else f"{found}::text"

    @property
    def json_nulls(self) -> dict[str, str]:
        """Under `marks_json_nulls`, SQL for whether each published JSON column holds JSON's null."""
        columns = (self.columns or self.table.columns) if self.shape.marks_json_nulls else ()
        return {
            it.name: f"{it.base.name}_typeof({name}) = 'null'"
            for it, name in zip(columns, self.named(columns), strict=True)
            if it.base.is_json
        }

    @property
    def row_json(self) -> str:
        """SQL for the JSON object of the row that `alias` names."""
        if not (tests := self.json_nulls):
            return self._object
        names = ", ".join(f"case when {test} then {literal(name)} end" for name, test in tests.items())
        marked = f"""left({self._object}::text, -1) || ',"$null":' || json_build_array({names})::text || '}}'"""
        return f"(case when {' or '.join(tests.values())} then ({marked})::json else {self._object} end)"

    @property
    def _object(self) -> str:
        """Return SQL for one row as a JSON object, with its parts, look-ups and computed fields."""
        if self.columns is None and not self.branches and not self.shape.expressions:
            return f"row_to_json({self.alias}.*)"
        fields = [f"{self.alias}.*"] if self.columns is None else self.named(self.columns)
        fields += [f"({sql}\n) as {quoted(name)}" for name, sql in self.shape.expressions]
        fields += [f"{branch._json(self.joins(branch))} as {quoted(branch.shape.name)}" for branch in self.branches]
        return f"(select row_to_json(_fields.*) from (select {', '.join(fields)}) _fields)"

    def _json(self, match: str) -> str:
        """Return SQL for the JSON of the rows that meet a condition: an array for many, or else the one object."""
        rows = f"select {self.row_json} from {self.source} where {match} and {self.condition}"
        return f"array_to_json(array({rows} order by {self.order}))" if self.shape.many else f"({rows})"

    def parts(self) -> Iterator[tuple["Tree", ...]]:
        """The path from this tree to each part below it. A reference is no part: it has a life of its own."""
        for branch in self.branches:
            if branch.shape.many:
                yield (self, branch)
                yield from ((self, *path) for path in branch.parts())

    def lookups(self) -> Iterator[tuple["Tree", ...]]:
        """Yield the path from this tree to each look-up below it, and to each part of a look-up."""
        for branch in self.branches:
            if branch.shape.follow:
                yield (self, branch)
                yield from ((self, *path) for path in branch.parts())
            yield from ((self, *path) for path in branch.lookups())

    def watched(self) -> list[tuple["Tree", ...]]:
        """Return the path to each table whose changes send the document: its own, its parts' and its look-ups'."""
        return [(self,), *self.parts(), *self.lookups()]


def path_name(path: Sequence[Tree]) -> str:
    """Return the fields that lead from a document to one of its tables, such as `album.artist`."""
    return ".".join(tree.shape.name for tree in path[1:])


def values_of(columns: Sequence[Column], key: str) -> list[str]:
    """SQL for each column's value in the key whose text is the SQL expression `key`."""
    texts = [key] if len(columns) == 1 else [_element(key, index, column) for index, column in enumerate(columns)]
    return [f"{text}::{column.type}" for text, column in zip(texts, columns, strict=True)]


def _element(key: str, index: int, column: Column) -> str:
    """Return SQL for one column's value, taken out of the JSON array that a key of several columns is."""
    if column.base.element or column.base.fields:
        record = f"json_to_record(json_build_object('_value', {key}::json -> {index}))"
        return f"(select _value from {record} as _element (_value {column.base.sql}))"
    return f"({key}::json {'->' if column.base.is_json else '->>'} {index})"


def alias_of(table: Relation, above: Sequence[str]) -> str:
    """Return a table's alias. A filter may name its table, so that is the alias, unless one further up has it."""
    return quoted(f"_{len(above)}_{table.name}" if quoted(table.name) in above else table.name)


def resolve(shape: Shape, link: Link = db, above: tuple[tuple[Relation, str], ...] = ()) -> Tree:
    """Look a shape's tables and columns up in the catalog, and return the tree from which its SQL is built."""
    table = relation(shape.table, link)
    alias = alias_of(table, [alias for _, alias in above])
    is_referred_to = bool(above) and not shape.many
    by = tuple(
        map(
            table.column,
            shape.by or (_referred_columns(shape, table, above[-1][0], link) if is_referred_to else table.primary_key),
        )
    )
    if not by:
        raise FerrymanError(f'table "{table.name}" has no primary key; name its key with key=[...]')
    names = {column.name for column in by}
    if not shape.many and not any(set(unique) <= names for unique in table.unique):
        raise FerrymanError(
            f'({", ".join(sorted(names))}) is not unique in table "{table.name}"; '
            f"add a unique index, or use a {'Part' if is_referred_to else 'RecordSet'}"
        )
    columns = None if shape.columns is None else tuple(map(table.column, shape.columns))
    _require_distinct_fields(shape, table, table.columns if columns is None else columns)
    order = [
        f"{alias}.{quoted(table.column(name.removeprefix('-')).name)}{' desc' if name.startswith('-') else ''}"
        for name in (*shape.order_by, *table.primary_key)
    ]
    return Tree(
        shape,
        table,
        alias,
        by,
        _parent_columns(shape, table, by, above[-1][0], link) if above else (),
        columns,
        ", ".join(order if table.primary_key else [*order, f"row({alias}.*)::text"]),
        tuple(resolve(branch, link, (*above, (table, alias))) for branch in shape.branches),
    )


def _require_distinct_fields(shape: Shape, table: Relation, columns: Sequence[Column]) -> None:
    """Refuse a part or look-up whose name the row's object already has. A parser would keep only one of the two."""
    taken = {column.name: "a column" for column in columns}
    for branch in shape.branches:
        kind = "a look-up" if branch.follow else "a part"
        if other := taken.get(branch.name):
            fixes = ["leave it out with columns="] if other == "a column" else []
            fixes += [f'list the look-up under another name, with table="{branch.table}"'] if branch.follow else []
            fix = ", or ".join(fixes) or "keep one"
            raise FerrymanError(f'"{branch.name}" is {other} of "{table.name}" and {kind}; {fix}')
        taken[branch.name] = kind


def _referred_columns(shape: Shape, table: Relation, parent: Relation, link: Link) -> tuple[str, ...]:
    """Return the columns of a look-up's table that the parent points at, in the order of the parent's columns."""
    pointing = [parent.column(name).name for name in shape.to]
    if not pointing:
        raise FerrymanError(f'the look-up "{shape.name}" names no column of "{parent.name}"; give it by=')
    for key in parent.foreign_keys:
        if sorted(key.columns) == sorted(pointing) and relation(key.table, link).oid == table.oid:
            return tuple(key.references[key.columns.index(name)] for name in pointing)
    if len(table.primary_key) != len(pointing):
        raise FerrymanError(
            f'it is not known where ({", ".join(pointing)}) of "{parent.name}" points in "{table.name}"; '
            f"name {len(pointing)} column(s) with Lookup(to=)"
        )
    return table.primary_key


def _parent_columns(
    shape: Shape, table: Relation, by: tuple[Column, ...], parent: Relation, link: Link
) -> tuple[Column, ...]:
    """Return the parent's columns that a branch joins to: those given, or else those of its foreign key."""
    declared = (
        key.references
        for key in table.foreign_keys
        if key.columns == tuple(column.name for column in by) and relation(key.table, link).oid == parent.oid
    )
    to = tuple(map(parent.column, shape.to or next(declared, parent.primary_key)))
    if len(to) != len(by):
        raise FerrymanError(
            f'"{table.name}" is joined to "{parent.name}" by {len(by)} column(s), but its key has {len(to)}'
        )
    return to


def verbatim(sql: str) -> str:
    """SQL made from users' names and filters, fit for a statement that also has parameters."""
    return sql.replace("%", "%%")


def require_readable(tree: Tree) -> None:
    """Run its queries for no keys, which finds a wrong filter, a missing grant or a key that cannot be ordered."""
    try:
        with db.atomic():
            read(tree, [])
            keys_after(tree, None, 0)
    except DATABASE_ERRORS as error:
        if is_outage(error):
            raise
        raise FerrymanError(f"its rows cannot be read: {describe(error).splitlines()[0]}") from error


def read(tree: Tree, keys: Sequence[str], link: Link = db, size: int | None = None) -> list[str | None]:
    """The JSON text of each key's document, or None. With `size`, only as many as first pass that many bytes.

    It pins the output settings for the rest of the transaction, or of the savepoint if that is rolled back.
    """
    rows = link.rows(
        f"""{PIN_OUTPUT}
        select document from (
            select document, i, sum(octet_length(document)) over (
                order by i rows between unbounded preceding and 1 preceding) as before
            from (
                select {verbatim(tree.document("_wanted._key"))} as document, _i as i
                from unnest(%(keys)s::text[]) with ordinality _wanted (_key, _i) offset 0
            ) documents
        ) sized where coalesce(before, 0) < %(size)s order by i""",
        {"keys": array(keys), "size": size or 2**62},
    )
    return [document for (document,) in rows]


def count(tree: Tree) -> int:
    """Return how many keys the source has."""
    by = ", ".join(tree.named(tree.by))
    if not all(column.has_one_spelling for column in tree.by):
        by = tree.key
    rows = f"select {'distinct ' * tree.shape.many}{by} from {tree.source} where {tree.condition}"
    keys: int = db.value(f"{PIN_OUTPUT} select count(*) from ({rows}) _keys")
    return keys


def keys_after(tree: Tree, last: str | None, limit: int, among: str = "true") -> list[str]:
    """Return the published keys that follow `last`, in the order of their columns. `among` is an SQL condition."""
    by = ", ".join(tree.named(tree.by))
    after = "true" if last is None else follows(tree, literal(last))
    if tree.shape.many and not all(column.has_one_spelling for column in tree.by):
        # Each spelling of a record set's value is a key of its own.
        by += f', {tree.key} collate "C"'
        if last is not None:
            after = f'({after} or {tree.equals(tree.by, literal(last))} and {tree.key} collate "C" > {literal(last)})'
    rows = f"select distinct on ({by}) {tree.key} from {tree.source} where {after} and {among} and {tree.condition}"
    return [key for (key,) in db.rows(f"{PIN_OUTPUT} {rows} order by {by} limit {limit}")]


def follows(tree: Tree, key: str) -> str:
    """Return SQL for whether a row comes after the key whose text is the SQL expression `key`."""
    names, values = tree.named(tree.by), values_of(tree.by, key)
    if not any(column.base.operators or column.base.is_enum or column.base.fields for column in tree.by):
        return f"({', '.join(names)}) > ({', '.join(values)})"
    # A row comparison looks for all its operators in one schema, so it is written out column by column.
    test = "false"
    for column, name, value in reversed(list(zip(tree.by, names, values, strict=True))):
        test = f"({column.compare(name, '>=', value)} and ({column.compare(name, '>', value)} or {test}))"
    return test
