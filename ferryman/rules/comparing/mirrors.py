"""Comparing a mirror's tables with messages."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from ferryman import exact_json
from ferryman.formats.records import key_text
from ferryman.messages import Incoming
from ferryman.rules.comparing.copies import Claim, Copy, Holding
from ferryman.rules.comparing.images import Image, TableNode, Texts, as_in_json
from ferryman.rules.mirror.bodies import Fields
from ferryman.rules.mirror.declaration import Mirror
from ferryman.rules.mirror.states import State, TopicReader
from ferryman.rules.writing.changes import is_live
from ferryman.store.capture.catalog import quoted
from ferryman.store.connection.link import Link
from ferryman.store.messages.mirror_layouts import Layout


class _TrialReader(TopicReader):
    """Keeps what it learns of a topic to itself, because old messages must not teach the live mirror an old key."""

    def __init__(self, mirror: Mirror, topic: str, link: Link, learned: Layout | None) -> None:
        super().__init__(mirror, topic, link)
        self.learned, self._layout = learned, learned or self._layout

    def _has_nothing_to_delete(self) -> bool:
        return False  # a tombstone still ends the states before it

    def _lock_layout(self) -> None:
        """No other worker sees this layout, so there is nothing to lock."""

    def _remember(self, **changes: Any) -> None:
        self.learned = self._layout = msgspec.structs.replace(self._layout, **changes)


class MirrorCopy(Copy):
    """The tables that a mirror writes for one topic. It raises `Blocked` if they do not fit the mirror's options.

    Args:
        mirror: The mirror.
        topic: The topic.
        link: The connection, inside a transaction.
        learned: What an earlier copy has learned from the topic. By default it is what the mirror has.
    """

    def __init__(self, mirror: Mirror, topic: str, link: Link, learned: Layout | None) -> None:
        self.link, self._reader = link, _TrialReader(mirror, topic, link, learned)
        self._describe()

    @property
    def learned(self) -> Layout | None:
        """What the messages have shown that the mirror does not know, if anything."""
        return self._reader.learned

    @property
    def tables(self) -> set[int]:
        return {it.table.oid for it in (self.root, *self.root.branches.values())}

    def field_types(self, message: Incoming) -> dict[str, str]:
        return self._reader.columns.field_types()

    def message_keys(self, key: Texts) -> list[str]:
        by_column = dict(zip(self._reader.key_names, key, strict=True))
        fields = {each[0]: as_in_json(by_column[each[0]], self.root.types[each[0]]) for each in self._reader.key}
        return [key_text(fields), exact_json.encode(fields).decode()]

    def _claims(self, messages: Sequence[Incoming]) -> list[list[Claim]]:
        states = self._reader.read(messages)
        self._describe()
        key, flag = self._reader.key_names, self._reader.flag
        alive: Fields = {flag: False if self.root.types[flag].kind == "boolean" else None} if flag else {}
        return [[Claim([it.owner[name] for name in key], _images(it, alive))] for it in states]

    def _describe(self) -> None:
        reader, target = self._reader, self._reader.target
        parts = {
            field: TableNode(it.columns.target.relation, it.columns.target.types, it.by, it.to)
            for field, it in reader.parts().items()
        }
        whole = TableNode(target.relation, target.types, branches=parts)
        live = replace(whole, where=reader.flag and is_live(target, reader.flag, quoted(target.name)))
        self.sets = reader.sets
        self.root = live if self.sets else whole
        self.source = self.root.rows
        self.holdings = [Holding(live, live.rows, live.columns(reader.key_names))]
        # Where no foreign key is in force, a part's rows can outlive their document.
        for part in () if reader.flag else parts.values():
            if set(part.to) == set(reader.key_names):
                by = [part.by[part.to.index(name)] for name in reader.key_names]
                self.holdings.append(Holding(part, part.rows, part.columns(by)))


def _images(state: State, alive: Fields) -> list[Image] | None:
    if state.row is None:
        return None if state.rows is None else [Image(row) for row in state.rows]
    parts = {field: [Image(row) for row in rows] for field, rows in (state.parts or {}).items()}
    return [Image(alive | state.row, parts)]
