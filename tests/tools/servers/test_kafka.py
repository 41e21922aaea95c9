import subprocess
from contextlib import closing

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from tools.servers import ApacheKafka, EmbeddedKafka, ServerError, free_port


@pytest.fixture(scope="module")
def broker():
    with ApacheKafka(security="both", advertised_port=free_port()) as server:
        yield server


def plain(server):
    return {"bootstrap.servers": server.url}


def send(settings, topic, value, timeout=30):
    """The delivery's error code, or None."""
    errors = []
    producer = Producer({**settings, "message.timeout.ms": int(timeout * 1000)})
    producer.produce(topic, value, partition=0, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    return errors[0] and errors[0].code()


def read(settings, topic, count):
    with closing(Consumer({**settings, "group.id": topic})) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        return [message.value() for message in consumer.consume(count, 30)]


def test_embedded_cluster_restarts_empty_at_the_same_address():
    with EmbeddedKafka() as server:
        settings = plain(server)
        assert send(settings, "t", b"before") is None
        server.kill()
        server.start()
        assert send(settings, "t", b"after") is None
        assert read(settings, "t", 1) == [b"after"]


def test_topic_has_its_partitions_and_settings_and_can_be_made_anew(broker):
    broker.create_topic("small", 3, {"max.message.bytes": 1000})
    assert len(Producer(plain(broker)).list_topics("small", 30).topics["small"].partitions) == 3
    assert send(plain(broker), "small", b"x" * 2000) == KafkaError.MSG_SIZE_TOO_LARGE
    broker.delete_topic("small")
    broker.create_topic("small", 1)
    assert send(plain(broker), "small", b"x" * 2000) is None


def test_tls_needs_a_client_certificate_and_the_host_name_does_not_match(broker):
    topic, settings = broker.create_topic("tls", 1), broker.security.tls_client()
    assert send(settings, topic, b"x") is None
    anonymous = {name: value for name, value in settings.items() if name not in ("ssl.key.pem", "ssl.certificate.pem")}
    for refused in (anonymous, {**settings, "ssl.endpoint.identification.algorithm": "https"}):
        assert send(refused, topic, b"x", timeout=0.5) == KafkaError._MSG_TIMED_OUT


def test_scram_reader_may_read_but_not_write(broker):
    topic, reader = broker.create_topic("scram", 1), broker.security.scram_client(read_only=True)
    assert send(broker.security.scram_client(), topic, b"x") is None
    assert send(reader, topic, b"y") == KafkaError.TOPIC_AUTHORIZATION_FAILED
    assert read(reader, topic, 1) == [b"x"]


def test_clients_of_the_proxy_are_told_to_stay_on_it(broker):
    with broker.proxy() as proxy:
        assert send(plain(proxy), broker.create_topic("proxied", 1), b"x") is None
        [node] = Producer(plain(proxy)).list_topics(timeout=30).brokers.values()
        assert node.port == proxy.port


def test_attached_broker_is_usable_but_cannot_be_killed(broker):
    with ApacheKafka.attach(broker.url) as attached:
        attached.create_topic("attached", 1)
        with pytest.raises(ServerError, match="belongs to another process"):
            attached.kill()
    assert broker.running


def test_kafkas_own_consumer_reads_a_message_from_before_a_crash(broker):
    assert send(plain(broker), broker.create_topic("crash", 1), b"kept") is None
    broker.kill()
    broker.start()
    options = ["--bootstrap-server", broker.url, "--topic", "crash", "--from-beginning", "--max-messages", "1"]
    command = broker.tool("org.apache.kafka.tools.consumer.ConsoleConsumer", *options)
    assert subprocess.check_output(command, timeout=60) == b"kept\n"
