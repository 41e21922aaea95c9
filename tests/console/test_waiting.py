"""Messages that are tried again by themselves: a mirror's that wait, and those that a webhook has put off."""

from contextlib import closing

from ferryman import Consumer, Mirror, Producer, Table, Webhook
from ferryman.operations import health
from ferryman.pipeline.outgoing import sending
from ferryman.store.reports import overview
from ferryman.transports.webhook import backoff
from tests.console.scenes import words
from tests.rules.mirror.delivery import send, settle
from tests.transports.receiver import Receiver


def test_a_mirrors_waiting_messages_say_why_and_can_be_discarded_while_they_are_retried(shop, visit):
    shop.sql(
        "create table team (id int primary key); create table player (id int primary key, team_id int references team)"
    )
    shop.configure(Consumer("copy", topics=["shop.team", "shop.player"], handler=Mirror()))
    send(shop, ("team", 1, {"id": 1, "colour": "red"}), *(("player", n, {"id": n, "team_id": 9}) for n in (2, 3)))
    console = visit()
    front = console.page("/")
    assert "alter table" in words(front).lower()
    waiting = console.page(front.xpath("//td/a[. = '3 waiting']/@href")[0])
    ((team,),) = shop.sql("select id from ferryman.incoming where key = '1'")
    assert "It cannot be applied yet" in (text := console.text(f"/incoming/{team}")) and "go on by themselves" in text

    question = console.page(waiting.xpath("//tr[td/a[contains(., 'foreign key')]]//a[. = 'Discard']/@href")[0])
    tried = shop.sql("select max(last_tried_at) from ferryman.incoming")
    settle(shop)
    assert shop.sql("select min(last_tried_at) from ferryman.incoming") > tried
    assert "Discarded 2 messages" in words(console.submit(question))
    assert shop.sql("select id from ferryman.incoming where status = 'waiting'") == [(team,)]


def test_a_message_that_began_to_wait_after_the_question_is_not_discarded(shop, visit):
    shop.sql(
        "create table team (id int primary key); create table player (id int primary key, team_id int references team)"
    )
    shop.configure(Consumer("copy", topics=["shop.team", "shop.player"], handler=Mirror()))
    send(shop, ("player", 1, {"id": 1, "team_id": 1}))
    shop.feed("copy", {"topic": "shop.player", "key": "2", "body": '{"id": 2, "team_id": 2}'})
    console = visit()
    question = console.page("/incoming/discard?all=1&status=waiting")
    send(shop, ("team", 1, {"id": 1}))
    console.submit(question)
    assert shop.statuses("incoming") == ["processed", "waiting", "processed"]


def test_a_send_that_a_webhook_puts_off_is_found_from_the_banner_and_discarded(shop, visit, monkeypatch, request):
    monkeypatch.setattr(health, "DEFERRED_SECONDS", 0)
    monkeypatch.setattr(backoff, "LONGEST_PAUSE_SECONDS", 0.05)
    request.addfinalizer(sending.close_senders)
    shop.sql("create table product (id int primary key)")
    with closing(Receiver()) as receiver:
        receiver.answer = lambda call: 504 if call.key == "1" else 200
        hook = Webhook(receiver.url + "/hook?token=hunter2", concurrency=1)
        shop.configure(Producer("products", source=Table("product"), lanes=1), brokers={"main": hook})
        shop.sql("insert into product values (1), (2)")
        shop.drain_until(lambda: overview.deferred_sends(0))
    console = visit()
    deferred = console.page(console.page("/").xpath("//li[contains(., 'not getting through')]/a/@href")[0])
    assert "deferred 1 products" in words(deferred) and "HTTP 504" in words(deferred)
    assert "Its receiver did not take it for now" in console.text("/find?key=1")
    assert not any("hunter2" in console.get(page).text for page in ("/", "/settings", "/outgoing?status=ready"))
    controls = console.page("/controls")
    assert controls.xpath("//*[@id='backfill']") and not controls.xpath("//*[@id='verify']")

    assert not deferred.xpath("//td/a[. = 'Requeue']")
    question = console.page(deferred.xpath("//td/a[. = 'Discard']/@href")[0])
    shop.sql("update ferryman.parked set last_tried_at = clock_timestamp()")
    assert "Discarded 1 message" in words(console.submit(question))
