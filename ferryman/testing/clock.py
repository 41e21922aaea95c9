"""What `ferryman.testing` asks of the registers, so that a test never has to wait."""

from ferryman.store.connection.link import db

_TIMERS = "status = 'waiting' and due_at < 'infinity' and key is distinct from kind"
# No time that passes will move the messages of a paused lane.
_MESSAGE_TIMERS = "(status = 'delayed' or status = 'waiting' and awaits ? 'retry_at') and lane in ({})".format(
    "select id from ferryman.lane_state where stage <> 'publish' and open"
)


def end_rests() -> None:
    db.run("update ferryman.lane set rest_until = '-infinity', error = null where error is not null")


def next_timer(*, time_outs: bool) -> float | None:
    """Return the seconds until a job is next due. With `time_outs`, messages and runs that wait count too."""
    seconds: float | None = db.value(
        f"""select extract(epoch from min(due_at) - clock_timestamp())::float8 from (
            select due_at from ferryman.job
            where {_TIMERS} and (%(all)s or id not in (select job from ferryman.job_wait))
            union all select due_at from ferryman.parked where %(all)s and {_MESSAGE_TIMERS}) timers""",
        {"all": time_outs},
    )
    return None if seconds is None else max(seconds, 0)


def bring_timers_forward(seconds: float) -> None:
    db.run(f"update ferryman.job set due_at = due_at - make_interval(secs => %s) where {_TIMERS}", [seconds])
    db.run(
        f"""update ferryman.parked set due_at = due_at - span,
            awaits = jsonb_set(awaits, '{{retry_at}}', to_jsonb((awaits ->> 'retry_at')::timestamptz - span)),
            journal = jsonb_set(journal, '{{-1,at}}', to_jsonb((journal -> -1 ->> 'at')::timestamptz - span))
        from make_interval(secs => %s) span where {_MESSAGE_TIMERS}""",
        [seconds],
    )


def stuck() -> list[str]:
    """Why work waits that no message is to blame for, and why changes were not captured."""
    rows = db.rows(
        """select format('%s "%s" waits at %s: %s', kind, name, stage, error)
        from ferryman.lane l join ferryman.endpoint e on e.id = l.endpoint where error is not null
        union select format('producer "%s" missed a change of "%s": %s', name, table_name, error)
        from ferryman.capture_error c join ferryman.endpoint e on e.id = c.endpoint"""
    )
    return [line for (line,) in rows]


def look_again() -> set[int]:
    """Make each message that waits for a row due for a look. Returns their ids."""
    rows = db.rows(
        "update ferryman.parked set due_at = 'epoch' where status = 'waiting' and not awaits ? 'retry_at' returning id"
    )
    return {message for (message,) in rows}


def looks_pending() -> bool:
    return bool(db.value("select exists (select from ferryman.parked where status = 'waiting' and due_at = 'epoch')"))
