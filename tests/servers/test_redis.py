import pytest
import redis

from ferryman.servers import Redis


@pytest.mark.parametrize("fake", [False, True])
def test_runs_scripts_and_restarts_empty_on_the_same_port(fake):
    with Redis(fake=fake) as server, redis.Redis.from_url(server.url) as client:
        client.eval("return redis.call('set', KEYS[1], 'v')", 1, "k")
        assert client.get("k") == b"v"
        server.stop()
        server.start()
        with redis.Redis.from_url(server.url) as again:
            assert again.get("k") is None
