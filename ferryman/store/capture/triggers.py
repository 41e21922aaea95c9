"""The text of the functions and triggers that capture a producer's changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ferryman.store.capture import row_changes
from ferryman.store.capture.catalog import Relation, literal, quoted
from ferryman.store.capture.documents import Tree, path_name, values_of
from ferryman.store.capture.written_rows import refresh_rows, with_virtual_columns
from ferryman.store.messages.tables import SMALLEST_QUEUED_BATCH

_EVENTS = {
    "insert": "new table as _new",
    "update": "old table as _old new table as _new",
    "delete": "old table as _old",
}


@dataclass(frozen=True)
class Capture:
    """What a producer asks of its triggers."""

    endpoint: int
    producer: str
    broker: str
    lanes: int
    tree: Tree
    keeps_rows: bool
    """Each change is sent, so the row is kept as it was written."""
    on_error: str
    on_truncate: str
    family: str = "capture"
    """The start of its functions' names."""
    sink: str | None = None
    """A statement that takes `_keys` and `_rows`, in place of the one that registers them."""
    former_names: tuple[str, ...] = ()
    """The producer's earlier names, by which an application may still suppress it."""
    keeps_before: bool = False
    """Each row of the document's own table is kept as it was and as it became."""
    sends_unchanged: bool = False
    """With `keeps_before`, an update that changes nothing is registered too."""

    def keeps_changes_of(self, path: tuple[Tree, ...]) -> bool:
        """Whether the table at the end of this path is the one that `keeps_before` applies to."""
        return self.keeps_before and len(path) == 1


_Collector = Callable[[Capture, tuple[Tree, ...], str | None, str | None], str]


@dataclass(frozen=True)
class Routine:
    name: str
    arguments: str
    returns: str
    body: str
    settings: str = ""
    """Further `set` clauses of its definition."""


@dataclass(frozen=True)
class TableTriggers:
    """One table's triggers for one producer."""

    routine: Routine
    table: Relation

    @property
    def by_row(self) -> bool:
        """A statement trigger would miss a write that names another table of the family, or moves a row within it."""
        return self.table.inherits

    def triggers(self, rows_inherited: bool) -> dict[str, str]:
        """Each trigger's name and definition, with `{table}` left open. A partition has its parent's row trigger."""
        name, call = f"ferryman_{self.routine.name}", f"execute function ferryman.{self.routine.name}()"
        found = {f"{name}_truncate": f"before truncate on {{table}} {call}"}
        if not self.by_row:
            found |= {f"{name}_{on}": f"after {on} on {{table}} referencing {it} {call}" for on, it in _EVENTS.items()}
        elif not rows_inherited:
            found[f"{name}_row"] = f"after insert or update or delete on {{table}} for each row {call}"
        return found


def part_path(path: tuple[Tree, ...]) -> str:
    """Return the `via` of a part's or look-up's changes. It is empty if a part's columns give the document's key."""
    root, *parts = path
    direct = len(parts) == 1 and parts[0].shape.many and parts[0].to == root.by and _has_one_spelling(root)
    direct = direct and not any(column.loose_collation for column in parts[0].by)
    return "" if direct else path_name(path)


def _has_one_spelling(tree: Tree) -> bool:
    """Whether a part's columns can spell the key. Otherwise only its row can, as with 1.5 and 1.50."""
    # A cast to a domain or an enum can fail for a part's value, so those keys are left to the row as well.
    return all(it.has_one_spelling and it.type == it.base.sql and not it.base.is_enum for it in tree.by)


def watches(capture: Capture) -> Iterator[TableTriggers]:
    """Yield the triggers that each of a producer's tables needs."""
    for number, path in enumerate(capture.tree.watched()):
        body = _trigger_body(capture, path)
        # It looks rows up by key, and a plan that was cached while the table was small must not scan it for each.
        reads_back = (capture.keeps_rows and not capture.sink) or capture.keeps_changes_of(path)
        settings = "set enable_seqscan = off" if reads_back else ""
        routine = Routine(f"{capture.family}_{capture.endpoint}_{number}", "", "trigger", body, settings)
        yield TableTriggers(routine, path[-1].table)


