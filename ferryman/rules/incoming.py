"""Turning an incoming document into the rows that it describes. Nothing here touches the database."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec

from ferryman.errors import Reject, suggestion
from ferryman.formats import scalars
from ferryman.formats.names import is_near_miss, near_miss, squashed
from ferryman.formats.plan import Entity, Field, Misfit, Plan, Value, descendants, each_item, not_unique
from ferryman.formats.scalars import shown
from ferryman.rules.agreement import agreed, constant_check, shared_columns


class Row(msgspec.Struct):
    """What a message says of one row."""

    values: dict[str, Any]
    """By column. What the message leaves out is not here."""
    branches: dict[Field, Any]
    """For a reference a row or None, and for a part a list of rows."""
    repeated: tuple[tuple[Field, Any], ...] = ()
    """The values that it and the rows below it give for a column of a row further up, until that row compares them."""


Fill = Callable[[Any, Row], None]


def row_reader(plan: Plan) -> Callable[[Any], Any]:
    """Return the function from a document to its row, or to a list of rows for a record set and under `each`."""
    one = _RowReader(plan, plan.root, 0).reader()
    many = plan.root.many or plan.each is not None

    def read(document: Any) -> Any:
        if plan.presumed_set and not isinstance(document, list):
            raise Reject(not_unique(plan))
        if not many and isinstance(document, list):
            raise Misfit(
                'expected an object, not an array; for many objects add each: ".", '
                "and for a record set name its shared columns with by:"
            )
        return _rows(one, document) if many else one(document)

    return read


def constants(entity: Entity) -> dict[str, Any]:
    """Return the columns that the rules always set, with their values."""
    return {
        each.columns[0]: each.value.constant
        for each in entity.members()
        if each.value and each.is_constant and each.columns and each.receives
    }


def _rows(one: Callable[[Any], Row], documents: Any) -> list[Row]:
    if not isinstance(documents, list):
        raise Misfit(f"expected an array, not {shown(documents)}")
    return each_item(one, documents)


class _RowReader:
    """Builds the function that reads one table's row. All that does not depend on the message is worked out here."""

    def __init__(self, plan: Plan, entity: Entity, depth: int) -> None:
        self._plan, self._entity, self._depth = plan, entity, depth
        self._shared = shared_columns(entity)
        self._inners: dict[Entity, Callable[[Any], Row]] = {}

    def reader(self) -> Callable[[Any], Row]:
        fill, fixed, shared = self._filler(self._entity.fields), constants(self._entity), self._shared
        compares = any(each.is_read and not each.receives for each in descendants(self._entity.fields))

        def read(document: Any) -> Row:
            row = Row(fixed.copy(), {})
            fill(document, row)
            if shared:
                self._settle(row)
            if compares:
                self._compare(row)
            return row

        return read

    def _slot(self, field: Field) -> Any:
        """Return where a plain field's value is kept. Fields that share a column are kept apart until `_settle`."""
        return field if field.columns[0] in self._shared else field.columns[0]

    def _settle(self, row: Row) -> None:
        """Give each column that several fields share the value on which they agree, or raise `Misfit`."""
        values: dict[Any, Any] = row.values
        for column, fields in self._shared.items():
            given = {each: values.pop(each) for each in fields if each in values}
            given |= {each: each.value.constant for each in fields if each.value and each.is_constant}
            if given:
                values[column] = agreed(column, given)
            if values.get(column) is None and any(column in each.columns for each in self._entity.key):
                raise Misfit(f"the row is found by {' or '.join(each.label for each in fields)}, but none has a value")

    def _compare(self, row: Row) -> None:
        """Refuse a value that should repeat a column of this row, as a line repeats its invoice's currency."""
        below = (it for rows in row.branches.values() if rows for it in (rows if isinstance(rows, list) else [rows]))
        further_up = []
        for field, given in (*row.repeated, *(pair for inner in below for pair in inner.repeated)):
            assert field.expression and field.expression.repeats
            depth, column = field.expression.repeats
            if depth < self._depth:
                further_up.append((field, given))
            elif column in row.values:
                own = Field(column, self._entity.table.name, field.xml, value=Value("any", read=lambda same: same))
                agreed(column, {own: row.values[column], field: given})
        row.repeated = tuple(further_up)

    def _filler(self, fields: tuple[Field, ...]) -> Fill:
        """Return the function that copies these fields from a document into a row."""
        read = [each for each in fields if each.receives and not each.is_constant]
        plain = [(each.name, self._slot(each), each.value.read) for each in read if each.value and each.columns]
        others = [(each.name, self._setter(each)) for each in read if not (each.value and each.columns)]
        others += [(each.name, partial(_note_repeated, each)) for each in fields if each.is_read and not each.receives]
        if self._plan.strict:
            others += [(each.name, constant_check(each)) for each in fields if each.receives and each.is_constant]
        required = [(each.name, self._slot(each) if each.value else None) for each in read if each.required]
        cleared = [(each.name, clear) for each in read for clear in self._when_absent(each)]
        known, respelt = frozenset(each.name for each in fields), _respeller(self._plan, fields)

        def fill(document: Any, row: Row) -> None:
            if type(document) is not dict:
                hint = "; choose one with pick:, or read them all with rows:" if isinstance(document, list) else ""
                raise Misfit(f"expected an object, not {shown(document)}{hint}")
            if not known.issuperset(document):
                document = respelt(document)
            values = row.values
            try:
                for name, slot, convert in plain:
                    if (given := document.get(name)) is not None:
                        values[slot] = convert(given)  # type: ignore[misc]
                    elif name in document:
                        values[slot] = None
                for name, slot in required:
                    if (values.get(slot) if slot else document.get(name)) is None:
                        state = "null" if name in document else "absent"
                        raise Misfit(f"the row is found by this field, but it is {state}")
                for name, store in others:
                    if name in document:
                        store(document[name], row)
                for name, clear in cleared:
                    if name not in document:
                        clear(None, row)
            except Misfit as error:
                raise error.within(name) from None

        return fill

    def _when_absent(self, field: Field) -> Iterator[Fill]:
        """Yield what clears each column, reference and part that a message empties by leaving this field out."""
        if field.omit_null:
            yield from self._when_null(field, omitted=True)
        elif field.is_group:
            yield from (clear for each in field.fields if each.receives for clear in self._when_absent(each))

    def _when_null(self, field: Field, omitted: bool) -> Iterator[Fill]:
        """Yield what clears a field. It gives way to any other field that has a value for the column."""
        if not field.receives or field.is_constant:
            return
        if field.is_group:
            # An element is left out for a null text, whatever its attributes hold.
            keeps_attributes = omitted and any(each.place == "text" for each in field.fields)
            for each in field.fields:
                if each.nullable or not (keeps_attributes and each.place == "attribute"):
                    yield from self._when_null(each, omitted)
        elif field.value and field.columns:
            yield lambda _, row: row.values.setdefault(field.columns[0], None)
        else:
            yield self._setter(field)

    def _setter(self, field: Field) -> Fill:
        """Return the function that stores the value of a group, a reference, a part or a field with no column."""
        if field.value:
            return _computed(self._entity, field)
        if field.entity is None:
            fill, clearers = self._filler(field.fields), list(self._when_null(field, omitted=False))

            def store_group(given: Any, row: Row) -> None:
                for step in clearers if given is None else (fill,):
                    step(given, row)

            return store_group
        one = self._inner(field.entity)
        inner = field.fields[0].name

        def store(given: Any, row: Row) -> None:
            if field.many:
                row.branches[field] = [] if given is None else _rows(one, given)
            else:
                row.branches[field] = None if given is None else one({inner: given} if field.bare else given)

        return store

    def _inner(self, entity: Entity) -> Callable[[Any], Row]:
        if entity not in self._inners:
            self._inners[entity] = _RowReader(self._plan, entity, self._depth + 1).reader()
        return self._inners[entity]


