from dataclasses import replace
from datetime import UTC, datetime

import pytest
import redis

from ferryman import Consumer, Limits, Producer, RabbitMQ, Table
from ferryman.dev.ports import free_port
from ferryman.jobs.kinds import start
from ferryman.operations import health
from ferryman.store.reports import overview
from tests.dispatching import workers_wanted


def findings(ferryman):
    return [f"{it['location']}: {it['cause']}; {it['fix']}" for it in ferryman.json("status")[0]["findings"]]


@pytest.fixture
def products(shop):
    shop.sql("create table product (id integer primary key, price integer)")
    shop.configure(Producer("products", source=Table("product", where="10 / price > 0")), interval=60)
    workers_wanted(shop.settings, "outgoing")


def test_counts_and_the_oldest_age(shop, ferryman, products, monkeypatch):
    for first, stages in ((1, ["serialize", "publish"]), (11, ["serialize"]), (21, [])):
        shop.sql("insert into product select n, 1 from generate_series(%s, %s) n", first, first + first // 10 * 4)
        for stage in stages:
            shop.drain(stage)
    shop.sql("update ferryman.to_publish set registered_at = now() - interval '3 minutes'")
    (it,) = ferryman.json("status", "--check")[0]["endpoints"]
    assert {status: n for status, n in it["counts"].items() if n} == {"sent": 1, "ready": 5, "new": 9}
    assert 180 <= it["oldest_seconds"] < 280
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
        assert words in text, text


def test_a_crossed_limit_is_an_error_and_a_pause_only_a_warning(shop, ferryman, products):
    ferryman("pause", "publish")
    assert ferryman.json("status", "--check")[0]["healthy"]
    ferryman("status", "--strict", code=1)
    shop.sql("insert into product values (1, 1)")
    shop.sql("update ferryman.to_serialize set registered_at = now() - interval '1 hour'")
    assert "has waited 60 min (the limit is 5 min)" in ferryman.text("status", "--check", code=1)


def test_status_check_asks_every_broker_and_judges_the_alert_addresses(shop, ferryman):
    consumer = Consumer("prices", topics=["t"], broker="main", handler=print, limits=Limits(lag=5))
    brokers = {"main": shop.broker, "bus": RabbitMQ(f"amqp://127.0.0.1:{free_port()}/", declare=False)}
    shop.configure(consumer, interval=60)
    shop.settings = replace(shop.settings, brokers=brokers, alerts=["nonsense://hush"])
    workers_wanted(shop.settings, "outgoing")
    shop.broker.lag = lambda subscription: 6
    assert [it["location"] for it in ferryman.json("status")[0]["findings"]] == ["alerts"]
    (found,) = ferryman.json("status", "--check", code=1)
    assert [it["location"] for it in found["findings"]] == ['broker "bus"', 'consumer "prices"', "alerts"]
    assert "hush" not in str(found)


def test_a_lanes_error_goes_with_its_discarded_work(shop, ferryman):
    shop.configure(Producer("payments"), interval=60)
    workers_wanted(shop.settings, "outgoing")
    shop.broker.outage = "no broker answers"
    shop.sql("select ferryman.enqueue('payments', key, '1') from unnest(array['a', 'b', 'c', 'd']) key")
    shop.drain()
    ferryman("discard", "outgoing", "--status", "ready", "--key", "a", "--yes")
    assert "no broker answers" in ferryman.text("status")
    ferryman("discard", "outgoing", "--status", "ready", "--yes")
    assert findings(ferryman) == []
    shop.sql("select ferryman.enqueue('payments', 'a', '2')")
    assert findings(ferryman) == []
