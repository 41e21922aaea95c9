"""Envelopes to send, and reading until they have arrived."""

import uuid

from ferryman.transports.protocol import Envelope, Subscription
from tests.waiting import wait_until

MAX_BODY = 16 << 20


def unique(name="t"):
    return f"{name}.{uuid.uuid4().hex[:10]}"


def envelope(topic, body=b"body", key=b"key", **fields):
    defaults = {
        "id": uuid.uuid4().hex,
        "sequence": 1,
        "time": "2026-01-02T03:04:05.678Z",
        "type": "Thing",
        "content_type": "application/json",
        "state": False,
    }
    return Envelope(topic, key, body, **defaults | fields)


def numbered(topic, count, **fields):
    return [envelope(topic, b"%d" % number, **fields) for number in range(count)]


def subscription(*topics, **fields):
    return Subscription("inbox", topics, **{"group": unique("group")} | fields)


def send(sender, envelopes):
    return sender.send(envelopes, lambda: True)


def confirmed(report):
    return not report.refused and not report.unsent and report.outage is None


def deliver(sender, envelopes):
    report = send(sender, envelopes)
    assert confirmed(report), report
    return report


def take(reader, count, timeout=30):
    records = []

    def enough():
        records.extend(reader.read(count - len(records), 1 << 24, 0.2))
        return len(records) >= count

    wait_until(enough, timeout, interval=0)
    return records


def bodies(records):
    return [record.body for record in records]
