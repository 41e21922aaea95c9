"""What PostgreSQL says of an SQL expression that a document holds: its type, and the tables that it reads."""

from collections.abc import Iterator, Sequence
from typing import Any

from ferryman.store.capture.catalog import Relation
from ferryman.store.capture.data_types import DataType, data_types
from ferryman.store.capture.documents import alias_of
from ferryman.store.connection.link import Link

_ROOT_TABLES = """
select distinct root::regclass::text, root::oid::bigint
from unnest(%s::text[], %s::text[]) _read (schema, name)
join pg_namespace n on n.nspname = _read.schema join pg_class c on (relnamespace, relname) = (n.oid, _read.name),
    coalesce(pg_partition_root(c.oid), c.oid::regclass) root
"""


def _query(expression: str, scope: Sequence[Relation]) -> str:
    """Return a query in which the expression sees its row and those above it under the names that a document uses."""
    aliases: list[str] = []
    for table in scope:
        aliases.append(alias_of(table, aliases))
    # In a `where`, an aggregate or a function that returns several rows is an error. In the document it would not be.
    query, condition = f"{expression}\n", f"where ({expression}\n) is not null"
    for table, alias in reversed(list(zip(scope, aliases, strict=True))):
        query, condition = f"select ({query}) from {table.sql} as {alias} {condition} limit 1", ""
    return query


def result_type(expression: str, scope: Sequence[Relation], link: Link) -> DataType:
    """Return the type of an expression, without evaluating it. Raises the driver's error if it is not valid.

    Args:
        expression: The SQL.
        scope: The tables from the top of the document down to the one whose row has the expression.
        link: The connection to ask.
    """
    with link.atomic():
        oid = link.value(f"select pg_typeof((select ({_query(expression, scope)}) limit 0))::oid::bigint")
    return data_types([oid], link)[oid]


def tables_read(expression: str, scope: Sequence[Relation], link: Link) -> dict[str, int]:
    """Return the name and oid of each table that an expression reads outside functions. See `result_type`."""
    (plan,) = link.value(f"explain (verbose, format json) {_query(expression, scope)}")
    scans = [node for node in _nodes(plan["Plan"]) if "Relation Name" in node]
    return dict(link.rows(_ROOT_TABLES, [[it["Schema"] for it in scans], [it["Relation Name"] for it in scans]]))


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a node of a query plan, and every node below it."""
    yield node
    for inner in node.get("Plans", ()):
        yield from _nodes(inner)
