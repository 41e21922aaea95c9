"""What needs a RabbitMQ with settings of its own, or harms it."""

import pytest

from ferryman.transports.protocol import Topology
from ferryman.transports.rabbitmq import RabbitMQ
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


@pytest.fixture(scope="module")
def server():
    settings = {
        "max_message_size": 1_000_000,
        "ssl_options.verify": "verify_peer",
        "ssl_options.fail_if_no_peer_cert": True,
    }
    with servers.RabbitMQServer(settings, tls=True) as server:
        yield server


def connect(broker, opened):
    inbox = subscription("#")
    broker.declare(Topology((), (inbox,)))
    return opened(broker.sender("shop", MAX_BODY)), opened(broker.reader(inbox))


def test_tls_verifies_the_server_and_presents_a_certificate(server, opened):
    files = server.certificates.directory
    own = {"cert_file": files / "client.pem", "key_file": files / "client.key"}
    sender, reader = connect(RabbitMQ(server.secure_url, unique(), ca_file=files / "ca.pem", **own), opened)
    deliver(sender, numbered("a", 300))
    take(reader, 300)
    [untrusted] = RabbitMQ(server.secure_url, **own).check("bus", Topology((), ()))
    assert "certificate verify failed" in untrusted.cause


def test_oversized_message_is_refused_alone_and_repeats_no_neighbour(server, opened):
    sender, reader = connect(RabbitMQ(server.url, unique()), opened)
    report = send(sender, [envelope("a", b"a"), envelope("a", b"x" * 2_000_000), envelope("a", b"b")])
    assert (list(report.refused), report.unsent, report.outage) == ([1], set(), None)
    assert "2000000" in report.refused[1] and "1000000" in report.refused[1]
    deliver(sender, [envelope("a", b"end")])
    assert bodies(take(reader, 3)) == [b"a", b"b", b"end"]


def test_alarm_is_an_outage_and_keeps_the_order(server, opened):
    sender, reader = connect(RabbitMQ(server.url, unique()), opened)
    server.ctl("eval", "rabbit_alarm:set_alarm({{resource_limit, disk, node()}, []}).")
    try:
        for body in (b"old", b"never handed over"):
            report = send(sender, [envelope("a", body)])
            assert (report.refused, report.unsent) == ({}, {0})
            assert "blocking publishers" in report.outage
    finally:
        server.ctl("eval", "rabbit_alarm:clear_alarm({resource_limit, disk, node()}).")
    wait_until(lambda: confirmed(send(sender, [envelope("a", b"new")])))
    assert bodies(take(reader, 2)) == [b"old", b"new"]
