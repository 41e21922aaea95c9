"""Sharing a broker's rate limit, and its requests to be left alone, among all worker processes."""

from typing import NamedTuple

from ferryman.store.connection.link import db

LOOKAHEAD_SECONDS = 0.5
"""A turn is handed out at most this long before it begins, so that no worker sleeps for longer."""


class RateShare(NamedTuple):
    """The answer to a request for a share of a broker's rate."""

    granted: bool
    begins_in: float
    """Seconds until the granted turn begins, or else until one may be granted."""
    reason: str | None
    """Why none was granted, if that is the broker's wish and not just its rate."""


def reserve(broker: str, seconds: float) -> RateShare:
    """Reserve the broker's next `seconds` of traffic, unless it is busy or paused."""
    parameters = {"broker": broker, "seconds": seconds, "lookahead": LOOKAHEAD_SECONDS}
    granted = db.rows(
        """set local synchronous_commit = off;
        insert into ferryman.throttle as t (broker, free_at)
        values (%(broker)s, clock_timestamp() + make_interval(secs => %(seconds)s))
        on conflict (broker) do update
        set free_at = greatest(t.free_at, clock_timestamp()) + make_interval(secs => %(seconds)s), reason = null
        where t.free_at <= clock_timestamp()
            + make_interval(secs => case when t.reason is null then %(lookahead)s else 0 end)
        returning date_part('epoch', free_at - clock_timestamp()) - %(seconds)s""",
        parameters,
    )
    if granted:
        return RateShare(True, max(granted[0][0], 0), None)
    ((left, reason),) = db.rows(
        "select date_part('epoch', free_at - clock_timestamp()), reason from ferryman.throttle where broker = %s",
        [broker],
    )
    return RateShare(False, max(left - (0 if reason else LOOKAHEAD_SECONDS), 0), reason)


def pause(broker: str, seconds: float, reason: str) -> None:
    """Keep every worker from sending to the broker for some seconds."""
    db.run(
        """insert into ferryman.throttle as t (broker, free_at, reason)
        values (%s, clock_timestamp() + make_interval(secs => %s), %s)
        on conflict (broker) do update set free_at = greatest(t.free_at, excluded.free_at), reason = excluded.reason""",
        [broker, seconds, reason],
    )
