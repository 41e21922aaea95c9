import json
import threading

import pytest

from ferryman import Consumer, Producer, Reject, Table, Wait, database, enqueue
from ferryman.operations import triage
from ferryman.operations.messages import MessageFilter
from ferryman.store.messages import interventions
from tests.waiting import wait_until

PAYMENTS = Producer("payments")


def put(name, key, **message):
    with database.atomic():
        return enqueue(name, key=key, **message)


def fail_sends(shop, count, refuse=lambda envelope: "too large"):
    shop.broker.refuse = refuse
    spent = "select count(*) from ferryman.outgoing where status = 'send_failed' and attempts = 3"
    shop.drain_until(lambda: shop.sql(spent) == [(count,)])
    shop.broker.refuse = lambda envelope: None


class Handler:
    def __init__(self, *bad):
        self.bad, self.seen = set(bad), []

    def __call__(self, body, message):
        if body in self.bad:
            raise Reject(f"no price for {body}")
        self.seen.append(body)


def test_requeue_keeps_key_order_and_the_earlier_errors(shop, ferryman):
    shop.configure(PAYMENTS)
    first, *_ = [put("payments", "a", body=str(n)) for n in range(3)]
    fail_sends(shop, 1)
    assert "would requeue 1 message\n" in ferryman.text("requeue", "outgoing", "--dry-run")
    assert "nothing was changed" in ferryman.text("requeue", "outgoing", input="n\n", code=1)
    assert "--yes" in ferryman.text("requeue", "outgoing", input="", code=1)
    assert ferryman.json("audit") == []
    assert "requeued 1 message" in ferryman.text("requeue", "outgoing", input="y\n")
    shop.drain()
    assert shop.sent() == [("a", 0), ("a", 1), ("a", 2)]
    (shown,) = ferryman.json("show", first)
    assert (shown["status"], shown["attempts"], shown["error"]) == ("sent", 0, None)
    assert [(it["event"], it["by"]) for it in shown["journal"]] == [("send_failed", None)] * 3 + [
        ("requeued", "on-call")
    ]
    assert [(it["by"], it["action"], it["messages"]) for it in ferryman.json("audit")] == [("on-call", "requeue", 1)]


def test_sent_messages_go_again_in_order_with_their_ids_across_chunks(shop, ferryman, monkeypatch):
    monkeypatch.setattr(interventions, "CHUNK_ROWS", 7)
    monkeypatch.setattr(interventions, "SELECTION_ROWS", 14)
    shop.configure(PAYMENTS)
    for n in range(40):
        put("payments", str(n % 3), body=str(n))
    shop.drain()
    assert ferryman.json("requeue", "outgoing", "--yes")[0]["requeued"] == 0
    assert ferryman.json("requeue", "outgoing", "--status", "sent", "--yes")[0]["requeued"] == 40
    shop.drain_until(lambda: len(shop.broker.sent) == 80)
    for key in (b"0", b"1", b"2"):
        before, after = (
            [(e.id, e.body) for e in half if e.key == key] for half in (shop.broker.sent[:40], shop.broker.sent[40:])
        )
        assert before == after
    assert [it["messages"] for it in ferryman.json("audit")] == [40]


def test_an_old_state_is_read_again(shop, ferryman):
    shop.sql("create table product (id integer primary key, price integer)")
    shop.configure(Producer("products", source=Table("product")))
    shop.sql("insert into product values (1, 10)")
    fail_sends(shop, 1)
    (old,) = ferryman.json("messages", "outgoing")
    shop.sql("update product set price = 20")
    shop.drain()
    ferryman("requeue", "outgoing", old["id"])
    shop.drain()
    assert shop.sent() == [("1", {"id": 1, "price": 20})] * 2
    assert shop.broker.sent[-1].id != old["message_id"]


@pytest.mark.parametrize("newer_is_sent", [True, False])
@pytest.mark.parametrize("form", ["body", "data"])
def test_an_old_state_with_no_row_to_read_is_skipped(shop, ferryman, form, newer_is_sent):
    shop.configure(Producer("prices", keep="latest"))
    old = put("prices", "a", **{form: "1"})
    shop.drain()
    put("prices", "a", **{form: "2"})
    if newer_is_sent:
        shop.drain()
    assert "skipped 1: overtaken" in ferryman.text("requeue", "outgoing", old)
    shop.drain()
    assert [int(body) for _, body in shop.sent()] == [1, 2]


def test_a_requeued_tombstone_reaches_the_recipient_that_lost_the_key(shop, ferryman):
    shop.sql("create table stock (id integer primary key, branch text)")
    shop.configure(Producer("stock", source=Table("stock"), topic="dv.{branch}"))
    shop.sql("insert into stock values (1, 'a')")
    shop.drain()
    shop.sql("update stock set branch = 'b'")
    fail_sends(shop, 1, lambda envelope: "no route" if envelope.topic == "dv.a" else None)
    ferryman("requeue", "outgoing", "--yes")
    shop.drain()
    assert shop.sent("dv.a")[-1] == ("1", None)
    assert shop.sent("dv.b")[-1] == ("1", {"id": 1, "branch": "b"})


