import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import jsonschema_rs
import pytest

from ferryman import Lookup, Outgoing, Producer, RecordSet, Rules, Table, database, enqueue, exact_json
from ferryman.formats import framing
from ferryman.operations import schema_checks
from ferryman.store.messages import taken_keys
from tests.avro.samples import BEYOND_PYTHON, TYPES, USUAL, decimal, record

ITEM = "create table item (id int primary key, name text not null, price numeric(6, 2))"


def bodies(shop, topic):
    return {it.key: it.body for it in shop.broker.sent if it.topic == topic}


def errors(shop):
    return [error for (error,) in shop.sql("select error from ferryman.outgoing where error is not null order by id")]


def findings(shop, name):
    with database.borrowed():
        return [str(it) for it in schema_checks.findings(shop.settings, shop.settings.producer(name))]


def test_all_types_arrive_with_logical_types_and_read_back_as_the_default_body(shop, peer):
    shop.sql(TYPES)
    shop.configure(
        Producer("quick", topic="quick", source=Table("sample"), format="avro"),
        Producer("single", topic="single", source=Table("sample"), format="avro", keep="all"),
        Producer("plain", topic="plain", source=Table("sample")),
    )
    shop.sql(f"{USUAL}; {BEYOND_PYTHON}")
    shop.drain()
    quick, plain = bodies(shop, "quick"), bodies(shop, "plain")
    assert len(quick) == 4
    # One was encoded a column at a time, and the other by fastavro.
    assert {key: body[5:] for key, body in quick.items()} == {k: b[5:] for k, b in bodies(shop, "single").items()}
    unframe = framing.Unframer(shop.broker.schema_registry)
    assert {key: unframe(body) for key, body in quick.items()} == {k: exact_json.parse(b) for k, b in plain.items()}

    row = peer.read(quick[b"1"])
    expected = {
        "price": Decimal("12345678901234567890.123456789"),
        "cost": Decimal("-1.28"),
        "free": "0.000000000000000000001",
        "Full_name": "Жёлудь 🌰",
        "token": UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        "blob": b"\0\xff",
        "day": date(2024, 2, 29),
        "clock": time(23, 59, 59, 999999),
        "local": datetime(1969, 12, 31, 23, 59, 59, 500000),
        "instant": datetime(2026, 1, 1, tzinfo=UTC),
        "document": '{"a":[1.10,null]}',
        "grid": [[1, 2], [3, 4]],
        "amounts": [Decimal("1.5")],
        "place": {"street": "Main St", "floor": 2},
        "pairs": {"a": "1", "b": None},
    }
    assert {name: row[name] for name in expected} == expected
    defaults = {it["name"]: it.get("default", "none") for it in peer.schema(quick[b"1"])["fields"]}
    assert [defaults[name] for name in ("id", "small", "whole", "flag", "Full_name")] == [
        "none",
        -3,
        None,
        True,
        "it's",
    ]
    assert {it.content_type for it in shop.broker.sent if it.topic == "quick"} == {"application/avro"}


def test_a_backlog_stays_in_batches_and_a_row_that_avro_cannot_hold_fails_alone(shop, peer, monkeypatch):
    monkeypatch.setattr(taken_keys, "_READ", taken_keys._READ.replace(str(taken_keys.BATCH_BYTES), "6000"))
    shop.sql(ITEM)
    shop.configure(Producer("items", topic="items", source=Table("item"), format="avro"))
    shop.sql("insert into item select n, 'item ' || n, n / 100.0 from generate_series(1, 1200) n")
    shop.sql("delete from item where id = 7")
    shop.drain("serialize")
    assert shop.sql("select sum(messages) > 900 from ferryman.queued_batch where stage = 'publish'") == [(True,)]
    shop.drain()
    sent = bodies(shop, "items")
    assert sent.pop(b"7") is None
    assert [peer.read(sent[b"%d" % n]) for n in range(1, 1201, 11)] == [
        {"id": n, "name": f"item {n}", "price": Decimal(n) / 100} for n in range(1, 1201, 11)
    ]
    assert len(sent) == 1199

    shop.broker.sent.clear()
    shop.sql("update item set price = case when id = 20 then 'NaN' else 1.0 end where id between 10 and 49")
    shop.drain()
    assert len(shop.broker.sent) == 39
    assert errors(shop) == [
        'the body cannot be written as Avro: $.price: "NaN" does not fit the Avro type decimal(6,2)'
    ]


