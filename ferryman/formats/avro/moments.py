"""Avro's dates and times, which are numbers, to and from the text that PostgreSQL writes in JSON.

`infinity` and `-infinity` are the largest and the smallest number of the type.
"""

import re
from datetime import time

from ferryman.formats.debezium import times

UNITS = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}

_MOMENT = re.compile(r"(\d{4,7}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d+))?(Z|[-+][\d:]+)?)?( BC)?", re.ASCII)
_INFINITE_DAYS = {"infinity": 2**31 - 1, "-infinity": -(2**31)}
_INFINITE_TICKS = {"infinity": 2**63 - 1, "-infinity": -(2**63)}
_INFINITE_DAY_NAMES = {number: name for name, number in _INFINITE_DAYS.items()}
_INFINITE_TICK_NAMES = {number: name for name, number in _INFINITE_TICKS.items()}


def ticks_of(text: str, unit: int) -> int:
    """Return a timestamp as `unit`ths of a second since 1970. One with no zone counts as UTC. Raises `ValueError`."""
    if text in _INFINITE_TICKS:
        return _INFINITE_TICKS[text]
    if not (found := _MOMENT.fullmatch(text)):
        raise ValueError(text)
    day, clock, fraction, zone, era = found.groups()
    offset = time.fromisoformat(f"00:00{zone or 'Z'}").utcoffset()
    seconds = times.timestamp_micros(f"{day}T{clock or '00:00'}{era or ''}") // times.SECOND
    seconds -= int(offset.total_seconds()) if offset else 0
    return seconds * unit + int((fraction or "")[:9].ljust(9, "0")) * unit // 10**9


def days_of(text: str) -> int:
    """Return a date as days since 1970. Raises `ValueError`, also if it has a time of day."""
    if text in _INFINITE_DAYS:
        return _INFINITE_DAYS[text]
    days, rest = divmod(ticks_of(text, 10**6), 86_400 * 10**6)
    if rest:
        raise ValueError(text)
    return days


def time_ticks_of(text: str, unit: int) -> int:
    """Return a time as `unit`ths of a second since midnight. Raises `ValueError`."""
    clock = time.fromisoformat(text)
    if clock.tzinfo or text.startswith("24"):
        raise ValueError(text)
    return ((clock.hour * 60 + clock.minute) * 60 + clock.second) * unit + clock.microsecond * unit // 10**6


def date_text(days: int) -> str:
    """Return the date that is so many days after 1970."""
    return _INFINITE_DAY_NAMES.get(days) or times.date_text(days)


def time_text(ticks: int, unit: int) -> str:
    """Return the time that is so many `unit`ths of a second after midnight."""
    if not 0 <= ticks <= 86_400 * unit:
        raise ValueError(f"{ticks} is not a time of day")
    seconds, fraction = divmod(ticks, unit)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{str(unit + fraction)[1:].rstrip('0')}" if fraction else clock


def timestamp_text(ticks: int, unit: int, zone: str) -> str:
    """Return the timestamp that is so many `unit`ths of a second after 1970, followed by `zone`."""
    if ticks in _INFINITE_TICK_NAMES:
        return _INFINITE_TICK_NAMES[ticks]
    days, rest = divmod(ticks, 86_400 * unit)
    day, space, era = times.date_text(days).partition(" ")
    return f"{day}T{time_text(rest, unit)}{zone}{space}{era}"


def temporal(kind: str, logical: str | None) -> tuple[str, int] | None:
    """Return what a logical type counts (`date`, `time`, `timestamp` or `local-timestamp`), and its unit.

    The specification has a logical type on the wrong primitive ignored, so that gives None too.
    """
    if (kind, logical) == ("int", "date"):
        return "date", 1
    what, _, unit = str(logical).rpartition("-")
    if what not in ("time", "timestamp", "local-timestamp") or unit not in UNITS:
        return None
    return (what, UNITS[unit]) if kind == ("int" if logical == "time-millis" else "long") else None
