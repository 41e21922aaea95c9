"""Reading Debezium's keys and change events as plain rows."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import msgspec
from msgspec import Raw

from ferryman import exact_json
from ferryman.config.envelopes import Debezium
from ferryman.errors import Reject
from ferryman.formats.debezium import encodings, times
from ferryman.formats.records import Decoded, FieldTypes, key_text
from ferryman.messages import to_bytes

Decode = Callable[[Any], Any]
Decoders = Mapping[str, Decode]

_NULL = Raw(b"null")
_MISFIT = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError)
_UNAVAILABLE = "__debezium_unavailable_value"
_TEXT_FORMS = [
    _UNAVAILABLE,
    b64encode(_UNAVAILABLE.encode()).decode(),
    "\\x" + _UNAVAILABLE.encode().hex(),
    f'{{"{_UNAVAILABLE}":"{_UNAVAILABLE}"}}',
]
_PLACEHOLDERS = [
    *_TEXT_FORMS,
    *([text] for text in (*_TEXT_FORMS, "b68a35a7-17ad-35b3-af2a-ae46edb4545a")),
    list(_UNAVAILABLE.encode()),
    {_UNAVAILABLE: _UNAVAILABLE},
]
"""What stands for a large value that an update left alone, in a column of each type."""
_MAY_HOLD_PLACEHOLDER = re.compile(rb"__debezium_|X19kZWJleml1bV|5f5f646562657a|b68a35a7-|95,\s*95,\s*100")
_NOT_FINITE = {"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity"}
_LARGEST_SCALE = 16_383


def _base64(text: str) -> bytes:
    return b64decode(text, validate=True)


def _decimal(scale: int, value: Any) -> Any:
    """A number is what the JSON converter writes under `decimal.format=NUMERIC`."""
    if not isinstance(value, str):
        return value
    if abs(scale) > _LARGEST_SCALE:
        raise ValueError(f"{scale} is not a scale")
    sign, digits, _ = Decimal(int.from_bytes(_base64(value), signed=True)).as_tuple()
    return Raw(format(Decimal((sign, digits, -scale)), "f"))


def _variable_decimal(value: Mapping[str, Any]) -> Any:
    return _decimal(value["scale"], value["value"])


def _date(days: int) -> str:
    if not encodings.INFINITE_DATES["-infinity"] < days < encodings.INFINITE_DATES["infinity"]:
        if abs(days) > 2**31:
            raise ValueError(f"{days} is not a number of days")
        return "infinity" if days > 0 else "-infinity"
    return times.date_text(days)


def _counted(spell: Callable[[int], str], nanoseconds: int) -> Decode:
    def decode(count: int) -> str:
        if abs(count) >= 9_223_372_036_825_200_000:
            return "infinity" if count > 0 else "-infinity"
        return spell(int(count) * nanoseconds // 1000)

    return decode


def _bits(length: int, text: str) -> str:
    """The leading zeros of a value of varying length are not sent."""
    number = int.from_bytes(_base64(text), "little")
    return (f"{number:b}" if number else "").zfill(length if length < 2**23 else 0)


_BY_NAME: dict[str, Decode] = {
    encodings.VARIABLE_DECIMAL: _variable_decimal,
    encodings.JSON: msgspec.json.Decoder(Raw).decode,
    encodings.POINT: lambda point: f"({point['x']},{point['y']})",
    "io.debezium.time.ZonedTimestamp": times.instant_text,
    "io.debezium.time.ZonedTime": lambda text: text.replace("Z", "+00"),
    **dict.fromkeys(("io.debezium.time.Date", "org.apache.kafka.connect.data.Date"), _date),
    **{
        f"{family}{kind}": _counted(spell, nanoseconds)
        for kind, spell in (
            ("Time", times.time_text),
            ("Timestamp", times.timestamp_text),
            ("Duration", times.interval_text),
        )
        for family, nanoseconds in (
            ("org.apache.kafka.connect.data.", 1_000_000),
            ("io.debezium.time.", 1_000_000),
            ("io.debezium.time.Micro", 1000),
            ("io.debezium.time.Nano", 1),
        )
    },
}


def _decoder(schema: Mapping[str, Any]) -> Decode | None:
    """Return what decodes the values of a Connect schema, or None if they need no decoding."""
    name, parameters = schema.get("name"), schema.get("parameters") or {}
    if name == encodings.DECIMAL:
        return partial(_decimal, int(parameters["scale"]))
    if name == encodings.BITS:
        return partial(_bits, int(parameters["length"]))
    if name in _BY_NAME:
        return _BY_NAME[name]
    if schema["type"] == "bytes":
        return lambda text: "\\x" + _base64(text).hex()
    if schema["type"] == "array" and (element := _decoder(schema["items"])):
        return partial(_each, element)
    return None


def _each(decode: Decode, values: list[Any]) -> list[Any]:
    return [None if value is None else decode(value) for value in values]


@lru_cache(256)
def _embedded(text: bytes, part: str | None) -> Decoders:
    """Return the decoders of a struct's fields, or of those of its field `part`."""
    try:
        fields = msgspec.json.decode(text).get("fields") or ()
        if part:
            fields = next(it["fields"] for it in fields if it["field"] == part)
        return {it["field"]: decode for it in fields if (decode := _decoder(it))}
    except (*_MISFIT, StopIteration):
        raise Reject("its embedded schema is not that of a Debezium change event") from None


