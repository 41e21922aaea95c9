"""Where the application's foreign keys lead."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ferryman.store.connection.link import Link, db

_COLUMNS = """array(select attname::text from unnest(conkey) with ordinality k (n, i)
    join pg_attribute on attrelid = conrelid and attnum = n order by i)"""
# A partition is counted as its root, and so is an inheriting table that adds no column, the older way to partition.
_PARTITIONS = """
with recursive edge as (
    select inhrelid as member, inhparent as root from pg_inherits join pg_class c on c.oid = inhrelid
    where relkind in ('r', 'p', 'f') and inhseqno = 1 and not exists (
        select from pg_attribute where attrelid = inhrelid and attnum > 0 and not attisdropped and attinhcount = 0)
),
above as (select * from edge union select above.member, edge.root from above join edge on edge.member = above.root)
select member::bigint, root::bigint from above where root not in (select member from edge)
"""
_FOREIGN_KEYS = f"""
select conrelid::bigint, {_COLUMNS}, confrelid::bigint,
    array(select attname::text from unnest(confkey) with ordinality k (n, i)
        join pg_attribute on attrelid = confrelid and attnum = n order by i),
    confdeltype = 'c'
from pg_constraint where contype = 'f' and conparentid = 0 order by conname
"""


@dataclass(frozen=True)
class Reference:
    """A foreign key of a table, or of any of its partitions.

    Attributes:
        columns: The table's columns that point.
        target: The oid of the table that they point at.
        to: That table's columns.
        cascades: Deleting the target's row deletes this one.
    """

    columns: tuple[str, ...]
    target: int
    to: tuple[str, ...]
    cascades: bool = field(compare=False)


class ForeignKeys:
    """All the foreign keys of a database, between whole tables: a partition's are its partitioned table's."""

    def __init__(self, link: Link = db) -> None:
        self._roots: dict[int, int] = dict(link.rows(_PARTITIONS))
        self._keys: dict[int, list[Reference]] = {}
        for table, columns, target, to, cascades in link.rows(_FOREIGN_KEYS):
            keys = self._keys.setdefault(self.root(table), [])
            if (key := Reference(tuple(columns), self.root(target), tuple(to), cascades)) not in keys:
                keys.append(key)

    def root(self, table: int) -> int:
        """Return the oid of the table that this one is a partition of, or else its own."""
        return self._roots.get(table, table)

    def of(self, table: int) -> list[Reference]:
        """Return a table's foreign keys, which include those declared on its partitions."""
        return self._keys.get(self.root(table), [])

    def ancestors(self, tables: Iterable[int]) -> set[int]:
        """Return these tables, and all those that their foreign keys lead to, directly or through others."""
        found, waiting = set(), [self.root(table) for table in tables]
        while waiting:
            if (table := waiting.pop()) not in found:
                found.add(table)
                waiting += [key.target for key in self.of(table)]
        return found
