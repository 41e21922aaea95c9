"""Ferryman's transactions under a DBA's defaults, and after users' code has changed role or settings."""

import time
from contextlib import closing

import peewee
import psycopg2
import pytest

import ferryman
from ferryman import Consumer, Event, EventHandler, Producer, Table, database
from ferryman.operations.retention import clean_up
from ferryman.operations.status import status
from ferryman.store.connection.database import lease_database
from ferryman.store.connection.link import current_link, db, lease_db
from tests.dispatching import workers_wanted
from tools import servers

UNUSUAL = {
    "default_transaction_isolation": "serializable",
    "default_transaction_read_only": "on",
    "synchronous_commit": "off",
    "DateStyle": "German, DMY",
    "IntervalStyle": "sql_standard",
    "TimeZone": "Asia/Kathmandu",
    "bytea_output": "escape",
    "extra_float_digits": "-10",
    "standard_conforming_strings": "off",
    "array_nulls": "off",
    "transform_null_equals": "on",
    "quote_all_identifiers": "on",
    "exit_on_error": "on",
}
MESS = "set search_path = tenant, public; set app.tenant = 'a'; set statement_timeout = '77s'; set role pg_monitor"
STATE = "select current_user::text, current_setting('search_path'), current_setting('statement_timeout')"
CLEAN = ("postgres", '"$user", public', "0")
seen = []


@pytest.fixture(autouse=True)
def _forget():
    seen.clear()
    yield
    database.close()


@pytest.fixture(params=["direct", "pgbouncer"])
def url(request, shop, postgres):
    if request.param == "direct":
        yield shop.url
        return
    with servers.PgBouncer(postgres) as bouncer:
        yield bouncer.reroute(shop.url)


def set_defaults(shop, **settings):
    """Change the database's defaults. The test's own connection is older, and keeps its settings."""
    for name, value in settings.items():
        shop.sql(f"alter database {shop.url.rpartition('/')[2]} set {name} = %s", value)
    database.close_all()
    lease_database.close_all()


def test_messages_jobs_and_reports_work_under_unusual_defaults(shop, url):
    def handler(body, message):
        seen.append((message.key, body, message.loaded_at.year > 2000))
        if message.key == "bad":
            database.execute_sql("select 1 / 0")

    set_defaults(shop, **UNUSUAL)
    shop.sql("create table product (id text primary key, weight float8)")
    endpoints = Producer("products", source=Table("product")), Consumer("in", topics=["t"], handler=handler)
    shop.configure(*endpoints, database_url=url, events=[Event("changed", [EventHandler(note_params)])])
    shop.sql("insert into product values (%s, 0.123456789012)", "a\\b")
    shop.sql("""select ferryman.emit('changed', '{"n": 1}')""")
    shop.feed("in", {"key": "a\\b", "body": "1"}, {"key": None, "body": "2"}, {"key": "bad", "body": "3"})
    assert workers_wanted(shop.settings, "outgoing")
    shop.drain()
    clean_up(shop.settings)
    assert shop.sent() == [("a\\b", {"id": "a\\b", "weight": 0.123456789012})]
    assert sorted(map(str, seen)) == sorted(
        map(str, [("a\\b", "1", True), (None, "2", True), ("bad", "3", True), {"n": 1}])
    )
    assert shop.statuses("incoming") == ["processed", "processed", "processing_failed"]
    assert any("1 message has failed" in it.cause for it in status(shop.settings).findings)


def note_params(job):
    seen.append(job.params)


def test_every_write_commits_durably_and_at_read_committed(shop):
    set_defaults(shop, default_transaction_isolation="serializable", synchronous_commit="off")
    shop.configure(Producer("out"), Consumer("in", topics=["t"], handler=lambda *_: database.execute_sql(MESS)))
    shop.sql(
        """create table commits (name text, isolation text, durability text);
        create function note() returns trigger language plpgsql as $$ begin
            insert into public.commits values (tg_argv[0],
                current_setting('transaction_isolation'), current_setting('synchronous_commit'));
            return null;
        end $$"""
    )
    for table in ("to_deserialize", "tally", "worker", "stage"):
        shop.sql(
            f"""create constraint trigger note after insert or update on ferryman.{table} initially deferred
            for each row execute function note('{table}')"""
        )
    shop.feed("in", "{}")
    workers_wanted(shop.settings, "incoming")
    shop.drain()
    assert set(shop.sql("select * from commits")) == {
        ("to_deserialize", "read committed", "on"),
        ("tally", "read committed", "on"),
        ("worker", "read committed", "off"),  # a lease need not outlive a crash
        ("stage", "read committed", "off"),
    }


@pytest.mark.parametrize(("default", "used"), [("local", "on"), ("remote_write", "on"), ("remote_apply",) * 2])
def test_commits_wait_for_a_synchronous_standby_at_least_to_its_disk(shop, default, used):
    set_defaults(shop, synchronous_commit=default)
    assert db.value("show synchronous_commit") == used


