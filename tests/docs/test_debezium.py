import json
import shlex

from ferryman import Consumer
from tests.docs.pages import ROOT, block

PAGE = "docs/debezium.md"
ORDERS = "create table orders (id int primary key, total numeric(12, 2), placed date)"
INSERT = "insert into orders values (1, 12.5, '2026-01-31')"


def test_round_trip_and_the_payload_that_is_shown(shop, capsys):
    shop.sql(ORDERS)
    names = block(PAGE, "Debezium's envelope").run()
    shop.configure(names["SEND"], names["READ"])
    shop.sql(f"{INSERT}; update orders set total = 10")
    shop.drain()
    shown, sent = json.loads(block(PAGE, "Sending", "json").text), shop.sent()[1][1]["payload"]
    assert (list(sent), list(sent["source"])) == (list(shown), list(shown["source"]))
    assert all(sent[name] == shown[name] for name in ("before", "after", "op"))
    shop.feed("orders", {"key": shop.broker.sent[0].key, "body": shop.broker.sent[0].body})
    shop.drain()
    assert capsys.readouterr().out.startswith('1 {"id":1,"total":12.50,"placed":"2026-01-31"}\n')


def test_options_and_records_without_a_schema(shop):
    shop.sql(ORDERS)
    seen, envelope = [], block(PAGE, "Records without a schema").run()["ENVELOPE"]
    reader = Consumer("c", topics=["t"], handler=lambda body, _: seen.append(body), envelope=envelope)
    shop.configure(block(PAGE, "Sending").run()["SEND"], reader)
    shop.sql(INSERT)
    shop.feed("c", block(PAGE, "Sending", "json").text)
    shop.drain()
    assert [(key, body["after"]["total"]) for key, body in shop.sent()] == [('{"id":1}', "12.50")]
    assert seen == ['{"id":1,"total":10.00,"placed":"2026-01-31"}']


def test_moving_a_live_topic_holds_the_events_back_until_it_is_resumed(site):
    """The deployment is there already, and the producer is new."""
    site.sql(ORDERS)
    site.settings("FERRYMAN = Settings(NAME)")
    site.ferryman("migrate")
    site.settings(
        "FERRYMAN = Settings(NAME, producers=[Producer('orders', source=Table('orders'), envelope='debezium')])"
    )
    lines = [line.strip() for line in (ROOT / PAGE).read_text().splitlines() if line.startswith("   ferryman ")]
    pause, migrate, _, resume, _ = (shlex.split(line)[1:] for line in lines)
    site.ferryman(*pause)
    site.ferryman(*migrate)
    assert site.sql("select stage from ferryman.paused") == [("publish",)]
    site.ferryman(*resume)
    assert site.sql("select stage from ferryman.paused") == []
