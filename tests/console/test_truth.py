"""An action applies to what was shown, and a page says only what is true."""

from datetime import UTC, datetime
from urllib.parse import quote

import pytest

import ferryman
from ferryman import Consumer, Event, EventHandler, Kafka, Producer, RabbitMQ, Reject
from ferryman.operations import controls, find, verify
from ferryman.operations.backfill import start_backfill
from ferryman.operations.foreground import run_here
from ferryman.operations.messages import parse_time
from ferryman.operations.verification import rounds
from ferryman.store.upkeep import expiry
from tests.console.scenes import open_shop, order, words


def reject(body, message):
    if body != "fine":
        raise Reject(body)


STOCK = Consumer("stock", topics=["stock"], handler=reject)


def discard_link(page, cause):
    return page.xpath("//tr[td/a = $cause]//a[. = 'Discard']/@href", cause=cause)[0]


def test_a_cause_is_discarded_and_nothing_else(shop, visit):
    open_shop(shop, STOCK)
    shop.feed("stock", *["unknown warehouse"] * 3, *["unknown warehouse zone"] * 2, "a", "b", "c", "d")
    shop.drain()
    # An earlier release stored these as they came.
    stored = {"a": "\r\n late \r\nmore", "b": "", "c": "GET /?token=hunter failed", "d": "GET /?token=other failed"}
    for body, error in stored.items():
        shop.sql("update ferryman.parked set error = %s where error = %s", error, body)
    console = visit()
    assert "hunter" not in console.get("/incoming").text
    masked = console.page("/incoming").xpath("//td/a[contains(., 'token')]/text()")[0]
    for cause, count in (("unknown warehouse", 3), ("late", 1), ("(no text)", 1), (masked, 1)):
        question = console.page(discard_link(console.page("/incoming"), cause))
        assert f"{count} stock processing failed" in words(question)
        assert f"Discarded {count} message" in words(console.submit(question))
    assert shop.statuses("incoming").count("processing_failed") == 3


def test_a_question_is_asked_again_if_its_messages_have_changed(shop, visit):
    open_shop(shop)
    first, second, third = (order(shop, key, "unknown") for key in "abc")
    console = visit()
    everything = console.page("/incoming/discard?all=1")
    seen = "&".join(f"seen={it}" for it in console.page("/incoming").xpath("//input[@name='seen']/@value"))
    shop.sql("insert into customer values ('unknown')")
    console.submit(console.page(f"/incoming/requeue?id={first}"))
    shop.drain()
    order(shop, "late", "nobody")

    ticked = console.text(f"/incoming/requeue?status=failed&id={first}&id={second}&{seen}")
    assert f"Requeue 1 incoming message? Message #{first} is already processed" in ticked
    assert "is already processed" in console.text(f"/incoming/requeue?status=failed&id={first}")
    assert "nothing to requeue Skipped: 1 message already processed" in console.text(f"/incoming/requeue?id={first}")
    again = console.submit(everything)
    assert "Discard 2 incoming messages? Nothing was done, because 3 messages were shown, and 2 match" in words(again)
    assert "discarded" not in shop.statuses("incoming")
    console.submit(again)
    assert shop.sql("select id from ferryman.incoming where status = 'discarded' order by id") == [(second,), (third,)]

    deliberate = console.page(f"/incoming/{first}").forms[0]
    question = console.page("/incoming/requeue?" + "&".join(map("=".join, deliberate.form_values())))
    assert "a second time" in words(question) and not question.xpath("//*[@autofocus]")
    assert "Requeued 1 message" in words(console.submit(question))


