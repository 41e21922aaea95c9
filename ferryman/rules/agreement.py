"""Refusing a message that says two things of one column, or that contradicts a constant."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ferryman.errors import Reject
from ferryman.formats.plan import Entity, Field, Misfit
from ferryman.formats.scalars import is_same, reader, shown, text_of


def shared_columns(entity: Entity) -> dict[str, list[Field]]:
    """Return the columns that several plain fields store, with those fields."""
    found: dict[str, list[Field]] = {}
    for each in entity.members():
        if each.value and each.columns and each.receives:
            found.setdefault(each.columns[0], []).append(each)
    return {column: fields for column, fields in found.items() if len(fields) > 1}


def agreed(column: str, given: dict[Field, Any]) -> Any:
    """Return the value on which the fields of one column agree, or raise `Misfit`.

    A field that has a coarser format agrees with the value that it would be sent for, as a year does with its date.
    """
    for value in given.values():
        if all(value == other or _is_sent_as(field, value, other) for field, other in given.items()):
            return value
    said = " and ".join(f"{shown(value)} in {field.label} ({field.location})" for field, value in given.items())
    raise Misfit(f'the fields of the column "{column}" disagree: {said}')


def _is_sent_as(field: Field, stored: Any, received: Any) -> bool:
    value = field.value
    assert value and value.read
    stored = value.default if stored is None else stored
    if stored is not None and value.write and value.constant is None:
        with suppress(Misfit):
            stored = None if (sent := value.write(stored)) is None else value.read(sent)
    return bool(stored == received)


def require_same(entity: Entity, given: Mapping[str, Any], linked: Mapping[str, Any], source: str) -> None:
    """Raise `Reject` if a field gives a column another value than a reference or the row's parent does.

    Args:
        entity: The row's table.
        given: The columns that the row has so far.
        linked: The columns that link it, mostly as PostgreSQL spells them.
        source: What the error calls the link.
    """
    for column in given.keys() & linked.keys() & entity.types.keys():
        of, ours, theirs = entity.types[column], given[column], linked[column]
        if ours is None or theirs is None or ours == theirs:
            continue
        if of.column.base.name in ("uuid", "citext", "bpchar"):
            ours, theirs = (re.sub(r"[-{} ]", "", text_of(it)).casefold() for it in (ours, theirs))
        elif of.kind in ("integer", "decimal") or (of.kind == "text" and of.column.has_one_spelling):
            ours, theirs = map(reader(of), (ours, theirs))
        else:
            continue  # only PostgreSQL can tell whether two spellings of this type are one value
        if ours != theirs:
            raise Reject(
                f'"{entity.table.name}" has {column} = {shown(given[column])} in the message, '
                f"but {source} gives {shown(linked[column])}"
            )


def constant_check(field: Field) -> Callable[[Any, Any], None]:
    """Return a function that raises `Misfit` if a message gives this field another value than its constant."""
    value = field.value
    assert value
    sent = value.write(value.constant) if value.write else value.constant

    def check(given: Any, row: Any) -> None:
        if given is None or given == "" or is_same(sent, given):
            return
        if not (value.read and value.read(given) == value.constant):
            raise Misfit(f"{shown(given)} contradicts the constant {shown(sent)} at {field.location}")

    return check
