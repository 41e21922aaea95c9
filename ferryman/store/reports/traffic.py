"""Counting finished messages over time. The counts come from the tally, never from the history."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ferryman.store.connection.link import db


@dataclass(frozen=True)
class Total:
    """How many messages an endpoint has ever finished with one status, expired ones included, and their total delay."""

    kind: str
    name: str
    status: str
    messages: int
    delay: float


def totals() -> list[Total]:
    """Return the all-time totals of every producer and consumer."""
    rows = db.rows(
        """set local jit = off;
        select kind, name, status, sum(messages)::bigint, sum(delay) from (
            select ferryman.endpoint_of(lane) as endpoint, status, sum(messages) as messages, sum(delay) as delay
            from ferryman.tally group by lane, status
            union all select endpoint, status, messages, delay from ferryman.tally_expired
        ) t join ferryman.endpoint e on e.id = t.endpoint group by 1, 2, 3 order by 1, 2, 3"""
    )
    return [Total(*row) for row in rows]


def silences() -> dict[tuple[str, str], float]:
    """Return, by kind and name, the seconds since the end of the last minute in which a message finished."""
    rows = db.rows(
        """set local jit = off;
        select kind, name, greatest(date_part('epoch', now() - coalesce(greatest(
            (select max(last_minute) from ferryman.tally_expired where endpoint = e.id),
            (select max((select max(minute) from ferryman.tally t where t.lane = n and t.status = s))
             from generate_series(ferryman.first_lane(e.id), ferryman.first_lane(e.id) + e.lanes - 1) n,
                unnest('{sent,processed,duplicate,cancelled}'::text[]) s)
        ) + interval '1 minute', declared_at)), 0)
        from ferryman.endpoint e"""
    )
    return {(kind, name): seconds for kind, name, seconds in rows}


def series(step: timedelta, steps: int) -> tuple[datetime, datetime, dict[tuple[str, int], tuple[int, float]]]:
    """Count the messages that finished in each of the last `steps` intervals.

    It returns the start of the first interval, the time now, and by status and interval the number of messages and the
    sum of their delays.
    """
    ((start, now),) = db.rows("select date_bin(%s, now(), 'epoch') - %s, now()", [step, step * (steps - 1)])
    rows = db.rows(
        """set local jit = off;
        select status, floor(date_part('epoch', minute - %(start)s) / %(seconds)s)::integer,
            sum(messages)::bigint, sum(delay)
        from ferryman.tally where minute >= %(start)s and status in ('sent', 'processed') group by 1, 2""",
        {"start": start, "seconds": step.total_seconds()},
    )
    return start, now, {(status, index): (messages, delay) for status, index, messages, delay in rows}
