"""A send that was given up may still arrive, after a newer state."""

from itertools import groupby

import psycopg2
import pytest

from ferryman import Producer, Table, database
from ferryman.operations.erasure import erase
from ferryman.operations.messages import MessageFilter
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


@pytest.fixture
def in_doubt(shop):
    """Key 1 has gone out with the price 10, and an earlier send of it was never answered."""
    shop.sql("create table product (id int primary key, price int)")
    shop.configure(Producer("products", source=Table("product"), lanes=1))
    shop.sql("insert into product values (1, 10)")
    shop.drain()
    shop.sql("""insert into ferryman.doubt (lane, position, key, delay, due_at)
        select lane, 0, key, '10 s', now() + '1 h' from ferryman.outgoing;
        update ferryman.lane set doubt_due_at = now() + '1 h' where stage = 'publish'""")
    return shop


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
    assert [price for price, _ in groupby(prices(shop, "1"))] == [10, 20]


def test_repeat_does_not_follow_a_newer_state_that_timed_out_and_was_put_off(in_doubt):
    shop, send = in_doubt, in_doubt.broker.send
    shop.sql("update product set price = 20")

    def arriving_unanswered(envelopes, may_go_on):
        shop.broker.send = send
        send(envelopes, may_go_on)
        return Report([-1], [-1], unsent={0}, deferred={0: Deferral("no answer in time", 3600)})

    shop.broker.send = arriving_unanswered
    shop.drain()
    let_time_pass(shop)
    assert prices(shop, "1") == [10, 20]
    shop.sql("update ferryman.parked set due_at = now()")
    shop.drain()
    assert prices(shop, "1") == [10, 20, 20]
