"""Where a producer's messages come from."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from ferryman.config.declaration import Declaration
from ferryman.store.capture.documents import Shape

Columns = str | Sequence[str]
OnTruncate = Literal["tombstones", "refuse", "ignore"]


def names(columns: Columns | None) -> tuple[str, ...]:
    """Return one name, several or none as a tuple."""
    return (columns,) if isinstance(columns, str) else tuple(columns or ())


def _chosen(columns: Columns | None) -> tuple[str, ...] | None:
    return None if columns is None else names(columns)


def _field_name(table: str) -> str:
    return table.rpartition(".")[2].strip('"')


@dataclass(frozen=True)
class Lookup(Declaration):
    """The row of another table that a row refers to. It is nested as an object, and a change to it sends the document.

    Args:
        by: The columns of the referring row that point at it.
        columns: Those of its columns that are published. By default all.
        lookups: The rows that it refers to in turn, as for a `Table`.
        table: Its table, if the object is to have another name. By default the name under which it is listed.
        to: Its columns that `by` point at. By default those that the foreign key names, else its primary key.
    """

    by: Columns
    columns: Columns | None = None
    lookups: Mapping[str, "Lookup | Columns"] = field(default_factory=dict)
    _: KW_ONLY
    table: str | None = None
    to: Columns | None = None

    def shape(self, name: str) -> Shape:
        """Return it as a branch of a document, given the `name` under which it is listed."""
        return Shape(
            self.table or name,
            names(self.to),
            names(self.by),
            name=name if self.table else _field_name(name),
            columns=_chosen(self.columns),
            branches=_lookup_shapes(self.lookups),
            follow=True,
        )


def _lookup_shapes(lookups: Mapping[str, Lookup | Columns]) -> tuple[Shape, ...]:
    return tuple((it if isinstance(it, Lookup) else Lookup(it)).shape(name) for name, it in lookups.items())


@dataclass(frozen=True)
class Part(Declaration):
    """The rows of another table that belong to a document. They are nested as an array.

    Args:
        by: Their columns that point at the document.
        columns: Those of their columns that are published. By default all.
        where: An SQL condition on the rows that belong to the document.
        order_by: Columns, with a leading minus for descending order. The primary key breaks ties.
        lookups: The rows that each of them refers to, as for a `Table`.
    """

    by: Columns
    columns: Columns | None = None
    where: str | None = None
    order_by: Columns | None = None
    lookups: Mapping[str, Lookup | Columns] = field(default_factory=dict)

    def shape(self, table: str) -> Shape:
        """Return it as a branch of a document, given the `table` under which it is listed."""
        return Shape(
            table,
            names(self.by),
            many=True,
            name=_field_name(table),
            columns=_chosen(self.columns),
            where=self.where,
            order_by=names(self.order_by),
            branches=_lookup_shapes(self.lookups),
        )


@dataclass(frozen=True)
class Table(Declaration):
    """A source that gives one message for each row of a table, with the rows that belong to it.

    Args:
        name: The table's name, or `schema.table`.
        where: An SQL condition on the rows that are published. A row that stops meeting it gets a tombstone.
        columns: The columns that are published. By default all.
        parts: The rows that point at this one, which are nested as arrays. For each table, give the columns that point,
            or a `Part`.
        lookups: The rows that this one points at, which are nested as objects. For each table, give the columns that
            point, or a `Lookup`.
        on_truncate: What TRUNCATE does: send `"tombstones"`, `"refuse"` the statement, or `"ignore"` it and record a
            capture error.
        before: Whether to keep each row as it was and as it became, for `Change.operation`, `before` and `changed`.
    """

    name: str
    _: KW_ONLY
    where: str | None = None
    columns: Columns | None = None
    parts: Mapping[str, Part | Columns] = field(default_factory=dict)
    lookups: Mapping[str, Lookup | Columns] = field(default_factory=dict)
    on_truncate: OnTruncate = "tombstones"
    before: bool = False

    def shape(self, key: Columns | None) -> Shape:
        """Return the document that it describes, given the producer's `key`."""
        parts = {table: part if isinstance(part, Part) else Part(part) for table, part in self.parts.items()}
        branches = tuple(part.shape(table) for table, part in parts.items()) + _lookup_shapes(self.lookups)
        return Shape(self.name, names(key), columns=_chosen(self.columns), where=self.where, branches=branches)


@dataclass(frozen=True)
class RecordSet(Declaration):
    """A source that gives one message, an array, for all the rows of a table that share some columns.

    Args:
        name: The table's name, or `schema.table`.
        by: The columns that the rows of a set share. They are the message's key, and need an index.
        where: An SQL condition on the rows that are published.
        columns: The columns that are published. By default all.
        order_by: Columns, with a leading minus for descending order. The primary key breaks ties.
        lookups: The rows that each row of the set refers to, as for a `Table`.
        on_truncate: What TRUNCATE does: send `"tombstones"`, `"refuse"` the statement, or `"ignore"` it and record a
            capture error.
    """

    name: str
    by: Columns
    _: KW_ONLY
    where: str | None = None
    columns: Columns | None = None
    order_by: Columns | None = None
    lookups: Mapping[str, Lookup | Columns] = field(default_factory=dict)
    on_truncate: OnTruncate = "tombstones"

    def shape(self, key: Columns | None) -> Shape:
        """Return the document that it describes, given the producer's `key`."""
        return Part(key or self.by, self.columns, self.where, self.order_by, self.lookups).shape(self.name)
