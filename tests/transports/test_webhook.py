"""Webhooks, from the registers to a real HTTP server."""

import json
import logging
import random
import threading
from dataclasses import replace

import pytest
import standardwebhooks
from cloudevents.core.bindings.http import HTTPMessage, from_binary
from cloudevents.core.formats.json import JSONFormat

import ferryman
from ferryman import Consumer, FerrymanError, Producer, Settings, Table, Webhook
from ferryman.config.validation import faults
from ferryman.dev.ports import free_port
from ferryman.pipeline.outgoing import sending
from ferryman.store.reports import overview
from ferryman.transports import Topology
from ferryman.transports.webhook import backoff
from tests.docs.pages import block
from tests.transports.traffic import MAX_BODY, deliver, envelope, send

SECRET, OLD_SECRET = "whsec_bmV3LXNlY3JldC1vZi1zb21lLWxlbmd0aA==", "whsec_b2xkLXNlY3JldA"


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(backoff, "LONGEST_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(backoff, "LONGEST_DELAY_SECONDS", 0.1)
    yield
    sending.close_senders()


@pytest.fixture
def hook(shop, receiver):
    def configure(*messages, path="/hook", **options):
        shop.configure(Producer("orders"), brokers={"main": Webhook(receiver.url + path, **options)})
        enqueue(shop, *messages)

    return configure


def enqueue(shop, *messages):
    for key, body in messages:
        shop.sql("select ferryman.enqueue('orders', %s, %s::bytea)", key, str(body).encode())


def settle(shop):
    shop.drain_until(lambda: set(shop.statuses()) == {"sent"})


def test_libraries_read_the_event_and_verify_its_signature(receiver, opened):
    sender = opened(Webhook(receiver.url, [SECRET, OLD_SECRET], {"X-Team": "north"}).sender("shop", MAX_BODY))
    sent = envelope("shop.orders", b'{"total": 5}', 'Łódź "50%"'.encode(), headers=[("ce-id", b"x"), ("X-Team", b"x")])
    deliver(sender, [sent])
    (call,) = receiver.calls
    for secret in (SECRET, OLD_SECRET):
        assert standardwebhooks.Webhook(secret).verify(call.body, call.headers) == {"total": 5}
    event = from_binary(HTTPMessage(call.headers, call.body), JSONFormat())
    assert (event.get_id(), event.get_source(), event.get_type()) == (sent.id, "shop", "Thing")
    assert (event.get_subject(), event.get_data()) == ('Łódź "50%"', {"total": 5})
    assert (call.headers["webhook-id"], call.headers["x-team"]) == (sent.id, "north")


def test_the_manuals_example_keeps_an_index_current(shop, receiver, monkeypatch):
    monkeypatch.setenv("SEARCH_URL", receiver.url)
    monkeypatch.setenv("SEARCH_KEY", "abc123")
    settings = block("docs/webhooks.md", "Webhooks").run()["FERRYMAN"]
    shop.sql("create table product (code text primary key, price int)")
    shop.configure(*settings.producers, brokers=settings.brokers)
    receiver.answer = lambda call: 404 if call.method == "DELETE" else 200
    shop.sql("insert into product values ('a/b c?', 1)")
    settle(shop)
    shop.sql("delete from product")
    settle(shop)
    path = "/products/_doc/a%2Fb%20c%3F"
    assert [(it.method, it.path) for it in receiver.calls] == [("PUT", path), ("DELETE", path)]
    assert json.loads(receiver.calls[0].body) == {"code": "a/b c?", "price": 1}


def test_what_http_cannot_carry_is_refused_alone(receiver, opened):
    sender = opened(Webhook(receiver.url + "/docs/{key}").sender("shop", MAX_BODY))
    headers = [("x", b"a\r\nb: c")], [("a b", b"c")], [("Content-Length", b"0")], [("Host", b"other")]
    bad = [envelope("t", None, key) for key in (None, b"", b".", b"..")]
    bad += [envelope("t", key=b"%d" % n, headers=it) for n, it in enumerate(headers)]
    report = send(sender, [*bad, envelope("t", key=b"x" * 70_000), envelope("t", key=b"good")])
    assert (sorted(report.refused), report.unsent) == (list(range(9)), set())
    assert [it.path for it in receiver.calls] == ["/docs/good"]


def test_keys_go_in_parallel_over_kept_connections(receiver, opened):
    together = threading.Barrier(4, timeout=10)
    receiver.answer = lambda call: together.wait() * 0 + 200
    sender = opened(Webhook(receiver.url, concurrency=4).sender("shop", MAX_BODY))
    for _ in range(3):
        deliver(sender, [envelope("t", key=b"%d" % n) for n in range(4)])
    assert len({it.port for it in receiver.calls}) == 4


def test_flaky_receiver_gets_each_key_in_order_and_no_attempt_is_spent(shop, hook, receiver):
    chance = random.Random(1)
    receiver.answer = lambda call: chance.choice([401, 429, 502, 503, 504, "drop"]) if chance.random() < 0.25 else 200
    hook(*[(f"k{n % 8}", n) for n in range(64)])
    settle(shop)
    for key in range(8):
        assert [int(it.body) for it in receiver.taken if it.key == f"k{key}"] == list(range(key, 64, 8))
    assert len(receiver.calls) > 70
    assert shop.sql("select distinct attempts from ferryman.outgoing") == [(0,)]


def test_outage_waits_and_is_probed_with_one_request_at_a_time(shop, hook, receiver):
    receiver.answer = lambda call: 503
    hook(*[(f"k{n}", n) for n in range(200)])
    shop.drain_until(lambda: len(receiver.calls) >= 14)
    assert len(receiver.calls) < 100
    assert shop.sql("select distinct status, attempts from ferryman.outgoing") == [("ready", 0)]
    assert [it.error for it in overview.lane_errors()] == ["HTTP 503 Service Unavailable"]
    receiver.answer = lambda call: 200
    settle(shop)
    assert len(receiver.taken) == 200


def test_retry_after_holds_every_process(shop, hook, receiver):
    receiver.answer = lambda call: (429, {"Retry-After": "600"}, b"slow down")
    hook(("a", 1))
    shop.drain()
    sending.close_senders()  # another process knows nothing of the answer
    receiver.answer = lambda call: 200
    enqueue(shop, *[(f"k{n}", n) for n in range(20)])
    shop.sql("update ferryman.lane set rest_until = '-infinity'")
    shop.drain()
    assert len(receiver.calls) == 1
    assert [it.error for it in overview.lane_errors()] == ["HTTP 429 Too Many Requests: slow down"]
    shop.sql("update ferryman.throttle set free_at = now(); update ferryman.lane set rest_until = '-infinity'")
    settle(shop)


def test_rate_is_shared_by_processes(shop, hook, receiver):
    hook(*[(f"k{n}", n) for n in range(20)], rate=0.01)
    for _ in range(3):
        shop.drain()
        sending.close_senders()
        shop.sql("update ferryman.lane set rest_until = '-infinity'")
    assert len(receiver.calls) == 1
    assert overview.lane_errors() == []
    shop.sql("update ferryman.throttle set free_at = now()")
    shop.drain()
    assert len(receiver.calls) == 2


@pytest.mark.parametrize("status", [301, 400, 403, 404, 500])
def test_other_answers_spend_three_attempts_and_hold_only_their_key(shop, hook, receiver, status):
    refusal = (status, {"Location": "/elsewhere"}, b"no such\n warehouse " + b"x" * 100_000)
    receiver.answer = lambda call: refusal if call.body == b"1" else 200
    hook(("a", 1), ("a", 2), ("b", 3))
    shop.drain_until(lambda: shop.sql("select max(attempts) from ferryman.outgoing") == [(3,)])
    assert shop.statuses() == ["send_failed", "ready", "sent"]
    assert sorted(it.body for it in receiver.calls) == [b"1", b"1", b"1", b"3"]
    ((error,),) = shop.sql("select error from ferryman.outgoing where error is not null")
    assert error.startswith(f"HTTP {status} ") and "no such warehouse" in error and len(error) < 700


@pytest.mark.parametrize("trouble", ["trickle", 504])
def test_message_that_never_gets_through_holds_only_its_key(shop, hook, receiver, trouble, monkeypatch):
    monkeypatch.setattr("ferryman.pipeline.outgoing.throttling.BATCH_ROWS", 5)
    monkeypatch.setattr(backoff, "LONGEST_PAUSE_SECONDS", 10)
    receiver.answer = lambda call: trouble if call.body == b"0" else 200
    hook(*[("stuck", n) for n in range(12)], timeout=0.3, concurrency=1)
    ((neighbour,),) = shop.sql(
        """select 'k' || n from generate_series(1, 99) n
        where ferryman.lane_of(1, 4, hashtext('k' || n)) = ferryman.lane_of(1, 4, hashtext('stuck')) limit 1"""
    )
    enqueue(shop, (neighbour, 99))
    shop.drain_until(lambda: shop.statuses()[-1] == "sent" and overview.deferred_sends(0))
    assert [it.body for it in receiver.taken] == [b"99"]
    assert shop.sql("select distinct attempts from ferryman.outgoing") == [(0,)]
    receiver.answer = lambda call: 200
    settle(shop)
    assert [int(it.body) for it in receiver.taken] == [99, *range(12)]


def test_newer_state_replaces_one_that_was_put_off(shop, receiver):
    shop.sql("create table product (id int primary key, price int)")
    shop.configure(Producer("products", source=Table("product")), brokers={"main": Webhook(receiver.url)})
    receiver.answer = lambda call: 503 if json.loads(call.body) == {"id": 1, "price": 1} else 200
    shop.sql("insert into product values (1, 1)")
    shop.drain()
    shop.sql("insert into product values (2, 1)")
    shop.drain_until(lambda: overview.deferred_sends(0))
    shop.sql("update product set price = 2 where id = 1")
    shop.drain_until(lambda: "ready" not in shop.statuses())
    assert [json.loads(it.body)["price"] for it in receiver.taken if it.key == "1"] == [2]


def test_secrets_reach_no_log_or_error(shop, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    secrets = ("T0AB12CD34EF56", "hunter22", "k-99887766", SECRET.removeprefix("whsec_"))
    url = receiver.url.replace("//", "//bot:hunter22@") + "/services/T0AB12CD34EF56"
    broker = Webhook(url, SECRET, {"X-Api-Key": "k-99887766"})
    receiver.answer = lambda call: (400, {}, f"bad {call.path} {call.headers['x-api-key']} hunter22".encode())
    shop.configure(Producer("orders"), brokers={"main": broker})
    enqueue(shop, ("a", 1))
    shop.drain()
    assert receiver.calls[0].headers["authorization"] == "Basic Ym90Omh1bnRlcjIy"
    shown = f"{caplog.text} {shop.sql('select error, journal from ferryman.parked')} {broker!r} {shop.settings!r}"
    assert "HTTP 400" in shown
    assert [secret for secret in secrets if secret in shown] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": None}, "must be like"),
        ({"url": "example.invalid/hook"}, "must be like"),
        ({"url": "http://{key}.invalid/"}, "not in its host"),
        ({"url": "http://h.invalid/{Key}"}, 'did you mean "key"'),
        ({"secret": ""}, "Base64"),
        ({"method": "GET"}, "use one of"),
        ({"headers": {"X-Key": None}}, "must be text"),
        ({"headers": {"X-Key": "a\nb"}}, "line break"),
        ({"headers": {"Webhook-Id": "a"}}, "itself"),
        ({"concurrency": 0}, "concurrency"),
        ({"rate": 0}, "rate"),
    ],
)
def test_bad_option_is_refused(options, cause):
    with pytest.raises(FerrymanError, match=cause):
        Webhook(**{"url": "http://h.invalid/"} | options)


def test_check_connects_and_sends_nothing(receiver):
    assert Webhook(receiver.url).check("hook", Topology((), ())) == []
    (finding,) = Webhook(f"http://127.0.0.1:{free_port()}/secret").check("hook", Topology((), ()))
    assert "cannot connect" in str(finding) and "secret" not in str(finding)
    assert receiver.calls == []
    settings = Settings("shop", brokers={"hook": ferryman.Webhook(receiver.url)})
    (fault,) = faults(replace(settings, consumers=[Consumer("in", topics=["t"], handler=print)]))
    assert "only sends" in str(fault)
