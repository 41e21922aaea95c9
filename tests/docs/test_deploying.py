"""Heroku's forms under honcho, secure Kafka, and the documented grants."""

import base64
import os
import urllib.request
from contextlib import closing

import confluent_kafka
import psycopg2
import pytest
import redis

import ferryman
from ferryman import Consumer, Producer, Table
from ferryman.dev import process
from ferryman.dev.certificates import issue
from ferryman.dev.ports import is_listening
from ferryman.operations.uninstall import uninstall
from tests.deployment import Deployment
from tests.docs.pages import ROOT, block, blocks
from tests.processes import BIN, Site
from tests.waiting import wait_until
from tools import servers
from tools.servers.newest_postgres import newest_postgres

PAGE = "docs/deploying.md"


@pytest.fixture(scope="module")
def secure_kafka():
    with servers.ApacheKafka({"auto.create.topics.enable": False}, security="both") as server:
        yield server


@pytest.fixture
def secure_redis(tmp_path):
    keys, port = issue(tmp_path / "certificates", "DNS:redis.invalid").directory, servers.free_port()
    options = {"bind": "127.0.0.1", "port": "0", "tls-port": str(port), "tls-auth-clients": "no", "save": ""}
    options |= {"tls-cert-file": keys / "server.pem", "tls-key-file": keys / "server.key", "requirepass": "hush"}
    with servers.Process(["redis-server", *(w for name, it in options.items() for w in (f"--{name}", it))], tmp_path):
        wait_until(lambda: is_listening(port))
        yield f"rediss://:hush@127.0.0.1:{port}"


def test_the_procfile_runs_under_honcho_with_herokus_forms(tmp_path, database_url, secure_kafka, secure_redis):
    site = Site(tmp_path / "site", database_url, secure_redis)
    keys, port = secure_kafka.security.certificates, servers.free_port()
    env = {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "DATABASE_URL": database_url.replace("postgresql://", "postgres://"),
        "REDIS_URL": secure_redis,
        "KAFKA_URL": f"kafka+ssl://{secure_kafka.security.tls_url}",
        "KAFKA_TRUSTED_CERT": keys.ca,
        "KAFKA_CLIENT_CERT": keys.client_cert,
        "KAFKA_CLIENT_CERT_KEY": keys.client_key,
        "KAFKA_PREFIX": "river-1.",
        "DYNO": "web.1",
        "PORT": str(port),
        "FERRYMAN_CONSOLE_PASSWORD": "a long password",
    }
    release, start = (line.split() for line in block(PAGE, "Processes", "sh").text.splitlines())
    assert "up to date" in process.run([BIN / release[0], *release[1:]], cwd=ROOT, env=env)
    site.folder, site.env = ROOT, env
    missing = site.ferryman("check", check=False).stdout
    assert all(f"river-1.{name}" in missing for name in ("shop.products", "mdm.products")), missing
    assert "Redis" not in missing
    for topic in ("web.cards", "mdm.products"):
        secure_kafka.create_topic(f"river-1.{topic}", 1)

    with servers.Process([BIN / start[0], *start[1:]], ROOT, env) as honcho:
        try:
            outside = confluent_kafka.Producer({"bootstrap.servers": secure_kafka.url})
            outside.produce("river-1.mdm.products", '{"code": "TEA", "name": "Tea"}', "TEA")
            outside.flush(30)
            sent = "select producer, key from ferryman.outgoing where status = 'sent'"
            wait_until(lambda: site.sql(sent) == [("cards", "TEA")], timeout=90)
            wait_until(lambda: is_listening(port))
            login = {"Authorization": "Basic " + base64.b64encode(b"admin:a long password").decode()}
            request = urllib.request.Request(f"http://127.0.0.1:{port}/", headers=login)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as page:
                assert page.status == 200
            with redis.Redis.from_url(secure_redis, ssl_cert_reqs="none", ssl_check_hostname=False) as client:
                assert len(client.client_list()) <= 20
            honcho.stop(30)
            assert site.sql("select stage from ferryman.worker") == []
            assert "Traceback" not in honcho.log_text
            assert "hush" not in honcho.log_text
        finally:
            print(honcho.log_text)


