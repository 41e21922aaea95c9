"""What PostgreSQL knows of the application's tables."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ferryman.errors import FerrymanError, suggestion
from ferryman.store.capture.data_types import DataType, data_types, qualified_type
from ferryman.store.connection.link import Link, db


def quoted(name: str) -> str:
    """Return a name as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Return a text as an SQL string literal."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As a cast spells it, with no length or precision: a cast to `varchar(5)` would cut the value short."""
    nullable: bool
    has_default: bool
    generated: bool
    loose_collation: str | None
    """Its collation, if that is nondeterministic, and so holds different texts equal."""
    virtual: str | None
    """The expression of a virtual generated column."""
    base: DataType

    @property
    def has_one_spelling(self) -> bool:
        """Whether equal values always have the same text."""
        return self.base.has_one_spelling and not self.loose_collation

    def compare(self, value: str, symbol: str, other: str) -> str:
        """Return SQL that compares two values as this column's index does, whatever the search path.

        Args:
            value: An SQL expression of this column's type.
            symbol: The comparison, such as `=` or `>`.
            other: Another expression of that type, or of the type beneath its domain.
        """
        if self.base.is_enum:  # a domain over an enum has no operators
            value, other = f"({value})::{self.base.sql}", f"({other})::{self.base.sql}"
        return f"{value} {self.base.operator(symbol)} {other}"


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class Relation:
    oid: int
    schema: str
    name: str
    kind: str
    """`pg_class.relkind`."""
    inherits: bool
    """It is partitioned or a partition, or has a parent or a child."""
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...]
    unique: tuple[tuple[str, ...], ...]
    indexed: tuple[tuple[str, ...], ...]
    foreign_keys: tuple[ForeignKey, ...]
    """Its own, and those that are declared on its partitions."""

    @property
    def sql(self) -> str:
        """The quoted name with its schema, for use in SQL."""
        return f"{quoted(self.schema)}.{quoted(self.name)}"

    def column(self, name: str) -> Column:
        """The column of that name, or of that name in lower case, as SQL would read it unquoted."""
        for spelling in (name, name.lower()):
            for column in self.columns:
                if column.name == spelling:
                    return column
        known = (column.name for column in self.columns)
        raise FerrymanError(f'table "{self.name}" has no column "{name}"{suggestion(name, known)}')


_QUOTED = '"(?:[^"]|"")+"'
_NAMES = "array(select attname::text from unnest({0}) with ordinality k (n, i) join pg_attribute on attrelid = {1} and attnum = n order by i)"  # noqa: E501
_RELATION = f"""
select c.oid::bigint, n.nspname, c.relname, c.relkind::text,
    c.relkind = 'p' or exists (select from pg_inherits where c.oid in (inhrelid, inhparent)),
    (select json_agg(json_build_array(
        attname, {qualified_type("atttypid", "-1")}, not attnotnull,
        atthasdef or attidentity <> '', attgenerated <> '',
        (select format('%%s.%%I', collnamespace::regnamespace, collname) from pg_collation
         where oid = attcollation and not collisdeterministic),
        (select pg_get_expr(adbin, adrelid) from pg_attrdef
         where (adrelid, adnum) = (attrelid, attnum) and attgenerated = 'v'),
        atttypid::bigint
     ) order by attnum) from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped),
    (select json_agg(json_build_array(
        indisprimary, indisunique and indpred is null and indexprs is null,
        {_NAMES.format("(indkey::int2[])[:indnkeyatts - 1]", "indrelid")}
     ) order by indexrelid) from pg_index where indrelid = c.oid and indisvalid),
    (select json_agg(json_build_array(
        {_NAMES.format("conkey", "conrelid")}, confrelid::regclass::text, {_NAMES.format("confkey", "confrelid")}
     ) order by conname) from pg_constraint where contype = 'f' and conparentid = 0 and conrelid = any (array(
        with recursive family (member) as (
            select c.oid union select inhrelid from pg_inherits join family on inhparent = member where c.relkind = 'p')
        select member from family)))
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid = coalesce(to_regclass(%s), to_regclass(%s))
"""
_TABLES = """
select case when pg_table_is_visible(c.oid) then relname::text else nspname || '.' || relname end
from pg_class c join pg_namespace n on n.oid = relnamespace
where relkind in ('r', 'p') and not relispartition and nspname !~ '^(pg_|information_schema$|ferryman$)' order by 1
"""


