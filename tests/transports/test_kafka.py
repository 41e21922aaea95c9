import socket
import struct
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from ferryman.errors import FerrymanError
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


@pytest.fixture
def broker(kafka):
    return Kafka(kafka.url)


@pytest.fixture
def sender(broker, opened):
    return opened(broker.sender("shop", MAX_BODY))


@pytest.fixture
def topic(kafka):
    return kafka.create_topic(unique(), 1)


def contents(broker, topic):
    log = broker.log(topic)
    try:
        bounds = log.bounds()
        batches = log.read({p: first for p, (first, _) in bounds.items()}, {p: end for p, (_, end) in bounds.items()})
        return [record for batch in batches for record in batch]
    finally:
        log.close()


def test_properties_survive_the_trip(broker, sender, topic, opened):
    own = [("a", None), ("a", b""), ("b", b"\xff\0"), ("a", b"last")]
    forged = [("ce_id", b"forged"), ("content-type", b"forged")]
    sent = envelope(topic, id="7", sequence=42, state=True, reply_to="back", correlation_id="c", headers=own + forged)
    sent.producer = "things"
    report = deliver(sender, [sent, envelope(topic, headers=[("ce_fmstate", b"1")])])
    state, event = take(opened(broker.reader(subscription(topic))), 2)
    assert (report.partitions, report.offsets) == ([0, 0], [0, 1])
    assert state.headers == [
        ("ce_specversion", b"1.0"),
        ("ce_id", b"7"),
        ("ce_source", b"shop"),
        ("ce_type", b"Thing"),
        ("ce_time", b"2026-01-02T03:04:05.678Z"),
        ("ce_sequence", b"00000000000000000042"),
        ("content-type", b"application/json"),
        ("ce_fmstate", b"things"),
        ("reply_to", b"back"),
        ("correlation_id", b"c"),
        *own,
    ]
    assert (state.message_id, state.source, state.type, state.state_sequence) == ("7", "shop", "Thing", 42)
    assert (state.content_type, state.reply_to, state.correlation_id) == ("application/json", "back", "c")
    assert (state.state_of, event.state_of, event.state_sequence) == ("things", None, None)


def test_none_and_empty_stay_apart(broker, sender, topic):
    pairs = [(None, None), (b"", b""), (b"null", b"\0\xff")]
    deliver(sender, [envelope(topic, body, key) for body, key in pairs])
    assert [(record.body, record.key) for record in contents(broker, topic)] == pairs


def java_partition(key, partitions):
    m, mask = 0x5BD1E995, 0xFFFFFFFF
    h, whole = 0x9747B28C ^ len(key), len(key) // 4 * 4
    for at in range(0, whole, 4):
        k = int.from_bytes(key[at : at + 4], "little") * m & mask
        h = (h * m & mask) ^ ((k ^ k >> 24) * m & mask)
    if key[whole:]:
        h = (h ^ int.from_bytes(key[whole:], "little")) * m & mask
    h = (h ^ h >> 13) * m & mask
    return ((h ^ h >> 15) & 0x7FFFFFFF) % partitions


def test_keys_land_where_java_puts_them(kafka, sender):
    topic = kafka.create_topic(unique(), 50)
    keys = [key.encode() for n in range(334) for key in (f"k{n}", f"ключ{n}", str(uuid.UUID(int=n**9)))]
    report = deliver(sender, [envelope(topic, key=key) for key in keys])
    assert report.partitions == [java_partition(key, 50) for key in keys]


def test_oversized_message_is_refused_alone_until_the_broker_allows_it(kafka, broker, sender, topic):
    large = envelope(topic, b"x" * 2_000_000, None)
    report = send(sender, [envelope(topic, b"a"), large, envelope(topic, b"b")])
    assert (list(report.refused), report.unsent, report.outage) == ([1], set(), None)
    assert "2000000 bytes" in report.refused[1] and "limit of 1048588" in report.refused[1]
    assert bodies(contents(broker, topic)) == [b"a", b"b"]

    admin = AdminClient({"bootstrap.servers": kafka.url})
    entry = ConfigEntry("max.message.bytes", "3000000", incremental_operation=AlterConfigOpType.SET)
    for change in admin.incremental_alter_configs(
        [ConfigResource("topic", topic, incremental_configs=[entry])]
    ).values():
        change.result()
    wait_until(lambda: confirmed(send(sender, [large])))


