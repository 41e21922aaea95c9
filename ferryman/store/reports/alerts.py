"""Which limits are crossed, and who has been told."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from ferryman.store.connection.link import db

ROUND_SECONDS = 300


@dataclass(frozen=True)
class Alert:
    location: str
    measure: str
    text: str
    crossed_at: datetime
    told: list[str]


@contextmanager
def round_of_alerts(unless_within: float) -> Iterator[bool]:
    """Whether it is the caller's turn: no other round is under way, and none has ended within so many seconds."""
    ours = db.run(
        """update ferryman.alert_round set ends_at = now() + make_interval(secs => %s)
        where ends_at <= now() - make_interval(secs => %s)""",
        [ROUND_SECONDS, unless_within],
    )
    try:
        yield bool(ours)
    finally:
        if ours:
            db.run("update ferryman.alert_round set ends_at = now()")


def unresolved() -> list[Alert]:
    rows = db.rows("select location, measure, text, crossed_at, told from ferryman.alert order by crossed_at, 1, 2")
    return [Alert(*row) for row in rows]


def mark_crossed(location: str, measure: str, text: str) -> None:
    db.run("insert into ferryman.alert values (%s, %s, %s) on conflict do nothing", [location, measure, text])


def mark_told(alert: Alert, target: str, *, crossed: bool) -> None:
    change = "array_append" if crossed else "array_remove"
    sql = f"update ferryman.alert set told = {change}(told, %s) where (location, measure) = (%s, %s)"
    db.run(sql, [target, alert.location, alert.measure])


def mark_over(alert: Alert, targets: list[str]) -> None:
    """Unless one of the targets has still to hear of the recovery."""
    sql = "delete from ferryman.alert where (location, measure) = (%s, %s) and not told && %s::text[]"
    db.run(sql, [alert.location, alert.measure, targets])
