"""Capture sends rows as the table shows them, even where a trigger is handed something else."""

import pytest

from ferryman import Producer, Table
from tests.deployment import Deployment
from tools import servers
from tools.servers.newest_postgres import newest_postgres

PLAIN, PARTITIONED = "", "partition by hash (id); create table t0 partition of t for values with (modulus 1, remainder 0)"  # fmt: skip  # noqa: E501


def last_states(shop, topic=None):
    shop.drain()
    assert shop.sql("select * from ferryman.capture_error") == []
    return dict(shop.sent(topic))


@pytest.mark.parametrize("layout", [PLAIN, PARTITIONED], ids=["plain", "partitioned"])
@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_row_that_the_applications_trigger_completes_ends_complete(shop, layout, isolation):
    shop.sql(f"""create table t (id int primary key, number text) {layout};
        create function number() returns trigger language plpgsql as
            $$ begin update t set number = 'INV-' || id where id = new.id; return null; end $$""")
    shop.configure(Producer("p", source=Table("t"), keep="all"))
    shop.sql("create trigger a_number after insert on t for each row execute function number()")
    shop.sql(f"begin isolation level {isolation}; insert into t values (1); commit")
    assert last_states(shop) == {"1": {"id": 1, "number": "INV-1"}}


@pytest.mark.parametrize(
    "swap",
    [
        "update t set id = 2 where name = 'a'; update t set id = 1 where name = 'b'",
        "update t set id = 3 - id",
        "insert into t values (1, 'b'), (2, 'a'); delete from t where (id, name) in ((1, 'a'), (2, 'b'))",
        "with gone as (delete from t returning *) insert into t select 3 - id, name from gone",
    ],
    ids=["two statements", "one statement", "insert first", "in a CTE"],
)
def test_key_swap_under_a_deferred_constraint_ends_on_the_live_rows(shop, swap):
    shop.sql("create table t (id int primary key deferrable initially deferred, name text)")
    shop.sql("insert into t values (1, 'a'), (2, 'b')")
    shop.configure(Producer("p", source=Table("t"), keep="all"))
    shop.sql(f"begin; {swap}; commit")
    assert last_states(shop) == {"1": {"id": 1, "name": "b"}, "2": {"id": 2, "name": "a"}}


def test_serializable_inserts_do_not_conflict_because_of_capture(shop):
    shop.sql("create table t (id int primary key)")
    shop.configure(Producer("p", source=Table("t"), keep="all"))
    writers = [shop.connect(), shop.connect()]
    for writer in writers:
        writer.set_session(isolation_level="serializable")
    for number in range(4):
        shop.sql("insert into t values (%s)", number, on=writers[number % 2])
    for writer in writers:
        writer.commit()
    assert last_states(shop).keys() == set("0123")


@pytest.fixture(scope="module")
def newest():
    with servers.Postgres(bindir=newest_postgres()) as server:
        yield server


@pytest.fixture
def newest_shop(newest):
    deployment = Deployment(newest.create_database())
    yield deployment
    deployment.close()


@pytest.mark.parametrize("layout", [PLAIN, PARTITIONED], ids=["plain", "partitioned"])
def test_virtual_generated_columns_are_sent_filtered_and_watched(newest_shop, layout):
    shop = newest_shop
    shop.sql(f"create table t (id int primary key, n int, twice int generated always as (n * 2) virtual) {layout}")
    shop.configure(
        Producer("all", topic="all", source=Table("t"), keep="all"),
        Producer("latest", topic="latest", source=Table("t")),
        Producer("where", topic="where", source=Table("t", where="twice > 2", columns=["id"])),
        Producer("columns", topic="columns", source=Table("t", columns=["twice"]), keep="all"),
    )
    shop.sql("begin isolation level serializable; insert into t values (1, 1); commit")
    assert last_states(shop, "all") == {"1": {"id": 1, "n": 1, "twice": 2}}
    assert last_states(shop, "where") == {}
    shop.sql("alter table t add next int generated always as (n + 1) virtual; update t set n = 2")
    for topic in ("all", "latest"):
        assert last_states(shop, topic) == {"1": {"id": 1, "n": 2, "twice": 4, "next": 3}}
    assert last_states(shop, "where") == {"1": {"id": 1}}
    assert shop.sent("columns") == [("1", {"twice": 2}), ("1", {"twice": 4})]


def test_first_virtual_column_may_be_added_under_the_triggers(newest_shop):
    shop = newest_shop
    shop.sql("create table t (id int primary key, n int); insert into t values (1, 1)")
    shop.configure(Producer("p", source=Table("t")))
    shop.sql("alter table t add twice int generated always as (n * 2) virtual; update t set n = 2")
    assert last_states(shop) == {"1": {"id": 1, "n": 2, "twice": 4}}
