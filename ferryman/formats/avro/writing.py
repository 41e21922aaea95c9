"""From a JSON document to Avro's binary encoding. A value that the schema cannot hold is refused, with its path."""

import io
import math
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from ferryman import exact_json
from ferryman.errors import suggestion
from ferryman.formats.avro import moments
from ferryman.formats.avro.reading import default_of
from ferryman.formats.avro.schemas import AvroType, branch_name, fastavro, for_fastavro, plain_name
from ferryman.formats.plan import Convert, Misfit
from ferryman.formats.scalars import EXACT, shown, text_of

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_BITS = {"int": 31, "long": 63}
_ABSENT = object()


@dataclass(frozen=True)
class Leniency:
    """What a document may do that its schema does not say.

    Attributes:
        extra_fields: It may have fields that the schema lacks. They are left out.
        any_as_text: A value of any type may stand where the schema has a string.
        unknown_symbols: It may have a symbol that an enum lacks, if the enum has a default to take its place.
    """

    extra_fields: bool = False
    any_as_text: bool = False
    unknown_symbols: bool = False


class AvroWriter:
    """Encodes documents by one schema. A value that does not fit raises `Misfit`.

    Args:
        schema: The schema.
        leniency: How far a document may depart from it.
    """

    def __init__(self, schema: AvroType, leniency: Leniency) -> None:
        self._leniency = leniency
        self._records: dict[int, Convert] = {}
        self._convert = self._converter(schema)
        self._plain = for_fastavro(schema)
        self._write = fastavro().schemaless_writer

    def __call__(self, document: Any) -> bytes:
        buffer = io.BytesIO()
        self._write(buffer, self._plain, self._convert(document))
        return buffer.getvalue()

    def _converter(self, of: AvroType) -> Convert:
        """Return the function that checks a value, and turns it into what fastavro writes for this type."""
        match of.kind:
            case "record":
                return self._records.get(id(of)) or self._record(of)
            case "union":
                return self._union(of)
            case "array" | "map":
                return _collection(of, self._converter(of.inner[0]))
            case "enum" if self._leniency.unknown_symbols and "default" in of.declared:
                return partial(_symbol_or_default, of)
        convert = scalar_converter(of, self._leniency.any_as_text)

        def checked(value: Any) -> Any:
            try:
                return convert(value)
            except (ValueError, TypeError, ArithmeticError):
                raise _misfit(value, of) from None

        return checked

    def _record(self, of: AvroType) -> Convert:
        steps: list[tuple[str, str, Convert]] = []
        members = {member.key: member for member in of.members}
        known = {*members, *(alias for it in of.members for alias in it.declared.get("aliases", ()))}
        extra_fields = self._leniency.extra_fields

        def absent(key: str, document: dict[str, Any]) -> Any:
            member = members[key]
            for alias in member.declared.get("aliases", ()):
                if alias in document:
                    return document[alias]
            if member.has_default:
                return default_of(member)
            if member.type.is_nullable:
                return None
            raise Misfit("it is missing, and the schema gives it no default")

        def record(document: Any) -> dict[str, Any]:
            if type(document) is not dict:
                raise _misfit(document, of)
            if not (extra_fields or known.issuperset(document)):
                name = next(name for name in document if name not in known)
                raise Misfit(f"the schema has no field {shown(name)}{suggestion(name, known)}")
            converted = {}
            try:
                for key, name, convert in steps:
                    value = document.get(key, _ABSENT)
                    converted[name] = convert(absent(key, document) if value is _ABSENT else value)
            except Misfit as error:
                raise error.within(key) from None
            return converted

        self._records[id(of)] = record
        steps += [(member.key, member.name, self._converter(member.type)) for member in of.members]
        return record

    def _union(self, of: AvroType) -> Convert:
        """A pair of a type's name and a value tells fastavro which branch to write."""
        if other := of.optional:
            name, convert = plain_name(other), self._converter(other)
            return lambda value: None if value is None else (name, convert(value))
        branches = [(index, branch, self._converter(branch)) for index, branch in enumerate(of.inner)]

        def union(value: Any) -> tuple[str, Any]:
            for index, _, convert in sorted(branches, key=lambda it: _distance(value, it[1])):
                with suppress(Misfit):
                    return branch_name(of, index), {str(index): convert(value)}
            raise _misfit(value, of)

        return union


def _distance(value: Any, branch: AvroType) -> int:
    """Rank a union's branch for a value, so that one which would change the value is tried after the others."""
    if branch.kind == "record" and type(value) is dict:
        return len(value.keys() ^ {member.key for member in branch.members})
    if branch.holds == "json" or (branch.kind == "string" and type(value) is not str):
        return 2000
    return {"float": 1001, "double": 1000}.get(branch.kind, 0)


