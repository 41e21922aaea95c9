"""Splitting the rows of a message that holds many objects, under `each`, into one state for each object."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ferryman.errors import Reject
from ferryman.formats.plan import Entity
from ferryman.formats.scalars import shown
from ferryman.rules.applying import ObjectState
from ferryman.rules.incoming import Row
from ferryman.rules.keys import key_columns, key_values


def states_of(root: Entity, rows: Sequence[Row]) -> list[ObjectState]:
    """Return a state for each key among the rows. The rows of a record set that share a key make one set.

    Raises `Reject` if two objects have one key and differ, since one would overwrite the other.
    """
    by_key: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        values = key_values(root, row)
        group = by_key.setdefault(_hashable(values), [])
        if root.many or not group:
            group.append(row)
        elif row != group[0]:
            pairs = zip(key_columns(root), values, strict=True)
            key = ", ".join(f"{leaf.label} = {shown(value)}" for (*_, leaf), value in pairs)
            raise Reject(f"two different objects in the message have {key}; match: must tell them apart")
    states = [ObjectState(group[0], group) for group in by_key.values()]
    return states if root.many else _parents_first(root, states)


def _parents_first(root: Entity, states: list[ObjectState]) -> list[ObjectState]:
    """Order objects so that each follows those of the same message that it refers to, as a category does its parent."""
    parents: dict[int, set[int]] = {index: set() for index in range(len(states))}
    for field in root.members():
        if (target := field.entity) and not field.many and target.table.oid == root.table.oid:
            places = {_matched(target, state.key): index for index, state in enumerate(states)}
            for index, state in enumerate(states):
                if (parent := state.key.branches.get(field)) and (key := _matched(target, parent)) in places:
                    parents[index].add(places[key])
    if not any(parents.values()):
        return states
    sorter, ordered = TopologicalSorter(parents), []
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorted(sorter.get_ready()):
        ordered += [states[index]._replace(waits_for_earlier=index == ready[0]) for index in ready]
        sorter.done(*ready)
        for index in ready:
            del parents[index]
    # Objects that refer to each other in a circle can be stored if they exist already, or with missing: create.
    return ordered + [states[index]._replace(waits_for_earlier=not place) for place, index in enumerate(parents)]


def _matched(entity: Entity, row: Row) -> tuple[object, ...]:
    return _hashable(row.values.get(name) for name in entity.match)


def _hashable(values: Iterable[Any]) -> tuple[object, ...]:
    return tuple(repr(each) if isinstance(each, dict | list) else each for each in values)
