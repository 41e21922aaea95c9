"""What `ferryman.testing` asks of the registers, so that a test never has to wait."""

from ferryman.store.link import own


def end_rests() -> None:
    own.run("update ferryman.lane set rest_until = '-infinity', error = null where error is not null")


def stuck() -> list[str]:
    """Why work waits that no message is to blame for, and why changes were not captured."""
    rows = own.rows(
        """select format('%s "%s" waits at %s: %s', kind, name, stage, error)
        from ferryman.lane l join ferryman.endpoint e on e.id = l.endpoint where error is not null
        union select format('producer "%s" missed a change of "%s": %s', name, table_name, error)
        from ferryman.capture_error c join ferryman.endpoint e on e.id = c.endpoint"""
    )
    return [line for (line,) in rows]
