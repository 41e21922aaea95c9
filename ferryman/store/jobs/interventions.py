"""What an operator does to jobs: requeueing, discarding, and moving a run to another step."""

from collections.abc import Sequence

from ferryman.store.connection.link import db


def lock(ids: Sequence[int]) -> None:
    """Keep workers and other operators from changing these jobs until the transaction ends."""
    db.run(
        """select from ferryman.job where id = any (%(ids)s) order by id for update;
        select from ferryman.job_kept where job = any (%(ids)s) order by job for update""",
        {"ids": list(ids)},
    )


def reopen(ids: Sequence[int]) -> list[int]:
    """Bring discarded jobs back as failed ones, and return which could be."""
    rows = db.rows("select id from unnest(%s::bigint[]) id where ferryman.reopen_job(id)", [list(ids)])
    return [job for (job,) in rows]


def requeue(ids: Sequence[int], by: str, event: str = "requeued", detail: str | None = None) -> list[int]:
    """Queue those that have failed or are waiting, and return which. One whose key another job has taken stays.

    The journal gets `event`, with `detail` or else the error that the job had.
    """
    rows = db.rows(
        """update ferryman.job set status = 'queued', due_at = clock_timestamp(), error = null, stalls = 0, crashes = 0,
            journal = ferryman.noted(journal, %s, nullif(concat_ws(E'\\n', %s, nullif(error, '')), ''), %s)
        where status in ('failed', 'waiting') and id in (
            select max(id) from ferryman.job j
            where id = any (%s) and not exists (
                select from ferryman.job o
                where o.kind = j.kind and o.key = j.key and o.status <> 'failed' and o.id <> j.id)
            group by kind, key, case when key is null then id end)
        returning id""",
        [event, detail, by, list(ids)],
    )
    return [job for (job,) in rows]


def discard(ids: Sequence[int], by: str) -> list[int]:
    """Move unfinished jobs to the history, and return their ids. A running one finds out at its next save or report."""
    with db.atomic():
        rows = db.rows(
            """update ferryman.job set journal = ferryman.noted(journal, 'discarded', null, %s)
            where id = any (%s) returning id""",
            [by, list(ids)],
        )
        found = [job for (job,) in rows]
        db.run("select ferryman.close_job(id, 'discarded', null) from unnest(%s::bigint[]) id", [found])
    return found


def checkpoint(job: int) -> str | None:
    """Return an unfinished job's checkpoint as JSON."""
    saved: str | None = db.value("select checkpoint::text from ferryman.job where id = %s", [job])
    return saved


def move(job: int, step: str, checkpoint: str) -> None:
    """Put a run that no worker holds at another step, or in another state."""
    db.run("update ferryman.job set step = %s, checkpoint = %s where id = %s", [step, checkpoint, job])


def kept(ids: Sequence[int]) -> dict[int, bool]:
    """Return those of the discarded jobs that have kept their state, and whether a worker is still running each."""
    return dict(
        db.rows(
            """select job, exists (select from ferryman.worker w where w.token = k.holder and w.expires_at > now())
            from ferryman.job_kept k where job = any (%s)""",
            [list(ids)],
        )
    )


def note_stopped(job: int, token: str, *, finished: bool = False, checkpoint: str | None = None) -> None:
    """Record that the worker which was running a discarded job has stopped. Do nothing if it was not discarded.

    Args:
        job: The job's id.
        token: The worker's token.
        finished: Whether the job's function did all its work, so that nothing is left to go on with.
        checkpoint: The checkpoint with which the function asked to be queued again, if it did.
    """
    with db.atomic():
        was_discarded = db.run(
            """update ferryman.job_kept set holder = null, checkpoint = coalesce(%s::json, checkpoint)
            where job = %s and holder = %s""",
            [checkpoint, job, token],
        )
        if was_discarded:
            db.run(
                """update ferryman.job_discarded set journal = ferryman.noted(journal, %(event)s, null)
                where id = %(job)s;
                delete from ferryman.job_kept where job = %(job)s and %(finished)s""",
                {"job": job, "finished": finished, "event": "ran_to_its_end" if finished else "stopped"},
            )


def forget_expired(limit: int = 1000) -> bool:
    """Delete some of what jobs have left behind that have expired from the history. Return whether there was any."""
    return bool(
        db.value(
            """with gone as (
                delete from ferryman.job_kept where job = any (array(
                    select job from ferryman.job_kept k
                    where not exists (select from ferryman.job_discarded where id = k.job)
                    limit %(limit)s for update skip locked)) returning job),
            steps as (delete from ferryman.job_step where job in (select job from gone)),
            items as (delete from ferryman.job_item where job in (select job from gone)),
            repeats as (
                delete from ferryman.job_repeat where id = any (array(
                    select id from ferryman.job_repeat r
                    where not exists (select from ferryman.jobs where id = r.job) limit %(limit)s)) returning job)
            select exists (select from gone) or exists (select from repeats)""",
            {"limit": limit},
        )
    )
