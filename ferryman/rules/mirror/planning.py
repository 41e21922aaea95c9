"""From the states of a batch to the changes of each table."""

from collections.abc import Hashable, Iterable, Sequence

from ferryman.errors import Reject
from ferryman.rules.mirror import keys
from ferryman.rules.mirror.bodies import Fields, spelling
from ferryman.rules.mirror.parts import PartTable
from ferryman.rules.mirror.states import State, TopicReader
from ferryman.rules.writing.changes import ChangeSql, Rows, TableChange
from ferryman.rules.writing.query import MESSAGE, Query, listed
from ferryman.rules.writing.tables import Target
from ferryman.store.connection.link import Link


def last_states(read: Iterable[tuple[TopicReader, Sequence[State]]]) -> dict[TopicReader, list[State]]:
    """Fold the states of each key into one, which keeps the first one's message. The others wait behind that one.

    A body may leave out what has not changed, so a later one is laid over an earlier one.
    """
    last: dict[Hashable, dict[Hashable, tuple[TopicReader, State]]] = {}
    for reader, states in read:
        of_table = last.setdefault((reader.target.root, reader.key_names), {})
        for state in states:
            if known := of_table.get(state.identity):
                earlier = known[1]
                state.message = earlier.message
                if earlier.row is not None and state.row is not None:
                    state.row = earlier.row | state.row
                    state.parts = (earlier.parts or {}) | (state.parts or {}) if known[0] is reader else state.parts
            of_table[state.identity] = (reader, state)
    folded: dict[TopicReader, list[State]] = {}
    for of_table in last.values():
        for reader, state in of_table.values():
            folded.setdefault(reader, []).append(state)
    return folded


class MirrorPlan:
    """The changes that some states amount to. Each key must have only one state.

    Args:
        link: The connection, on which it only reads.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._changes: dict[Hashable, TableChange] = {}

    @property
    def changes(self) -> list[TableChange]:
        return [it for it in self._changes.values() if it.rows or it.owners.values]

    def add(self, reader: TopicReader, states: Sequence[State]) -> None:
        """Add the states of one topic."""
        target, key, flag = reader.target, reader.key_names, reader.flag
        alive: Fields = {flag: False if target.types[flag].kind == "boolean" else None} if flag else {}
        if reader.sets:
            for it in states:
                rows = [alive | row for row in it.rows or ()] if flag else it.rows or []
                self._replace(target, reader.row_key, _picked(it.owner, key), rows, it.message.id, flag, exact=True)
            return
        change = self._change(target, key, key, False, True, flag)
        for it in states:
            if (row := it.row) is None:
                change.owners.add(it.owner, it.message.id)
            else:
                _add_row(change, row if row is it.owner and not flag else alive | it.owner | row, it.message.id)
        if any(it.row is None or it.parts for it in states):
            for field, part in reader.parts().items():
                # A document that is only flagged as deleted keeps its parts.
                chosen = [it for it in states if field in (it.parts or ()) or (it.row is None and not flag)]
                self._add_part(change, field, part, chosen)

    def has_shared_rows(self) -> bool:
        """Return whether two messages give one row, as they do while a line moves from one document to another."""
        shared = False
        for change in self._changes.values():
            if change.sets and change.key and change.rows:
                values = [row for rows in change.rows.values() for row in rows.values]
                messages = [message for rows in change.rows.values() for message in rows.messages]
                found = keys.identities(change.target, change.key, values, self._link)
                known = [pair for pair in zip(found, messages, strict=True) if pair[0] is not None]
                if len(set(known)) < len(known):
                    raise Reject(f'two of its rows for "{change.target.name}" have one ({", ".join(change.key)})')
                shared |= len({identity for identity, _ in known}) < len(known)
        return shared

    def _add_part(self, root: TableChange, field: str, part: PartTable, states: Sequence[State]) -> None:
        target = part.columns.target
        stored = {} if set(part.to) <= set(root.key) or not states else self._stored(root, part.to, states)
        for it in states:
            before = stored.get(it.message.id, {})
            parent, owners = before | it.owner | (it.row or {}), [before] if before else []
            if parent.keys() >= set(part.to):
                owners = [parent] + [old for old in owners if any(old[n] != spelling(parent[n]) for n in part.to)]
            elif it.row is not None:
                raise Reject(f'the rows of "{field}" point at ({", ".join(part.to)}), which the body does not give')
            for index, values in enumerate(owners):
                owner = {by: values[to] for by, to in zip(part.by, part.to, strict=True)}
                rows = (it.parts or {}).get(field, []) if index == 0 else []
                self._replace(target, target.relation.primary_key, owner, rows, it.message.id, None, exact=False)

    def _stored(self, root: TableChange, names: Sequence[str], states: Sequence[State]) -> dict[int, Fields]:
        """Return by message the text of these columns in its stored row."""
        owners = Rows([it.owner for it in states], [it.message.id for it in states])
        it = ChangeSql(TableChange(root.target, root.key, root.key, owners=owners), query := Query())
        texts = ", ".join(f"{listed([name], 't')}::text" for name in names)
        found = query.rows(self._link, f"select {MESSAGE}, {texts} from {it.owners} o join {it.table} on {it.owned}")
        return {message: dict(zip(names, values, strict=True)) for message, *values in found}

    def _replace(
        self,
        target: Target,
        key: tuple[str, ...],
        owner: Fields,
        rows: Sequence[Fields],
        message: int,
        flag: str | None,
        *,
        exact: bool,
    ) -> None:
        """Make these all the rows of their owner. If they do not give a key, they are all written anew."""
        for name, value in owner.items():
            if target.types[name].column.has_one_spelling:
                spelt = {spelling(row[name]) for row in rows if name in row}
                both = [{name: each} for each in {*spelt, spelling(value)}]
                if len(both) > 1 and len(set(keys.identities(target, [name], both, self._link))) > 1:
                    raise Reject(f'its rows for "{target.name}" must all have {name} = {spelling(value)}')
        rows = [owner | row for row in rows]
        if not all(row.keys() >= set(key) for row in rows) or not key:
            key, flag = (), None if rows else flag
        change = self._change(target, key, tuple(owner), True, exact, flag)
        change.owners.add(owner, message)
        for row in rows:
            _add_row(change, row, message)

    def _change(
        self, target: Target, key: tuple[str, ...], by: tuple[str, ...], sets: bool, exact: bool, flag: str | None
    ) -> TableChange:
        kind = (target.relation.oid, key, by, sets, exact, flag)
        return self._changes.get(kind) or self._changes.setdefault(
            kind, TableChange(target, key, by, sets, exact, flag)
        )


def _picked(row: Fields, names: Sequence[str]) -> Fields:
    return {name: row[name] for name in names}


def _add_row(change: TableChange, row: Fields, message: int) -> None:
    columns = tuple(row)
    (change.rows.get(columns) or change.rows.setdefault(columns, Rows())).add(row, message)
