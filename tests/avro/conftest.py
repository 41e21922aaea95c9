import io
import json

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from ferryman.dev.schema_registry import EmbeddedRegistry
from ferryman.transports.schema_registry import SchemaRegistry
from tests.cli.conftest import ferryman  # noqa: F401


class Peer:
    """Another system on the same registry. It reads and writes with fastavro and Confluent's client alone."""

    def __init__(self, url):
        self.url = url
        self.client = SchemaRegistryClient({"url": url, "max.retries": 0})

    def register(self, subject, schema, kind="AVRO"):
        return self.client.register_schema(subject, Schema(json.dumps(schema), kind))

    def write(self, subject, schema, value):
        buffer = io.BytesIO()
        fastavro.schemaless_writer(buffer, schema, value)
        return self.register(subject, schema).to_bytes(5) + buffer.getvalue()

    def schema(self, framed):
        assert framed[0] == 0
        return json.loads(self.client.get_schema(int.from_bytes(framed[1:5])).schema_str)

    def read(self, framed):
        return fastavro.schemaless_reader(io.BytesIO(framed[5:]), self.schema(framed))


@pytest.fixture
def registry():
    with EmbeddedRegistry() as server:
        yield server


@pytest.fixture
def peer(shop, registry):
    """Puts the shop on the registry too."""
    shop.broker.schema_registry = SchemaRegistry(registry.url)
    return Peer(registry.url)


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return tmp_path / name

    return write
