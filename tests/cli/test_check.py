import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from ferryman import (
    Consumer,
    Event,
    EventHandler,
    FerrymanError,
    Kafka,
    OnChange,
    Producer,
    RabbitMQ,
    RecordSet,
    Settings,
    Table,
    batch,
)
from ferryman.cli import main
from ferryman.config.declaration import find
from ferryman.dev.ports import free_port

pytestmark = pytest.mark.empty_database


def test_check_gives_every_fault_at_once(shop, ferryman):
    async def later(body, message): ...

    shop.sql("create table invoice (id integer primary key, code text unique); create table line (invoice_id integer)")
    shop.settings = Settings(
        "shop",
        database_url=shop.url,
        redis_url=f"redis://127.0.0.1:{free_port()}",
        brokers={"main": RabbitMQ(f"amqp://guest:hush@127.0.0.1:{free_port()}/")},
        producers=[
            Producer("a", source=Table("invoise")),
            Producer("b", source=Table("invoice", columns=["cod", "nothing"], parts={"line": "invoice"})),
            Producer("c", source=Table("invoice", parts={"line": "invoice_id"}), key="code", topic="x.{cde}"),
            Producer("d", source=RecordSet("line", by="invoice_id", where="no_such"), serializer="json.dumbs"),
            Producer("e", pause_after=0),
        ],
        consumers=[
            Consumer("f", topics=["t"], handler=lambda body: None, handlers={"A": later, "B": batch(lambda a, b: 0)}),
        ],
    )
    text = ferryman.text("check", code=1)
    for words in (
        'error: producer "a": table "invoise" does not exist; did you mean "invoice"?',
        'no column "cod"',
        'no column "nothing"',
        'no column "invoice"; did you mean "invoice_id"?',
        'the topic needs "cde"',
        'warning: producer "c": the key column "code" can be null',
        'warning: producer "c": "line" has no index on (invoice_id)',
        '"no_such" does not exist',
        'json has no "dumbs"; did you mean "dumps"?',
        'producer "e": pause_after=',
        "write def <lambda>(body, message)",
        "write def <lambda>(messages)",
        '"later" is async',
        "registers are missing or out of date; run `ferryman migrate`",
        "error: Redis: cannot be reached",
        'error: broker "main"',
    ):
        assert words in text, text
    assert "hush" not in text


def test_check_goes_on_past_an_unreachable_database(shop, ferryman):
    url = f"postgresql://me:hush@127.0.0.1:{free_port()}/shop"
    consumer = Consumer("f", topics=["t"], handler="nowhere.handle")
    events = [Event("e", [EventHandler("nowhere.react")])]
    shop.settings = Settings(
        "shop", brokers={"main": shop.broker}, database_url=url, consumers=[consumer], events=events
    )
    found = ferryman.json("check", code=1)
    assert [it["location"] for it in found] == ['consumer "f"', "PostgreSQL", 'event "e"', "Redis"]
    assert found[1]["fix"] and "hush" not in str(found)


def test_check_passes_a_sound_deployment_until_a_trigger_is_dropped(shop, ferryman, redis_server):
    shop.sql("create table product (id integer primary key)")
    shop.configure(Producer("products", source=Table("product")), redis_url=redis_server.url)
    assert ferryman.text("check") == "no faults found\n"
    shop.sql("alter table product disable trigger user")
    assert "stale" in ferryman.text("check", code=1)


