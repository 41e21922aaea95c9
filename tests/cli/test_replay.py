import time
from dataclasses import replace
from datetime import UTC, datetime

import confluent_kafka

from ferryman import Consumer, Kafka, RabbitMQ, database
from tests.waiting import wait_until


def test_replay_handles_again_what_was_chosen_and_nothing_else(site, kafka, shop, ferryman):
    kafka.create_topic(site.name, 2)
    site.sql("create table seen (body text primary key, times integer)")
    site.settings("""
        def count(body, message):
            database.execute_sql(
                "insert into seen values (%s, 1) on conflict (body) do update set times = seen.times + 1", [body])

        FERRYMAN = Settings(NAME, interval=0.2, consumers=[Consumer("counter", topics=[NAME], handler=count)])""")
    shop.settings = replace(shop.settings, name=site.name, brokers={"main": Kafka(kafka.url)})
    shop.configure(Consumer("counter", topics=[site.name], handler=print))
    outside, began = confluent_kafka.Producer({"bootstrap.servers": kafka.url}), int(time.time()) - 600

    def send(letter, offset):
        body, when = f"{letter}{offset}", (began + 60 * offset) * 1000
        outside.produce(site.name, body, letter, "ab".index(letter), timestamp=when, headers={"ce_id": body})
        outside.flush(30)

    def replay(*arguments):
        return [
            (it["partition"], it["offset"], it["messages"]) for it in ferryman.json("replay", "counter", *arguments)
        ]

    def seen():
        return dict(site.sql("select * from seen"))

    for letter in "ab":
        for offset in range(3):
            send(letter, offset)
    site.ferryman("migrate")
    site.worker(), site.clock()
    wait_until(lambda: len(seen()) == 6, timeout=60)

    assert replay("--from", "0", "--dry-run") == [(0, 0, 3), (1, 0, 3)]
    assert replay("--from", "3", "--yes") == []
    assert "--yes" in ferryman.text("replay", "counter", "--from", "0", input="", code=1)
    assert "the last is 1" in ferryman.text("replay", "counter", "--from", "0", "--partition", "2", code=1)
    assert ferryman.json("audit") == []

    # The reader is to see both replays at once, and the second must not cut the first short.
    with database.atomic():
        assert replay("--from", "0", "--partition", "0", "--yes") == [(0, 0, 3)]
        assert replay("--from", datetime.fromtimestamp(began + 90, UTC).isoformat(), "--yes") == [(1, 2, 1)]
    wait_until(lambda: sum(seen().values()) >= 10, timeout=60)
    send("a", 3), send("b", 3)
    wait_until(lambda: len(seen()) == 8)
    assert seen() == {"a0": 2, "a1": 2, "a2": 2, "a3": 1, "b0": 1, "b1": 1, "b2": 2, "b3": 1}
    assert site.sql("select messages from ferryman.audit where action = 'replay' order by id") == [(3,), (1,)]


def test_a_replay_that_cannot_be_says_why(shop, ferryman):
    shop.configure(Consumer("prices", topics=["mdm.prices"], handler=print))
    shop.settings.brokers["main"] = RabbitMQ()
    for line, cause in {
        "replay pricse --from 0": 'did you mean "prices"',
        "replay prices --from yesterday": "is not a time",
        "replay prices --from 0 --topic mdm.price": 'did you mean "mdm.prices"',
        "replay prices --from 0": "RabbitMQ keeps no log",
    }.items():
        assert cause in ferryman.text(*line.split(), code=1), line
