"""Matching a body's fields to a table's columns."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import Raw

from ferryman.config.sources import names
from ferryman.errors import Blocked, Reject, suggestion
from ferryman.formats import scalars, structures
from ferryman.formats.plan import Misfit
from ferryman.rules.mirror.bodies import Element, Fields, spelling, value_of
from ferryman.rules.mirror.declaration import Mirror
from ferryman.rules.writing.tables import Target
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?"
_TEXT_TYPES = {
    "date": r"\d{4}-\d\d-\d\d",
    "timestamp": _TIME,
    "timestamptz": _TIME + r"(Z|[-+]\d\d:\d\d)",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "bytea": r"\\x([0-9a-f]{2})*",
}


class FieldMatch(NamedTuple):
    """How the rows that have certain fields are stored.

    Attributes:
        columns: The columns that they give.
        fields: The field for each of those columns.
        others: The fields that have no column, and are not excluded.
        as_is: Whether a row can go to the database unchanged.
        scaled: The columns that would round a number, with their decimal places.
    """

    columns: tuple[str, ...]
    fields: tuple[str, ...]
    others: tuple[str, ...]
    as_is: bool
    scaled: tuple[tuple[str, int], ...]


class ColumnMap:
    """The fields of one table's rows, under a mirror's options.

    Args:
        mirror: The mirror.
        target: The table.
        part: The field that holds these rows, if they are a part of a document.
    """

    def __init__(self, mirror: Mirror, target: Target, part: str = "") -> None:
        self.target, self._prefix = target, f"{part}." if part else ""
        self._rename, self._exclude = mirror.rename, names(mirror.exclude)
        self._matches: dict[tuple[str, ...], FieldMatch] = {}
        bases = {name: of.column.base for name, of in target.types.items()}
        self._readers = {name: structures.reader(of) for name, of in bases.items() if structures.needs_conversion(of)}
        self._readers |= {name: _bit for name, of in bases.items() if of.name in ("bit", "varbit")}

    def name_for(self, field: str) -> str:
        """Return the name that a field has in the copy."""
        return self._rename.get(self._prefix + field, field)

    def column(self, field: str) -> str | None:
        """Return a field's column. Letter case is ignored where that leaves only one."""
        name = self.name_for(field)
        if name in self.target.types:
            return name
        alike = [column for column in self.target.types if column.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def field_types(self) -> dict[str, str]:
        """Return the SQL type of each field's column."""
        types = self.target.types
        renamed = {field: self.column(field) for field in self._rename}
        return {name: of.sql for name, of in types.items()} | {f: types[c].sql for f, c in renamed.items() if c}

    def read(self, document: Fields) -> tuple[FieldMatch, Fields]:
        """Return how a row's fields match, and the row by column. It raises `Reject`."""
        fields = tuple(document)
        match = self._matches.get(fields) or self._matches.setdefault(fields, self._match(fields))
        if not match.as_is or not fields or type(document[fields[0]]) is not Raw:
            document = {
                name: self._value(name, document[f]) for name, f in zip(match.columns, match.fields, strict=True)
            }
        for name, places in match.scaled:
            text = spelling(document[name]) or ""
            if len(text.partition(".")[2].rstrip("0")) > places or "e" in text or "E" in text:
                self._refuse_rounding(name, text)
        return match, document

    def missing(self, field: str, values: Iterable[Any], link: Link) -> Blocked:
        """Return the wait of a message whose field has no column. `values` are examples, which suggest a type."""
        name, target = self.name_for(field), self.target
        kind = _type_for([value for value in map(value_of, values) if value is not None])
        statement = "select format('ALTER TABLE %%s ADD COLUMN %%I', %s::regclass, %s::text)"
        fix = f"run `{link.value(statement, [target.sql, for_database(name, link)])} {kind}`"
        hint = suggestion(name, target.types).removeprefix("; ")
        cause = f'table "{target.name}" has no column for the field "{field}"' + (f" ({hint})" if hint else "")
        return Blocked(cause, fix=f'{fix}, or give the Mirror rename=, exclude= or unknown_fields="ignore"')

    def _match(self, fields: tuple[str, ...]) -> FieldMatch:
        found: dict[str, str] = {}
        others = []
        for field in fields:
            if self._prefix + field in self._exclude:
                continue
            if (column := self.column(field)) is None:
                others.append(field)
            elif found.setdefault(column, field) != field:
                raise Reject(f'the fields "{found[column]}" and "{field}" are both for the column "{column}"')
        as_is = list(found) == list(fields) and self._readers.keys().isdisjoint(found)
        scales = {name: self.target.types[name].scale for name in found if not self.target.types[name].column.generated}
        scaled = tuple((name, places) for name, places in scales.items() if places is not None)
        return FieldMatch(tuple(found), tuple(found.values()), tuple(others), as_is, scaled)

    def _value(self, column: str, value: Any) -> Any:
        if isinstance(value, Element):
            value = value.read(self.target.types[column].column.base)
        read = self._readers.get(column)
        return self._converted(column, read, value_of(value)) if read else value

    def _refuse_rounding(self, column: str, text: str) -> None:
        of = self.target.types[column]
        number = self._converted(column, scalars.number, text)
        if (
            isinstance(number, Decimal)
            and scalars.EXACT.quantize(number, Decimal(1).scaleb(-(of.scale or 0))) != number
        ):
            raise Reject(f'{text[:80]} would be rounded, because the column "{column}" is {of.sql}')

    def _converted(self, column: str, convert: Callable[[Any], Any], value: Any) -> Any:
        try:
            return convert(value)
        except Misfit as error:
            raise error.within(column) from None


def _bit(value: Any) -> Any:
    """Debezium sends a single bit as a boolean."""
    return str(int(value)) if isinstance(value, bool) else value


def _type_for(values: list[Any]) -> str:
    """Return a type that holds all these values. It is a guess, because JSON does not carry the source's type."""
    kinds = set(map(type, values))
    if kinds == {bool}:
        return "boolean"
    if kinds == {int} and all(abs(value) < 2**63 for value in values):
        return "bigint"
    if kinds and kinds <= {int, Decimal}:
        return "numeric"
    if kinds & {dict, list}:
        return "jsonb"
    matching = (name for name, form in _TEXT_TYPES.items() if all(re.fullmatch(form, str(it)) for it in values))
    return next(matching, "text") if values else "text"
