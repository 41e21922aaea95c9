"""Building the two functions that convert one plain field, from its codes, its format or the user's function."""

import re
from dataclasses import replace
from datetime import UTC, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from ferryman.config.declaration import find
from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding
from ferryman.formats import scalars
from ferryman.formats.column_types import ColumnType
from ferryman.formats.plan import Convert, Misfit, Value
from ferryman.formats.scalars import shown, text_of
from ferryman.formats.yaml_file import Mistakes
from ferryman.rules import moments
from ferryman.rules.rule_file import Spec

_MOMENTS = ("date", "timestamp", "instant", "time")
_NUMBERS = ("integer", "decimal", "float")
_FITS = {
    "epoch": _MOMENTS[:3],
    "decimal": _NUMBERS,
    "thousands": _NUMBERS,
    "round": ("decimal",),
    "timezone": ("timestamp", "instant"),
}
_PICTURE = re.compile(r"(?P<grouped>#,#*)?#*(?P<digits>0+)(?:\.(?P<places>0+))?")
_PRINTF = re.compile(r"%?(?:0(?P<width>[1-9]\d?))?(?P<grouped>,)?(?:\.(?P<places>\d\d?)f|d)")


def value_of(spec: Spec, column: ColumnType | None) -> Value:
    """Return how a plain field is converted, given the type of its column if it has one. Raises `Mistakes`."""
    rule = spec.rule
    ways = [option for option in ("values", "format", "epoch", "function") if spec.has(option)]
    if len(ways) > 1:
        raise spec.mistake(ways[1], f"{ways[0]} and {ways[1]} cannot both convert one field", "keep one")
    if column is None:
        if rule.function:
            return Value("any", _function(spec, rule.function.out), _function(spec, rule.function.in_))
        return constant_value(rule.constant)
    for option, kinds in (_FITS | {"format": _MOMENTS + _NUMBERS}).items():
        if spec.has(option) and column.kind not in kinds:
            raise spec.mistake(option, f"{option} does not apply to a column of type {column.sql}", "remove it")
    zone = _zone(spec)
    read = scalars.reader(column, zone, rule.round)
    if rule.function:
        given = _function(spec, rule.function.in_)
        value = Value("any", _function(spec, rule.function.out), _then(given, read) if given else read)
    elif rule.values:
        value = _mapped(spec, column, read)
    elif rule.epoch:
        value = moments.counted(rule.epoch, column, zone)
    elif column.kind in _MOMENTS and rule.format:
        value = moments.formatted(spec, rule.format, column, zone)
    elif rule.format or spec.has("decimal") or rule.thousands:
        value = _numbered(spec, read)
    elif rule.timezone and column.kind == "instant":
        value = moments.zoned(column, zone, read)
    else:
        value = Value(column.kind, None, read, column.labels, column.length)
    fixed = {option: _fixed(spec, option, value, read) for option in ("constant", "default") if spec.has(option)}
    return replace(value, **fixed)


def constant_value(constant: Any) -> Value:
    """Return the conversion of a field that is always sent with one value, and has no column."""
    return Value(_kind_of([constant]), choices=(constant,), constant=constant)


def _fixed(spec: Spec, option: str, value: Value, read: Convert) -> Any:
    """Return the column value of the option `constant` or `default`, after checking that it can be sent."""
    given = getattr(spec.rule, option)
    try:
        if spec.rule.values and value.read and given in value.choices and text_of(given) not in spec.rule.values:
            return value.read(given)
        stored = read(given)
        if value.write and not spec.rule.function:
            value.write(stored)
    except Misfit as error:
        raise spec.mistake(option, f"{option}: {error.reason}") from None
    return stored


def _kind_of(values: list[Any]) -> Any:
    types = set(map(type, values))
    kinds: dict[str, set[type]] = {"text": {str}, "boolean": {bool}, "integer": {int}, "decimal": {int, Decimal}}
    return next((kind for kind, allowed in kinds.items() if types <= allowed), "any")


def _then(first: Convert, second: Convert) -> Convert:
    return lambda value: None if (between := first(value)) is None else second(between)


def _zone(spec: Spec) -> tzinfo:
    name = spec.rule.timezone
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        hint = suggestion(str(name), available_timezones())[2:]
        raise spec.mistake("timezone", f'there is no time zone "{name}"', hint) from None


