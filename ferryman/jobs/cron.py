"""Reads a crontab line, and finds the next time at which it is due.

APScheduler's cron trigger is not used, because it differs from cron: it counts weekdays from Monday, needs both the day
and the weekday to match, and ignores whatever follows a month's name.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ferryman.errors import FerrymanError

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_ONE_DAY = timedelta(days=1)
# Within this time, every date of the calendar falls on every weekday.
_HORIZON_DAYS = 40 * 366


@dataclass(frozen=True)
class _Field:
    """One position in a cron line. A field with names is a cycle, so its ranges may wrap, as `nov-feb` does."""

    title: str
    lowest: int
    highest: int
    names: tuple[str, ...] = ()

    def parse(self, text: str) -> list[int]:
        """Return the values that a list of items stands for, in order."""
        return sorted({value for item in text.split(",") for value in self._expand(item)})

    def _expand(self, item: str) -> list[int]:
        if not (found := _ITEM.fullmatch(item)):
            raise ValueError(f'the {self.title} "{item}" is not a value, a range or a step, such as 5, 1-5 or */5')
        size, step = self.highest - self.lowest + 1, int(found["step"] or 1)
        if not 1 <= step <= size:
            raise ValueError(f'the step of the {self.title} "{item}" must be from 1 to {size}')
        first = self._value(found["first"]) if found["first"] else self.lowest
        if found["last"]:
            last = self._value(found["last"])
        else:
            last = first if found["first"] and not found["step"] else self.highest
        if last < first:
            if not self.names:
                raise ValueError(f'the range of the {self.title} "{item}" runs backwards, so write it as two ranges')
            last += size
        return [self.lowest + (value - self.lowest) % size for value in range(first, last + 1, step)]

    def _value(self, word: str) -> int:
        # Sunday is both 0 and 7.
        highest = 7 if self is _WEEKDAY else self.highest
        if word.isdigit() and self.lowest <= int(word) <= highest:
            return int(word)
        for value, name in enumerate(self.names, self.lowest):
            if len(word) >= 3 and name.startswith(word):
                return value
        by_name = f", or {self.names[0][:3]} to {self.names[-1][:3]}" if self.names else ""
        raise ValueError(f'"{word}" is no {self.title} ({self.lowest} to {highest}{by_name})')


_MONTH_NAMES = "january february march april may june july august september october november december"
_SECOND = _Field("second", 0, 59)
_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day", 1, 31)
_MONTH = _Field("month", 1, 12, tuple(_MONTH_NAMES.split()))
_WEEKDAY = _Field("weekday", 0, 6, ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"))


class Cron:
    """A schedule on the wall clock of a time zone. A faulty one raises `FerrymanError`.

    When the clocks go forward, a time that they skip is due when it would have come without the change. When they go
    back, a time that comes twice is due the first time, and also the second time if the hour field starts with `*`.

    Args:
        line: Minute, hour, day, month and weekday, optionally with seconds first; or a macro such as `@daily`.
        timezone: A name from the IANA database, such as "Europe/Paris".
    """

    def __init__(self, line: str, timezone: str = "UTC") -> None:
        try:
            self._zone = ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise FerrymanError(f'there is no time zone "{timezone}"; write it as "Europe/Paris"') from None
        fields = _MACROS.get(line.strip().lower(), line).lower().split()
        try:
            if len(fields) not in (5, 6):
                raise ValueError("it needs five fields: minute, hour, day, month and weekday")
            second, minute, hour, day, month, weekday = ["0", *fields][-6:]
            self._seconds, self._minutes, self._hours = _SECOND.parse(second), _MINUTE.parse(minute), _HOUR.parse(hour)
            self._days = {value for item in day.split(",") if item != "last" for value in _DAY.parse(item)}
            self._months, self._weekdays = _MONTH.parse(month), _WEEKDAY.parse(weekday)
        except ValueError as error:
            raise FerrymanError(f'"{line}" is not a cron line: {error}') from None
        self._on_last_day = "last" in day.split(",")
        # As in cron, a line that restricts both the day and the weekday is due when either matches.
        self._either_day = not day.startswith("*") and not weekday.startswith("*")
        self._every_hour = hour.startswith("*")
        if not any(self._dates_from(date.today())):
            raise FerrymanError(f'the time "{line}" never comes')

    def after(self, moment: datetime) -> datetime:
        """Return the first time later than `moment` at which the schedule is due, in UTC."""
        since = moment.timestamp()
        due: list[float] = []
        # Around a clock change the order of wall times is not the order of instants, so the search starts a day
        # early, and goes on until the hours that it reaches all begin after the best time found.
        for day in self._dates_from(moment.astimezone(self._zone).date() - _ONE_DAY):
            for hour in self._hours:
                ends = [self._instant(day, time(hour, m, m, fold=fold)) for m, fold in product((0, 59), (0, 1))]
                if due and min(ends) > min(due):
                    return datetime.fromtimestamp(min(due), UTC)
                if max(ends) > since:
                    starts = self._minute_starts(day, hour)
                    due += [start + second for start in starts for second in self._seconds if start + second > since]
        return datetime.fromtimestamp(min(due), UTC)

    def _dates_from(self, first: date) -> Iterator[date]:
        for day in (first + count * _ONE_DAY for count in range(_HORIZON_DAYS)):
            if day.month in self._months:
                by_day = day.day in self._days or (self._on_last_day and (day + _ONE_DAY).day == 1)
                by_weekday = day.isoweekday() % 7 in self._weekdays
                if (by_day or by_weekday) if self._either_day else (by_day and by_weekday):
                    yield day

    def _minute_starts(self, day: date, hour: int) -> Iterator[float]:
        """Yield the instant at which each scheduled minute of this hour begins."""
        for minute in self._minutes:
            first, repeat = (self._instant(day, time(hour, minute, fold=fold)) for fold in (0, 1))
            yield first
            if self._every_hour and repeat > first:
                yield repeat

    def _instant(self, day: date, wall_time: time) -> float:
        return datetime.combine(day, wall_time, self._zone).timestamp()
