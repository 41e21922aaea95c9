"""SQL by which a trigger keeps each row as it was and as it became. `sql/routines_changes.sql` has the stored form."""

from dataclasses import replace

from ferryman.store.capture.documents import Tree
from ferryman.store.capture.written_rows import may_read_back

DECLARATIONS = """
    _stale_keys text[];
    _stale_rows text[];
    _present_rows text[];"""
"""The variables that the statements here need, besides those of every capture trigger."""


def own_row(tree: Tree) -> str:
    """Return SQL for the JSON text of a document's own row, without its parts and look-ups."""
    return f'({replace(tree, branches=()).row_json}::text collate "C")'


def collect(tree: Tree, endpoint: int, old: str | None, new: str | None, differs_by: str | None) -> str:
    """Return statements that put the changed keys in `_keys`, and their changes in `_rows`.

    Args:
        tree: The producer's document.
        endpoint: The producer's id.
        old: The source of the rows as they were, unless they are being inserted.
        new: The source of the rows as they became, unless they are being deleted.
        differs_by: SQL for a record. An update that leaves it as it was is left out. With None, none is.
    """
    if old and new:
        statement = _collect_updates(tree, old, new, differs_by)
    else:
        change = "'null', _row" if new else "_row, 'null'"
        statement = f"""select array_agg(_key), array_agg(ferryman.change_data({change})) into _keys, _rows from (
                select {tree.key} as _key, {own_row(tree)} as _row from {old or new} as {tree.alias}
                where {tree.condition} offset 0) _written;"""
    return f"{statement}\n            {_find_stale(tree, endpoint)}"


def _collect_updates(tree: Tree, old: str, new: str, differs_by: str | None) -> str:
    """PostgreSQL lists an update's old and new rows in the same order, so the two lists are read side by side.

    A row whose key changes, or that enters or leaves the filter, is a deletion and an insertion. The insertions come
    last, as one row may take the key that another gives up.
    """
    before, after = (
        f"""select case when {tree.condition} then {tree.key} collate "C" end as _key, {own_row(tree)} as _row
                {f", {differs_by} as _content" if differs_by else ""} from {side} as {tree.alias}"""
        for side in (old, new)
    )
    return f"""declare
                _new_keys text[];
                _new_rows text[];
            begin
                _keys := null;
                _rows := null;
                open _old_rows no scroll for {before};
                for _after in {after} loop
                    fetch _old_rows into _before;
                    if _before._key = _after._key then
                        {"continue when _before._content *= _after._content;" if differs_by else ""}
                        _keys := array_append(_keys, _after._key);
                        _rows := array_append(_rows, ferryman.change_data(_before._row, _after._row));
                        continue;
                    end if;
                    if _before._key is not null then
                        _keys := array_append(_keys, _before._key);
                        _rows := array_append(_rows, ferryman.change_data(_before._row, 'null'));
                    end if;
                    if _after._key is not null then
                        _new_keys := array_append(_new_keys, _after._key);
                        _new_rows := array_append(_new_rows, ferryman.change_data('null', _after._row));
                    end if;
                end loop;
                close _old_rows;
                if _new_keys is not null then
                    _keys := _keys || _new_keys;
                    _rows := _rows || _new_rows;
                end if;
            end;"""


def _find_stale(tree: Tree, endpoint: int) -> str:
    """Return a statement that finds the changes whose row has changed again, for `ferryman.reorder_changes`.

    A transaction's first changes have nothing to be out of order with, so their rows are not read back.
    """
    found = f"{tree.equals(tree.by, '_written._key')} and {tree.key} = _written._key and {tree.condition}"
    return f"""if current_setting('ferryman.first_change_{endpoint}', true) <> '' and {may_read_back(tree)} then
                select array_agg(_key), array_agg(_row), array_agg(_now) into _stale_keys, _stale_rows, _present_rows
                from (
                    select _key, _row, coalesce((
                        select _now from (select {own_row(tree)} as _now from {tree.source} where {found}
                            offset 0) _stored
                        order by _now <> _written._row limit 1), 'null') as _now
                    from (
                        select distinct on (_key collate "C") _key, ferryman.row_after(_change) as _row
                        from unnest(_keys, _rows) with ordinality _all (_key, _change, _i)
                        order by _key collate "C", _i desc offset 0) _written offset 0
                ) _compared where _now <> _row;
            end if;"""


def deletions(tree: Tree) -> tuple[str, str]:
    """Return the text before and after a table's name, in a query for the keys and changes that deleting it makes."""
    rows = f"select {tree.key} as _key, {own_row(tree)} as _row from only "
    return (
        f"select array_agg(_key), array_agg(ferryman.change_data(_row, 'null')) from ({rows}",
        f" as {tree.alias} where {tree.condition} offset 0) _written",
    )


def register(endpoint: int, lanes: int) -> str:
    """Return the statements that queue what has been collected."""
    return f"""perform ferryman.queue_changes({endpoint}, {lanes}, _keys, _rows);
            if _stale_keys is not null then
                perform ferryman.reorder_changes({endpoint}, {lanes}, _stale_keys, _stale_rows, _present_rows);
            end if;"""
