"""Reading a rules file: its options, with its includes merged in. This needs no database."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from ferryman.findings import Finding
from ferryman.formats.yaml_file import Mistakes, Steps, YamlFile

MAX_DEPTH = 24
MAX_FIELDS = 5000
ITEM = "value"
"""The name of the one field of a part that has `item`."""


def _scalar(value: object) -> object:
    if not isinstance(value, str | int | Decimal):
        raise ValueError("should be text, a number, true or false")
    return value


def _column(value: object) -> object:
    if not isinstance(value, str | dict):
        raise ValueError("should be a column's name, or options such as {column: name}")
    return {"column": value} if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _pattern(value: object) -> object:
    return str(value) if type(value) in (int, Decimal) else value


def _codes(value: object) -> object:
    return [_scalar(each) for each in value] if isinstance(value, list) and value else _scalar(value)


def _pick(value: object) -> object:
    if isinstance(value, dict) and value:
        return {path: _scalar(wanted) for path, wanted in value.items()}
    if value not in ("first", "last"):
        raise ValueError('should be first, last, or paths with their values, as {Type/Code: A, "@unit": kg}')
    return value


_Plain = str | float | bool
Codes = Annotated[Any, PlainValidator(_codes, json_schema_input_type=_Plain | list[_Plain])]
Choice = Annotated[Any, PlainValidator(_pick, json_schema_input_type=Literal["first", "last"] | dict[str, _Plain])]
Scalar = Annotated[Any, PlainValidator(_scalar, json_schema_input_type=_Plain)]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=str | list[str])]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Functions(_Options):
    out: str | None = None
    """Called with the column's value, or with the row if the field names no column."""
    in_: str | None = Field(None, alias="in")
    """Called with the field's value. Returns the column's, or a dict of columns if the field names none."""


def _both_ways(value: object) -> object:
    return {"out": value, "in": value} if isinstance(value, str) else value


class Rule(_Options):
    """A Ferryman rules file, or one field in it."""

    include: Names = []
    """Files, relative to this one, whose options and fields apply here unless given again."""
    table: str | None = None
    """The object's table, or the table that a reference points to."""
    rows: str | None = None
    """The table of a part or of a record set."""
    match: Names = []
    """The columns by which an incoming object finds its row."""
    by: Names = []
    """A part's columns that point to its parent, or the columns that the rows of a record set share."""
    to: Names = []
    """The columns that `column` or `by` point to. By default those of the foreign key, else the primary key."""
    fields: "dict[str, Child]" = {}
    """Each field's name in the message, with its column or its options."""
    each: str | None = None
    """The path, as A/B/C, at which one message holds many objects. With "." the message is an array of them."""
    empty: Literal["reject", "ignore"] = "reject"
    """What happens to a message that has other content, but nothing at the path of `each`."""
    item: "Child | None" = None
    """In place of `fields`: the one value as which each row of a part travels."""
    name: str | None = Field(None, min_length=1)
    """The field's name in the message, where several fields pick from one repeated element or array."""
    pick: Choice = None
    """Which of a repeated element or an array is meant: first, last, or the one with these values at these paths."""
    ignore: bool = False
    """The field may come in, but is neither stored nor sent."""
    sql: str | None = Field(None, min_length=1)
    """An SQL expression whose value is sent. It can name the row's table and the tables above it."""
    column: Names = []
    """The field's column. A reference may have several."""
    where: str | None = None
    """An SQL condition on the rows that are sent."""
    order_by: Names = []
    """The order of the rows. A leading minus reverses a column."""
    missing: Literal["reject", "wait", "create"] = "reject"
    """What happens when the row that a reference names does not exist."""
    timeout: float | None = Field(None, gt=0)
    """Seconds for which `missing: wait` waits."""
    follow: bool = False
    """A change to the row that a reference names sends every object that shows it."""
    tombstone: Literal["delete", "ignore", "set"] = "delete"
    """What a message with no body does to the row."""
    set: dict[str, Scalar | None] = {}
    """The columns and values that `tombstone: set` writes."""
    unknown: Literal["ignore", "reject"] = "ignore"
    """What happens to an incoming field that the rules do not name."""
    strict: bool = False
    """Fail a message that contradicts a constant, or that has a name very like that of a field which it lacks."""
    suppress: bool = True
    """With false, what comes in by this file is also sent by the producers that use it."""
    groups: dict[str, Names] = {}
    """Named lists of fields, for export."""
    constant: Scalar = None
    """A value that is always sent, and stored if the field has a column."""
    default: Scalar = None
    """The column value that is sent for a null, and stored in a new row when the field is absent."""
    values: dict[str, Codes] = {}
    """Each column value, with what stands for it in the message. Of a list, all are read and the first is sent."""
    epoch: Literal["days", "seconds", "milliseconds", "microseconds", "nanoseconds"] | None = None
    """A date or time travels as the number of these units since 1970."""
    format: Annotated[str | None, BeforeValidator(_pattern)] = None
    """For dates and times, as "%d.%m.%Y". For numbers, as "0.00" or "#,##0.00"."""
    decimal: Literal[".", ","] = "."
    """The decimal separator in the message."""
    thousands: str | None = Field(None, pattern=r"^[^0-9+-]$")
    """The separator of thousands in the message."""
    round: bool = False
    """Round an incoming number that has more decimal places than its column, and do not reject it."""
    timezone: str | None = None
    """The zone of times in the message, as Europe/Berlin. By default UTC."""
    function: Annotated[Functions | None, BeforeValidator(_both_ways, json_schema_input_type=str | Functions)] = None
    """The dotted name of a Python function that converts the value, or one for each of `out` and `in`."""
    only: Literal["out", "in"] | None = None
    """The one direction in which the field counts."""
    omit_null: bool = False
    """A null is left out of the message, and an absent field clears the column."""
    element: str | None = None
    """XML: the element of the object, or of each row."""
    set_element: str | None = None
    """XML: the root element of a record set."""
    namespace: str | None = None
    """XML: the namespace of this element and of those within it."""
    namespaces: dict[str, str] = {}
    """XML: prefixes for use in fields' names."""
    attribute: bool = False
    """XML: the field is an attribute."""
    text: bool = False
    """XML: the field is the text of the element that holds it."""
    wrap: bool = True
    """XML: with false, a part's rows repeat under the field's name with no element around them."""