def test_message_that_spoils_its_batch_is_found(kafka, broker, sender):
    topic = kafka.create_topic(unique(), 1, {"cleanup.policy": "compact"})
    batch = [envelope(topic, b"%d" % n, None if n == 5 else b"%d" % n) for n in range(20)]
    report = send(sender, batch)
    assert (list(report.refused), report.unsent) == ([5], set())
    assert "without a key" in report.refused[5]
    assert sorted(map(int, bodies(contents(broker, topic)))) == [n for n in range(20) if n != 5]


@pytest.mark.parametrize("bad", [0, 1, 2, 30])
def test_nothing_passes_a_refused_message_of_its_key(kafka, broker, sender, bad):
    topic = kafka.create_topic(unique(), 2)
    batch = numbered(topic, 60, ordering_key="a") + numbered(topic, 60, key=b"other", ordering_key="b")
    batch[bad].body = b"x" * 1_100_000
    report = send(sender, batch)
    assert (list(report.refused), report.unsent, report.outage) == ([bad], set(range(bad + 1, 60)), None)
    records = contents(broker, topic)
    assert [int(r.body) for r in records if r.key == b"key"] == list(range(bad))
    assert [int(r.body) for r in records if r.key == b"other"] == list(range(60))


def test_many_messages_of_a_key_do_not_cost_a_round_trip_a_message(broker, sender, topic):
    waits = []
    assert confirmed(sender.send(numbered(topic, 5000, ordering_key="a"), lambda: waits.append(1) or True))
    assert len(waits) < 100
    assert list(map(int, bodies(contents(broker, topic)))) == list(range(5000))


def test_key_that_spans_topics_stops_at_a_refusal(broker, sender, topic):
    batch = numbered(topic, 6, ordering_key="a")
    batch[2].topic = "no such name"
    report = send(sender, batch)
    assert (list(report.refused), report.unsent) == ([2], {3, 4, 5})
    assert bodies(contents(broker, topic)) == [b"0", b"1"]


def test_missing_topic_is_refused_and_slows_no_other_batch(kafka, topic, opened):
    sender = opened(Kafka(kafka.url, allow_auto_create_topics=False).sender("shop", MAX_BODY))
    missing, reports = unique(), []
    waiting = threading.Thread(target=lambda: reports.append(send(sender, [envelope(missing), envelope(topic)])))
    waiting.start()
    deliver(sender, [envelope(topic)])
    assert waiting.is_alive()
    waiting.join()
    assert (reports[0].refused, reports[0].unsent) == ({0: f'topic "{missing}" does not exist; create it'}, set())
    kafka.create_topic(missing, 1)
    deliver(sender, [envelope(missing)])


def test_nothing_leaves_once_the_lease_is_over(broker, sender, topic):
    report = sender.send(numbered(topic, 10, ordering_key="a"), lambda: False)
    assert (report.unsent, report.outage) == (set(range(10)), None)
    assert contents(broker, topic) == []


def test_small_client_queue_only_slows_a_batch(kafka, topic, opened):
    sender = opened(Kafka(kafka.url, queue_buffering_max_messages=7).sender("shop", MAX_BODY))
    assert deliver(sender, numbered(topic, 50, ordering_key="a")).offsets == list(range(50))


def test_only_acknowledged_records_are_not_delivered_again(broker, sender, topic, opened):
    inbox = subscription(topic)
    deliver(sender, numbered(topic, 10))
    assert broker.lag(inbox) == 10
    reader = opened(broker.reader(inbox))
    take(reader, 4)
    reader.acknowledge()
    take(reader, 3)
    reader.close()
    assert broker.lag(inbox) == 6
    assert [record.offset for record in take(opened(broker.reader(inbox)), 6)] == [4, 5, 6, 7, 8, 9]


