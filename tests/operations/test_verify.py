import itertools
import json
import shlex
import threading
from contextlib import closing
from dataclasses import replace

import psycopg2
import pytest
from click.testing import CliRunner
from confluent_kafka import Producer as KafkaProducer
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from ferryman import Consumer, FerrymanError, Kafka, Outgoing, Producer, RabbitMQ, RecordSet, Table, batch, database
from ferryman.cli import main
from ferryman.jobs import kinds
from ferryman.operations.backfill import start_backfill
from ferryman.operations.foreground import run_here
from ferryman.operations.jobs import discard_jobs
from ferryman.operations.retention import clean_up
from ferryman.operations.verification import producer, rounds, suspects
from ferryman.operations.verify import start_verify
from ferryman.pipeline.outgoing import following
from ferryman.store.reports import verify_work
from ferryman.transports.protocol import Envelope
from tests.docs.pages import block
from tests.waiting import wait_until
from tools import servers

PRODUCT = """create table product (id int primary key, name text, branch text, price numeric, seen timestamptz);
    create table tag (id serial primary key, product_id int references product on delete cascade, label text)"""
FILL = """insert into product select n, 'é"%' || n, 'b' || n % 3, n / 8.0, now() from generate_series(1, 20) n;
    insert into tag (product_id, label) select id, 'new' from product"""
DRIFT = """update product set name = 'changed' where id = 2;
    delete from product where id = 3;
    insert into product values (21, 'unsent', 'b0')"""
DRIFTED = {"missing": ["21"], "stale": ["2"], "orphaned": ["3"]}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name, value in {"CHUNK": 21, "SETTLE_SECONDS": 0, "REST_SECONDS": 0}.items():
        monkeypatch.setattr(rounds, name, value)
    monkeypatch.setattr(producer, "READ_KEYS", 7)
    monkeypatch.setattr(suspects, "TRACE_SECONDS", 0)


def publish(shop, *others, **options):
    shop.sql(PRODUCT)
    shop.configure(Producer("products", **{"source": Table("product")} | options), *others)
    shop.sql(FILL)
    shop.drain()


def uncaptured(shop, statements):
    shop.sql(f"set local ferryman.suppressed = '*'; {statements}")


def stray(shop, key, body, topic="shop.products"):
    shop.broker.sent.append(Envelope(topic, key, body, "x", 0, "", "products", None, True))


def run(shop, repair=False):
    job = run_here(shop.settings, start_verify(shop.settings, "products", repair).id)
    assert job.status == "done", job.error
    assert shop.sql("select count(*) from ferryman.verify_work") == [(0,)]
    return job.result


def found(shop):
    return run(shop)["samples"]


def mended(shop):
    """What a repair finds. Once that is sent, nothing may differ."""
    report = run(shop, repair=True)
    shop.drain()
    assert found(shop) == {}
    return report["samples"]


def says(report, text):
    return any(text in caveat for caveat in report["caveats"])


def before_step(monkeypatch, step, round, act):
    advance, acts = rounds.Rounds.advance, [act]

    def watched(job):
        if (job.state.step, job.state.round) == (step, round) and acts:
            acts.pop()()
        advance(job)

    monkeypatch.setattr(rounds.Rounds, "advance", watched)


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


@pytest.fixture
def command(shop, monkeypatch):
    monkeypatch.setattr("ferryman.cli.output.load_settings", lambda: shop.settings)
    yield lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)
    database.close()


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


