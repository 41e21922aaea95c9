"""What needs a Kafka with settings of its own, or harms it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ferryman.dev.certificates import issue
from ferryman.errors import Outage
from ferryman.transports.kafka import Kafka
from ferryman.transports.protocol import Topology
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
    settings = {"auto.create.topics.enable": False}
    with servers.ApacheKafka(settings, "both", advertised_port=servers.free_port()) as server:
        yield server


def test_herokus_variables_are_enough(server, monkeypatch, tmp_path, opened):
    own = server.security.certificates
    broker = Kafka.from_env()
    monkeypatch.setenv("KAFKA_URL", f"kafka+ssl://{server.security.tls_url},kafka+ssl://{server.security.tls_url}")
    monkeypatch.setenv("KAFKA_TRUSTED_CERT", issue(tmp_path / "other", "DNS:other.invalid").ca + own.ca)
    monkeypatch.setenv("KAFKA_CLIENT_CERT", own.client_cert)
    monkeypatch.setenv("KAFKA_CLIENT_CERT_KEY", own.client_key)
    monkeypatch.setenv("KAFKA_PREFIX", "river-1.")
    inbox = subscription("products")
    topology = Topology((("products", "products"),), (inbox,))
    missing = broker.check("main", topology)[0]
    assert missing.severity == "error" and "heroku kafka:topics:create products" in missing.fix
    server.create_topic("river-1.products", 1)
    assert broker.check("main", topology) == []
    deliver(opened(broker.sender("shop", MAX_BODY)), [envelope("products")])
    reader = opened(broker.reader(inbox))
    assert take(reader, 1)[0].topic == "products"
    reader.acknowledge()
    reader.close()
    assert Kafka(server.url).lag(subscription("river-1.products", group=f"river-1.{inbox.group}")) == 0
    assert "PRIVATE KEY" not in repr(broker)


def test_scram_user_who_may_only_read_is_refused_a_write(server, opened):
    topic = server.create_topic(unique(), 1)
    writer, guest = (
        Kafka(config=server.security.scram_client()),
        Kafka(config=server.security.scram_client(read_only=True)),
    )
    deliver(opened(writer.sender("shop", MAX_BODY)), [envelope(topic)])
    take(opened(guest.reader(subscription(topic))), 1)
    report = send(opened(guest.sender("shop", MAX_BODY)), [*numbered(topic, 5, ordering_key="a"), envelope(topic)])
    assert (set(report.refused), report.unsent, report.outage) == ({0, 5}, {1, 2, 3, 4}, None)
    assert f'not authorized to write to topic "{topic}"' in report.refused[0]
    [finding] = guest.check("main", Topology((("products", topic),), (subscription(topic),)))
    assert finding.cause == f'these credentials may not write topic "{topic}"'


def test_refused_login_is_an_outage_that_shows_no_password(server, opened):
    broker = Kafka(config=server.security.scram_client(), sasl_password="hunter2")
    findings = []
    checking = threading.Thread(target=lambda: findings.extend(broker.check("main", Topology((), ()))))
    checking.start()
    report = send(opened(broker.sender("shop", MAX_BODY)), [envelope("any")])
    checking.join()
    assert (report.refused, report.unsent) == ({}, {0})
    assert all("refused the login" in text and "hunter2" not in text for text in (report.outage, str(findings[0])))


def test_outage_in_the_middle_of_a_key_costs_no_attempt_and_leaves_no_gap(server, opened):
    topic = server.create_topic(unique(), 1)
    batch = [envelope(topic, b"%d" % n + b" " * 2000, ordering_key="a") for n in range(5000)]
    with server.proxy() as proxy:
        broker = Kafka(proxy.url)
        sender, reader = opened(broker.sender("shop", MAX_BODY)), opened(broker.reader(subscription(topic)))
        log = opened(Kafka(server.url).log(topic))

        def cut_once_under_way():
            if log.bounds()[0][1] > 1:
                proxy.cut()
            return True

        with ThreadPoolExecutor() as threads:
            reading = threads.submit(take, reader, 10_000)
            report = sender.send(batch, cut_once_under_way)
            assert send(sender, [envelope(topic)]).outage
            with pytest.raises(Outage, match="is unavailable"):
                reading.result()
        first = min(report.unsent)
        assert report.outage and not report.refused
        assert first > 0 and report.unsent == set(range(first, 5000))
        proxy.mend()
        wait_until(lambda: confirmed(send(sender, batch[first:])))
        reader = opened(broker.reader(subscription(topic)))
        arrived = [int(body) for body in bodies(take(reader, log.bounds()[0][1]))]
        assert list(dict.fromkeys(arrived)) == list(range(5000))


def test_topic_deleted_under_a_sender_is_refused_until_it_is_back(server, opened):
    topic = server.create_topic(unique(), 1)
    sender = opened(Kafka(server.url).sender("shop", MAX_BODY))
    deliver(sender, [envelope(topic)])
    server.delete_topic(topic)
    assert "does not exist" in wait_until(lambda: send(sender, [envelope(topic)]).refused)[0]
    server.create_topic(topic, 1)
    assert deliver(sender, [envelope(topic)]).offsets == [0]
