import json
import random
import subprocess
import threading
import time
from datetime import UTC, datetime
from decimal import Decimal

import pika
import pytest

from ferryman.errors import FerrymanError, Outage
from ferryman.transports.protocol import Topology
from ferryman.transports.rabbitmq import RabbitMQ, backlog
from tests.transports.traffic import (
    MAX_BODY,
    bodies,
    confirmed,
    deliver,
    envelope,
    numbered,
    send,
    subscription,
    take,
    unique,
)
from tests.waiting import wait_until
from tools import servers

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def exchange():
    return unique("data")


@pytest.fixture
def broker(rabbitmq, exchange):
    return RabbitMQ(rabbitmq.url, exchange)


@pytest.fixture
def inbox(broker, foreign):
    inbox = subscription("dv.*")
    broker.declare(Topology((), (inbox,)))
    yield inbox
    foreign.queue_delete(inbox.group)


@pytest.fixture
def sender(broker, opened):
    return opened(broker.sender("shop", MAX_BODY))


@pytest.fixture
def reader(broker, inbox, opened):
    return opened(broker.reader(inbox))


@pytest.fixture
def foreign(rabbitmq):
    """A channel of another program."""
    with pika.BlockingConnection(pika.URLParameters(rabbitmq.url)) as connection:
        yield connection.channel()


def test_properties_survive_the_trip(sender, reader):
    own = [("b", None), ("b", b""), ("a", b"\xff\0"), ("CC", b"text"), ("b", b"last")]
    forged = [("ferryman-key", b"forged"), ("ferryman-deleted", b"1"), ("ce_fmstate", b"1")]
    state = envelope("dv.a", id="7", sequence=42, state=True, reply_to="back", correlation_id="c", headers=own)
    state.producer = "things"
    deliver(sender, [state, envelope("dv.b", key=None, content_type=None, headers=[*forged, ("plain", None)])])
    state, event = take(reader, 2)
    assert (state.topic, state.key, state.body) == ("dv.a", b"key", b"body")
    assert (state.message_id, state.source, state.type, state.state_sequence) == ("7", "shop", "Thing", 42)
    assert (state.content_type, state.reply_to, state.correlation_id) == ("application/json", "back", "c")
    assert state.timestamp == datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC).timestamp()
    assert state.headers[-5:] == own
    assert (state.state_of, event.state_of) == ("things", None)
    assert (event.key, event.state_sequence, event.content_type) == (None, None, None)
    assert dict(event.headers) == {"ce_sequence": b"00000000000000000001", "plain": None}


def test_none_and_empty_stay_apart(sender, reader):
    pairs = [(None, None), (b"", b""), (b"null", b"\0\xff"), (None, b"k" * 1000)]
    deliver(sender, [envelope("dv.a", body, key) for body, key in pairs])
    assert [(record.body, record.key) for record in take(reader, 4)] == pairs


def test_unroutable_message_is_refused_until_a_queue_is_bound(broker, inbox, sender, reader, foreign, exchange):
    lost = envelope("nobody.home", b"lost")
    report = send(sender, [envelope("dv.a", b"a"), lost, envelope("dv.a", b"b")])
    assert (list(report.refused), report.unsent, report.outage) == ([1], set(), None)
    assert '"nobody.home"' in report.refused[1]
    foreign.queue_bind(inbox.group, exchange, "nobody.#")
    deliver(sender, [lost])
    assert bodies(take(reader, 3)) == [b"a", b"b", b"lost"]


def test_nothing_passes_a_refused_message_of_its_key(sender, reader):
    batch = numbered("dv.a", 6, ordering_key="a") + numbered("dv.b", 6, ordering_key="b")
    batch[2].topic = "nowhere"
    report = send(sender, batch)
    assert (list(report.refused), report.unsent) == ([2], {3, 4, 5})
    records = take(reader, 8)
    assert [int(r.body) for r in records if r.topic == "dv.a"] == [0, 1]
    assert [int(r.body) for r in records if r.topic == "dv.b"] == list(range(6))


@pytest.mark.parametrize(
    "field", [{"type": "я" * 128}, {"reply_to": "r" * 256}, {"headers": [("h" * 256, b"")]}, {"key": b"k" * 200_000}]
)
def test_what_amqp_has_no_room_for_is_refused_alone(sender, reader, field):
    report = send(
        sender, [envelope("dv.a", b"a"), envelope("dv.a", **field), envelope("dv." + "x" * 253), envelope("dv.a", b"b")]
    )
    assert (list(report.refused), report.unsent) == ([1, 2], set())
    assert all("limit is" in cause for cause in report.refused.values())
    assert bodies(take(reader, 2)) == [b"a", b"b"]


