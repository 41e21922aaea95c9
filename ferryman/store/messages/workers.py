"""The slots that cap each stage's workers across all processes, and the leases on them."""

from datetime import timedelta

from ferryman.store.connection.link import Link, db

LEASE_SECONDS = 7

_EXPIRY = f"now() + interval '{LEASE_SECONDS} seconds'"
_UNSYNCED = "set local synchronous_commit = off;"


def enlist(link: Link, stage: str, pool: str, maximum: int, token: str, process: str, lowest: int = 0) -> int | None:
    """Give the worker the stage's first free slot from `lowest` on and return its number, or None if there is none."""
    slot: int | None = link.value(
        f"""{_UNSYNCED} insert into ferryman.worker as w (stage, pool, slot, token, process, expires_at)
        select %(stage)s, %(pool)s, n, %(token)s, %(process)s, {_EXPIRY}
        from generate_series(
            %(lowest)s, coalesce((select max_workers from ferryman.stage where name = %(stage)s), %(max)s) - 1) n
        where n not in (
            select slot from ferryman.worker where stage = %(stage)s and pool = %(pool)s and expires_at > now())
        order by n limit 1
        on conflict (stage, pool, slot) do update set token = excluded.token, process = excluded.process,
            expires_at = excluded.expires_at, started_at = now(), behind = false, error = null, prefetched = 0
            where w.expires_at <= now()
        returning slot""",
        {"stage": stage, "pool": pool, "max": maximum, "token": token, "process": process, "lowest": lowest},
    )
    return slot


def renew(link: Link, token: str, maximum: int, behind: bool, error: str | None, prefetched: int = 0) -> bool | None:
    """Extend the worker's lease, and return whether it is still within its stage's maximum.

    Returns None if the lease has run out, because such a lease is never renewed.
    """
    within: bool | None = link.value(
        f"""{_UNSYNCED} update ferryman.worker w set expires_at = {_EXPIRY}, behind = %s, error = %s, prefetched = %s
        where token = %s and expires_at > now()
        returning slot < coalesce((select max_workers from ferryman.stage where name = w.stage), %s)""",
        [behind, error, prefetched, token, maximum],
    )
    return within


def retire(link: Link, token: str, *, abandoned: bool) -> None:
    """Free the worker's slot and any lane it has. An abandoned worker's transaction is ended first."""
    link.run(f"{_UNSYNCED} delete from ferryman.worker where token = %s", [token])
    if abandoned:
        link.run("select ferryman.reap()")
    # It did not die, so a message that was running alone is not to blame.
    link.run(
        f"""{_UNSYNCED} update ferryman.lane
        set holder = null, reserved_for = null, suspect_runs = case when verdict is null then 0 else suspect_runs end
        where coalesce(holder, reserved_for) = %s""",
        [token],
    )


def tick(stages: list[str], stalled_for: timedelta) -> bool:
    """Note that the dispatchers run, and clear up after the dead. Returns whether any lane has something to do."""
    busy: bool = db.value("select ferryman.tick(%s, %s)", [stages, stalled_for])
    return busy


def count_failures(link: Link, endpoint: int, failures: int, after_success: bool) -> int:
    """Add to the endpoint's count of failures in a row, which starts anew `after_success`, and return it."""
    run: int = link.value(
        """update ferryman.endpoint set failures_in_a_row = %s + case when %s then 0 else failures_in_a_row end
        where id = %s returning failures_in_a_row""",
        [failures, after_success, endpoint],
    )
    return run


def failures_in_a_row(endpoint: int) -> int:
    """Return how many of the endpoint's messages have failed since the last one that succeeded."""
    run: int = db.value("select failures_in_a_row from ferryman.endpoint where id = %s", [endpoint])
    return run


def pause_for_failures(link: Link, endpoint: int, stage: str, failures: int) -> None:
    """Pause a stage of an endpoint that has reached its `pause_after`, and reset its count of failures."""
    link.run(
        """with e as (update ferryman.endpoint set failures_in_a_row = 0 where id = %s returning kind, name)
        insert into ferryman.pause (stage, target, paused_by, reason)
        select %s, kind || ':' || name, 'pause_after', %s from e on conflict do nothing""",
        [endpoint, stage, f"{failures} failures in a row"],
    )