def _misfit(value: Any, of: AvroType) -> Misfit:
    symbols = f" ({', '.join(of.declared['symbols'][:20])})" if of.kind == "enum" else ""
    return Misfit(f"{shown(value)} does not fit the Avro type {of}{symbols}")


def _collection(of: AvroType, convert: Convert) -> Convert:
    expected = list if of.kind == "array" else dict

    def collection(value: Any) -> Any:
        if type(value) is not expected:
            raise _misfit(value, of)
        converted = {}
        try:
            for place, item in enumerate(value) if isinstance(value, list) else value.items():
                converted[place] = convert(item)
        except Misfit as error:
            raise error.within(place) from None
        return converted if expected is dict else list(converted.values())

    return collection


def scalar_converter(of: AvroType, any_as_text: bool = False) -> Convert:
    """Return the function from a JSON value to the primitive that a type stores. It raises Python's own errors."""
    if of.holds:
        spell = _json_text if of.holds == "json" else _decimal_text
        return spell if of.kind == "string" else lambda value: spell(value).encode()
    if of.logical == "decimal" and of.kind in ("bytes", "fixed"):
        return _decimal(of.declared["precision"], of.declared.get("scale", 0), of.declared.get("size"))
    if of.logical == "uuid" and of.kind in ("string", "fixed"):
        return lambda value: UUID(_exactly(str, value)).bytes if of.kind == "fixed" else str(UUID(_exactly(str, value)))
    match of.kind:
        case "int" | "long":
            return _integer(of)
        case "float" | "double":
            return partial(_float, of.kind)
        case "bytes" | "fixed":
            return partial(_bytes, of.declared.get("size"))
        case "enum":
            return partial(_symbol, of)
        case "string" if any_as_text:
            return lambda value: text_of(value) if value is not None else _exactly(str, value)
    return partial(_exactly, {"null": type(None), "boolean": bool, "string": str}[of.kind])


def _exactly(expected: type, value: Any) -> Any:
    if type(value) is not expected:
        raise TypeError
    return value


def _json_text(value: Any) -> str:
    return exact_json.encode(value).decode()


def _decimal_text(value: Any) -> str:
    return value if value in _NOT_FINITE else text_of(value if type(value) is int else _exactly(Decimal, value))


def _decimal(precision: int, scale: int, size: int | None) -> Convert:
    limit = Decimal(1).scaleb(precision)

    def unscaled(value: Any) -> bytes:
        if type(value) is bool:
            raise TypeError
        scaled = EXACT.scaleb(value, scale)
        if scaled.copy_abs() >= limit or (number := int(scaled)) != scaled:
            raise ValueError
        return number.to_bytes(size or ((~number if number < 0 else number).bit_length() + 8) // 8, signed=True)

    return unscaled


def _integer(of: AvroType) -> Convert:
    limit = 2 ** _BITS[of.kind]
    parse: Callable[[str], int] | None = None
    if counted := moments.temporal(of.kind, of.logical):
        what, unit = counted
        ticks = moments.time_ticks_of if what == "time" else moments.ticks_of
        parse = moments.days_of if what == "date" else partial(ticks, unit=unit)

    def integer(value: Any) -> int:
        if type(value) is not int:
            value = parse(value) if parse and type(value) is str else _exactly(Decimal, value)
        if not -limit <= value < limit or (number := int(value)) != value:
            raise ValueError
        return number

    return integer


def _float(kind: str, value: Any) -> float:
    if value in _NOT_FINITE:
        return float(value)
    number = float(value if type(value) is int else _exactly(Decimal, value))
    if math.isinf(number):
        raise OverflowError
    if kind == "float":
        struct.pack("<f", number)  # raises if it is too large
    return number


def _bytes(size: int | None, value: Any) -> bytes:
    """PostgreSQL spells bytes in JSON as `\\x` and hex digits. Other text stands for its UTF-8."""
    text = _exactly(str, value)
    found: bytes = bytes.fromhex(text[2:]) if text.startswith("\\x") else text.encode()
    if size not in (None, len(found)):
        raise ValueError
    return found


def _symbol_or_default(of: AvroType, value: Any) -> Any:
    if type(value) is not str:
        raise _misfit(value, of)
    return value if value in of.declared["symbols"] else of.declared["default"]


def _symbol(of: AvroType, value: Any) -> Any:
    if value not in of.declared["symbols"]:
        raise ValueError
    return value