def _guessing(schema: Mapping[str, Any]) -> Decode | None:
    """Return a decoder for values that probably have this schema. One of another JSON type is left as it is."""
    if schema["type"] == "array":
        element = _guessing(schema["items"])
        return element and (lambda value: _each(element, value) if isinstance(value, list) else value)
    if (decode := _decoder(schema)) is None:
        return None
    kind = int if schema["type"].startswith("int") else dict if schema["type"] == "struct" else str

    def guess(value: Any) -> Any:
        if _is_variable_decimal(value):
            return _variable_decimal(value)
        if schema.get("name") == encodings.VARIABLE_DECIMAL and isinstance(value, str):
            raise ValueError("its scale is not known")
        is_decoded = schema["type"] == "bytes" and str(value).startswith("\\x")
        return decode(value) if type(value) is kind and not is_decoded else value

    return guess


def _is_variable_decimal(value: Any) -> bool:
    return type(value) is dict and value.keys() == {"scale", "value"}


class _Event(msgspec.Struct, gc=False):
    """A change event, or Kafka Connect's wrapping of one."""

    op: str | None = None
    after: Raw = _NULL
    source: Raw = _NULL
    schema: Raw = _NULL
    payload: "_Event | None" = None


_EVENT = msgspec.json.Decoder(_Event | None).decode


