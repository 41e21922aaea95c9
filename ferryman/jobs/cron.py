"""A crontab line, read as cron reads it. APScheduler counts weekdays from Monday, and needs both days to match."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from apscheduler.triggers.cron import CronTrigger

from ferryman.errors import FerrymanError

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")
_FIELDS = ("second", "minute", "hour", "day", "month", "day_of_week")
_SHORT = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Cron:
    """Five fields, or six with seconds first."""

    def __init__(self, line: str, timezone: str = "UTC") -> None:
        given = _SHORT.get(line.strip().lower(), line).lower().split()
        try:
            zone = ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise FerrymanError(f'there is no time zone "{timezone}"; write it as "Europe/Paris"') from None
        try:
            if len(given) not in (5, 6):
                raise ValueError("it needs five fields: minute, hour, day, month and weekday")
            fields = dict(zip(_FIELDS, ["0", *given][-6:], strict=True))
            either = not fields["day"].startswith("*") and not fields["day_of_week"].startswith("*")
            fields["day_of_week"] = _weekdays(fields["day_of_week"])
            rules = [fields | {"day": "*"}, fields | {"day_of_week": "*"}] if either else [fields]
            triggers = [CronTrigger(**rule, timezone=zone) for rule in rules]
        except ValueError as error:
            raise FerrymanError(f'"{line}" is not a cron line: {error}') from None
        self._triggers = [it for it in triggers if it.get_next_fire_time(None, datetime.now(UTC))]
        self._every_hour = fields["hour"].startswith("*")
        if not self._triggers:
            raise FerrymanError(f'the time "{line}" never comes')

    def after(self, moment: datetime) -> datetime:
        since = moment.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1)
        due: datetime = min((it.get_next_fire_time(None, since) for it in self._triggers), key=datetime.timestamp)
        # When the clocks go back, a fixed hour comes twice.
        return self.after(due) if due.fold and not self._every_hour else due.astimezone(UTC)


def _weekdays(field: str) -> str:
    numbered = re.sub("[a-z]+", lambda name: str(_DAYS.index(name[0])) if name[0] in _DAYS else "?", field)
    days: list[str] = []
    for part in numbered.replace("*", "0-6").split(","):
        if not (found := re.fullmatch(r"([0-7])(?:-([0-7]))?(?:/([1-7]))?", part)):
            raise ValueError(f'"{field}" is not a weekday (0 to 7, or sun to sat)')
        first = int(found[1])
        last = int(found[2] or (6 if found[3] else first))
        days += [_DAYS[day % 7] for day in range(first, last + 1 + 7 * (last < first), int(found[3] or 1))]
    return ",".join(dict.fromkeys(days))
