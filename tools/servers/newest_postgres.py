"""conda-forge's newest PostgreSQL, installed once beside the machine's own."""

from pathlib import Path

from ferryman.dev import programs

NAME = "postgresql-newest"


def newest_postgres() -> Path:
    """Return its bin directory."""
    prefix = programs._conda_prefix(NAME)
    with programs.exclusively("install"):
        if not (prefix / ".complete").exists():
            programs._install_from_conda("postgresql", prefix)
    return prefix / "bin"