def test_workers_log_in_to_kafka_with_scram(tmp_path, database_url, redis_server, secure_kafka):
    with closing(Site(tmp_path / "site", database_url, redis_server.url, secure_kafka.security.scram_url)) as site:
        secure_kafka.create_topic(site.name, 1)
        login = {name: it for name, it in secure_kafka.security.scram_client().items() if name != "bootstrap.servers"}
        site.settings(f"""
            FERRYMAN = Settings(
                NAME, interval=0.1, brokers={{"main": Kafka.from_env({login!r})}},
                producers=[Producer("out", topic=NAME)], consumers=[Consumer("in", topics=[NAME], handler=print)],
            )""")
        site.ferryman("migrate")
        site.worker(), site.clock()
        site.sql("select ferryman.enqueue('out', '1', 'hello')")
        wait_until(lambda: site.sql("select key, status from ferryman.incoming") == [("1", "processed")], timeout=60)


@pytest.fixture(params=["installed", "newest"])
def cluster(request):
    """Its own server, because roles belong to a whole cluster."""
    try:
        bindir = newest_postgres() if request.param == "newest" else None
    except servers.NotInstalled as error:
        if os.environ.get("FERRYMAN_REQUIRE_SERVERS") == "1":
            raise
        pytest.skip(str(error))
    with servers.Postgres(bindir=bindir) as server:
        yield server


def test_the_documented_grants_let_each_role_do_its_part_and_no_more(cluster):
    url = cluster.create_database("shop")
    grants = {it.title: it.text for it in blocks(PAGE, "Privileges", "sql")}

    def run(role, sql):
        with closing(psycopg2.connect(url.replace("postgres@", f"{role}@"))) as connection, connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None

    roles = "".join(
        f"create role {role} login;" for role in ("ferryman", "shop_owner", "application", "reader", "clerk")
    )
    run("postgres", f"{roles} grant create on schema public to shop_owner; {grants['ferryman']}")
    run("shop_owner", "create table t (id int primary key); grant all on t to application, clerk")
    with closing(Deployment(url.replace("postgres@", "ferryman@"))) as shop:
        endpoints = [Producer("ts", source=Table("t")), Producer("notes"), Consumer("in", topics=["in"], handler=print)]
        shop.configure(*endpoints, events=[ferryman.Event("noted", [ferryman.EventHandler(print)])])
        run("ferryman", f"{grants['application']}{grants['reader']} update ferryman.migration set routines = null")
        shop.configure(*endpoints)

        run("application", "select ferryman.emit('noted')")
        run("clerk", "insert into t values (1)")
        run("application", "select ferryman.enqueue('notes', 'sql', '1'), ferryman.is_incoming()")
        with closing(psycopg2.connect(url.replace("postgres@", "application@"))) as connection, connection:
            with ferryman.suppress("ts", using=connection):
                connection.cursor().execute("insert into t values (2), (3)")
            ferryman.enqueue("ts", key=2, using=connection)
        shop.feed("in", "{}")
        shop.drain()
        assert sorted(key for key, _ in shop.sent()) == ["1", "2", "sql"]
        assert run("reader", "select count(*) from ferryman.outgoing") == [(3,)]
        assert run("reader", "select status from ferryman.incoming") == [("processed",)]

        reachable = """select relname from pg_class where relnamespace = 'ferryman'::regnamespace
            and relkind in ('r', 'p', 'v') and has_table_privilege(oid, 'select, insert, update, delete, truncate')"""
        assert run("application", reachable) == []
        elevated = """select proname from pg_proc where pronamespace = 'ferryman'::regnamespace and prosecdef
            and has_function_privilege(oid, 'execute')"""
        assert sorted(run("reader", elevated)) == [("event_names",), ("producer_names",)]
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            run("reader", "select ferryman.enqueue('notes', 'no', '1')")

        assert list(uninstall(registers=True, force=False))[-1] == "dropped the registers"
