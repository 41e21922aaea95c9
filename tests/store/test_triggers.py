"""Capture sees every way of writing, and never stands in a writer's way."""

import io
import json

import psycopg2
import pytest

import ferryman
from ferryman import Producer, Table


@pytest.fixture(autouse=True)
def product(shop):
    shop.sql("create table product (id int primary key, name text, extra json)")


def capture(shop, table="product", **options):
    shop.configure(Producer("products", source=Table(table, **options)))


def keys(shop):
    """Drain, and give each key that was sent since the last call, with whether it has a body."""
    shop.drain()
    sent = sorted((key, body is not None) for key, body in shop.sent())
    shop.broker.sent.clear()
    return sent


def test_rolled_back_write_registers_nothing(shop):
    capture(shop)
    writer = shop.connect()
    shop.sql("insert into product values (1); savepoint s; insert into product values (2); rollback to s", on=writer)
    writer.commit()
    shop.sql("insert into product values (3)", on=writer)
    writer.rollback()
    assert keys(shop) == [("1", True)]


def test_copy_upsert_and_replica_role_are_captured(shop):
    capture(shop)
    shop.connect(autocommit=True).cursor().copy_from(io.StringIO("1\n2\n"), "product", columns=["id"])
    assert keys(shop) == [("1", True), ("2", True)]
    shop.sql("insert into product values (2, 'b'), (3, 'c') on conflict (id) do update set name = excluded.name")
    assert keys(shop) == [("2", True), ("3", True)]
    shop.sql("set session_replication_role = replica; delete from product where id = 1")
    assert keys(shop) == [("1", False)]


def test_update_that_changes_nothing_registers_nothing_even_with_a_json_column(shop):
    shop.sql("""insert into product values (1, 'a', '{"x": 1}'), (2, 'b', null)""")
    capture(shop)
    shop.sql("update product set name = 'a'")
    assert keys(shop) == [("2", True)]


def test_bulk_update_after_single_ones_joins_nothing(shop):
    """A join's plan, cached for one row, would compare 30,000 rows with 30,000."""
    shop.sql("insert into product select generate_series(1, 30000)")
    capture(shop)
    for number in range(10):
        shop.sql("update product set name = %s where id = 1", str(number))
    writer = shop.connect(autocommit=True)
    shop.sql(
        "load 'auto_explain'; set auto_explain.log_min_duration = 0; set auto_explain.log_level = notice", on=writer
    )
    shop.sql("set auto_explain.log_nested_statements = on; update product set name = 'all'", on=writer)
    plans = "".join(writer.notices)
    assert "Named Tuplestore Scan" in plans
    assert "Join" not in plans
    assert "Nested Loop" not in plans
    assert shop.sql("select count(distinct key) from ferryman.outgoing") == [(30000,)]


def test_changed_primary_key_is_a_tombstone_and_a_state(shop):
    shop.sql("insert into product values (1)")
    capture(shop)
    shop.sql("update product set id = 2")
    assert keys(shop) == [("1", False), ("2", True)]


def test_line_moved_to_another_document_changes_both(shop):
    shop.sql("create table line (id int primary key, product int references product)")
    shop.sql("insert into product values (1), (2), (3); insert into line values (1, 1)")
    capture(shop, parts={"line": "product"})
    shop.sql("update line set product = 2")
    assert keys(shop) == [("1", True), ("2", True)]


def test_truncate_by_cascade_gives_tombstones(shop):
    shop.sql("create table kind (id int primary key); alter table product add kind int references kind")
    shop.sql("insert into product values (1), (2)")
    capture(shop)
    shop.sql("truncate kind cascade")
    assert keys(shop) == [("1", False), ("2", False)]


def test_truncate_may_be_refused_or_ignored_but_is_never_silent(shop):
    capture(shop, on_truncate="refuse")
    with pytest.raises(psycopg2.Error, match="refuses TRUNCATE"):
        shop.sql("truncate product")
    capture(shop, on_truncate="ignore")
    shop.sql("truncate product")
    assert "truncated" in shop.sql("select error from ferryman.capture_error")[0][0]


