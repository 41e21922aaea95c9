"""Seeded interleavings of transactions, stages, crashes, refusals and requeues, against a model of the promises."""

import json
import random
from collections import Counter, defaultdict

import psycopg2
import pytest

import ferryman
from ferryman import Consumer, Producer, Reject, Table, database
from ferryman.operations.triage import requeue
from ferryman.pipeline.outgoing import serialize, throttling
from ferryman.runtime import user_code
from ferryman.runtime.worker import Host, Worker
from ferryman.store.connection.link import Link
from ferryman.store.reports.message_filter import MessageFilter
from ferryman.testing import in_process

STEPS = 250
KEYS = 3
WRITERS = 3


class Crash(BaseException):
    """The process is gone: nothing after this point runs, and its transaction is undone."""


class World:
    def __init__(self, shop, seed, monkeypatch):
        self.shop = shop
        self.random = random.Random(seed)
        self.flaky = True
        self.fuse = None
        self.writers = [shop.connect() for _ in range(WRITERS)]
        self.uncommitted = {writer: [] for writer in self.writers}
        self.calls = 0
        # The model: each committed payment, and the payments that it has to follow.
        self.committed = defaultdict(list)
        self.follows = {}
        self.delivered = 0
        self.refused = set()

        shop.sql(f"""
            create table invoice (id int primary key, n int);
            create table line (invoice int, writer int, n int, primary key (invoice, writer));
            create table copy (key text primary key, body text);
            create table paid (id serial, key text, body int);
            insert into invoice select n, 0 from generate_series(1, {KEYS}) n""")
        shop.configure(
            Producer("invoices", source=Table("invoice", parts={"line": "invoice"}), skip_unchanged=seed % 2 == 0),
            Producer("payments", serializer=self.render),
            Consumer("invoices", topics=["in.invoices"], handler=self.copy, keep="latest" if seed % 3 else "all"),
            Consumer("payments", topics=["in.payments"], handler=self.pay, hold_key=True),
            interval=0.001,
        )
        shop.sql("update invoice set n = -1")
        for writer in self.writers:
            shop.sql("set lock_timeout = '1ms'", on=writer)
            writer.commit()
        shop.broker.refuse = self.refuse
        for module, name in ((serialize, "BATCH_ROWS"), (throttling, "BATCH_ROWS"), (user_code, "SAVEPOINTS")):
            monkeypatch.setattr(module, name, self.random.choice([2, 5, 50]))
        for name in ("rows", "run", "binary_rows"):
            monkeypatch.setattr(Link, name, self.fused(getattr(Link, name)))

    def fused(self, method):
        def statement(*arguments):
            if self.fuse is not None:
                self.fuse -= 1
                if self.fuse < 0:
                    raise Crash
            return method(*arguments)

        return statement

    def fails(self):
        return self.flaky and self.random.random() < 0.15

    def refuse(self, envelope):
        """Some refusals last until an operator comes, so that their messages use up their attempts."""
        if envelope.id in self.refused:
            return "refused again"
        if not self.fails():
            return None
        if self.random.random() < 0.5:
            self.refused.add(envelope.id)
        return "refused"

    def render(self, change):
        if self.fails():
            raise Reject("not now")
        return str(change.data)

    def copy(self, body, message):
        database.execute_sql(
            "insert into copy values (%s, %s) on conflict (key) do update set body = excluded.body", [message.key, body]
        )
        if self.fails():
            raise Reject("not now")

    def pay(self, body, message):
        database.execute_sql("insert into paid (key, body) values (%s, %s)", [message.key, body])
        if self.fails():
            raise Reject("not now")

    def write(self):
        writer, key = self.random.choice(self.writers), self.random.randint(1, KEYS)
        self.calls += 1
        n, me = self.calls, self.writers.index(writer)
        if self.random.random() < 0.5:
            ferryman.enqueue("payments", key, **self.random.choice([{"body": str(n)}, {"data": n}]), using=writer)
            self.follows[n] = {*self.committed[key], *(m for its, m in self.uncommitted[writer] if its == key)}
            self.uncommitted[writer].append((key, n))
            return
        line = f"insert into line values ({key}, {me}, {n % 2}) on conflict (invoice, writer) do update set n = {n % 2}"
        head = f"insert into invoice values ({key}, {n}) on conflict (id) do update set n = {n}"
        try:
            self.shop.sql(self.random.choice([line, line, head, f"delete from invoice where id = {key}"]), on=writer)
        except psycopg2.errors.LockNotAvailable:
            self.end(writer, commit=False)

    def end(self, writer=None, commit=None):
        writer = writer or self.random.choice(self.writers)
        commit = self.random.random() < 0.85 if commit is None else commit
        writer.commit() if commit else writer.rollback()
        for key, n in self.uncommitted[writer] if commit else ():
            self.committed[key].append(n)
        self.uncommitted[writer] = []

    def work(self):
        stage = self.random.choice(["serialize", "serialize", "publish", "publish", "dedupe", "deserialize"])
        worker = Worker(self.shop.settings, Host(), stage)
        assert worker.enlist()
        self.fuse = self.random.randrange(12) if self.random.random() < 0.25 else None
        try:
            in_process.STEPS[stage]()(worker)
        except Crash:
            pass
        finally:
            self.fuse = None
            worker._held_until = 0
            self.shop.sql("delete from ferryman.worker")

    def deliver(self):
        """As a reader does, which may begin again from before what it has stored."""
        sent = self.shop.broker.sent
        for offset in range(max(self.delivered - self.random.choice([0, 0, 3]), 0), len(sent)):
            self.store(sent[offset], partition=0, offset=offset)
        self.delivered = len(sent)

    def store(self, envelope, **place):
        record = {"key": envelope.key, "body": envelope.body, "message_id": envelope.id, **place}
        record["state_sequence"] = envelope.sequence if envelope.state else None
        self.shop.feed(envelope.topic.removeprefix("shop."), record)

    def arrive_late(self, count=1):
        """As the sends of a publisher that was frozen do: once more, after newer ones."""
        for envelope in self.random.sample(self.shop.broker.sent[: self.delivered], min(count, self.delivered)):
            self.store(envelope, partition=None, offset=None)

    def mend(self):
        self.refused.clear()
        for direction in ("outgoing", "incoming"):
            requeue(MessageFilter(direction), by="test")

    def send_again(self):
        finished = self.shop.sql("select id from ferryman.outgoing_finished order by id")
        if finished:
            requeue(MessageFilter("outgoing", ids=self.random.choice(finished)), by="test")

    def settle(self):
        self.flaky = False
        for writer in self.writers:
            self.end(writer)

        def quiet():
            self.deliver()
            self.mend()
            # An incoming state that failed stays failed if a newer one has passed it.
            return not self.shop.sql(
                """select 1 from ferryman.queued union all select 1 from ferryman.parked
                where (stage, status, state) is distinct from ('deserialize', 'processing_failed', true)"""
            )

        self.shop.drain_until(quiet)
        self.arrive_late(15)
        self.shop.drain_until(quiet)


