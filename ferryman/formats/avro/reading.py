"""From Avro's binary encoding to a JSON document, with values spelt as PostgreSQL spells them in a default body."""

import io
import math
import struct
from ctypes import c_float
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from ferryman import exact_json
from ferryman.errors import Reject, describe
from ferryman.formats.avro import moments
from ferryman.formats.avro.schemas import AvroType, Member, fastavro, for_fastavro
from ferryman.formats.plan import Convert
from ferryman.formats.scalars import EXACT, number

_MAX_DECIMAL_BYTES = 1024


class AvroReader:
    """Decodes the bodies that one schema wrote."""

    def __init__(self, schema: AvroType) -> None:
        self._records: dict[int, Convert] = {}
        self._convert = self.converter(schema)
        self._plain = for_fastavro(schema)
        self._read = fastavro().schemaless_reader

    def __call__(self, encoded: bytes) -> Any:
        """Return the document. Raises `Reject` unless the bytes are exactly one value of the schema."""
        buffer = io.BytesIO(encoded)
        try:
            value = self._read(buffer, self._plain)
            document = self._convert(value) if self._convert else value
        except EOFError:
            raise Reject("it ends too soon") from None
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, struct.error) as error:
            raise Reject(describe(error)) from None
        if left := len(encoded) - buffer.tell():
            raise Reject(f"{left} byte(s) are left over")
        return document

    def converter(self, of: AvroType) -> Convert | None:
        """Return the function from what fastavro reads to the document's value, or None if the two are the same."""
        if of.kind == "record":
            return self._records.get(id(of)) or self._record(of)
        if of.kind == "union" and not of.optional:
            return partial(_branch, [self.converter(branch) for branch in of.inner])
        if of.kind not in ("union", "array", "map"):
            return self.scalar(of)
        if (inner := self.converter(of.optional or of.inner[0])) is None:
            return None
        if of.kind == "union":
            return lambda value: None if value is None else inner(value)
        if of.kind == "array":
            return lambda items: list(map(inner, items))
        return lambda items: {name: inner(item) for name, item in items.items()}

    def scalar(self, of: AvroType) -> Convert | None:
        """Return `converter`'s function for a type that contains no other."""
        return _scalar(of)

    def _record(self, of: AvroType) -> Convert:
        steps: list[tuple[str, Convert]] = []
        keys = [member.key for member in of.members]
        is_renamed = any(member.key != member.name for member in of.members)

        def record(value: dict[str, Any]) -> dict[str, Any]:
            for name, convert in steps:
                value[name] = convert(value[name])
            return dict(zip(keys, value.values(), strict=True)) if is_renamed else value

        self._records[id(of)] = record
        steps += [(member.name, convert) for member in of.members if (convert := self.converter(member.type))]
        return record


def _branch(converters: list[Convert | None], wrapped: dict[str, Any]) -> Any:
    ((index, value),) = wrapped.items()
    convert = converters[int(index)]
    return convert(value) if convert else value


def _scalar(of: AvroType) -> Convert | None:
    if of.holds:
        return exact_json.parse if of.holds == "json" else number
    if of.logical == "decimal" and of.kind in ("bytes", "fixed"):
        return partial(_decimal, of.declared.get("scale", 0))
    if counted := moments.temporal(of.kind, of.logical):
        what, unit = counted
        if what == "date":
            return moments.date_text
        if what == "time":
            return partial(moments.time_text, unit=unit)
        return partial(moments.timestamp_text, unit=unit, zone="+00:00" if what == "timestamp" else "")
    if of.kind == "fixed" and of.logical == "uuid":
        return lambda value: str(UUID(bytes=value))
    if of.kind == "fixed" and of.logical == "duration":
        return _duration
    if of.kind in ("bytes", "fixed"):
        return lambda value: f"\\x{value.hex()}"
    return {"float": single, "double": double}.get(of.kind)


def _decimal(scale: int, unscaled: bytes) -> Decimal:
    if len(unscaled) > _MAX_DECIMAL_BYTES:
        raise ValueError(f"a decimal has {len(unscaled)} bytes")
    return EXACT.scaleb(int.from_bytes(unscaled, signed=True), -scale)


def _duration(value: bytes) -> str:
    months, days, milliseconds = struct.unpack("<3I", value)
    return f"P{months}M{days}DT{milliseconds // 1000}.{milliseconds % 1000:03}S"


def double(value: float) -> Decimal | str:
    """Return a float as its shortest decimal. JSON has no NaN and no infinity, so those are text."""
    exact = Decimal(repr(value))
    return exact if math.isfinite(value) else str(exact)


def single(value: float) -> Decimal | str:
    """Return the shortest decimal that stands for a 32-bit float: 0.1, and not 0.10000000149011612."""
    for digits in range(6, 10):
        if c_float(short := float(f"{value:.{digits}g}")).value == value:
            return double(short)
    return double(value)


def default_of(member: Member) -> Any:
    """Return a field's default as a document's value."""
    return _default(member.type, member.declared["default"])


def _default(of: AvroType, value: Any) -> Any:
    """A schema spells a default in JSON as the primitive that is stored, and bytes as Latin-1 text."""
    if value is None:
        return None
    match of.kind:
        case "union":
            return _default(next(branch for branch in of.inner if branch.kind != "null"), value)
        case "record":
            return {
                it.key: _default(it.type, value[it.name]) if it.name in value else default_of(it) for it in of.members
            }
        case "array":
            return [_default(of.inner[0], item) for item in value]
        case "map":
            return {name: _default(of.inner[0], item) for name, item in value.items()}
        case "bytes" | "fixed":
            value = value.encode("latin-1")
        case "float" | "double":
            value = float(value)
    convert = _scalar(of)
    return convert(value) if convert else value