def test_read_is_bounded_by_bytes_and_goes_on_after_a_hold(broker, sender, topic, opened):
    deliver(sender, [envelope(topic, b"x" * 1000) for _ in range(10)])
    reader = opened(broker.reader(subscription(topic)))
    first = wait_until(lambda: reader.read(100, 2500, 1))
    assert len(first) == 2
    reader.hold(0.1)
    deliver(sender, [envelope(topic)])
    reader.hold(0.1)
    assert [record.offset for record in take(reader, 9)] == list(range(2, 11))


def test_latest_skips_only_what_came_before_the_first_reader(broker, sender, topic, opened):
    inbox = subscription(topic, start="latest")
    deliver(sender, [envelope(topic, b"old")])
    reader = opened(broker.reader(inbox))
    deliver(sender, [envelope(topic, b"new")])
    assert bodies(take(reader, 1)) == [b"new"]
    reader.close()
    assert bodies(take(opened(broker.reader(inbox)), 1)) == [b"new"]


def test_topic_created_later_is_read_from_its_start(broker, sender, opened):
    topic = unique()
    reader = opened(broker.reader(subscription(topic, start="latest")))
    assert reader.read(10, 1000, 0.2) == []
    deliver(sender, numbered(topic, 3))
    assert bodies(take(reader, 3)) == [b"0", b"1", b"2"]


@pytest.mark.parametrize("count", [5, 25])
def test_recreated_topic_is_read_from_its_start(kafka, broker, sender, topic, opened, count):
    reader = opened(broker.reader(subscription(topic)))
    deliver(sender, numbered(topic, 10))
    take(reader, 10)
    reader.acknowledge()
    reader.hold(0.3)
    kafka.delete_topic(topic)
    kafka.create_topic(topic, 1)
    deliver(sender, numbered(topic, count, key=b"new"))
    assert [(record.key, record.offset) for record in take(reader, count)] == [(b"new", n) for n in range(count)]


def test_reader_that_was_blocked_too_long_goes_on(kafka, sender, topic, opened):
    broker = Kafka(kafka.url, max_poll_interval_ms=1000, heartbeat_interval_ms=200)
    inbox = subscription(topic)
    deliver(sender, numbered(topic, 3))
    blocked = opened(broker.reader(inbox))
    take(blocked, 3)
    second = opened(broker.reader(inbox))
    assert bodies(take(second, 3)) == [b"0", b"1", b"2"]
    second.acknowledge()
    second.close()
    blocked.acknowledge()
    deliver(sender, [envelope(topic, b"3")])
    assert bodies(take(blocked, 1)) == [b"3"]


@pytest.mark.parametrize("strategy", ["cooperative-sticky", "range"])
@pytest.mark.parametrize("has_read", [False, True])
def test_no_rebalance_is_left_for_the_clients_close(kafka, sender, topic, monkeypatch, strategy, has_read):
    """One that is answered there may hang the whole process."""
    events = []

    class Watched(Consumer):
        def subscribe(self, topics, **callbacks):
            def noted(name):
                return lambda *arguments: (events.append(name), callbacks[name](*arguments))

            super().subscribe(topics, **{name: noted(name) for name in callbacks})

        def close(self):
            events.append("closing")
            super().close()
            events.append("closed")

    def owners():
        group = admin.describe_consumer_groups([inbox.group])[inbox.group]
        return [] if group.exception() else [it for it in group.result().members if it.assignment.topic_partitions]

    monkeypatch.setattr("ferryman.transports.kafka.reader.Consumer", Watched)
    admin, inbox = AdminClient({"bootstrap.servers": kafka.url}), subscription(topic)
    deliver(sender, numbered(topic, 3))
    reader = Kafka(kafka.url, partition_assignment_strategy=strategy).reader(inbox)
    wait_until(owners)
    if has_read:
        take(reader, 3)
    reader.close()
    wait_until(lambda: "closed" in events)
    assert events == ["on_assign", "on_revoke", "closing", "closed"]
    wait_until(lambda: not owners())


