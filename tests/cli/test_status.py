from datetime import UTC, datetime

import pytest
import redis

from ferryman import Consumer, Kafka, Producer, RabbitMQ, RecordSet, Settings, Table, batch
from ferryman.jobs.kinds import start
from ferryman.operations import health
from ferryman.servers.ports import free_port
from ferryman.store import overview, workers


def findings(ferryman):
    return [f"{it['location']}: {it['cause']}; {it['fix']}" for it in ferryman.json("status")[0]["findings"]]


@pytest.fixture
def products(shop):
    shop.sql("create table product (id integer primary key, price integer)")
    shop.configure(Producer("products", source=Table("product", where="10 / price > 0")), interval=60)
    workers.tick(["serialize", "publish"])


def test_counts_and_the_oldest_age(shop, ferryman, products, monkeypatch):
    for first, stages in ((1, ["serialize", "publish"]), (11, ["serialize"]), (21, [])):
        shop.sql("insert into product select n, 1 from generate_series(%s, %s) n", first, first + first // 10 * 4)
        for stage in stages:
            shop.drain(stage)
    shop.sql("update ferryman.to_publish set registered_at = now() - interval '1 hour'")
    (it,) = ferryman.json("status", "--check")[0]["endpoints"]
    assert {status: n for status, n in it["counts"].items() if n} == {"sent": 1, "ready": 5, "new": 9}
    assert 3600 <= it["oldest_seconds"] < 3700
    assert "nothing is wrong" in ferryman.text("status")
    monkeypatch.setattr(overview, "LANE_COUNT_LIMIT", 2)
    assert "more wait than were counted" in ferryman.text("status")


def test_silence_is_traced_to_redis_the_clock_or_the_workers(shop, ferryman, redis_server):
    shop.configure(name="silent", redis_url=f"redis://127.0.0.1:{free_port()}")
    assert findings(ferryman)[0].startswith("Redis: cannot be reached")
    shop.configure(redis_url=redis_server.url)
    assert findings(ferryman)[0].startswith("clock: the clock has not ticked yet")
    with redis.Redis.from_url(redis_server.url) as client:
        client.set("ferryman:silent:clock", datetime.now(UTC).isoformat())
    assert findings(ferryman) == ["workers: no worker has taken a tick yet; start `dramatiq actors`"]
    ferryman("status", "--check", code=1)


def test_each_trouble_is_named_with_its_fix(shop, ferryman, products, monkeypatch):
    shop.broker.outage = "no broker answers"
    shop.sql("insert into product values (1, 1)")
    shop.drain()
    shop.sql("insert into product values (2, 0)")
    shop.sql("alter table product disable trigger user")
    ferryman("pause", "load", "--reason", "moving house")
    ((pid,),) = shop.sql("select pg_backend_pid() where txid_current() > 0", on=shop.connect())
    monkeypatch.setattr(health, "LONG_TRANSACTION_SECONDS", 0)
    job = start("backfill", name="products").id
    shop.sql("update ferryman.job set done = 5, total = 9, stalls = 4")
    text = ferryman.text("status", "--check", code=1)
    for words in (
        'waits for broker "main": no broker answers',
        "division by zero; mend that, then run `ferryman verify products --repair`",
        'the triggers on "product" are missing, disabled or stale; run `ferryman migrate`',
        "by on-call (moving house); run `ferryman resume`",
        f"pg_terminate_backend({pid})",
        f"job {job}: backfill products is queued, 5 of 9, slowed",
        "repeating without progress",
    ):
        assert words in text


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
        assert words in text
    assert "hush" not in text


def test_check_goes_on_past_an_unreachable_database(shop, ferryman):
    url = f"postgresql://me:hush@127.0.0.1:{free_port()}/shop"
    consumer = Consumer("f", topics=["t"], handler="nowhere.handle")
    shop.settings = Settings("shop", brokers={"main": shop.broker}, database_url=url, consumers=[consumer])
    found = ferryman.json("check", code=1)
    assert [it["location"] for it in found] == ['consumer "f"', "PostgreSQL", "Redis"]
    assert all(it["fix"] and "hush" not in it["cause"] for it in found)


def test_check_passes_a_sound_deployment_until_a_trigger_is_dropped(shop, ferryman, products, redis_server):
    shop.configure(*shop.settings.producers, redis_url=redis_server.url)
    assert ferryman.text("check") == "no faults found\n"
    shop.sql("alter table product disable trigger user")
    assert "stale" in ferryman.text("check", code=1)


def test_routes_follow_masks_and_templates(shop, ferryman):
    shop.settings = Settings(
        "bank",
        brokers={"bus": RabbitMQ(), "log": Kafka()},
        producers=[
            Producer("rates", broker="bus", topic="dv.all"),
            Producer("moves", broker="bus", topic="{branch}.audit"),
            Producer("copies", broker="log"),
        ],
        consumers=[Consumer("inbox", broker="bus", queue="dv.kaz", topics=["dv.all", "*.audit"], handler=print)],
    )
    assert [(it["producer"], it["topic"], it["queue"]) for it in ferryman.json("routes")] == [
        ("rates", "dv.all", "dv.kaz"),
        ("moves", "{branch}.audit", "dv.kaz"),
        (None, "*.audit", "dv.kaz"),
        ("copies", "bank.copies", None),
    ]
    assert "(another system)" in ferryman.text("routes")