def test_partitions_are_captured_however_they_are_written(shop):
    shop.sql("""create table event (id int primary key, note text) partition by range (id);
        create table low partition of event for values from (0) to (10)""")
    capture(shop, "event")
    shop.sql("""create table high (note text, id int not null); alter table event attach partition high default;
        insert into event values (1); insert into low values (2); insert into high (id) values (11)""")
    assert keys(shop) == [("1", True), ("11", True), ("2", True)]
    shop.sql("merge into event e using (select 1 as id) s on e.id = s.id when matched then update set id = 12")
    assert keys(shop) == [("1", False), ("12", True)]
    capture(shop, "event")
    shop.sql("truncate high")
    assert keys(shop) == [("11", False), ("12", False)]
    shop.sql("truncate event")
    assert keys(shop) == [("2", False)]


def test_key_has_one_spelling_whatever_the_writers_settings(shop):
    shop.sql("create table reading (at timestamptz, day date, value int, primary key (at, day))")
    shop.sql("create table tick (at timestamptz primary key, value int)")
    shop.configure(Producer("readings", source=Table("reading")), Producer("ticks", source=Table("tick")))
    shop.sql("insert into reading values ('2030-01-02 12:00Z', '2030-01-02'); insert into tick select at from reading")
    shop.sql("set timezone = 'Asia/Tokyo'; set datestyle = 'German'")
    shop.sql("update reading set value = 1; update tick set value = 1")
    assert keys(shop) == [("2030-01-02 12:00:00+00", True), ('["2030-01-02T12:00:00+00:00","2030-01-02"]', True)]


def test_no_digit_is_lost_and_the_body_is_strict_json(shop):
    shop.sql(
        "create table value (id int primary key, a numeric, b numeric, c bigint, d numeric, e float8, at timestamptz)"
    )
    shop.sql(f"alter database {shop.sql('select current_database()')[0][0]} set timezone = 'America/Lima'")
    ferryman.database.close_all()
    capture(shop, "value")
    shop.sql("""insert into value values
        (1, 12345678901234567890.123456789, 1.10, 9007199254740993, 'NaN', 'Infinity', '2030-01-01 09:00+09')""")
    shop.drain()
    assert shop.broker.sent[0].body == (
        b'{"id":1,"a":12345678901234567890.123456789,"b":1.10,"c":9007199254740993,"d":"NaN","e":"Infinity",'
        b'"at":"2030-01-01T00:00:00+00:00"}'
    )


def test_message_holds_a_large_column_that_the_update_left_alone(shop):
    shop.sql("insert into product select 1, string_agg(md5(n::text), '') from generate_series(1, 6400) n")
    capture(shop)
    shop.sql("update product set extra = '1'")
    shop.drain()
    assert json.loads(shop.broker.sent[0].body)["name"] == shop.sql("select name from product")[0][0]


def test_captured_statements_take_no_subtransaction_ids(shop):
    capture(shop)
    writer = shop.connect()
    for number in range(100):
        shop.sql("insert into product values (%s)", number, on=writer)
    assert shop.sql("select count(distinct xmin::text) from ferryman.to_serialize", on=writer) == [(1,)]
    writer.rollback()


def test_capture_error_is_recorded_and_the_write_goes_on(shop):
    capture(shop, where="10 / id > 0")
    shop.sql("insert into product values (0)")
    shop.sql("alter table product rename id to number; insert into product values (1)")
    assert shop.sql("select count(*) from product") == [(2,)]
    errors = shop.sql("select table_name, error from ferryman.capture_error order by id")
    assert errors == [("product", "division by zero"), ("product", "column product.id does not exist")]


def test_capture_error_may_abort_the_write(shop):
    shop.configure(Producer("products", source=Table("product", where="10 / id > 0"), on_capture_error="raise"))
    with pytest.raises(psycopg2.errors.DivisionByZero):
        shop.sql("insert into product values (0)")


