"""The grants that a mirror needs and the current role lacks, as statements to run."""

from collections.abc import Sequence

from ferryman.store.connection.link import Link


def for_replica(link: Link) -> str | None:
    """Return the grant that lets the role turn triggers off, as logical replication does, or None if it has that."""
    grant: str | None = link.value(
        """select format('GRANT SET ON PARAMETER session_replication_role TO %I', current_user)
        where not has_parameter_privilege('session_replication_role', 'SET')"""
    )
    return grant


def for_writing(table: str, sequences: Sequence[str], link: Link) -> list[str]:
    """Return the grants that the role lacks to read and write a table, and to read and move these sequences."""
    rows = link.rows(
        """select format('GRANT %%s ON %%s TO %%I', string_agg(privilege, ', '), name::regclass, current_user) from (
            select %(table)s::text, privilege from unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
            where not has_table_privilege(%(table)s, privilege)
            union all
            select name, privilege from unnest(%(sequences)s::text[]) name, unnest('{SELECT,UPDATE}'::text[]) privilege
            where not has_sequence_privilege(name, privilege)
        ) lacking (name, privilege) group by name order by name""",
        {"table": table, "sequences": list(sequences)},
    )
    return [grant for (grant,) in rows]