def key_routine(capture: Capture) -> Routine:
    """For `enqueue`: the key as a trigger would spell it, or null if its row exists and the filter refuses it."""
    tree = capture.tree
    values = zip(values_of(tree.by, "$1"), tree.by, strict=True)
    typed = ", ".join(f"{value} as {quoted(column.name)}" for value, column in values)
    found = f"from {tree.source} where {tree.equals(tree.by, '$1')}"
    rows = f"select {found}"
    stored = f"coalesce((select {tree.key} {found} order by {tree.key} <> _key limit 1), _key)"
    spelt = "_key" if _has_one_spelling(tree) else stored
    body = f"""#variable_conflict use_column
declare
    _key text := (select {tree.key} from (select {typed}) as {tree.alias});
begin
    if _key is null then
        raise data_exception using message = 'it must be a JSON array of {len(tree.by)} values';
    end if;
    return case when exists ({rows} and {tree.condition}) or not exists ({rows}) then {spelt} end;
end"""
    return Routine(f"key_{capture.endpoint}", "text", "text", body)


def _key(path: tuple[Tree, ...]) -> str:
    """Return SQL for the key that a change to the last table of this path registers."""
    root, tree = path[0], path[-1]
    if tree is root or part_path(path):
        return tree.key
    # The part's columns may be of other types than the document's key, and must spell it the same.
    pairs = zip(tree.named(tree.by), root.by, strict=True)
    typed = ", ".join(f"{name}::{column.type} as {quoted(column.name)}" for name, column in pairs)
    same_types = [column.type for column in tree.by] == [column.type for column in root.by]
    return tree.key if same_types else f"(select {root.key} from (select {typed}) as {root.alias})"


def _published(tree: Tree) -> str:
    """Return SQL for a record of all that a row contributes to its message."""
    if tree.columns is None:
        return f"coalesce({tree.alias}.*)"  # row(...) would name each column, and a trigger cannot name a virtual one
    ordering = [tree.table.column(name.removeprefix("-")) for name in tree.shape.order_by]
    links = [column for branch in tree.branches for column in branch.to]
    return f"row({', '.join(tree.named([*tree.columns, *ordering, *links]))})"


def _collect(capture: Capture, path: tuple[Tree, ...], old: str | None, new: str | None) -> str:
    """A statement that puts the changed keys in `_keys`, and with `keeps_rows` their rows in `_rows`."""
    tree = path[-1]
    if capture.keeps_changes_of(path):
        return row_changes.collect(
            tree, capture.endpoint, old, new, None if capture.sends_unchanged else _published(tree)
        )
    content = f"{tree.row_json if capture.keeps_rows else _published(tree)}::text"

    def rows(source: str, values: str) -> str:
        return f"select {values} from {source} as {tree.alias} where {tree.condition}"

    if not capture.keeps_rows and old and new:
        return _collect_changed_keys(path, old, new)
    if not capture.keeps_rows:
        distinct = "distinct " if tree.shape.many else ""
        return f"_keys := array({rows(old or new or '', distinct + _key(path))});"
    sides = " union all ".join(
        rows(source, f'{_key(path)} collate "C" as _key, {content} collate "C" as _row, {sign} as _sign')
        for source, sign in ((old, -1), (new, 1))
        if source
    )
    # Old and new rows cancel out in one pass. A join by key turns quadratic under a plan cached for one row.
    changed = f"from ({sides}) _sides group by _key, _row having sum(_sign) <> 0"
    return f"""select array_agg(_key), array_agg(_row) into _keys, _rows from (
            select _key, coalesce(max(_row) filter (where _sign > 0), 'null') as _row
            from (select _key, _row, sum(_sign) as _sign {changed}) _changed group by _key) _last;
            {"" if capture.sink else refresh_rows(tree)}"""