def test_aborted_transaction_is_not_read(kafka, broker, topic, opened):
    producer = Producer({"bootstrap.servers": kafka.url, "transactional.id": unique(), "log_level": 0})
    producer.init_transactions(30)
    for body, finish in ((b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(topic, body)
        producer.flush()
        finish(30)
    assert bodies(take(opened(broker.reader(subscription(topic))), 1)) == [b"kept"]
    assert bodies(contents(broker, topic)) == [b"kept"]


def test_log_finds_times_and_knows_what_it_has_dropped(kafka, broker, sender, topic, opened):
    deliver(sender, numbered(topic, 6))
    log = opened(broker.log(topic))
    now = datetime.now(UTC)
    assert log.offsets_at(now - timedelta(hours=1)) == {0: 0}
    assert log.offsets_at(now + timedelta(hours=1)) == {0: 6}
    for _ in range(2):
        assert [record.offset for batch in log.read({0: 2}, {0: 4}) for record in batch] == [2, 3]
    assert log.forgets() is None
    admin = AdminClient({"bootstrap.servers": kafka.url})
    for deletion in admin.delete_records([TopicPartition(topic, 0, 3)]).values():
        deletion.result()
    assert log.bounds() == {0: (3, 6)}
    assert "retention.ms" in log.forgets()
    with pytest.raises(FerrymanError, match="does not exist"):
        opened(broker.log(unique())).bounds()


def test_check_lists_missing_topics(broker, topic):
    assert broker.check("main", Topology((("products", topic),), (subscription(topic),))) == []
    findings = broker.check("main", Topology((("products", topic + "s"),), (subscription(unique()),)))
    assert [finding.location for finding in findings] == ['producer "products"', 'consumer "inbox"']
    assert f'did you mean "{topic}"' in findings[0].cause


def test_built_in_cluster_serves_the_whole_protocol(embedded_kafka, opened):
    broker, topic = Kafka(embedded_kafka.url), unique()
    inbox = subscription(topic)
    assert broker.check("main", Topology((("products", topic),), (inbox,))) == []
    reader, sender = opened(broker.reader(inbox)), opened(broker.sender("shop", MAX_BODY))
    deliver(sender, numbered(topic, 20, ordering_key="a"))
    assert broker.lag(inbox) == len(contents(broker, topic)) == 20
    assert list(map(int, bodies(take(reader, 20)))) == list(range(20))
    reader.acknowledge()
    wait_until(lambda: broker.lag(inbox) == 0)
    assert opened(broker.log(topic)).forgets() is None


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def produce_raw(port, topic, body, header_name):
    """The Python client sends only header names that are text, so this speaks the protocol itself."""

    def sized(data):
        return bytes([len(data) * 2]) + data

    record = sized(b"\0\0\0\x01" + sized(body) + b"\x02" + sized(header_name) + sized(b"value"))
    now = int(time.time() * 1000)
    checked = struct.pack(">hiqqqhii", 0, 0, now, now, -1, -1, -1, 1) + record
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, crc32c(checked)) + checked
    request = struct.pack(">hhihhhiih", 0, 3, 1, -1, -1, -1, 10_000, 1, len(topic)) + topic.encode()
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        assert struct.unpack_from(">h", connection.recv(1000), 22 + len(topic)) == (0,)


def test_header_name_that_is_not_utf8_is_a_fault_of_that_record_alone(kafka, broker, sender, topic, opened):
    deliver(sender, numbered(topic, 100))  # enough for the interpreter to specialize the loop
    produce_raw(kafka.port, topic, b"odd", b"\xff\xfe")
    deliver(sender, [envelope(topic)])
    *_, odd, following = take(opened(broker.reader(subscription(topic))), 102)
    assert (odd.body, following.fault) == (b"odd", None) and "not UTF-8" in odd.fault
