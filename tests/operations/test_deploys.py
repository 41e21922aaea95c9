"""A deploy in the Procfile's order: the release migrates, and only then do the old workers stop."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import ferryman
from ferryman import Consumer, FerrymanError, Producer, Table, database
from ferryman.config.validation import faults
from ferryman.operations.backfill import start_backfill
from ferryman.operations.check import check
from ferryman.operations.status import status
from ferryman.pipeline.incoming import load
from ferryman.rules import endpoints as formats
from ferryman.runtime.worker import Host, Worker
from ferryman.testing import in_process

ITEMS = Producer("items", source=Table("item"))
OTHER_SETTINGS = "has settings other than those migrated"


@pytest.fixture(autouse=True)
def item(shop):
    shop.sql("create table item (id int primary key, code text not null unique, shown boolean default false)")


def findings(settings):
    return "\n".join(map(str, status(settings).findings))


def errors(settings):
    return [str(it) for it in check(settings) if it.severity == "error" and it.location != "Redis"]


def inbox(seen, name="inbox", **options):
    return Consumer(name, topics=["in"], handler=lambda body, message: seen.append(body), **options)


@pytest.mark.parametrize(
    ("old", "new", "keys"),
    [
        (ITEMS, replace(ITEMS, keep="all"), ["1", "1", "1"]),
        (replace(ITEMS, source=Table("item", where="shown")), ITEMS, ["1"]),
        (ITEMS, replace(ITEMS, key="code"), ["c"]),
        (ITEMS, replace(ITEMS, topic="elsewhere"), ["1"]),
    ],
    ids=["keep", "filter", "key", "topic"],
)
def test_old_worker_leaves_a_changed_producer_to_the_new_one(shop, old, new, keys):
    shop.configure(old, Producer("notes"))
    old_settings = shop.settings
    shop.configure(new, Producer("notes"))
    shop.sql("insert into item values (1, 'c'); update item set shown = null; update item set shown = false")
    shop.sql("select ferryman.enqueue('notes', 'n', '1')")
    in_process.drain(old_settings, "dedupe", "serialize", "publish")
    assert shop.sent() == [("n", 1)]
    assert OTHER_SETTINGS in findings(shop.settings)
    shop.drain()
    assert [key for key, body in shop.sent()[1:] if body] == keys
    assert OTHER_SETTINGS not in findings(shop.settings)


def test_new_worker_waits_for_the_migration(shop):
    seen = []
    shop.configure(inbox(seen))
    shop.feed("inbox", "a")
    early = replace(shop.settings, consumers=[inbox(seen, binary=True)])
    in_process.drain(early)
    assert seen == []
    assert OTHER_SETTINGS in findings(early)
    shop.configure(inbox(seen, binary=True))
    shop.drain()
    assert seen == [b"a"]


def test_time_limit_may_change_without_a_migration(shop):
    shop.configure(ITEMS)
    shop.sql("insert into item values (1, 'a')")
    in_process.drain(replace(shop.settings, producers=[replace(ITEMS, timeout=5)]))
    assert len(shop.sent()) == 1


def test_batch_that_a_migration_overtakes_is_rolled_back(shop):
    def render(change):
        shop.sql("update ferryman.endpoint set fingerprint = 'of the next release'")
        return "old"

    shop.configure(replace(ITEMS, serializer=render))
    shop.sql("insert into item values (1, 'a')")
    shop.drain("serialize")
    assert shop.statuses() == ["new"]


def test_worker_with_other_rules_waits(shop, tmp_path):
    def start_a_process_with(text):
        (tmp_path / "item.yaml").write_text(text)
        formats._converter.cache_clear()

    producer = Producer("items", rules=tmp_path / "item.yaml")
    start_a_process_with("table: item\nmatch: id\nfields: {id: id, new: code}")
    shop.configure(producer)
    shop.sql("insert into item values (1, 'a')")
    start_a_process_with("table: item\nmatch: id\nfields: {id: id, old: code}")
    shop.drain()
    assert shop.sent() == []
    start_a_process_with("# A comment is no change.\ntable: item\nmatch: id\nfields: {id: id, new: code}")
    shop.drain()
    assert shop.sent() == [("1", {"id": 1, "new": "a"})]


def test_old_worker_does_not_backfill_by_the_old_key(shop):
    shop.sql("insert into item values (1, 'a')")
    shop.configure(ITEMS)
    old = shop.settings
    shop.configure(replace(ITEMS, key="code"))
    start_backfill(shop.settings, "items")
    in_process.drain(old, "jobs")
    assert shop.statuses() == []
    shop.drain_until(shop.sent)
    assert [key for key, _ in shop.sent()] == ["a"]


@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "known by its topics"])
def test_another_deployment_may_not_migrate(shop, recorded):
    shop.configure(ITEMS)
    ours = shop.settings
    if not recorded:
        shop.sql("delete from ferryman.deployment")
    with pytest.raises(FerrymanError, match='belongs to the deployment "shop", not "billing"'):
        shop.configure(name="billing")
    assert "belongs to the deployment" in errors(replace(ours, name="billing", producers=[]))[0]
    shop.sql("insert into item values (1, 'a')")
    in_process.drain(ours)
    assert len(shop.sent()) == 1


def test_deployment_renamed_on_purpose_keeps_its_topics_and_groups(shop):
    shop.configure(ITEMS, inbox([]))
    assert 'settings: renamed from "shop"' in shop.configure(ITEMS, inbox([]), name="store", formerly="shop")
    assert shop.settings.topic_of(ITEMS) == "shop.items"
    assert shop.settings.subscription(inbox([])).group == "shop.inbox"
    with pytest.raises(FerrymanError, match='belongs to the deployment "store"'):
        shop.configure(ITEMS, name="shop", formerly=())


def test_renamed_consumer_keeps_its_backlog_receipts_and_group_and_can_be_rolled_back(shop):
    seen = []
    shop.configure(inbox(seen))
    shop.feed("inbox", {"body": "a", "message_id": "1"})
    shop.drain()
    shop.feed("inbox", {"body": "b", "message_id": "2"})
    renamed = inbox(seen, "orders", formerly="inbox")
    shop.configure(renamed)
    assert shop.settings.subscription(renamed).group == "shop.inbox"
    shop.feed("orders", {"body": "a", "message_id": "1"})
    shop.drain()
    shop.feed("orders", "c")
    assert 'consumer "inbox": renamed from "orders"' in shop.configure(inbox(seen))
    shop.drain()
    assert seen == ["a", "b", "c"]


def test_enqueue_under_the_old_name_works_at_every_moment_of_a_rename_and_its_rollback(shop):
    shop.configure(Producer("payments"))
    operator, writer = shop.connect(autocommit=True), shop.connect(autocommit=True)
    rename = "update ferryman.endpoint set name = %s, former_names = %s where name ~ 'payments'"
    enqueue = "select count(ferryman.enqueue('payments', body => '1')) from generate_series(1, 10000)"
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(shop.sql, enqueue, on=writer)
        while not writing.done():
            shop.sql(rename, "new_payments", ["payments"], on=operator)
            shop.sql(rename, "payments", [], on=operator)
    assert writing.result() == [(10000,)]


def test_formerly_may_be_dropped_only_once_the_group_is_named(shop):
    shop.configure(inbox([]))
    shop.configure(inbox([], "orders", formerly="inbox"))
    with pytest.raises(FerrymanError, match=r'write group="shop\.inbox" to keep it'):
        shop.configure(inbox([], "orders"))
    assert shop.configure(inbox([], "orders", group="shop.inbox")) == ['consumer "orders": declared']


@pytest.mark.parametrize("lanes", [1, 7])
def test_producer_keeps_the_lanes_that_it_began_with(shop, lanes):
    shop.configure(replace(ITEMS, lanes=lanes))
    shop.sql("insert into item select n, n from generate_series(1, 500) n")
    shop.sql("insert into item values (0, 'alone')")
    for changed in (ITEMS, replace(ITEMS, name="articles", formerly="items")):
        with pytest.raises(FerrymanError, match=f"cannot change from {lanes} to 4"):
            shop.configure(changed)
    shop.configure(replace(ITEMS, lanes=lanes))
    shop.drain()
    sent = "select count(*), count(distinct lane) from ferryman.outgoing where status = 'sent'"
    assert shop.sql(sent) == [(501, lanes)]


def test_former_name_belongs_to_one_endpoint(shop):
    (fault,) = faults(replace(shop.settings, producers=[ITEMS, Producer("articles", formerly="items")]))
    assert "also used by" in fault.cause


def test_check_says_beforehand_what_a_rename_would_strand(shop):
    shop.configure(ITEMS)
    shop.sql("insert into item values (1, 'a'), (2, 'b')")
    renamed = replace(ITEMS, name="articles")
    (finding,) = (it for it in errors(replace(shop.settings, producers=[renamed])) if "strand" in it)
    assert "2 unfinished" in finding
    assert 'give producer "articles" formerly="items"' in finding
    assert "strand" not in str(errors(replace(shop.settings, producers=[replace(renamed, formerly="items")])))
    shop.configure(renamed)
    with pytest.raises(FerrymanError, match="exists beside its former name"):
        shop.configure(replace(renamed, formerly="items", topic="t", type="t"))


def test_old_reader_gives_up_its_slot(shop):
    shop.configure(inbox([]))
    old = shop.settings
    shop.configure(replace(inbox([]), topics=["other"]))
    worker = Worker(old, Host(), "load", "inbox")
    assert worker.enlist()
    deadline = time.monotonic() + 20
    worker.may_go_on = lambda: time.monotonic() < deadline
    worker.run(lambda: load.read(worker))
    assert worker.may_go_on()
    assert OTHER_SETTINGS in findings(shop.settings)


def test_renamed_producer_keeps_its_backlog_pause_and_topic_and_answers_to_its_old_name(shop):
    shop.configure(ITEMS)
    shop.sql("insert into item values (1, 'a')")
    shop.sql("insert into ferryman.pause (stage, target, paused_by) values ('publish', 'producer:items', 'me')")
    shop.configure(replace(ITEMS, name="articles", formerly="items"))
    with database.atomic():
        ferryman.enqueue("items", key="2", body="2")
        with ferryman.suppress("items"):
            database.execute_sql("insert into item values (3, 'c')")
    shop.drain()
    assert shop.sent() == []
    assert shop.sql("delete from ferryman.pause returning target") == [("producer:articles",)]
    shop.drain()
    assert sorted((it.topic, it.type, it.key) for it in shop.broker.sent) == [
        ("shop.items", "items", b"1"),
        ("shop.items", "items", b"2"),
    ]


def test_states_of_a_renamed_producer_carry_its_first_name_so_receivers_know_repeats(shop):
    shop.sql("create table thing (id int primary key)")
    shop.configure(Producer("things", source=Table("thing")))
    shop.sql("insert into thing values (1)")
    shop.drain()
    shop.configure(Producer("objects", formerly="things", source=Table("thing")))
    shop.sql("update thing set id = 2")
    shop.drain()
    assert {envelope.producer for envelope in shop.broker.sent} == {"things"}