def test_the_schema_follows_the_table_and_an_incompatible_change_fails_no_message(shop, peer):
    shop.sql(ITEM)
    shop.configure(Producer("items", topic="items", source=Table("item"), format="avro"))
    assert (findings(shop, "items"), peer.client.get_subjects()) == ([], [])
    changes = ["", "add note text", "add stock int not null default 0", "alter id type bigint, drop note"]
    for number, change in enumerate(changes, 1):
        shop.sql(f"{change and 'alter table item'} {change}; insert into item values ({number}, 'a')")
        assert findings(shop, "items") == []
        shop.drain()
    assert peer.client.get_versions("items-value") == [1, 2, 3, 4]
    assert peer.read(shop.broker.sent[-1].body) == {"id": 4, "name": "a", "price": None, "stock": 0}

    shop.sql("alter table item alter price type numeric(7, 3)")
    assert "may misread it: $.price was decimal(6,2) and is now decimal(7,3)" in findings(shop, "items")[0]
    shop.sql("alter table item rename name to title; insert into item values (5, 'b')")
    (finding,) = findings(shop, "items")
    assert 'incompatible with version 4 of the subject "items-value": $.title is new and has no default' in finding
    shop.drain()
    assert shop.statuses()[-1] == "new"
    assert "refuses a new version" in shop.sql("select max(error) from ferryman.lane")[0][0]
    shop.sql("alter table item rename title to name")
    shop.drain_until(lambda: len(shop.broker.sent) == 5)


def test_a_registry_that_is_away_is_an_outage(shop, peer, registry):
    shop.sql("create table item (id int primary key, name text)")
    shop.configure(
        Producer("fixed", source=Table("item"), format="avro"),
        Producer("routed", topic="items.{name}", source=Table("item"), format="avro"),
    )
    registry.stop()
    shop.sql("insert into item values (1, 'a'), (2, 'b')")
    shop.drain()
    assert shop.sql("select distinct status, attempts from ferryman.outgoing") == [("new", 0)]
    assert "cannot be reached" in findings(shop, "fixed")[0]
    registry.start()
    shop.drain_until(lambda: len(shop.broker.sent) == 4)
    assert sorted(peer.client.get_subjects()) == ["items.a-value", "items.b-value", "shop.fixed-value"]
    shop.sql("alter table item alter name set not null")
    assert len(findings(shop, "routed")) == 2


def test_parts_lookups_record_sets_and_keys(shop, peer):
    shop.sql(
        f"""{ITEM}; create table cart (day date, owner text, primary key (day, owner));
        create table line (id int primary key, day date, owner text, item_id int references item,
            foreign key (day, owner) references cart)"""
    )
    looked_up = Table("line", columns=["id"], lookups={"item": Lookup("item_id", columns=["price"])})
    avro = {"format": "avro", "key_format": "avro"}
    shop.configure(
        Producer("carts", topic="carts", source=Table("cart", parts={"line": ["day", "owner"]}), **avro),
        Producer("lines", topic="lines", source=looked_up, **avro),
        Producer("sets", topic="sets", source=RecordSet("line", "owner", columns=["id"]), **avro),
    )
    shop.sql(
        """insert into item values (5, 'a', 2.5); insert into cart values ('2026-01-02', 'Ann');
        insert into line values (1, '2026-01-02', 'Ann', 5)"""
    )
    shop.drain()
    shop.sql("delete from line")
    shop.drain()

    def sent(topic):
        return [(peer.read(it.key), it.body and peer.read(it.body)) for it in shop.broker.sent if it.topic == topic]

    cart = {"day": date(2026, 1, 2), "owner": "Ann"}
    assert sent("carts")[-2:] == [
        (cart, cart | {"line": [cart | {"id": 1, "item_id": 5}]}),
        (cart, cart | {"line": []}),
    ]
    assert sent("lines")[-2:] == [({"id": 1}, {"id": 1, "item": {"price": Decimal("2.50")}}), ({"id": 1}, None)]
    assert sent("sets") == [({"owner": "Ann"}, [{"id": 1}]), ({"owner": "Ann"}, None)]


