"""The examples of Avro, JSON Schema and Protobuf do what they show, with no Java."""

import json
import re
import sys
from types import SimpleNamespace

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from ferryman import database
from ferryman.dev.schema_registry import EmbeddedRegistry
from ferryman.operations import schema_checks
from ferryman.testing import Pipeline
from tests.avro.conftest import Peer
from tests.docs.pages import block, blocks

PAGE, TOP = "docs/avro.md", "Avro and the schema registry"


@pytest.fixture
def start(shop, tmp_path, monkeypatch):
    """Return a function that makes a pipeline of the settings under a heading."""
    monkeypatch.chdir(tmp_path)
    shop.sql(block(PAGE, TOP, "sql").text)
    return lambda heading: Pipeline(block(PAGE, heading).run()["FERRYMAN"], shop.settings.database_url)


def test_the_first_example_its_test_and_a_refused_change(start, tmp_path):
    pipeline = start(TOP)
    block(PAGE, "Testing", "json").write(tmp_path)
    block(PAGE, "Testing").run()["test_a_product_goes_out_and_a_price_comes_in"](pipeline)
    registered = Peer(pipeline.schema_registry_url).client.get_latest_version("shop.products-value")
    assert json.loads(registered.schema.schema_str) == json.loads(block(PAGE, TOP, "json").text)

    database.execute_sql("alter table product rename name to title")
    (finding,) = schema_checks.findings(pipeline.settings, pipeline.settings.producer("products"))
    assert block(PAGE, "Changing a table", "").text.strip() in str(finding)


@pytest.mark.parametrize("heading", ["Connecting", "JSON Schema"])
def test_the_declarations_are_accepted(heading):
    assert {"Kafka", "Producer"} & block(PAGE, heading).run().keys()


def compiled(proto):
    """Return the class that protoc would generate for one message of scalar fields."""
    file = descriptor_pb2.FileDescriptorProto(name=proto.title, syntax="proto3")
    message = file.message_type.add(name=re.search(r"message (\w+)", proto.text)[1])
    for kind, name, number in re.findall(r"(\w+) (\w+) = (\d+);", proto.text):
        message.field.add(name=name, number=int(number), type=f"TYPE_{kind.upper()}", label="LABEL_OPTIONAL")
    added = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name[message.name])


def test_protobuf_goes_both_ways_and_waits_for_the_registry(start, monkeypatch):
    (proto,) = blocks(PAGE, "Protobuf", "protobuf")
    product = compiled(proto)
    monkeypatch.setitem(sys.modules, "product_pb2", SimpleNamespace(Product=product))
    with EmbeddedRegistry() as registry:
        monkeypatch.setenv("SCHEMA_REGISTRY_URL", registry.url)
        pipeline = start("Protobuf")
        registry.stop()
        database.execute_sql("insert into product values (1, 'Tea')")
        assert pipeline.published() == []
        registry.start()
        pipeline.advance("1m")
        (sent,) = pipeline.published()
        registered = Peer(registry.url).client.get_latest_version("shop.products-value")
    # After the schema's id comes the message's place in its file.
    header = registered.schema_id.to_bytes(5) + b"\0"
    assert sent.body == header + product(id=1, name="Tea").SerializeToString()
    assert registered.schema.schema_type == "PROTOBUF"

    pipeline.feed("names", header + product(id=1, name="Chai").SerializeToString())
    assert database.execute_sql("delete from product returning name").fetchall() == [("Chai",)]
    assert pipeline.published()[-1].body is None
