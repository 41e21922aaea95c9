"""What a flow's run keeps beside its job: its steps, their results, and what it waits for."""

from collections.abc import Sequence
from datetime import datetime

from ferryman.store.connection.link import db


def add_step(job: int, number: int, record: str, name: str | None, value: bytes | None) -> None:
    # A worker that has lost its run may collide here, before it finds that out.
    sql = "insert into ferryman.job_step values (%s, %s, %s, %s, %s) on conflict do nothing"
    db.run(sql, [job, number, record, name, value])


def result(job: int, name: str) -> bytes | None:
    sql = "select value from ferryman.job_step where job = %s and name = %s order by number desc limit 1"
    value = db.value(sql, [job, name])
    return None if value is None else bytes(value)


def result_names(job: int) -> list[str]:
    sql = "select distinct name from ferryman.job_step where job = %s and name is not null"
    return [name for (name,) in db.rows(sql, [job])]


def forget_results(job: int, name: str | None = None) -> None:
    db.run(
        "update ferryman.job_step set name = null, value = null where job = %s and name = coalesce(%s, name)",
        [job, name],
    )


def records(job: int) -> str | None:
    """A JSON array, whether the run is under way or in the history."""
    found: str | None = db.value(
        """select coalesce((select json_agg(record order by number) from ferryman.job_step where job = %(job)s),
            (select steps from ferryman.job_history where id = %(job)s))::text""",
        {"job": job},
    )
    return found


def now() -> datetime:
    moment: datetime = db.value("select clock_timestamp()")
    return moment


def event_subject(event: str, fields: Sequence[str], match: str) -> str:
    return str(db.value("select ferryman.subject_of(%s, %s::text[], %s)", [event, list(fields), match]))


def reply_subject(correlation_id: str) -> str:
    return str(db.value("select md5('reply ' || %s)", [correlation_id]))


def first_signal(subject: str, since: datetime, seen: Sequence[int]) -> tuple[int, str] | None:
    rows = db.rows(
        """select id, payload::text from ferryman.signal
        where subject = %s and at >= %s and id <> all (%s::bigint[]) order by id limit 1""",
        [subject, since, list(seen)],
    )
    return rows[0] if rows else None


def await_signal(job: int, subject: str, since: datetime, seen: Sequence[int]) -> None:
    db.run(
        """insert into ferryman.job_wait values (%s, %s, %s, %s::bigint[])
        on conflict (job) do update set subject = excluded.subject, seen = excluded.seen, fresh = true""",
        [job, subject, since, list(seen)],
    )


def stop_waiting(job: int) -> None:
    db.run("delete from ferryman.job_wait where job = %s", [job])
