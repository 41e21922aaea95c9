import itertools
import json
import shlex
import threading
from dataclasses import replace

import pytest

from ferryman import Consumer, FerrymanError, Outgoing, Producer, RabbitMQ, RecordSet, Table, batch, database
from ferryman.jobs import kinds
from ferryman.operations.backfill import start_backfill
from ferryman.operations.foreground import run_here
from ferryman.operations.jobs import discard_jobs
from ferryman.operations.retention import clean_up
from ferryman.operations.verification import producer, rounds
from ferryman.operations.verify import start_verify
from ferryman.pipeline.outgoing import following
from ferryman.store.reports import verify_work
from tests.docs.pages import block
from tests.operations.verifying import (
    DRIFT,
    DRIFTED,
    FILL,
    PRODUCT,
    before_step,
    found,
    mended,
    publish,
    run,
    says,
    stray,
    uncaptured,
)
from tests.operations.verifying import command as command
from tests.operations.verifying import quick as quick
from tools import servers


def test_a_look_up_is_pending_while_it_is_followed_and_stale_if_it_was_missed(shop, monkeypatch):
    monkeypatch.setattr(following, "CHUNK_KEYS", 3)
    shop.sql("create table branch (code text primary key, city text); insert into branch values ('b0'), ('b1')")
    publish(shop, source=Table("product", lookups={"branch": "branch"}, columns=["name"]))
    shop.sql("update branch set city = 'Oslo' where code = 'b0'")
    assert found(shop) == {"pending": ["3", "6", "9", "12", "15", "18"]}
    shop.drain()
    assert found(shop) == {}
    uncaptured(shop, "update branch set city = 'Bergen' where code = 'b0'")
    assert mended(shop) == {"stale": ["3", "6", "9", "12", "15", "18"]}


def name_of(change):
    return Outgoing(None) if change.deleted else json.dumps(change.data["name"])


def notice(change):
    return '"gone"' if change.deleted else name_of(change)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep": "all"},
        {"skip_unchanged": True},
        {"source": Table("product", parts={"tag": "product_id"})},
        {"source": RecordSet("product", by=["id"])},
        {"format": "xml"},
        {"serializer": name_of},
        {"serializer": notice},
        {"serializer": batch(lambda changes: [["0", name_of(it)] for it in changes])},
    ],
)
def test_it_lists_and_repairs_the_missing_the_stale_and_the_orphaned(shop, options):
    publish(shop, **options)
    shop.sql("delete from product where id = 1; update product set name = 'sent' where id = 4")
    shop.drain()
    report = run(shop)
    assert (report["keys"], report["samples"], report["caveats"]) == (19, {}, [])
    uncaptured(shop, DRIFT)
    report = run(shop)
    assert [report[name] for name in ("missing", "stale", "orphaned", "registered")] == [1, 1, 1, 0]
    assert mended(shop) == DRIFTED


def test_rules_are_applied(shop, tmp_path):
    (tmp_path / "product.yaml").write_text("table: product\nmatch: [id]\nfields:\n  id: id\n  title: name\n")
    publish(shop, source=None, rules=tmp_path / "product.yaml")
    uncaptured(shop, f"{DRIFT}; update product set price = 0")
    assert mended(shop) == DRIFTED


def test_empty_topic_lacks_every_row_and_only_some_are_listed(shop, monkeypatch):
    monkeypatch.setattr("ferryman.operations.verification.report.SAMPLES", 5)
    publish(shop)
    shop.broker.sent.clear()
    report = run(shop, repair=True)
    assert (report["missing"], report["registered"], len(report["samples"]["missing"])) == (20, 20, 5)


def test_late_older_state_is_stale_and_its_repair_passes_skip_unchanged(shop):
    publish(shop, skip_unchanged=True)
    older = next(it for it in shop.broker.sent if it.key == b"2")
    shop.sql("update product set name = 'newer' where id = 2")
    shop.drain()
    shop.broker.sent.append(older)
    assert mended(shop) == {"stale": ["2"]}


