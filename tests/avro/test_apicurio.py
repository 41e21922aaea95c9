"""Against a real registry, and with Java's own Avro library as the reader."""

import json
from pathlib import Path

import pytest

from ferryman import Consumer, Producer, Table, exact_json
from ferryman.dev.process import run
from ferryman.transports.schema_registry import SchemaRegistry
from tests.avro.conftest import Peer
from tests.avro.samples import TYPES, USUAL
from tests.avro.test_sending import findings
from tests.conftest import REQUIRE_SERVERS
from tools.servers import NotInstalled, apicurio, maven


@pytest.fixture
def real():
    try:
        with apicurio.Apicurio() as server:
            yield server
    except NotInstalled as error:
        if REQUIRE_SERVERS:
            raise
        pytest.skip(f"Apicurio cannot be had: {error}")


def test_register_evolve_refuse_and_read(shop, real, file):
    shop.broker.schema_registry, peer, seen = SchemaRegistry(real.url), Peer(real.url), []
    shop.sql(f"{TYPES}; create table item (id int primary key)")
    shop.configure(
        Producer("samples", topic="samples", source=Table("sample"), format="avro", key_format="avro"),
        Producer("items", topic="items", source=Table("item"), format="json_schema"),
        Consumer(
            "back", topics=["samples"], format="avro", lanes=1, handler=lambda body, it: seen.append((it.key, body))
        ),
    )
    assert findings(shop, "samples") == []
    shop.sql(f"{USUAL}; insert into item values (1)")
    shop.drain_until(lambda: len(shop.broker.sent) == 3, timeout=120)
    (first,) = (it for it in shop.broker.sent if it.topic == "samples" and peer.read(it.key) == {"id": 1})
    (item,) = (it for it in shop.broker.sent if it.topic == "items")

    peer.client.set_compatibility("samples-value", "BACKWARD")
    shop.sql("alter table sample add note text, add stock numeric(4, 1) not null default 12.8")
    assert findings(shop, "samples") == []
    shop.sql("insert into sample (id) values (2)")
    shop.drain_until(lambda: len(shop.broker.sent) == 4, timeout=120)
    evolved = shop.broker.sent[-1]

    shop.sql("alter table sample alter whole type text; insert into sample (id) values (3)")
    assert 'version 2 of the subject "samples-value": $.whole was int and is now' in findings(shop, "samples")[0]
    shop.drain_until(lambda: shop.sql("select 1 from ferryman.lane where error ~ 'refuses a new'"), timeout=30)
    assert shop.statuses()[-1] == "new"

    shop.feed("back", b"\0\0\1\0\0", *({"key": it.key, "body": it.body} for it in (first, evolved, item)))
    shop.drain_until(lambda: len(seen) == 3, "deserialize", timeout=120)
    assert shop.statuses("incoming") == ["processing_failed", "processed", "processed", "processed"]
    assert [(key, exact_json.parse(body)["id"]) for key, body in seen] == [("1", 1), ("2", 2), ("1", 1)]

    schemas = [file(f"{n}.avsc", json.dumps(peer.schema(it.body))) for n, it in enumerate((first, evolved))]
    real.kill()
    program = Path(__file__).with_name("ReadFramed.java")
    printed = run(
        [maven.java(), "-XX:TieredStopAtLevel=1", "-cp", apicurio.avro_classpath(), program, *schemas, first.body.hex()]
    )
    read = dict(line.split("=", 1) for line in printed.splitlines() if "=" in line)
    expected = {
        "whole": "-2147483648",
        "price": "12345678901234567890.123456789",
        "cost": "-1.28",
        "single": "0.1",
        "Full_name": "Жёлудь 🌰",
        "token": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "blob": "00ff",
        "day": "2024-02-29",
        "clock": "23:59:59.999999",
        "local": "1969-12-31T23:59:59.500",
        "instant": "2026-01-01T00:00:00Z",
        "grid": "[[1, 2], [3, 4]]",
        "note": "null",
        "stock": "12.8",
        "end": "true",
    }
    assert {name: read[name] for name in expected} == expected
