"""Which deployment a database belongs to, and which workers run with settings other than those migrated."""

from collections.abc import Sequence

from ferryman.store.connection.link import db
from ferryman.store.messages.models import EndpointRow, tuples_of

MISMATCH_SECONDS = 15
"""How long a worker's report of other settings counts. It repeats the report for as long as it runs."""


def name() -> str | None:
    """Return the name of the deployment that last migrated, or None if none has recorded its name."""
    if not db.value("select to_regclass('ferryman.deployment') is not null"):
        return None
    found: str | None = db.value("select name from ferryman.deployment")
    return found


def record_name(name: str) -> None:
    """Record the name of the deployment that is migrating."""
    db.run(
        """insert into ferryman.deployment as d (name) values (%s)
        on conflict (only_row) do update set name = excluded.name where d.name <> excluded.name""",
        [name],
    )


def producer_topics() -> list[tuple[str, str]]:
    """Return the name and topic of each producer in use. It works on the registers of every release, and on none."""
    if not db.value("select to_regclass('ferryman.endpoint') is not null"):
        return []
    return db.rows("select name, topic from ferryman.endpoint where topic is not null and not retired")


def fingerprints(kind: str) -> dict[str, str | None]:
    """Return the migrated fingerprint of each producer or consumer in use, by name."""
    it = EndpointRow
    return dict(tuples_of(it.select(it.name, it.fingerprint).where(it.kind == kind, ~it.retired)))


def report_mismatch(kind: str, names: Sequence[str], process: str) -> None:
    """Record that a process leaves these endpoints alone, because it has other settings for them."""
    with db.atomic():
        db.run(
            """insert into ferryman.settings_mismatch (endpoint, process)
            select id, %(process)s from ferryman.endpoint
            where kind = %(kind)s and not retired and (name = any (%(names)s) or former_names && %(names)s) order by id
            on conflict (endpoint) do update set process = excluded.process, seen_at = now()""",
            {"kind": kind, "names": list(names), "process": process},
        )


def mismatches() -> list[tuple[str, str, str]]:
    """Return the kind, name and process for each endpoint that a worker has refused and no other serves."""
    return db.rows(
        """select kind, name, process
        from ferryman.settings_mismatch m join ferryman.endpoint e on e.id = m.endpoint,
            greatest(e.migrated_at, now() - make_interval(secs => %s)) since
        where seen_at > since
            and not exists (select from ferryman.lane l where l.endpoint = e.id and l.served_at > since)
        order by kind desc, name""",
        [MISMATCH_SECONDS],
    )
