"""Storing what a flow's run keeps beside its job: its steps, their results, and what it waits for."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ferryman.store.connection.link import db


def add_step(job: int, number: int, record: str, name: str | None, value: bytes | None) -> None:
    """Record a step that a run has taken, with its result if that has a name."""
    # A worker that has lost its run may collide here, before it finds that out.
    sql = "insert into ferryman.job_step values (%s, %s, %s, %s, %s) on conflict do nothing"
    db.run(sql, [job, number, record, name, value])


def result(job: int, name: str) -> bytes | None:
    """Return the latest result that a run has stored under a name, or None."""
    sql = "select value from ferryman.job_step where job = %s and name = %s order by number desc limit 1"
    value = db.value(sql, [job, name])
    return None if value is None else bytes(value)


def result_names(job: int) -> list[str]:
    """Return the names under which a run has stored results."""
    sql = "select distinct name from ferryman.job_step where job = %s and name is not null"
    return [name for (name,) in db.rows(sql, [job])]


def forget_results(job: int, name: str | None = None) -> None:
    """Delete a run's results of one name, or all of them. The records of its steps stay."""
    db.run(
        "update ferryman.job_step set name = null, value = null where job = %s and name = coalesce(%s, name)",
        [job, name],
    )


def records(job: int) -> str | None:
    """Return the records of a run's steps as a JSON array, whether it is under way or in the history."""
    found: str | None = db.value(
        """select coalesce((select json_agg(record order by number) from ferryman.job_step where job = %(job)s),
            (select steps from ferryman.job_history where id = %(job)s))::text""",
        {"job": job},
    )
    return found


def now() -> datetime:
    """Return the database's current time."""
    moment: datetime = db.value("select clock_timestamp()")
    return moment


def event_subject(event: str, fields: Sequence[str], match: str) -> str:
    """Return the subject under which an event with these values in these fields is signalled."""
    return str(db.value("select ferryman.subject_of(%s, %s::text[], %s)", [event, list(fields), match]))


def reply_subject(correlation_id: str) -> str:
    """Return the subject under which a reply with this correlation id is signalled."""
    return str(db.value("select md5('reply ' || %s)", [correlation_id]))


class Signal(NamedTuple):
    """An event or reply that a run may wait for, and the bounds of its arrival."""

    id: int
    earliest: datetime
    latest: datetime


def signals(subject: str, since: datetime, seen: Sequence[int]) -> list[Signal]:
    """Return the signals of a subject that were handled after `since`, in the order of their arrival."""
    rows = db.rows(
        """select id, coalesce(earliest, at), coalesce(latest, at) from ferryman.signal
        where subject = %s and at >= %s and id <> all (%s::bigint[]) order by 3, 1""",
        [subject, since, list(seen)],
    )
    return [Signal(*row) for row in rows]


def signal_payload(signal: int) -> str | None:
    """Return the JSON of the event that has ended a run's wait, if it is still stored."""
    payload: str | None = db.value("select payload::text from ferryman.signal where id = %s", [signal])
    return payload


def await_signal(job: int, subject: str, since: datetime, seen: Sequence[int]) -> None:
    """Record that a run waits for a signal on this subject."""
    db.run(
        """insert into ferryman.job_wait values (%s, %s, %s, %s::bigint[])
        on conflict (job) do update set subject = excluded.subject, seen = excluded.seen, fresh = true""",
        [job, subject, since, list(seen)],
    )


def stop_waiting(job: int) -> None:
    """Record that a run no longer waits for a signal."""
    db.run("delete from ferryman.job_wait where job = %s", [job])


def store_items(job: int, step: str, items: Sequence[bytes]) -> None:
    """Replace the list that one of the run's loops goes through."""
    db.run(
        """delete from ferryman.job_item where job = %(job)s and step = %(step)s;
        insert into ferryman.job_item select %(job)s, %(step)s, n - 1, value
        from unnest(%(items)s::bytea[]) with ordinality item (value, n) on conflict do nothing""",
        {"job": job, "step": step, "items": list(items)},
    )


def item(job: int, step: str, position: int) -> bytes:
    """Return one item of the list that a run's step loops over."""
    sql = "select value from ferryman.job_item where job = %s and step = %s and position = %s"
    return bytes(db.value(sql, [job, step, position]))


def repeats(job: int) -> tuple[int, datetime | None]:
    """Return how many events started no run because this one had their key, and when the last came."""
    ((count, last),) = db.rows("select count(*), max(at) from ferryman.job_repeat where job = %s", [job])
    return count, last


def steps_taken(job: int) -> list[str]:
    """Return the names of the steps that a run has attempted."""
    rows = db.rows("select distinct record ->> 'step' from ferryman.job_step where job = %s", [job])
    return [step for (step,) in rows]
