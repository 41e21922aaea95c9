import gzip
import json
from dataclasses import replace
from functools import reduce
from pathlib import Path

import jsonschema_rs
from ruamel.yaml import YAML

from ferryman import Consumer, Kafka, Producer, RabbitMQ, RecordSet, Rules, Table, Webhook, accept
from ferryman.transports.kafka.records import headers_of
from tests.avro.conftest import file  # noqa: F401
from tests.avro.samples import BEYOND_PYTHON, TYPES, USUAL, record
from tests.cli.conftest import ferryman  # noqa: F401

PUBLISHED = json.loads(gzip.decompress(Path(__file__).with_name("asyncapi-3.0.0.json.gz").read_bytes()))
LOGIN = {"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-256", "sasl.username": "hush1"}


def references(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    yield from [value["$ref"]] if isinstance(value, dict) and "$ref" in value else ()
    for each in inner:
        yield from references(each)


def test_the_document_is_valid_true_and_holds_no_secret(shop, ferryman, file, monkeypatch):  # noqa: F811
    monkeypatch.setattr("ferryman.cli.asyncapi.load_settings", lambda: shop.settings)
    monkeypatch.delenv("KAFKA_URL", raising=False)
    shop.sql(f"{TYPES}; create table account (id int primary key, name text, password text not null default 'hush2')")
    shop.configure(
        Producer("samples", topic="samples", source=Table("sample")),
        Producer("events", source=Table("account", columns=["id", "name"]), envelope="debezium"),
    )
    shop.sql(f"{USUAL}; {BEYOND_PYTHON}; insert into account values (1, 'a')")
    shop.drain()

    fields = {"Id": "id", "Name": "name", "ApiKey": {"constant": "hush3"}}
    rules = file("account.yaml", {"table": "account", "match": "id", "fields": fields})
    file("money.json", {"$defs": {"amount": {"type": "number"}}})
    paid = file("paid.json", {"properties": {"total": {"$ref": "money.json#/$defs/amount"}}})
    avsc = file("paid.avsc", record("com.shop.Paid", total="long"))
    kafka = {"broker": "main"}
    shop.settings = replace(
        shop.settings,
        brokers={
            "main": Kafka(
                "a:1,b:2", LOGIN, prefix="x.", sasl_password="hush4", schema_registry="http://hush5:hush6@r:3"
            ),
            "unset": Kafka.from_env(),
            "the bus": RabbitMQ("amqps://hush7:hush8@bus:5671/shop?key=hush9"),
            "hook": Webhook("https://partner.example/hush10", headers={"X-Key": "hush11"}),
        },
        producers=[
            *(replace(it, **kafka) for it in shop.settings.producers),
            Producer("avro", source=Table("sample"), format="avro", key_format="avro", **kafka),
            Producer("sets", topic="in.{name}", source=RecordSet("account", "name"), format="avro", **kafka),
            Producer("chosen", topic=lambda change: "a", contract=avsc, broker="unset"),
            Producer("paid", contract=paid, broker="hook"),
            Producer("xml", rules=rules, format="xml", broker="the bus"),
        ],
        consumers=[
            Consumer("samples", topics=["samples", "more"], handlers={"more": Rules(rules)}, handler=accept, **kafka),
            Consumer("masks", topics=["a.#", "a.*"], rules=rules, exchanges=["one", "two"], broker="the bus"),
        ],
    )
    text = ferryman("asyncapi").stdout
    document = json.loads(text)
    assert [it.message for it in jsonschema_rs.Draft7Validator(PUBLISHED).iter_errors(document)] == []
    assert "hush" not in text
    assert YAML(typ="safe").load(ferryman("asyncapi", "--yaml").stdout) == document
    for reference in references(document):
        assert reduce(dict.get, reference.split("/")[1:], document), reference

    addresses = [it["address"] for it in document["channels"].values()]
    assert addresses[:8] == [
        "x.samples",
        "x.shop.events",
        "x.shop.avro",
        "x.in.{name}",
        None,
        None,
        "shop.xml",
        "x.more",
    ]
    assert [it["action"] for it in document["operations"].values()] == ["send"] * 7 + ["receive"] * 6
    assert document["servers"]["main"]["bindings"]["kafka"]["schemaRegistryUrl"] == "http://r:3"
    messages, headers = document["components"]["messages"], document["components"]["schemas"]["KafkaHeaders"]
    assert messages["avro"]["payload"]["schema"]["fields"][0] == {"name": "id", "type": "long"}
    assert list(messages["samples_more"]["payload"]["schema"]["properties"]) == list(fields)
    assert len(shop.broker.sent) == 5
    for sent in shop.broker.sent:
        schema = messages[sent.type]["payload"]["schema"]
        jsonschema_rs.Draft7Validator(schema, validate_formats=False).validate(json.loads(sent.body))
        names = {name for name, _ in headers_of(sent, ("ce_source", b"shop"))}
        assert set(headers["required"]) <= names <= set(headers["properties"])
