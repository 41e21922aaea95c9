"""How Debezium describes and encodes the values of each of PostgreSQL's types."""

import re
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import GenericAlias
from typing import Any

import msgspec
from msgspec import Raw

from ferryman.config.envelopes import Debezium
from ferryman.formats.debezium import times

DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
BITS = "io.debezium.data.Bits"
JSON = "io.debezium.data.Json"
POINT = "io.debezium.data.geometry.Point"
INFINITE_DATES = {"infinity": 2_146_033_979, "-infinity": -2_147_472_691}
_INFINITE_MICROS = {"infinity": 2**63 - 1, "-infinity": -(2**63)}
_INFINITE_MILLIS = {"infinity": 9_223_372_036_825_200_000, "-infinity": -9_223_372_036_832_400_000}
_NULL = Raw(b"null")
_SQL_TYPE = re.compile(r"(?:.+\.)?([^(\[]+?) *(?:\( *(\d+) *(?:, *(-?\d+) *)?\))?( [^(\[]+)?(\[\])*")
_SYNONYMS = {
    "int2": "smallint",
    "int": "integer",
    "int4": "integer",
    "int8": "bigint",
    "decimal": "numeric",
    "float4": "real",
    "float8": "double precision",
    "bool": "boolean",
    "varbit": "bit varying",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
    "time with time zone": "timetz",
}
_TEXTS = ("text", "character varying", "varchar", "character", "char", "bpchar", '"char"', "name", "citext")
_OTHER_STRINGS = ("inet", "cidr", "macaddr", "macaddr8", "int4range", "int8range", "numrange", "daterange")


@dataclass(frozen=True)
class Encoding:
    """What Debezium makes of one type's values.

    Attributes:
        schema: Kafka Connect's schema, without what depends on the column.
        given_as: The Python type that PostgreSQL's JSON of a value is read as. `Raw` takes the text, a null too.
        encode: Converts such a value, or is None if it is sent as it is. Bytes are then written as Base64.
        zero: PostgreSQL's JSON of the value that Debezium gives a NOT NULL column whose value it does not know.
        has_defaults: Whether Debezium puts a column's default in the schema.
    """

    schema: Mapping[str, Any]
    given_as: Any = str
    encode: Callable[[Any], Any] | None = None
    zero: str = '""'
    has_defaults: bool = True


def _named(type: str, name: str, **more: object) -> dict[str, Any]:
    return {"type": type, "name": name, "version": 1, **more}


def _fields(*fields: tuple[str, str, bool]) -> list[dict[str, Any]]:
    return [{"type": type, "optional": optional, "field": name} for name, type, optional in fields]


def field_schema(schema: Mapping[str, Any], optional: bool, **more: object) -> dict[str, Any]:
    """Return a schema with its members in the JSON converter's order, on which the bytes of a key depend."""
    return {name: schema[name] for name in ("type", "fields", "items") if name in schema} | {
        "optional": optional,
        **schema,
        **more,
    }


