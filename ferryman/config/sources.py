"""Where a producer's messages come from."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from ferryman.config.declaration import Declaration
from ferryman.store.capture.documents import Shape

Columns = str | Sequence[str]
OnTruncate = Literal["tombstones", "refuse", "ignore"]


def names(columns: Columns | None) -> tuple[str, ...]:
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
    """One message for each row, with its parts."""

    name: str
    _: KW_ONLY
    where: str | None = None
    columns: Columns | None = None
    parts: Mapping[str, Part | Columns] = field(default_factory=dict)
    lookups: Mapping[str, Lookup | Columns] = field(default_factory=dict)
    """By table, the columns that point at a row which is nested in the message, or a `Lookup`."""
    on_truncate: OnTruncate = "tombstones"
    before: bool = False
    """Keep each row as it was and as it became, for `Change.operation`, `before` and `changed`."""

    def shape(self, key: Columns | None) -> Shape:
        parts = {table: part if isinstance(part, Part) else Part(part) for table, part in self.parts.items()}
        branches = tuple(part.shape(table) for table, part in parts.items()) + _lookup_shapes(self.lookups)
        return Shape(self.name, names(key), columns=_chosen(self.columns), where=self.where, branches=branches)


@dataclass(frozen=True)
class RecordSet(Declaration):
    """One message, an array, for all the rows that share the columns `by`."""

    name: str
    by: Columns
    _: KW_ONLY
    where: str | None = None
    columns: Columns | None = None
    order_by: Columns | None = None
    lookups: Mapping[str, Lookup | Columns] = field(default_factory=dict)
    """The rows that each row of the set refers to, as for a `Table`."""
    on_truncate: OnTruncate = "tombstones"

    def shape(self, key: Columns | None) -> Shape:
        return Part(key or self.by, self.columns, self.where, self.order_by, self.lookups).shape(self.name)
