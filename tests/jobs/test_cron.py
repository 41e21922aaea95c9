"""Random cron lines against a reference that parses nothing, and watches the clock minute by minute."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ferryman import FerrymanError
from ferryman.jobs.cron import Cron

MINUTE = timedelta(minutes=1)
MONTHS = dict(enumerate(["jan", "February", "MAR", "apr", "May", "jun", "july", "aug", "sept", "oct", "nov", "Dec"], 1))
WEEKDAYS = dict(enumerate(["sun", "Mon", "tuesday", "WED", "thu", "fri", "sat"]))
CLOCK_CHANGES = [
    ("Europe/Paris", "2030-03-31"),
    ("Europe/Paris", "2030-10-27"),
    ("America/New_York", "2030-03-10"),
    ("America/New_York", "2030-11-03"),
    ("Australia/Lord_Howe", "2030-04-07"),  # by half an hour
    ("Australia/Lord_Howe", "2030-10-06"),
    ("America/Santiago", "2024-04-07"),  # at midnight
    ("America/Santiago", "2024-09-08"),
    ("Pacific/Apia", "2011-12-30"),  # a whole day is skipped
]


def field(rng, lowest, highest, names=None):
    """A field's text, and the values that it means."""
    everything = list(range(lowest, highest + 1))

    def spelt(value):
        if names and rng.random() < 0.6:
            return names[value]
        return "7" if names is WEEKDAYS and value == 0 and rng.random() < 0.5 else str(value)

    if rng.random() < 0.35:
        step = rng.choice([1, 1, 2, 3, 5])
        return ("*" if step == 1 else f"*/{step}"), set(everything[::step])
    texts, values = [], set()
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(everything))
        run = (everything[start:] + (everything[:start] if names else []))[: rng.choice([1, rng.randint(2, 12)])]
        step = rng.randint(1, 4)
        texts.append(spelt(run[0]) if len(run) == 1 else f"{spelt(run[0])}-{spelt(run[-1])}/{step}".removesuffix("/1"))
        values |= set(run[::step])
    return ",".join(texts), values


def due_between(cron, start, end):
    times = []
    while (start := cron.after(start)) <= end:
        times.append(start)
    return times


@pytest.mark.parametrize("seed", range(3))
def test_days_months_and_weekdays_mean_what_they_mean_to_cron(seed):
    rng, start = random.Random(seed), datetime(2031, 12, 31, tzinfo=UTC)
    year = [start + timedelta(days=count) for count in range(1, 367)]
    for _ in range(50):
        (day, days), (month, months) = field(rng, 1, 31), field(rng, 1, 12, MONTHS)
        weekday, weekdays = field(rng, 0, 6, WEEKDAYS)
        join = all if "*" in (day[0], weekday[0]) else any
        expected = [it for it in year if it.month in months and join([it.day in days, int(f"{it:%w}") in weekdays])]
        line = f"0 0 {day} {month} {weekday}"
        assert due_between(Cron(line), start, year[-1]) == expected, line


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
def test_no_run_is_lost_or_doubled_when_the_clocks_change(zone, day):
    rng, start = random.Random(zone + day), datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(days=1)
    instants = [start + count * MINUTE for count in range(3 * 1440)]
    # For each instant, the wall times that it stands for, and whether the clock has shown them before.
    shown, latest = [], None
    for instant in instants:
        wall = instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
        shown.append((instant, wall, bool(latest and wall <= latest)))
        skipped = (wall - latest) // MINUTE - 1 if latest else 0
        shown += [(instant + count * MINUTE, latest + (count + 1) * MINUTE, False) for count in range(skipped)]
        latest = max(wall, latest or wall)
    for attempt in range(12):
        minute, minutes = rng.choice([("0", {0}), ("15,45", {15, 45}), ("*/20", {0, 20, 40}), ("59", {59})])
        hour, hours = field(rng, 0, 23) if attempt else ("23,0-2", {23, 0, 1, 2})
        due = {
            instant
            for instant, wall, again in shown
            if wall.minute in minutes and wall.hour in hours and (hour[0] == "*" or not again) and instant > start
        }
        cron = Cron(f"{minute} {hour} * * *", zone)
        assert due_between(cron, start, instants[-1]) == sorted(due), (minute, hour)
        for moment in rng.sample(instants[:2880], 20):
            assert cron.after(moment) == min(it for it in due if it > moment), (minute, hour, moment)


@pytest.mark.parametrize(
    ("line", "times"),
    [
        ("0 0 1 jan-dec/3 *", ["04-01 00:00:00", "07-01 00:00:00", "10-01 00:00:00", "01-01 00:00:00"]),
        ("0 0 1 jan-6 *", ["02-01 00:00:00", "03-01 00:00:00"]),
        ("0 0 1 feb/5 *", ["02-01 00:00:00", "07-01 00:00:00", "12-01 00:00:00"]),
        ("0 0 15,last 2 *", ["02-15 00:00:00", "02-28 00:00:00"]),
        ("0 0 29 2 *", ["02-29 00:00:00"]),
        ("10/25 * * * * *", ["01-01 00:00:10", "01-01 00:00:35", "01-01 00:01:10"]),
        ("0 0 * * 0-7", ["01-02 00:00:00", "01-03 00:00:00"]),
    ],
)
def test_known_lines(line, times):
    moment = datetime(2030, 1, 1, tzinfo=UTC)
    assert [f"{(moment := Cron(line).after(moment)):%m-%d %H:%M:%S}" for _ in times] == times


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0 1 junk *", '"junk" is no month'),
        ("0 0 1 jan-13 *", '"13" is no month'),
        ("0 0 1 jan#2 *", "not a value, a range or a step"),
        ("0 0 1, * *", "not a value, a range or a step"),
        ("*/0 * * * *", "from 1 to 60"),
        ("*/90 * * * *", "from 1 to 60"),
        ("0 22-2 * * *", "runs backwards"),
    ],
)
def test_a_line_that_would_be_misread_is_refused(line, cause):
    with pytest.raises(FerrymanError, match=cause):
        Cron(line)
