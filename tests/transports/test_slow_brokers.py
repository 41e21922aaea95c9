"""A slow broker gets each message once, and a dead one is still an outage.

The limit of silence is shortened, so that a few seconds of slowness are well beyond it.
"""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ferryman.dev.process import run
from ferryman.transports import progress
from ferryman.transports.kafka import Kafka
from ferryman.transports.protocol import Topology
from ferryman.transports.rabbitmq import RabbitMQ
from tests.transports.traffic import MAX_BODY, bodies, deliver, envelope, subscription, take, unique
from tests.waiting import wait_until
from tools import servers


@pytest.fixture(autouse=True)
def short_silence(monkeypatch):
    monkeypatch.setattr(progress, "SILENCE_SECONDS", 1.5)
    monkeypatch.setattr(progress, "PROBE_INTERVAL_SECONDS", 0.2)


@pytest.fixture(scope="module")
def own_kafka():
    # A short window for quotas, so that the broker tolerates only a short burst.
    with servers.ApacheKafka({"quota.window.num": 2}, advertised_port=servers.free_port()) as server:
        yield server


@pytest.fixture(params=["kafka", "rabbitmq"])
def proxied(request, opened):
    """A proxy, a broker behind it, a topic, and a subscription to that topic."""
    topic = unique()
    inbox = subscription(topic)
    if request.param == "kafka":
        server = request.getfixturevalue("own_kafka")
        server.create_topic(topic, 1)
        with server.proxy() as proxy:
            yield proxy, Kafka(proxy.url), topic, inbox
    else:
        server = request.getfixturevalue("rabbitmq")
        with servers.Proxy(server.port) as proxy:
            broker = RabbitMQ(proxy.reroute(server.url), unique(), heartbeat=0)
            broker.declare(Topology((), (inbox,)))
            yield proxy, broker, topic, inbox


def test_large_body_crosses_a_slow_link_once(proxied, opened):
    proxy, broker, topic, inbox = proxied
    sender, body = opened(broker.sender("shop", MAX_BODY)), random.Random(1).randbytes(200_000)
    proxy.throttle(64_000)
    deliver(sender, [envelope(topic, body)])
    proxy.throttle(None)
    deliver(sender, [envelope(topic, b"end")])
    assert bodies(take(opened(broker.reader(inbox)), 2)) == [body, b"end"]


def test_link_that_dies_during_a_slow_send_is_an_outage(proxied, opened):
    proxy, broker, topic, _ = proxied
    sender, waits = opened(broker.sender("shop", MAX_BODY)), []
    proxy.throttle(20_000)
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(sender.send, [envelope(topic, bytes(900_000))], lambda: not waits.append(1))
        wait_until(lambda: len(waits) > 8)
        proxy.blackhole()
        report = sending.result(12)
    assert (report.refused, report.unsent) == ({}, {0})
    assert "has not answered" in report.outage


def test_broker_that_answers_and_confirms_nothing_is_given_up(monkeypatch):
    monkeypatch.setattr(progress, "STALL_SECONDS", 1.6)
    watch = progress.ProgressWatch(lambda: None, 0, 60)
    assert "confirmed nothing" in wait_until(watch.reason_to_give_up)


def test_client_quota_causes_no_outage_and_no_repeat(own_kafka, opened):
    topic, other = own_kafka.create_topic(unique(), 1), own_kafka.create_topic(unique(), 1)
    quota = ["--alter", "--add-config", "producer_byte_rate=65536", "--entity-type", "clients", "--entity-name", "slow"]
    run(own_kafka.tool("org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", own_kafka.url, *quota))
    throttles = []
    broker = Kafka(own_kafka.url, client_id="slow", throttle_cb=throttles.append)
    sender = opened(broker.sender("shop", MAX_BODY))
    batch = [envelope(topic, bytes(1000)) for _ in range(250)]
    assert deliver(sender, batch).offsets == list(range(250))
    assert max(event.throttle_time for event in throttles) > progress.SILENCE_SECONDS
    assert deliver(sender, batch).offsets == list(range(250, 500))
    assert deliver(sender, [envelope(other)]).offsets == [0]
    assert opened(Kafka(own_kafka.url).log(topic)).bounds() == {0: (0, 500)}


def test_rabbitmq_reader_outlasts_a_frame_that_takes_longer_than_the_heartbeat(rabbitmq, opened):
    exchange, inbox, body = unique(), subscription("#"), random.Random(2).randbytes(120_000)
    direct = RabbitMQ(rabbitmq.url, exchange)
    direct.declare(Topology((), (inbox,)))
    with servers.Proxy(rabbitmq.port) as proxy:
        reader = opened(RabbitMQ(proxy.reroute(rabbitmq.url), exchange, heartbeat=1).reader(inbox))
        proxy.throttle(9_500)
        deliver(opened(direct.sender("shop", MAX_BODY)), [envelope("a", body)])
        assert bodies(take(reader, 1)) == [body]
