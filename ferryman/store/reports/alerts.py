"""Recording which limits are crossed, and which addresses have been notified."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from peewee import Value, fn

from ferryman.store.reports.models import AlertRound, AlertRow

ROUND_SECONDS = 300


@dataclass(frozen=True)
class Alert:
    """A limit that is crossed. `told` lists the addresses that have been notified."""

    location: str
    measure: str
    text: str
    crossed_at: datetime
    told: list[str]


@contextmanager
def round_of_alerts(unless_within: float) -> Iterator[bool]:
    """Yield whether the caller may check the limits now, which only one process does at a time.

    It may not if a round is under way, or one has ended within `unless_within` seconds.
    """
    is_due = AlertRound.ends_at <= fn.now() - Value(timedelta(seconds=unless_within), converter=False)
    ours = AlertRound.update(ends_at=fn.now() + timedelta(seconds=ROUND_SECONDS)).where(is_due).execute()
    try:
        yield bool(ours)
    finally:
        if ours:
            AlertRound.update(ends_at=fn.now()).execute()


def unresolved() -> list[Alert]:
    """Return the alerts that are active, or whose recovery some address has not been told of, oldest first."""
    rows: Any = AlertRow.select().order_by(AlertRow.crossed_at, AlertRow.location, AlertRow.measure).dicts()
    return [Alert(**row) for row in rows]


def mark_crossed(location: str, measure: str, text: str) -> None:
    """Record that a limit is crossed, unless that is known."""
    AlertRow.insert(location=location, measure=measure, text=text).on_conflict_ignore().execute()


def mark_told(alert: Alert, target: str, *, crossed: bool) -> None:
    """Record that an address has been told of the alert or, unless `crossed`, of its recovery."""
    change = fn.array_append if crossed else fn.array_remove
    AlertRow.update(told=change(AlertRow.told, target)).where(*_same(alert)).execute()


def mark_over(alert: Alert, targets: list[str]) -> None:
    """Forget the alert, unless one of the addresses has still to hear of its recovery."""
    AlertRow.delete().where(*_same(alert), ~AlertRow.told.contains_any(*targets)).execute()


def _same(alert: Alert) -> tuple[object, object]:
    """Return the conditions that select an alert's row."""
    return AlertRow.location == alert.location, AlertRow.measure == alert.measure
