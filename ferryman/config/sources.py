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


@dataclass(frozen=True)
class Part(Declaration):
    """The rows of another table that belong to a document. `by` are the columns that point at it."""

    by: Columns
    columns: Columns | None = None
    where: str | None = None
    order_by: Columns | None = None

    def shape(self, table: str) -> Shape:
        return Shape(
            table,
            names(self.by),
            many=True,
            name=table.rpartition(".")[2].strip('"'),
            columns=_chosen(self.columns),
            where=self.where,
            order_by=names(self.order_by),
        )


@dataclass(frozen=True)
class Table(Declaration):
    """One message for each row, with its parts."""

    name: str
    _: KW_ONLY
    where: str | None = None
    columns: Columns | None = None
    parts: Mapping[str, Part | Columns] = field(default_factory=dict)
    on_truncate: OnTruncate = "tombstones"

    def shape(self, key: Columns | None) -> Shape:
        parts = {table: part if isinstance(part, Part) else Part(part) for table, part in self.parts.items()}
        branches = tuple(part.shape(table) for table, part in parts.items())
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
    on_truncate: OnTruncate = "tombstones"

    def shape(self, key: Columns | None) -> Shape:
        return Part(key or self.by, self.columns, self.where, self.order_by).shape(self.name)