def test_no_false_alarm_while_writers_and_workers_run_on_kafka(site, kafka):
    kafka.create_topic(site.name, 3)
    site.sql(PRODUCT)
    site.settings("""
        source = Table("product", parts={"tag": "product_id"})
        FERRYMAN = Settings(NAME, interval=0.2, producers=[Producer("products", topic=NAME, source=source)])""")
    site.ferryman("migrate")
    site.worker(), site.clock()
    site.sql("insert into product select n, 'first' from generate_series(1, 3000) n")
    wait_until(lambda: not site.sql("select 1 from ferryman.queued limit 1"))
    site.sql(f"set local ferryman.suppressed = '*'; delete from product where id = 21; {DRIFT}")
    site.sql("set local ferryman.suppressed = '*'; insert into product values (0)")
    by_hand = KafkaProducer({"bootstrap.servers": kafka.url, "partitioner": "murmur2"})
    by_hand.produce(site.name, b"{}", b"\xff")
    assert by_hand.flush(20) == 0
    stop, written = threading.Event(), []

    def write(first):
        connection = psycopg2.connect(site.database_url)
        for key in itertools.cycle(range(first, first + 1000, 7)):
            with connection, connection.cursor() as cursor:
                cursor.execute(f"""delete from product where id = {key} + 1 and random() < 0.5;
                    insert into product values ({key}), ({key} + 5000) on conflict (id) do update set price = random();
                    insert into tag (product_id) values ({key})""")
            written.append(key)
            if stop.wait(0.01):
                break
        connection.close()

    def verified(*options):
        before, done = len(written), site.ferryman("verify", "products", "--json", *options, check=False)
        assert len(written) > before
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        report["samples"].pop("pending", None)
        return done.returncode, report["samples"]

    writers = [threading.Thread(target=write, args=[first]) for first in (100, 1200)]
    try:
        for writer in writers:
            writer.start()
        assert verified("--repair") == (1, {"missing": ["0"], "stale": ["2", "21"], "orphaned": ["3", "\\xff"]})
        assert verified() == (0, {})
    finally:
        stop.set()
        for writer in writers:
            writer.join()


def test_it_says_that_a_topic_is_absent_or_has_dropped_messages(shop, kafka, site):
    if isinstance(kafka, servers.EmbeddedKafka):
        pytest.skip("the built-in cluster deletes no records")
    shop.sql(f"{PRODUCT}; {FILL}")
    shop.configure(Producer("products", source=Table("product"), topic=site.name), brokers={"main": Kafka(kafka.url)})
    report = run(shop)
    assert report["missing"] == 20
    assert says(report, "does not exist, so it was taken as empty")
    kafka.create_topic(site.name, 1)
    assert len(mended(shop)["missing"]) == 20
    admin = AdminClient({"bootstrap.servers": kafka.url})
    for deleted in admin.delete_records([TopicPartition(site.name, 0, 5)]).values():
        deleted.result()
    report = run(shop)
    assert report["missing"] == 5
    assert says(report, "has dropped its oldest messages (cleanup.policy=delete")


def test_a_compacted_topic_verifies_on_both_sides_although_its_offsets_have_holes(site, kafka):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    kafka.create_topic(site.name, 1, eager | {"delete.retention.ms": "0"})
    site.sql(f"{PRODUCT}; create table copy (like product including all)")
    site.settings("""
        FERRYMAN = Settings(NAME, interval=0.2, producers=[Producer("products", topic=NAME, source=Table("product"))],
            consumers=[Consumer("copy", topics=[NAME], handler=Mirror("copy"))])""")
    site.ferryman("migrate")
    site.worker(), site.clock()

    def write(statement):
        site.sql(statement)
        wait_until(lambda: site.sql("table copy order by id") == site.sql("table product order by id"), 60)

    def is_compacted():
        write("update product set price = random() where id = 1")  # only a closed segment is compacted
        with closing(Kafka(kafka.url).log(site.name)) as log:
            keys = [it.key for records in log.read({0: 0}, {0: log.bounds()[0][1]}) for it in records]
        return keys.count(b"2") == 1

    def verified(*arguments):
        report = json.loads(site.ferryman("verify", *arguments, "--json", check=False).stdout)
        assert not says(report, "retention")
        return report["samples"]

    for statement in (FILL, "update product set name = 'second'", "delete from product where id > 15"):
        write(statement)
    wait_until(is_compacted, 90, interval=0.3)
    site.sql(f"set local ferryman.suppressed = '*'; {DRIFT}; delete from copy where id = 4")
    assert verified("products") == DRIFTED
    assert verified("--consumer", "copy") == {"missing": ["4"]}
