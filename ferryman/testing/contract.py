"""The tests that every transport must pass, for Ferryman's own and for yours."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import msgspec
import pytest

from ferryman.transports.protocol import Broker, Envelope, Reader, Record, Report, Sender, Subscription, Topology

Received = Callable[[int], list[Record]]
"""Waits until that many more messages have arrived, and returns them in their order of arrival."""

WAIT_SECONDS = 30
_MAX_BODY = 2**24


class BrokerContract:
    """Subclass this as `TestMyBroker`, and define the fixtures `broker`, `unreachable_broker` and `refused`.

    Override `topic` if a topic must be created first. If your broker has no `reader`, override `received` too, and the
    tests of reading are skipped.
    """

    @pytest.fixture
    def broker(self) -> Broker:
        """The broker, on a server that works."""
        raise NotImplementedError("define the fixture `broker`")

    @pytest.fixture
    def unreachable_broker(self) -> Broker:
        """The same kind of broker, at an address where nothing listens."""
        raise NotImplementedError("define the fixture `unreachable_broker`")

    @pytest.fixture
    def refused(self) -> dict[str, Any]:
        """Fields of `Envelope` that make the broker refuse a message, such as `{"body": bytes(2**21)}`."""
        raise NotImplementedError("define the fixture `refused`")

    @pytest.fixture
    def topic(self) -> str:
        """A topic that is empty, and that no other test uses."""
        return f"contract.{uuid.uuid4().hex[:12]}"

    @pytest.fixture
    def subscription(self, broker: Broker, topic: str) -> Subscription:
        """A consumer of the topic, declared on the broker."""
        subscription = Subscription("contract", (topic,), f"{topic}.group")
        broker.declare(Topology((("contract", topic),), (subscription,) if broker.reads else ()))
        return subscription

    @pytest.fixture
    def sender(self, broker: Broker, subscription: Subscription) -> Iterator[Sender]:
        with closing(broker.sender("contract", _MAX_BODY)) as sender:
            yield sender

    @pytest.fixture
    def received(self, broker: Broker, subscription: Subscription) -> Iterator[Received]:
        """A function that takes a count, waits for that many more messages, and returns them as `Record`s."""
        with closing(broker.reader(subscription)) as reader:
            yield lambda count: _read(reader, count)

    def test_message_arrives_whole(self, sender: Sender, topic: str, received: Received) -> None:
        sent = _envelope(topic, "Łódź / 1", bytes(range(256)), headers=[("tenant", b"north")], correlation_id="c-1")
        _send_all(sender, [sent])
        (got,) = received(1)
        assert (got.topic, got.key, got.body) == (topic, sent.key, sent.body)
        assert (got.message_id, got.source, got.type) == (sent.id, "contract", sent.type)
        assert (got.content_type, got.correlation_id) == (sent.content_type, "c-1")
        assert ("tenant", b"north") in list(got.headers)

    def test_tombstone_differs_from_an_empty_body(self, sender: Sender, topic: str, received: Received) -> None:
        _send_all(sender, [_envelope(topic, "k", None), _envelope(topic, "k", b"")])
        assert [it.body for it in received(2)] == [None, b""]

    def test_repeat_has_the_same_id(self, sender: Sender, topic: str, received: Received) -> None:
        sent = _envelope(topic, "k", b"once")
        for _ in range(2):
            _send_all(sender, [sent])
        assert [it.message_id for it in received(2)] == [sent.id] * 2

    def test_keys_keep_their_order_when_threads_share_a_sender(
        self, sender: Sender, topic: str, received: Received
    ) -> None:
        batches = [[_envelope(topic, f"{lane}-{n % 3}", b"%02d" % n) for n in range(12)] for lane in range(3)]
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda batch: _send_all(sender, batch), batches))
        sent = [it for batch in batches for it in batch]
        assert _bodies_by_key(received(len(sent))) == _bodies_by_key(sent)

    def test_refusal_holds_back_its_own_key_alone(
        self, sender: Sender, topic: str, received: Received, refused: dict[str, Any]
    ) -> None:
        batch = [_envelope(topic, key, body.encode()) for key, body in ("a1", "a2", "b3", "a4", "b5")]
        batch[1] = msgspec.structs.replace(batch[1], **refused)
        report = sender.send(batch, lambda: True)
        assert (list(report.refused), report.unsent, report.outage) == ([1], {3}, None)
        assert report.refused[1], "a refusal gives its reason"
        _send_all(sender, [_envelope(topic, "a", b"end")])
        assert _bodies_by_key(received(4)) == {b"a": [b"1", b"end"], b"b": [b"3", b"5"]}

    def test_nothing_leaves_once_the_worker_must_stop(self, sender: Sender, topic: str, received: Received) -> None:
        report = sender.send([_envelope(topic, "k", b"late")], lambda: False)
        assert (report.refused, report.unsent) == ({}, {0})
        _send_all(sender, [_envelope(topic, "k", b"next")])
        assert [it.body for it in received(1)] == [b"next"]

    def test_outage_is_reported_and_refuses_nothing(self, unreachable_broker: Broker) -> None:
        with closing(unreachable_broker.sender("contract", _MAX_BODY)) as sender:
            report = sender.send([_envelope("contract", key, b"body") for key in "ab"], lambda: True)
        assert (report.refused, report.unsent) == ({}, {0, 1})
        assert report.outage

    def test_only_unacknowledged_messages_come_again(
        self, broker: Broker, sender: Sender, topic: str, subscription: Subscription
    ) -> None:
        if not broker.reads:
            pytest.skip("this broker only sends")
        with closing(broker.reader(subscription)) as reader:
            _send_all(sender, [_envelope(topic, "k", b"stored")])
            assert [it.body for it in _read(reader, 1)] == [b"stored"]
            reader.acknowledge()
            _send_all(sender, [_envelope(topic, "k", b"dropped")])
            assert [it.body for it in _read(reader, 1)] == [b"dropped"]
        with closing(broker.reader(subscription)) as reader:
            assert [it.body for it in _read(reader, 1)] == [b"dropped"]


def _envelope(topic: str, key: str, body: bytes | None, **fields: Any) -> Envelope:
    usual = (uuid.uuid4().hex, time.time_ns(), "2026-01-02T03:04:05.678Z", "Thing", "application/octet-stream", False)
    return Envelope(topic, key.encode(), body, *usual, ordering_key=key, default_topic=True, **fields)


def _send_all(sender: Sender, envelopes: Sequence[Envelope]) -> None:
    """Send until all are confirmed, as the publish stage does when a sender leaves some for its next turn."""
    while envelopes:
        report: Report = sender.send(envelopes, lambda: True)
        assert not report.refused and not report.outage and len(report.unsent) < len(envelopes), report
        envelopes = [envelopes[index] for index in sorted(report.unsent)]


def _read(reader: Reader, count: int) -> list[Record]:
    records: list[Record] = []
    deadline = time.monotonic() + WAIT_SECONDS
    while len(records) < count:
        assert time.monotonic() < deadline, f"only {len(records)} of {count} messages arrived"
        records += reader.read(count - len(records), _MAX_BODY, 0.2)
    return records


def _bodies_by_key(messages: Sequence[Envelope] | Sequence[Record]) -> dict[bytes | None, list[bytes | None]]:
    bodies: dict[bytes | None, list[bytes | None]] = {}
    for message in messages:
        bodies.setdefault(message.key, []).append(message.body)
    return bodies
