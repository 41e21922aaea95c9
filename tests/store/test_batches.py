"""Messages that are stored in batches behave as those that have a row each."""

import random

import pytest

import ferryman
from ferryman import Consumer, Producer, Table
from ferryman.operations import messages, triage
from ferryman.operations.status import status
from ferryman.operations.trace import trace
from ferryman.store.messages.message import COLUMNS
from ferryman.store.messages.tables import BATCH_BYTES, LARGEST_BATCHED_MESSAGE
from ferryman.store.reports import batch_search, listing
from ferryman.store.reports.message_filter import MessageFilter

ROWS = 600


@pytest.fixture
def items(shop):
    shop.sql("create table item (id int primary key, n int, note text)")
    shop.configure(Producer("items", source=Table("item")))
    shop.sql("insert into item select n, 0, 'note ' || n from generate_series(1, %s) n", ROWS)
    return shop


def count(shop, source):
    return shop.sql(f"select count(*) from ferryman.{source}")[0][0]


def id_of(shop, key):
    return shop.sql("select max(id) from ferryman.outgoing where key = %s", str(key))[0][0]


def test_python_and_sql_agree_on_the_columns(items):
    names = (
        "select array_agg(attname::text order by attnum) from pg_attribute where attrelid = %s::regclass and attnum > 0"
    )
    assert items.sql(names, "ferryman.message") == [(list(COLUMNS),)]
    assert set(COLUMNS) < set(items.sql(names, "ferryman.batch")[0][0])


def test_bulk_insert_stays_in_batches_and_the_view_has_a_row_for_each_message(items):
    for stage, state in ((None, "new"), ("serialize", "ready"), ("publish", "sent")):
        if stage:
            items.drain(stage)
        assert items.statuses() == [state] * ROWS
        assert status(items.settings, lag=False).endpoints[0].counts[state] == ROWS
        assert count(items, "to_serialize") == count(items, "to_publish") == count(items, "outgoing_history") == 0
    assert (count(items, "queued_batch"), count(items, "outgoing_batch")) == (0, 4)
    stored = items.sql("""select message_id, key, body, "offset", topic, content_type from ferryman.outgoing""")
    assert {(wire, key.encode(), bytes(body), *rest) for wire, key, body, *rest in stored} == {
        (it.id, it.key, it.body, offset, it.topic, "application/json") for offset, it in enumerate(items.broker.sent)
    }
    assert dict(items.sent()) == {str(n): {"id": n, "n": 0, "note": f"note {n}"} for n in range(1, ROWS + 1)}


def test_folded_changes_are_listed_by_trace(items):
    for n in range(1, 4):
        items.sql("update item set n = %s where id <= 400", n)
    items.sql("update item set n = 9 where id = 7")
    items.drain()
    assert len(items.sent()) == ROWS
    assert dict(items.sent())["7"]["n"] == 9
    assert [it.status for it in trace("items", "7").messages] == ["duplicate"] * 4 + ["sent"]
    assert [it.status for it in trace("items", "500").messages] == ["sent"]
    assert status(items.settings, lag=False).endpoints[0].counts["duplicate"] == 3 * 400 + 1


def test_bodies_that_wait_in_batches_are_folded_during_an_outage(items):
    for n in range(3):
        items.sql("update item set n = %s", n)
        items.drain("serialize")
    items.drain("dedupe")
    assert count(items, "outgoing where status = 'ready'") == ROWS
    items.drain()
    assert [body["n"] for _, body in items.sent()] == [2] * ROWS


def test_refused_message_leaves_its_batch_and_the_rest_are_sent_once(items):
    items.broker.refuse = lambda envelope: "too large" if envelope.key == b"7" else None
    items.drain_until(lambda: count(items, "outgoing where attempts = 3") == 1)
    assert sorted(int(key) for key, _ in items.sent()) == [n for n in range(1, ROWS + 1) if n != 7]
    items.broker.refuse = lambda envelope: None
    items.sql("update item set n = 1")
    items.drain()
    assert [it.status for it in trace("items", "7").messages] == ["duplicate", "sent"]


