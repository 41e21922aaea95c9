import re
import subprocess
import sys
from pathlib import Path

import pytest

from ferryman.errors import FerrymanError
from ferryman.transports.kafka import Kafka
from ferryman.transports.protocol import Topology
from ferryman.transports.rabbitmq import RabbitMQ
from tests.transports.traffic import MAX_BODY, deliver, envelope, subscription, unique

NOTHING = Topology((), ())


def test_settings_import_no_client():
    program = """
import sys
from ferryman.transports.kafka import Kafka
from ferryman.transports.rabbitmq import RabbitMQ
repr([Kafka("a:1"), Kafka.from_env(), RabbitMQ("amqp://a"), RabbitMQ()])
assert not {"confluent_kafka", "pika"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"acks": 1},
        {"config": {"request.required.acks": "0"}},
        {"config": {"topic.acks": 1}},
        {"config": {"default.topic.config": {"acks": 1}}},
        {"enable_idempotence": False},
        {"enable_auto_commit": "true"},
        {"auto_offset_reset": "latest"},
        {"group_id": "g"},
    ],
)
def test_kafka_setting_that_would_break_a_promise_is_refused(settings):
    with pytest.raises(FerrymanError, match="cannot be set: "):
        Kafka("a:1", **settings)


def test_kafka_setting_goes_only_to_the_client_that_has_it(kafka, opened, capfd):
    settings = {"linger.ms": 1, "acks": "all", "session.timeout.ms": 40_000, "fetch.min.bytes": 1, "log_level": 5}
    broker, topic = Kafka(kafka.url, settings, compression_type="lz4"), kafka.create_topic(unique(), 1)
    deliver(opened(broker.sender("shop", MAX_BODY)), [envelope(topic, b"x" * 2_000_000)])
    assert broker.lag(subscription(topic)) == 1
    assert "CONFWARN" not in capfd.readouterr().err


def test_misspelt_kafka_setting_is_a_finding(kafka):
    [finding] = Kafka(kafka.url, lingre_ms=1).check("main", NOTHING)
    assert "lingre.ms" in finding.cause


@pytest.mark.parametrize("url", ["", "http://a:1", "kafka+ssl://a:1,b:2", "a:1 b:2", "kafka://me:hunter2@a:1"])
def test_bad_kafka_address_is_refused(url):
    with pytest.raises(FerrymanError, match="address") as refusal:
        Kafka(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("url", ["", "a:5672", "amqp://me:hunter2/x@a/v", "amqp://me:hunter2#@a", "amqp://me:hunter2"])
def test_bad_rabbitmq_address_is_refused(url):
    with pytest.raises(FerrymanError, match="address") as refusal:
        RabbitMQ(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "broker",
    [
        Kafka("a:1", sasl_username="me", sasl_password="hunter2", ssl_key_pem="hunter2", ssl_key_password="hunter2"),
        Kafka.from_env({"sasl.oauthbearer.client.secret": "hunter2"}),
        RabbitMQ("amqps://me:hunter2@hunter2@a/v?ssl_options={'password':'hunter2'}"),
    ],
    ids=["kafka", "kafka from the environment", "rabbitmq"],
)
def test_secrets_are_masked(broker):
    assert "hunter2" not in repr(broker) + str(broker.describe())
    assert "***" in repr(broker)


def test_addresses_are_read_when_first_needed(monkeypatch):
    for name in ("KAFKA_URL", "AMQP_URL", "CLOUDAMQP_URL"):
        monkeypatch.delenv(name, raising=False)
    kafka, rabbitmq = Kafka.from_env(), RabbitMQ()
    assert "set KAFKA_URL" in kafka.check("main", NOTHING)[0].cause
    assert "set AMQP_URL" in rabbitmq.check("bus", NOTHING)[0].cause
    monkeypatch.setenv("KAFKA_URL", "a:1, b:2")
    monkeypatch.setenv("CLOUDAMQP_URL", "amqp://cloud")
    assert (kafka.describe()["bootstrap.servers"], rabbitmq.describe()["url"]) == ("a:1,b:2", "amqp://cloud")
    monkeypatch.setenv("AMQP_URL", "amqp://own")
    assert rabbitmq.describe()["url"] == "amqp://own"


def test_missing_pika_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pika", None)
    with pytest.raises(FerrymanError, match='"rabbitmq" extra'):
        RabbitMQ("amqp://a").sender("shop", MAX_BODY)


def test_two_consumers_may_not_share_a_queue(rabbitmq):
    first = subscription("#", queue="shared")
    second = type(first)("other", ("#",), "group", queue="shared")
    [finding] = RabbitMQ(rabbitmq.url).check("bus", Topology((), (first, second)))
    assert finding.location == 'consumer "other"' and "also read by" in finding.cause


@pytest.mark.parametrize("page", ["kafka.md", "rabbitmq.md"])
def test_examples_in_the_manual_run(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
