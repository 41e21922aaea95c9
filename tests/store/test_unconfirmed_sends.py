"""A send that was given up may still arrive, after a newer state."""

import json
from dataclasses import replace
from itertools import groupby

import psycopg2
import pytest

from ferryman import Producer, Table, database
from ferryman.operations.erasure import erase
from ferryman.operations.messages import MessageFilter
from ferryman.operations.triage import discard, requeue
from ferryman.pipeline.outgoing import throttling
from ferryman.store.messages.tables import BATCH_ROWS
from ferryman.transports.protocol import Deferral, Report


@pytest.fixture
def products(shop):
    shop.sql("create table product (id int primary key, price int)")
    shop.configure(Producer("products", source=Table("product")))
    shop.sql("insert into product values (1, 10), (2, 10)")
    shop.drain("serialize")
    return shop


def make_repeats_due(shop):
    shop.sql("update ferryman.doubt set due_at = now()")
    shop.sql("update ferryman.lane set doubt_due_at = now() where doubt_due_at is not null")


def let_time_pass(shop):
    make_repeats_due(shop)
    shop.drain()


def prices(shop, key):
    return [body["price"] for sent_key, body in shop.sent() if sent_key == key]


@pytest.mark.parametrize("folded_by_dedupe", [False, True])
@pytest.mark.parametrize("database_lost", [False, True])
def test_newest_state_follows_an_unanswered_send_that_arrives_late(products, database_lost, folded_by_dedupe):
    shop, on_the_way, send = products, [], products.broker.send

    def unanswered(envelopes, may_go_on):
        on_the_way.extend(envelopes)
        if database_lost:
            raise psycopg2.OperationalError("the connection was cut before anything could be recorded")
        return send(envelopes, may_go_on)

    shop.broker.send, shop.broker.outage = unanswered, "nothing was confirmed in time"
    shop.drain_until(lambda: {envelope.key for envelope in on_the_way} == {b"1", b"2"}, "publish")
    shop.broker.send, shop.broker.outage = send, None
    shop.sql("update product set price = 20 where id = 1")
    shop.drain("serialize", *["dedupe"] * folded_by_dedupe)
    shop.drain_until(lambda: prices(shop, "1") == [20] and prices(shop, "2") == [10])

    shop.broker.sent.append(next(envelope for envelope in on_the_way if envelope.key == b"1"))
    let_time_pass(shop)
    assert prices(shop, "1") == [20, 10, 20]
    newest, _, repeat = (envelope for envelope in shop.broker.sent if envelope.key == b"1")
    assert repeat.id == newest.id and repeat.sequence > newest.sequence

    for _ in range(3):
        let_time_pass(shop)
    assert prices(shop, "1") == [20, 10, 20, 20, 20]
    assert prices(shop, "2") == [10]
    assert shop.sql("select count(*) from ferryman.doubt") == [(0,)]
    assert shop.sql("select count(*) from ferryman.lane_state where has_work") == [(0,)]


def test_full_batch_of_a_dead_worker_is_in_doubt_though_a_late_commit_came_in_before_it(shop):
    shop.configure(Producer("prices", keep="latest", lanes=1))
    enqueue = "select count(ferryman.enqueue('prices', n::text, body => '1')) from generate_series(%s, %s) n"
    late = shop.connect()
    shop.sql(enqueue, -10, -1, on=late)
    shop.sql(enqueue, 1, BATCH_ROWS)
    send, on_the_way = shop.broker.send, set()

    def dying(envelopes, may_go_on):
        on_the_way.update(envelope.key.decode() for envelope in envelopes)
        late.commit()
        shop.broker.send = send
        raise psycopg2.OperationalError("the connection was cut before anything could be recorded")

    shop.broker.send = dying
    shop.drain_until(lambda: len(shop.broker.sent) == BATCH_ROWS + 10, "publish")
    assert len(on_the_way) == BATCH_ROWS
    assert on_the_way <= {key for (key,) in shop.sql("select key from ferryman.doubt")}


def test_answered_send_leaves_no_doubt(products):
    products.drain()
    products.sql("update product set price = 20")
    products.drain()
    assert len(products.sent()) == 4
    assert products.sql("select count(*) from ferryman.doubt") == [(0,)]