def test_reserialize_makes_a_new_body_and_keeps_what_follows_behind_it(shop, ferryman):
    version = [1]
    shop.configure(Producer("payments", serializer=lambda change: json.dumps([change.data, version[0]])))
    put("payments", "a", data=1)
    put("payments", "a", data=2)
    fail_sends(shop, 1)
    put("payments", "a", body="3")
    version[0] = 2
    ferryman("requeue", "outgoing", "--reserialize", "--yes")
    put("payments", "a", body="4")
    shop.drain()
    assert [body for _, body in shop.sent()] == [[1, 2], [2, 1], 3, 4]


def test_a_failed_serializer_runs_again(shop, ferryman):
    divisor = [0]
    shop.configure(Producer("payments", serializer=lambda change: str(change.data // divisor[0])))
    put("payments", "a", data=4)
    put("payments", "a", data=6)
    shop.drain()
    divisor[0] = 2
    ferryman("requeue", "outgoing", "--error", "zerodivision", "--yes")
    shop.drain()
    assert shop.sent() == [("a", 2), ("a", 3)]


def test_an_overtaken_incoming_message_is_skipped_unless_forced(shop, ferryman):
    handler = Handler("a1", "b1")
    shop.configure(Consumer("prices", topics=["t"], handler=handler))
    shop.feed("prices", *({"key": body[0], "body": body, "message_id": body} for body in ("a1", "a2", "b1")))
    shop.drain()
    handler.bad.clear()
    (outcome,) = ferryman.json("requeue", "incoming", "--yes")
    assert (outcome["requeued"], outcome["overtaken"]) == (1, 1)
    shop.drain()
    assert handler.seen == ["a2", "b1"]
    ferryman("requeue", "incoming", "--force", "--yes")
    shop.drain()
    ferryman("requeue", "incoming", "--status", "processed", "--key", "b", "--yes")
    shop.drain()
    assert handler.seen == ["a2", "b1", "a1", "b1"]


def test_a_state_is_not_overtaken_by_another_producers_with_the_same_key(shop, ferryman):
    handler = Handler("currencies")
    shop.configure(Consumer("lists", topics=["t"], handler=handler))
    for sequence, name in enumerate(("currencies", "countries"), 1):
        shop.feed("lists", {"key": "1", "body": name, "source": "mdm", "state_of": name, "state_sequence": sequence})
        shop.drain()
    handler.bad.clear()
    ferryman("requeue", "incoming", "--yes")
    shop.drain()
    assert handler.seen == ["countries", "currencies"]


def test_requeue_waits_for_the_batch_that_may_overtake(shop, ferryman):
    entered, release = threading.Event(), threading.Event()

    def handler(body, message):
        if body == "old":
            raise Reject("no")
        entered.set()
        release.wait(30)

    def release_once_asked():
        wait_until(lambda: shop.sql("select 1 from ferryman.lane where rest_until > now()"))
        release.set()

    shop.configure(Consumer("prices", topics=["t"], handler=handler))
    shop.feed("prices", {"key": "a", "body": "old"})
    shop.drain()
    shop.feed("prices", {"key": "a", "body": "new"})
    threads = [threading.Thread(target=shop.drain), threading.Thread(target=release_once_asked)]
    for thread in threads:
        thread.start()
    assert entered.wait(30)
    assert ferryman.json("requeue", "incoming", "--yes")[0]["overtaken"] == 1
    for thread in threads:
        thread.join()


def test_a_rate_spreads_the_messages_and_live_ones_pass(shop, ferryman):
    handler = Handler(*map(str, range(5)))
    shop.configure(Consumer("prices", topics=["t"], handler=handler))
    shop.feed("prices", *map(str, range(5)))
    shop.drain()
    handler.bad.clear()
    ferryman("requeue", "incoming", "--rate", "0.01", "--yes")
    gaps = shop.sql("select extract(epoch from due_at - min(due_at) over ()) from ferryman.parked order by id")
    assert gaps == [(0,), (100,), (200,), (300,), (400,)]
    shop.feed("prices", "live")
    shop.drain()
    assert sorted(handler.seen) == ["0", "live"]


def test_discard_frees_the_key_and_can_be_undone(shop, ferryman):
    handler = Handler("1")
    shop.configure(Consumer("prices", topics=["t"], handler=handler, hold_key=True))
    shop.feed("prices", {"key": "a", "body": "1"}, {"key": "a", "body": "2"})
    shop.drain()
    held, failed = ferryman.json("messages", "incoming")
    assert held["held"]
    assert "skipped 1: still on the way" in ferryman.text("requeue", "incoming", held["id"])
    assert "would discard 1 message" in ferryman.text("discard", "incoming", "--dry-run")
    ferryman("discard", "incoming", "--yes", "--reason", "a test order")
    shop.drain()
    assert shop.statuses("incoming") == ["discarded", "processed"]
    assert "discarded by on-call: a test order" in ferryman.text("show", failed["id"])
    assert "skipped 1: already finished" in ferryman.text("discard", "incoming", held["id"])
    handler.bad.clear()
    ferryman("requeue", "incoming", failed["id"], "--force")
    shop.drain()
    assert handler.seen == ["2", "1"]


def test_queued_messages_of_a_removed_producer_can_be_discarded(shop, ferryman):
    shop.configure(PAYMENTS)
    put("payments", "a", data=1)
    put("payments", "b", body="2")
    shop.configure()
    assert "ferryman discard outgoing --producer payments --status new,ready" in ferryman.text("status")
    ferryman("discard", "outgoing", "--producer", "payments", "--status", "new,ready", "--yes")
    assert shop.statuses() == ["discarded"] * 2
    shop.configure(PAYMENTS)
    ferryman("requeue", "outgoing", "--status", "discarded", "--limit", 1, "--yes")
    shop.drain()
    assert shop.sent() == [("a", 1)]


def test_a_waiting_message_is_tried_again(shop, ferryman):
    calls = []

    def handler(body, message):
        calls.append(body)
        if len(calls) == 1:
            raise Wait("product", {"id": 1})

    shop.sql("create table product (id integer primary key)")
    shop.configure(Consumer("prices", topics=["t"], handler=handler))
    shop.feed("prices", "1")
    shop.drain()
    ferryman("requeue", "incoming", "--status", "waiting", "--yes")
    shop.drain()
    assert shop.statuses("incoming") == ["processed"]


def test_a_command_acts_on_what_it_showed(shop, ferryman, monkeypatch):
    handler = Handler("tea", "tea bags", "C10", "X99")
    shop.configure(Consumer("prices", topics=["t"], handler=handler))
    shop.feed("prices", "tea", "tea bags", "C10", "X99", {"key": "k", "body": "tea bags"})
    shop.drain()
    assert "1 of them: no price for X99" in ferryman.text("messages", "incoming", "--group-by", "error")
    for option, cause, count in (("--error", "tea", 1), ("--error", "tea", 0), ("--cause", "C10", 1)):
        assert ferryman.json("discard", "incoming", option, f"no price for {cause}", "--yes")[0]["discarded"] == count

    handler.bad.clear()
    (number,) = [it["id"] for it in ferryman.json("find", "k ")]
    asked = []

    def colleague_is_quicker(question):
        asked.append(question)
        triage.requeue(MessageFilter("incoming", ids=(number,)), by="a colleague")
        shop.drain()

    monkeypatch.setattr("ferryman.cli.triage.confirm", colleague_is_quicker)
    assert "3 messages were shown, and 2 match now" in ferryman.text("discard", "incoming")
    assert asked == ["discard 3 incoming messages?", "discard 2 incoming messages?"]
    assert "skipped 1: already processed" in ferryman.text("requeue", "incoming", f"#{number}")
    assert "is already processed" in ferryman.text("requeue", "incoming", number, "--status", "failed", code=1)
    shop.drain()
    assert handler.seen == ["tea bags"]
    assert "requeued 1" in ferryman.text("requeue", "incoming", number, "--status", "processed")


def test_bad_arguments_name_their_cause(shop, ferryman):
    shop.configure(PAYMENTS)
    for line, cause in {
        "requeue outgoing 99": "1 id matched no outgoing message",
        "requeue outgoing 99999999999999999999": "whole number from 1",
        "requeue outgoing --producer paymets": 'did you mean "payments"',
        "requeue outgoing --consumer payments": "outgoing messages have a producer",
        "requeue outgoing --status send_faild": 'did you mean "send_failed"',
        "requeue outgoing --status=": 'no status ""',
        "requeue outgoing --error=": "is empty",
        "requeue outgoing --since yesterday": "is not a time",
        "requeue outgoing --since 1h --until 2h": "earlier than until",
        "requeue outgoing --rate 0": "the rate must be",
        "requeue outgoing --rate nan": "the rate must be",
        "requeue outgoing --force": "force is for incoming",
        "requeue incoming --reserialize": "reserialize is for outgoing",
        "discard outgoing --status sent": "cannot be discarded",
        "show 5": "there is no message 5",
        "trace paymets 1": 'did you mean "payments"',
        "pause publsh": 'did you mean "publish"',
        "pause load --producer payments": 'a producer has no stage "load"',
        "pause --broker mian": 'did you mean "main"',
        "workers publish 0": "to stop a stage, pause it",
    }.items():
        assert cause in ferryman.text(*line.split(), code=1), line
