"""Deleting old rows from tables that have no partitions, and compacting the tally of finished messages."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from ferryman.store.connection.link import db

SWEEP_PAGES = 256
EXACT_MINUTES = timedelta(hours=3)
"""The tally has a row for each minute for this long, and after that one for each hour."""

_OF_KIND = "ferryman.endpoint_of(lane) in (select id from ferryman.endpoint where kind = %(kind)s)"
# A tombstone has nothing to drop, and so can still be requeued.
_HAS_BODY = "(body is not null or data <> 'null')"
_EXPIRED = "ferryman.noted({}, 'stripped', 'its body has expired, so it cannot be requeued', 'retention')"
_WITHOUT_BODY = f"body = null, data = null, journal = {_EXPIRED.format('journal')}"
# The messages of a batch have no journal until their bodies are dropped.
_BATCH_HOLDS_BODIES = "journal is null and num_nonnulls(body, data) > 0"
_BATCH_WITHOUT_BODIES = f"""body = null, body_prefix = null, (data, journal) = (
    select ferryman.null_if_unused(array_agg(case when {_HAS_BODY} then null else data end order by n)),
        array_agg(case when {_HAS_BODY} then (select {_EXPIRED.format("null")}) end order by n)
    from unnest(id, body, data) with ordinality m (id, body, data, n))"""


def sweep(
    table: str,
    condition: str,
    values: Mapping[str, object],
    every: timedelta,
    may_go_on: Callable[[], bool],
    purpose: str = "",
    change: str | None = None,
) -> int:
    """Start or continue a due pass that deletes the rows that meet a condition. Return how many were deleted.

    It walks the table by page, so the workers pay for no index on age, and it skips the rows that they have locked.
    With `change`, which is the SET clause of an update, the rows are changed and not deleted.
    """
    place = {"name": f"{table} {purpose}".strip(), "every": every}
    page = db.value(
        """insert into ferryman.sweep (name, due_at) values (%(name)s, now()) on conflict do nothing;
        select page from ferryman.sweep where name = %(name)s and (due_at <= now() or due_at > now() + %(every)s)""",
        place,
    )
    if page is None:
        return 0
    pages = db.value("select pg_relation_size(%s) / current_setting('block_size')::integer", [f"ferryman.{table}"])
    action = f"update ferryman.{table} set {change}" if change else f"delete from ferryman.{table}"
    removed = 0
    while page < pages:
        if not may_go_on():
            return removed
        removed += db.value(
            f"""set local jit = off; set local enable_seqscan = off;
            update ferryman.sweep set page = %(next)s where name = %(name)s;
            with gone as ({action} where ctid = any (array(
                select ctid from ferryman.{table} where ctid >= %(from)s::tid and ctid < %(to)s::tid and ({condition})
                for update skip locked)) returning 1)
            select count(*) from gone""",
            {**values, **place, "next": page + SWEEP_PAGES, "from": f"({page},0)", "to": f"({page + SWEEP_PAGES},0)"},
        )
        page += SWEEP_PAGES
    db.run("update ferryman.sweep set page = 0, due_at = now() + %(every)s where name = %(name)s", place)
    return removed


def drop_bodies(
    table: str, cutoff: datetime, every: timedelta | None, may_go_on: Callable[[], bool], *, batches: bool
) -> None:
    """Start or continue a pass that drops the bodies and data of messages that finished before `cutoff`.

    `every` is the time between passes. With None, the next is a week later, for a row that was locked or has moved.
    """
    purpose, every = ("bodies", every) if every else ("all bodies", timedelta(days=7))
    holds, change = (_BATCH_HOLDS_BODIES, _BATCH_WITHOUT_BODIES) if batches else (_HAS_BODY, _WITHOUT_BODY)
    sweep(table, f"finished_at < %(cutoff)s and {holds}", {"cutoff": cutoff}, every, may_go_on, purpose, change)


def sweep_receipts(window: timedelta, requeueable: timedelta | None, may_go_on: Callable[[], bool]) -> int:
    """Delete the receipts that are older than `window`, and return how many.

    A receipt is kept for longer while it may still have to stop a message: a repeat that waits in the queue, or an
    older state that is parked or can be requeued from the history.
    """
    every = min(window / 8, timedelta(days=1))
    # After a long stop, repeats may still be on the broker. They get time to be loaded.
    db.run(
        """update ferryman.sweep set due_at = now() + %(every)s
        where name = 'receipt' and due_at < now() - greatest(%(every)s, interval '1 hour')""",
        {"every": every},
    )
    if db.run("select from ferryman.sweep where name = 'receipt' and due_at between now() and now() + %s", [every]):
        return 0
    ((cutoff, state_cutoff),) = db.rows(
        """select cutoff, case when %(requeueable)s::interval is not null then least(cutoff,
            now() - %(requeueable)s::interval,
            (select min(registered_at) from ferryman.parked where stage = 'deserialize' and state)) end
        from (select least(now(), min(loaded_at)) - %(window)s as cutoff from ferryman.incoming
              where stage = 'deserialize' and status = 'new' and not held) waiting""",
        {"window": window, "requeueable": requeueable},
    )
    condition = "written_at < case when sequence is null then %(cutoff)s else %(state_cutoff)s::timestamptz end"
    return sweep("receipt", condition, {"cutoff": cutoff, "state_cutoff": state_cutoff}, every, may_go_on)


def expire_tally(kind: str, status: str, before: datetime) -> None:
    """Move the tally's counts from before a time into `tally_expired`, which keeps one total for each endpoint."""
    db.run(
        f"""with gone as (
            delete from ferryman.tally
            where status = %(status)s and minute <= %(before)s - interval '1 minute' and {_OF_KIND} returning *)
        insert into ferryman.tally_expired as t
        select ferryman.endpoint_of(lane), status, sum(messages), sum(delay), max(minute) from gone group by 1, 2
        on conflict (endpoint, status) do update set messages = t.messages + excluded.messages,
            delay = t.delay + excluded.delay, last_minute = greatest(t.last_minute, excluded.last_minute)""",
        {"kind": kind, "status": status, "before": before},
    )


