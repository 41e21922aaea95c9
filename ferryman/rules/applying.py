"""Writing incoming objects to their tables.

A batch is written table by table, so the number of statements depends on the rules and not on the batch's size.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ferryman.errors import Reject, Wait
from ferryman.formats.plan import Entity, Field, Plan
from ferryman.formats.scalars import shown, text_of
from ferryman.rules.agreement import require_same
from ferryman.rules.incoming import Row
from ferryman.rules.keys import key_columns, key_values
from ferryman.rules.settling import MakeStatements, mark
from ferryman.rules.spellings import Spelling, Writers
from ferryman.rules.statements import Effect, Found, Statements, Values, ranks
from ferryman.rules.writing.query import MESSAGE
from ferryman.store.connection.link import Link

_TRIES = 3


class ObjectState(NamedTuple):
    """What a message says of one object or record set."""

    key: Row
    rows: list[Row] | None
    """The object, or the rows of the set. None is a tombstone."""
    spelling: Spelling | None = None
    """Given if the table holds different keys equal."""
    waits_for_earlier: bool = False
    """It, and the states after it, may refer to rows that the states before it create."""


class _Stored(NamedTuple):
    row: Row
    columns: Values
    """Those that its parts, or the rows that refer to it, point to."""
    new: bool


class _Owner(NamedTuple):
    by: Values
    rows: list[Row]
    new: bool


class Applier:
    """Writes a batch of objects, with their references and parts.

    Args:
        plan: The rules.
        link: The connection, with a transaction open.
        effects: A list in which each row that is written is noted.
        statements: Makes the statements for each table.
    """

    def __init__(
        self, plan: Plan, link: Link, effects: list[Effect] | None = None, statements: MakeStatements = Statements
    ) -> None:
        self._plan, self._link, self._effects, self._statements = plan, link, effects, statements
        self._writers = Writers(plan.root, link)
        self._exact: list[str] = []
        self.superseded: list[ObjectState] = []
        """The messages that changed nothing, because their row now belongs to another spelling of the key."""

    def apply(self, states: Sequence[ObjectState]) -> None:
        """Store the states and carry out the tombstones, keeping the order of those that share a key."""
        root = self._plan.root
        if root.many and any(state.spelling and state.spelling.number is not None for state in states):
            # A Ferryman sends each spelling of a record set's value as a set of its own.
            self._exact = [name for name in root.by if not root.types[name].column.has_one_spelling]
        for batch in self._rounds(states if self._statements is Statements else self._folded(states)):
            if gone := [state for state in batch if state.rows is None]:
                self._apply_tombstones(gone)
            if root.many:
                self._replace_sets([state for state in batch if state.rows is not None])
            elif objects := [state for state in batch if state.rows is not None]:
                self._write_objects(objects)

    def holds(self, key: Row) -> bool:
        """Return whether a stored row has this key."""
        root = self._plan.root
        return bool(self._sql(root).find(self._identify(root, [key]), root.by, (), lock=False))

    def _write_objects(self, states: list[ObjectState]) -> None:
        root, rows = self._plan.root, [state.key for state in states]
        self._resolve(root, rows)
        spelt = {id(state.key): state for state in states if state.spelling}

        def current(found: list[Row]) -> list[Row]:
            return [state.key for state in self._current([spelt[id(row)] for row in found])]

        stored = self._upsert(root, rows, current if spelt else None)
        if spelt and stored:
            written = [spelt[id(each.row)] for each in stored]
            self._writers.record([it.key.values for it in written], [it.spelling for it in written if it.spelling])
        self._write_parts(root, stored)

    def _current(self, states: list[ObjectState]) -> list[ObjectState]:
        """Leave out the messages whose row another spelling of the key has taken over. All are of one kind."""
        spellings = [state.spelling for state in states if state.spelling]
        if not spellings or self._plan.root.many:
            return states
        late = self._writers.superseded([state.key.values for state in states], spellings, states[0].rows is None)
        self.superseded += [states[index] for index in late]
        return [state for index, state in enumerate(states) if index not in late]

    def _rounds(self, states: Sequence[ObjectState]) -> list[list[ObjectState]]:
        """Split the states into rounds in which each key comes at most once, so that a key's states stay in order."""
        seen: Counter[int] = Counter()
        rounds: dict[int, list[ObjectState]] = {}
        first = 0
        for state, rank in zip(states, self._ranks(states), strict=True):
            first = len(rounds) if state.waits_for_earlier else first
            number = max(seen[rank], first)
            rounds.setdefault(number, []).append(state)
            seen[rank] = number + 1
        return list(rounds.values())

    def _folded(self, states: Sequence[ObjectState]) -> Sequence[ObjectState]:
        """Lay each key's later states over its first, because what stops the first may be undone by a later one."""
        flags = self._plan.tombstone == "set"
        if any(it.spelling or it.waits_for_earlier or (flags and it.rows is None) for it in states):
            return states
        last: dict[int, ObjectState] = {}
        for state, rank in zip(states, self._ranks(states), strict=True):
            if earlier := last.get(rank):
                if state.rows and earlier.rows and not self._plan.root.many:
                    state.key.values = earlier.key.values | state.key.values
                    state.key.branches = earlier.key.branches | state.key.branches
                for row in (state.key, *(state.rows or ())):
                    mark(row, earlier.key.values[MESSAGE])
            last[rank] = state
        return list(last.values())

    def _ranks(self, states: Sequence[ObjectState]) -> list[int]:
        """Return a number for each state, the same for those of one key."""
        leaves = list(key_columns(self._plan.root))
        if len(states) < 2 or not leaves:
            return [0] * len(states)
        keys = [key_values(self._plan.root, state.key) for state in states]
        return ranks(self._link, [owner.types[leaf.columns[0]] for _, owner, leaf in leaves], keys)

    def _sql(self, entity: Entity) -> Statements:
        return self._statements(entity, self._link, self._effects, self._exact if entity is self._plan.root else ())

    def _apply_tombstones(self, states: list[ObjectState]) -> None:
        """Delete the rows that tombstones name, or write the columns of `tombstone: set`."""
        plan, root = self._plan, self._plan.root
        if plan.tombstone == "ignore" or not self._identify(root, [state.key for state in states]):
            return
        identified = [state for state in states if state.key.values.keys() >= set(root.by)]
        owners = [_picked(state.key, root.by) for state in self._current(identified)]
        if not owners:
            return
        if root.many:
            self._sql(root).lock_sets(owners)
        if plan.tombstone == "set":
            self._sql(root).update([owner | plan.tombstone_values for owner in owners], root.by)
            return
        if not root.many:
            self._sql(root).find(owners, root.by, (), lock=True)  # before its parts, as a writer does
        self._sql(root).delete(owners, root.by)

    def _identify(self, entity: Entity, keys: list[Row]) -> list[Values]:
        """Return the key columns of each row. A key that refers to a missing row is left out, as it matches nothing."""
        for field in entity.key:
            if target := field.entity:
                self._identify(target, [key.branches[field] for key in keys])
                named = [key for key in keys if key.branches[field].values.keys() >= set(target.match)]
                wanted = [key.branches[field].values for key in named]
                for index, found in self._sql(target).find(wanted, target.match, target.by, lock=False).items():
                    named[index].values.update(zip(field.columns, found, strict=True))
        names = entity.match if entity.to else entity.by
        return [_picked(key, names) for key in keys if key.values.keys() >= set(names)]

    def _replace_sets(self, states: list[ObjectState]) -> None:
        """Replace the stored rows of each record set with those of its message."""
        root = self._plan.root
        emptied = self._identify(root, [state.key for state in states if not state.rows]) if states else []
        owners = [_Owner(by, [], False) for by in emptied]
        self._resolve(root, [row for state in states for row in state.rows or ()])
        for key, rows, *_ in states:
            if rows:
                by = _picked(key, root.by)
                for name, value in by.items():
                    if stray := [row.values[name] for row in rows if row.values.get(name, value) != value]:
                        raise Reject(
                            f"the rows of a set must share {name}, but have {shown(value)} and {shown(stray[0])}"
                        )
                owners.append(_Owner(by, rows, False))
        if owners:
            self._sql(root).lock_sets([owner.by for owner in owners])
            self._replace(root, owners)

    def _resolve(self, entity: Entity, rows: Sequence[Row], fields: Sequence[Field] | None = None) -> None:
        """Turn the references of these rows into columns."""
        for field in entity.members() if fields is None else fields:
            if field.entity is None or field.many:
                continue
            referring = []
            for row in rows:
                if row.branches.get(field) is not None:
                    referring.append(row)
                elif field in row.branches:
                    # A column that is shared with another field, such as a tenant's, keeps its value.
                    loose = [name for name in field.columns if entity.table.column(name).nullable] or field.columns
                    row.values = dict.fromkeys(loose) | row.values
            if referring:
                targets = self._targets(field, field.entity, [row.branches.pop(field) for row in referring])
                for row, found in zip(referring, targets, strict=True):
                    if self._plan.strict:
                        require_same(entity, row.values, dict(zip(field.columns, found, strict=True)), field.label)
                    row.values.update(zip(field.columns, found, strict=True))

    def _targets(self, field: Field, entity: Entity, rows: list[Row]) -> list[Found]:
        """Return the columns of each row that a reference names. A missing row is dealt with as `missing` says."""
        self._resolve(entity, rows, entity.key)
        keys = [repr([row.values[name] for name in entity.match]) for row in rows]
        pending = dict(reversed(list(zip(keys, rows, strict=True))))
        found: dict[str, Found] = {}
        sql, wanted = self._sql(entity), [*entity.by, *_pointed_to(entity)]
        for _ in range(_TRIES):
            order = list(pending)
            for index, texts in sql.find([pending[k].values for k in order], entity.match, entity.by, False).items():
                found[order[index]] = texts
                del pending[order[index]]
            if pending and entity.missing != "create":
                row = pending[next(key for key in keys if key in pending)]
                wait = Wait(_spelt(entity), {name: row.values[name] for name in entity.match}, entity.timeout)
                raise wait if entity.missing == "wait" else Reject(f"{field.name}: {wait}")
            if pending:
                order, absent = list(pending), list(pending.values())
                self._resolve(entity, absent)
                made = sql.create(_with_defaults(entity, absent), entity.match, wanted)
                self._write_parts(entity, [_stored(absent[index], wanted, made[index], True) for index in made])
                for index, texts in made.items():
                    found[order[index]] = texts[: len(entity.by)]
                    del pending[order[index]]
            if not pending:
                return [found[key] for key in keys]
        raise _elusive(entity)

    def _upsert(
        self, entity: Entity, rows: list[Row], current: Callable[[list[Row]], list[Row]] | None = None
    ) -> list[_Stored]:
        """Update the rows that exist, or those of them that `current` keeps, and insert the others.

        It does not use `on conflict do update`, which wants every required column even for a row that exists.
        """
        sql, wanted = self._sql(entity), _pointed_to(entity)
        key = (*entity.by, *entity.match) if entity.many else entity.match
        stored: list[_Stored] = []
        for _ in range(_TRIES):
            if found := sql.find([row.values for row in rows], key, wanted, lock=True):
                columns, existing = {id(rows[i]): texts for i, texts in found.items()}, [rows[i] for i in found]
                existing = current(existing) if current else existing
                sql.update([row.values for row in existing], key)
                stored += (_stored(row, wanted, columns[id(row)], False) for row in existing)
                rows = [row for index, row in enumerate(rows) if index not in found]
            if rows and entity.many:
                return stored + self._append(entity, rows)
            if rows:
                made = sql.create(_with_defaults(entity, rows), key, wanted)
                stored += (_stored(rows[index], wanted, texts, True) for index, texts in made.items())
                rows = [row for index, row in enumerate(rows) if index not in made]
            if not rows:
                return stored
        raise _elusive(entity)

    def _append(self, entity: Entity, rows: list[Row]) -> list[_Stored]:
        wanted = _pointed_to(entity)
        made = self._sql(entity).append(_with_defaults(entity, rows), wanted) if rows else []
        return [_stored(row, wanted, texts, True) for row, texts in zip(rows, made, strict=True)] if wanted else []

    def _write_parts(self, entity: Entity, parents: list[_Stored]) -> None:
        """Replace the parts of the rows that have just been stored."""
        replaced = entity.many and not entity.match
        for field in entity.members():
            if (part := field.entity) and part.many and field.receives:
                owners = []
                for row, columns, new in parents:
                    if field in row.branches or replaced:
                        # The row may have been read before its update, which can change what the part points to.
                        by = {own: row.values.get(to, columns[to]) for own, to in zip(part.by, part.to, strict=True)}
                        owners.append(_Owner(_picked(row, ()) | by, row.branches.get(field, []), new))
                if owners:
                    self._replace(part, owners)

    def _replace(self, entity: Entity, owners: list[_Owner]) -> None:
        """Make the stored rows of each owner equal to the given ones. An owner that is unchanged is not written."""
        sql = self._sql(entity)
        rows = [row for owner in owners for row in owner.rows]
        self._resolve(entity, rows)
        for owner in owners:
            for row in owner.rows:
                if self._plan.strict and entity.to:
                    require_same(entity, row.values, owner.by, "its parent")
                row.values.update(owner.by)
        old = [owner for owner in owners if not owner.new]
        if entity.match:
            for owner in owners:
                _refuse_twins(entity, owner.rows)
            if old:
                sql.delete([owner.by for owner in old], entity.by, [row.values for row in rows])
            self._write_parts(entity, self._upsert(entity, rows) if rows else [])
            return
        given, wanted = [row for owner in old for row in owner.rows], _pointed_to(entity)
        names = [name for each in entity.members() if each.receives for name in each.columns]
        same = sql.unchanged(_with_defaults(entity, given), names, wanted) if given else {}
        kept = {id(given[index]) for index in same}
        if changed := [owner.by for owner in old if not owner.rows or id(owner.rows[0]) not in kept]:
            sql.delete(changed, entity.by)
        stored = self._append(entity, [row for row in rows if id(row) not in kept] if kept else rows)
        if wanted:
            self._write_parts(entity, stored + [_stored(given[i], wanted, texts, False) for i, texts in same.items()])


