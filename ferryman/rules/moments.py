"""Dates and times as a message spells them: in a format, in a time zone, or as a count since 1970."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ferryman.formats import scalars
from ferryman.formats.column_types import ColumnType
from ferryman.formats.plan import Convert, Misfit, Value
from ferryman.formats.scalars import CYCLE, shown, text_of
from ferryman.rules.rule_file import Spec

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOSECONDS = {"days": 86_400 * 10**9, "seconds": 10**9, "milliseconds": 10**6, "microseconds": 1000, "nanoseconds": 1}
_EDGE = re.compile(r"0001(-12-31T.*) BC|10000(-01-01T.*)")


def _moment(text: str, column: ColumnType, zone: tzinfo) -> datetime:
    """Read a stored value as a moment in the zone. In UTC, the first day of year 1 may still be in 1 BC."""
    shift, shifted = 0, f"2000-01-01T{text}" if column.kind == "time" else text
    if edge := _EDGE.fullmatch(text):
        shift, shifted = (CYCLE, f"{CYCLE:04}{edge[1]}") if edge[1] else (-CYCLE, f"{10000 - CYCLE}{edge[2]}")
    try:
        moment = datetime.fromisoformat(shifted)
        moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
        return moment.replace(year=moment.year - shift) if shift else moment
    except (ValueError, OverflowError):
        raise Misfit(f"{shown(text)} is not a date or time that a format can spell") from None


def zoned(column: ColumnType, zone: tzinfo, read: Convert) -> Value:
    """Return the conversion of an instant that is sent in ISO 8601, in a time zone."""

    def write(text: str) -> str:
        try:
            moment = _moment(text, column, zone)
        except Misfit:
            return text  # infinity, or a moment that is before year 1 in this zone
        # Year 1 has the zone's local mean time, whose offset has seconds, and so is no valid offset in a message.
        return (moment.replace(tzinfo=None) if moment.year == 1 and moment.strftime("%z")[5:] else moment).isoformat()

    return Value("instant", write, read)


def counted(unit: str, column: ColumnType, zone: tzinfo) -> Value:
    """Return the conversion of a date or time that travels as a number of units since 1970. It is rounded down."""
    size = _NANOSECONDS[unit]

    def write(text: str) -> int:
        return (_moment(text, column, zone) - _EPOCH) // timedelta(microseconds=1) * 1000 // size

    def read(value: Any) -> str | None:
        try:
            if (count := scalars.number(value)) is None:
                return None
            moment = _EPOCH + timedelta(microseconds=int(scalars.EXACT.multiply(Decimal(count), size)) // 1000)
        except (Misfit, ValueError, OverflowError):
            raise Misfit(f"{shown(value)} is not a count of {unit} since 1970 within the years 1 to 9999") from None
        if column.kind == "date" and moment.time() != time():
            raise Misfit(f"{shown(value)} has a time of day, and the column has none")
        return scalars.stored_moment(moment, column, zone)

    return Value("integer", write, read)


def formatted(spec: Spec, pattern: str, column: ColumnType, zone: tzinfo) -> Value:
    """Return the conversion of a date or time by `strftime` directives. Raises `Mistakes`."""
    try:
        if pattern == "%s" or pattern.lower().startswith(("epoch", "unix")):
            raise spec.mistake("format", "a format cannot count from 1970", "write epoch: seconds, or milliseconds")
        if "%" not in pattern:
            raise ValueError("it has no % directive")
        datetime.strptime(datetime(2004, 11, 23, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, re.error) as error:
        raise spec.mistake("format", f'the format "{pattern}" is wrong: {error}', 'write it as "%d.%m.%Y"') from None

    @lru_cache(1024)
    def write(text: str) -> str:
        moment = _moment(text, column, zone)
        # The C library does not pad an early year, and could not read it back.
        return moment.strftime(pattern if moment.year > 999 else pattern.replace("%Y", f"{moment.year:04}"))

    @lru_cache(1024)
    def read(text: str) -> str | None:
        try:
            return scalars.stored_moment(datetime.strptime(text, pattern), column, zone) if text else None
        except (ValueError, OverflowError):
            raise Misfit(f'{shown(text)} is not a date of the format "{pattern}"') from None

    return Value("text", write, lambda value: read(text_of(value).strip()))
