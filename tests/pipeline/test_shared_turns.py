"""Lightly loaded lanes share a turn, and each still has its own outcome. The serializer publishes its own bodies."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from ferryman import Consumer, Producer, Table, batch, database
from ferryman.pipeline import lanes
from ferryman.pipeline.incoming import deserialize
from ferryman.pipeline.outgoing import handover, serialize
from ferryman.pipeline.outgoing.handover import SerializeStep
from ferryman.pipeline.outgoing.publish import PublishStep
from ferryman.runtime.worker import Host, Worker
from ferryman.store.messages.tables import BATCH_ROWS
from ferryman.transports.protocol import Report
from tests.dispatching import workers_wanted
from tests.waiting import wait_until


@pytest.fixture(autouse=True)
def every_turn_is_quick(monkeypatch):
    monkeypatch.setattr(lanes, "QUICK_SECONDS", 600)
    monkeypatch.setattr("ferryman.runtime.worker.RENEW_SECONDS", 600)
    monkeypatch.setattr("ferryman.store.messages.workers.LEASE_SECONDS", 600)


@contextmanager
def turns_of(shop, stage, step, hints=None):
    """Yield a function that gives one worker its next turn."""
    worker = Worker(shop.settings, Host(hand_on=[].append if hints is None else hints.append), stage)
    assert worker.enlist()
    with database.borrowed():
        yield lambda: step(worker)
    worker.run(lambda: None)


@pytest.fixture
def sends(shop):
    """The keys of each call of the broker."""
    calls, send = [], shop.broker.send

    def noting(envelopes, may_go_on):
        calls.append([envelope.key.decode() for envelope in envelopes])
        return send(envelopes, may_go_on)

    shop.broker.send = noting
    return calls


def enqueue(shop, producer, count, body="'1'"):
    shop.sql(f"select ferryman.enqueue(%s, n::text, body => {body}) from generate_series(1, %s) n", producer, count)


@contextmanager
def publisher_after_a_quick_turn(shop, producer):
    enqueue(shop, producer, 1)
    with turns_of(shop, "publish", PublishStep()) as turn:
        assert turn()
        shop.broker.sent.clear()
        yield turn


def statuses(shop):
    return Counter(shop.statuses()[1:])


@pytest.mark.parametrize("count", [20, 400])
def test_light_lanes_of_several_producers_go_out_in_one_send(shop, sends, count):
    shop.configure(Producer("a"), Producer("b"))
    with publisher_after_a_quick_turn(shop, "a") as turn:
        enqueue(shop, "a", count)
        enqueue(shop, "b", count)
        assert turn()
    assert list(map(len, sends)) == [1, 2 * count]
    assert len({envelope.ordering_key for envelope in shop.broker.sent}) == 2 * count
    assert statuses(shop) == {"sent": 2 * count}
    recorded = shop.sql('select topic, key, "offset" from ferryman.outgoing order by id offset 1')
    assert [(topic, key) for topic, key, _ in sorted(recorded, key=lambda row: (row[0], row[2] or 0))] == sorted(
        [(envelope.topic, envelope.key.decode()) for envelope in shop.broker.sent], key=lambda pair: pair[0]
    )


@pytest.mark.parametrize(
    ("count", "body"), [(3 * BATCH_ROWS, "'1'"), (40, "repeat('1', 200000)")], ids=["many messages", "many bytes"]
)
def test_a_heavy_lane_has_a_turn_of_its_own(shop, sends, count, body):
    shop.configure(Producer("a"))
    with publisher_after_a_quick_turn(shop, "a") as turn:
        enqueue(shop, "a", count, body)
        assert turn()
    assert shop.sql("select count(distinct hashtext(key) & 3) from unnest(%s) key", sends[1]) == [(1,)]


def test_after_a_slow_turn_each_lane_has_its_own(shop, sends, monkeypatch):
    shop.configure(Producer("a"))
    with publisher_after_a_quick_turn(shop, "a") as turn:
        monkeypatch.setattr(lanes, "QUICK_SECONDS", 0)
        for _ in range(2):
            enqueue(shop, "a", 20)
            assert turn()
    assert len(sends[1]) == 20
    assert len(sends[2]) < 20


def test_a_refusal_and_an_outage_count_only_against_their_own_messages(shop):
    def send(envelopes, may_go_on):
        topics = {index: envelope.topic for index, envelope in enumerate(envelopes)}
        refused = {index: "no" for index, topic in topics.items() if topic == "refusing"}
        unsent = {index for index, topic in topics.items() if topic == "leaderless"}
        return Report([0] * len(topics), list(topics), refused, unsent, "it has no leader")

    shop.configure(*(Producer(name, topic=name, keep="latest") for name in ("sound", "refusing", "leaderless")))
    with publisher_after_a_quick_turn(shop, "sound") as turn:
        shop.broker.send = send
        for name in ("refusing", "sound", "leaderless"):
            enqueue(shop, name, 20)
        assert turn()
    outcomes = "select producer, status, attempts, count(*) from ferryman.outgoing group by 1, 2, 3 order by 1"
    assert shop.sql(outcomes) == [
        ("leaderless", "ready", 0, 20),
        ("refusing", "send_failed", 1, 20),
        ("sound", "sent", 0, 21),
    ]
    troubled = "select distinct name from ferryman.lane l, ferryman.endpoint e where e.id = endpoint and l.error <> ''"
    assert shop.sql(troubled) == [("leaderless",)]
    assert shop.sql("select count(*) from ferryman.doubt") == [(20,)]


def test_a_send_that_cannot_be_recorded_fails_alone_and_nothing_is_sent_twice(shop, sends):
    shop.configure(Producer("a"))
    with publisher_after_a_quick_turn(shop, "a") as turn:
        shop.sql("alter table ferryman.outgoing_batch add check (not key && '{7}')")
        shop.sql("alter table ferryman.outgoing_history add check (key <> '7')")
        enqueue(shop, "a", 20)
        assert turn()
    assert list(map(len, sends)) == [1, 20]
    assert statuses(shop) == {"sent": 19, "send_failed": 1}


def test_a_bug_in_a_shared_turn_frees_its_lanes(shop):
    shop.configure(Producer("a"))
    with publisher_after_a_quick_turn(shop, "a") as turn:
        send, shop.broker.send = shop.broker.send, lambda *_: {}["surprise"]
        enqueue(shop, "a", 20)
        assert turn()
        shop.broker.send = send
        shop.drain()
    assert statuses(shop) == {"sent": 20}


@pytest.fixture
def items(shop):
    shop.sql("create table item (id int primary key, n int)")
    shop.configure(Producer("items", source=Table("item")))


@pytest.mark.usefixtures("items")
def test_a_shared_turn_folds_the_lanes_that_need_it_and_serializes_the_others(shop):
    shop.sql("insert into item values (0, 0)")
    with turns_of(shop, "serialize", serialize.step) as turn:
        assert turn()
        shop.sql("insert into item select generate_series(1, 20), 0; update item set n = 1 where id = 3")
        shop.sql("""select ferryman.enqueue('items', '21', data => '{"n": 5}')""")
        assert turn()
    assert statuses(shop) == {"ready": 21, "duplicate": 1}
    shop.drain()
    assert {key: body["n"] for key, body in shop.sent() if body["n"]} == {"3": 1, "21": 5}


@pytest.mark.usefixtures("items")
def test_the_serializer_publishes_its_own_bodies_and_keeps_the_lanes_for_itself(shop, sends):
    hints = []
    shop.sql("insert into item values (0, 0)")
    with turns_of(shop, "serialize", SerializeStep(), hints) as turn:
        assert turn()
        shop.sql("insert into item select generate_series(1, 20), 0")
        assert turn()
        assert (list(map(len, sends)), hints) == ([1, 20], [])
        assert shop.sql("select slot from ferryman.worker where stage = 'publish'") == [(1,)]

        shop.sql("update item set n = 1")
        served = "update ferryman.lane set served_at = now() - interval %s"
        shop.sql(served, "0.2 s")
        assert workers_wanted(shop.settings, "outgoing") == ["serialize"]
        with database.atomic():  # the clock stands still in a transaction
            database.execute_sql(served, ["0 s"])
            reserved = "select count(reserved_for) from ferryman.lane_state"
            assert database.execute_sql(reserved).fetchone() == (8,)
    assert shop.sql("select count(*) from ferryman.worker") == [(0,)]
    assert shop.sql("select count(reserved_for) from ferryman.lane") == [(0,)]


@pytest.mark.usefixtures("items")
@pytest.mark.parametrize(
    ("statement", "hinted"),
    [
        ("insert into ferryman.pause (stage, target, paused_by) values ('publish', '*', 'test')", []),
        ("insert into ferryman.stage (name, max_workers) values ('publish', 1)", ["publish"]),
        (f"insert into item select generate_series(1, {5 * BATCH_ROWS}), 0", ["publish"]),
    ],
    ids=["pause", "maximum", "backlog"],
)
def test_the_serializer_leaves_publishing_alone(shop, statement, hinted):
    hints = []
    shop.sql(f"delete from ferryman.stage; insert into item values (0, 0); {statement}")
    with turns_of(shop, "serialize", SerializeStep(), hints) as turn:
        assert turn()
    assert (shop.sent(), hints) == ([], hinted)


@pytest.mark.usefixtures("items")
def test_a_broker_that_kept_a_serializer_waiting_is_left_to_the_publishers(shop, sends, monkeypatch):
    monkeypatch.setattr(handover, "_SHUNNED_TIMES", 1e9)
    hints = []
    for key, quick_seconds in ((1, 0), (2, 600)):
        monkeypatch.setattr(lanes, "QUICK_SECONDS", quick_seconds)
        shop.sql("insert into item values (%s, 0)", key)
        with turns_of(shop, "serialize", SerializeStep(), hints) as turn:
            assert turn()
    assert (sends, hints) == ([["1"]], ["publish"] * 2)


@pytest.mark.usefixtures("items")
@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        "holds_lane('publish', l.id, 'mine', e.fingerprint)",
        "save_lane('publish', l.id, 'mine', null, true, 0, '{}', '{}', 0, 0, null, 0, null)",
    ],
)
def test_a_holder_that_has_waited_for_an_update_of_its_lane_knows_whether_it_still_has_it(shop, call, lost):
    shop.sql("update ferryman.lane set holder = 'mine'")
    operator = shop.connect()
    shop.sql("update ferryman.lane set rest_until = now(), holder = %s", "other" if lost else "mine", on=operator)
    asking = f"""select ferryman.{call} from (select * from ferryman.lane limit 1) l
        join ferryman.endpoint e on e.id = l.endpoint"""
    waiting = "select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(shop.sql, asking, on=shop.connect(autocommit=True))
        wait_until(lambda: shop.sql(waiting))
        operator.commit()
        assert answer.result() == [(not lost,)]


def test_a_backlog_keeps_its_handler_for_several_batches(shop, monkeypatch):
    calls = []
    monkeypatch.setattr(lanes, "STAY_SECONDS", 600)
    handler = batch(lambda messages: calls.append(messages[0].consumer))
    shop.configure(*(Consumer(name, topics=[name], handler=handler, lanes=1) for name in ("behind", "other")))
    shop.feed("behind", *["{}"] * 1500)
    shop.feed("other", "{}")
    shop.sql("update ferryman.lane set served_at = now() - (1000 - id) * interval '1 s'")
    with turns_of(shop, "deserialize", deserialize.step) as turn:
        while turn():
            pass
    assert calls == ["behind"] * 3 + ["other"]