def test_the_applications_own_transactions_keep_its_settings(shop):
    shop.configure(Producer("out"))
    set_defaults(shop, default_transaction_isolation="serializable", statement_timeout="77s")
    chosen = "select current_setting('transaction_isolation'), current_setting('statement_timeout')"
    with database.atomic():
        ferryman.enqueue("out", body="1")
        assert database.execute_sql(chosen).fetchone() == ("serializable", "77s")
    with ferryman.suppress():
        assert database.execute_sql(chosen).fetchone() == ("serializable", "77s")


def test_time_outs_do_not_end_ferrymans_statements_or_a_held_connection(shop):
    set_defaults(shop, statement_timeout="200ms", idle_in_transaction_session_timeout=200, idle_session_timeout=200)
    with lease_database.borrowed(), db.atomic():
        lease_db.run("select pg_sleep(0.3)")
        db.run("select pg_sleep(0.3)")
        assert lease_db.value("select 1") == 1


def test_a_hanging_handler_fails_although_idle_transactions_are_ended_sooner(shop):
    def hang(body, message):
        while True:
            time.sleep(0.01)

    set_defaults(shop, idle_in_transaction_session_timeout="300ms")
    shop.configure(Consumer("in", topics=["t"], handler=hang, timeout=0.6))
    shop.feed("in", "{}")
    shop.drain()
    assert "time limit" in shop.sql("select error from ferryman.incoming")[0][0]


@pytest.mark.parametrize("scope", ["set ", "set local "])
@pytest.mark.parametrize("orm", [False, True])
def test_a_handlers_role_and_settings_end_with_its_message(shop, url, scope, orm):
    def handler(body, message):
        seen.append(current_link().rows(STATE)[0])
        assert orm or not current_link().value("select current_setting('app.tenant', true)")
        assert current_link().value("select ferryman.is_incoming()")
        current_link().run(MESS.replace("set ", scope))

    using = peewee.PostgresqlDatabase(url) if orm else None
    shop.sql(
        """create table product (id int primary key, name text); create schema tenant;
        create table tenant.product (like product including all); insert into tenant.product values (1, 'secret')"""
    )
    consumer = Consumer("in", topics=["t"], handler=handler, using=using)
    shop.configure(Producer("products", source=Table("product")), consumer, database_url=url)
    shop.feed("in", "1", "2", "3")
    shop.drain()
    shop.sql("insert into product values (1, 'public')")
    shop.drain()
    assert (seen, shop.statuses("incoming")) == ([CLEAN] * 3, ["processed"] * 3)
    assert shop.sent() == [("1", {"id": 1, "name": "public"})]
    assert database.execute_sql(STATE).fetchone() == CLEAN


def test_a_serializers_role_and_settings_end_with_its_change(shop):
    def serializer(change):
        seen.append(database.execute_sql(STATE).fetchone())
        database.execute_sql(MESS)
        return "1"

    shop.configure(Producer("out", serializer=serializer))
    with database.atomic():
        ferryman.enqueue("out", "k", data=1)
        ferryman.enqueue("out", "k", data=2)
    shop.drain()
    assert (seen, set(shop.statuses()) - {"duplicate"}) == ([CLEAN] * 2, {"sent"})


def messy_job(job):
    seen.append(database.execute_sql(STATE).fetchone())
    database.execute_sql(MESS)
    with job.transaction():
        job.checkpoint = 1
        seen.append(database.execute_sql(STATE).fetchone())


def test_a_job_keeps_its_role_and_settings_until_it_returns_and_no_longer(shop):
    shop.configure(events=[Event("changed", [EventHandler(messy_job)])])
    shop.sql("select ferryman.emit('changed', '{}') from generate_series(1, 2)")
    shop.drain()
    assert seen == [CLEAN, ("pg_monitor", "tenant, public", "77s")] * 2
    assert shop.sql("select status from ferryman.jobs where event = 'changed'") == [("done",)] * 2


def test_what_another_client_leaves_behind_pgbouncer_has_no_effect(shop, postgres):
    shop.configure(Producer("out"))
    with servers.PgBouncer(postgres, {"default_pool_size": 1}) as bouncer:
        database.point_at(bouncer.reroute(shop.url))
        db.run("select")
        with closing(psycopg2.connect(database.url)) as other:
            other.autocommit = True
            shop.sql(f"{MESS}; set default_transaction_read_only = on", on=other)
        assert db.rows(STATE) == [CLEAN]
        assert db.run("delete from ferryman.pause") == 0
        assert ferryman.OutgoingMessage.select().count() == 0


def test_a_ready_body_is_not_sent_before_its_asynchronous_commit_is_durable(shop):
    shop.configure(Producer("out"))
    shop.sql("set synchronous_commit = off")
    shop.sql("select ferryman.enqueue('out', 'k', '1')")
    shop.drain("publish")
    assert shop.sent() == []
    shop.drain()  # the serialize stage's commit flushes everything before it
    assert shop.sent() == [("k", 1)]
