"""What PostgreSQL knows of the application's tables."""

from dataclasses import dataclass

from ferryman.errors import FerrymanError, suggestion
from ferryman.store.link import Link, own


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As a cast spells it, with no length or precision: a cast to `varchar(5)` would cut the value short."""
    nullable: bool
    has_default: bool
    generated: bool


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

    @property
    def sql(self) -> str:
        return f"{quoted(self.schema)}.{quoted(self.name)}"

    def column(self, name: str) -> Column:
        """The column of that name, or of that name in lower case, as SQL would read it unquoted."""
        for spelling in (name, name.lower()):
            for column in self.columns:
                if column.name == spelling:
                    return column
        known = (column.name for column in self.columns)
        raise FerrymanError(f'table "{self.name}" has no column "{name}"{suggestion(name, known)}')


_NAMES = "array(select attname::text from unnest({0}) with ordinality k (n, i) join pg_attribute on attrelid = {1} and attnum = n order by i)"  # noqa: E501
_RELATION = f"""
select c.oid::bigint, n.nspname, c.relname, c.relkind::text,
    c.relkind = 'p' or exists (select from pg_inherits where c.oid in (inhrelid, inhparent)),
    (select json_agg(json_build_array(
        attname, format_type(atttypid, -1), not attnotnull, atthasdef or attidentity <> '', attgenerated <> ''
     ) order by attnum) from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped),
    (select json_agg(json_build_array(
        indisprimary, indisunique and indpred is null and indexprs is null,
        {_NAMES.format("(indkey::int2[])[:indnkeyatts - 1]", "indrelid")}
     ) order by indexrelid) from pg_index where indrelid = c.oid and indisvalid),
    (select json_agg(json_build_array(
        {_NAMES.format("conkey", "conrelid")}, confrelid::regclass::text, {_NAMES.format("confkey", "confrelid")}
     ) order by conname) from pg_constraint where conrelid = c.oid and contype = 'f' and conparentid = 0)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid = coalesce(to_regclass(%s), to_regclass(%s))
"""
_TABLES = """
select case when pg_table_is_visible(c.oid) then relname::text else nspname || '.' || relname end
from pg_class c join pg_namespace n on n.oid = relnamespace
where relkind in ('r', 'p') and not relispartition and nspname !~ '^(pg_|information_schema$|ferryman$)' order by 1
"""


def relation(name: str, link: Link = own) -> Relation:
    """The table called `name` or `schema.name`, spelt exactly or as SQL would read it unquoted."""
    pieces = [piece.strip('"') for piece in name.split(".", 1)]
    exact = ".".join(map(quoted, pieces))
    found = link.rows(_RELATION, [exact, exact.lower()]) if all(pieces) else []
    if not found:
        raise FerrymanError(f'table "{name}" does not exist{suggestion(name, tables(link))}')
    *identity, columns, indexes, foreign_keys = found[0]
    oid, schema, table, kind, inherits = identity
    indexes = indexes or []
    return Relation(
        oid,
        schema,
        table,
        kind,
        inherits,
        columns=tuple(Column(*column) for column in columns or ()),
        primary_key=next((tuple(names) for primary, _, names in indexes if primary), ()),
        unique=tuple(tuple(names) for _, unique, names in indexes if unique),
        indexed=tuple(tuple(names) for _, _, names in indexes),
        foreign_keys=tuple(ForeignKey(tuple(own_), to, tuple(theirs)) for own_, to, theirs in foreign_keys or ()),
    )


def tables(link: Link = own) -> list[str]:
    return [name for (name,) in link.rows(_TABLES)]
