"""Where the application's foreign keys lead."""

from ferryman.store.link import own


def ends() -> dict[tuple[int, str, tuple[str, ...]], tuple[int, bool]]:
    """By a table's oid and a `ForeignKey`'s table and columns: that table's oid, and whether a deletion cascades."""
    rows = own.rows(
        """select conrelid::bigint, confrelid::regclass::text,
            array(select attname::text from unnest(conkey) with ordinality k (n, i)
                join pg_attribute on attrelid = conrelid and attnum = n order by i),
            confrelid::bigint, confdeltype = 'c'
        from pg_constraint where contype = 'f' and conparentid = 0"""
    )
    return {(table, name, tuple(columns)): (target, cascades) for table, name, columns, target, cascades in rows}