@pytest.mark.parametrize("options", [{}, {"serializer": name_of}, {"key": ["id", "branch"]}])
def test_keys_that_no_row_can_have_get_tombstones(shop, options):
    publish(shop, **options)
    keys = [b"", b"007", b"a\0b", b"ghost'%s", b"\xff\xfe", b"99999999999"]
    for key in [*keys, None]:
        stray(shop, key, b"{}")
    assert says(run(shop), "1 message(s) have no key")
    assert set(mended(shop)["orphaned"]) == {"", "007", "a\\x00b", "ghost'%s", "\\xff\\xfe", "99999999999"}
    assert {(it.key, it.body) for it in shop.broker.sent[-6:]} == {(key, None) for key in keys}


@pytest.mark.parametrize("stages", [(), ("serialize",)])
def test_change_that_is_on_its_way_is_no_difference(shop, stages):
    publish(shop)
    shop.sql(DRIFT)
    if stages:
        shop.drain(*stages)
    assert found(shop) == {"pending": ["2", "3", "21"]}
    # Only a body that is already made can be older than its row.
    assert run(shop, repair=True)["registered"] == 3 * len(stages)


def test_backfill_that_is_on_its_way_is_no_difference(shop):
    publish(shop)
    shop.broker.sent.clear()
    run_here(shop.settings, start_backfill(shop.settings, "products").id)
    report = run(shop)
    assert (report["missing"], report["pending"]) == (0, 20)


def test_changed_part_whose_document_is_not_yet_known_is_no_difference(shop):
    shop.sql(f"{PRODUCT}; alter table product add unique (name)")
    shop.configure(Producer("products", source=Table("product", parts={"tag": "product_id"}), key="name"))
    shop.sql(FILL)
    shop.drain()
    shop.sql("update tag set label = 'old' where product_id = 5")
    assert found(shop) == {"pending": ['é"%5']}


@pytest.mark.parametrize(("step", "round"), [("rows", 0), ("topics", 0), ("compare", 0), ("topics", 1), ("compare", 1)])
def test_changes_between_any_two_steps_are_no_difference(shop, monkeypatch, step, round):
    publish(shop)
    shop.sql("update product set name = 'first' where id = 2; delete from product where id = 3")

    def write():
        shop.sql("""update product set name = 'second' where id in (2, 5); delete from product where id = 6;
            insert into product values (3), (21)""")
        draining = threading.Thread(target=shop.drain, args=["serialize", "publish"])
        draining.start()
        draining.join()

    before_step(monkeypatch, step, round, write)
    assert found(shop) == {}
    assert dict(shop.sent())["2"]["name"] == "second"


def test_key_whose_message_has_failed_differs(shop):
    publish(shop)
    shop.broker.refuse = lambda envelope: "too large"
    shop.sql("update product set name = 'long' where id = 2")
    shop.drain_until(lambda: shop.sql("select 1 from ferryman.parked where attempts = 3"))
    shop.broker.refuse = lambda envelope: None
    assert says(run(shop), "1 of the differing keys have a failed message")
    assert mended(shop) == {"stale": ["2"]}
    assert shop.sql("select count(*) from ferryman.parked") == [(0,)]


@pytest.mark.parametrize("topic", ["to.{branch}", lambda change: ["all", f"to.{change.data['branch']}"]])
@pytest.mark.parametrize("serializer", [None, notice])
def test_routed_rows_are_compared_on_each_topic(shop, topic, serializer):
    publish(shop, topic=topic, serializer=serializer)
    shop.sql("update product set branch = 'b0' where id = 1; delete from product where id = 2")
    shop.drain()
    assert found(shop) == {}
    uncaptured(shop, "update product set branch = 'new' where id = 4")
    stray(shop, b"5", b"{}", "to.b0")
    stale = {"stale": ["4 on all"]} if callable(topic) and not serializer else {}
    assert mended(shop) == {"missing": ["4 on to.new"], "orphaned": ["4 on to.b1", "5 on to.b0"]} | stale


