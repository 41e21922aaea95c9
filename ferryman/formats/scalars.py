"""Reading one incoming value for a column. Where PostgreSQL would guess or round, the value is refused."""

import re
from datetime import UTC, datetime, time, tzinfo
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from typing import Any

from ferryman import exact_json
from ferryman.errors import suggestion
from ferryman.formats import structures
from ferryman.formats.column_types import ColumnType
from ferryman.formats.plan import Convert, Misfit

EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP)
MAX_EXPONENT = 1000
CYCLE = 400
"""The years after which the calendar repeats. A moment at the edge of Python's range is converted that far inside."""

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?")
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "infinity": "Infinity", "-inf": "-Infinity", "-infinity": "-Infinity"}
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_ISO = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d.*|(Z|[-+]\d\d:\d\d))?")
_MAY_BE_EMPTY = {"xml", "varbit", "tsvector", "tsquery", "ltree"}
_BEYOND_PYTHON = re.compile(r"-?infinity|\d{5,}-\d\d-\d\d.*|\d{4}-\d\d-\d\d.* BC")


def text_of(value: Any) -> str:
    """Return a value as XML and message keys spell it."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}" if abs(value.adjusted()) <= MAX_EXPONENT else str(value)
    return exact_json.encode(value).decode()


def shown(value: Any) -> str:
    """Return a value as an error quotes it: in JSON, and cut short if it is long."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    text = exact_json.encode(value).decode()
    return text if len(text) <= 80 else text[:77] + "..."


def is_same(wanted: Any, given: Any) -> bool:
    """Return whether a message's value is one that a rules file names. In XML a number or a boolean comes as text."""
    if given is None or isinstance(given, dict | list):
        return False
    text = text_of(given).strip()
    if isinstance(wanted, bool):
        return _TRUTHS.get(text.lower()) is wanted
    if isinstance(wanted, int | Decimal) and _NUMBER.fullmatch(text):
        return Decimal(text) == wanted
    return text == text_of(wanted).strip()


def reader(column: ColumnType, zone: tzinfo = UTC, rounds: bool = False) -> Convert:
    """Return the function that reads a value for a column. An empty value is a null, unless the type has one."""
    match column.kind:
        case "text":
            return _text
        case "integer":
            return _integer
        case "decimal" if column.scale is not None:
            return _scaled(column.scale, rounds)
        case "decimal" | "float":
            return number
        case "boolean":
            return _boolean
        case "date" | "timestamp" | "instant":
            return lambda value: _moment(value, column, zone)
        case "time":
            return _time
        case "json":
            return structures.reader(column.column.base)
    if column.column.base.name in _MAY_BE_EMPTY:
        return _text
    return _labelled(column.labels) if column.labels else lambda value: _text(value).strip() or None


def _text(value: Any) -> str:
    if type(value) is not str:
        if isinstance(value, dict | list):
            hint = "; choose one with pick:, or read them all with rows: and item:" if isinstance(value, list) else ""
            raise Misfit(f"expected a single value, not {shown(value)}{hint}")
        return text_of(value)
    if "\0" in value:
        raise Misfit("the text holds a NUL character, which PostgreSQL cannot store")
    return value


def number(value: Any) -> Any:
    """Read a number exactly. An empty text gives None, and NaN and the infinities stay text. Raises `Misfit`."""
    if type(value) is int:
        return value
    if type(value) is not Decimal:
        text = _text(value).strip()
        if not text or text.lower() in _NOT_FINITE:
            return _NOT_FINITE.get(text.lower())
        if not _NUMBER.fullmatch(text):
            hint = "; if it is, give the field decimal: or thousands:" if re.fullmatch(r"[-+\d,.'\s]+", text) else ""
            raise Misfit(f"{shown(value)} is not a number{hint}")
        value = Decimal(text)
    if abs(value.adjusted()) > MAX_EXPONENT:
        raise Misfit(f"{shown(value)} has more than {MAX_EXPONENT} digits")
    return value


def _integer(value: Any) -> Any:
    if type(value) is int:
        return value
    found = number(value)
    if found is not None and (isinstance(found, str) or found != int(found)):
        raise Misfit(f"{shown(value)} is not a whole number")
    return None if found is None else int(found)


def _scaled(scale: int, rounds: bool) -> Convert:
    step = Decimal(1).scaleb(-scale)

    def read(value: Any) -> Any:
        if type(value) is Decimal and value.same_quantum(step):
            return value
        found = number(value)
        if isinstance(found, Decimal) and not rounds and EXACT.quantize(found, step) != found:
            raise Misfit(f"{shown(value)} has more than the column's {scale} decimal places; allow it with round: true")
        return found

    return read


def _boolean(value: Any) -> bool | None:
    if type(value) is bool:
        return value
    text = _text(value).strip().lower()
    if text and text not in _TRUTHS:
        raise Misfit(f"{shown(value)} is neither true nor false; give the field values:")
    return _TRUTHS.get(text)


def _labelled(labels: tuple[str, ...]) -> Convert:
    def read(value: Any) -> str | None:
        if (text := _text(value)) in labels or (text := text.strip()) in labels or not text:
            return text if text in labels else None
        raise Misfit(f"{shown(value)} is not one of {', '.join(labels[:20])}{suggestion(text, labels)}")

    return read


def _time(value: Any) -> str | None:
    text = _text(value).strip()
    if text and not re.fullmatch(r"\d\d?:\d\d(:\d\d(\.\d+)?)?", text):
        raise Misfit(f"{shown(value)} is not a time like 14:30:00; give the field a format:")
    return text or None


def _moment(value: Any, column: ColumnType, zone: tzinfo) -> str | None:
    text = _text(value).strip()
    if not text or _BEYOND_PYTHON.fullmatch(text):
        return text or None
    if not (found := _ISO.fullmatch(text.upper())):
        raise Misfit(f"{shown(value)} is not a date like 2024-12-31; give the field a format: or an epoch:")
    try:
        moment = datetime.fromisoformat(f"{found[1]}T00:00{found[2]}" if found[2] else found[0])
        if column.kind == "date" and moment.time() != time():
            raise ValueError("it has a time of day, and the column has none")
        return stored_moment(moment, column, zone)
    except (ValueError, OverflowError) as error:
        raise Misfit(f"{shown(value)} is not a valid date: {error}") from None


def stored_moment(moment: datetime, column: ColumnType, zone: tzinfo) -> str:
    """Return a moment as text for a column. The text means the same under any time zone and date style."""
    if column.kind == "date":
        return moment.date().isoformat()
    if column.kind == "time":
        return moment.time().isoformat()
    if column.kind == "instant":
        return _converted(moment if moment.tzinfo else moment.replace(tzinfo=zone), UTC, keeps_offset=True)
    return _converted(moment, zone, keeps_offset=False) if moment.tzinfo else moment.isoformat()


def _converted(moment: datetime, zone: tzinfo, keeps_offset: bool) -> str:
    """Spell a moment in another zone, where year 1 may become 1 BC, and 9999 may become 10000."""
    shift = {1: CYCLE, 9999: -CYCLE}.get(moment.year, 0)
    local = (moment.replace(year=moment.year + shift) if shift else moment).astimezone(zone)
    rest, year = (local if keeps_offset else local.replace(tzinfo=None)).isoformat()[4:], local.year - shift
    return f"{year:04}{rest}" if year else f"0001{rest} BC"
