"""What conversion must know of a column, beyond its name."""

import re
from dataclasses import dataclass
from typing import Literal

from ferryman.store.capture.catalog import Column, Relation
from ferryman.store.capture.data_types import DataType, qualified_type
from ferryman.store.connection.link import Link

Kind = Literal[
    "text", "integer", "decimal", "float", "boolean", "date", "timestamp", "instant", "time", "json", "other"
]

_KINDS: dict[str, Kind] = {
    "int2": "integer",
    "int4": "integer",
    "int8": "integer",
    "numeric": "decimal",
    "float4": "float",
    "float8": "float",
    "bool": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "instant",
    "time": "time",
    "json": "json",
    "jsonb": "json",
    "hstore": "json",
    "bytea": "other",
    "char": "text",
}
_CATEGORIES: dict[str, Kind] = {"S": "text", "A": "json", "C": "json"}

_TYPES = f"""
with recursive typed (name, type, modifier, dimensions, required, fallback) as (
    select attname::text, atttypid, atttypmod, attndims::integer, attnotnull, case
        when attidentity <> '' then format('nextval(%%L)', pg_get_serial_sequence(attrelid::regclass::text, attname))
        else pg_get_expr(adbin, adrelid) end
    from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where attrelid = %s and attnum > 0 and not attisdropped
    union all
    select name, typbasetype, greatest(modifier, typtypmod), greatest(dimensions, typndims), required or typnotnull,
        coalesce(fallback, pg_get_expr(typdefaultbin, 0))
    from typed join pg_type t on t.oid = type where typtype = 'd'
)
select name, {qualified_type("typed.type", "modifier")}, typname::text, typcategory::text, required, fallback,
    array(select enumlabel::text from pg_enum where enumtypid = type order by enumsortorder), dimensions
from typed join pg_type t on t.oid = type where typtype <> 'd'
"""


@dataclass(frozen=True)
class ColumnType:
    """A column's type and constraints, as far as conversion depends on them."""

    sql: str
    """With its length or precision. A domain is given as the type beneath it."""
    kind: Kind
    column: Column
    required: bool
    """Whether the column, or its domain, is `not null`."""
    default: str | None = None
    """The SQL expression."""
    labels: tuple[str, ...] = ()
    dimensions: int = 0
    """Of an array, as it was declared. PostgreSQL does not hold its values to that."""

    @property
    def scale(self) -> int | None:
        """The number of decimal places, if the type fixes it."""
        found = re.fullmatch(r"numeric\(\d+,(-?\d+)\)", self.sql)
        return int(found[1]) if found else None

    @property
    def length(self) -> int | None:
        """The greatest number of characters, if the type limits it."""
        found = re.fullmatch(r"character(?: varying)?\((\d+)\)", self.sql)
        return int(found[1]) if found else None


def computed_type(of: DataType) -> ColumnType:
    """Describe the result of an SQL expression as if it were a nullable column."""
    is_text = of.name in ("text", "varchar", "bpchar", "name", "citext")
    kind = _KINDS.get(of.name) or ("json" if of.element or of.fields else "text" if is_text else "other")
    return ColumnType(of.name, kind, Column("", of.sql, True, False, True, None, None, of), required=False)


def column_types(table: Relation, link: Link) -> dict[str, ColumnType]:
    """Return the type of each column of a table, by name."""
    columns = {column.name: column for column in table.columns}
    found = {}
    for name, sql, base, category, required, default, labels, dimensions in link.rows(_TYPES, [table.oid]):
        kind = _KINDS.get(base) or _CATEGORIES.get(category, "other")
        if name in columns:  # unless it was added a moment ago
            found[name] = ColumnType(sql, kind, columns[name], required, default, tuple(labels), dimensions)
    return found
