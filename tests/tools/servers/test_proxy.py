import socket
import time

import pytest

from tools.servers import Proxy


@pytest.fixture
def target():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


@pytest.fixture
def proxy(target):
    with Proxy(target.getsockname()[1]) as proxy:
        yield proxy


def connect(proxy):
    return socket.create_connection(("127.0.0.1", proxy.port), timeout=30)


def accept(target):
    connection, _ = target.accept()
    connection.settimeout(30)
    return connection


def test_answer_follows_a_half_close(proxy, target):
    with connect(proxy) as client, accept(target) as server:
        client.sendall(b"question")
        client.shutdown(socket.SHUT_WR)
        assert server.makefile("rb").read() == b"question"
        server.sendall(b"answer")
        server.close()
        assert client.makefile("rb").read() == b"answer"


def test_cut_drops_and_refuses_until_mended(proxy, target):
    with connect(proxy) as client, accept(target) as server:
        client.sendall(b"a")
        assert server.recv(1) == b"a"
        proxy.cut()
        assert client.recv(1) == server.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        connect(proxy)
    proxy.mend()
    with connect(proxy) as client, accept(target) as server:
        server.sendall(b"b")
        assert client.recv(1) == b"b"


def test_black_hole_holds_bytes_and_the_close_until_mended(proxy, target):
    with connect(proxy) as client, accept(target) as server:
        proxy.blackhole()
        client.sendall(b"held")
        client.close()
        server.settimeout(0.2)
        with pytest.raises(TimeoutError):
            server.recv(1)
        proxy.mend()
        server.settimeout(30)
        assert server.makefile("rb").read() == b"held"


def test_throttle_limits_both_directions_until_lifted(proxy, target):
    with connect(proxy) as client, accept(target) as server:
        proxy.throttle(10_000)
        for source, sink in ((client, server), (server, client)):
            started = time.monotonic()
            source.sendall(b"x" * 3000)
            assert sink.makefile("rb").read(3000) == b"x" * 3000
            assert time.monotonic() - started > 0.2
        proxy.throttle(1)
        proxy.throttle(None)
        client.sendall(b"y" * 50_000)
        assert server.makefile("rb").read(50_000) == b"y" * 50_000


def test_reroute_keeps_the_rest_of_the_url():
    proxy = Proxy(1)
    assert proxy.reroute("amqp://u:p@127.0.0.1:1/%2F?a=b") == f"amqp://u:p@127.0.0.1:{proxy.port}/%2F?a=b"
