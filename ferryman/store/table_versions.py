"""Noticing that a table's definition has changed since it was looked up."""

from collections.abc import Iterator, Sequence

from ferryman.store.documents import Tree
from ferryman.store.link import Link

# Any ALTER writes a new version of a catalog row, and so changes its xmin. VACUUM and ANALYZE update in place.
_VERSION = """
select concat_ws(' ',
    array(select (oid, xmin)::text from pg_class where oid = any (%(oids)s::oid[]) order by oid),
    array(select xmin::text from pg_attribute where attrelid = any (%(oids)s::oid[]) order by attrelid, attnum),
    array(select (indexrelid, xmin)::text from pg_index where indrelid = any (%(oids)s::oid[]) order by indexrelid))
"""


def version(link: Link, oids: Sequence[int]) -> str:
    """Return a text that changes whenever one of these tables, its columns or its indexes is altered or dropped."""
    found: str = link.value(_VERSION, {"oids": list(oids)})
    return found


def tables_of(tree: Tree) -> Iterator[int]:
    """Yield the oid of each table that a document is read from."""
    yield tree.table.oid
    for branch in tree.branches:
        yield from tables_of(branch)
