from dataclasses import replace
from datetime import UTC, datetime

import redis

import ferryman
from ferryman import Kafka, Producer
from ferryman.console import triage
from ferryman.errors import Outage
from ferryman.operations.verification import rounds
from tests.console.scenes import open_shop, order, words
from tests.waiting import wait_until

MARKUP = "<i id=x>\"'</i>"


def test_the_search_says_whether_an_invoice_arrived_and_why_not(shop, visit):
    open_shop(shop)
    shop.broker.refuse = lambda envelope: "the topic is read-only" if envelope.key == b"1042" else None
    shop.sql("insert into invoice values (1041, 1), (1042, 2)")
    shop.drain_until(lambda: shop.sql("select id from ferryman.outgoing where attempts = 3"))
    console = visit()
    assert "The broker confirmed it on shop.invoices" in console.text("/find?key=1041")
    assert "refused it 3 times" in (answer := console.text("/find?key=+1042+")) and "the topic is read-only" in answer
    assert "No message has the key 1043" in console.text("/find?key=1043")


def test_the_search_answers_with_the_message_that_tells(shop, visit):
    open_shop(shop)
    shop.sql("insert into invoice values (1042, 0)")
    for total in range(1, 60):
        shop.sql("update invoice set total = %s", total)
    shop.drain()
    # Whichever registration a fold keeps, here the first, stands for the others.
    shop.sql("update ferryman.outgoing_history set id = 0 where status = 'sent'")
    assert shop.statuses().count("duplicate") == 59
    shop.broker.refuse = lambda envelope: "the topic is read-only"
    shop.sql("select ferryman.enqueue('payments', '1042', '{}') from generate_series(1, 60)")
    shop.drain_until(lambda: shop.sql("select id from ferryman.outgoing where attempts = 3"))
    notices = visit().page("/find?key=1042").xpath("//div[contains(@class, 'notice')][b]")
    payment, invoice = (" ".join(it.text_content().split()) for it in notices)
    assert payment.startswith("payments 1042: It was not sent") and payment.endswith("the topic is read-only")
    assert invoice.startswith("invoices 1042: The broker confirmed it")


def test_one_cause_takes_one_line_of_the_banner(shop, visit):
    open_shop(shop, *(Producer(f"p{number}") for number in range(8)))
    shop.sql("select ferryman.enqueue('p' || n, 'k', '{}') from generate_series(0, 7) n")
    shop.sql("update ferryman.lane set error = 'no route to host' where stage = 'publish'")
    (line,) = visit().page("/").xpath("//ul[@class='banner']/li[contains(., 'no route to host')]")
    assert line.findtext("b").endswith(" and 5 more")


def test_the_banner_names_a_missing_worker_and_a_stale_trigger(shop, visit, redis_server):
    open_shop(shop, redis_url=redis_server.url)
    shop.sql("alter table invoice disable trigger user")
    with redis.Redis.from_url(redis_server.url) as client:
        client.set(tick := f"ferryman:{shop.settings.name}:clock", datetime.now(UTC).isoformat())
        text = visit().text("/")
        client.delete(tick)
    assert "no worker has taken a tick" in text and 'the triggers on "invoice" are missing, disabled or stale' in text


def test_a_stage_is_drawn_as_paused_only_if_all_of_it_is(shop, visit):
    open_shop(shop)
    console = visit()
    console.submit(console.page("/controls"), "/pause", target="producer:payments")
    assert "publish idle 1 paused" in console.text("/")
    console.submit(console.page("/controls"), "/pause")
    assert "publish paused" in console.text("/")