def test_erased_state_is_not_repeated_as_a_tombstone(products):
    products.drain()
    products.sql("""insert into ferryman.doubt (lane, position, key, delay, due_at)
        select lane, 0, key, '10 s', now() from ferryman.outgoing where key = '1';
        update ferryman.lane set doubt_due_at = now() where stage = 'publish'""")
    let_time_pass(products)
    assert prices(products, "1") == [10, 10]
    erase(MessageFilter("outgoing", key="1"), by="test")
    let_time_pass(products)
    assert len(products.sent()) == 3


def put_in_doubt(shop, **options):
    """Send key 1 with the price 10, and record an earlier send of it that was never answered."""
    shop.sql("create table product (id int primary key, price int)")
    shop.configure(Producer("products", source=Table("product"), lanes=1, **options))
    shop.sql("insert into product values (1, 10)")
    shop.drain()
    shop.sql("""insert into ferryman.doubt (lane, position, key, delay, due_at)
        select lane, 0, key, '10 s', now() + '1 h' from ferryman.outgoing;
        update ferryman.lane set doubt_due_at = now() + '1 h' where stage = 'publish'""")
    return shop


@pytest.fixture
def in_doubt(shop):
    return put_in_doubt(shop)


def set_price(shop, price):
    shop.sql("update product set price = %s where id = 1", price)
    shop.drain()


def put_off_next_send(shop, *, arrives):
    """Have the next send, of one message, time out."""
    send = shop.broker.send

    def unanswered(envelopes, may_go_on):
        shop.broker.send = send
        if arrives:
            send(envelopes, may_go_on)
        return Report([-1], [-1], unsent={0}, deferred={0: Deferral("no answer in time", 3600)})

    shop.broker.send = unanswered


def runs_of_prices(shop):
    return [price for price, _ in groupby(prices(shop, "1"))]


@pytest.mark.parametrize("others", [3, 200], ids=["rows", "a stored batch"])
def test_repeat_does_not_follow_a_newer_state_whose_send_could_not_be_recorded(in_doubt, others):
    shop, send = in_doubt, in_doubt.broker.send
    upsert = "insert into product select generate_series(%s, %s), 20 on conflict (id) do update set price = 20"
    for first, last in [(-3 * others, -1), (1, others)]:
        shop.sql(upsert, first, last)
        shop.drain("serialize")

    def losing_the_connection(envelopes, may_go_on):
        shop.broker.send = send
        make_repeats_due(shop)
        shop.sql("select pg_terminate_backend(%s, 5000)", database.connection().get_backend_pid())
        return send(envelopes, may_go_on)

    shop.broker.send = losing_the_connection
    shop.drain_until(lambda: not shop.sql("select 1 from ferryman.queued"))
    assert runs_of_prices(shop) == [10, 20]


def test_repeat_does_not_follow_a_newer_state_that_timed_out_and_was_put_off(in_doubt):
    shop = in_doubt
    put_off_next_send(shop, arrives=True)
    set_price(shop, 20)
    let_time_pass(shop)
    assert prices(shop, "1") == [10, 20]
    shop.sql("update ferryman.parked set due_at = now()")
    shop.drain()
    assert prices(shop, "1") == [10, 20, 20]


def test_repeat_does_not_follow_a_newer_state_that_arrived_and_then_failed(in_doubt):
    shop = in_doubt
    put_off_next_send(shop, arrives=True)
    set_price(shop, 20)
    shop.broker.refuse = lambda envelope: "refused" if b"20" in envelope.body else None
    shop.sql("update ferryman.parked set due_at = now()")
    shop.drain_until(lambda: shop.sql("select 1 from ferryman.outgoing where attempts = 3"))
    let_time_pass(shop)
    assert prices(shop, "1") == [10, 20]


def twice_from_20(change):
    return [json.dumps(change.data)] * (2 if change.data["price"] >= 20 else 1)


@pytest.mark.parametrize("others", [0, 200], ids=["rows", "a stored batch"])
@pytest.mark.parametrize("keep_now", ["latest", "all"])
def test_repeat_does_not_follow_a_newer_state_that_is_made_of_several_messages(shop, others, keep_now):
    put_in_doubt(shop, serializer=twice_from_20)
    shop.configure(replace(shop.settings.producer("products"), keep=keep_now))
    shop.sql("insert into product select generate_series(2, %s), 10", others)
    set_price(shop, 20)
    let_time_pass(shop)
    assert prices(shop, "1") == [10, 20, 20]


