"""`raise Again` in handlers and serializers."""

from datetime import timedelta

import pytest

import ferryman
from ferryman import Again, Consumer, Producer, database
from ferryman.operations import triage
from ferryman.operations.messages import MessageFilter


def test_handler_is_undone_and_tried_again_with_its_key_behind_it(shop):
    calls = []

    @ferryman.batch
    def handler(messages):
        for message in messages:
            database.execute_sql("insert into seen (body) values (%s)", [message.body])
            if message.body == "first" and message.attempts < 2:
                message.log("no answer")
                raise Again(after=timedelta(seconds=30)) from ConnectionError(f"503, try {message.attempts}")
            calls.append((message.body, message.attempts))

    shop.sql("create table seen (n serial, body text)")
    shop.configure(Consumer("inbox", topics=["in"], handler=handler, lanes=1))
    others = [{"key": str(n), "body": "other"} for n in range(60)]  # enough to be stored as a batch
    shop.feed("inbox", {"key": "k", "body": "first"}, *others, {"key": "k", "body": "second"})
    shop.advance(29)
    of_key = "select status, held, attempts, error, log from ferryman.incoming where key = 'k' order by id"
    assert shop.sql(of_key) == [
        ("waiting", False, 1, "ConnectionError: 503, try 0", "no answer"),
        ("new", True, 0, None, None),
    ]
    assert shop.sql("select body, count(*) from seen group by 1") == [("other", 60)]
    shop.advance(32)
    assert calls[-2:] == [("first", 2), ("second", 0)]
    assert shop.sql("select body from seen where body <> 'other' order by n") == [("first",), ("second",)]


def test_handler_backs_off_and_fails_with_the_last_cause(shop):
    tries = []

    def handler(body, message):
        if body == "down":
            tries.append(message.attempts)
            raise Again(reason=f"try {message.attempts}")

    shop.configure(Consumer("inbox", topics=["in"], handler=handler, wait_timeout=1000))
    # States from another Ferryman, which would pass one that waits for a row.
    for sequence, body in enumerate(["down", "up"], 1):
        shop.feed("inbox", {"key": "k", "body": body, "message_id": body, "state_sequence": sequence})
    shop.advance(900)
    assert (tries, shop.statuses("incoming")) == (list(range(10)), ["waiting", "new"])
    shop.advance(101)
    assert shop.sql("select status, attempts, error from ferryman.incoming order by id") == [
        ("processing_failed", 10, "waited 1000 s in vain: try 9"),
        ("processed", 0, None),
    ]
    shop.feed("inbox", "down")
    shop.advance(1001)
    triage.requeue(MessageFilter("incoming"), by="test")
    shop.advance(2)
    assert (tries[-2:], shop.statuses("incoming")[-1]) == ([0, 1], "waiting")


@pytest.mark.parametrize("keep", ["all", "latest"])
def test_serializer_waits_with_its_key_behind_it(shop, keep):
    def serializer(change):
        if change.data == "never" or (change.data == 1 and change.attempts < 1):
            raise Again(after=30)
        return "0" if change.data == "then" else str(change.data)

    def enqueue(key, **message):
        with database.atomic():
            ferryman.enqueue("out", key, **message)
        shop.drain()

    shop.configure(Producer("out", serializer=serializer, keep=keep, wait_timeout=100))
    enqueue("k", data=1)
    enqueue("k", body="2")
    enqueue("other", data=3)
    enqueue("lost", data="never")
    enqueue("lost", data="then")
    assert (shop.sent(), shop.statuses()) == ([("other", 3)], ["waiting", "new", "sent", "waiting", "new"])
    shop.advance(31)
    assert [body for key, body in shop.sent() if key == "k"] == {"all": [1, 2], "latest": [2]}[keep]
    shop.advance(70)
    assert shop.statuses()[3:] == {"all": ["processing_failed", "new"], "latest": ["duplicate", "sent"]}[keep]


@pytest.mark.parametrize("after", ["soon", float("nan"), float("inf"), object()])
def test_after_must_be_seconds(after):
    with pytest.raises(ValueError, match="takes seconds"):
        Again(after)
