"""Publications, roles, restores and backups: what a DBA does to the database around Ferryman."""

import threading
import uuid
from datetime import timedelta

import psycopg2
import pytest

import ferryman
from ferryman import Consumer, FerrymanError, Producer, Table
from ferryman.jobs import runner
from ferryman.operations.retention import clean_up
from ferryman.runtime.worker import Host, Worker
from ferryman.store.connection import server
from ferryman.store.connection.link import db
from ferryman.store.messages import leases
from ferryman.store.messages.cursor import Cursor
from ferryman.store.messages.tables import PUBLISH
from ferryman.store.reports import overview
from ferryman.store.upkeep import partitions, schema
from tests.dispatching import workers_wanted
from tests.waiting import wait_until

pytestmark = pytest.mark.empty_database


def log_in_as_member(shop, *, inherit=True):
    """Hand the database to a new owner, and connect Ferryman as a login that takes that role. Returns its URL."""
    owner, login = (f"{name}_{uuid.uuid4().hex[:8]}" for name in ("owner", "login"))
    shop.sql(
        f"""create role {owner}; create role {login} login {"" if inherit else "noinherit"} in role {owner};
        alter role {login} set role = {owner}; alter database {shop.url.rpartition("/")[2]} owner to {owner}"""
    )
    return shop.url.replace("postgres@", f"{login}@")


def test_every_table_has_a_replica_identity_and_so_have_later_partitions(shop):
    shop.configure(Producer("payments"))
    clean_up(shop.settings)
    assert partitions.of("job_done")
    assert server.tables_without_replica_identity(published=False) == []
    shop.sql("create table ferryman.bare (id int); create table ferryman.late (id int primary key deferrable)")
    assert server.tables_without_replica_identity(published=False) == ["bare", "late"]


def test_messages_flow_under_a_publication_for_all_tables(shop):
    shop.sql("create table product (id int primary key)")
    shop.sql("create publication everything for all tables")
    shop.configure(Producer("products", source=Table("product")), Consumer("in", topics=["t"], handler=lambda *_: None))
    shop.sql("insert into product values (1)")
    shop.feed("in", "{}")
    shop.drain()
    assert (shop.statuses(), shop.statuses("incoming")) == (["sent"], ["processed"])


@pytest.mark.parametrize("inherit", [True, False])
def test_a_frozen_worker_is_reaped_when_its_login_sets_another_role(shop, inherit):
    url = log_in_as_member(shop, inherit=inherit)
    shop.configure(Producer("payments"), database_url=url)
    frozen = psycopg2.connect(url)
    shop.sql("set local application_name = 'ferryman worker gone'; select pg_current_xact_id()", on=frozen)
    assert workers_wanted(shop.settings, "outgoing") == []
    wait_until(lambda: not shop.sql("select from pg_stat_activity where application_name = 'ferryman worker gone'"))
    frozen.close()


def test_a_frozen_worker_of_another_login_is_named_and_stops_no_dispatcher(shop):
    shop.configure(Producer("payments"), database_url=log_in_as_member(shop))
    frozen = shop.connect()
    shop.sql("set local application_name = 'ferryman worker gone'; select pg_current_xact_id()", on=frozen)
    shop.sql("select ferryman.enqueue('payments', 'k', '1')")
    assert workers_wanted(shop.settings, "outgoing")
    assert server.foreign_dead_workers() == [(frozen.info.backend_pid, "postgres")]


def test_another_roles_long_transaction_is_reported_without_any_grant(shop):
    shop.configure(Producer("payments"), database_url=log_in_as_member(shop))
    application = shop.connect()
    shop.sql("select pg_current_xact_id()", on=application)
    clean_up(shop.settings)
    shop.sql("update ferryman.seen_transaction set seen_at = seen_at - interval '10 minutes'")
    clean_up(shop.settings)
    assert application.info.backend_pid in [it.pid for it in overview.open_transactions(300)]
    application.commit()
    shop.sql("select pg_current_xact_id()", on=application)
    assert application.info.backend_pid not in [it.pid for it in overview.open_transactions(300)]