# A change to a catalogue row gives it a new xmin. Built-in types, whose oids are below 16384, never change.
DEFINITION_QUERY = """
select array(
    select concat(named,
        array(select xmin from pg_attribute where attrelid = named order by attnum),
        array(select oid from pg_attrdef where adrelid = named order by oid),
        array(select xmin from pg_index where indrelid = named order by indexrelid),
        array(select oid from pg_constraint where conrelid = named order by oid),
        array(
            select (select concat(t.xmin,
                array(select xmin from pg_enum where enumtypid = t.oid order by oid),
                case when typtype = 'd' and typcategory = 'E' then array(select xmin from pg_enum order by oid) end,
                array(select xmin from pg_attribute where attrelid = typrelid order by attnum)
            ) from pg_type t where t.oid = a.atttypid)
            from pg_attribute a where attrelid = named and atttypid >= 16384 order by attnum))
    from unnest(%s::text[], %s::text[]) _names (exact, folded),
        lateral (select coalesce(to_regclass(exact), to_regclass(folded))::oid offset 0) _found (named)
)::text
"""


def definition_version(names: Iterable[str], link: Link = db, *, migrated: bool = False) -> str:
    """Return a text that changes whenever one of these tables is created, dropped or altered, or a type in it is.

    It costs one small query, so a cache of catalogue facts can be checked before each use. Read it before the
    facts themselves: a change in between then shows at the next check.

    Args:
        names: The tables, spelt as for `relation`.
        link: The connection to ask.
        migrated: The database has Ferryman's schema, whose function spares planning the query each time.
    """
    query = "select ferryman.definition_version(%s::text[], %s::text[])" if migrated else DEFINITION_QUERY
    return str(link.value(query, spellings(names)))


def spellings(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the two spellings under which `relation` looks for each table: as written, and in lower case."""
    exact = [spelt for spelt in map(_exact_name, names) if spelt]
    return exact, [name.lower() for name in exact]


def exists(name: str, link: Link = db) -> bool:
    """Return whether `relation` would find a table of this name on this connection."""
    exact = _exact_name(name)
    return bool(exact and link.value("select coalesce(to_regclass(%s), to_regclass(%s))", [exact, exact.lower()]))


def _exact_name(name: str) -> str | None:
    """Quote a table's name for SQL, or return None if a part of it is empty."""
    if re.fullmatch(rf"{_QUOTED}(\.{_QUOTED})?", name):
        return name
    pieces = [piece.strip('"') for piece in name.split(".", 1)]
    return ".".join(map(quoted, pieces)) if all(pieces) else None


def relation(name: str, link: Link = db) -> Relation:
    """The table called `name` or `schema.name`, spelt exactly or as SQL would read it unquoted."""
    exact = _exact_name(name)
    found = link.rows(_RELATION, [exact, exact.lower()]) if exact else []
    if not found:
        raise FerrymanError(f'table "{name}" does not exist{suggestion(name, tables(link))}')
    *identity, columns, indexes, foreign_keys = found[0]
    oid, schema, table, kind, inherits = identity
    indexes, columns = indexes or [], columns or []
    types = data_types({column[-1] for column in columns}, link)
    for column in columns:
        column[-1] = types[column[-1]]
    return Relation(
        oid,
        schema,
        table,
        kind,
        inherits,
        columns=tuple(Column(*column) for column in columns),
        primary_key=next((tuple(names) for primary, _, names in indexes if primary), ()),
        unique=tuple(tuple(names) for _, unique, names in indexes if unique),
        indexed=tuple(tuple(names) for _, _, names in indexes),
        foreign_keys=tuple({ForeignKey(tuple(by), to, tuple(theirs)): None for by, to, theirs in foreign_keys or ()}),
    )


def tables(link: Link = db) -> list[str]:
    """Return the names of the application's tables."""
    return [name for (name,) in link.rows(_TABLES)]