def test_a_contract_encodes_default_bodies_serializers_results_and_enqueued_messages(shop, peer, file):
    paid = record(
        "Paid",
        id="long",
        price=(["null", decimal(5, 1)], None),
        at=(["null", {"type": "long", "logicalType": "timestamp-millis"}], None),
        way=({"type": "enum", "name": "Way", "symbols": ["CARD", "CASH"]}, "CARD"),
        extra=(["null", "double", "long", "string", {"type": "map", "values": "bytes"}], None),
    )
    contract = file("paid.avsc", "\ufeff" + json.dumps(paid, indent=2).replace("\n", "\r\n"))
    moment = datetime(2026, 1, 1, tzinfo=UTC)

    def serializer(change):
        return [{"id": 1, "at": moment, "extra": {"a": b"\xff"}}, Outgoing({"id": 2, "extra": 2**60 + 1}, key="own")]

    shop.sql(ITEM)
    shop.configure(
        Producer("rows", topic="rows", source=Table("item"), contract=contract),
        Producer("made", topic="made", source=Table("item"), serializer=serializer, format="avro", contract=contract),
        Producer("given", topic="given", format="avro", contract=contract),
    )
    assert "paid.avsc has no $.name, so it is not sent" in findings(shop, "rows")[0]
    shop.sql("insert into item values (1, 'a', 2.5)")
    framed = peer.write("other", record("Other", id="int"), {"id": 1})
    with database.atomic():
        enqueue("given", key="data", data={"id": 3, "way": "CASH"})
        enqueue("given", key="ready", body='{"id": 4}')
        enqueue("given", key="framed", body=framed)
        for index, wrong in enumerate([{}, {"id": "5"}, {"id": 5, "price": Decimal("1.25")}, {"id": 5, "wya": "CARD"}]):
            enqueue("given", key=f"wrong {index}", data=wrong)
    shop.drain()
    usual = {"price": None, "at": None, "way": "CARD", "extra": None}
    assert {(it.topic, it.key): peer.read(it.body) for it in shop.broker.sent} == {
        ("rows", b"1"): usual | {"id": 1, "price": Decimal("2.5")},
        ("made", b"1"): usual | {"id": 1, "at": moment, "extra": {"a": b"\xff"}},
        ("made", b"own"): usual | {"id": 2, "extra": 2**60 + 1},
        ("given", b"data"): usual | {"id": 3, "way": "CASH"},
        ("given", b"ready"): usual | {"id": 4},
        ("given", b"framed"): {"id": 1},
    }
    assert [error.removeprefix("the body breaks the contract paid.avsc: ") for error in errors(shop)] == [
        "$.id: it is missing, and the schema gives it no default",
        '$.id: "5" does not fit the Avro type long',
        "$.price: 1.25 does not fit the Avro type decimal(5,1)",
        '$: the schema has no field "wya"; did you mean "way"?',
    ]


def test_json_schema_is_registered_and_framed(shop, peer, file):
    file("money.json", {"$defs": {"amount": {"type": "number", "minimum": 0}}})
    contract = file("paid.json", {"properties": {"total": {"$ref": "money.json#/$defs/amount"}}})
    shop.sql(ITEM)
    shop.configure(
        Producer("items", topic="items", source=Table("item"), format="json_schema"),
        Producer("paid", topic="paid", format="json_schema", contract=contract),
    )
    shop.sql("insert into item values (1, 'a', 2.5)")
    with database.atomic():
        enqueue("paid", key="good", data={"total": 1})
        enqueue("paid", key="bad", data={"total": -1})
    shop.drain()
    (item,), (paid,) = bodies(shop, "items").values(), bodies(shop, "paid").values()
    assert (item[5:], paid[5:]) == (b'{"id":1,"name":"a","price":2.50}', b'{"total":1}')
    jsonschema_rs.validate(peer.schema(item), json.loads(item[5:]))
    assert peer.client.get_latest_version("items-value").schema.schema_type == "JSON"
    assert not jsonschema_rs.Draft202012Validator(peer.schema(paid)).is_valid({"total": -1})
    assert "minimum" in errors(shop)[0]


@pytest.mark.parametrize("format", ["avro", "json_schema"])
def test_rows_that_were_captured_before_a_table_was_altered_still_go_out(shop, peer, format):
    shop.sql(f'{ITEM}; alter table item add note text, add "a ""b""" int')
    shop.configure(Producer("items", topic="items", source=Table("item"), format=format, keep="all"))
    shop.sql("insert into item values (1, 'a', 1, 'gone'); alter table item drop note")
    shop.drain()
    shop.sql("insert into item values (2, 'b', 2); alter table item rename price to cost")
    shop.sql("insert into item values (3, 'c', 3)")
    shop.drain()
    unframe = framing.Unframer(shop.broker.schema_registry)
    sent = [bodies(shop, "items")[key] for key in (b"1", b"2", b"3")]
    assert [unframe(body) for body in sent] == [
        {"id": 1, "name": "a", "price": 1, 'a "b"': None},
        {"id": 2, "name": "b", "price": 2, 'a "b"': None},
        {"id": 3, "name": "c", "cost": 3, 'a "b"': None},
    ]
    assert [framing.schema_id(body) for body in sent] == [1, 1, 2]


def test_a_ready_body_is_never_sent_unencoded(shop, peer, file):
    shop.sql(ITEM)
    rules = file("item.yaml", {"table": "item", "match": "id", "fields": {"id": "id"}})
    shop.configure(Producer("items", topic="items", source=Table("item"), serializer=Rules(rules, format="avro")))
    with database.atomic():
        enqueue("items", key="json", body='{"id": 4}')
        enqueue("items", key="unframed", body=b"\0\2\4\6\x08\x0a")
    shop.drain()
    assert [peer.read(it.body) for it in shop.broker.sent] == [{"id": 4}]
    assert "does not know" in errors(shop)[0]
