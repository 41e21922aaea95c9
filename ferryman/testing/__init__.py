"""pytest fixtures for an application's own tests. Put `pytest_plugins = ["ferryman.testing"]` in conftest.py."""

from collections.abc import Iterator

import pytest

from ferryman.config.loading import read_settings
from ferryman.config.settings import Settings
from ferryman.dev import Postgres
from ferryman.errors import FerrymanError
from ferryman.operations.uninstall import uninstall
from ferryman.store.connection.database import database
from ferryman.store.upkeep import removal

from .contract import BrokerContract
from .pipeline import Pipeline, Published

__all__ = [
    "BrokerContract",
    "Pipeline",
    "Published",
    "ferryman_database",
    "ferryman_postgres",
    "ferryman_settings",
    "pipeline",
]


@pytest.fixture(scope="session")
def ferryman_postgres() -> Iterator[Postgres]:
    """A throw-away server."""
    with Postgres() as server:
        yield server


@pytest.fixture
def ferryman_database(ferryman_postgres: Postgres) -> Iterator[str]:
    """The URL of an empty database, which `ferryman.database` is on. Override it to add tables, or to use your own."""
    url = ferryman_postgres.create_database()
    database.point_at(url)
    yield url
    database.point_at(None)
    ferryman_postgres.drop_database(url)


@pytest.fixture
def ferryman_settings(ferryman_database: str) -> Settings:
    """The deployment's settings. Override it to test others."""
    return read_settings()


@pytest.fixture
def pipeline(ferryman_settings: Settings, ferryman_database: str) -> Iterator[Pipeline]:
    """The deployment, migrated, with its brokers in memory. The registers are dropped after the test."""
    database.point_at(ferryman_database)
    try:
        if removal.is_installed():
            raise FerrymanError(
                "the test database has registers already, and this fixture would drop them; "
                "if it is not a real one, run `ferryman uninstall --registers` on it"
            )
        try:
            yield Pipeline(ferryman_settings, ferryman_database)
        finally:
            list(uninstall(registers=True, force=True, lock_wait=5))
    finally:
        database.point_at(None)
