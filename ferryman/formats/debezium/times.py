"""Between PostgreSQL's JSON spelling of dates and times, and Debezium's counts since 1970.

PostgreSQL's years reach further both ways than Python's. The calendar repeats every 400 years, so a year outside
Python's range is moved into it by whole cycles.
"""

import re
from datetime import date, datetime, time, timedelta

SECOND = 1_000_000
DAY = 86_400 * SECOND
MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_CYCLE = 146_097 * DAY
_MONTH = 30.4375
"""In days, as Debezium counts an interval."""
_DATED = re.compile(r"([+-]?\d{4,})(-.+?)( BC)?")
_INTERVAL = re.compile(r"P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?)?")


def _year_and_rest(text: str) -> tuple[int, str]:
    """Split a date or a timestamp. The year 1 BC is 0, as in ISO 8601."""
    if not (found := _DATED.fullmatch(text)):
        raise ValueError(f"{text!r} is not a date")
    return 1 - int(found[1]) if found[3] else int(found[1]), found[2]


def _with_year(year: int, rest: str) -> str:
    return f"{year:04d}{rest}" if year > 0 else f"{1 - year:04d}{rest} BC"


def _trimmed(moment: datetime | time) -> str:
    return moment.isoformat().rstrip("0") if moment.microsecond else moment.isoformat()


def timestamp_micros(text: str) -> int:
    """Return the microseconds from 1970 to a date, or to a timestamp that has no zone."""
    if text[4] == "-" and text[-1] != "C":
        return (datetime.fromisoformat(text) - _EPOCH) // MICROSECOND
    year, rest = _year_and_rest(text)
    return timestamp_micros(f"{2000 + year % 400}{rest}") + (year // 400 - 5) * _CYCLE


def timestamp_text(micros: int, zone: str = "") -> str:
    """Return the timestamp that is this many microseconds after 1970 began."""
    cycles, micros = divmod(micros, _CYCLE)
    moment = _EPOCH + micros * MICROSECOND
    return _with_year(moment.year + 400 * cycles, _trimmed(moment)[4:] + zone)


def date_text(days: int) -> str:
    """Return the date that is this many days after 1970 began."""
    cycles, days = divmod(days, _CYCLE // DAY)
    day = date.fromordinal(_EPOCH.toordinal() + days)
    return _with_year(day.year + 400 * cycles, day.isoformat()[4:])


def zoned_timestamp(digits: int, text: str) -> str:
    """Respell PostgreSQL's timestamp in UTC as Debezium's, whose fraction always has the column's `digits`."""
    if text[4] != "-" or text[-6:] != "+00:00":
        if text in ("infinity", "-infinity"):
            return text
        year, rest = _year_and_rest(text)
        if not rest.endswith("+00:00"):
            raise ValueError(f"{text!r} is not in UTC")
        return (f"{year:+05d}" if year else "0000") + zoned_timestamp(digits, f"2000{rest}")[4:]
    return f"{text[:19]}.{text[20:-6].ljust(digits, '0')}Z" if digits else f"{text[:-6]}Z"


def instant_text(text: str) -> str:
    """Respell Debezium's timestamp with a zone as PostgreSQL's, in UTC."""
    if text.lower() in ("infinity", "-infinity"):
        return text.lower()
    year, rest = _year_and_rest(text)
    moment = datetime.fromisoformat(f"{2000 + year % 400}{rest}")
    micros = (moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()) - _EPOCH) // MICROSECOND
    return timestamp_text(micros + (year // 400 - 5) * _CYCLE, "+00:00")


def time_micros(text: str) -> int:
    """Return the microseconds from midnight to a time of day that has no zone."""
    return DAY if text == "24:00:00" else timestamp_micros(f"1970-01-01T{text}")


def time_text(micros: int) -> str:
    """Return the time of day that is this many microseconds after midnight."""
    if not 0 <= micros <= DAY:
        raise ValueError(f"{micros} microseconds is not a time of day")
    return "24:00:00" if micros == DAY else _trimmed((_EPOCH + micros * MICROSECOND).time())


def zoned_time(text: str) -> str:
    """Return a time of day that has a zone as the same time in UTC."""
    moment = datetime.fromisoformat(f"2000-01-02T{text.replace('24:', '00:', 1) if text[:2] == '24' else text}")
    return _trimmed((moment - (moment.utcoffset() or timedelta())).time()) + "Z"


def interval_micros(text: str) -> int:
    """Return the length of an interval that is spelt as in ISO 8601."""
    if not (found := _INTERVAL.fullmatch(text)):
        raise ValueError(f"{text!r} is not an interval")
    years, months, days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    whole_seconds = ((12 * years + months) * _MONTH + days) * 86_400 + hours * 3600 + minutes * 60
    return round(whole_seconds) * SECOND + round(seconds * SECOND)


def interval_text(micros: int) -> str:
    """Return a length of time as in ISO 8601, in days and less. Debezium has not said how many months it had."""
    sign, (days, rest) = "-" * (micros < 0), divmod(abs(micros), DAY)
    hours, minutes, seconds = rest // (3600 * SECOND), rest // (60 * SECOND) % 60, rest % (60 * SECOND) / SECOND
    parts = ((hours, "H"), (minutes, "M"), (seconds, "S"))
    clock = "".join(f"{sign}{f'{n:f}'.rstrip('0').rstrip('.')}{unit}" for n, unit in parts if n)
    return "P" + (f"{sign}{days}D" if days else "") + (f"T{clock}" if clock else "") if micros else "PT0S"
