import threading
from contextlib import suppress

import pytest

from ferryman import Consumer, Settings
from ferryman.config.connections import console_pool, worker_pool
from ferryman.store.connection.database import DATABASE_ERRORS, Database
from tests.waiting import wait_until
from tools.servers import PgBouncer, Proxy


def test_a_busy_thread_does_not_starve_one_that_waits_for_the_only_connection(database_url):
    pool, served, turns = Database(), threading.Event(), []
    pool.point_at(database_url, 1)

    def busy():
        while not served.is_set():
            with pool.borrowed():
                pool.execute_sql("select pg_sleep(0.02)")
                turns.append(1)

    thread = threading.Thread(target=busy)
    thread.start()
    wait_until(lambda: turns)
    before = len(turns)
    with pool.borrowed():
        served.set()
    thread.join()
    pool.close_all()
    assert len(turns) - before < 10


def test_a_connection_whose_first_query_fails_leaves_the_pool(postgres, database_url, monkeypatch):
    """PgBouncer accepts a login while its server is away, so in an outage it is the first query that fails."""
    monkeypatch.setattr("ferryman.store.connection.database.POOL_WAIT_SECONDS", 0.1)
    pool = Database()
    with Proxy(postgres.port) as server, PgBouncer(server, {"query_wait_timeout": 1}) as pooler:
        pool.point_at(pooler.reroute(database_url), 1)
        with pool.borrowed():
            pass
        pool.close_all()
        server.cut()
        with pytest.raises(DATABASE_ERRORS):
            pool.connect()
        server.mend()

        def connects():
            with suppress(*DATABASE_ERRORS), pool.borrowed():
                return True

        wait_until(connects, timeout=10)
        pool.close_all()


def test_a_pool_that_shrinks_closes_connections_as_they_come_back(shop):
    pool, meeting = Database(), threading.Barrier(4)
    pool.point_at(f"{shop.url}?application_name=shrinking", 3)

    def hold():
        with pool.borrowed():
            meeting.wait()
            meeting.wait()

    threads = [threading.Thread(target=hold) for _ in range(3)]
    for thread in threads:
        thread.start()
    meeting.wait()
    pool.resize(1)
    meeting.wait()
    for thread in threads:
        thread.join()
    wait_until(lambda: shop.sql("select count(*) from pg_stat_activity where application_name = 'shrinking'") == [(1,)])
    pool.close_all()


def test_the_default_formation_takes_sixteen_connections_with_or_without_an_orm():
    plain, orm = Settings("a"), Settings("a", consumers=[Consumer("c", topics=["t"], using="app.db")])
    assert (console_pool(plain), worker_pool(plain, 2), worker_pool(orm, 2)) == (4, 5, 4)
