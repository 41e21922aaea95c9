from contextlib import closing

import pytest
import redis

from tests.processes import Site
from tests.waiting import wait_until
from tools.servers import Redis


@pytest.mark.parametrize("fake", [False, True])
def test_runs_scripts_and_restarts_empty_on_the_same_port(fake):
    with Redis(fake=fake) as server, redis.Redis.from_url(server.url) as client:
        client.eval("return redis.call('set', KEYS[1], 'v')", 1, "k")
        assert client.get("k") == b"v"
        server.stop()
        server.start()
        with redis.Redis.from_url(server.url) as again:
            assert again.get("k") is None


def test_workers_run_on_fakeredis_as_they_do_under_dev(tmp_path, database_url, embedded_kafka):
    with Redis(fake=True) as server, closing(Site(tmp_path, database_url, server.url, embedded_kafka.url)) as site:
        site.settings("FERRYMAN = Settings(NAME, interval=0.1, producers=[Producer('notes')])")
        site.ferryman("migrate")
        worker, _ = site.worker(), site.clock()
        site.sql("select ferryman.enqueue('notes', '1', 'hello')")
        wait_until(lambda: site.sql("select status from ferryman.outgoing") == [("sent",)], timeout=90)
        assert "Traceback" not in worker.log_text
