"""Starts periodic jobs and events. Each starts once however many clocks run, and once for all the times it missed."""

import logging
import operator
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from ferryman.config.events import Event
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.jobs.events import emit
from ferryman.jobs.kinds import KINDS, start
from ferryman.logs import RECURRING
from ferryman.store.connection.link import db
from ferryman.store.jobs import job_table

log = logging.getLogger("ferryman")

LOOK_SECONDS = 60.0


@dataclass(frozen=True)
class Schedule:
    """Something that starts periodically. `after` gives the time that follows another, and `start` starts it."""

    name: str
    """It includes the rule, so a changed rule does not inherit the old one's time."""
    after: Callable[[datetime], datetime]
    start: Callable[[], object]
    at_once: bool = False
    """Whether it also starts when it is first seen."""


def schedules(settings: Settings) -> Iterator[Schedule]:
    """Yield the schedules of Ferryman's own periodic jobs, and of the events that have `cron`."""
    for name, kind in KINDS.items():
        if every := kind.every(settings) if callable(kind.every) else kind.every:
            after = partial(operator.add, timedelta(seconds=every))
            yield Schedule(f"{name} {every:g}", after, partial(start, name, key=name), at_once=True)
    for event in settings.events:
        if event.cron:
            name = f"{event} {event.cron} {event.timezone}"
            yield Schedule(name, partial(_cron_after, event), partial(emit, event.name, event.params))


def _cron_after(event: Event, moment: datetime) -> datetime:
    from ferryman.jobs.cron import Cron

    return Cron(event.cron or "", event.timezone).after(moment)


class Timetable:
    """Remembers when the next start is due, so that the ticks before it ask the database nothing."""

    def __init__(self) -> None:
        self._look_at = 0.0

    def start_due(self, settings: Settings) -> None:
        """Start whatever is due."""
        asked = time.monotonic()
        if asked < self._look_at:
            return
        now, due = job_table.schedules()
        wait = LOOK_SECONDS
        for schedule in schedules(settings):
            was = following = due.get(schedule.name)
            if following is None or following <= now:
                following = _start(schedule, was, now)
            wait = min(wait, (following - now).total_seconds())
        self._look_at = asked + wait


def _start(schedule: Schedule, was: datetime | None, now: datetime) -> datetime:
    """Start a due schedule, and return when to look at it again. A faulty one must not stop the dispatcher."""
    try:
        following = schedule.after(now)
        with db.atomic():
            if job_table.move_schedule(schedule.name, was, following) and (was or schedule.at_once):
                schedule.start()
    except FerrymanError as error:
        log.warning("the schedule of %s waits: %s", schedule.name, error, extra=RECURRING)
        return now + timedelta(seconds=LOOK_SECONDS)
    return following
