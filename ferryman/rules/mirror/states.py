"""Reading one topic's messages as the states of rows, documents or record sets."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from ferryman.config.sources import names
from ferryman.errors import Blocked, FerrymanError, Reject, SomeBlocked
from ferryman.formats.scalars import shown
from ferryman.messages import Incoming
from ferryman.rules.mirror import bodies, keys
from ferryman.rules.mirror.bodies import Fields
from ferryman.rules.mirror.columns import ColumnMap, FieldMatch
from ferryman.rules.mirror.declaration import Mirror
from ferryman.rules.mirror.keys import KeyColumns
from ferryman.rules.mirror.parts import PartTable, part_for
from ferryman.rules.spellings import registration_number
from ferryman.rules.writing.tables import Target, target_named
from ferryman.store.capture.catalog import quoted
from ferryman.store.connection.link import Link
from ferryman.store.messages import mirror_layouts
from ferryman.store.messages.mirror_layouts import Layout

_EXAMPLES = 200


class State(msgspec.Struct, gc=False):
    """What one message says.

    Attributes:
        message: The message.
        row: Its row by column, unless it is a record set or a tombstone.
        rows: The rows of its record set.
        parts: By field, the rows of the parts that it gives.
        owner: Has the values of the key's columns.
        identity: Equal for the states of one key.
        is_named: Whether the message's key is that of its row, as it must be for a tombstone to find the row.
    """

    message: Incoming
    row: Fields | None = None
    rows: list[Fields] | None = None
    parts: dict[str, list[Fields]] | None = None
    owner: Fields = {}
    identity: Hashable = None
    is_named: bool = True


class TopicReader:
    """Reads a topic's messages for one mirror. It raises `Blocked` if the table does not fit the mirror's options.

    Args:
        mirror: The mirror.
        topic: The topic.
        link: The connection, inside a transaction.
    """

    def __init__(self, mirror: Mirror, topic: str, link: Link) -> None:
        self.mirror, self._topic, self._link = mirror, topic, link
        name = mirror.table_for(topic)
        if (target := target_named(name, link)) is None:
            raise Blocked(f'table "{name}" does not exist', fix="create it, or name another with Mirror(table=)")
        self.target: Target = target
        self.columns = ColumnMap(mirror, target)
        self.row_key = self._option("key") or target.relation.primary_key
        """The columns that tell the table's rows apart."""
        if mirror.key and not any(set(each) <= set(self.row_key) for each in target.relation.unique):
            # One message would overwrite or delete all the rows that share its key.
            cause = f'table "{target.name}" has no unique index on ({", ".join(self.row_key)})'
            raise Blocked(cause, fix="create one, or correct key=")
        self._by = self._option("by")
        self.flag = next(iter(self._option("deleted")), None)
        if self.flag and target.types[self.flag].kind not in ("boolean", "timestamp", "instant", "date"):
            raise Blocked(f'the column "{self.flag}" cannot mark a deletion', fix="make it a boolean or a timestamp")
        self._layout = mirror_layouts.read(target.sql, topic, link)
        self._parts: dict[str, PartTable | None] = {}
        self._unknown: dict[tuple[ColumnMap, str], list[tuple[int, Any]]] = defaultdict(list)
        self._blocked: dict[int, Blocked] = {}

    @property
    def sets(self) -> bool:
        """Whether the messages are record sets."""
        return bool(self._by) or self._layout.sets

    @property
    def key(self) -> KeyColumns:
        """The columns that a message's key gives."""
        chosen = self._by or (() if self.sets or not self.mirror.key else self.row_key)
        usual = () if self.sets else self.row_key
        return tuple((name,) for name in chosen) or self._learned_key or tuple((name,) for name in usual)

    @property
    def key_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.key for name in each))

    def parts(self) -> dict[str, PartTable]:
        """Return the parts that a document of this topic may have, by field."""
        fields = [it for it in (*self.mirror.parts, *self._layout.parts) if it not in names(self.mirror.exclude)]
        return {field: part for field in fields if not self.columns.column(field) and (part := self._part(field))}

    def read(self, messages: Sequence[Incoming]) -> list[State]:
        """Return the messages' states, in order. It raises `Reject`, or `SomeBlocked` for those that must wait."""
        states = []
        for message in messages:
            try:
                states.append(State(message) if message.body is None else self._state(message))
            except Blocked as blocked:
                self._blocked[message.id] = blocked
        for (columns, field), found in self._unknown.items():
            wait = columns.missing(field, [value for _, value in found[:_EXAMPLES]], self._link)
            self._blocked |= {number: wait for number, _ in found if number not in self._blocked}
        if self._blocked:
            raise SomeBlocked(self._blocked)
        if all(state.message.body is None for state in states) and self._has_nothing_to_delete():
            return []
        self._learn_parts(states)
        self._learn_sets(states)
        if strangers := self._identify(states):
            self._learn_key(strangers)
            self._refuse_strangers(self._identify(states))
        return states

    @property
    def _learned_key(self) -> KeyColumns:
        known = self._layout.key
        return known if all(name in self.target.types for each in known for name in each) else ()

    def _option(self, option: str) -> tuple[str, ...]:
        try:
            return tuple(self.target.relation.column(name).name for name in names(getattr(self.mirror, option)))
        except FerrymanError as error:
            cause, _, hint = str(error).partition("; ")
            raise Blocked(cause, fix=f"correct {option}= of the Mirror{hint and f' ({hint})'}") from None

    def _state(self, message: Incoming) -> State:
        document = bodies.parse(message.body, lambda field: self.columns.column(field) is not None)
        if isinstance(document, list):
            return State(message, rows=[self._row(self.columns, it, message) for it in document])
        match, row = self.columns.read(document)
        return State(message, row, parts=self._parts_in(document, match, message) if match.others else None)

    def _row(self, columns: ColumnMap, document: Fields, message: Incoming) -> Fields:
        match, row = columns.read(document)
        for field in match.others:
            self._note_unknown(columns, field, document[field], message)
        return row

    def _parts_in(self, document: Fields, match: FieldMatch, message: Incoming) -> dict[str, list[Fields]]:
        found = {}
        for field in match.others:
            value, known = document[field], field in self._layout.parts or field in self.mirror.parts
            rows = bodies.rows_in(value)
            # A null is a part with no rows only where the field is known to be a part.
            part = self._part(field) if rows or (rows == [] and (known or bodies.spelling(value) is not None)) else None
            if part is None:
                self._note_unknown(self.columns, field, value, message)
            else:
                found[field] = [self._row(part.columns, it, message) for it in rows or ()]
        return found

    def _part(self, field: str) -> PartTable | None:
        if field not in self._parts:
            self._parts[field] = part_for(self.mirror, self.columns, field, self._link)
        return self._parts[field]

    def _note_unknown(self, columns: ColumnMap, field: str, value: Any, message: Incoming) -> None:
        if self.mirror.unknown_fields != "ignore":
            self._unknown[columns, field].append((message.id, value))

    def _has_nothing_to_delete(self) -> bool:
        """Look at the table before the layout, which another worker commits together with the first rows."""
        if self._layout != Layout():
            return False
        if not self._link.value(f"select exists (select from {self.target.sql})"):
            return True
        self._layout = mirror_layouts.read(self.target.sql, self._topic, self._link)
        return False

    def _lock_layout(self) -> None:
        self._layout = mirror_layouts.lock(self.target.sql, self._topic, self._link)

    def _remember(self, **changes: Any) -> None:
        self._layout = replace(self._layout, **changes)
        mirror_layouts.write(self.target.sql, self._topic, self._layout, self._link)

    def _learn_parts(self, states: Sequence[State]) -> None:
        if self._parts and (new := {field for it in states for field in it.parts or ()} - set(self._layout.parts)):
            self._lock_layout()
            self._remember(parts=tuple(sorted(new.union(self._layout.parts))))

    def _learn_sets(self, states: Sequence[State]) -> None:
        """Find the columns that a set's rows share with its key, unless they are given or already certain."""
        sets = [it for it in states if it.rows is not None]
        if self._by or (self.sets and self.key and all(len(each) == 1 for each in self.key)):
            return
        if sets:
            self._lock_layout()
            known = self._learned_key if self._layout.sets else ()
            for state in sets:
                if state.rows and isinstance(state.message.key, str):
                    seen = self._without_unique(keys.holding(state.message.key, state.rows))
                    known = keys.narrowed(known or seen, seen) or known
            self._remember(sets=True, key=known)
        if self.sets and (not self.key or self._is_ambiguous()):
            cause = f'the messages do not show which columns the rows of a record set of "{self.target.name}" share'
            wait = Blocked(cause, fix="name them with Mirror(by=)")
            raise SomeBlocked({it.message.id: wait for it in states})

    def _without_unique(self, key: KeyColumns) -> KeyColumns:
        """Rows do not share a unique column, so it holds the key only by chance, unless nothing else does."""
        return tuple(tuple(n for n in each if (n,) not in self.target.relation.unique) or each for each in key)

    def _is_ambiguous(self) -> bool:
        """Whether it matters which of the possible columns is meant. It does once they differ in a stored row."""
        pairs = [(each[0], name) for each in self.key for name in each[1:]]
        differ = " or ".join(f"{quoted(one)}::text is distinct from {quoted(other)}::text" for one, other in pairs)
        return bool(pairs and self._link.value(f"select exists (select from {self.target.sql} where {differ})"))

    def _learn_key(self, strangers: Sequence[State]) -> None:
        """Find the columns by which a Ferryman producer keys its messages, if they are not the expected ones."""
        if self._by or (self.mirror.key and not self.sets):
            return
        found: KeyColumns = ()
        for it in strangers:
            message, rows = it.message, it.rows or [it.row or {}]
            is_ours = registration_number(message.message_id) is not None or message.key_fields
            if is_ours and isinstance(message.key, str):
                seen = keys.holding(message.key, rows)
                found = keys.narrowed(found or seen, seen) or found
        unique = {name for each in self.target.relation.unique for name in each} if not self.sets else set()
        found = tuple(tuple(name for name in each if name in unique) or each for each in found)
        if found and all(len(each) == 1 for each in found):
            self._lock_layout()
            self._remember(key=found)

    def _identify(self, states: Sequence[State]) -> list[State]:
        """Give each state its owner and identity. Returns those whose message has a key that is not their row's."""
        key, columns = self.key, self.key_names
        if not key:
            return list(states)
        sets, single, doubtful = self.sets, columns[0] if len(columns) == 1 else None, []
        for state in states:
            message, row = state.message, state.row
            if (state.rows is None) == sets and message.body is not None:
                raise Reject(f"the body must be {'an array, as a record set is' if sets else 'an object'}")
            row = state.rows[0] if state.rows else row
            if row is not None and single in row and bodies.spelling(row[single]) == message.key:
                state.owner, state.is_named = row, True
                continue
            named = keys.named_by(message, key, self.columns)
            if row is not None and row.keys() >= set(columns):
                state.owner, state.is_named = row, False
                doubtful += [(state, named)] if message.key is not None else []
            elif named is None:
                source = "its key" if row is None else "its body or its key"
                raise Reject(f"{source} must give ({', '.join(columns)}), but the key is {shown(_text(message.key))}")
            else:
                state.owner = named
        found = keys.identities(self.target, columns, [it.owner for it in states], self._link)
        for state, identity in zip(states, found, strict=True):
            state.identity = identity
            if identity is None:
                values = ", ".join(f"{name} = {shown(bodies.value_of(state.owner[name]))}" for name in columns)
                raise Reject(f'no row of "{self.target.name}" can have the key {values}')
        readable = [(state, named) for state, named in doubtful if named is not None]
        found = keys.identities(self.target, columns, [named for _, named in readable], self._link)
        for (state, _), identity in zip(readable, found, strict=True):
            state.is_named = identity == state.identity
        return [state for state, _ in doubtful if not state.is_named]

    def _refuse_strangers(self, strangers: Sequence[State]) -> None:
        """Hold back the messages whose key names another row, because a tombstone would delete that one."""
        if not self.key:
            wait = Blocked(f'table "{self.target.name}" has no primary key', fix="add one, or give the Mirror key=")
            raise SomeBlocked({it.message.id: wait for it in strangers})
        if self.mirror.key and not self.sets:
            return
        columns, misleading = self.key_names, []
        for it in strangers:
            named = keys.named_by(it.message, self.key, self.columns)
            if named and keys.identities(self.target, columns, [named], self._link) != [None]:
                misleading.append(it.message.id)
        if misleading:
            cause = f'a message\'s key is not the ({", ".join(columns)}) of its rows in "{self.target.name}"'
            wait = Blocked(cause, fix=f"name the key's columns with Mirror({'by' if self.sets else 'key'}=)")
            raise SomeBlocked(dict.fromkeys(misleading, wait))


def _text(key: str | bytes | None) -> str | None:
    return key.decode(errors="backslashreplace") if isinstance(key, bytes) else key
