"""The constraints by which one row can stand in another's way, and the sequences that fill a table's columns."""

from collections.abc import Collection
from dataclasses import dataclass

from ferryman.store.connection.link import Link


@dataclass(frozen=True)
class End:
    """One of the two tables of a foreign key.

    Attributes:
        root: The table's oid or, for a partition, that of the partitioned table at the top.
        table: Its name in SQL.
        bounds: The condition that its rows meet, if it is a partition, and otherwise `true`.
        columns: The foreign key's columns in it.
        identity: The columns that name one of its rows to a person.
    """

    root: int
    table: str
    bounds: str
    columns: list[str]
    identity: list[str]


@dataclass(frozen=True)
class ForeignKeyConstraint:
    """A foreign key. Its actions are spelt as in `pg_constraint`: `a` for no action, `r` for restrict, and so on."""

    name: str
    child: End
    parent: End
    operators: list[str]
    on_delete: str
    on_update: str


@dataclass(frozen=True)
class Uniqueness:
    """A unique index, or an exclusion constraint.

    Attributes:
        name: The index's name.
        table: The table or partition that has it, in SQL.
        condition: Which rows it covers.
        expressions: What it compares, with the columns unqualified.
        operators: For each expression, the operator under which two rows conflict.
        columns: Every column that it depends on.
        nulls_conflict: Whether it is `nulls not distinct`.
        immediate: Whether it is checked after each row, and not after the statement or the transaction.
    """

    name: str
    table: str
    condition: str
    expressions: list[str]
    operators: list[str]
    columns: list[str]
    nulls_conflict: bool
    immediate: bool


@dataclass(frozen=True)
class Counter:
    """A sequence that gives a column its default or its identity."""

    column: str
    sequence: str
    step: int
    least: int
    greatest: int


def _names(numbers: str, table: str) -> str:
    """Return SQL for the names of a table's columns that have these numbers, in their order."""
    return f"""array(select attname::text from unnest({numbers}) with ordinality k (n, i)
        join pg_attribute on attrelid = {table} and attnum = n order by i)"""


def _operators(oids: str) -> str:
    """Return SQL for the schema-qualified names of these operators, in their order."""
    return f"""array(select format('operator(%%s.%%s)', oprnamespace::regnamespace, oprname)
        from unnest({oids}) with ordinality k (n, i) join pg_operator o on o.oid = n order by i)"""


def _end(table: str, numbers: str) -> str:
    """Return SQL for one end of a foreign key, as JSON: its table, partition bounds, columns and primary key."""
    primary = f"select p.conkey from pg_constraint p where p.conrelid = c.{table} and p.contype = 'p'"
    key = f"coalesce(({primary}), c.{numbers})"
    return f"""json_build_array(coalesce(pg_partition_root(c.{table})::oid, c.{table})::bigint,
        c.{table}::regclass::text, coalesce(pg_get_partition_constraintdef(c.{table}), 'true'),
        {_names(f"c.{numbers}", f"c.{table}")}, {_names(key, f"c.{table}")})"""


_FAMILY = """array(select %(table)s::oid union select relid from pg_partition_tree(%(table)s::oid)
    union select relid from pg_partition_ancestors(%(table)s::oid))"""
_REFERENCES = f"""
select conname::text, {_end("conrelid", "conkey")}, {_end("confrelid", "confkey")}, {_operators("conpfeqop")},
    confdeltype::text, confupdtype::text
from pg_constraint c
where contype = 'f' and conparentid = 0 and (conrelid = any ({_FAMILY}) or confrelid = any ({_FAMILY}))
order by c.oid
"""
_EQUALITIES = """array(select amopopr from unnest(indclass::oid[]) with ordinality k (n, i)
    join pg_opclass o on o.oid = n
    join pg_amop on (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, opcintype, opcintype, 3)
    order by i)"""