def test_outage_sends_a_batch_again_with_the_same_ids(items):
    items.drain("serialize")
    ids = {wire for (wire,) in items.sql("select message_id from ferryman.outgoing")}
    items.broker.outage = "away"
    items.drain("publish")
    items.broker.outage = None
    items.drain_until(lambda: len(items.broker.sent) >= ROWS)
    assert sorted(it.id for it in items.broker.sent) == sorted(ids)


def test_row_over_the_limit_fails_alone_in_a_batch_of_keys(shop):
    shop.sql("create table item (id int primary key, note text)")
    shop.configure(Producer("items", source=Table("item")), max_body=1000)
    shop.sql(
        "insert into item select n, repeat('x', case n when 7 then 2000 else 5 end) from generate_series(1, 200) n"
    )
    shop.drain()
    assert len(shop.sent()) == 199
    assert shop.sql("select key from ferryman.outgoing where status = 'processing_failed'") == [("7",)]


def test_large_rows_are_queued_in_batches_of_bounded_size(shop):
    shop.sql("create table item (id int primary key, note text)")
    shop.configure(Producer("items", source=Table("item")))
    shop.sql("insert into item select n, repeat('x', 50000) from generate_series(1, 400) n")
    shop.drain("serialize")
    assert 0 < shop.sql("select max(messages) from ferryman.queued_batch")[0][0] < 50
    shop.drain()
    assert len(dict(shop.sent())) == 400


def test_batch_that_commits_late_is_not_missed(items):
    items.drain()
    slow = items.connect()
    items.sql("update item set n = 1 where id <= 300", on=slow)
    items.sql("update item set n = 2 where id > 300")
    items.drain()
    slow.commit()
    items.drain()
    assert [body["n"] for _, body in sorted(dict(items.sent()).items(), key=lambda it: int(it[0]))] == [1] * 300 + [
        2
    ] * 300


@pytest.mark.parametrize("stages", [(), ("serialize",)])
def test_message_in_a_queued_batch_can_be_found_and_discarded(items, stages):
    for stage in stages:
        items.drain(stage)
    number = id_of(items, 7)
    assert messages.show(number).summary.key == "7"
    assert [it.id for it in listing.page(MessageFilter("outgoing", key="7"), None, 5).messages] == [number]
    assert triage.discard(MessageFilter("outgoing", ids=(number,)), by="test").changed == 1
    items.drain()
    assert len(items.sent()) == ROWS - 1
    assert "7" not in dict(items.sent())


def test_requeue_takes_one_message_out_of_a_finished_batch(shop):
    shop.configure(Producer("notes"), Producer("states", keep="latest"))
    shop.sql("select ferryman.enqueue('notes', 'k', n::text) from generate_series(1, 50) n")
    for body in "12":
        shop.sql("select ferryman.enqueue('states', n::text, %s) from generate_series(1, 50) n", body)
        shop.drain()
    ((number,),) = shop.sql("select id from ferryman.outgoing where producer = 'notes' and body = '7'")
    first = next(it for it in shop.broker.sent if it.body == b"7")
    assert triage.requeue(MessageFilter("outgoing", ids=(number,)), by="test", dry_run=True).changed == 1
    assert count(shop, "outgoing_history") == 0
    assert triage.requeue(MessageFilter("outgoing", ids=(number,)), by="test").changed == 1
    states = triage.requeue(MessageFilter("outgoing", endpoint="states", key="7", statuses=("sent",)), by="test")
    assert (states.changed, states.overtaken) == (1, 1)
    shop.drain()
    assert {(it.id, it.body) for it in shop.broker.sent[150:] if it.key == b"k"} == {(first.id, b"7")}
    assert [it.body for it in shop.broker.sent[150:] if it.key == b"7"] == [b"2"]
    assert shop.statuses() == ["sent"] * 150