def _twos_complement(number: int) -> bytes:
    return number.to_bytes((~number if number < 0 else number).bit_length() // 8 + 1, signed=True)


def _digits(raw: Raw) -> bytes | None:
    """Return a number as it is written, or None for a null, NaN or an infinity, which a Connect decimal lacks."""
    text = bytes(raw)
    if text[-1] <= 57 and text[0] != 34:  # it ends in a digit, and is no string
        return text
    if text not in (b"null", b'"NaN"', b'"Infinity"', b'"-Infinity"'):
        raise ValueError(f"{text!r} is not a number")
    return None


def _fixed_decimal(scale: int, raw: Raw) -> bytes | None:
    if (digits := _digits(raw)) is None:
        return None
    whole, _, fraction = digits.partition(b".")
    number = int(whole + fraction)
    if (extra := len(fraction) - scale) > 0 and number % 10**extra:
        raise ValueError(f"{digits!r} does not have the scale {scale}")
    return _twos_complement(number // 10**extra if extra > 0 else number * 10**-extra)


def _variable_decimal(raw: Raw) -> dict[str, Any] | None:
    if (digits := _digits(raw)) is None:
        return None
    whole, _, fraction = digits.partition(b".")
    fraction = fraction.rstrip(b"0")
    return {"scale": len(fraction), "value": _twos_complement(int(whole + fraction))}


def _decimal_string(scale: int, raw: Raw) -> str | None:
    if (digits := _digits(raw)) is None:
        return {b'"NaN"': "NAN", b'"Infinity"': "POSITIVE_INFINITY", b'"-Infinity"': "NEGATIVE_INFINITY"}.get(
            bytes(raw)
        )
    whole, _, fraction = digits.decode().partition(".")
    return f"{whole}.{fraction.ljust(scale, '0')}" if fraction or scale > 0 else whole


def _decimal_double(raw: Raw) -> float | Raw:
    return raw if (digits := _digits(raw)) is None else float(digits)


def _decimal(options: Debezium, scale: int | None, precision: int | None = None) -> Encoding:
    if options.decimal_handling_mode == "string":
        return Encoding({"type": "string"}, Raw, partial(_decimal_string, scale or 0), "0")
    if options.decimal_handling_mode == "double":
        return Encoding({"type": "double"}, Raw, _decimal_double, "0")
    if scale is None:
        fields = _fields(("scale", "int32", False), ("value", "bytes", False))
        schema = _named("struct", VARIABLE_DECIMAL, doc="Variable scaled decimal", fields=fields)
        return Encoding(schema, Raw, _variable_decimal, "0", has_defaults=False)
    parameters = {"scale": str(scale)} | ({"connect.decimal.precision": str(precision)} if precision else {})
    return Encoding(_named("bytes", DECIMAL, parameters=parameters), Raw, partial(_fixed_decimal, scale), "0")


def _money(options: Debezium) -> Encoding:
    number = _decimal(options, 2)

    def encode(text: str) -> Any:
        return number.encode and number.encode(Raw(text.replace("$", "").replace(",", "")))

    return Encoding(number.schema, str, encode, '"0"', has_defaults=False)


def _counted(read: Callable[[str], int], unit: int, infinite: Mapping[str, int]) -> Callable[[str], int]:
    return lambda text: infinite[text] if text in infinite else read(text) // unit


def _temporal(name: str, digits: int, options: Debezium) -> Encoding:
    """A time or a timestamp is in milliseconds if its column has no more digits, and otherwise in microseconds."""
    is_connect = options.time_precision_mode == "connect"
    family = "org.apache.kafka.connect.data." if is_connect else "io.debezium.time."
    unit, micro = (1000, "") if is_connect or digits <= 3 else (1, "Micro")
    if name == "date":
        encode = _counted(times.timestamp_micros, times.DAY, INFINITE_DATES)
        return Encoding(_named("int32", f"{family}Date"), str, encode, '"1970-01-01"')
    if name == "time":
        schema = _named("int64" if micro else "int32", f"{family}{micro}Time")
        return Encoding(schema, str, _counted(times.time_micros, unit, {}), '"00:00:00"')
    encode = _counted(times.timestamp_micros, unit, _INFINITE_MICROS if micro else _INFINITE_MILLIS)
    return Encoding(_named("int64", f"{family}{micro}Timestamp"), str, encode, '"1970-01-01T00:00:00"')


def _bits(length: int) -> Encoding:
    def encode(text: str) -> bytes:
        number = int(text or "0", 2)
        return number.to_bytes((number.bit_length() + 7) // 8, "little")

    if length == 1:
        return Encoding({"type": "boolean"}, str, lambda text: bool(encode(text)), '"0"')
    return Encoding(_named("bytes", BITS, parameters={"length": str(length)}), str, encode)


def _bytes(text: str) -> bytes:
    if not text.startswith("\\x"):
        raise ValueError(f"{text[:20]!r} is not binary")
    return bytes.fromhex(text[2:])


def _point(text: str) -> dict[str, Any]:
    x, y = map(float, text.strip("()").split(","))
    return {"x": x, "y": y, "wkb": struct.pack("<BIdd", 1, 1, x, y), "srid": None}


def _json_text(raw: Raw) -> str | None:
    return None if raw == _NULL else bytes(raw).decode()


_POINT_FIELDS = _fields(("x", "double", False), ("y", "double", False), ("wkb", "bytes", True), ("srid", "int32", True))
_FIXED = {
    **dict.fromkeys(_TEXTS, Encoding({"type": "string"})),
    **dict.fromkeys((*_OTHER_STRINGS, "tsrange", "tstzrange"), Encoding({"type": "string"}, has_defaults=False)),
    **dict.fromkeys(("json", "jsonb"), Encoding(_named("string", JSON), Raw, _json_text, "{}")),
    "smallint": Encoding({"type": "int16"}, int, zero="0"),
    "integer": Encoding({"type": "int32"}, int, zero="0"),
    "bigint": Encoding({"type": "int64"}, int, zero="0"),
    "oid": Encoding({"type": "int64"}, str, int, '"0"', has_defaults=False),
    "real": Encoding({"type": "float"}, float | str, zero="0"),
    "double precision": Encoding({"type": "double"}, float | str, zero="0"),
    "boolean": Encoding({"type": "boolean"}, bool, zero="false"),
    "bytea": Encoding({"type": "bytes"}, str, _bytes, '"\\\\x"', has_defaults=False),
    "uuid": Encoding(_named("string", "io.debezium.data.Uuid"), zero='"00000000-0000-0000-0000-000000000000"'),
    "xml": Encoding(_named("string", "io.debezium.data.Xml")),
    "ltree": Encoding(_named("string", "io.debezium.data.Ltree"), has_defaults=False),
    "tsvector": Encoding(_named("string", "io.debezium.data.Tsvector"), has_defaults=False),
    "hstore": Encoding(
        _named("string", JSON), dict[str, str | None], lambda it: msgspec.json.encode(it).decode(), "{}", False
    ),
    "point": Encoding(
        _named("struct", POINT, doc="Geometry (POINT)", fields=_POINT_FIELDS), str, _point, '"(0,0)"', False
    ),
    "timetz": Encoding(_named("string", "io.debezium.time.ZonedTime"), str, times.zoned_time, '"00:00:00+00"', False),
    "interval": Encoding(
        _named("int64", "io.debezium.time.MicroDuration"),
        str,
        _counted(times.interval_micros, 1, _INFINITE_MICROS),
        '"PT0S"',
    ),
}


def _scalar(name: str, size: int | None, scale: int | None, options: Debezium) -> Encoding | None:
    digits = 6 if size is None else size
    match name:
        case "numeric":
            return _decimal(options, None if size is None else scale or 0, size)
        case "money":
            return _money(options)
        case "date" | "time" | "timestamp":
            return _temporal(name, digits, options)
        case "timestamptz":
            schema = _named("string", "io.debezium.time.ZonedTimestamp")
            return Encoding(schema, str, partial(times.zoned_timestamp, digits), '"1970-01-01T00:00:00+00:00"')
        case "bit" | "bit varying":
            return _bits(size or (1 if name == "bit" else 2**31 - 1))
    return _FIXED.get(name)


def _array(element: Encoding, nullable: bool) -> Encoding:
    encode = element.encode
    return Encoding(
        {"type": "array", "items": field_schema(element.schema, nullable)},
        GenericAlias(list, Raw if element.given_as is Raw else element.given_as | None),
        encode and (lambda values: [None if value is None else encode(value) for value in values]),
        "[]",
        has_defaults=False,
    )


def encoding_of(sql_type: str, options: Debezium, labels: Sequence[str] | None = None) -> Encoding | None:
    """Return the encoding of a type, or None if a column of that type is left out.

    Args:
        sql_type: The type as SQL spells it, such as `numeric(12,2)[]`.
        options: The connector's settings.
        labels: The values of an enum, or of an array's enum.
    """
    if not (found := _SQL_TYPE.fullmatch(sql_type.strip().lower())):
        return None
    name = found[1] + (found[4] or "")
    name = "interval" if name.startswith("interval") else _SYNONYMS.get(name, name)
    if labels is not None:
        schema = _named("string", "io.debezium.data.Enum", parameters={"allowed": ",".join(labels)})
        element: Encoding | None = Encoding(schema)
    else:
        element = _scalar(name, found[2] and int(found[2]), found[3] and int(found[3]), options)  # type: ignore[arg-type]
    if element is None or not found[5]:
        return element
    return None if name == "interval" else _array(element, nullable=labels is None)


def as_nullable(encoding: Encoding) -> Encoding:
    """Return the same encoding for a column that may hold nulls."""
    return encoding if encoding.given_as is Raw else replace(encoding, given_as=encoding.given_as | None)
