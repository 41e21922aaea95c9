"""Servers shared by the tests of a process, each started when a test first asks for it.

A test that stops, kills or reconfigures a server starts its own. FERRYMAN_TEST_KAFKA (host:port) and
FERRYMAN_TEST_RABBITMQ (the server's directory) name running servers to use instead, so topics and virtual hosts need
unique names. With FERRYMAN_REQUIRE_SERVERS=1 no stand-in is accepted.
"""

import os
import warnings
from contextlib import suppress

import pytest

from ferryman import database
from ferryman.store.upkeep import schema
from tests.deployment import Deployment
from tests.processes import Site
from tools import servers

REQUIRE_SERVERS = os.environ.get("FERRYMAN_REQUIRE_SERVERS") == "1"


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Start one Kafka and one RabbitMQ for all the test processes. If one cannot be had, its fixture says so."""
    for variable, server, address in (
        ("FERRYMAN_TEST_KAFKA", servers.ApacheKafka(), "url"),
        ("FERRYMAN_TEST_RABBITMQ", servers.RabbitMQServer(), "directory"),
    ):
        config.add_cleanup(server.close)
        if variable not in os.environ:
            with suppress(servers.NotInstalled):
                os.environ[variable] = str(getattr(server.start(), address))


@pytest.fixture(scope="session")
def postgres():
    with servers.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_template(postgres):
    """The name of a database that has the registers. Copying it is five times as fast as migrating."""
    database.point_at(postgres.create_database("migrated"))
    schema.exclusively(schema.upgrade, lock_wait=5)
    database.point_at(None)
    return "migrated"


@pytest.fixture
def database_url(postgres, request):
    is_migrated = "shop" in request.fixturenames and not request.node.get_closest_marker("empty_database")
    url = postgres.create_database(
        template=request.getfixturevalue("migrated_template") if is_migrated else "template1"
    )
    yield url
    postgres.drop_database(url)


@pytest.fixture(scope="session")
def redis_server():
    with servers.Redis() as server:
        if server.fake and REQUIRE_SERVERS:
            pytest.fail("redis-server is missing, and FERRYMAN_REQUIRE_SERVERS=1 forbids fakeredis")
        yield server


@pytest.fixture(scope="session")
def embedded_kafka():
    with servers.EmbeddedKafka() as server:
        yield server


@pytest.fixture(scope="session")
def kafka(request):
    address = os.environ.get("FERRYMAN_TEST_KAFKA")
    server = servers.ApacheKafka.attach(address) if address else servers.ApacheKafka()
    request.addfinalizer(server.close)
    try:
        return server.start()
    except servers.NotInstalled as error:
        if REQUIRE_SERVERS:
            raise
        warnings.warn(f"Apache Kafka cannot be had, so librdkafka's built-in cluster stands in: {error}", stacklevel=1)
        return request.getfixturevalue("embedded_kafka")


@pytest.fixture(scope="session")
def rabbitmq():
    directory = os.environ.get("FERRYMAN_TEST_RABBITMQ")
    with servers.RabbitMQServer.attach(directory) if directory else servers.RabbitMQServer() as server:
        yield server


@pytest.fixture
def shop(database_url):
    deployment = Deployment(database_url)
    yield deployment
    deployment.close()


@pytest.fixture
def site(tmp_path, database_url, redis_server, kafka):
    deployment = Site(tmp_path / "site", database_url, redis_server.url, kafka.url)
    yield deployment
    deployment.close()
