"""Removing Ferryman's schema, and finding what would be lost with it."""

from ferryman.store.connection.link import db

_UNFINISHED = {
    "messages": "select (select count(*) from ferryman.queued) + (select count(*) from ferryman.parked)",
    # Ferryman's own periodic work is always due again.
    "jobs and runs": "select count(*) from ferryman.job where key is distinct from kind",
}
_DEPENDENTS = r"""
select distinct pg_describe_object(classid, objid, 0) from pg_depend
where deptype = 'n' and refobjid >= 16384 and (pg_identify_object(refclassid, refobjid, 0)).schema = 'ferryman'
    and (pg_identify_object_as_address(classid, objid, 0)).object_names[1] !~ '^ferryman([.]|$)'
    and not (classid = 'pg_trigger'::regclass
        and (pg_identify_object(refclassid, refobjid, 0)).identity ~ '^ferryman[.](capture|event)_[0-9]')
order by 1
"""


def is_installed() -> bool:
    """Return whether Ferryman's schema exists in the database."""
    return bool(db.value("select to_regclass('ferryman.migration') is not null"))


def unfinished(*, lock: bool = False) -> dict[str, int]:
    """Count the unfinished messages and jobs. With `lock`, none can be added until the transaction ends."""
    if lock:
        db.run("lock table ferryman.queued, ferryman.parked, ferryman.job in share mode")
    return {kind: count for kind, sql in _UNFINISHED.items() if (count := db.value(sql))}


def dependents() -> list[str]:
    """Return the application's views, triggers and other objects that would be dropped with the schema."""
    return [name for (name,) in db.rows(_DEPENDENTS)]


def drop_registers() -> None:
    """Drop Ferryman's schema and everything that depends on it."""
    db.run("drop schema ferryman cascade")
