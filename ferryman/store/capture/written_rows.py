"""SQL by which a capture trigger sees rows as the table shows them, where the rows that it is handed differ."""

from ferryman.store.capture.catalog import Relation, literal, quoted
from ferryman.store.capture.documents import Tree


def with_virtual_columns(table: Relation, rows: str, record: str | None) -> str:
    """Return a row source like `rows`, in which the table's virtual generated columns have their values.

    PostgreSQL does not compute them for triggers. Only those columns are named here, so that the source still has
    any column that is added later.

    Args:
        table: The table that was written.
        rows: A transition table, or a subquery for a row trigger's one row.
        record: `old` or `new` in a row trigger, and otherwise None.
    """
    computed = [f"{it.virtual} as {quoted(it.name)}" for it in table.columns if it.virtual]
    if not computed:
        return rows
    whole = f"{record}.*" if record else f"_stored.*::{table.sql}"
    values = f"(select row_to_json(_computed.*) from (select {', '.join(computed)}) _computed)"
    return f"(select _whole.* from {rows} as _stored, json_populate_record({whole}, {values}) as _whole)"


def may_read_back(tree: Tree) -> str:
    """Return SQL for whether a trigger can look its rows up in the table, and has any need to."""
    table = f"to_regclass({literal(tree.table.sql)})"
    # After a rename, the name may be another table's.
    is_named = f"tg_relid = {table}"
    if tree.table.inherits:
        is_named = f"({is_named} or {table} in (select relid from pg_partition_ancestors(tg_relid)))"
    # Reading back a serializable insert would make it conflict with other inserts on the same index page.
    is_needed = """(tg_op <> 'INSERT' or current_setting('transaction_isolation') <> 'serializable' or exists (
        select from pg_trigger where tgrelid = tg_relid and tgname !~ '^(ferryman|RI_ConstraintTrigger)_'))"""
    return f"{is_named} and {is_needed}"


def refresh_rows(tree: Tree) -> str:
    """Return a statement that replaces each of `_rows` with the row that the table now has for its key in `_keys`.

    A trigger can be handed a row that is already out of date. The application's own trigger may have changed it
    again, and that later change has been registered first. Under a deferred constraint, a key that one row gave up
    may belong to another. Either would leave the wrong message as the key's last.

    Args:
        tree: The producer's table, which has no parts.
    """
    found = f"{tree.equals(tree.by, '_written._key')} and {tree.key} = _written._key and {tree.condition}"
    # While a deferred constraint lets two rows share a key, the one that this statement wrote is preferred.
    return f"""if {may_read_back(tree)} then
                _rows := array(
                    select coalesce((
                        select _now from (select {tree.row_json}::text as _now from {tree.source} where {found}
                            offset 0) _stored
                        order by _now <> _written._row limit 1), 'null')
                    from unnest(_keys, _rows) with ordinality _written (_key, _row, _i) order by _i);
            end if;"""
