"""What `check` says about servers that Ferryman cannot work with."""

import subprocess
from contextlib import closing
from dataclasses import replace

import psycopg2
import pytest

from ferryman import database
from ferryman.dev.ports import free_port
from ferryman.operations import server_checks
from ferryman.operations.check import check
from ferryman.store.connection.database import is_outage
from ferryman.store.connection.link import db
from tests.store.test_session import set_defaults
from tests.waiting import wait_until
from tools import servers

pytestmark = pytest.mark.empty_database


@pytest.mark.parametrize(
    ("name", "value"), [("default_transaction_read_only", "on"), ("session_replication_role", "replica")]
)
def test_a_default_with_a_surprising_effect_is_a_warning(shop, name, value):
    shop.configure()
    set_defaults(shop, **{name: value})
    assert [(name in it.cause, it.severity) for it in check(shop.settings) if it.location == "PostgreSQL"] == [
        (True, "warning")
    ]


def test_a_missing_standby_a_standby_and_a_bare_published_table_are_findings(shop):
    def causes():
        return " ".join(it.cause for it in check(settings))

    with servers.Postgres() as postgres, closing(psycopg2.connect(postgres.url)) as dba:
        dba.autocommit = True
        shop.configure(database_url=postgres.url)
        settings = shop.settings
        shop.sql("create publication everything for all tables", on=dba)
        assert list(server_checks.postgres_faults()) == []
        shop.sql("alter table ferryman.to_publish replica identity nothing", on=dba)
        shop.sql("alter system set synchronous_standby_names = 'absent'", on=dba)
        shop.sql("select pg_reload_conf()", on=dba)
        wait_until(lambda: "no such standby" in causes())
        assert "no replica identity" in causes()
        postgres.stop()
        (postgres.directory / "data" / "standby.signal").touch()
        postgres.start()
        database.close_all()
        assert "is a standby" in causes()
        with pytest.raises(psycopg2.Error) as refused:
            db.run("set transaction read write")
        assert is_outage(refused.value)


def test_redis_in_cluster_mode_is_a_finding(shop, redis_server, tmp_path):
    assert list(server_checks.redis_faults(replace(shop.settings, redis_url=redis_server.url))) == []
    port = free_port()
    options = f"--bind 127.0.0.1 --port {port} --cluster-enabled yes --cluster-port {free_port()}".split()
    settings = replace(shop.settings, redis_url=f"redis://127.0.0.1:{port}")
    with subprocess.Popen(["redis-server", *options], cwd=tmp_path, stdout=subprocess.DEVNULL) as cluster:
        try:
            wait_until(lambda: any(it.location == "Redis" and "cluster mode" in it.cause for it in check(settings)))
        finally:
            cluster.kill()
