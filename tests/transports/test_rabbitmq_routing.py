"""Messages that several queues want: replies beside a catch-all queue, and a full queue beside healthy ones."""

import pika
import pytest

from ferryman.transports.protocol import Topology
from ferryman.transports.rabbitmq import RabbitMQ, backoff
from tests.transports.traffic import MAX_BODY, deliver, envelope, numbered, send, unique
from tests.waiting import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Bus:
    """An exchange, a sender to it, and another program's queues."""

    def __init__(self, url, channel):
        self.exchange, self.channel = unique("data"), channel
        self.broker = RabbitMQ(url, self.exchange)
        self.broker.declare(Topology((), ()))
        self.sender = self.broker.sender("shop", MAX_BODY)

    def queue(self, mask=None, length=None):
        limit = {"x-max-length": length, "x-overflow": "reject-publish"} if length else None
        name = self.channel.queue_declare(unique("queue"), exclusive=True, arguments=limit).method.queue
        if mask:
            self.channel.queue_bind(name, self.exchange, mask)
        return name

    def drain(self, queue):
        gets = iter(lambda: self.channel.basic_get(queue, auto_ack=True)[2], None)
        return list(gets)


@pytest.fixture
def bus(rabbitmq, opened):
    with pika.BlockingConnection(pika.URLParameters(rabbitmq.url)) as connection:
        bus = Bus(rabbitmq.url, connection.channel())
        opened(bus.sender)
        yield bus


def test_reply_reaches_its_queue_beside_one_that_is_bound_to_everything(bus):
    audit, replies = bus.queue("#"), bus.queue()
    deliver(bus.sender, [envelope(replies, b"1", correlation_id="a"), envelope("no.queue", b"2", correlation_id="b")])
    assert (bus.drain(replies), bus.drain(audit)) == ([b"1"], [b"1", b"2"])


def test_message_to_its_producers_topic_is_not_taken_for_a_reply(bus):
    orders = bus.queue()
    bus.channel.queue_bind(orders, bus.exchange, orders)
    deliver(bus.sender, [envelope(orders, correlation_id="a", default_topic=True)])
    assert bus.drain(orders) == [b"body"]


def test_reply_that_nothing_takes_is_refused(bus):
    report = send(bus.sender, [envelope("gone", correlation_id="a")])
    assert "no queue has that name" in report.refused[0]


def test_reply_waits_for_its_full_queue(bus):
    audit, replies = bus.queue("#"), bus.queue(length=1)
    report = send(bus.sender, numbered(replies, 2, correlation_id="a"))
    assert (report.refused, report.unsent, bus.drain(audit)) == ({}, {1}, [b"0"])


def test_reply_without_the_right_to_its_queue_is_refused_and_not_swallowed(rabbitmq, bus, opened):
    user = unique("user")
    rabbitmq.ctl(
        "eval",
        f'U = <<"{user}">>, rabbit_auth_backend_internal:add_user(U, <<"secret">>, U),'
        'rabbit_auth_backend_internal:set_permissions(U, <<"/">>, <<"">>, <<"^data">>, <<"">>, U).',
    )
    broker = RabbitMQ(rabbitmq.url.replace("guest:guest", f"{user}:secret"), bus.exchange)
    audit, replies = bus.queue("#"), bus.queue()
    batch = [envelope(replies, b"1", correlation_id="a"), envelope("routing.key", b"2", correlation_id="b")]
    report = send(opened(broker.sender("shop", MAX_BODY)), batch)
    assert (list(report.refused), report.unsent, bus.drain(audit)) == ([0], set(), [b"2"])
    assert "may not publish" in report.refused[0]


def test_full_queue_gives_a_healthy_one_few_copies_and_holds_no_other_routing_key(monkeypatch, bus):
    monkeypatch.setattr(backoff, "FIRST_DELAY_SECONDS", 0.2)
    healthy, full, other = bus.queue("a"), bus.queue("a", length=60), bus.queue("b")
    waiting = numbered("a", 100)

    def retry():
        report = send(bus.sender, [*waiting, envelope("b")])
        assert not report.refused and len(waiting) not in report.unsent
        assert bool(report.unsent) == ("is full" in (report.outage or ""))
        waiting[:] = [waiting[index] for index in sorted(report.unsent)]
        return not waiting

    assert not any(retry() for _ in range(30))
    assert len(bus.drain(other)) == 30
    assert len(bus.drain(healthy)) <= 106
    taken = bus.drain(full)
    wait_until(retry)
    assert list(map(int, taken + bus.drain(full))) == list(range(100))
    assert len(bus.drain(healthy)) == 40
