"""The way in, before the database: a document becomes the rows that it describes."""

from collections.abc import Callable
from typing import Any

import msgspec

from ferryman.errors import Reject, suggestion
from ferryman.formats import scalars
from ferryman.formats.plan import Entity, Field, Misfit, Plan, not_unique
from ferryman.formats.scalars import shown


class Row(msgspec.Struct):
    values: dict[str, Any]
    """By column. What the message leaves out is not here."""
    branches: dict[Field, Any]
    """For a reference a row or None, and for a part a list of rows."""


Fill = Callable[[Any, Row], None]


def row_reader(plan: Plan) -> Callable[[Any], Any]:
    """From a document to its row, or to the rows of a record set."""
    one = _row(plan.root, plan.strict)
    many, rows = plan.root.many, _rows(one)

    def read(document: Any) -> Any:
        if plan.presumed_set and not isinstance(document, list):
            raise Reject(not_unique(plan))
        if not many and isinstance(document, list):
            raise Misfit("expected an object, not an array; for a record set, name its shared columns with by:")
        return rows(document) if many else one(document)

    return read


def _row(entity: Entity, strict: bool) -> Callable[[Any], Row]:
    fill = _filler(entity, entity.fields, strict)
    fixed = constants(entity)

    def read(document: Any) -> Row:
        row = Row(fixed.copy(), {})
        fill(document, row)
        return row

    return read


def constants(entity: Entity) -> dict[str, Any]:
    """Return the columns that the rules always set, with their values."""
    return {
        each.columns[0]: each.value.constant
        for each in entity.members()
        if each.value and each.value.constant is not None and each.columns and each.receives
    }


def _rows(one: Callable[[Any], Row]) -> Callable[[Any], list[Row]]:
    def read(documents: Any) -> list[Row]:
        if not isinstance(documents, list):
            raise Misfit(f"expected an array, not {shown(documents)}")
        done: list[Row] = []
        try:
            done.extend(map(one, documents))
        except Misfit as error:
            raise error.within(len(done)) from None
        return done

    return read


def _filler(entity: Entity, fields: tuple[Field, ...], strict: bool) -> Fill:
    read = [each for each in fields if each.receives and not (each.value and each.value.constant is not None)]
    plain = [(each.name, each.columns[0], each.value.read) for each in read if each.value and each.columns]
    others = [(each.name, _setter(entity, each, strict)) for each in read if not (each.value and each.columns)]
    required = [(each.name, each.columns[0] if each.value else None) for each in read if each.required]
    cleared = dict.fromkeys(each.name for each in read if each.omit_null)
    known = frozenset(each.name for each in fields)
    folded = {name.casefold(): name for name in known}

    def fill(document: Any, row: Row) -> None:
        if type(document) is not dict:
            raise Misfit(f"expected an object, not {shown(document)}")
        if not known.issuperset(document):
            document = _respelt(document, known, folded, strict)
        if cleared:
            document = cleared | document
        values = row.values
        try:
            for name, column, convert in plain:
                if (given := document.get(name)) is not None:
                    values[column] = convert(given)  # type: ignore[misc]
                elif name in document:
                    values[column] = None
            for name, key in required:
                if (values.get(key) if key else document.get(name)) is None:
                    raise Misfit(
                        f"the row is found by this field, but it is {'null' if name in document else 'absent'}"
                    )
            for name, store in others:
                if name in document:
                    store(document[name], row)
        except Misfit as error:
            raise error.within(name) from None

    return fill


def _respelt(document: dict[str, Any], known: frozenset[str], folded: dict[str, str], strict: bool) -> dict[str, Any]:
    """A name in other letter case, or with spaces around it, would otherwise be lost without a word."""
    clean = dict(document)
    for name in document.keys() - known:
        meant = folded.get(name.strip().casefold())
        if meant and meant not in clean:
            clean[meant] = document[name]
        elif meant and clean[meant] != document[name]:
            raise Misfit(f'"{meant}" is given twice, once as "{name}"')
        elif strict and not meant:
            raise Misfit(f"the rules have no field {shown(name)}{suggestion(name, known)}")
    return clean


def _setter(entity: Entity, field: Field, strict: bool) -> Fill:
    if field.value:
        return _computed(entity, field)
    if field.entity is None:
        fill = _filler(entity, field.fields, strict)
        nulls = dict.fromkeys(each.name for each in field.fields)
        return lambda given, row: fill(nulls if given is None else given, row)
    one = _row(field.entity, strict)
    rows, inner = _rows(one), field.fields[0].name

    def store(given: Any, row: Row) -> None:
        if field.many:
            row.branches[field] = [] if given is None else rows(given)
        else:
            row.branches[field] = None if given is None else one({inner: given} if field.bare else given)

    return store


def _computed(entity: Entity, field: Field) -> Fill:
    readers = {name: scalars.reader(of) for name, of in entity.types.items()}

    def store(given: Any, row: Row) -> None:
        assert field.value and field.value.read
        columns = field.value.read(given)
        if not isinstance(columns, dict):
            raise Misfit(f"the function at {field.location} must return a dict of columns, not {shown(columns)}")
        for name, value in columns.items():
            column = entity.table.column(name).name
            row.values[column] = None if value is None else readers[column](value)

    return store