def test_too_many_topics_are_refused(shop, monkeypatch):
    monkeypatch.setattr(producer, "MAX_TOPICS", 5)
    publish(shop, topic="to.{id}")
    assert "more than 5 topics" in run_here(shop.settings, start_verify(shop.settings, "products").id).error


def test_serializer_with_keys_of_its_own(shop):
    def both(change):
        return [Outgoing(notice(change), key=b"\xff" + change.key.encode()), Outgoing(notice(change), key="latest")]

    publish(shop, serializer=both)
    shop.sql("delete from product where id = 1; update product set name = 'last' where id = 4")
    shop.drain()
    assert found(shop) == {}
    uncaptured(shop, DRIFT)
    assert mended(shop) == {kind: [f"\\xff{key}"] for kind, (key,) in DRIFTED.items()}


def test_key_that_the_serializer_no_longer_sends_is_reported_and_left(shop):
    publish(shop, serializer=lambda change: Outgoing("{}", key=change.data["name"]))
    shop.sql("update product set name = 'other' where id = 2")
    assert found(shop) == {"pending": ['é"%2', "other"]}
    shop.drain()
    report = run(shop, repair=True)
    assert (report["samples"], report["registered"]) == ({"orphaned": ['é"%2']}, 0)
    assert says(report, "1 orphaned key(s) cannot be repaired")


def test_cancelled_rows_and_deletions_are_not_compared(shop):
    publish(shop, serializer=lambda change: None if change.deleted or not change.data["name"] else name_of(change))
    shop.sql("update product set name = null where id = 2; delete from product where id = 3")
    shop.drain()
    report = run(shop)
    assert report["samples"] == {}
    assert says(report, "1 row(s) produce no message")


def test_serializer_that_raises_costs_one_key_and_its_writes_are_undone(shop):
    def render(change):
        database.execute_sql("insert into tag (label) values ('called')")
        return change.data["name"].upper()

    publish(shop, serializer=render)
    uncaptured(shop, "update product set name = nullif(id::text, '7') where id in (7, 8); delete from tag")
    report = run(shop)
    assert report["samples"] == {"unknown": ["7"], "stale": ["8"]}
    assert says(report, "AttributeError")
    assert shop.sql("select count(*) from tag") == [(0,)]


def test_body_that_holds_the_time_is_unknowable(shop):
    publish(shop, serializer=lambda change: change.registered_at.isoformat())
    report = run(shop)
    assert (report["stale"], report["unknown"]) == (0, 20)
    assert says(report, "differs from one call")


def test_producer_that_shares_the_topic_is_left_out(shop):
    publish(shop, Producer("tags", topic="shop.products", source=Table("tag")))
    shop.sql("insert into tag (label) values ('loose')")
    shop.drain()
    assert says(run(shop), 'producer "tags" has the same topic')
    uncaptured(shop, "update product set name = 'changed' where id = 2")
    assert mended(shop) == {"stale": ["2"]}


def test_another_systems_keys_get_no_tombstones(shop):
    publish(shop)
    stray(shop, b"99", b"{}")
    shop.broker.source = "warehouse"
    report = run(shop, repair=True)
    assert (report["samples"], report["registered"]) == ({}, 0)
    assert says(report, "1 key(s) with no row were last written by another sender")


def test_it_says_that_suppression_makes_the_answer_unknowable(shop):
    def rename(body, message):
        database.execute_sql("update product set name = 'theirs' where id = 2")

    publish(shop, Consumer("master", topics=["mdm"], handler=rename, suppress=["products"]))
    shop.feed("master", "{}")
    shop.drain()
    report = run(shop)
    assert report["samples"] == {"stale": ["2"]}
    assert says(report, 'consumer "master" writes under suppression of this producer, so whether')


