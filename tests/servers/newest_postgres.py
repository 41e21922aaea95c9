"""conda-forge's newest PostgreSQL, installed once beside the machine's own."""

from ferryman.servers import programs

NAME = "postgresql-newest"


def newest_postgres():
    """Its bin directory."""
    prefix = programs._conda_prefix(NAME)
    with programs.exclusively("install"):
        if not (prefix / ".complete").exists():
            programs._install_from_conda("postgresql", prefix)
    return prefix / "bin"
