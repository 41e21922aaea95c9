"""Keys that a table holds equal, keys in other senders' shapes, and tables that change under the rules."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ferryman import Consumer, Producer, Rules, Table
from ferryman.errors import Reject
from ferryman.store.connection.database import database
from tests.rules.mirroring import deliver, relay, take_sent
from tests.rules.shop import take
from tests.waiting import wait_until

CASELESS = "text collate caseless"


@pytest.fixture
def shop(shop):
    shop.sql("""create schema ext; create extension citext schema ext; create schema copy;
        create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)""")
    return shop


def mirror(shop, write, rules):
    out, back = write("out.yaml", rules.replace("@", "")), write("back.yaml", rules.replace("@", "copy."))
    shop.configure(Producer("p", topic="t", rules=out), Consumer("t", topics=["t"], rules=back))


def assert_copied(shop, table="t"):
    assert set(shop.statuses("incoming")) == {"processed"}
    source, copy = (shop.sql(f"select t::text from {schema}{table} t order by 1") for schema in ("", "copy."))
    assert copy == source


def interleaved(envelopes, seed):
    """Shuffle messages as partitions do: only those of one key keep their order."""
    keys = [each.key for each in envelopes]
    random.Random(seed).shuffle(keys)
    queues = {key: iter([each for each in envelopes if each.key == key]) for key in keys}
    return [next(queues[key]) for key in keys]


def test_old_spelling_leaves_the_topic_under_a_case_insensitive_collation(shop):
    shop.sql(f"create table t (k {CASELESS} primary key)")
    shop.configure(Producer("p", source=Table("t")))
    for statement in ("insert into t values ('Bob@x')", "update t set k = 'bob@x'", "delete from t"):
        shop.sql(statement)
        shop.drain()
    assert dict(shop.sent()) == {"Bob@x": None, "bob@x": None}


@pytest.mark.parametrize(
    ("of", "first", "respelt"),
    [("ext.citext", "'Key' || n", "lower(k)"), (CASELESS, "'Key' || n", "lower(k)"), ("numeric", "n * 1.0", "k * 1.0")],
)
def test_respelt_keys_keep_their_rows_in_any_order_of_arrival(shop, write, of, first, respelt):
    shop.sql(f"create table t (k {of} primary key, n int); create table copy.t (k {of} primary key, n int)")
    mirror(shop, write, "table: @t\nmatch: k\nfields: {K: k, N: n}")
    shop.sql(f"insert into t select {first}, n from generate_series(1, 20) n")
    sent = take_sent(shop)
    shop.sql(f"update t set k = {respelt}, n = -n")
    deliver(shop, interleaved(sent + take_sent(shop), of))
    assert_copied(shop)
    shop.sql("delete from t")
    relay(shop)
    assert_copied(shop)


def test_each_spelling_of_a_record_set_is_a_set_of_its_own(shop, write):
    shop.sql("create table t (k ext.citext not null, n int); create table copy.t (like t)")
    mirror(shop, write, "rows: @t\nby: k\nfields: {K: k, N: n}")
    for statement in ("insert into t values ('a', 1), ('A', 2), ('B', 3)", "update t set k = lower(k)"):
        shop.sql(statement)
        deliver(shop, sorted(take_sent(shop), key=lambda each: each.body is None))
        assert_copied(shop)


def test_parts_are_joined_as_citext_when_it_is_off_the_search_path(shop, write):
    for schema in ("public", "copy"):
        shop.sql(f"""create table {schema}.t (k ext.citext primary key);
            create table {schema}.part (k ext.citext references {schema}.t, n int)""")
    mirror(shop, write, "table: @t\nmatch: k\nfields: {K: k, Parts: {rows: @part, fields: {N: n}}}")
    shop.sql("insert into t values ('Bob')")
    relay(shop)
    shop.sql("insert into part values ('BOB', 1)")
    relay(shop)
    assert shop.sql("update copy.part set k = 'bOB' returning n") == [(1,)]
    shop.sql("delete from part; delete from t")
    relay(shop)
    assert_copied(shop, "part")
    assert_copied(shop)


def test_json_null_is_stored_where_the_column_has_no_other(db, rules_of):
    db.run("create domain doc as jsonb not null; create table t (id int primary key, a jsonb not null, b doc, c json)")
    take(rules_of("table: t\nmatch: id\nfields: {id: id, a: a, b: b, c: c}"), '{"id":1,"a":null,"b":null,"c":null}')
    assert db.rows("select a::text, b::text, c::text from t") == [("null", "null", None)]


@pytest.fixture
def codes(db, rules_of):
    db.run("create table t (code text primary key); insert into t values ('A'), ('B')")
    return rules_of("table: t\nmatch: code\nfields: {Number: code}")


@pytest.mark.parametrize(
    "key", ['{"code":"A"}', '{"Number": "A"}', '{"schema":{},"payload":{"code":"A"}}', '["A"]', '"A"']
)
def test_tombstone_may_have_json_around_its_key(db, codes, key):
    take(codes, (key, None))
    assert db.rows("select code from t") == [("B",)]


@pytest.mark.parametrize("key", ['{"id":"A"}', '{"code":"A","shop":1}', '["A","B"]', '{"code":null}'])
def test_tombstone_with_some_other_json_key_fails(codes, key):
    with pytest.raises(Reject, match=r"must give \(Number\)"):
        take(codes, (key, None))


def test_key_that_only_looks_wrapped_names_its_own_row(db, codes):
    key = '{"code":"A"}'
    take(codes, {"Number": key}, (key, None))
    assert db.rows("select code from t order by 1") == [("A",), ("B",)]


TIMES = "table: t\nmatch: id\nfields: {id: id, at: at}"
PRECISE = '{"id": 1, "at": "2024-01-01T00:00:00.654321"}'


def test_rules_use_the_type_of_an_alter_that_they_had_to_wait_for(db, rules_of):
    db.run("create table t (id int primary key, at timestamp(0))")
    rules = rules_of(TIMES)
    take(rules, '{"id": 1}')

    def apply():
        with database.borrowed():
            take(rules, PRECISE)

    with ThreadPoolExecutor(1) as pool:
        with db.atomic():
            db.run("alter table t alter at type timestamp(6)")
            applying = pool.submit(apply)
            wait_until(lambda: db.rows("select 1 from pg_locks where relation = 't'::regclass and not granted"))
        applying.result()
    assert db.value("select at::text from t") == "2024-01-01 00:00:00.654321"


def test_rules_know_a_new_enum_label_at_once(db, rules_of):
    db.run("create type mood as enum ('sad'); create domain d as mood; create table t (id int primary key, at d)")
    rules = rules_of(TIMES)
    take(rules, {"id": 1, "at": "sad"})
    db.run("alter type mood add value 'glad'")
    take(rules, {"id": 1, "at": "glad"})
    assert db.value("select at from t") == "glad"


@pytest.mark.parametrize("by_type", [False, True])
def test_consumer_waits_for_a_dropped_table(shop, write, by_type):
    create = "create table t (id int primary key, at timestamp)"
    shop.sql(create)
    path = write("t.yaml", TIMES)
    shop.configure(Consumer("c", topics=["t"], **{"handlers": {"t": Rules(path)}} if by_type else {"rules": path}))
    shop.feed("c", PRECISE)
    shop.drain()
    shop.sql("drop table t")
    shop.feed("c", PRECISE)
    shop.drain()
    assert shop.statuses("incoming") == ["processed", "new"]
    shop.sql(create)
    shop.drain_until(lambda: shop.statuses("incoming") == ["processed"] * 2)