def _picked(row: Row, names: Sequence[str]) -> Values:
    """Return these columns of a row, with the note of its message if it has one."""
    return {name: row.values[name] for name in (*names, MESSAGE) if name in row.values}


def _pointed_to(entity: Entity) -> list[str]:
    """Return the columns of a table that its parts point to."""
    parts = (each.entity for each in entity.members() if each.entity and each.many and each.receives)
    return list(dict.fromkeys(name for part in parts for name in part.to))


def _stored(row: Row, wanted: Sequence[str], texts: Found, new: bool) -> _Stored:
    return _Stored(row, dict(zip(wanted, texts, strict=True)), new)


def _with_defaults(entity: Entity, rows: Sequence[Row]) -> list[Values]:
    defaults: dict[str, Any] = {
        each.columns[0]: each.value.default
        for each in entity.members()
        if each.value and each.value.default is not None and each.receives
    }
    return [defaults | row.values for row in rows] if defaults else [row.values for row in rows]


def _refuse_twins(entity: Entity, rows: list[Row]) -> None:
    """Raise `Reject` if two rows of one part have the same `match` values."""
    given = ([row.values[name] for name in entity.match] for row in rows)
    hashable = (tuple(text_of(it) if isinstance(it, dict | list) else it for it in key) for key in given)
    for key, count in Counter(hashable).items():
        if count > 1:
            values = ", ".join(f"{name} = {shown(value)}" for name, value in zip(entity.match, key, strict=True))
            raise Reject(f'{count} rows for "{entity.table.name}" have {values}')


def _spelt(entity: Entity) -> str:
    table = entity.table
    return table.name if table.schema == "public" else f"{table.schema}.{table.name}"


def _elusive(entity: Entity) -> Reject:
    return Reject(
        f'a row of "{entity.table.name}" can be neither found nor created by ({", ".join(entity.match)}); '
        "a trigger, a row policy or a narrower unique index may be in the way"
    )