def first_arrivals(pairs):
    by_key = defaultdict(dict)
    for key, n in pairs:
        by_key[int(key)].setdefault(n)
    return {key: list(numbers) for key, numbers in by_key.items()}


@pytest.mark.parametrize("seed", range(6))
def test_promises_hold_in_any_interleaving(shop, seed, monkeypatch):
    world = World(shop, seed, monkeypatch)
    actions = {world.write: 8, world.end: 3, world.work: 10, world.deliver: 1, world.mend: 0.5, world.send_again: 0.3}
    actions[world.arrive_late] = 0.5
    for action in world.random.choices(list(actions), list(actions.values()), k=STEPS):
        action()
    world.settle()

    applied = shop.sql("select key, body from paid order by id")
    for arrived in first_arrivals(shop.sent("shop.payments")), first_arrivals(applied):
        # Atomic, and at least once.
        assert {key: sorted(ns) for key, ns in arrived.items()} == {
            k: sorted(v) for k, v in world.committed.items() if v
        }
        # Key order.
        for numbers in arrived.values():
            assert all(world.follows[n] <= set(numbers[:place]) for place, n in enumerate(numbers))
    # Once in effect.
    assert max(Counter(applied).values()) == 1
    # An id names one body, and sequences rise within a key.
    sent = shop.broker.sent
    assert len({e.id for e in sent}) == len({(e.id, e.body) for e in sent})
    for key in {(e.topic, e.key) for e in sent}:
        sequences = [e.sequence for e in sent if (e.topic, e.key) == key]
        assert sequences == sorted(set(sequences))
    # Latest state, on the topic and in the receiver.
    lines = "select coalesce(json_agg(line order by writer), '[]') from line where invoice = id"
    rows = {str(id): {"id": id, "n": n, "line": its} for id, n, its in shop.sql(f"select *, ({lines}) from invoice")}
    assert {key: body for key, body in dict(shop.sent("shop.invoices")).items() if body} == rows
    assert {key: json.loads(body) for key, body in shop.sql("select * from copy") if body} == rows
