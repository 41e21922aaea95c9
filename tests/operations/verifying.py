"""The table, steps and fixtures that the tests of `verify` share."""

import pytest
from click.testing import CliRunner

from ferryman import Producer, Table, database
from ferryman.cli import main
from ferryman.operations.foreground import run_here
from ferryman.operations.verification import producer, rounds, suspects
from ferryman.operations.verify import start_verify
from ferryman.transports.protocol import Envelope

PRODUCT = """create table product (id int primary key, name text, branch text, price numeric, seen timestamptz);
    create table tag (id serial primary key, product_id int references product on delete cascade, label text)"""
FILL = """insert into product select n, 'é"%' || n, 'b' || n % 3, n / 8.0, now() from generate_series(1, 20) n;
    insert into tag (product_id, label) select id, 'new' from product"""
DRIFT = """update product set name = 'changed' where id = 2;
    delete from product where id = 3;
    insert into product values (21, 'unsent', 'b0')"""
DRIFTED = {"missing": ["21"], "stale": ["2"], "orphaned": ["3"]}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name, value in {"CHUNK": 21, "SETTLE_SECONDS": 0, "REST_SECONDS": 0}.items():
        monkeypatch.setattr(rounds, name, value)
    monkeypatch.setattr(producer, "READ_KEYS", 7)
    monkeypatch.setattr(suspects, "TRACE_SECONDS", 0)


def publish(shop, *others, **options):
    shop.sql(PRODUCT)
    shop.configure(Producer("products", **{"source": Table("product")} | options), *others)
    shop.sql(FILL)
    shop.drain()


def uncaptured(shop, statements):
    shop.sql(f"set local ferryman.suppressed = '*'; {statements}")


def stray(shop, key, body, topic="shop.products"):
    shop.broker.sent.append(Envelope(topic, key, body, "x", 0, "", "products", None, True))


def run(shop, repair=False):
    job = run_here(shop.settings, start_verify(shop.settings, "products", repair).id)
    assert job.status == "done", job.error
    assert shop.sql("select count(*) from ferryman.verify_work") == [(0,)]
    return job.result


def found(shop):
    return run(shop)["samples"]


def mended(shop):
    """What a repair finds. Once that is sent, nothing may differ."""
    report = run(shop, repair=True)
    shop.drain()
    assert found(shop) == {}
    return report["samples"]


def says(report, text):
    return any(text in caveat for caveat in report["caveats"])


def before_step(monkeypatch, step, round, act):
    advance, acts = rounds.Rounds.advance, [act]

    def watched(job):
        if (job.state.step, job.state.round) == (step, round) and acts:
            acts.pop()()
        advance(job)

    monkeypatch.setattr(rounds.Rounds, "advance", watched)


@pytest.fixture
def command(shop, monkeypatch):
    monkeypatch.setattr("ferryman.cli.output.load_settings", lambda: shop.settings)
    yield lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)
    database.close()
