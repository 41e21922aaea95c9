"""Leases: a worker that stalls is taken over, and does no harm when it wakes."""

import threading
from contextlib import contextmanager

import pytest

import ferryman
from ferryman import Consumer, Producer, Table, database
from ferryman.pipeline.incoming import deserialize
from ferryman.pipeline.outgoing import serialize, throttling
from ferryman.pipeline.outgoing.publish import PublishStep
from ferryman.runtime.worker import Host, Worker
from tests.dispatching import workers_wanted
from tests.waiting import wait_until


class Stall:
    """Stops the first thread that reaches it, as a freeze would."""

    def __init__(self):
        self.reached, self.resume = threading.Event(), threading.Event()

    def __call__(self):
        if not self.reached.is_set():
            self.reached.set()
            self.resume.wait(30)


@contextmanager
def stalled(shop, stage, step, stall):
    worker = Worker(shop.settings, Host(linger=0), stage)
    assert worker.enlist()
    thread = threading.Thread(target=worker.run, args=[lambda: worker.drain(step)])
    thread.start()
    assert stall.reached.wait(20)
    try:
        yield worker
    finally:
        stall.resume.set()
        thread.join()


def expire(shop, worker):
    worker._held_until = 0
    shop.sql("update ferryman.worker set expires_at = now() where token = %s", worker.token)
    shop.sql("select ferryman.reap()")


@pytest.fixture
def stall_in_send(shop):
    """The client has taken the batch, and the process freezes before it is on the wire."""
    stall, send = Stall(), shop.broker.send

    def slow_send(envelopes, may_go_on):
        stall()
        return send(envelopes, lambda: True)

    shop.broker.send = slow_send
    return stall


def test_topic_ends_on_the_newest_state_after_a_frozen_publisher_wakes(shop, stall_in_send):
    shop.configure(Producer("prices", keep="latest"))
    shop.sql("select ferryman.enqueue('prices', 'k', '1')")
    with stalled(shop, "publish", PublishStep(), stall_in_send) as worker:
        expire(shop, worker)
        shop.sql("select ferryman.enqueue('prices', 'k', '2')")
        shop.drain()
    shop.drain()
    assert shop.sent() == [("k", 2), ("k", 1), ("k", 2)]
    newer, older, repeat = shop.broker.sent
    assert older.sequence < newer.sequence < repeat.sequence
    assert repeat.id == newer.id


def test_stalled_worker_holds_back_only_its_lane(shop, stall_in_send):
    shop.configure(Producer("payments"))
    shop.sql("select ferryman.enqueue('payments', (n % 20)::text, n::text) from generate_series(0, 199) n")
    with stalled(shop, "publish", PublishStep(), stall_in_send):
        shop.drain()
        assert 0 < len(shop.sent()) < 200
    shop.drain()
    for key in range(20):
        assert [body for its, body in shop.sent() if its == str(key)] == list(range(key, 200, 20))


def test_frozen_handler_loses_its_locks_and_its_writes(shop):
    stall = Stall()

    def count(body, message):
        database.execute_sql("update counter set n = n + 1")
        stall()

    shop.sql("create table counter as select 0 as n")
    shop.configure(Consumer("inbox", topics=["in"], handler=count))
    shop.feed("inbox", "once")
    with stalled(shop, "deserialize", deserialize.step, stall) as worker:
        expire(shop, worker)
        shop.drain()
        assert shop.statuses("incoming") == ["processed"]
    assert shop.sql("select n from counter") == [(1,)]


def test_frozen_serializer_cannot_put_its_old_reading_after_a_newer_one(shop):
    stall = Stall()
    shop.sql("create table price (id int primary key, n int)")
    shop.configure(Producer("prices", source=Table("price"), serializer=lambda c: (stall(), str(c.data["n"]))[1]))
    shop.sql("insert into price values (1, 1)")
    with stalled(shop, "serialize", serialize.step, stall) as worker:
        expire(shop, worker)
        shop.sql("update price set n = 2")
        shop.drain()
    shop.drain()
    assert shop.sent() == [("1", 2)]


def test_two_workers_at_once_have_one_effect(shop):
    stall, calls = Stall(), []
    shop.configure(Consumer("inbox", topics=["in"], handler=lambda body, message: (calls.append(body), stall())))
    shop.feed("inbox", "once")
    with stalled(shop, "deserialize", deserialize.step, stall):
        shop.drain()
    shop.drain()
    assert calls == ["once"]


def test_stage_has_no_more_workers_than_its_maximum(shop):
    shop.configure(Producer("payments"), workers={"publish": 2})
    shop.sql("select ferryman.enqueue('payments', n::text, '1') from generate_series(1, 50) n")
    assert workers_wanted(shop.settings, "outgoing") == ["publish"] * 2
    assert [Worker(shop.settings, Host(), "publish").enlist() for _ in range(3)] == [True, True, False]
    assert workers_wanted(shop.settings, "outgoing") == []