def test_repeat_waits_for_a_newer_state_that_is_parked_and_goes_out_once_that_is_discarded(in_doubt):
    shop = in_doubt
    set_price(shop, 20)
    put_off_next_send(shop, arrives=False)
    set_price(shop, 30)
    let_time_pass(shop)
    assert shop.statuses() == ["sent", "sent", "ready"]
    discard(MessageFilter("outgoing", statuses=("ready",)), by="test")
    let_time_pass(shop)
    assert prices(shop, "1") == [10, 20, 20]


def test_repeat_does_not_follow_a_failed_newer_state_that_an_operator_has_read_again(in_doubt):
    shop = in_doubt
    put_off_next_send(shop, arrives=True)
    set_price(shop, 20)
    shop.broker.refuse = lambda envelope: "refused"
    shop.sql("update ferryman.parked set due_at = now()")
    shop.drain_until(lambda: shop.sql("select 1 from ferryman.outgoing where attempts = 3"))
    shop.broker.refuse = lambda envelope: None
    requeue(MessageFilter("outgoing", statuses=("send_failed",)), by="test")
    make_repeats_due(shop)
    shop.drain("publish")
    shop.drain()
    assert prices(shop, "1") == [10, 20, 20]


def test_requeued_state_does_not_follow_a_newer_one_whose_repeat_was_superseded(shop):
    def enqueue(price):
        shop.sql("select ferryman.enqueue('prices', '1', body => %s)", json.dumps({"price": price}))

    shop.configure(Producer("prices", keep="latest", lanes=1))
    for price in (10, 20):
        enqueue(price)
        shop.drain()
    shop.sql("""insert into ferryman.doubt (lane, position, key, delay, due_at)
        select min(lane), 0, '1', '10 s', now() from ferryman.outgoing;
        update ferryman.lane set doubt_due_at = now() where stage = 'publish'""")
    enqueue(30)
    put_off_next_send(shop, arrives=False)
    shop.drain()
    discard(MessageFilter("outgoing", statuses=("ready",)), by="test")
    requeue(MessageFilter("outgoing", statuses=("sent",)), by="test")
    shop.drain()
    assert prices(shop, "1") == [10, 20]


def test_older_state_is_not_repeated_after_the_newest_ones_repeat_was_refused_and_discarded(in_doubt):
    shop = in_doubt
    set_price(shop, 20)
    shop.broker.refuse = lambda envelope: "refused"
    make_repeats_due(shop)
    shop.drain_until(lambda: shop.sql("select 1 from ferryman.outgoing where attempts = 3"))
    shop.broker.refuse = lambda envelope: None
    discard(MessageFilter("outgoing", statuses=("send_failed",)), by="test")
    let_time_pass(shop)
    assert runs_of_prices(shop) == [10, 20]


def test_older_state_is_not_repeated_while_an_operator_has_the_newest_one_read_again(in_doubt):
    shop = in_doubt
    set_price(shop, 20)
    ((newest,),) = shop.sql("select max(id) from ferryman.outgoing")
    requeue(MessageFilter("outgoing", ids=(newest,)), by="test")
    make_repeats_due(shop)
    shop.drain("publish")
    shop.drain()
    assert prices(shop, "1") == [10, 20, 20]
    let_time_pass(shop)
    assert prices(shop, "1") == [10, 20, 20, 20]


def test_repeat_does_not_follow_a_newer_state_that_comes_back_into_the_queue_behind_it(in_doubt, monkeypatch):
    shop, send = in_doubt, in_doubt.broker.send
    shop.sql("update ferryman.doubt set key = '2'; insert into product values (2, 10)")
    shop.drain()
    shop.sql("insert into ferryman.doubt select lane, -1, '1', topic, raw_key, delay, due_at from ferryman.doubt")
    put_off_next_send(shop, arrives=True)
    shop.sql("update product set price = 20 where id = 2")
    shop.drain()

    def making_the_newer_state_due(envelopes, may_go_on):
        shop.broker.send = send
        shop.sql("update ferryman.parked set due_at = now()")
        return send(envelopes, may_go_on)

    monkeypatch.setattr(throttling, "batch_rows", lambda broker: 1)
    shop.broker.send = making_the_newer_state_due
    let_time_pass(shop)
    assert prices(shop, "2") == [10, 20, 20]


def test_repeat_is_not_lost_to_a_later_state_that_is_skipped_as_unchanged(shop):
    put_in_doubt(shop, skip_unchanged=True)
    for price in (20, 10):
        shop.sql("update product set price = %s", price)
    shop.drain("serialize")
    let_time_pass(shop)
    assert prices(shop, "1") == [10, 10]
