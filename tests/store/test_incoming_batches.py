"""Incoming messages that are queued in batches behave as those that have a row each."""

import pytest

import ferryman
from ferryman import Consumer
from ferryman.operations import triage
from ferryman.operations.status import status
from ferryman.operations.trace import trace
from ferryman.store.messages import endpoints, inbox, inbox_batches
from ferryman.store.messages.message import COLUMNS
from ferryman.store.reports.message_filter import MessageFilter

ROWS = 300


def records(**fields):
    return [{"key": str(n), "body": str(n), "message_id": f"m{n}", "offset": n} | fields for n in range(ROWS)]


def count(shop, table):
    return shop.sql(f"select count(*) from ferryman.{table}")[0][0]


@pytest.fixture
def seen():
    return []


@pytest.fixture
def handler(seen):
    return ferryman.batch(lambda messages: seen.extend(message.body for message in messages))


@pytest.fixture
def queued(shop, handler):
    shop.configure(Consumer("in", topics=["t"], handler=handler))
    shop.feed("in", *records())
    assert (count(shop, "queued_batch"), count(shop, "to_deserialize")) == (4, 0)
    return shop


def test_a_large_read_stays_in_batches_and_each_message_can_be_seen(queued, seen):
    for state in ("new", "processed"):
        assert queued.statuses("incoming") == [state] * ROWS
        assert status(queued.settings, lag=False).endpoints[0].counts[state] == ROWS
        assert [it.status for it in trace("in", "7").messages] == [state]
        queued.drain()
    assert sorted(map(int, seen)) == list(range(ROWS))
    assert [count(queued, it) for it in ("queued_batch", "incoming_batch", "incoming_history")] == [0, 4, 0]


def test_batches_hold_what_rows_would(shop, handler, monkeypatch):
    varied = records(headers=[("a", b"\xff")], type="é\0\\", source="s", content_type="c", reply_to="r")
    varied[1] |= {"key": None, "body": None, "headers": (), "timestamp": None}
    varied[2] |= {"key": b"\xff\0", "body": b"", "timestamp": 253_000_000_000.123}
    varied[3] |= {"key": None, "message_id": None, "timestamp": 1.7e9 + 0.001}
    varied[4] |= {"state_of": "p", "state_sequence": 0, "key": ""}
    shop.configure(*(Consumer(name, topics=["t"], handler=handler) for name in "ab"))
    shop.feed("a", *varied)
    monkeypatch.setattr(inbox_batches, "SMALLEST_SHARE", ROWS)
    shop.feed("b", *varied)
    assert count(shop, "to_deserialize") == ROWS
    own = ("id", "position", "lane", "registered_at", "last_tried_at")
    columns = ", ".join(f'"{name}"' for name in COLUMNS if name not in own)
    for view in ("queued", "incoming_finished"):
        stored = shop.sql(f"select row(lane - lane / 64 * 64, {columns})::text from ferryman.{view} order by id")
        assert stored[:ROWS] == stored[ROWS:] and len(stored) == 2 * ROWS
        shop.drain()


@pytest.mark.parametrize("takes_batch", [False, True])
def test_a_failure_a_log_line_and_a_repeat_each_touch_one_message(shop, takes_batch):
    def one(body, message):
        if body == "7":
            raise ValueError("no")
        if body == "8":
            message.log("noted")
        ferryman.database.execute_sql("insert into handled values (%s)", [body])

    many = ferryman.batch(lambda messages: [one(it.body, it) for it in messages])
    shop.sql("create table handled (n int primary key)")
    shop.configure(Consumer("in", topics=["t"], handler=many if takes_batch else one))
    shop.feed("in", *records(), {"key": "9", "body": "9", "message_id": "m9", "offset": ROWS})
    shop.drain()
    assert shop.statuses("incoming") == [*["processed"] * 7, "processing_failed", *["processed"] * 292, "duplicate"]
    assert shop.sql("select key, log from ferryman.incoming where log is not null") == [("8", "noted")]
    assert shop.sql("select count(*) from handled") == [(ROWS - 1,)]


def test_a_key_keeps_its_order_across_rows_and_batches(shop, handler, seen):
    shop.configure(Consumer("in", topics=["t"], handler=handler))
    for numbers in (range(3), range(3, 1200), range(1200, 1203), range(1203, 1500)):
        shop.feed("in", *({"key": "k", "body": str(n)} for n in numbers))
    assert count(shop, "queued_batch") == 4
    shop.drain()
    assert list(map(int, seen)) == list(range(1500))


def test_a_record_that_is_read_again_is_found_in_its_batch(queued):
    queued.feed("in", *records())
    assert count(queued, "incoming") == ROWS


def test_batches_count_towards_the_backlog(queued):
    queued.feed("in", {"offset": ROWS})
    endpoint = endpoints.id_of("consumer", "in")
    assert [inbox.is_behind(endpoint, limit) for limit in (10, ROWS, ROWS + 1)] == [True, True, False]


def test_one_message_of_a_batch_can_be_discarded(queued, seen):
    triage.discard(MessageFilter("incoming", key="7", statuses=("new",)), by="test")
    queued.drain()
    assert sorted(map(int, seen)) == [n for n in range(ROWS) if n != 7]


def test_batches_follow_a_change_of_lanes(queued, handler, seen):
    queued.configure(Consumer("in", topics=["t"], handler=handler, lanes=1))
    queued.drain()
    assert list(map(int, seen)) == list(range(ROWS))


def test_batches_are_deduplicated_once_the_consumer_keeps_only_the_latest(queued, handler, seen):
    for first in (ROWS, 2 * ROWS):
        queued.feed("in", *({"key": str(n), "body": str(first), "offset": first + n} for n in range(ROWS)))
    queued.configure(Consumer("in", topics=["t"], handler=handler, keep="latest"))
    queued.drain("dedupe")
    assert queued.statuses("incoming") == ["duplicate"] * 2 * ROWS + ["new"] * ROWS