def test_lock_timeout_in_a_filter_is_not_swallowed(shop):
    shop.sql("create table allowed (id int)")
    capture(shop, where="id in (select id from allowed)")
    blocker = shop.connect()
    shop.sql("lock table allowed", on=blocker)
    with pytest.raises(psycopg2.errors.LockNotAvailable):
        shop.sql("set lock_timeout = '20ms'; insert into product values (1)")


def test_backlog_goes_out_after_columns_change_and_two_schemas_stay_apart(shop):
    shop.sql("create schema other; create table other.product (id int primary key)")
    shop.configure(Producer("products", source=Table("product")), Producer("others", source=Table("other.product")))
    shop.sql("insert into product values (1, 'a'); insert into other.product values (2)")
    shop.sql("alter table product add size int; alter table product rename name to title")
    shop.sql("alter table product drop extra")
    shop.sql("insert into product values (3, 'c', 30)")
    shop.drain()
    assert dict(shop.sent("shop.products")) == {
        "1": {"id": 1, "title": "a", "size": None},
        "3": {"id": 3, "title": "c", "size": 30},
    }
    assert shop.sent("shop.others") == [("2", {"id": 2})]


def test_filter_on_a_dropped_column_waits_and_never_reads_the_queues_column_of_that_name(shop):
    shop.sql("alter table product add origin text")
    capture(shop, where="origin is not null")
    shop.sql("insert into product (id, origin) values (1, 'here'); alter table product drop origin")
    assert keys(shop) == []
    assert shop.statuses() == ["new"]
    capture(shop)
    shop.drain_until(shop.sent)
    assert keys(shop) == [("1", True)]


def test_odd_names_stay_names(shop):
    shop.sql("""create table "Odd %s {table} 'x'" ("a ""b"" %" text primary key, key int, "_key" int)""")
    capture(shop, "Odd %s {table} 'x'")
    shop.sql("""insert into "Odd %s {table} 'x'" values ('it''s', 1, 2)""")
    shop.drain()
    assert shop.sent() == [("it's", {'a "b" %': "it's", "key": 1, "_key": 2})]


def test_deferred_trigger_runs_under_the_suppression_of_its_own_write(shop):
    shop.sql("""create table cause (id int);
        create function follow() returns trigger language plpgsql as
            'begin insert into product values (new.id); return null; end';
        create constraint trigger follow after insert on cause initially deferred
            for each row execute function follow()""")
    capture(shop)
    with ferryman.database.atomic():
        ferryman.database.execute_sql("insert into cause values (1)")
        with ferryman.suppress("products"):
            ferryman.database.execute_sql("insert into cause values (2)")
        ferryman.database.execute_sql("insert into cause values (3)")
    assert keys(shop) == [("1", True), ("3", True)]


@pytest.mark.parametrize(
    ("update", "keys"),
    [
        ("set shown = shown where id = 1", []),
        ("set note = 'x' where id = 1", ["1"]),
        ("set id = 9 where id = 1", ["1", "9"]),
        ("set shown = false where id in (1, 2)", ["1", "2"]),
        ("set shown = not shown where id in (2, 3)", ["2", "3"]),
        ("set note = 'x' where id in (1, 3)", ["1"]),
    ],
)
def test_small_update_registers_exactly_the_keys_that_changed(shop, update, keys):
    shop.sql("create table item (id integer primary key, shown boolean, note text)")
    shop.sql("insert into item values (1, true), (2, true), (3, false)")
    shop.configure(Producer("items", source=Table("item", where="shown")))
    shop.sql(f"update item {update}")
    assert [key for (key,) in shop.sql("select key from ferryman.outgoing order by key")] == keys


def test_array_and_jsonb_may_be_among_a_keys_columns(shop):
    shop.sql("create table odd (a text[], j jsonb, primary key (a, j))")
    capture(shop, "odd")
    shop.sql("""insert into odd values ('{"x,y",z}', '"s"'), ('{}', '{"n": 1}')""")
    assert keys(shop) == [('[["x,y","z"],"s"]', True), ('[[],{"n": 1}]', True)]
