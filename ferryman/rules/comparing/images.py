"""Rows as trees of text, in which form a message and the stored rows can be compared.

PostgreSQL spells both sides, so two values are equal exactly if storing the one would give the other.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.formats.column_types import ColumnType
from ferryman.rules.statements import Given
from ferryman.rules.writing.query import Query, listed
from ferryman.store.capture.catalog import Relation, quoted
from ferryman.store.connection.link import Link

Texts = Sequence[str | None]
Expression = tuple[str, ColumnType]
"""SQL for a stored value, and its type."""


class Image(msgspec.Struct, array_like=True):
    """What a message says of one row, or what the row holds.

    Attributes:
        values: By column. A column that a message leaves out is not compared.
        branches: By name, the rows of each part, and the one row of each reference.
    """

    values: dict[str, Any]
    branches: dict[str, list["Image"]] = {}

    @property
    def names(self) -> list[str]:
        return [*self.values, *self.branches]

    def under(self, later: "Image") -> "Image":
        """Return the row as it is after a later message, which may leave out what has not changed."""
        return Image(self.values | later.values, self.branches | later.branches)

    def differences(self, stored: "Image") -> list[str]:
        """Return the columns and branches in which the stored row is not as given."""
        found = [name for name, text in self.values.items() if stored.values.get(name, ...) != text]
        return found + [
            name for name, rows in self.branches.items() if not same_rows(rows, stored.branches.get(name, []))
        ]


def same_rows(given: Sequence[Image], stored: Sequence[Image]) -> bool:
    """Return whether each given row has a stored one of its own that equals it, and none is left over."""
    if len(given) != len(stored):
        return False
    by_columns = defaultdict(list)
    for row in given:
        by_columns[tuple(row.values)].append(row)
    left = list(stored)
    # A row that gives more columns fits fewer stored rows, so it chooses first.
    for columns in sorted(by_columns, key=len, reverse=True):
        alike = defaultdict(list)
        for row in left:
            alike[tuple(row.values.get(name, ...) for name in columns)].append(row)
        for row in by_columns[columns]:
            candidates = alike[tuple(row.values.values())]
            index = next((index for index, it in enumerate(candidates) if not row.differences(it)), None)
            if index is None:
                return False
            del candidates[index]
        left = [row for rows in alike.values() for row in rows]
    return True


@dataclass(frozen=True)
class TableNode:
    """One table of a document.

    Attributes:
        table: The table.
        types: Its columns' types, by name.
        by: Its columns that equal the parent's `to`.
        to: The parent's columns.
        where: SQL that picks the rows that count. It knows the table by its name.
        branches: Its parts and references, by name.
    """

    table: Relation
    types: Mapping[str, ColumnType]
    by: tuple[str, ...] = ()
    to: tuple[str, ...] = ()
    where: str | None = None
    branches: dict[str, "TableNode"] = field(default_factory=dict)

    @property
    def rows(self) -> str:
        """The rows that count, as an item of a `from` clause with the alias `t`."""
        if not self.where:
            return f"{self.table.sql} t"
        return f"(select * from {self.table.sql} {quoted(self.table.name)} where ({self.where}\n)) t"

    def columns(self, names: Sequence[str], alias: str = "t") -> list[Expression]:
        return [(listed([name], alias), self.types[name]) for name in names]

    def spell(self, images: Sequence[Image], link: Link) -> None:
        """Replace the JSON values of these rows, and of the rows below them, with the text that storing would give."""
        present = set().union(*(it.values for it in images))
        names = [name for name in self.types if name in present]
        for image, texts in zip(images, spelt(self.types, [it.values for it in images], names, link), strict=True):
            image.values = {name: text for name, text in zip(names, texts, strict=True) if name in image.values}
        for name, node in self.branches.items():
            if rows := [row for it in images for row in it.branches.get(name, ())]:
                node.spell(rows, link)

    def load(
        self,
        source: str,
        by: Sequence[Expression],
        owners: Sequence[Texts],
        given: Sequence[Image],
        link: Link,
        owner_types: Sequence[ColumnType] | None = None,
    ) -> list[list[Image]]:
        """Return the stored rows of each owner.

        Args:
            source: A `from` item that has this table as `t`.
            by: What must equal an owner's values.
            owners: The values.
            given: Only the columns and branches that one of these rows has are read.
            link: The connection.
            owner_types: The types of a parent's values. Without them the values are a message's key, which must also
                be spelt the same: to a sender 'Bob' and 'bob' are two keys.
        """
        wanted = set().union(*(it.names for it in given))
        branches = {name: node for name, node in self.branches.items() if name in wanted}
        wanted.update(name for node in branches.values() for name in node.to)
        names, query = [name for name in self.types if name in wanted], Query()
        keys = f"json_array_elements({query.parameter(exact_json.encode(owners).decode())}::json)"
        tests = []
        for index, ((stored, of), other) in enumerate(zip(by, owner_types or [of for _, of in by], strict=True)):
            tests.append(equal((stored, of), (f"(_key ->> {index})::{other.sql}", other)))
            if not owner_types and not of.column.has_one_spelling:
                tests.append(f'{stored}::text collate "C" = _key ->> {index}')
        texts = "".join(f", {listed([name], 't')}::text" for name in names)
        sql = f"""select _i - 1{texts} from {keys} with ordinality _owner (_key, _i), {source}
            where {" and ".join(tests) or "true"}"""
        found: list[list[Image]] = [[] for _ in owners]
        for index, *values in query.rows(link, sql) if owners else ():
            found[index].append(Image(dict(zip(names, values, strict=True))))
        parents = [row for rows in found for row in rows]
        for name, node in branches.items():
            pointed = [[row.values[to] for to in node.to] for row in parents]
            below = [row for it in given for row in it.branches.get(name, ())]
            loaded = node.load(node.rows, node.columns(node.by), pointed, below, link, [self.types[n] for n in node.to])
            for parent, rows in zip(parents, loaded, strict=True):
                parent.branches[name] = rows
        return found


def as_in_json(text: str | None, of: ColumnType) -> Any:
    """Return a stored value's text as the JSON value that a sender would give: a number, a boolean or the text."""
    with suppress(Reject):  # such as NaN
        if of.kind in ("integer", "decimal", "boolean"):
            return exact_json.parse(text or "")
    return text


def equal(one: Expression, other: Expression) -> str:
    """Return SQL that compares two values as the first one's index does."""
    column = one[1].column
    return column.compare(one[0], "=", other[0]) if column.base == other[1].column.base else f"{one[0]} = {other[0]}"


def spelt(
    types: Mapping[str, ColumnType], rows: Sequence[dict[str, Any]], names: Sequence[str], link: Link
) -> list[Texts]:
    """Return, for each row of JSON values, the text that each of the named columns would hold."""
    if not names or not rows:
        return [()] * len(rows)
    given, query = Given(types, rows, names), Query()
    query.parameters[given.alias] = given.json
    texts = ", ".join(f"({given.value(name)})::text" for name in names)
    return query.rows(link, f"select {texts} from {given.sql} order by _i")
