"""`Table(before=True)`: a serializer or a routing function learns what happened to a row."""

import json
from decimal import Decimal

import pytest

import ferryman
from ferryman import Producer, Table
from ferryman.operations import backfill, triage
from ferryman.operations.foreground import run_here
from ferryman.operations.verify import start_verify
from ferryman.store.reports.message_filter import MessageFilter

PARTITIONED = "partition by hash (id); create table t0 partition of t for values with (modulus 1, remainder 0)"


def describe(change):
    if change.data and change.data["price"] == 13:
        raise ferryman.Reject("unlucky")
    before, after = (row and row["price"] for row in (change.before, change.data))
    return json.dumps([change.operation, before, after, sorted(change.changed)])


def start(shop, layout="", where=None, **options):
    shop.sql(f"create table t (id int primary key, price int) {layout}")
    shop.configure(Producer("p", source=Table("t", before=True, where=where), serializer=describe, **options))


def by_key(shop):
    """Return what has been sent since the last call."""
    shop.drain()
    assert shop.sql("select * from ferryman.capture_error") == []
    found = {}
    for key, body in shop.sent():
        found.setdefault(key, []).append(tuple(body[:3]))
    shop.broker.sent.clear()
    return found


@pytest.mark.parametrize("layout", ["", PARTITIONED], ids=["plain", "partitioned"])
def test_every_change_says_what_happened(shop, layout):
    start(shop, layout, where="price < 100", keep="all")
    for statement in (
        "insert into t values (1, 10)",
        "update t set price = 8",
        "update t set price = 8",
        "delete from t",
    ):
        shop.sql(statement)
    shop.drain()
    assert [body for _, body in shop.sent()] == [
        ["insert", None, 10, ["id", "price"]],
        ["update", 10, 8, ["price"]],
        ["delete", 8, None, ["id", "price"]],
    ]
    by_key(shop)
    shop.sql("insert into t values (1, 1); update t set id = 2; update t set price = 100; update t set price = 5")
    assert by_key(shop) == {
        "1": [("insert", None, 1), ("delete", 1, None)],
        "2": [("insert", None, 1), ("delete", 1, None), ("insert", None, 5)],
    }
    backfill.start_backfill(shop.settings, "p")
    assert by_key(shop) == {"2": [("read", None, 5)]}
    shop.sql("truncate t")
    assert by_key(shop) == {"2": [("delete", 5, None)]}


@pytest.mark.parametrize("rows", [2, 2100], ids=["as rows", "as batches"])
def test_fold_gives_the_first_before_and_the_last_state(shop, rows):
    start(shop)
    shop.sql("insert into t select n, 1 from generate_series(1, %s) n; update t set price = 2", rows)
    assert by_key(shop) == {str(n): [("insert", None, 2)] for n in range(1, rows + 1)}
    shop.sql("update t set price = 3; delete from t; insert into t select n, 4 from generate_series(2, %s) n", rows)
    assert by_key(shop) == {"1": [("delete", 2, None)]} | {str(n): [("update", 2, 4)] for n in range(2, rows + 1)}


def test_no_step_is_lost_to_a_failed_change_or_a_stalled_publisher(shop):
    start(shop)
    shop.sql("insert into t values (1, 20)")
    by_key(shop)
    for price in (13, 9, 7):
        shop.sql("update t set price = %s", price)
        shop.drain("serialize")
    assert by_key(shop) == {"1": [("update", 20, 9), ("update", 9, 7)]}


@pytest.mark.parametrize(("layout", "rows"), [("", 1), ("", 200), (PARTITIONED, 2)])
def test_change_by_the_applications_trigger_follows_its_cause(shop, layout, rows):
    start(shop, layout, keep="all")
    shop.sql("""create function raise() returns trigger language plpgsql as
            $$ begin update t set price = price + 1 where id = new.id and price < 3; return null; end $$;
        create trigger a_raise after insert or update on t for each row execute function raise()""")
    shop.sql("insert into t select n, 1 from generate_series(1, %s) n", rows)
    steps = [("insert", None, 1), ("update", 1, 2), ("update", 2, 3)]
    assert by_key(shop) == {str(n): steps for n in range(1, rows + 1)}


