"""Comparing the tables of conversion rules with messages.

A reference is compared by the columns that the message gives for it, and not by the id that they stand for. So a claim
stays true although the row that it refers to arrives after it was read.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.formats.plan import Entity, Field, descendants
from ferryman.formats.records import key_text
from ferryman.formats.scalars import text_of
from ferryman.messages import Incoming
from ferryman.rules.applying import ObjectState
from ferryman.rules.comparing.copies import Claim, Copy, Holding
from ferryman.rules.comparing.images import Expression, Image, TableNode, Texts, as_in_json, equal
from ferryman.rules.converter import Converter, RulesInput
from ferryman.rules.incoming import Row
from ferryman.rules.keys import key_columns, key_values
from ferryman.rules.statements import Statements
from ferryman.rules.writing.query import listed
from ferryman.store.capture.catalog import literal, quoted
from ferryman.store.connection.link import Link


class RulesCopy(Copy):
    """The tables that rules write.

    Args:
        converter: The rules.
        link: The connection, inside a transaction.
    """

    def __init__(self, converter: Converter, link: Link) -> None:
        converter.require_incoming(link)
        self.link, self._converter, self._compiled = link, converter, converter.compiled(link)
        plan = self._compiled.plan
        self._entity, self._branches = plan.root, cache(_branches)
        self.sets, self.ignores_tombstones = plan.root.many, plan.tombstone == "ignore"
        # Rows with another constant in their key, such as another sender's name, are not these rules'.
        ours = _holds(plan.root, _key_constants(plan.root), quoted(plan.root.table.name))
        self.root = live = replace(self._node(plan.root), where=ours or None)
        if flagged := _holds(plan.root, plan.tombstone_values, quoted(plan.root.table.name)):
            live = replace(live, where=f"{ours or 'true'} and not ({flagged})")
        joins: list[str] = []
        key = list(_key_of(plan.root, "t", joins))
        self.source = " ".join([self.root.rows, *joins])
        self.holdings = [Holding(live, " ".join([live.rows, *joins]), key)]

    @property
    def tables(self) -> set[int]:
        parts = (it.entity for it in descendants(self._entity.fields) if it.entity and it.many and it.receives)
        return {it.table.oid for it in (self._entity, *parts)}

    def created_references(self) -> set[int]:
        references = (it.entity for it in descendants(self._entity.fields) if it.entity and not it.many)
        return {it.table.oid for it in references if it.missing == "create"}

    def field_types(self, message: Incoming) -> dict[str, str]:
        return self._compiled.field_types

    def message_keys(self, key: Texts) -> list[str]:
        fields = {}
        with suppress(Reject):  # a value that the rules' map does not have
            for index, (text, (_, owner, leaf)) in enumerate(zip(key, key_columns(self._entity), strict=True)):
                value = as_in_json(text, owner.types[leaf.columns[0]])
                fields[str(index)] = leaf.value.write(value) if leaf.value and leaf.value.write else value
            return [key_text(fields), exact_json.encode(list(fields.values())).decode()]
        return []

    def _claims(self, messages: Sequence[Incoming]) -> list[list[Claim]]:
        root = self._entity
        said = [self._converter.read(self._compiled, RulesInput.of(it), self.link) for it in messages]
        rows = {id(row): row for states in said for it in states for row in (it.key, *(it.rows or ()))}
        self._respell(root, list(rows.values()))
        return [[self._claim(it) for it in states] for states in said]

    def _claim(self, state: ObjectState) -> Claim:
        images = None if state.rows is None else [self._image(self._entity, row) for row in state.rows]
        return Claim(key_values(self._entity, state.key), images)

    def _respell(self, entity: Entity, rows: Sequence[Row]) -> None:
        """Spell references as the rows that they find do, since 'BOB' refers to the row 'Bob' in citext."""
        for field, target in self._branches(entity).values():
            given = [branch for row in rows if (branch := row.branches.get(field))]
            below = [row for part in given for row in part] if field.many else given
            self._respell(target, below)
            loose = [name for name in target.match if not target.types[name].column.has_one_spelling]
            if loose and not field.many and (named := [it for it in below if it.values.keys() >= set(target.match)]):
                found = Statements(target, self.link, None).find(
                    [it.values for it in named], target.match, loose, False
                )
                for index, texts in found.items():
                    named[index].values.update(zip(loose, texts, strict=True))

    def _node(self, entity: Entity) -> TableNode:
        branches = {name: self._node(target) for name, (_, target) in self._branches(entity).items()}
        where = entity.where if entity.many and entity.to else None
        return TableNode(entity.table, entity.types, entity.by, entity.to, where, branches)

    def _image(self, entity: Entity, row: Row, is_reference: bool = False) -> Image:
        """Return a row's image. That of a reference has only its key, because the rules never update such a row."""
        image = Image({name: it for name, it in row.values.items() if not is_reference or name in entity.match})
        for name, (field, target) in self._branches(entity).items():
            given = row.branches.get(field)
            if is_reference and field not in entity.key:
                continue
            if not field.many and field in row.branches:
                image.branches[name] = [] if given is None else [self._image(target, given, is_reference=True)]
            # A row that no `match` finds again is written anew, and so has only the parts that it gives.
            elif field.many and (field in row.branches or (entity.many and not entity.match)):
                image.branches[name] = [self._image(target, it) for it in given or ()]
        return image


def _branches(entity: Entity) -> dict[str, tuple[Field, Entity]]:
    """Return a table's references and parts, each under a name that no other and no column has."""
    found: dict[str, tuple[Field, Entity]] = {}
    for field in entity.members():
        if field.entity and (field.receives or field in entity.key):
            name = field.name
            while name in found or name in entity.types:
                name += " "
            found[name] = (field, field.entity)
    return found


def _key_of(entity: Entity, alias: str, joins: list[str]) -> Iterator[Expression]:
    """Yield the key's values in the order of `key_columns`, and add a join for each reference that leads to one."""
    for field in entity.key:
        if target := field.entity:
            inner = f"_reference_{len(joins)}"
            tests = [
                equal((listed([by], inner), target.types[by]), (listed([own], alias), entity.types[own]))
                for by, own in zip(target.by, field.columns, strict=True)
            ]
            tests.append(_holds(target, _key_constants(target), inner) or "true")
            joins.append(f"join {target.table.sql} {inner} on {' and '.join(tests)}")
            yield from _key_of(target, inner, joins)
        elif not field.is_constant:
            yield listed(field.columns, alias), entity.types[field.columns[0]]


def _key_constants(entity: Entity) -> dict[str, Any]:
    return {it.columns[0]: it.value.constant for it in entity.key if it.value and it.is_constant}


def _holds(entity: Entity, values: Mapping[str, Any], alias: str) -> str:
    """Return SQL for whether a row has these values, which is empty if there are none."""
    tests = []
    for name, value in values.items():
        stored, of = listed([name], alias), entity.types[name]
        if value is None:
            tests.append(f"{stored} is null")
        else:
            given = f"""(select * from json_to_record({literal(text_of({"v": value}))}) as _given (v {of.sql}))"""
            same = f"{stored}::text = {given}::text" if of.kind == "json" else of.column.compare(stored, "=", given)
            tests.append(f"{stored} is not null and {same}")
    return " and ".join(tests)
