"""The overview beside real workers, while Apache Kafka or a RabbitMQ consumer is cut off."""

from contextlib import closing

import confluent_kafka
import pytest

from ferryman import database
from ferryman.config.loading import adopt
from ferryman.console import application
from ferryman.transports.rabbitmq import RabbitMQ
from tests.console.scenes import Visitor
from tests.processes import Site
from tests.transports.traffic import MAX_BODY, deliver, numbered
from tests.waiting import wait_until
from tools import servers


@pytest.fixture
def start(tmp_path, database_url, redis_server, monkeypatch):
    """Starts a deployment's processes with these settings, and returns it with a function that reads its overview."""
    site = Site(tmp_path, database_url, redis_server.url)

    def started(settings):
        site.settings(settings)
        site.ferryman("migrate")
        site.worker(), site.clock()
        for name, value in site.env.items():
            monkeypatch.setenv(name, value)
        module = {}
        exec((site.folder / "settings.py").read_text(), module)
        adopt(module["FERRYMAN"])
        console = Visitor(application(module["FERRYMAN"]))
        return site, lambda: console.text("/")

    yield started
    site.close()
    database.point_at(None)


def test_an_outage_of_kafka_is_named_with_its_backlog_and_passes_by_itself(start):
    with servers.ApacheKafka() as kafka:
        kafka.create_topic("paid", 1)
        site, overview = start(f"""FERRYMAN = Settings(
            NAME, brokers={{"main": Kafka({kafka.url!r})}}, interval=0.2,
            producers=[Producer("paid", topic="paid")])""")

        def pay(count):
            site.sql("select ferryman.enqueue('paid', n::text, body => 'x') from generate_series(1, %s) n", count)

        pay(1)
        wait_until(lambda: "All is well" in (text := overview()) and "paid 0 – 0 1" in text, 60, interval=0.2)
        kafka.kill()
        pay(7)
        wait_until(lambda: 'broker "main"' in overview(), 60, interval=0.2)
        assert "All is well" not in (text := overview()) and "paid 7 " in text
        kafka.start()
        wait_until(lambda: "All is well" in (text := overview()) and "paid 0 – 0 8" in text, 60, interval=0.2)
        assert site.sql("select distinct status, attempts from ferryman.outgoing") == [("sent", 0)]
        with closing(confluent_kafka.Consumer({"bootstrap.servers": kafka.url, "group.id": "looking"})) as reader:
            assert reader.get_watermark_offsets(confluent_kafka.TopicPartition("paid", 0), 30)[1] >= 8


def test_a_rabbitmq_consumer_that_is_cut_off_is_named_and_catches_up(start, rabbitmq):
    with servers.Proxy(rabbitmq.port) as proxy:
        url = proxy.reroute(rabbitmq.url)
        site, overview = start(f"""FERRYMAN = Settings(
            NAME, brokers={{"bus": RabbitMQ({url!r}, NAME)}}, interval=0.2,
            consumers=[Consumer("inbox", queue=NAME, topics=["#"], handler=accept)])""")
        wait_until(lambda: site.sql("select 1 from ferryman.worker where stage = 'load'"), 60)
        proxy.cut()
        with closing(RabbitMQ(rabbitmq.url, site.name).sender("shop", MAX_BODY)) as sender:
            deliver(sender, numbered("a", 5, key=None))
        wait_until(lambda: 'consumer "inbox"' in overview(), 60, interval=0.2)
        assert "All is well" not in (text := overview()) and "guest:guest" not in text
        proxy.mend()
        wait_until(lambda: "All is well" in (text := overview()) and "inbox 0 0 – 0 5" in text, 60, interval=0.2)