Child = Annotated[Rule, BeforeValidator(_column, json_schema_input_type=str | Rule)]
Rule.model_rebuild()


def editor_schema() -> dict[str, Any]:
    """Return the JSON Schema from which editors complete a rules file."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Rule.model_json_schema()}


@dataclass(frozen=True)
class Spec:
    """A rule with its includes merged in, and the place of each option."""

    rule: Rule
    location: str
    places: dict[str, str]
    own: frozenset[str]
    """The options written here, and not in an included file."""
    fields: dict[str, "Spec"]

    @property
    def codes(self) -> dict[str, list[Any]]:
        """The option `values`, with a list of codes for every column value."""
        return {stored: sent if isinstance(sent, list) else [sent] for stored, sent in self.rule.values.items()}

    def has(self, option: str) -> bool:
        """Return whether the option is written in this rule or in a file that it includes."""
        return option in self.places

    def finding(self, option: str, cause: str, fix: str = "") -> Finding:
        """Return a finding at the line of an option, or at the rule's own line if it lacks the option."""
        return Finding(self.places.get(option, self.location), cause, fix)

    def mistake(self, option: str, cause: str, fix: str = "") -> Mistakes:
        """Return the error to raise for that same finding."""
        return Mistakes([self.finding(option, cause, fix)])

    def walk(self) -> Iterator["Spec"]:
        """Yield this rule and every field within it."""
        yield self
        for child in self.fields.values():
            yield from child.walk()


def read_rules(path: str | Path) -> Spec:
    """Return a rules file with its includes merged in. Raises `Mistakes`."""
    return _Reader().file(Path(path), (), 0)


def files_of(path: str | Path) -> list[Path]:
    """Return a rules file and the files that it includes. Raises `Mistakes`."""
    reader = _Reader()
    reader.file(Path(path), (), 0)
    return reader.paths


class _Reader:
    def __init__(self) -> None:
        self._files: dict[Path, tuple[YamlFile, Rule]] = {}
        self._count = 0
        self.paths: list[Path] = []

    def file(self, path: Path, chain: tuple[Path, ...], depth: int) -> Spec:
        real = path.resolve()
        self.paths.append(path)
        if real not in self._files:
            source = YamlFile(path)
            self._files[real] = source, source.validate(Rule)
        return self._merge(*self._files[real], (), (*chain, real), depth)

    def _merge(self, source: YamlFile, rule: Rule, at: Steps, chain: tuple[Path, ...], depth: int) -> Spec:
        self._count += 1
        if depth > MAX_DEPTH or len(chain) > MAX_DEPTH:
            raise Mistakes([source.finding(at, f"fields or includes are nested more than {MAX_DEPTH} deep")])
        if self._count > MAX_FIELDS:
            raise Mistakes([source.finding(at, f"the rules have more than {MAX_FIELDS} fields, with their includes")])
        options: dict[str, Any] = {}
        places: dict[str, str] = {}
        fields: dict[str, Spec] = {}
        for name in rule.include:
            included = self._include(source, name, (*at, "include"), chain, depth)
            options |= {option: getattr(included.rule, option) for option in included.places}
            places |= included.places
            fields |= included.fields
        own = frozenset(rule.model_fields_set - {"include"})
        namespaces = options.get("namespaces", {}) | rule.namespaces
        options |= {option: getattr(rule, option) for option in own} | {"namespaces": namespaces}
        places |= {option: source.location((*at, option)) for option in own}
        for name, child in rule.fields.items():
            fields[name] = self._merge(source, child, (*at, "fields", name), chain, depth + 1)
        if rule.item is not None:
            fields[ITEM] = self._merge(source, rule.item, (*at, "item"), chain, depth + 1)
        return Spec(rule.model_copy(update=options), source.location(at), places, own, fields)

    def _include(self, source: YamlFile, name: str, at: Steps, chain: tuple[Path, ...], depth: int) -> Spec:
        path = Path(os.path.normpath(Path(source.path).parent / name))
        if path.resolve() in chain:
            raise Mistakes([source.finding(at, f"{name} includes itself", "write the inner level out")])
        try:
            return self.file(path, chain, depth)
        except Mistakes as error:
            if (first := error.findings[0]).location == str(path):
                raise Mistakes([source.finding(at, f"{path} {first.cause}", first.fix)]) from None
            raise
