"""Whatever the broker and an operator do, Ferryman itself never sends a key's older state after a newer one."""

import json
import random

import psycopg2
import pytest

from ferryman import Producer, Table
from ferryman.operations.messages import MessageFilter
from ferryman.operations.triage import requeue
from ferryman.pipeline.outgoing import throttling
from ferryman.transports.protocol import Deferral, Report

KEYS = 3
_NOTHING_RESTS = "update ferryman.lane set rest_until = now()"
_PARKED_ARE_DUE = "update ferryman.parked set due_at = now() where due_at is not null"
_REPEATS_ARE_DUE = """update ferryman.doubt set due_at = now();
    update ferryman.lane set doubt_due_at = now() where doubt_due_at is not null"""


def unreliable(shop, chance):
    """Return a `send` that often fails. What it leaves unanswered has arrived half of the time, and never late."""
    send = shop.broker.send

    def sometimes(envelopes, may_go_on):
        if chance.random() < 0.3:
            shop.sql(chance.choice([_PARKED_ARE_DUE, _REPEATS_ARE_DUE]))
        fate = chance.choice(["confirmed", "confirmed", "confirmed", "refused", "put off", "outage", "not recorded"])
        if fate == "confirmed":
            return send(envelopes, may_go_on)
        nowhere, every = [-1] * len(envelopes), range(len(envelopes))
        if fate == "refused":
            return Report(nowhere, nowhere, refused=dict.fromkeys(every, "refused"))
        if chance.random() < 0.5:
            send(envelopes, may_go_on)
        if fate == "not recorded":
            raise psycopg2.OperationalError("the connection was cut before anything could be recorded")
        if fate == "outage":
            return Report(nowhere, nowhere, unsent=set(every), outage="nothing was confirmed in time")
        return Report(nowhere, nowhere, unsent=set(every), deferred=dict.fromkeys(every, Deferral("no answer", 3600)))

    return sometimes


@pytest.mark.parametrize("seed", range(12))
def test_no_key_goes_back_and_each_ends_on_its_last_state(shop, monkeypatch, seed):
    chance, captured, send = random.Random(seed), seed % 2 == 0, shop.broker.send
    shop.sql("create table product (id int primary key, price int)")
    options = {"source": Table("product")} if captured else {"keep": "latest"}
    shop.configure(Producer("products", lanes=1, skip_unchanged=seed % 4 == 0, **options), interval=60)
    monkeypatch.setattr(throttling, "batch_rows", lambda broker: chance.choice([1, 1, 2, 100]))
    shop.broker.send, last = unreliable(shop, chance), {}

    for price in range(120):
        key, act = str(chance.randrange(KEYS)), chance.random()
        if act < 0.5:
            last[key] = price
            if captured:
                upsert = "insert into product values (%s, %s) on conflict (id) do update set price = excluded.price"
                shop.sql(upsert, key, price)
            else:
                shop.sql("select ferryman.enqueue('products', %s, body => %s)", key, json.dumps({"price": price}))
        elif act < 0.6:
            status = chance.choice(["sent", "send_failed", "duplicate"])
            requeue(MessageFilter("outgoing", key=key, statuses=(status,)), by="test", again=True)
        else:
            shop.sql(chance.choice([_PARKED_ARE_DUE, _REPEATS_ARE_DUE]))
        shop.sql(_NOTHING_RESTS)
        shop.drain(chance.choice(["serialize", "publish", "publish"]))

    shop.broker.send = send
    shop.sql(f"{_NOTHING_RESTS}; {_PARKED_ARE_DUE}")
    shop.drain()
    requeue(MessageFilter("outgoing", statuses=("send_failed",)), by="test")
    for _ in range(3):
        shop.sql(_REPEATS_ARE_DUE)
        shop.drain()
    for key, price in last.items():
        prices = [body["price"] for sent_key, body in shop.sent() if sent_key == key]
        assert prices == sorted(prices)
        assert prices[-1] == price