def test_incoming_messages_finish_in_batches_with_their_logs_and_can_be_requeued(shop):
    handled = []

    def handler(body, message):
        message.log(f"saw {body}")
        handled.append(body)

    shop.configure(Consumer("inbox", topics=["t"], handler=handler))
    shop.feed("inbox", *({"key": "k", "body": str(n), "headers": [("h", b"\xff")]} for n in range(40)))
    shop.drain()
    assert (count(shop, "incoming_batch"), count(shop, "incoming_history")) == (1, 0)
    assert shop.sql('select log from ferryman.incoming order by "offset"') == [(f"saw {n}",) for n in range(40)]
    outcome = triage.requeue(MessageFilter("incoming", statuses=("processed",)), by="test")
    assert (outcome.changed, outcome.overtaken) == (1, 39)
    shop.drain()
    assert handled[40:] == ["39"]


def test_views_give_each_message_of_a_batch_its_own_texts(shop):
    texts = ["plain", None, 'a "quoted" \\ back\nslash', "null", "{1,2}", "Łódź 😀", "17"] * 6
    shop.configure(Producer("notes", lanes=1))
    notes = [{"key": n, "body": "1", "type": text, "topic": f"t{n % 3}"} for n, text in enumerate(texts)]
    ferryman.enqueue_many("notes", notes, using=shop.connect(autocommit=True))
    shop.drain()
    assert (count(shop, "outgoing_batch"), count(shop, "outgoing_history")) == (1, 0)
    listed = shop.sql("select type, topic from ferryman.outgoing order by id")
    assert listed == [(note["type"], note["topic"]) for note in notes]


