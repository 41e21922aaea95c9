"""Carrying what a deployment in memory has sent to its own consumers, each of which is named after its topic."""

from collections import defaultdict


def take_sent(shop):
    """Drain, and return the messages that were sent since the last call."""
    shop.drain()
    sent = list(shop.broker.sent)
    shop.broker.sent.clear()
    return sent


def deliver(shop, envelopes):
    by_topic = defaultdict(list)
    for each in envelopes:
        by_topic[each.topic].append({"key": each.key, "body": each.body, "message_id": each.id})
    for topic, records in by_topic.items():
        shop.feed(topic, *records)
    shop.drain()


def relay(shop):
    deliver(shop, take_sent(shop))