def test_messages_of_an_unknown_or_removed_producer_wait(shop):
    shop.configure(Producer("old"))
    before_the_deploy = shop.settings
    shop.sql("select ferryman.enqueue('old', 'a', '1')")
    shop.configure(Producer("new"))
    shop.sql("select ferryman.enqueue('new', 'b', '2')")
    after_the_deploy, shop.settings = shop.settings, before_the_deploy
    shop.drain("serialize")
    shop.settings = after_the_deploy
    shop.drain()
    assert shop.sql("select producer, status from ferryman.outgoing order by id") == [("old", "ready"), ("new", "sent")]
    shop.sql("select ferryman.enqueue('new', 'b', '3')")
    shop.settings = before_the_deploy
    shop.drain()
    assert shop.statuses() == ["ready", "sent", "ready"]


def test_deadlock_and_lost_connection_spend_no_attempt(shop):
    troubles = [
        "select pg_terminate_backend(pg_backend_pid())",
        "do $$ begin raise deadlock_detected; end $$",
    ]
    shop.configure(
        Consumer("inbox", topics=["in"], handler=lambda *_: troubles and database.execute_sql(troubles.pop()))
    )
    shop.feed("inbox", "a")
    shop.drain_until(lambda: shop.statuses("incoming") != ["new"])
    assert shop.sql("select status, attempts from ferryman.incoming") == [("processed", 0)]


@pytest.mark.parametrize(("slot", "messages", "pauses"), [(0, 5, 0), (1, 5, 1), (1, 25, 1)])
def test_a_further_worker_pauses_only_once_there_is_no_backlog(shop, monkeypatch, slot, messages, pauses):
    monkeypatch.setattr(throttling, "BATCH_ROWS", 10)
    shop.configure(Producer("paid", lanes=1))
    shop.sql("select ferryman.enqueue('paid', n::text, body => 'x') from generate_series(1, %s) n", messages)
    host, sent_by_then = Host(linger=0), []
    monkeypatch.setattr(host.stopping, "wait", lambda seconds: sent_by_then.append(len(shop.broker.sent)))
    workers = [Worker(shop.settings, host, "publish") for _ in range(2)]
    assert all(worker.enlist() for worker in workers)
    workers[slot].drain(PublishStep())
    assert sent_by_then == [messages] * pauses


@pytest.mark.empty_database
def test_row_hidden_by_a_policy_is_no_deletion(shop, postgres):
    role = f"owner_{shop.url.rpartition('/')[2]}"
    shop.sql(f"create role {role} login; grant create on database {shop.url.rpartition('/')[2]} to {role}")
    shop.sql(f"create table secret (id int primary key); alter table secret owner to {role}")
    shop.configure(Producer("secrets", source=Table("secret")), database_url=f"{shop.url}?user={role}")
    shop.sql("insert into secret values (1); alter table secret enable row level security, force row level security")
    shop.drain()
    assert shop.statuses() == ["new"]
    assert "row-level security" in shop.sql("select error from ferryman.lane where error is not null")[0][0]


def test_table_that_is_being_rewritten_is_not_read_as_empty(shop):
    shop.sql(f"alter database {shop.url.rpartition('/')[2]} set default_transaction_isolation = 'repeatable read'")
    shop.sql("create table price (id int primary key, n int)")
    ferryman.database.close_all()
    shop.configure(Producer("prices", source=Table("price")))
    shop.sql("insert into price values (1, 1)")
    rewriter = shop.connect()
    shop.sql("alter table price alter n type bigint", on=rewriter)
    thread = threading.Thread(target=shop.drain)
    thread.start()
    wait_until(lambda: shop.sql("select 1 from pg_locks where relation = 'price'::regclass and not granted"))
    rewriter.commit()
    thread.join()
    shop.drain_until(shop.sent)
    assert shop.sent() == [("1", {"id": 1, "n": 1})]


def test_suspect_whose_worker_is_shut_down_is_not_blamed(shop, monkeypatch):
    monkeypatch.setattr("ferryman.runtime.worker.SHUTDOWN_GRACE_SECONDS", 0)
    stall = Stall()
    shop.configure(Consumer("in", topics=["t"], handler=lambda body, message: stall(), lanes=1))
    shop.feed("in", "{}")
    shop.sql("update ferryman.lane set suspects = 5, suspect = (select id from ferryman.incoming), suspect_runs = 1")
    with stalled(shop, "deserialize", deserialize.step, stall) as worker:
        worker.host.stopping.set()
        wait_until(lambda: not shop.sql("select from ferryman.lane where holder is not null"))
    shop.drain_until(lambda: shop.statuses("incoming") != ["new"])
    assert shop.statuses("incoming") == ["processed"]
