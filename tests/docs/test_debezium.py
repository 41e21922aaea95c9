import json
import shlex

from click.testing import CliRunner

from ferryman import Consumer, Producer, Table, database
from ferryman.cli import main
from ferryman.transports.protocol import Envelope
from tests.debezium.recording import recorded
from tests.debezium.scenario import EXISTING, STATEMENTS, TABLES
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


def test_moving_a_live_topic_leaves_no_gap(shop, monkeypatch):
    """Debezium has sent the recording's first events, and goes on for a while after Ferryman begins to capture."""

    def run(words):
        done = CliRunner().invoke(main, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    lines = [line for line in (ROOT / PAGE).read_text().splitlines() if line.startswith("   ferryman ")]
    _, pause, _, resume, verify = (shlex.split(line)[1:] for line in lines)
    topic, theirs = "default.public.line", recorded()["default"]["line"]
    first, *rest = [it for it in STATEMENTS if " line " in it]
    shop.sql(f"{TABLES}; {EXISTING}; {first}")
    shop.configure(Producer("orders", topic=topic, source=Table("line"), envelope="debezium"))
    monkeypatch.setattr("ferryman.cli.output.load_settings", lambda: shop.settings)
    run(pause)
    for statement in rest:
        shop.sql(statement)
    shop.drain()
    assert shop.sent() == []
    for key, body in theirs[:7]:
        shop.broker.sent.append(Envelope(topic, key.encode(), body.encode(), "", 0, "", "", None, False))
    run(resume)
    shop.drain()
    assert "0 missing, 0 stale, 0 orphaned" in run(verify)
    database.close()
