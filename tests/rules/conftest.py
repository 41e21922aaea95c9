import textwrap

import pytest

from ferryman.rules import Rules
from ferryman.store.connection import link
from ferryman.store.connection.database import database
from tests.rules.shop import TABLES


@pytest.fixture(scope="package")
def rules_database(postgres):
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture
def db(rules_database):
    """The shop's tables, empty. A new schema is much quicker than a new database."""
    database.point_at(rules_database)
    with database.borrowed():
        link.db.run(f"reset all; drop schema public cascade; create schema public; {TABLES}")
        yield link.db
    database.point_at(None)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def rules_of(db, write):
    return lambda text, **options: Rules(write("rules.yaml", text), **options)