def test_the_banner_names_what_is_wrong(shop, visit, redis_server, monkeypatch):
    open_shop(shop, redis_url=redis_server.url)

    def down(subscription):
        raise Outage("no broker answers")

    monkeypatch.setattr(shop.broker, "lag", down)
    console = visit()
    console.submit(console.page("/controls"), "/pause", target="producer:payments", reason="a migration")
    shop.sql("alter table invoice rename id to number; insert into invoice values (1, 1)")
    text = wait_until(lambda: "no broker answers" in (text := console.text("/")) and text)
    for cause in ("the clock has not ticked", "paused for", "a migration", "were not captured"):
        assert cause in text
    shop.sql("select ferryman.enqueue('payments', 'p', 'waits')")
    assert "a migration" in console.text(f"/outgoing/{shop.sql('select id from ferryman.outgoing')[0][0]}")


def test_a_register_filters_groups_and_pages(shop, visit):
    open_shop(shop)
    shop.feed("orders", *({"key": str(n), "body": f'{{"customer": "c{n}"}}'} for n in range(60)))
    order(shop, "good")
    console = visit()

    def keys(page):
        return page.xpath("//form[@id='selection']//span[@class='mono']/text()")

    first = console.page("/incoming?status=failed&name=orders&key=&since=1h")
    assert keys(first) + keys(console.page(first.xpath("//a[@rel='next']/@href")[0])) == [*map(str, range(59, -1, -1))]
    assert "there is no customer: '…' orders 60" in words(first)
    assert keys(console.page("/incoming?status=processed")) == keys(console.page("/incoming?key=good")) == ["good"]
    assert "No message matches" in console.text("/incoming?until=1h")
    assert "is not a time" in console.text("/incoming?since=soon", 400)
    for query in ("status=sent", "name=x", "before=-1", f"before={10**30}", "id=²"):
        console.page(f"/incoming?{query}", 400)
    for address in ("/incoming?key=%00%ff&error=%25", "/find?key=%00", "/events?name=%00", "/?over=x"):
        console.page(address)
    for address in ("/incoming/999999", "/jobs/999999", "/nowhere"):
        console.page(address, 404)


def test_only_what_was_counted_is_changed(shop, visit):
    open_shop(shop)
    first, second, _ = (order(shop, key, "unknown") for key in "abc")
    console = visit()
    assert "no message is selected" in console.text("/incoming/discard", 400).lower()
    question = console.page(f"/incoming/discard?id={first}&id={second}")
    assert "Discard 2 incoming messages?" in words(question)
    assert "Discarded 2 messages." in words(console.submit(question, reason="sent by mistake"))

    question = console.page("/incoming/requeue?all=1")
    assert "Requeue 1 incoming message?" in words(question)
    order(shop, "late", "unknown")
    assert "Requeued 1 message." in words(console.submit(question))
    assert shop.statuses("incoming") == ["discarded", "discarded", "new", "processing_failed"]
    assert "local (console) discard" in (audit := console.text("/audit")) and "sent by mistake" in audit


def test_a_large_requeue_is_left_to_a_job(shop, visit, monkeypatch):
    monkeypatch.setattr(triage, "AT_ONCE", 2)
    open_shop(shop)
    for key in "abc":
        order(shop, key, "unknown")
    shop.sql("insert into customer values ('unknown')")
    console = visit()
    assert "A job will requeue 3 messages" in words(console.submit(console.page("/incoming/requeue?all=1")))
    shop.drain_until(lambda: shop.statuses("incoming") == ["processed"] * 3)
    assert "done requeue incoming 3 of 3" in console.text("/controls")


def test_a_messages_text_is_only_ever_text(shop, visit):
    open_shop(shop)
    headers = [(MARKUP, MARKUP.encode()), ("raw", b"\xff\0"), ("none", None)]
    fields = dict.fromkeys(("topic", "type", "message_id", "source", "reply_to"), MARKUP)
    number = order(shop, MARKUP, MARKUP, headers=headers, content_type="text/html", **fields)
    console = visit()
    for address in (f"/incoming/{number}", "/incoming", f"/find?key={MARKUP}", f"/incoming/requeue?all=1&key={MARKUP}"):
        page = console.page(address)
        assert not page.xpath("//*[@id='x']") and MARKUP in words(page)
    text = console.text(f"/incoming/{number}")
    assert f"looking for customer {MARKUP}" in text and r"raw \xff\x00 none no value" in text
    download = console.get(f"/incoming/{number}/body")
    assert download.data == bytes(shop.sql("select body from ferryman.incoming")[0][0])
    assert download.content_type == "application/octet-stream"
    assert download.headers["Content-Disposition"] == f'attachment; filename="incoming-{number}.json"'