def test_missing_exchange_is_a_refusal_that_names_the_fix(broker, sender, exchange):
    report = send(sender, numbered("dv.a", 300))
    assert len(report.refused) == 300 and report.outage is None
    assert f'exchange "{exchange}" does not exist' in report.refused[0]
    broker.declare(Topology((), ()))
    assert "unroutable" in send(sender, [envelope("dv.a")]).refused[0]


def test_full_queue_costs_no_attempt(rabbitmq, exchange, opened):
    limits = {"x-max-length": 1, "x-overflow": "reject-publish"}
    broker = RabbitMQ(rabbitmq.url, exchange, queue_type="classic", queue_arguments=limits)
    broker.declare(Topology((), (subscription("#"),)))
    report = send(opened(broker.sender("shop", MAX_BODY)), numbered("a", 3, ordering_key="a"))
    assert (report.refused, report.unsent) == ({}, {1, 2})
    assert "full" in report.outage


def test_nothing_leaves_once_the_lease_is_over(broker, inbox, sender):
    answers = iter([True] * 4)
    report = sender.send(numbered("dv.a", 1000), lambda: next(answers, False))
    assert 0 < len(report.unsent) < 1000 and report.outage is None
    wait_until(lambda: broker.lag(inbox) == 1000 - len(report.unsent))


def test_threads_share_a_sender(sender, reader):
    reports = []
    threads = [
        threading.Thread(target=lambda n=n: reports.append(send(sender, numbered(f"dv.{n}", 300)))) for n in range(3)
    ]
    for thread in threads:
        thread.start()
    records = take(reader, 900)
    for thread in threads:
        thread.join()
    assert [confirmed(report) for report in reports] == [True] * 3
    assert all([int(r.body) for r in records if r.topic == f"dv.{n}"] == list(range(300)) for n in range(3))


@pytest.mark.parametrize("name", ["", "replies"])
def test_reply_reaches_a_queue_named_in_reply_to(inbox, sender, foreign, name):
    queue = foreign.queue_declare(name and unique(name), exclusive=True).method.queue
    if name:
        assert "unroutable" in send(sender, [envelope(queue)]).refused[0]
    deliver(sender, [envelope(queue, b"answer", correlation_id="q1")])
    _, properties, body = foreign.basic_get(queue, auto_ack=True)
    assert (body, properties.correlation_id, properties.delivery_mode) == (b"answer", "q1", 2)


def test_direct_reply_to_is_answered(exchange, sender, reader, foreign):
    answers = []
    foreign.basic_consume("amq.rabbitmq.reply-to", lambda *delivery: answers.append(delivery[3]), auto_ack=True)
    foreign.basic_publish(exchange, "dv.ask", b"?", pika.BasicProperties(reply_to="amq.rabbitmq.reply-to"))
    deliver(sender, [envelope(take(reader, 1)[0].reply_to, b"!")])
    assert wait_until(lambda: foreign.connection.process_data_events(0.05) or answers) == [b"!"]