def _respeller(plan: Plan, fields: tuple[Field, ...]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """Return a function that gives a document's names the spelling of the rules, so that no value is lost."""
    known = {each.name: each for each in fields}
    by_case = {name.casefold(): name for name in known}
    counts = Counter(map(squashed, known))
    by_letters = {squashed(name): name for name in known if counts[squashed(name)] == 1}

    def respelt(document: dict[str, Any]) -> dict[str, Any]:
        clean, unknown = dict(document), []
        for name in document.keys() - known.keys():
            meant = by_case.get(name.strip().casefold())
            if meant is None and ((meant := by_letters.get(squashed(name))) is None or meant in document):
                unknown.append(name)
            elif clean.setdefault(meant, document[name]) != document[name]:
                raise Misfit(f'"{meant}" is given twice, once as "{name}"')
        if unknown and plan.rejects_unknown:
            raise Misfit(f"the rules have no field {shown(unknown[0])}{suggestion(unknown[0], known)}")
        for absent in known.keys() - clean.keys() if plan.strict else ():
            for name in unknown:
                if is_near_miss(name, known[absent]):
                    raise near_miss(name, known[absent])
        return clean

    return respelt


def _note_repeated(field: Field, given: Any, row: Row) -> None:
    assert field.value and field.value.read
    if given is not None:
        row.repeated += ((field, field.value.read(given)),)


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
