import psycopg2
import pytest

import ferryman
from ferryman import Producer, Table
from ferryman.operations.backfill import start_backfill
from ferryman.operations.messages import MessageFilter
from ferryman.operations.triage import requeue
from ferryman.pipeline.outgoing import publish


def enqueue(*pairs):
    with ferryman.database.atomic():
        ferryman.enqueue_many("payments", [{"key": key, "body": str(body)} for key, body in pairs])


def test_send_fails_three_times_and_holds_back_only_its_key(shop):
    shop.configure(Producer("payments"))
    tries = []
    shop.broker.refuse = lambda envelope: (tries.append(envelope.id) or "too big") if envelope.body == b"1" else None
    enqueue(("a", 1), ("a", 2), ("b", 3))
    shop.drain_until(lambda: shop.sql("select max(attempts) from ferryman.outgoing") == [(3,)])
    enqueue(("a", 4), ("b", 5))
    shop.drain()
    assert len(tries) == 3
    assert len(set(tries)) == 1
    assert shop.sent() == [("b", 3), ("b", 5)]
    assert shop.statuses() == ["send_failed", "ready", "sent", "ready", "sent"]


def test_held_messages_follow_in_order_once_a_retry_passes(shop):
    shop.configure(Producer("payments"))
    refusals = ["not yet"]
    shop.broker.refuse = lambda envelope: refusals.pop() if refusals else None
    enqueue(("a", 1), ("a", 2), ("a", 3))
    shop.drain_until(lambda: len(shop.sent()) == 3)
    assert shop.sent() == [("a", 1), ("a", 2), ("a", 3)]
    sequences = [envelope.sequence for envelope in shop.broker.sent]
    assert sequences == sorted(set(sequences))


def test_outage_spends_no_attempt(shop):
    shop.configure(Producer("payments"))
    shop.broker.outage = "the broker is away"
    enqueue(("a", 1))
    shop.drain()
    assert shop.sql("select error from ferryman.lane where error is not null") == [("the broker is away",)]
    shop.broker.outage = None
    shop.drain_until(shop.sent)
    assert shop.sql("select status, attempts from ferryman.outgoing") == [("sent", 0)]


def test_late_commit_is_sent_and_comes_before_what_follows_it(shop):
    shop.configure(Producer("payments"))
    slow = shop.connect()
    ferryman.enqueue("payments", "a", body="1", using=slow)
    for body in (2, 3):
        enqueue(("a", body))
        shop.drain()
    slow.commit()
    enqueue(("a", 4))
    shop.drain()
    assert shop.sent() == [("a", 2), ("a", 3), ("a", 1), ("a", 4)]


def test_later_state_replaces_one_that_failed_to_send(shop):
    shop.configure(Producer("payments", keep="latest"), interval=60)
    shop.broker.refuse = lambda envelope: "no" if envelope.body == b"1" else None
    enqueue(("a", 1))
    shop.drain()
    enqueue(("a", 2))
    shop.drain()
    assert (shop.sent(), shop.statuses()) == ([("a", 2)], ["duplicate", "sent"])


@pytest.mark.parametrize("keep", ["latest", "all"])
def test_messages_without_a_key_are_never_folded(shop, keep):
    shop.configure(Producer("payments", keep=keep, skip_unchanged=True))
    enqueue(*[(None, 1)] * 100)
    shop.drain()
    assert shop.sent() == [(None, 1)] * 100


def test_unchanged_body_is_skipped(shop):
    shop.configure(Producer("payments", skip_unchanged=True))
    enqueue(("a", 1), ("a", 1), ("a", 2))
    shop.drain()
    enqueue(("a", 2), ("a", 1))
    shop.drain()
    assert shop.sent() == [("a", 1), ("a", 2), ("a", 1)]


@pytest.mark.parametrize("rows", [1, 300], ids=["a row", "stored batches"])
def test_backfill_goes_through_though_an_unchanged_state_supersedes_it(shop, rows):
    shop.sql("create table product (id int primary key, price int)")
    shop.configure(Producer("products", source=Table("product"), skip_unchanged=True, lanes=1))
    shop.sql("insert into product select generate_series(1, %s), 10", rows)
    shop.drain()
    shop.broker.sent.clear()
    start_backfill(shop.settings, "products")
    shop.drain("jobs", "serialize")
    shop.sql("update product set price = 20; update product set price = 10")
    shop.drain("serialize")
    assert shop.statuses().count("ready") == 2 * rows
    shop.drain()
    assert len(shop.sent()) == rows


def test_requeue_goes_through_though_an_unchanged_state_replaces_it_before_it_is_due(shop, monkeypatch):
    drop_unchanged = publish._drop_unchanged

    def dying_once(batch, topic):
        monkeypatch.setattr(publish, "_drop_unchanged", drop_unchanged)
        raise psycopg2.OperationalError("the connection was cut")

    shop.configure(Producer("payments", keep="latest", skip_unchanged=True))
    enqueue(("a", 1))
    shop.drain()
    requeue(MessageFilter("outgoing", statuses=("sent",)), by="test")
    shop.sql("update ferryman.parked set due_at = now() + '1 h'")
    enqueue(("a", 1))
    monkeypatch.setattr(publish, "_drop_unchanged", dying_once)
    shop.drain_until(lambda: not shop.sql("select 1 from ferryman.queued"))
    assert (shop.sent(), shop.statuses()) == ([("a", 1), ("a", 1)], ["duplicate", "sent"])


def test_dedupe_folds_a_lane_that_is_standing_still(shop):
    shop.configure(Producer("payments", keep="latest"))
    enqueue(("a", 1), ("a", 2), ("a", 3))
    shop.drain("dedupe")
    assert shop.statuses() == ["duplicate", "duplicate", "ready"]