def test_second_reader_stands_by_and_takes_over_in_order(broker, inbox, sender, reader, opened):
    second = opened(broker.reader(inbox))
    deliver(sender, numbered("dv.a", 10))
    take(reader, 4)
    reader.acknowledge()
    take(reader, 3)
    assert second.read(10, 1000, 0.1) == []
    reader.close()
    assert list(map(int, bodies(take(second, 6)))) == [4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("queue_type", ["quorum", "classic"])
def test_leaving_reader_returns_its_messages_before_the_next_gets_later_ones(rabbitmq, exchange, opened, queue_type):
    broker, inbox = RabbitMQ(rabbitmq.url, exchange, queue_type=queue_type, prefetch=50), subscription("dv.*")
    reader = opened(broker.reader(inbox))
    deliver(opened(broker.sender("shop", MAX_BODY)), numbered("dv.a", 200))
    take(reader, 50)
    for _ in range(5):
        leaving, reader = reader, opened(broker.reader(inbox))
        leaving.close()
        assert list(map(int, bodies(take(reader, 50)))) == list(range(50))


def test_bodies_beyond_the_memory_limit_come_back_whole(monkeypatch, sender, reader):
    monkeypatch.setattr(backlog, "MEMORY_BYTES", 1000)
    sent = [random.Random(n).randbytes(700) for n in range(30)]
    deliver(sender, [envelope("dv.a", body) for body in sent])
    reader.hold(0.2)
    first = wait_until(lambda: reader.read(100, 1500, 1))
    assert len(first) <= 2
    assert bodies(first + take(reader, 30 - len(first))) == sent


def test_foreign_message_with_odd_headers_is_read(exchange, reader, foreign):
    headers = {
        "n": 7, "yes": True, "price": Decimal("1.10"), "at": datetime(2026, 1, 2, tzinfo=UTC), "none": None,
        "tree": {"list": [1, b"\xff", {"x": 1.5}]}, b"\xff\0": "odd name", "ferryman-headers": b"\xc1", "ce_fmstate": 1,
    }  # fmt: skip
    foreign.basic_publish(exchange, "dv.a", b"")
    foreign.basic_publish(exchange, "dv.\0", b"x", pika.BasicProperties(headers=headers, type=b"\xff", timestamp=2**63))
    bare, odd = take(reader, 2)
    assert (bare.body, bare.key, bare.message_id, bare.timestamp, bare.headers) == (b"", None, None, None, ())
    assert (odd.topic, odd.type, odd.timestamp, odd.state_sequence, odd.fault) == (
        "dv.\\x00",
        "\\xff",
        None,
        None,
        None,
    )
    found = dict(odd.headers)
    assert json.loads(found.pop("tree")) == {"list": [1, "\\xff", {"x": 1.5}]}
    assert found == {
        "n": b"7", "yes": b"true", "price": b"1.10", "at": b"2026-01-02T00:00:00+00:00", "none": None,
        "\\xff\\x00": b"odd name", "ferryman-headers": b"\xc1", "ce_fmstate": b"1",
    }  # fmt: skip


def test_message_whose_headers_nest_too_deeply_is_kept(monkeypatch, broker, exchange, inbox, foreign, opened):
    tree = {}
    for _ in range(40):
        tree = {"in": tree}
    with monkeypatch.context() as patch:
        patch.setattr(pika.data, "_MAX_FIELD_NESTING_DEPTH", 100)
        foreign.basic_publish(exchange, "dv.a", b"deep", pika.BasicProperties(headers=tree))
    foreign.basic_publish(exchange, "dv.a", b"next")
    deep, following = take(opened(broker.reader(inbox)), 2)
    assert (deep.body, following.fault) == (b"deep", None) and "nest" in deep.fault


def test_amqp_tools_and_ferryman_read_each_other(rabbitmq, broker, exchange, inbox, sender, opened):
    def tool(name, *words):
        return subprocess.run([name, "--url", rabbitmq.url, *words], check=True, capture_output=True, timeout=30).stdout

    deliver(sender, [envelope("dv.a", b"out", b"\xff", headers=[("z", None), ("a", b"\xff")])])
    assert tool("amqp-consume", "-q", inbox.group, "-c", "1", "cat") == b"out"
    tool("amqp-publish", "-e", exchange, "-r", "dv.b", "-b", "in", "-C", "text/plain", "-t", "back", "-H", "tenant: a")
    [record] = take(opened(broker.reader(inbox)), 1)
    assert (record.topic, record.body, record.content_type, record.reply_to) == ("dv.b", b"in", "text/plain", "back")
    assert dict(record.headers)["tenant"] == b"a"


def test_heartbeats_keep_idle_connections(rabbitmq, exchange, inbox, opened):
    broker = RabbitMQ(rabbitmq.url, exchange, heartbeat=1)
    sender, reader = opened(broker.sender("shop", MAX_BODY)), opened(broker.reader(inbox))
    deliver(sender, [envelope("dv.a", b"first")])
    take(reader, 1)
    time.sleep(4)  # the broker hangs up after two missed heartbeats
    reader.acknowledge()
    deliver(sender, [envelope("dv.a", b"second")])
    assert bodies(take(reader, 1)) == [b"second"]


def test_lost_connection_is_an_outage_and_mends_itself(rabbitmq, exchange, inbox, opened):
    with servers.Proxy(rabbitmq.port) as proxy:
        broker = RabbitMQ(proxy.reroute(rabbitmq.url), exchange)
        sender, reader = opened(broker.sender("shop", MAX_BODY)), opened(broker.reader(inbox))
        deliver(sender, [envelope("dv.a", b"0")])
        take(reader, 1)
        proxy.blackhole()
        silent = send(sender, numbered("dv.a", 3, ordering_key="a"))
        proxy.cut()
        refused = send(sender, numbered("dv.a", 3, ordering_key="a"))
        for report in (silent, refused):
            assert (report.refused, report.unsent) == ({}, {0, 1, 2})
            assert "guest:***@" in report.outage
        with pytest.raises(Outage):
            take(reader, 1)
        proxy.mend()
        deliver(sender, [envelope("dv.a", b"1")])
        assert bodies(take(opened(broker.reader(inbox)), 2)) == [b"0", b"1"]


def test_deleted_queue_is_declared_again(broker, inbox, sender, reader, foreign, opened):
    foreign.queue_delete(inbox.group)
    with pytest.raises(Outage, match="deleted"):
        take(reader, 1)
    reader = opened(broker.reader(inbox))
    deliver(sender, [envelope("dv.a")])
    take(reader, 1)


def test_refused_login_is_an_outage_that_shows_no_password(rabbitmq, opened):
    broker = RabbitMQ(rabbitmq.url.replace(":guest@", ":hunter2@"))
    outage = send(opened(broker.sender("shop", MAX_BODY)), [envelope("a")]).outage
    [finding] = broker.check("bus", Topology((), ()))
    assert all("refused the login" in text and "hunter2" not in text for text in (outage, str(finding)))


def test_queue_binds_to_several_exchanges(rabbitmq, exchange, sender, opened):
    other = RabbitMQ(rabbitmq.url, unique("other"), queue_type="classic")
    inbox = subscription("#", queue=unique("queue"), exchanges=(exchange, other.describe()["exchange"]))
    assert len(other.declare(Topology((), (inbox,)))) == 5
    deliver(sender, [envelope("a", b"1")])
    deliver(opened(other.sender("shop", MAX_BODY)), [envelope("b", b"2")])
    assert bodies(take(opened(other.reader(inbox)), 2)) == [b"1", b"2"]


def test_check_names_what_is_missing_and_what_clashes(rabbitmq, broker, exchange, foreign):
    inbox = subscription("#")
    topology = Topology((), (inbox,))
    undeclaring = RabbitMQ(rabbitmq.url, exchange, declare=False)
    assert undeclaring.declare(topology) == []
    with pytest.raises(Outage, match="no queue"):
        undeclaring.reader(inbox)
    for _ in range(2):
        assert ["does not exist" in finding.cause for finding in broker.check("bus", topology)] == [True, True]
    foreign.exchange_declare(exchange, "fanout", durable=True)
    foreign.queue_declare(inbox.group, durable=True)
    of_exchange, of_queue = broker.check("bus", topology)
    assert (of_exchange.location, of_queue.location) == ('broker "bus"', 'consumer "inbox"')
    assert "fanout" in of_exchange.cause and "clashes" in of_queue.cause
    with pytest.raises(FerrymanError, match="fanout"):
        broker.declare(topology)
    assert undeclaring.check("bus", topology) == []
    foreign.exchange_delete(exchange)
    foreign.queue_delete(inbox.group)
    assert broker.declare(topology) == broker.declare(topology)
    assert broker.check("bus", topology) == []
    foreign.queue_delete(inbox.group)


def test_masks_match_as_the_broker_matches_them(broker, exchange, foreign):
    broker.declare(Topology((), ()))
    foreign.confirm_delivery()
    chance = random.Random(1)
    keys = ["", "a", "b", "a.b", "a.a", "b.a.b", "a.b.a.b", "a..b", "a.", "ab"]
    for mask in {".".join(chance.choices(["a", "b", "*", "#"], k=chance.randint(0, 4))) for _ in range(25)}:
        queue = foreign.queue_declare("", exclusive=True).method.queue
        foreign.queue_bind(queue, exchange, mask)
        foreign.queue_purge(queue)
        for key in keys:
            foreign.basic_publish(exchange, key, b"")
            routed = foreign.basic_get(queue, auto_ack=True)[0] is not None
            assert broker.delivers(key, subscription(mask)) == routed, (mask, key)
        foreign.queue_delete(queue)
    assert not broker.delivers("a", subscription("#", exchanges=("elsewhere",)))
