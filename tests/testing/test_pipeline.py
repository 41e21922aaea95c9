import pytest

from ferryman import Consumer, FerrymanError, Producer, RabbitMQ, Settings, Table, Wait, database, testing


def add(body, message):
    database.execute_sql("insert into t values (%s)", [int(body)])
    message.reply("thanks", headers={"a": "b"})


def start(shop, handler=add):
    shop.sql("create table t (id int primary key)")
    endpoints = {
        "producers": [Producer("ts", topic="shop.ts", source=Table("t"))],
        "consumers": [Consumer("in", topics=["shop.#"], handler=handler)],
    }
    return testing.Pipeline(Settings("shop", brokers={"main": RabbitMQ()}, **endpoints), shop.url)


def test_echoes_are_suppressed_as_on_the_real_broker_and_replies_show(shop):
    pipeline = start(shop)
    assert pipeline.feed("in", 1, topic="shop.ts", reply_to="back", message_id="m").status == "processed"
    (reply,) = pipeline.published()
    assert (reply.topic, reply.body, reply.correlation_id, dict(reply.headers)) == ("back", b"thanks", "m", {"a": "b"})
    pipeline.clear()
    assert pipeline.published() == []


def add_in_order(body, message):
    if int(body) > 1 and not database.execute_sql("select 1 from t where id = %s", [int(body) - 1]).fetchone():
        raise Wait("t", {"id": int(body) - 1})
    database.execute_sql("insert into t values (%s)", [int(body)])


def test_messages_that_wait_for_a_row_go_on_as_soon_as_it_is_there(shop):
    pipeline = start(shop, add_in_order)
    assert [pipeline.feed("in", number).status for number in (9, 3, 2, 1)] == ["waiting"] * 3 + ["processed"]
    assert shop.statuses("incoming") == ["waiting"] + ["processed"] * 3


def test_work_that_is_stuck_raises_every_time(shop):
    pipeline = start(shop, "nowhere.handle")
    for attempt in (lambda: pipeline.feed("in", "1"), pipeline.drain):
        with pytest.raises(FerrymanError, match='consumer "in" waits at deserialize: cannot import "nowhere'):
            attempt()


def test_a_change_that_was_not_captured_raises(shop):
    pipeline = start(shop)
    shop.sql("alter table t rename id to number; insert into t values (1)")
    with pytest.raises(FerrymanError, match='producer "ts" missed a change of "t"'):
        pipeline.published()


def test_the_fixture_leaves_a_database_with_registers_alone(shop):
    shop.configure()
    with pytest.raises(FerrymanError, match="has registers already"):
        next(testing.pipeline.__wrapped__(shop.settings, shop.url))
    assert shop.statuses() == []
