import json
from decimal import Decimal

import pytest

import ferryman
from ferryman import Outgoing, Part, Producer, RecordSet, Reject, Table
from ferryman.errors import Outage


@pytest.fixture(autouse=True)
def tables(shop):
    shop.sql("""
        create table product (id int primary key, code text unique, name text, draft bool default false);
        create table invoice (id int primary key, number text unique, draft bool default false);
        create table line (id int primary key, invoice_id bigint references invoice on delete cascade, sku text);
        create table move (document int, store text, quantity numeric)""")


def names(shop):
    return [(key, body and body["name"]) for key, body in shop.sent()]


def test_edits_fold_into_one_message(shop):
    shop.configure(Producer("products", source=Table("product")))
    shop.sql("insert into product values (1, 'a', 'first')")
    shop.sql("update product set name = 'second'")
    shop.sql("update product set name = 'third'")
    shop.drain()
    assert shop.sent("shop.products") == [("1", {"id": 1, "code": "a", "name": "third", "draft": False})]
    assert shop.statuses() == ["duplicate", "duplicate", "sent"]


def test_backlog_longer_than_a_batch_sends_each_key_once(shop):
    shop.configure(Producer("products", source=Table("product")))
    shop.sql("insert into product (id, name) select n, '0' from generate_series(1, 9000) n")
    shop.sql("update product set name = '1'")
    shop.drain()
    assert sorted(names(shop)) == sorted((str(n), "1") for n in range(1, 9001))


def test_row_that_leaves_the_filter_gets_a_tombstone_and_a_draft_gets_nothing(shop):
    shop.configure(Producer("products", source=Table("product", where="not draft and name like '%'", columns=["name"])))
    shop.sql("insert into product values (1, 'a', 'shown', false), (2, 'b', 'hidden', true)")
    shop.drain()
    shop.sql("update product set code = code || '!'")
    shop.drain()
    shop.sql("update product set draft = true")
    shop.drain()
    assert shop.sent() == [("1", {"name": "shown"}), ("1", None)]


@pytest.mark.parametrize(("key", "text"), [(None, "1"), (["number"], "A-1")])
def test_change_to_a_line_sends_its_whole_document(shop, key, text):
    parts = {"line": Part("invoice_id", columns=["sku"], order_by="-sku")}
    shop.configure(
        Producer("invoices", key=key, source=Table("invoice", columns="number", where="not draft", parts=parts))
    )
    shop.sql("insert into invoice values (1, 'A-1', false), (2, 'A-2', true)")
    shop.drain()
    shop.sql("insert into line values (1, 1, 'x'), (2, 1, 'y'), (3, 2, 'z')")
    shop.drain()
    shop.sql("delete from invoice")
    shop.drain()
    lines = [{"sku": "y"}, {"sku": "x"}]
    assert shop.sent() == [
        (text, {"number": "A-1", "line": []}),
        (text, {"number": "A-1", "line": lines}),
        (text, None),
    ]


def test_record_set_travels_as_one_array_and_empties_into_a_tombstone(shop):
    shop.configure(Producer("moves", source=RecordSet("move", by=["document", "store"], columns=["quantity"])))
    shop.sql("insert into move values (7, 'north', 2), (7, 'north', 1)")
    shop.drain()
    shop.sql("truncate move")
    shop.drain()
    assert shop.sent() == [('[7,"north"]', [{"quantity": 1}, {"quantity": 2}]), ('[7,"north"]', None)]


def test_keep_all_sends_each_row_as_it_was_written(shop):
    shop.configure(Producer("products", source=Table("product"), keep="all"))
    shop.sql("insert into product values (1, 'a', 'first'); update product set name = 'second'; delete from product")
    shop.drain()
    assert names(shop) == [("1", "first"), ("1", "second"), ("1", None)]


def test_serializer_may_cancel_fan_out_or_fail_its_own_message(shop):
    calls = []

    def render(change):
        calls.append(change.key)
        name = change.data["name"]
        if name == "bad":
            raise Reject("no good")
        return {"skip": None, "two": ["1", Outgoing("2", key="other", headers={"a": "b"})]}.get(name, "0")

    shop.configure(Producer("products", source=Table("product"), serializer=render))
    shop.sql("insert into product (id, name) values (1, 'skip'), (2, 'bad'), (3, 'two'), (4, 'plain')")
    shop.drain()
    assert sorted(shop.sent()) == [("3", 1), ("4", 0), ("other", 2)]
    assert [e.headers for e in shop.broker.sent if e.key == b"other"] == [[("a", b"b")]]
    assert shop.statuses() == ["cancelled", "processing_failed", "sent", "sent", "sent"]
    assert shop.sql("select error, attempts from ferryman.outgoing where key = '2'") == [("no good", 1)]
    assert sorted(calls) == ["1", "2", "3", "4"]


