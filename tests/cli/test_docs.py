"""docs/commands.md and docs/runbook.md."""

import re
import shlex
import uuid
from dataclasses import replace

import click
import confluent_kafka
import pytest

from ferryman import Consumer, Kafka, Producer, Reject, Table
from ferryman.cli import main
from tests.docs.pages import ROOT, blocks

REFERENCE = (ROOT / "docs/commands.md").read_text()


def handle(body, message):
    if body != "fine":
        raise Reject(f"no product {body}") if body.isdigit() else KeyError("code")


@pytest.fixture
def troubled(shop, ferryman, redis_server, kafka, monkeypatch):
    """Messages have failed on both sides, and the first incoming one has the id 42."""
    shop.sql("create table product (id integer primary key)")
    shop.configure(
        Producer("products", source=Table("product")),
        Producer("payments", serializer=lambda change: 1 / 0),
        Consumer("catalogue", topics=["mdm.products"], handler=handle),
        redis_url=redis_server.url,
    )
    shop.sql("insert into product values (7)")
    shop.sql("select ferryman.enqueue('payments', 'a', data => '1') from generate_series(1, 2)")
    shop.drain()
    shop.sql("select setval('ferryman.message_number', 41)")
    shop.feed("catalogue", "17", "18", "{}", {"key": "tea", "body": "fine"})
    shop.drain()

    prefix = f"{uuid.uuid4().hex[:10]}."
    outside = confluent_kafka.Producer({"bootstrap.servers": kafka.url})
    for topic in ("shop.products", "shop.payments", "mdm.products"):
        kafka.create_topic(prefix + topic, 1)
    for body in ("17", "18"):
        outside.produce(prefix + "mdm.products", body)
    outside.produce(prefix + "shop.products", '{"id":7}', "7")
    outside.flush(30)
    group = confluent_kafka.Consumer({"bootstrap.servers": kafka.url, "group.id": prefix + "shop.catalogue"})
    group.commit(offsets=[confluent_kafka.TopicPartition(prefix + "mdm.products", 0, 1)], asynchronous=False)
    group.close()
    shop.settings = replace(shop.settings, brokers={"main": Kafka(kafka.url, prefix=prefix)})
    for module in ("migrate", "backfill", "asyncapi"):
        monkeypatch.setattr(f"ferryman.cli.{module}.load_settings", lambda: shop.settings)


def run_examples(ferryman, page):
    """Returns each act that they did, with its number of messages."""
    for example in blocks(page, language="sh"):
        for line in example.text.splitlines():
            assert ferryman.text(*shlex.split(line.partition(" > ")[0])[1:], code=int("--check" in line)), line
    return [(it["action"], it["messages"]) for it in reversed(ferryman.json("audit")) if it["messages"]]


def test_the_reference(shop, ferryman, troubled):
    shapes = re.findall(
        r"^\| `([^`]+)` \| (.*) \|$", "".join(re.findall(r"\| JSON of .*?\n\n", REFERENCE + "\n", re.S)), re.M
    )
    printed = {}
    shop.sql("""insert into ferryman.gap (endpoint, topic, partition, first_offset, last_offset)
        select id, 'mdm.products', 0, 0, 0 from ferryman.endpoint where name = 'catalogue'""")
    for line, _ in shapes:
        if line not in ("check", "audit"):
            printed[line] = ferryman.json(*line.split())
    shop.sql("delete from ferryman.gap")
    acts = run_examples(ferryman, "docs/commands.md")
    assert acts == [("requeue", 1), ("requeue", 1), ("discard", 1), ("replay", 1), ("skip", 2)]
    printed["audit"] = ferryman.json("audit")
    shop.sql("drop table product")
    printed["check"] = ferryman.json("check", code=1)
    for line, fields in shapes:
        assert set(printed[line][0]) == set(re.findall(r"`(\w+)`", fields)), line


def test_the_runbook(ferryman, troubled):
    acts = run_examples(ferryman, "docs/runbook.md")
    assert acts == [("requeue", 1), ("requeue", 1), ("discard", 1), ("requeue", 1), ("replay", 1), ("discard", 1)]


def commands(group, path=""):
    for name in group.list_commands(None):
        command = group.get_command(click.Context(group), name)
        yield from commands(command, f"{name} ") if isinstance(command, click.Group) else [(path + name, command)]


def test_the_reference_has_every_command_and_option():
    for name, command in commands(main):
        assert re.search(rf"`{name}\b", REFERENCE), name
        for option in (it.opts[0] for it in command.params if isinstance(it, click.Option)):
            assert re.search(rf"{option}(?![\w-])", REFERENCE), (name, option)