def test_pauses_and_maximums_take_effect(shop, visit):
    open_shop(shop)
    console = visit()
    page = console.submit(console.page("/controls"), "/pause", target="producer:payments", stage="publish")
    with ferryman.database.atomic():
        ferryman.enqueue("payments", body="{}")
    shop.drain()
    assert shop.statuses() == ["ready"]
    page = console.submit(page, "/resume")
    shop.drain()
    assert shop.statuses() == ["sent"]
    console.submit(page, "/workers", stage="publish", maximum="7")
    assert shop.sql("select max_workers from ferryman.stage where name = 'publish'") == [(7,)]
    assert "from 1 to 1000" in words(console.submit(page, "/workers", stage="publish", maximum="0"))


def test_a_backfill_is_started_and_watched(shop, visit):
    open_shop(shop)
    shop.sql("insert into invoice select n, n from generate_series(1, 3) n")
    shop.drain()
    console = visit()
    assert "backfill invoices queued" in words(console.submit(console.page("/controls"), "/backfill"))
    shop.drain_until(lambda: len(shop.sent()) == 6)
    assert "done backfill invoices 3 of 3" in console.text("/controls")
    assert "outgoing" in console.page("/").xpath("string(//svg/@aria-label)")


def test_a_capture_error_leads_to_a_verification_that_reports_and_repairs(shop, visit, monkeypatch):
    monkeypatch.setattr(rounds, "SETTLE_SECONDS", 0)
    open_shop(shop)
    shop.sql("insert into invoice values (1, 1), (2, 2)")
    shop.drain()
    shop.sql("""alter table invoice rename id to number; insert into invoice values (3, 3);
        alter table invoice rename number to id""")
    console = visit()
    (link,) = console.page("/").xpath("//a[contains(., 'Verify and repair')]/@href")
    controls = console.page(link)
    assert controls.xpath("//*[@id='verify']//option[@selected]/@value") == ["invoices", "on"]

    def finish():
        shop.drain_until(lambda: not shop.sql("select from ferryman.job"))
        return console.page(f"/jobs/{shop.sql('select max(id) from ferryman.jobs')[0][0]}")

    assert "verify invoices queued" in words(console.submit(controls, "/verify", repair=""))
    report = finish()
    assert "1 difference. The table has 3 keys" in words(report)
    assert "1 missing The row has no message on the topic. 3" in words(report)
    assert len(shop.sent()) == 2
    console.submit(report, "/verify")
    assert "The repair registered 1 key" in words(finish())
    shop.drain_until(lambda: len(shop.sent()) == 3)
    assert "were not captured" not in console.text("/")
    assert "verify producer:invoices with repair" in console.text("/audit")
    assert "has no source" in words(console.submit(controls, "/verify", producer="payments"))


def test_the_settings_show_no_secret(shop, visit):
    open_shop(shop)
    broker = Kafka("localhost:1", {"sasl.password": "hunter2"})
    secrets = {"alerts": ["tgram://1:hunter2/2"], "redis_url": "redis://:hunter2@localhost:1"}
    producers = [Producer("cards", serializer=order, broker="main")]
    shop.settings = replace(shop.settings, brokers={"main": broker}, producers=producers, **secrets)
    text = visit().text("/settings")
    assert "hunter2" not in text and shop.url not in text
    assert "tests.console.scenes.order" in text and "localhost:1" in text and "sent 7 d" in text
