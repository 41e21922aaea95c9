"""Where the application's foreign keys lead."""

from ferryman.store.connection.link import Link, db

_COLUMNS = """array(select attname::text from unnest(conkey) with ordinality k (n, i)
    join pg_attribute on attrelid = conrelid and attnum = n order by i)"""


def pointing_at(table: int, link: Link) -> list[tuple[str, bool, list[str]]]:
    """Of each other table's foreign key to this oid: its table, whether a deletion cascades, and its columns."""
    return link.rows(
        f"""select conrelid::regclass::text, confdeltype = 'c', {_COLUMNS} from pg_constraint
        where confrelid = %s and conrelid <> confrelid and contype = 'f' and conparentid = 0 order by 1, 3""",
        [table],
    )


def ends() -> dict[tuple[int, str, tuple[str, ...]], tuple[int, bool]]:
    """By a table's oid and a `ForeignKey`'s table and columns: that table's oid, and whether a deletion cascades."""
    rows = db.rows(
        f"""select conrelid::bigint, confrelid::regclass::text, {_COLUMNS}, confrelid::bigint, confdeltype = 'c'
        from pg_constraint where contype = 'f' and conparentid = 0"""
    )
    return {(table, name, tuple(columns)): (target, cascades) for table, name, columns, target, cascades in rows}
