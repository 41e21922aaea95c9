import ssl

import pika
import pytest

from ferryman.dev.ports import is_listening
from tests.waiting import wait_until
from tools.servers import RabbitMQServer


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_confirmed_message_survives_a_crash_and_no_listener_survives_the_exit():
    with RabbitMQServer(tls=True) as server:
        url = RabbitMQServer.attach(server.directory).create_vhost('склад/"1"')
        with pika.BlockingConnection(pika.URLParameters(url)) as connection:
            channel = connection.channel()
            channel.queue_declare("orders", durable=True, arguments={"x-queue-type": "quorum"})
            [names] = server.directory.glob("data/*/quorum/*/names.dets")
            wait_until(lambda: b"orders" in names.read_bytes())  # a crash before this loses the new queue
            channel.confirm_delivery()
            channel.basic_publish("", "orders", b"kept", pika.BasicProperties(delivery_mode=2))

        server.kill()
        server.start()

        secure = pika.URLParameters(server.vhost_url('склад/"1"', tls=True))
        secure.ssl_options = pika.SSLOptions(ssl.create_default_context(cadata=server.certificates.ca), "127.0.0.1")
        with pika.BlockingConnection(secure) as connection:
            _, _, body = next(connection.channel().consume("orders", auto_ack=True, inactivity_timeout=30))
            assert body == b"kept"
        ports = [server.port, server.tls_port, server._mapper_port, server._distribution_port]
        assert all(map(is_listening, ports))
    assert not any(map(is_listening, ports))