def test_a_fault_in_one_setting_hides_none_in_events_flows_or_alerts(shop, ferryman, redis_server, tmp_path):
    (tmp_path / "greet.yaml").write_text("name: greet\nstesp: []\n")
    shop.configure(redis_url=redis_server.url)
    shop.settings = replace(
        shop.settings,
        interval=-1,
        flows=tmp_path,
        alerts=["nonsense://hush"],
        producers=[Producer("a", source=Table("nothing")), Producer(5)],
        events=[
            Event("twice", [EventHandler("json:dumbs")]),
            Event("twice", [EventHandler(lambda: None)]),
            Event("watch", [EventHandler(print)], on=OnChange("absent")),
        ],
    )
    text = ferryman.text("check", code=1)
    for words in (
        "settings: interval= should be greater than 0",
        'producer "5": name=',
        'table "nothing" does not exist',
        'event "twice": is declared twice',
        'json has no "dumbs"; did you mean "dumps"?',
        "must be a plain function of one argument",
        'table "absent" does not exist',
        "greet.yaml:2",
        "alert address 1 is not one",
    ):
        assert words in text, text
    assert "hush" not in text


def test_check_names_an_event_that_is_not_migrated(shop, ferryman, redis_server):
    shop.configure(redis_url=redis_server.url)
    shop.settings = replace(shop.settings, events=[Event("nightly", [EventHandler("json.dumps")])])
    assert [(it["location"], it["fix"]) for it in ferryman.json("check", code=1)] == [
        ('event "nightly"', "run `ferryman migrate`")
    ]


def test_the_topics_and_groups_to_create_are_listed(shop, ferryman, redis_server, embedded_kafka):
    shop.configure(
        Producer("rates"),
        Producer("moves", topic="{branch}.moves"),
        Consumer("inbox", topics=["shop.rates"], handler=print),
        redis_url=redis_server.url,
    )
    shop.settings = replace(shop.settings, brokers={"main": Kafka(embedded_kafka.url, prefix="river.")})
    assert [(it["kind"], it["name"], it["used_by"], it["heroku"]) for it in ferryman.json("check", "--needs")] == [
        (
            "topic",
            "river.shop.rates",
            ['producer "rates"', 'consumer "inbox"'],
            "heroku kafka:topics:create shop.rates",
        ),
        ("topics", "river.{branch}.moves", ['producer "moves"'], None),
        ("group", "river.shop.inbox", ['consumer "inbox"'], "heroku kafka:consumer-groups:create shop.inbox"),
    ]
    text = ferryman.text("check")
    assert "consumer-groups:create shop.inbox" in text and text.endswith("no faults found\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Settings(", "'(' was never closed"), ("Setings()", "NameError"), ("exit()", "SystemExit")],
)
def test_settings_that_cannot_be_imported_are_a_finding_with_their_line(text, cause, tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(f"from sys import exit\nFERRYMAN = {text}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("FERRYMAN_SETTINGS", "faulty")
    result = CliRunner().invoke(main, ["check"])
    assert result.exit_code == 1
    assert f"faulty.py:2: {cause}" in result.stdout


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("depot.prices.updat", 'depot.prices has no "updat"; did you mean "update"?'),
        ("depot.prices:updat", 'depot.prices has no "updat"; did you mean "update"?'),
        ("depot.prices:Till.opn", 'depot.prices.Till has no "opn"; did you mean "open"?'),
        ("depot.prices.Till.opn", 'depot.prices.Till has no "opn"; did you mean "open"?'),
        ("depot.pricse:update", 'depot has no "pricse"; did you mean "prices"?'),
        ("depot.broken.update", "ModuleNotFoundError: No module named 'absent'"),
        ("depot.broken:update", "ModuleNotFoundError: No module named 'absent'"),
        ("dpeot:update", "ModuleNotFoundError: No module named 'dpeot'"),
        ("depot/prices.py", 'it is not a dotted name; write "package.module.function"'),
    ],
)
def test_a_dotted_name_that_leads_nowhere_says_where_it_ends(name, cause, tmp_path, monkeypatch):
    (tmp_path / "depot").mkdir()
    (tmp_path / "depot/prices.py").write_text("def update(): ...\nclass Till:\n    def open(self): ...\n")
    (tmp_path / "depot/broken.py").write_text("import absent\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(FerrymanError) as raised:
        find(name)
    for module in ("depot", "depot.prices"):
        sys.modules.pop(module, None)
    assert str(raised.value) == f'cannot import "{name}": {cause}'