def test_a_queue_that_is_moving_can_be_discarded_and_a_skipped_requeue_is_not_green(shop, visit):
    open_shop(shop)
    shop.sql("select ferryman.enqueue('payments', 'p', '{}')")
    old = order(shop, "a", "unknown")
    console = visit()
    shop.sql("insert into invoice values (1, 1)")
    question = console.page("/outgoing/discard?all=1&status=new,ready")
    controls.pause([], "producer:invoices", by="me")
    shop.drain()
    notice = console.submit(question).xpath("//*[@role='status']")[0]
    assert (notice.text, notice.get("class")) == (
        "Discarded 1 message. Skipped 1 message that had moved on.",
        "notice warn",
    )
    question = console.page(f"/incoming/requeue?id={old}")
    order(shop, "a")
    assert console.submit(question).xpath("//*[@role='status']/@class") == ["notice warn"]


def test_resuming_lifts_only_the_pauses_that_were_shown(shop, visit):
    open_shop(shop, events=[Event("repriced", [EventHandler(reject, pool="slow")])])
    console = visit()
    offered = console.page("/controls").xpath("//*[@id='pause']//input[@name='target']/@value")
    assert {"pool:slow", "pool:upkeep"} <= set(offered)
    controls.pause([], "producer:invoices", by="me")
    page = console.page("/controls")
    controls.resume(["publish"], by="a colleague")
    for target in ("producer:invoices", "producer:payments"):
        controls.pause(["publish"], target, by="a colleague")
    form = page.xpath("//form[button = 'Resume all']")[0]
    data = {"token": form.fields["token"], "pause": form.xpath("input[@name='pause']/@value")}
    console.client.post(form.action, data=data)
    assert 'Resumed serialize for producer "invoices". Still paused: publish for' in console.text("/controls")
    assert [it.paused_by for it in controls.pauses()] == ["a colleague"] * 2

    question = console.submit(page, "/pause", target="broker:main", stage="register")
    assert "1 producer: invoices" in words(question) and len(controls.pauses()) == 2
    assert "changes are dropped" in words(console.submit(question))


def test_a_backfill_to_a_topic_that_would_be_refused_does_not_start(shop, visit, kafka):
    open_shop(shop)
    console = visit()
    refusal = console.submit(console.page("/controls"), "/backfill", to="shop invoices copy")
    assert "not a topic that can be written" in words(refusal) and not shop.sql("select from ferryman.job")
    assert "1 to 249" in Kafka(kafka.url).topic_fault("счета")
    assert "255 bytes" in RabbitMQ("amqp://localhost").topic_fault("k" * 256)


def test_find_goes_by_the_newest_message_of_each_endpoint(shop, visit, monkeypatch):
    monkeypatch.setattr(find, "LOOK_BACK", 5)
    open_shop(shop, STOCK)
    failed, newest = order(shop, "7", "unknown"), order(shop, "7")
    shop.feed("stock", *[{"key": "7", "body": "fine"}] * 120)
    shop.drain()
    console = visit()
    text = console.text("/find?key=7+")
    assert "stock 7 : Its handler applied it" in text and "orders 7 : Its handler applied it" in text
    assert f"The earlier message #{failed} failed" in text and "was not applied" not in text
    assert f"The message with this id Message Status Key Through Topic When Error #{newest}" in (
        text := console.text(f"/find?key=%23{newest}")
    )
    assert "No message has" not in text
    assert "invoices column id of table invoice" in console.text("/find?key=INV-7")
    assert "The key of invoices is column id" in console.text("/outgoing?name=invoices")
    assert f"#{newest}" in console.text("/incoming?key=7+&name=orders+&topic=web.orders+&since=2020-01-01+10:00:27+UTC")
    for time in ("0001-01-01T00:00+14:00", "9999-12-31T23:59-14:00", "999999999 weeks", "2026-13-01", "5 ms"):
        assert "is not a time" in console.text(f"/incoming?since={quote(time)}", 400)
    console.page(f"/incoming?since={quote('2020-01-01T00:00+23:00')}")


@pytest.mark.parametrize("text", ["1 hour", "1h ", "60 min ago", "3600 Seconds"])
def test_an_age_is_read_as_people_and_pages_write_it(text):
    assert round((datetime.now(UTC) - parse_time(text)).total_seconds(), -2) == 3600