def test_keys_that_change_hands_end_on_their_rows(shop):
    shop.sql("create table t (id int primary key deferrable initially deferred, price int)")
    shop.configure(Producer("p", source=Table("t", before=True), serializer=describe, keep="all"))
    for swap in (
        "update t set id = 2 where price = 1; update t set id = 1 where price = 2",
        "update t set id = 3 - id",
        "insert into t values (1, 2), (2, 1); delete from t where id = price",
        "with gone as (delete from t returning *) insert into t select 3 - id, price from gone",
        "update t set id = 3 - id; insert into t values (1, 7); delete from t where price = 7",
    ):
        shop.sql("delete from t; insert into t values (1, 1), (2, 2)")
        shop.sql(swap)
        assert {key: steps[-1][2] for key, steps in by_key(shop).items()} == {"1": 2, "2": 1}, swap


def test_routing_sends_only_when_the_price_fell_and_still_tells_a_region_that_lost_the_row(shop):
    def route(change):
        fell = change.operation == "update" and change.data["price"] < change.before["price"]
        return [change.data["region"], *["drops"] * fell]

    shop.sql("create table t (id int primary key, price numeric, region text)")
    shop.configure(Producer("p", source=Table("t", before=True), topic=route, keep="all"))
    shop.sql("""insert into t values (1, 10, 'north'); update t set price = 8; update t set price = 9;
        update t set region = 'south'; delete from t""")
    shop.drain()
    prices = {it: [body and body["price"] for _, body in shop.sent(it)] for it in ("drops", "north", "south")}
    assert prices == {"drops": [8], "north": [10, 8, 9, None], "south": [9, None]}


def test_document_has_its_own_row_as_it_was_and_its_parts_as_they_are(shop):
    seen = []
    shop.sql("create table t (id int primary key, price numeric); create table line (t_id int, n int)")
    shop.configure(Producer("p", source=Table("t", parts={"line": "t_id"}, before=True), serializer=seen.append))
    for statement in ("insert into t values (1, 1.10)", "insert into line values (1, 5)", "update t set price = 2"):
        shop.sql(statement)
        shop.drain()
    old, lines = {"id": 1, "price": Decimal("1.10")}, [{"t_id": 1, "n": 5}]
    assert [(it.operation, it.before, it.data, it.changed) for it in seen[1:]] == [
        ("update", old, old | {"line": lines}, set()),
        ("update", old, {"id": 1, "price": 2, "line": lines}, {"price"}),
    ]


@pytest.mark.parametrize("rows", [1, 200], ids=["as rows", "as batches"])
def test_backlog_goes_out_after_before_is_switched_off(shop, rows):
    start(shop, keep="all")
    shop.sql("insert into t select n, n from generate_series(1, %s) n; delete from t where id = 1", rows)
    shop.configure(Producer("p", source=Table("t")))
    shop.drain()
    assert dict(shop.sent()) == {"1": None} | {str(n): {"id": n, "price": n} for n in range(2, rows + 1)}


def test_change_that_is_serialized_again_still_has_its_before(shop):
    start(shop, keep="all")
    shop.sql("insert into t values (1, 1); update t set price = 2")
    first = by_key(shop)
    triage.requeue(MessageFilter("outgoing", statuses=("sent",)), by="test", reserialize=True)
    assert by_key(shop) == first


def test_verify_does_not_call_a_body_stale_because_it_says_what_changed(shop):
    start(shop)
    shop.sql("insert into t values (1, 1)")
    shop.drain()
    report = run_here(shop.settings, start_verify(shop.settings, "p").id).result
    assert (report["stale"], report["unknown"]) == (0, 1)