def compact_tally() -> bool:
    """Merge the tally's rows of the oldest hour that is still kept by the minute. Return False if there is none."""
    return bool(
        db.run(
            """with chosen as (
                select date_trunc('hour', min(minute), 'UTC') as hour from ferryman.tally
                where minute < date_trunc('hour', now() - %s, 'UTC') and minute <> date_trunc('hour', minute, 'UTC')
            ),
            gone as (
                delete from ferryman.tally using chosen
                where minute > hour and minute < hour + interval '1 hour' returning *
            )
            insert into ferryman.tally as t (lane, status, minute, messages, first_id, last_id, delay, requeued)
            select lane, status, hour, sum(messages), min(first_id), max(last_id), sum(delay), sum(requeued)
            from gone group by 1, 2, 3
            on conflict (lane, status, minute) do update set requeued = t.requeued + excluded.requeued,
                messages = t.messages + excluded.messages, delay = t.delay + excluded.delay,
                first_id = least(t.first_id, excluded.first_id), last_id = greatest(t.last_id, excluded.last_id)""",
            [EXACT_MINUTES],
        )
    )


def forget_periodic_jobs(kinds: list[str]) -> None:
    """Delete finished periodic jobs after an hour. They would otherwise fill every list of jobs."""
    db.run("delete from ferryman.job_done where kind = any (%s) and finished_at < now() - interval '1 hour'", [kinds])


def superseded_failures(kinds: list[str]) -> list[int]:
    """Return the ids of failed periodic jobs for which a later job of the same kind has finished or failed."""
    rows = db.rows(
        """select id from ferryman.job j where status = 'failed' and kind = any (%s)
            and exists (select from ferryman.jobs later
                where later.kind = j.kind and later.id > j.id and later.status in ('done', 'failed'))""",
        [kinds],
    )
    return [job for (job,) in rows]


def discard_failed_jobs(runs: bool, keep: timedelta, discard: Callable[[list[int]], object]) -> bool:
    """Discard a batch of the jobs, or runs, that failed longer ago than `keep`. Return False if there were none.

    They are locked, so that none is requeued meanwhile.
    """
    with db.atomic():
        rows = db.rows(
            """select id from ferryman.job where status = 'failed' and (kind = 'flow') = %s
                and greatest(due_at, started_at, (journal -> -1 ->> 'at')::timestamptz) < now() - %s
            limit 1000 for update skip locked""",
            [runs, keep],
        )
        if rows:
            discard([job for (job,) in rows])
    return bool(rows)


def failed_messages(direction: str, status: str, keep: timedelta, limit: int) -> list[int]:
    """Return the ids of failed messages that have waited for an operator for longer than `keep`."""
    rows = db.rows(
        """select id from ferryman.parked where (stage = 'deserialize') = %s and status = %s and due_at is null
            and coalesce(last_tried_at, registered_at) < now() - %s limit %s""",
        [direction == "incoming", status, keep, limit],
    )
    return [number for (number,) in rows]


def forget_sweeps() -> None:
    """Delete the saved progress of sweeps over partitions that have been dropped."""
    db.run("delete from ferryman.sweep where to_regclass('ferryman.' || split_part(name, ' ', 1)) is null")
