"""Messages that are enqueued with `delay` or `at`."""

import uuid
from datetime import UTC, datetime, timedelta

import psycopg2
import pytest

import ferryman
from ferryman import FerrymanError, Producer, database
from ferryman.operations import triage
from ferryman.operations.messages import MessageFilter
from ferryman.operations.status import status
from ferryman.testing import clock


def enqueue(key, number, producer="out", **options):
    with database.atomic():
        return ferryman.enqueue(producer, key, body=str(number), **options)


def test_delayed_message_holds_nothing_back_is_no_backlog_and_can_be_discarded(shop):
    shop.configure(Producer("out"))
    enqueue("k", 4, delay=timedelta(hours=2))
    enqueue("k", 3, at=datetime.now(UTC) + timedelta(hours=1))
    unwanted = enqueue("k", 0, delay=60)
    enqueue("k", 1, at="2001-01-01T00:00Z")
    enqueue("k", 2, delay=0)
    shop.drain()
    assert shop.sent() == [("k", 1), ("k", 2)]
    (out,) = status(shop.settings).endpoints
    assert (out.counts["delayed"], out.pending, out.held, out.oldest_seconds) == (3, 0, 0, None)
    assert triage.requeue(MessageFilter("outgoing", ids=(unwanted,)), by="test").pending == 1
    assert triage.discard(MessageFilter("outgoing", ids=(unwanted,)), by="test").changed == 1
    shop.advance("3h")
    assert [number for _, number in shop.sent()] == [1, 2, 3, 4]


def test_due_message_takes_its_place_although_no_worker_was_running(shop, monkeypatch):
    monkeypatch.setattr("ferryman.pipeline.lanes.REVIVED_ROWS", 7)
    shop.configure(Producer("out"), Producer("states", keep="latest"))
    at = datetime.now(UTC) + timedelta(hours=1)
    with database.atomic():
        ferryman.enqueue_many("out", [{"key": "k", "data": n, "at": at} for n in range(1, 30)])
    enqueue("s", 1, "states", at=at)
    enqueue("k", 0)
    clock.bring_timers_forward(3601)
    with database.atomic():
        ferryman.enqueue_many("out", [{"key": key, "body": str(n)} for n in range(30, 100) for key in ("k", "other")])
    enqueue("s", 2, "states")
    shop.drain()
    assert [number for key, number in shop.sent() if key == "k"] == list(range(100))
    assert [number for key, number in shop.sent() if key == "s"][-1] == 2


def test_older_state_is_not_requeued_after_a_delayed_one(shop):
    shop.configure(Producer("out", keep="latest"))
    enqueue("k", 2, delay=60)
    older = MessageFilter("outgoing", ids=(enqueue("k", 1),))
    shop.drain()
    assert triage.requeue(older, by="test", dry_run=True).changed == 1
    shop.sql("update ferryman.parked set due_at = now()")
    shop.drain()
    assert (shop.sent(), triage.requeue(older, by="test").overtaken) == ([("k", 1), ("k", 2)], 1)


def test_sql_takes_a_delay_in_every_form_and_bad_times_are_refused(shop):
    shop.configure(Producer("out"))
    forms = [
        "body => '1'",
        "'k', '1'",
        "'k', '1'::json",
        "'k', '1'::jsonb",
        "'k', '1'::bytea",
        "key => 'k', data => '1'",
    ]
    for producer in ("'out'", "'out'::text", "'out'::varchar", "producer => 'out'"):
        for form in forms if "=>" not in producer else [forms[0]]:
            for timing in ("", ", delay => '1 month'", ", at => now() + '1 hour'"):
                shop.sql(f"select ferryman.enqueue({producer}, {form}{timing})")
    shop.drain()
    assert shop.statuses() == ["sent", "delayed", "delayed"] * 19

    for timing in ("delay => '-1 s'", "at => 'infinity'", "delay => '1 s', at => now()"):
        with pytest.raises(psycopg2.errors.InvalidParameterValue, match=r"100 years|only one of"):
            shop.sql(f"select ferryman.enqueue('out', body => '1', {timing})")
    for delay in (-1, float("nan"), 10**400, "5m", True):
        with pytest.raises(FerrymanError, match="delay= must be"):
            enqueue("k", 1, delay=delay)
    for at in (datetime(2030, 1, 1), "tomorrow", 5):
        with pytest.raises(FerrymanError, match="at= must be a datetime with a time zone"):
            enqueue("k", 1, at=at)
    shop.sql("drop domain ferryman.producer_name cascade")  # as before the migration
    with pytest.raises(FerrymanError, match="run `ferryman migrate`"):
        enqueue("k", 1, delay=5)


def test_a_grant_on_the_enqueue_without_a_delay_is_enough_to_call_it(shop):
    shop.configure(Producer("out"))
    role, connection = f"app_{uuid.uuid4().hex}", shop.connect()
    shop.sql(
        f"""create role {role}; grant usage on schema ferryman to {role};
        revoke execute on all functions in schema ferryman from public;
        grant execute on function ferryman.register, ferryman.enqueue(text, text, jsonb),
            ferryman.enqueue(text, text, text, json, json, text, text, text, text, text, boolean, bytea) to {role};
        set role {role}""",
        on=connection,
    )
    calls = "select ferryman.enqueue('out', 'k', body => '1') < ferryman.enqueue('out', 'k', '2'::jsonb)"
    assert shop.sql(calls, on=connection) == [(True,)]