def test_repair_clears_only_the_capture_errors_that_it_has_covered(shop, monkeypatch):
    publish(shop, source=Table("product", where="1 / (id - 99) is not null"))
    lose = """insert into product values (99), (%s);
        set local ferryman.suppressed = '*'; delete from product where id = 99"""
    shop.sql(lose, 30)
    late = shop.connect()
    shop.sql(lose, 31, on=late)
    assert run(shop)["capture_errors_cleared"] == 0
    before_step(monkeypatch, "compare", 0, late.commit)
    report = run(shop, repair=True)
    assert (report["samples"], report["capture_errors_cleared"]) == ({"missing": ["30"]}, 1)
    assert shop.sql("select count(*) from ferryman.capture_error") == [(1,)]


def test_it_goes_on_through_pgbouncer_after_lost_connections(shop, postgres, monkeypatch):
    publish(shop)
    uncaptured(shop, DRIFT)
    save, calls = rounds.Rounds._save, itertools.count(1)

    def cut_off_often(*arguments):
        save(*arguments)
        if next(calls) % 4 == 0:
            verify_work.db.run("select pg_terminate_backend(pg_backend_pid())")

    monkeypatch.setattr(rounds.Rounds, "_save", cut_off_often)
    monkeypatch.setitem(kinds.KINDS, "verify", replace(kinds.KINDS["verify"], turn=0.05))
    with servers.PgBouncer(postgres) as bouncer:
        database.point_at(bouncer.reroute(shop.url))
        report = run(shop, repair=True)
    assert (report["keys"], report["messages"], report["samples"], report["registered"]) == (20, 20, DRIFTED, 3)
    assert shop.sql("select count(*) from ferryman.parked") == [(3,)]


def test_what_a_discarded_job_left_is_removed_by_retention(shop, monkeypatch):
    publish(shop)
    job = start_verify(shop.settings, "products").id
    before_step(monkeypatch, "compare", 0, lambda: discard_jobs([job], "on-call"))
    assert run_here(shop.settings, job).status == "discarded"
    assert shop.sql("select exists (select from ferryman.verify_work)") == [(True,)]
    clean_up(shop.settings)
    assert found(shop) == {}


@pytest.mark.parametrize(
    ("producers", "cause"),
    [
        ([Producer("products")], "has no source"),
        ([Producer("product", source=Table("product"))], 'did you mean "product"'),
        ([Producer("products", source=Table("product"), broker="rabbit")], "RabbitMQ keeps no log"),
        ([Producer(name, source=Table("product"), topic="t", type="t") for name in ("products", "b")], "own type="),
    ],
)
def test_what_cannot_be_verified_is_refused(shop, producers, cause):
    shop.sql(PRODUCT)
    brokers = {"main": shop.broker, "rabbit": RabbitMQ()}
    with pytest.raises(FerrymanError, match=cause):
        start_verify(replace(shop.settings, producers=producers, brokers=brokers), "products")


def test_the_manuals_session(shop, command):
    publish(shop)
    uncaptured(shop, DRIFT)
    codes = []
    for piece in block("docs/verify.md", "Verify and repair", "console").text.split("$ ferryman ")[1:]:
        line, _, printed = piece.partition("\n")
        result = command(*shlex.split(line))
        assert result.stdout == printed
        codes.append(result.exit_code)
        shop.drain()
    assert codes == [1, 0]


def test_command_exits_with_3_when_keys_cannot_be_compared(shop, command):
    publish(shop, serializer=lambda change: change.data["absent"])
    result = command("verify", "products", "--json")
    assert (result.exit_code, json.loads(result.stdout)["unknown"]) == (3, 20)


def test_command_does_not_wait_for_ever_for_the_broker(shop, command, monkeypatch):
    monkeypatch.setattr("ferryman.cli.verify.OUTAGE_SECONDS", 0)
    publish(shop)
    shop.broker.outage = "the broker is away"
    result = command("verify", "products")
    assert result.exit_code == 1
    assert "the broker is away; job" in result.stderr
    shop.broker.outage = None
    monkeypatch.setattr("ferryman.cli.verify.OUTAGE_SECONDS", 30)
    result = command("verify", "products")
    assert result.exit_code == 0, result.output
    assert "going on with job" in result.stderr