def _function(spec: Spec, name: str | None) -> Convert | None:
    if name is None:
        return None
    try:
        function = find(name)
    except FerrymanError as error:
        raise Mistakes([Finding.of(spec.places["function"], error)]) from None
    if not callable(function):
        raise spec.mistake("function", f"{name} is not a function")
    return lambda value: msgspec.to_builtins(function(value), builtin_types=[Decimal])


def _mapped(spec: Spec, column: ColumnType, read: Convert) -> Value:
    """Return the conversion of a field by its `values`."""
    padded = column.sql.startswith(("character(", "bpchar"))
    if column.kind == "json":
        raise spec.mistake("values", f"values does not apply to a column of type {column.sql}", "use a function")
    try:
        codes = {read(stored): sent for stored, sent in spec.codes.items()}
    except Misfit as error:
        raise spec.mistake("values", f"values: {error.reason}", "the column's value goes first") from None
    inward: dict[str, list[Any]] = {}
    for stored, listed in codes.items():
        for text in dict.fromkeys(map(text_of, listed)):
            inward.setdefault(text, []).append(stored)
    outward = {stored: listed[0] for stored, listed in codes.items()}

    def write(value: Any) -> Any:
        try:
            return outward[value.rstrip(" ") if padded else value]
        except KeyError:
            raise Misfit(f"{shown(value)} is not among the values of {spec.places['values']}") from None

    def read_back(value: Any) -> Any:
        text = text_of(value)
        found = inward.get(text) or inward.get(text.strip())
        if found is None and text.strip():
            raise Misfit(f"{shown(value)} is not one of {', '.join(list(inward)[:20])}{suggestion(text, inward)}")
        if found and len(found) > 1:
            raise Misfit(f"{shown(value)} is ambiguous: it stands for {' and '.join(map(shown, found))}")
        return found[0] if found else None

    choices = tuple({text_of(sent): sent for listed in codes.values() for sent in listed}.values())
    return Value(_kind_of(list(choices)), write, read_back, choices)


def _numbered(spec: Spec, read: Convert) -> Value:
    """Return the conversion of a number that travels as text, by its format and separators."""
    rule = spec.rule
    places, width, grouped = None, 0, False
    if picture := _PICTURE.fullmatch(rule.format or ""):
        places, grouped = len(picture["places"] or ""), bool(picture["grouped"])
        width = len(picture["digits"]) + (places and places + 1)
    elif printf := _PRINTF.fullmatch(rule.format or ""):
        places, width, grouped = int(printf["places"] or 0), int(printf["width"] or 0), bool(printf["grouped"])
    elif rule.format:
        fix = 'write it as "0.00" or "#,##0.00", and choose the separators with decimal: and thousands:'
        raise spec.mistake("format", f'"{rule.format}" is not a number format', fix)
    thousands = rule.thousands or ({".": ",", ",": "."}[rule.decimal] if grouped else "")
    if thousands == rule.decimal:
        raise spec.mistake("thousands", f'"{thousands}" is the decimal separator too', "set decimal: as well")
    layout = f"{f'0{width}' if width else ''}{',' if thousands else ''}f"
    outward = str.maketrans({",": thousands, ".": rule.decimal})
    gap = r"\s" if thousands.isspace() else re.escape(thousands)
    whole = rf"\d+|\d{{1,3}}(?:{gap}\d{{3}})+" if thousands else r"\d+"
    spelling = re.compile(rf"([-+]?)({whole})(?:{re.escape(rule.decimal)}(\d+))?")

    def write(value: Any) -> str:
        if isinstance(value, str):
            raise Misfit(f"{shown(value)} is not a number that a format can spell")
        exact = Decimal(value) if places is None else scalars.EXACT.quantize(Decimal(value), Decimal(1).scaleb(-places))
        return format(exact, layout).translate(outward)

    def read_back(value: Any) -> Any:
        if not isinstance(value, str) or not value.strip():
            return read(value)
        if not (found := spelling.fullmatch(value.strip())):
            raise Misfit(f'{shown(value)} is not a number like "{write(Decimal("1234.5"))}"')
        return read(found[1] + re.sub(r"\D", "", found[2]) + (f".{found[3]}" if found[3] else ""))

    return Value("text", write, read_back)
