import json
from datetime import UTC, datetime
from decimal import Decimal

from confluent_kafka.schema_registry import Schema, SchemaReference

from ferryman import Consumer, Producer, Rules
from ferryman.console import application
from tests.avro.samples import BEYOND_PYTHON, TYPES, USUAL, decimal, record

ITEM = record("Item", id="long", price=decimal(6, 2))


def listening(shop, **options):
    seen = []

    def handler(body, message):
        seen.append((message.key, message.key_fields, body))

    shop.configure(Consumer("items", topics=["items"], handler=handler, lanes=1, **{"format": "avro"} | options))
    return seen


def errors(shop):
    return [error for (error,) in shop.sql("select error from ferryman.incoming where error is not null order by id")]


def test_a_handler_gets_json_and_a_body_that_cannot_be_read_fails_alone(shop, peer, registry):
    seen = listening(shop)
    good = peer.write("items-value", ITEM, {"id": 1, "price": Decimal("1.10")})
    pair = peer.write("items-key", record("Key", a="int", b="string"), {"a": 1, "b": "x"})
    protobuf = peer.client.register_schema("proto", Schema('syntax = "proto3";', "PROTOBUF")).to_bytes(5)
    reference = SchemaReference("Item", "items-value", 1)
    referring = peer.client.register_schema(
        "outer", Schema(json.dumps(record("Outer", it="Item")), "AVRO", [reference])
    )
    shop.feed(
        "items",
        {"key": "plain", "body": good},
        *(b"\0\0\0\3\xe7abc", b"{}", b"", good[:-1], good + b"\0", protobuf),
        {"key": b"\0\0\0\3\xe7abc", "body": good},
        {"key": pair, "body": None},
        {"key": peer.write("text-key", "string", "text"), "body": referring.to_bytes(5) + good[5:]},
        {"key": (200).to_bytes(8), "body": peer.register("json", {}, "JSON").to_bytes(5) + b'{"a": 1.50}'},
    )
    registry.stop()
    shop.drain()
    assert (set(shop.statuses("incoming")), seen) == ({"new"}, [])
    registry.start()
    shop.drain_until(lambda: "new" not in shop.statuses("incoming"))
    assert seen == [
        ("plain", None, '{"id":1,"price":1.10}'),
        ('[1,"x"]', {"a": 1, "b": "x"}, None),
        ("text", None, '{"it":{"id":1,"price":1.10}}'),
        ((200).to_bytes(8), None, '{"a":1.50}'),
    ]
    causes = ["id 999, which", "wire format", "wire format", "too soon", "left over", "PROTOBUF", 'key_format="text"']
    assert [cause for cause, error in zip(causes, errors(shop), strict=True) if cause not in error] == []


def test_a_contract_is_the_readers_schema(shop, peer, file):
    kind = {"type": "enum", "name": "Kind", "symbols": ["OLD", "OTHER"], "default": "OTHER"}
    millis, micros = ({"type": "long", "logicalType": f"timestamp-{unit}"} for unit in ("millis", "micros"))
    reader = record("Item", price=decimal(9, 3), at=micros, kind=kind, stock=("int", 5), title="string")
    reader["fields"][-1]["aliases"] = ["name"]
    seen = listening(shop, contract=file("item.avsc", reader))
    writer = record(
        "Item",
        id="int",
        name="string",
        price=decimal(6, 2),
        at=millis,
        kind=kind | {"symbols": ["NEW"], "default": "NEW"},
    )
    value = {"id": 1, "name": "a", "price": Decimal("1.25"), "at": datetime(2026, 1, 1, tzinfo=UTC), "kind": "NEW"}
    shop.feed("items", peer.write("new", writer, value), peer.write("old", ITEM, value))
    shop.drain()
    assert seen == [
        (None, None, '{"price":1.250,"at":"2026-01-01T00:00:00+00:00","kind":"OTHER","stock":5,"title":"a"}')
    ]
    assert errors(shop) == [
        "the body breaks the contract item.avsc: $.at: it is missing, and the schema gives it no default"
    ]


def test_rules_carry_all_types_from_one_table_to_another(shop, peer, file):
    shop.sql(f"{TYPES}; create table copy (like sample including all)")
    columns = shop.sql("select attname from pg_attribute where attrelid = 'sample'::regclass and attnum > 0")
    fields = {name: name for (name,) in columns} | {"mood": {"column": "mood", "values": {"calm": 1, "cross": 2}}}
    out, back = (
        file(f"{table}.yaml", {"table": table, "match": "id", "fields": fields}) for table in ("sample", "copy")
    )
    shop.configure(
        Producer("out", rules=out, format="avro", key_format="avro"),
        Consumer("back", topics=["samples"], handler=Rules(back, format="avro")),
    )

    def carry():
        shop.drain()
        shop.feed("back", *({"key": it.key, "body": it.body} for it in shop.broker.sent))
        shop.drain()
        assert errors(shop) == []
        assert shop.sql("select copy::text from copy order by id") == shop.sql(
            "select s::text from sample s order by id"
        )

    shop.sql(f"{USUAL}; {BEYOND_PYTHON}")
    carry()
    (first,) = (peer.read(it.body) for it in shop.broker.sent if peer.read(it.key) == {"id": 1})
    assert (first["mood"], first["cost"]) == (2, Decimal("-1.28"))
    shop.broker.sent.clear()
    shop.sql("delete from sample where id = 1")
    carry()
    assert shop.sql("select count(*) from copy") == [(3,)]


def test_show_and_the_console_display_json(shop, peer, ferryman):
    listening(shop)
    body = peer.write("items-value", ITEM, {"id": 1, "price": Decimal("1.10")})
    shop.feed(
        "items", {"key": peer.write("items-key", record("Key", id="int"), {"id": 1}), "body": body}, b"\0\0\0\1\0"
    )
    (good,), (unknown,) = shop.sql("select id from ferryman.incoming order by id")
    text = ferryman.text("show", good)
    assert '{"id":1,"price":1.10}' in text
    assert 'key on the wire  {"id":1}' in text
    (fields,) = ferryman.json("show", good)
    assert (fields["body"], fields["schema_id"]) == ('{"id":1,"price":1.10}', 1)
    assert ferryman("show", good, "--body").stdout_bytes == body
    assert "schema id 256, which" in ferryman.text("show", unknown)

    client = application(shop.settings).test_client()
    assert "&#34;price&#34;: 1.10" in client.get(f"/incoming/{good}").text
    assert "schema id 256, which" in client.get(f"/incoming/{unknown}").text
    assert client.get(f"/incoming/{good}/body").data == body
