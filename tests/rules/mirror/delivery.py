"""Handing messages to the consumer "copy", and looking at what became of them."""

import json
from collections import defaultdict


def send(shop, *messages):
    """Deliver `(table, key, body)` triples together, and drain. A body of None is a tombstone."""
    shop.feed("copy", *(
        {"topic": f"shop.{table}", "key": None if key is None else str(key),
         "body": body if body is None or isinstance(body, str) else json.dumps(body)}
        for table, key, body in messages
    ))  # fmt: skip
    settle(shop)


def settle(shop):
    """Drain until the waiting messages that can go on have done so, without waiting for their timers."""
    shop.drain()
    shop._end_waits()


def unfinished(shop):
    return shop.sql("select key, status, error from ferryman.incoming where finished_at is null order by id")


def as_record(shop, offset):
    """Return the fields of a sent message, as a reader would store them."""
    it = shop.broker.sent[offset]
    state = {"state_sequence": it.sequence, "state_of": it.producer} if it.state else {}
    return {
        "topic": it.topic,
        "key": it.key,
        "body": it.body,
        "message_id": it.id,
        "source": "shop",
        "type": it.type,
    } | state


def shuffled(records, random):
    """Return the records in a random order that keeps only the order of each key, as a broker does."""
    by_key = defaultdict(list)
    for record in reversed(records):
        by_key[record["topic"], record["key"]].append(record)
    return [by_key[it["topic"], it["key"]].pop() for it in random.sample(records, len(records))]
