"""What conversion must know of a column, beyond its name."""

import re
from dataclasses import dataclass
from typing import Literal

from ferryman.store.catalog import Relation
from ferryman.store.link import Link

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
}
_CATEGORIES: dict[str, Kind] = {"S": "text", "A": "json", "C": "json"}

_TYPES = """
with recursive typed (name, type, modifier, fallback) as (
    select attname::text, atttypid, atttypmod, case
        when attidentity <> '' then format('nextval(%%L)', pg_get_serial_sequence(attrelid::regclass::text, attname))
        else pg_get_expr(adbin, adrelid) end
    from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where attrelid = %s and attnum > 0 and not attisdropped
    union all
    select name, typbasetype, greatest(modifier, typtypmod), coalesce(fallback, pg_get_expr(typdefaultbin, 0))
    from typed join pg_type t on t.oid = type where typtype = 'd'
)
select name, format_type(type, modifier), typname::text, typcategory::text, fallback,
    array(select enumlabel::text from pg_enum where enumtypid = type order by enumsortorder)
from typed join pg_type t on t.oid = type where typtype <> 'd'
"""


@dataclass(frozen=True)
class ColumnType:
    sql: str
    """With its length or precision. A domain is given as the type beneath it."""
    kind: Kind
    default: str | None = None
    """The SQL expression."""
    labels: tuple[str, ...] = ()

    @property
    def scale(self) -> int | None:
        found = re.fullmatch(r"numeric\(\d+,(-?\d+)\)", self.sql)
        return int(found[1]) if found else None

    @property
    def length(self) -> int | None:
        found = re.fullmatch(r"character(?: varying)?\((\d+)\)", self.sql)
        return int(found[1]) if found else None


def column_types(table: Relation, link: Link) -> dict[str, ColumnType]:
    return {
        name: ColumnType(sql, _KINDS.get(base) or _CATEGORIES.get(category, "other"), default, tuple(labels))
        for name, sql, base, category, default, labels in link.rows(_TYPES, [table.oid])
    }
