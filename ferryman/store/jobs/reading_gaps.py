"""When each consumer was not reading. Flows need it to tell when a message from a backlog can have arrived."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ferryman.store.connection.link import db

_LONGEST_PAUSE = "interval '5 seconds'"
"""A reader that keeps up notes it more often than this."""
_NEVER, _STILL = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)


class ReadingGap(NamedTuple):
    """A message that was loaded in this period may have arrived at any time since its start."""

    since: datetime
    until: datetime


def note_caught_up(consumer: str, *, after_gap: bool) -> None:
    """Record that a reader has just loaded all that its broker holds. With `after_gap` it was not reading before."""
    db.run(
        f"""set local synchronous_commit = off;
        insert into ferryman.reading_gap values (%(consumer)s, %(never)s) on conflict do nothing;
        insert into ferryman.reading_gap select consumer, since, now() from ferryman.reading_gap
        where consumer = %(consumer)s and until = 'infinity' and (%(after_gap)s or since < now() - {_LONGEST_PAUSE})
        on conflict do nothing;
        update ferryman.reading_gap set since = now() where consumer = %(consumer)s and until = 'infinity'""",
        {"consumer": consumer, "never": _NEVER, "after_gap": after_gap},
    )


def after(consumer: str, moment: datetime) -> list[ReadingGap]:
    """Return the consumer's gaps that end after `moment`. The last has no end if its reader is away or behind now."""
    rows = db.rows(
        f"""select since, least(until, %(still)s), until < 'infinity' or since < now() - {_LONGEST_PAUSE}
            or not exists (select from ferryman.worker where stage = 'load' and pool = consumer and expires_at > now()
                and started_at < since)
        from ferryman.reading_gap where consumer = %(consumer)s and until >= %(moment)s""",
        {"consumer": consumer, "moment": moment, "still": _STILL},
    )
    return (
        [ReadingGap(since, until) for since, until, is_gap in rows if is_gap] if rows else [ReadingGap(_NEVER, _STILL)]
    )


def have_backlog(consumers: Sequence[str], moment: datetime) -> bool:
    """Return whether one of the consumers may still have to load or handle a message that arrived before `moment`."""
    return bool(
        db.value(
            f"""select exists (select from ferryman.reading_gap where consumer = any (%(consumers)s)
                    and until = 'infinity' and since < least(%(moment)s, now() - {_LONGEST_PAUSE}))
                or exists (select from ferryman.incoming i
                    where stage = 'deserialize' and status = 'new' and not held and consumer = any (%(consumers)s)
                        and loaded_at <= coalesce(
                            (select min(until) from ferryman.reading_gap g
                             where g.consumer = i.consumer and since < %(moment)s and until >= %(moment)s),
                            %(moment)s))""",
            {"consumers": list(consumers), "moment": moment},
        )
    )


def forget_old() -> None:
    """Delete the records of times without a reader that ended over 30 days ago."""
    db.run("delete from ferryman.reading_gap where until < now() - interval '30 days'")