class EventReader:
    """The decoding step that turns a change event into its row, and a delete event into a tombstone.

    Args:
        options: They say how the values are encoded in a record that has no embedded schema.
    """

    def __init__(self, options: Debezium) -> None:
        self._options = options
        self._by_type = lru_cache(1024)(self._decoder_of_type)

    def __call__(self, record: Decoded, field_types: FieldTypes | None) -> Decoded:
        event, schema = _parse(record.body)
        if event is None or event.op == "d":
            if record.key is None:
                raise Reject("a deletion with no key cannot be applied; set the connector's message.key.columns")
            body = None
        elif event.op in ("c", "u", "r") and bytes(event.after)[:1] == b"{":
            row = _available(event)
            body = exact_json.encode(self._decoded(row, schema, "after", field_types))
        else:
            raise Reject(_refusal(event))
        fields = self.key_fields(record, field_types)
        return Decoded(key_text(fields), body, fields) if fields else Decoded(record.key, body)

    def key_fields(self, record: Decoded, field_types: FieldTypes | None) -> Mapping[str, Any] | None:
        """Return the key's values by name, or None if the key is not a struct and so stays as it is."""
        fields, schema = record.key_fields, None
        if fields is None:
            text = to_bytes(record.key or "").removeprefix(b"\xef\xbb\xbf").lstrip()
            if text.startswith(b"Struct{"):
                raise Reject("its key was written by the StringConverter; give the connector the JSON key.converter")
            if not text.startswith(b"{"):
                return None
            fields = exact_json.parse(text, "the key")
            if fields.keys() == {"schema", "payload"} and isinstance(fields["schema"], dict):
                fields, schema = fields["payload"], fields["schema"]
                if not isinstance(fields, dict):  # a transformation has taken one field out
                    return None
        decoded = self._decoded(dict(fields), schema and exact_json.encode(schema), None, field_types)
        return {name: exact_json.decode(bytes(it)) if isinstance(it, Raw) else it for name, it in decoded.items()}

    def _decoded(
        self, row: dict[str, Any], schema: bytes | None, part: str | None, field_types: FieldTypes | None
    ) -> dict[str, Any]:
        if schema:
            decoders = _embedded(schema, part)
        else:
            types = {**(field_types() if field_types else {}), **self._options.types}
            folded = {name.casefold(): it for name, it in types.items()}
            found = ((name, types.get(name) or folded.get(name.casefold())) for name in row)
            decoders = {name: decode for name, of in found if (decode := self._by_type(of))}
        for name, decode in decoders.items():
            if (value := row.get(name)) is not None:
                try:
                    row[name] = decode(value)
                except _MISFIT as error:
                    fix = "" if schema else "; give its type in the source with Debezium(types=)"
                    raise Reject(f'the field "{name}" cannot be decoded: {error}{fix}') from None
        return row

    def _decoder_of_type(self, sql_type: str | None) -> Decode | None:
        if sql_type is None:
            return lambda value: _variable_decimal(value) if _is_variable_decimal(value) else value
        if self._options.decimal_handling_mode == "string" and sql_type.lower().startswith(("numeric", "decimal")):
            return lambda value: _NOT_FINITE.get(value, value) if isinstance(value, str) else value
        encoding = encodings.encoding_of(sql_type, self._options)
        return _guessing(encoding.schema) if encoding else None


def _parse(body: bytes | None) -> tuple[_Event | None, bytes | None]:
    """Return the event, or None for a tombstone, and its embedded schema."""
    try:
        event = None if body is None else _EVENT(body.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError) as error:
        raise Reject(f"the body is not a Debezium change event: {error}") from None
    if event is not None and event.payload is not None:
        return event.payload, None if event.schema == _NULL else bytes(event.schema)
    # Old releases of the JSON converter wrap a tombstone too.
    is_wrapped_tombstone = event and not event.op and exact_json.parse(body or b"") == {"schema": None, "payload": None}
    return None if is_wrapped_tombstone else event, None


def _available(event: _Event) -> dict[str, Any]:
    """Return the event's row, without the columns whose values Debezium could not learn."""
    row: dict[str, Any] = exact_json.parse(bytes(event.after))
    if _MAY_HOLD_PLACEHOLDER.search(event.after):
        for name in [name for name, value in row.items() if value in _PLACEHOLDERS]:
            if event.op == "c":
                raise Reject(
                    f'the row has moved to this key, and Debezium did not send its large value of "{name}"; '
                    "set REPLICA IDENTITY FULL on the source table, and have Debezium send the row again"
                )
            del row[name]
    return row


def _refusal(event: _Event) -> str:
    if event.op == "t":
        source = exact_json.parse(bytes(event.source))
        table = ".".join(str(source.get(it)) for it in ("schema", "table")) if isinstance(source, dict) else "?"
        return (
            f"the source table {table} was truncated, and Debezium does not say which rows it had; "
            "delete the rows here that it no longer has, then discard this message"
        )
    if event.op is None:
        return 'the body is not a Debezium change event, as it has no "op"; if it is the row itself, remove envelope='
    return f"a change event with op {event.op!r} has no row to hand over"