def _collect_changed_keys(path: tuple[Tree, ...], old: str, new: str) -> str:
    """Return statements that put in `_keys` the old and new keys of the rows that an update has changed.

    PostgreSQL lists an update's old and new rows in the same order, so both lists are read side by side, and each row
    is compared with its counterpart, byte by byte. In any other order this would only register more keys. The loop
    takes half the time of a join, holds only the keys in memory, and has no plan that could go wrong.
    """
    tree = path[-1]
    before, after = (
        f"""select {_published(tree)} as _row, case when {tree.condition} then {_key(path)} collate "C" end as _key
                from {side} as {tree.alias}"""
        for side in (old, new)
    )
    keys_repeat = len(path) > 1 or tree.shape.many
    return f"""_keys := null;
            open _old_rows no scroll for {before};
            for _after in {after} loop
                fetch _old_rows into _before;
                if _before._key = _after._key then
                    if _before._row *<> _after._row then
                        _keys := array_append(_keys, _after._key);
                    end if;
                elsif _before._key is not null or _after._key is not null then
                    _keys := array_append(_keys, _before._key);
                    _keys := array_append(_keys, _after._key);
                    _has_moved_keys := true;
                end if;
            end loop;
            close _old_rows;
            if {"cardinality(_keys) > 1" if keys_repeat else "_has_moved_keys"} then
                _keys := array(select distinct _key collate "C" from unnest(_keys) _key where _key is not null);
            end if;"""


def _truncate(capture: Capture, path: tuple[Tree, ...]) -> str:
    """Return what a trigger does on `TRUNCATE`: register the keys that go, or record a capture error."""
    record = f"perform ferryman.record_capture_error({capture.endpoint}, tg_table_name"
    if capture.on_truncate == "ignore":
        return f"{record}, 'the table was truncated, and on_truncate is \"ignore\"');"
    # The table may be any partition, so the statement is made when the trigger fires.
    tree = path[-1]
    query = f"select array(select distinct {_key(path)} from only ", f" as {tree.alias} where {tree.condition})"
    into = "_keys;\n            _rows := array_fill('null'::text, array[cardinality(_keys)])"
    if capture.keeps_changes_of(path):
        query, into = row_changes.deletions(tree), "_keys, _rows"
    return f"""execute {" || tg_relid::regclass::text || ".join(map(literal, query))} into {into};
            if current_setting('transaction_isolation') <> 'read committed' then
                {record}, 'the table was truncated under an old snapshot, so its newest rows may have no tombstone');
            end if;"""


def _on_each_operation(
    capture: Capture, path: tuple[Tree, ...], collect: _Collector, *, tracks_table: bool = False
) -> str:
    """Return the statement that collects the keys of whichever operation fired the trigger.

    A row trigger's plans expand `new.*` once, and nothing ties them to the table, so a connection would keep the
    columns that it first saw. With `tracks_table` they mention the table, and any ALTER TABLE invalidates them.
    """
    table = path[-1].table
    mention = f" where {literal(table.sql)}::regclass is not null" if tracks_table else ""
    old, new = (f"(select old.*{mention})", f"(select new.*{mention})") if table.inherits else ("_old", "_new")
    if collect is _collect or path[-1].shape.where or any(column.virtual for column in path[-1].by):
        old = with_virtual_columns(table, old, "old" if table.inherits else None)
        new = with_virtual_columns(table, new, "new" if table.inherits else None)
    # A fallback that collects only keys does so for a TRUNCATE too.
    truncate = _truncate(capture if collect is _collect else replace(capture, keeps_before=False), path)
    return f"""if tg_op = 'UPDATE' then
            {collect(capture, path, old, new)}
        elsif tg_op = 'INSERT' then
            {collect(capture, path, None, new)}
        elsif tg_op = 'DELETE' then
            {collect(capture, path, old, None)}
        else
            {truncate}
        end if;"""


def _collect_every_key(capture: Capture, path: tuple[Tree, ...], old: str | None, new: str | None) -> str:
    """Return a statement that puts the key of each written row in `_keys`, whether or not the row changed."""
    tree = path[-1]
    sides = (f'select distinct {_key(path)} collate "C" from {side} as {tree.alias}' for side in (old, new) if side)
    statement = f"_keys := array({' union '.join(f'{side} where {tree.condition}' for side in sides)});"
    if capture.keeps_changes_of(path):
        statement += " _rows := null;"
    if capture.keeps_rows or capture.keeps_changes_of(path):
        note = "sqlerrm || ', so the rows are sent as they are when read, not as they were written'"
        statement += f" perform ferryman.record_capture_error({capture.endpoint}, tg_table_name, {note});"
    return statement