def test_a_lanes_holder_cannot_undo_the_reset_of_its_cursor(shop):
    shop.configure(Producer("payments"))
    shop.sql("select ferryman.enqueue('payments', 'k', '1')")
    shop.drain("serialize")
    lease = leases.take(PUBLISH, {"payments": ""}, "test")
    lease.cursor = Cursor(100, {999_999_999: 0})
    shop.sql("update ferryman.lane set server_started_at = '2000-01-01'")
    workers_wanted(shop.settings, "outgoing")
    lease.release()
    assert workers_wanted(shop.settings, "outgoing") == ["publish"]


def test_a_lane_that_is_taken_before_the_first_tick_starts_over(shop):
    shop.configure(Producer("payments"))
    shop.sql("select ferryman.enqueue('payments', 'k', n::text) from generate_series(1, 2) n")
    shop.sql(
        """update ferryman.lane set server_started_at = '2000-01-01', watched = '{999999999}', floors = '{0}',
            cursor = (select min(position) from ferryman.to_publish)"""
    )
    shop.drain()
    assert shop.sent() == [("k", 1), ("k", 2)]


def test_retention_that_freezes_in_its_transaction_is_reaped(shop, monkeypatch):
    shop.configure(Producer("payments"))
    frozen, thaw, make = threading.Event(), threading.Event(), partitions._make

    def freeze(*arguments, **options):
        made = make(*arguments, **options)
        frozen.set()
        thaw.wait(20)
        return made

    def work():
        with ferryman.database.borrowed(), pytest.raises(Exception, match="connection"):
            runner.Runner(every_pool=True)(Worker(shop.settings, Host(), "jobs"))

    monkeypatch.setattr(partitions, "_make", freeze)
    monkeypatch.setattr(runner, "_give_turn", lambda worker, claim: clean_up(worker.settings))
    shop.sql(
        """insert into ferryman.job (kind, name, pool, priority, params)
        values ('retention', 'retention', 'default', 0, '{}')"""
    )
    thread = threading.Thread(target=work)
    thread.start()
    try:
        assert frozen.wait(10)
        workers_wanted(shop.settings, "outgoing")
        held = """select from pg_locks l join pg_database d on d.oid = l.database
            where datname = current_database() and mode = 'AccessExclusiveLock'"""
        wait_until(lambda: not shop.sql(held))
    finally:
        thaw.set()
        thread.join()


def test_a_fence_that_a_backup_keeps_up_refuses_no_message(shop, monkeypatch):
    shop.configure(Producer("payments"))
    for partition in partitions.of("outgoing_sent"):
        partitions.drop(partition)
    monkeypatch.setattr(partitions, "SMALL_BYTES", -1)
    monkeypatch.setattr(partitions, "FENCE_LEAD", timedelta(0))
    monkeypatch.setattr(partitions, "LOCK_WAIT_SECONDS", 0)
    backup, exclusively, day = shop.connect(), schema.exclusively, timedelta(days=1)

    def then_back_up(*arguments):
        result = exclusively(*arguments)
        shop.sql("lock table ferryman.outgoing_history in access share mode", on=backup)
        return result

    with monkeypatch.context() as patch, pytest.raises(FerrymanError, match="lock"):
        patch.setattr(schema, "exclusively", then_back_up)
        partitions.cover("outgoing_sent", partitions.now(), partitions.now() + day, day)
    assert db.run("select from pg_constraint where conname = 'fence'")
    shop.sql("select ferryman.enqueue('payments', 'k', '1')")
    shop.drain()
    assert (shop.sent(), shop.statuses()) == ([("k", 1)], ["sent"])
    backup.rollback()
    assert partitions.cover("outgoing_sent", partitions.now(), partitions.now() + day, day)
    assert not db.run("select from pg_trigger where tgname = 'fence'")
    assert not partitions.cover("outgoing_sent", partitions.of("outgoing_sent")[0].start, partitions.now(), day)