@pytest.mark.parametrize("seed", range(2))
def test_pages_list_every_match_once_and_in_order(shop, seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(batch_search, "MAX_BATCHES", 3)
    monkeypatch.setattr(batch_search, "MAX_SKIPPED", 7)
    monkeypatch.setattr(batch_search, "MAX_MESSAGES", 40)
    shop.configure(Producer("a"), Producer("b"))
    for _ in range(10):
        batch = [{"key": chance.randrange(12), "body": "1"} for _ in range(chance.choice([1, 9, 60, 150]))]
        ferryman.enqueue_many(chance.choice("ab"), batch, using=shop.connect(autocommit=True))
        if chance.random() < 0.8:
            shop.drain()
    for conditions in ({}, {"endpoint": "a"}, {"key": "3"}, {"endpoint": "b", "key": "5"}, {"topic": "shop.b"}):
        found, before = [], None
        while not found or before:
            page = listing.page(MessageFilter("outgoing", **conditions), before, 97)
            found, before = found + [it.id for it in page.messages], page.older
        where = " and ".join(f"{name} = '{it}'" for name, it in conditions.items()).replace("endpoint", "producer")
        assert found == [
            n for (n,) in shop.sql(f"select id from ferryman.outgoing where {where or 'true'} order by -id")
        ]


@pytest.mark.parametrize("seed", range(3))
def test_topic_ends_equal_to_the_table_whatever_the_sizes_of_the_statements(items, seed):
    chance = random.Random(seed)
    writers = {half: items.connect() for half in (0, 1)}
    items.broker.refuse = lambda envelope: "not now" if chance.random() < 0.002 else None
    for step in range(40):
        half, first = chance.randrange(2), chance.randrange(ROWS)
        some = f"id % 2 = {half} and id between {first} and {first + chance.choice([1, 20, 400])}"
        statement = chance.choice([
            f"update item set n = {step} where {some}",
            f"delete from item where {some}",
            f"insert into item select id, {step} from generate_series(1, {ROWS}) id where {some} "
            "on conflict do nothing",
        ])  # fmt: skip
        items.sql(statement, on=writers[half])
        if chance.random() < 0.6:
            writers[half].commit()
        items.broker.outage = "away" if chance.random() < 0.1 else None
        items.drain(chance.choice(["serialize", "serialize", "publish", "dedupe"]))
    for writer in writers.values():
        writer.commit()
    items.broker.outage, items.broker.refuse = None, lambda envelope: None
    items.drain_until(lambda: not count(items, "outgoing where finished_at is null"))
    rows = {str(row["id"]): row for (row,) in items.sql("select to_json(item) from item")}
    assert {key: body for key, body in dict(items.sent()).items() if body} == rows
    assert count(items, "outgoing") == len({number for (number,) in items.sql("select id from ferryman.outgoing")})
    assert len({it.id for it in items.broker.sent}) == count(items, "outgoing where status = 'sent'")


@pytest.mark.parametrize("keep", ["all", "latest"])
def test_batches_and_rows_that_alternate_go_out_together_and_in_order(shop, keep):
    shop.configure(Producer("notes", keep=keep))
    writer, sends, send = shop.connect(autocommit=True), [], shop.broker.send
    shop.broker.send = lambda envelopes, may_go_on: sends.append(len(envelopes)) or send(envelopes, may_go_on)
    bodies = iter(map(str, range(1000)))
    for size in (150, 1, 150, 3, 150):
        headers = {"h": "v"} if size == 3 else None
        messages = [{"key": "k", "body": next(bodies), "headers": headers} for _ in range(size)]
        ferryman.enqueue_many("notes", messages, using=writer)
    assert (count(shop, "queued_batch"), count(shop, "to_publish")) == (3, 4)
    shop.drain()
    assert [body for _, body in shop.sent()] == (list(range(454)) if keep == "all" else [453])
    assert len(sends) == 1
    assert [number for number, it in enumerate(shop.broker.sent) if it.headers] == [301, 302, 303] * (keep == "all")
    assert shop.sql("""select "offset" from ferryman.outgoing where status = 'sent' order by id""") == [
        (offset,) for offset in range(len(shop.broker.sent))
    ]


def test_refusal_in_a_batch_of_ready_bodies_holds_back_the_rest_of_its_key(shop):
    shop.configure(Producer("notes"))
    shop.broker.refuse = lambda envelope: "not now" if envelope.body == b"100" else None
    messages = [{"key": n % 2, "body": str(n)} for n in range(400)]
    ferryman.enqueue_many("notes", messages, using=shop.connect(autocommit=True))
    shop.drain_until(lambda: count(shop, "outgoing where attempts = 3"))
    assert [body for key, body in shop.sent() if key == "0"] == list(range(0, 100, 2))
    shop.broker.refuse = lambda envelope: None
    triage.requeue(MessageFilter("outgoing"), by="test")
    shop.drain()
    for key in (0, 1):
        assert [body for its, body in shop.sent() if its == str(key)] == list(range(key, 400, 2))


@pytest.mark.parametrize(("size", "batches"), [(100, 1), (10_000, 3), (20_000, 2)])
def test_bodies_that_were_enqueued_singly_are_sent_in_order_and_in_batches_of_bounded_size(shop, size, batches):
    shop.configure(Producer("notes", lanes=1))
    messages, send, sends = 500 if size < 20_000 else 200, shop.broker.send, []
    enqueue = "select ferryman.enqueue('notes', n::text, body => repeat('x', %s)) from generate_series(1, %s) n"
    shop.sql(enqueue, size, messages)
    shop.broker.send = lambda envelopes, may_go_on: sends.append(len(envelopes)) or send(envelopes, may_go_on)
    shop.drain()
    assert [int(envelope.key) for envelope in shop.broker.sent] == list(range(1, messages + 1))
    assert len(sends) == batches and (max(sends) - 1) * size < BATCH_BYTES
    assert count(shop, "outgoing_batch") == (batches if size < LARGEST_BATCHED_MESSAGE else 0)
