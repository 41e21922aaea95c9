from dataclasses import replace

import pytest

from ferryman import (
    Consumer,
    Event,
    EventHandler,
    Kafka,
    Limits,
    OnMessage,
    Producer,
    RabbitMQ,
    RecordSet,
    Rules,
    Settings,
    Table,
)
from ferryman.config.validation import faults
from ferryman.operations import unused_options
from ferryman.operations.check import check
from ferryman.rules.endpoints import format_of

CSV = "shop.csv_format"


def consumer(broker="kafka", **options):
    return Consumer("it", topics=["t"], broker=broker, **({} if "rules" in options else {"handler": print}) | options)


def producer(**options):
    return Producer("it", broker="kafka", **options)


def unused(*declared, **options):
    """The options that are reported for these declarations, which must be ones that start."""
    settings = Settings(
        "shop",
        brokers={"kafka": Kafka("127.0.0.1:9"), "rabbit": RabbitMQ()},
        producers=[it for it in declared if isinstance(it, Producer)],
        consumers=[it for it in declared if isinstance(it, Consumer)],
        events=[it for it in declared if isinstance(it, Event)],
        **options,
    )
    assert faults(settings) == []
    found = list(unused_options.of_jobs(settings))
    for endpoint in (*settings.producers, *settings.consumers):
        found += unused_options.of_endpoint(settings, endpoint)
    assert all(it.severity == "warning" for it in found)
    return [it.cause.partition(" has no effect")[0] for it in found]


@pytest.mark.parametrize(
    ("option", "idle", "change"),
    [
        (f'format="{CSV}"', consumer(format=CSV), {"handler": Rules("a.yaml")}),
        ('format="xml"', consumer(format="xml", binary=True), {"binary": False}),
        ('format="xml"', consumer(format="xml", handler=Rules("a.yaml", format="json")), {"handler": Rules("a.yaml")}),
        ("binary=", consumer(rules="a.yaml", binary=True), {"handlers": {"A": print}}),
        ("queue=", consumer(queue="q"), {"broker": "rabbit"}),
        ("exchanges=", consumer(exchanges=["e"]), {"broker": "rabbit"}),
        ("start=", consumer("rabbit", start="latest"), {"broker": "kafka"}),
        ("group=", consumer("rabbit", group="g", queue="q"), {"queue": None}),
        ('format="xml"', producer(format="xml", serializer=str), {"xslt": "a.xsl"}),
        (f'format="{CSV}"', producer(format=CSV, serializer=str), {"serializer": None}),
        ("xslt=", producer(xslt="a.xsl", serializer=Rules("a.yaml", xslt="b.xsl")), {"serializer": Rules("a.yaml")}),
        ("on_capture_error=", producer(on_capture_error="raise"), {"source": Table("t")}),
        ("timeout=", producer(timeout=5), {"serializer": str}),
        ("Limits(lag=)", producer(limits=Limits(lag=5)), {"limits": Limits(oldest=5)}),
        ("RecordSet(by=)", producer(source=RecordSet("t", by="a"), key="b"), {"key": ["a"]}),
        ("columns=", producer(source=Table("t", columns=["a"]), rules="a.yaml"), {"rules": None}),
        ("timezone=", Event("e", timezone="Europe/Paris"), {"cron": "@daily"}),
        ("params=", Event("e", params={"a": 1}), {"cron": "@daily"}),
    ],
)
def test_an_option_is_reported_only_where_it_has_no_effect(option, idle, change):
    assert unused(idle) == [option]
    assert unused(replace(idle, **change)) == []


def test_options_that_other_declarations_leave_without_effect():
    assert unused(producer(), consumer(suppress=["it"])) == ['suppress=["it"]']
    assert unused(producer(source=Table("t")), consumer(suppress=["it"])) == []
    assert unused(consumer(), Event("e", on=OnMessage("it", topic="other"))) == ["on="]
    assert unused(consumer(), Event("e", on=OnMessage("it", topic="t"))) == []
    assert unused(Event("e", [EventHandler(print, pool="mail")]), pools={"mail": 1, "mial": 1}) == ['the pool "mial"']
    assert unused(flow_vars={"a": 1}) == ["flow_vars="]


def test_check_warns_of_them_and_the_settings_still_migrate(shop, tmp_path):
    shop.sql("create table head (id int primary key); create table line (id int primary key, head int references head)")
    (tmp_path / "head.yaml").write_text("table: head\nmatch: id\nfields:\n  id: id\n")
    shop.configure(
        Producer("heads", source=Table("head", parts={"line": "head"}), rules=tmp_path / "head.yaml"),
        Consumer("in", topics=["t"], handler=print, format="ferryman.formats.json_format"),
        pools={"idle": 1},
    )
    warnings = [it.location for it in check(shop.settings) if "has no effect" in it.cause]
    assert sorted(warnings) == ['consumer "in"', 'producer "heads"', "settings"]


def test_the_case_of_a_formats_name_does_not_change_its_meaning():
    assert format_of(producer(format="JSON", xslt="a.xsl")) == format_of(producer(format="json", xslt="a.xsl"))


@pytest.mark.parametrize(("trigger", "pool", "lines"), [("paid", "mail", []), ("Paid", "MAIL", ["2", "3"])])
def test_a_flow_saved_on_windows_is_warned_of_names_that_differ_only_in_case(tmp_path, trigger, pool, lines):
    text = f"name: a\ntrigger: {trigger}\npool: {pool}\nsteps:\n  - {{id: nap, use: wait, with: {{for: 1s}}}}\n"
    (tmp_path / "a.YAML").write_text(text, "utf-8-sig", newline="\r\n")
    events = [Event("paid", [EventHandler(print, pool="mail")])]
    found = unused_options.of_jobs(Settings("shop", events=events, pools={"mail": 1}, flows=tmp_path))
    assert [it.location.rpartition(":")[2] for it in found] == lines
