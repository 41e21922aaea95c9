"""What PostgreSQL knows of data types: how to name them, compare them and find what they contain."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from ferryman.store.connection.link import Link

# Equal values of any other type may differ in their text, as 1.5 and 1.50 do, or 'Bob' and 'bob' in citext.
_ONE_SPELLING = {"int2", "int4", "int8", "uuid", "text", "varchar", "bytea", "bool", "date", "timestamp", "timestamptz"}
_BTREE_STRATEGIES = ("<", "<=", "=", ">=", ">")


def qualified_type(oid: str, modifier: str) -> str:
    """Return SQL for a type's name that means the same under every search path.

    Args:
        oid: An SQL expression for the type's oid.
        modifier: An SQL expression for its length or precision, which is -1 for none.
    """
    return f"""(select case when typnamespace <> 'pg_catalog'::regnamespace and pg_type_is_visible(_t.oid)
        then typnamespace::regnamespace::text || '.' else '' end || format_type(_t.oid, {modifier})
        from pg_type _t where _t.oid = {oid})"""


_TYPES = f"""
select t.oid::bigint, typbasetype::bigint, case when typcategory = 'A' then typelem::bigint else 0 end,
    (select json_agg(json_build_array(attname, atttypid::bigint) order by attnum) from pg_attribute
     where attrelid = typrelid and attnum > 0 and not attisdropped),
    typname::text, {qualified_type("t.oid", "-1")}, typtype = 'e',
    array(select format('operator(%%s.%%s)', oprnamespace::regnamespace, oprname)
        from pg_opclass join pg_am m on m.oid = opcmethod
            join pg_amop on (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype)
            join pg_operator o on o.oid = amopopr
        where t.oid >= 16384 and opcintype = t.oid and opcdefault and amname = 'btree' order by amopstrategy)
from pg_type t where t.oid = any (%s::oid[])
"""


@dataclass(frozen=True)
class DataType:
    """A type, with any domains taken off.

    Attributes:
        name: Its short name in the catalogue, such as `int4` or `citext`.
        sql: Its name in a cast, with no length or precision.
        is_enum: Whether it is an enum.
        operators: For an extension's type, the qualified operators by which its indexes compare.
        element: The type of an array's elements.
        fields: The names and types of a composite type's fields.
    """

    name: str
    sql: str
    is_enum: bool = False
    operators: tuple[str, ...] = ()
    element: "DataType | None" = None
    fields: tuple[tuple[str, "DataType"], ...] = ()

    @property
    def has_one_spelling(self) -> bool:
        """Whether equal values always have the same text, under a deterministic collation."""
        return self.is_enum or self.name in _ONE_SPELLING

    @property
    def is_json(self) -> bool:
        return self.name in ("json", "jsonb")

    @property
    def reads_own_json(self) -> bool:
        """Whether `json_to_record` can read what `to_json` writes for this type."""
        inner = [self.element] if self.element else [field for _, field in self.fields]
        return self.name not in ("hstore", "int2vector", "oidvector") and all(each.reads_own_json for each in inner)

    def operator(self, symbol: str) -> str:
        """Return SQL for a comparison operator of this type, such as `=`.

        An extension's operator is named with its schema. If that schema is off the search path, a bare `=` would
        compare two citext values as text, with no error.
        """
        return self.operators[_BTREE_STRATEGIES.index(symbol)] if self.operators else symbol


def data_types(oids: Collection[int], link: Link) -> dict[int, DataType]:
    """Look up types by their oids. A domain is given as the type beneath it.

    Args:
        oids: The types to look up.
        link: The connection to ask.
    """
    # One query for each level of nesting. A recursive one is thought so costly that the server compiles it first.
    rows: dict[int, list[Any]] = {}
    wanted = set(oids)
    while wanted:
        found = {oid: rest for oid, *rest in link.rows(_TYPES, [list(wanted)])}
        rows |= found
        wanted = set()
        for base, element, fields, *_ in found.values():
            wanted |= {base, element, *(of for _, of in fields or ())} - {0, *rows}

    @cache
    def build(oid: int) -> DataType:
        base, element, fields, name, sql, is_enum, operators = rows[oid]
        if base:
            return build(base)
        members = tuple((field, build(of)) for field, of in fields or ())
        return DataType(name, sql, is_enum, tuple(operators), build(element) if element else None, members)

    return {oid: build(oid) for oid in oids}