def test_later_state_replaces_a_failed_one(shop):
    shop.configure(Producer("products", source=Table("product"), serializer=lambda c: str(1 / len(c.data["name"]))))
    shop.sql("insert into product (id, name) values (1, '')")
    shop.drain()
    shop.sql("update product set name = 'ab'")
    shop.drain()
    assert (shop.sent(), shop.statuses()) == ([("1", 0.5)], ["duplicate", "sent"])


def test_batch_serializer_is_split_until_the_failing_change_is_alone(shop):
    @ferryman.batch
    def render(changes):
        return [str(Decimal(1) / change.data["n"]) for change in changes]

    shop.configure(Producer("payments", serializer=render))
    with ferryman.database.atomic():
        ferryman.enqueue_many("payments", [{"key": n, "data": {"n": n}} for n in range(20)])
    shop.drain()
    assert shop.statuses() == ["processing_failed"] + ["sent"] * 19


def test_ready_body_waits_behind_failed_data_of_its_key(shop):
    shop.configure(Producer("payments", serializer=lambda change: json.dumps(1 / change.data)))
    with ferryman.database.atomic():
        ferryman.enqueue("payments", "a", data=0)
        ferryman.enqueue("payments", "a", body="2")
        ferryman.enqueue("payments", "b", data=1)
        ferryman.enqueue("payments", "b", body="3")
    shop.drain()
    assert shop.sent() == [("b", 1.0), ("b", 3)]
    assert shop.sql("select status, held from ferryman.outgoing where key = 'a' order by id") == [
        ("processing_failed", False),
        ("new", True),
    ]


@pytest.mark.parametrize("topic", ["to.{name}", lambda change: [f"to.{change.data['name']}"]])
def test_old_recipient_is_told_when_a_row_moves_or_goes(shop, topic):
    shop.configure(Producer("products", source=Table("product", columns="name"), topic=topic))
    for change in (
        "insert into product (id, name) values (1, 'a')",
        "update product set name = 'b'",
        "delete from product",
    ):
        shop.sql(change)
        shop.drain()
    assert shop.sent("to.a") == [("1", {"name": "a"}), ("1", None)]
    assert shop.sent("to.b") == [("1", {"name": "b"}), ("1", None)]


def test_deletion_that_failed_is_still_sent_after_a_part_replaces_it_and_the_work_is_interrupted(shop):
    faults = [Reject("not now"), Outage("away")]

    def render(change):
        if faults:
            raise faults.pop(0)
        return Outgoing(None)

    shop.sql("insert into invoice values (1); insert into line values (1, 1)")
    source = Table("invoice", where="not draft", parts={"line": "invoice_id"})
    shop.configure(Producer("invoices", source=source, serializer=render))
    shop.sql("update invoice set draft = true")
    shop.drain()
    shop.sql("update line set sku = 'a'")
    shop.drain_until(lambda: "new" not in shop.statuses())
    assert shop.sent() == [("1", None)]


def test_state_for_one_recipient_does_not_replace_a_failed_one_for_another(shop):
    faults = [Reject("not now")]

    def render(change):
        if faults:
            raise faults.pop()
        return "{}"

    shop.configure(Producer("products", source=Table("product"), serializer=render))
    shop.sql("insert into product values (1)")
    shop.drain()
    with ferryman.database.atomic():
        ferryman.enqueue("products", 1, topic="newcomer")
    shop.drain()
    assert shop.statuses() == ["processing_failed", "sent"]


@pytest.mark.parametrize(
    ("kind", "stored", "given", "key"),
    [("numeric", "1.50", "1.5", "1.50"), ("interval", "P1D", "24h", "P1D")],
)
def test_key_is_spelt_as_its_row_spells_it_whoever_names_it(shop, kind, stored, given, key):
    shop.sql(f"""
        create table head (id {kind} primary key); create table part (head {kind} references head);
        insert into head values ('{stored}')""")
    shop.configure(Producer("heads", source=Table("head", parts={"part": "head"})))
    shop.sql("select ferryman.enqueue('heads', %s)", given)
    shop.drain()
    shop.sql("insert into part values (%s)", given)
    shop.drain()
    assert [(its, body and len(body["part"])) for its, body in shop.sent()] == [(key, 0), (key, 1)]
