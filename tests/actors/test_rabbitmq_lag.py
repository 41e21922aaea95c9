"""A RabbitMQ consumer's lag, as `ferryman status` gives it."""

import json

import pytest

from ferryman.transports.rabbitmq import RabbitMQ
from tests.processes import Site
from tests.transports.traffic import MAX_BODY, deliver, numbered
from tests.waiting import wait_until

SETTINGS = """
import os

def ignore(body, message):
    pass

FERRYMAN = Settings(
    NAME,
    brokers={"bus": RabbitMQ(os.environ["AMQP_URL"], NAME, prefetch=30)},
    interval=0.2,
    consumers=[Consumer("inbox", queue=NAME, topics=["#"], handler=ignore, max_backlog=10)],
)"""


@pytest.fixture
def site(tmp_path, database_url, redis_server, rabbitmq):
    site = Site(tmp_path, database_url, redis_server.url)
    site.env["AMQP_URL"] = rabbitmq.url
    site.settings(SETTINGS)
    yield site
    site.close()


def test_lag_counts_what_a_waiting_reader_has_prefetched(site, rabbitmq, request):
    def lag():
        endpoints = json.loads(site.ferryman("status", "--lag", "--json").stdout)["endpoints"]
        return next(it["lag"] for it in endpoints if it["name"] == "inbox")

    site.ferryman("migrate")
    site.ferryman("pause", "deserialize")
    sender = RabbitMQ(rabbitmq.url, site.name).sender("shop", MAX_BODY)
    request.addfinalizer(sender.close)
    deliver(sender, numbered("a", 100, key=None))
    site.worker(), site.clock()
    wait_until(lambda: site.sql("select slot from ferryman.worker where prefetched = 30"), 60)
    wait_until(lambda: lag() == 100 - site.sql("select count(*) from ferryman.incoming")[0][0])
    site.ferryman("resume")
    wait_until(lambda: lag() == 0)