def test_a_requeued_message_is_counted_once_and_the_metric_never_falls(shop, visit):
    open_shop(shop, STOCK)
    shop.feed("stock", *["fine"] * 40)
    shop.drain()
    console = visit()
    console.submit(console.page("/incoming/requeue?all=1&status=processed"))
    assert "Processed in the last hour 0 0 in the history" in console.text("/")
    shop.drain()
    assert "Processed in the last hour 40 40 in the history" in console.text("/")
    assert 'name="stock",status="processed"} 80' in console.get("/metrics").text
    shop.sql("update ferryman.tally set minute = minute - interval '9 days' + interval '1 second'")
    assert expiry.compact_tally() and "hour 0 40 in the history" in console.text("/")


def test_a_verification_says_what_it_found_and_what_it_could_not_judge(shop, visit, monkeypatch):
    monkeypatch.setattr(rounds, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(rounds, "REST_SECONDS", 0)
    monkeypatch.setenv("FERRYMAN_OPERATOR", "on-call")
    open_shop(shop)
    controls.pause([], "producer:invoices", by="me")
    shop.sql("insert into invoice values (1, 1), (2, 2)")
    job = run_here(shop.settings, verify.start_verify(shop.settings, "invoices").id)
    console = visit()
    assert "Result 2 keys could not be judged, as the producer is paused." in console.text(f"/jobs/{job.id}")
    console.submit(console.page("/outgoing/discard?all=1&status=new"))
    run_here(shop.settings, verify.start_verify(shop.settings, "invoices", repair=True).id)
    assert "2 differences 2 repaired" in console.text("/controls")
    start_backfill(shop.settings, "invoices")
    audit = console.text("/audit")
    assert "on-call verify producer:invoices with repair" in audit and "on-call backfill producer:invoices" in audit


def leak(*_):
    raise ValueError("401 for url 'https://api.example/v1?token=" + "hunter" + "2'")


def test_no_page_and_no_log_has_an_errors_secret(shop, visit, caplog):
    leaking = Producer("cards", serializer=leak), Consumer("stock", topics=["stock"], handler=leak)
    open_shop(shop, *leaking, events=[Event("repriced", [EventHandler(leak)])])
    shop.feed("stock", {"body": "{}", "key": "k", "headers": [("Authorization", b"Basic hunter2")]})
    shop.broker.refuse = lambda envelope: "refused https://hooks.example/?token=hunter2"
    with ferryman.database.atomic():
        ferryman.enqueue("cards", "k", data={}), ferryman.enqueue("payments", "k", body="{}")
        (job,) = ferryman.emit("repriced")
    shop.drain()
    console = visit()
    ways = ("incoming", "outgoing")
    messages = [f"/{way}/{it}" for way in ways for (it,) in shop.sql(f"select id from ferryman.{way}")]
    for address in ("/", "/events", f"/jobs/{job}", "/incoming", "/outgoing", "/find?key=k", *messages):
        assert "hunter2" not in (html := console.get(address).text) and "token=***" in html, address
    assert "hunter2" not in caplog.text


def test_a_gap_is_shown_and_only_what_was_shown_is_acknowledged(shop, visit):
    open_shop(shop)
    add = """insert into ferryman.gap (endpoint, topic, partition, first_offset, last_offset)
        select id, 'web.orders', %s, 10, 14 from ferryman.endpoint where name = 'orders'"""
    shop.sql(add, 0)
    console = visit()
    page = console.page(console.page("/").xpath("//a[. = 'See the gaps']/@href")[0])
    assert "web.orders 0 10 to 14 5" in words(page)
    shop.sql(add, 1)
    assert "Acknowledged 1 gap" in words(console.submit(page, reason="sent again"))
    assert shop.sql("select partition from ferryman.gap") == [(1,)]
    assert "Nothing was done, because a gap has grown" in words(console.submit(page))
