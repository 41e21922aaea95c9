"""Reading the parts of the PostgreSQL server's configuration that matter to Ferryman."""

from ferryman.store.connection.link import db


def is_standby() -> bool:
    """Return whether the server is in recovery, and so takes no writes."""
    return bool(db.value("select pg_is_in_recovery()"))


def default_of(setting: str) -> str:
    """Return the value of a setting that a new session of Ferryman's role starts with."""
    value: str = db.value("select reset_val from pg_settings where name = %s", [setting])
    return value


def lacks_synchronous_standby() -> bool:
    """Return whether durable commits are waiting for a standby that is not connected.

    A role without `pg_read_all_stats` sees each standby but not its state, so any standby then counts as synchronous.
    """
    return bool(
        db.value(
            """select current_setting('synchronous_standby_names') <> '' and not exists (
                select from pg_stat_replication where coalesce(sync_state, 'sync') in ('sync', 'quorum'))"""
        )
    )


def tables_without_replica_identity(*, published: bool) -> list[str]:
    """Return those of Ferryman's tables in which a publication would forbid updates and deletions.

    Args:
        published: Return only those that such a publication includes now.
    """
    rows = db.rows(
        """select relname from pg_class c
        where relnamespace = to_regnamespace('ferryman') and relkind = 'r' and relreplident <> 'f'
            and not exists (
                select from pg_index where indrelid = c.oid and indisvalid and indimmediate
                    and case relreplident when 'd' then indisprimary when 'i' then indisreplident end)
            and (not %s or exists (
                select from pg_publication_tables t join pg_publication p using (pubname)
                where schemaname = 'ferryman' and (pubupdate or pubdelete) and tablename in (
                    select c.relname union all
                    select a.relname from pg_partition_ancestors(c.oid) join pg_class a on a.oid = relid)))
        order by 1""",
        [published],
    )
    return [name for (name,) in rows]


def foreign_dead_workers() -> list[tuple[int, str]]:
    """Return the pid and role of each transaction whose worker has lost its lease, and that this role may not end."""
    return db.rows(
        """select pid, usename from pg_stat_activity
        where datname = current_database() and application_name like 'ferryman worker %'
            and substr(application_name, 17) not in (select token from ferryman.worker)
            and (backend_xid is not null or backend_xmin is not null)
            and not exists (
                select from unnest(array[session_user, current_user]) as me
                where pg_has_role(me, usesysid, 'usage') or pg_has_role(me, 'pg_signal_backend', 'usage'))
        order by pid"""
    )