_UNIQUENESS = f"""
select relname::text, indrelid::regclass::text,
    format('(%%s) and (%%s)', coalesce(pg_get_expr(indpred, indrelid), 'true'),
        coalesce(pg_get_partition_constraintdef(indrelid), 'true')),
    array(select pg_get_indexdef(indexrelid, n, false) from generate_series(1, indnkeyatts) n),
    {_operators(f"coalesce(conexclop, {_EQUALITIES})")},
    array(select attname::text from pg_attribute where attrelid = indrelid and attnum > 0 and (
        attnum = any ((indkey::int2[])[:indnkeyatts - 1]) or attnum <> all (indkey::int2[]) and attnum in (
            select refobjsubid from pg_depend
            where classid = 'pg_class'::regclass and objid = indexrelid and refobjid = indrelid)) order by attnum desc),
    indnullsnotdistinct, indimmediate
from pg_index join pg_class c on c.oid = indexrelid left join pg_constraint on conindid = indexrelid and contype = 'x'
where indrelid = any ({_FAMILY}) and (indisunique or indisexclusion) and indisready and not relispartition
order by indexrelid
"""
_COUNTERS = """
select attname::text, seqrelid::regclass::text, seqincrement, seqmin, seqmax
from pg_attribute a, lateral (
    select objid from pg_depend where classid = 'pg_class'::regclass and refclassid = classid and deptype = 'i'
        and (refobjid, refobjsubid) = (attrelid, attnum)
    union select refobjid from pg_attrdef d join pg_depend on classid = 'pg_attrdef'::regclass and objid = d.oid
    where (adrelid, adnum) = (attrelid, attnum) and refclassid = 'pg_class'::regclass
) used (sequence) join pg_sequence on seqrelid = sequence
where attrelid = %s and attnum > 0 and not attisdropped
"""
# Another table's foreign key, like any deferrable constraint, shows as a trigger on this table or its partitions.
_TRIGGERS = """from pg_trigger t where tgrelid = any (
    {tables} || array(select inhrelid from pg_inherits where inhparent = any ({tables})))"""
_DEFERRED = f"""
select distinct format('%%s.%%I', connamespace::regnamespace, conname) from pg_constraint
where contype <> 't' and oid = any (array(
    select tgconstraint {_TRIGGERS.format(tables="%(tables)s::oid[]")} and tginitdeferred))
"""


def version_sql(table: str) -> str:
    """Return SQL for a text that changes when a foreign key to the table, whose oid is the expression `table`, does."""
    return f"md5(array(select t.xmin {_TRIGGERS.format(tables=f'array[{table}]')} order by t.oid)::text)"


def references(table: int, link: Link) -> list[ForeignKeyConstraint]:
    """Return the foreign keys from and to a table, with those that are declared on its partitions."""
    rows = link.rows(_REFERENCES, {"table": table})
    return [ForeignKeyConstraint(name, End(*child), End(*parent), *rest) for name, child, parent, *rest in rows]


def uniquenesses(table: int, link: Link) -> list[Uniqueness]:
    """Return a table's unique indexes and exclusion constraints, with those that are declared on its partitions."""
    return [Uniqueness(*row) for row in link.rows(_UNIQUENESS, {"table": table})]


def counters(table: int, link: Link) -> list[Counter]:
    """Return the sequences that fill a table's columns, whether or not the columns own them."""
    return [Counter(*row) for row in link.rows(_COUNTERS, [table])]


def always_identities(table: int, link: Link) -> list[str]:
    """Return the columns that are `generated always as identity`, which no `update` may set."""
    sql = "select attname::text from pg_attribute where attrelid = %s and attidentity = 'a' and not attisdropped"
    return [name for (name,) in link.rows(sql, [table])]


def root_of(table: int, link: Link) -> int:
    """Return the oid by which an `End` knows this table."""
    return int(link.value("select coalesce(pg_partition_root(%s::oid)::oid, %s::oid)::bigint", [table, table]))


def deferred(tables: Collection[int], link: Link) -> list[str]:
    """Return the names of the constraints that a write to these tables would leave unchecked until the commit."""
    return [name for (name,) in link.rows(_DEFERRED, {"tables": list(tables)})]


def check_now(names: Collection[str], link: Link) -> None:
    """Check these deferred constraints against all that the transaction has written, and defer them again."""
    if listed := ", ".join(names):
        link.run(f"set constraints {listed} immediate; set constraints {listed} deferred")