def _collecting_block(capture: Capture, path: tuple[Tree, ...]) -> str:
    """Return the block that fills `_keys` and `_rows`, with its fallbacks for a table that has been altered.

    Each fallback runs only if the statement before it names something that no longer exists, and needs less of the
    table: not its name, then only the key and the filter, then only the key.
    """
    tree = path[-1]
    attempts = [_on_each_operation(capture, path, _collect, tracks_table=True)]
    if tree.table.inherits:
        attempts.append(_on_each_operation(capture, path, _collect))
    if tree.json_nulls:
        unmarked = replace(tree, shape=replace(tree.shape, marks_json_nulls=False))
        attempts.append(_on_each_operation(capture, (unmarked,), _collect))
    if capture.on_error == "record" and not capture.sink:
        attempts.append(_on_each_operation(capture, path, _collect_every_key))
        if tree.shape.where:
            unfiltered = replace(tree, shape=replace(tree.shape, where=None))
            attempts.append(_on_each_operation(capture, (*path[:-1], unfiltered), _collect_every_key))
    record = f"""
        when transaction_rollback or lock_not_available or insufficient_resources or operator_intervention then
            raise;
        when others then
            perform ferryman.record_capture_error({capture.endpoint}, tg_table_name, sqlerrm);
            return null;"""
    block = ""
    for attempt in reversed(attempts):
        handlers = f" when syntax_error_or_access_rule_violation then {block}" if block else ""
        handlers += record if capture.on_error == "record" else ""
        # The block only reads, so it takes no subtransaction id however many statements the transaction has.
        block = f"begin\n        {attempt}\n    {f'exception{handlers}' if handlers else ''}\n    end;"
    return block


def _trigger_body(capture: Capture, path: tuple[Tree, ...]) -> str:
    """Return the PL/pgSQL of the trigger function for one of a producer's tables."""
    names = ", ".join(map(literal, ("*", capture.producer, *capture.former_names)))
    via = literal(part_path(path)) if len(path) > 1 else "null"
    targets = f"ferryman.pause_targets('producer', {literal(capture.producer)}, {literal(capture.broker)})"
    paused = f"exists (select from ferryman.pause where stage = 'register' and target = any ({targets}))"
    refusal = literal(f'producer "{capture.producer}" refuses TRUNCATE (on_truncate="refuse"); use DELETE')
    refuse = f"if tg_op = 'TRUNCATE' then raise object_in_use using message = {refusal}; end if;"
    register = f"""insert into ferryman.to_serialize
            (id, position, lane, key_hash, registered_at, key, origin, via, data)
        select _number, _number, ferryman.lane_of({capture.endpoint}, {capture.lanes}, hashtext(_key)), hashtext(_key),
            statement_timestamp(), _key, nullif(current_setting('ferryman.origin', true), ''), {via}, _row
        from (
            select ferryman.next_number() as _number, unnest(_keys) as _key,
                {"unnest(_rows)" if capture.keeps_rows else "null"} as _row
            where not {paused}
        ) _changes;"""
    if capture.keeps_changes_of(path):
        register = f"""if not {paused} then
            {row_changes.register(capture.endpoint, capture.lanes)}
        end if;"""
    elif len(path) == 1 and not capture.keeps_rows:
        register = f"""if cardinality(_keys) < {SMALLEST_QUEUED_BATCH * capture.lanes} then
            {register}
        elsif not {paused} then
            perform ferryman.queue_keys({capture.endpoint}, {capture.lanes}, _keys);
        end if;"""
    return f"""#variable_conflict use_column
declare
    _keys text[];
    _rows text[];
    _old_rows refcursor;
    _before record;
    _after record;
    _has_moved_keys boolean := false;{row_changes.DECLARATIONS if capture.keeps_changes_of(path) else ""}
begin
    if string_to_array(current_setting('ferryman.suppressed', true), ',') && array[{names}] then
        return null;
    end if;
    {refuse if capture.on_truncate == "refuse" else ""}
    {_collecting_block(capture, path)}
    if cardinality(_keys) > 0 then
        {capture.sink or register}
    end if;
    return null;
end"""
