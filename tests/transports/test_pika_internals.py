"""pika's private names, which a new release of pika may change without notice."""

import re
from pathlib import Path

import pika
import pytest
from pika import frame, spec

from ferryman.transports.rabbitmq import RabbitMQ, pika_internals
from ferryman.transports.rabbitmq.connection import AmqpConnection
from tests.transports.traffic import unique
from tests.waiting import wait_until
from tools import servers


@pytest.fixture
def proxy(rabbitmq):
    with servers.Proxy(rabbitmq.port) as proxy:
        yield proxy


@pytest.fixture
def connection(rabbitmq, proxy):
    with AmqpConnection(RabbitMQ(proxy.reroute(rabbitmq.url), heartbeat=0)._endpoint()) as connection:
        connection.open_channel()
        yield connection


def in_its_thread(connection, action):
    results = []
    connection.post(lambda: results.append(action()))
    connection.expect(lambda: results)
    return results[0]


def test_part_of_a_frame_counts_as_received(connection):
    client = connection.channel.connection
    assert hasattr(pika.SelectConnection, "_on_data_available")
    before, heartbeat = client.bytes_received, frame.Heartbeat().marshal()
    for part, total in ((heartbeat[:3], 3), (heartbeat[3:], 8)):
        in_its_thread(connection, lambda part=part: client._proto_data_received(part))
        assert client.bytes_received == before + total


def test_unsent_bytes_are_counted_and_abort_drops_them(connection, proxy):
    client = connection.channel.connection
    wait_until(lambda: in_its_thread(connection, client.unsent_bytes) == 0)
    proxy.blackhole()
    connection.post(lambda: connection.channel.basic_publish("", unique(), bytes(20 << 20)))
    assert in_its_thread(connection, client.unsent_bytes) > 1 << 20
    connection.post(client.abort)
    wait_until(lambda: client.is_closed, 3)
    assert client.unsent_bytes() == 0


def test_forgotten_consumers_are_not_cancelled(connection):
    queue = connection.ask("queue_declare", "", exclusive=True).queue
    connection.ask("basic_consume", queue, print)
    assert connection.channel.consumer_tags
    in_its_thread(connection, lambda: pika_internals.forget_consumers(connection.channel))
    assert not connection.channel.consumer_tags


def test_each_delivery_is_announced_with_its_decoding_error(connection):
    seen = []
    assert frame.Header(1, 0, spec.BasicProperties()).decode_error is None
    queue = connection.ask("queue_declare", "", exclusive=True).queue
    connection.post(lambda: pika_internals.deliver_undecodable(connection.channel, seen.append))
    connection.ask("basic_consume", queue, lambda *delivery: seen.append(delivery[3]))
    connection.post(lambda: connection.channel.basic_publish("", queue, b"body"))
    wait_until(lambda: seen == [None, b"body"], 5)


def test_no_other_module_touches_a_private_name():
    own = Path(pika_internals.__file__)
    others = [path for path in own.parent.glob("*.py") if path != own]
    assert [use for path in others for use in re.findall(r"[\w)\]](?<!\bself)\._[a-z]\w*", path.read_text())] == []
