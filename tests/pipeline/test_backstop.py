"""One message never jams a lane, whichever statement it makes fail."""

import secrets
import threading
import time
import uuid
from dataclasses import replace

import psycopg2
import pytest

import ferryman
from ferryman import Consumer, Producer, Reject, Table, Wait, database
from ferryman.narrowing import Narrowing
from ferryman.operations import triage
from ferryman.operations.status import status
from ferryman.pipeline.incoming import load
from ferryman.runtime.worker import Host, Worker
from ferryman.store.messages import outbox
from ferryman.store.reports.message_filter import MessageFilter
from ferryman.transports.protocol import Record
from tests.deployment import Deployment
from tests.waiting import wait_until

PROCESSED, FAILED = "processed", "processing_failed"


def note(body, message):
    database.execute_sql("insert into seen (body) values (%s)", [body])


def inbox(shop, handler=note, **options):
    shop.sql("create table seen (id serial primary key, body text)")
    shop.configure(Consumer("inbox", topics=["in"], handler=handler, lanes=1, **options))


def seen(shop):
    return [body for (body,) in shop.sql("select body from seen order by id")]


def refuse(shop, table, condition):
    """Stands for any reason that a table may have to refuse a message."""
    shop.sql(f"alter table ferryman.{table} add constraint picky check (({condition}) is not true) not valid")
    if table.endswith("_history"):
        # The condition is on a message, so batches are refused outright, and each message is tried as a row.
        shop.sql(f"alter table ferryman.{table.replace('history', 'batch')} add constraint picky check (false)")


def enqueue(*messages):
    with database.atomic():
        for message in messages:
            ferryman.enqueue("events", **message)


def errors(shop, direction):
    return [error for (error,) in shop.sql(f"select error from ferryman.{direction} where error is not null")]


def findings(shop):
    with database.borrowed():
        return "\n".join(finding.cause for finding in status(shop.settings).findings)


def discard(direction):
    with database.borrowed():
        return triage.discard(MessageFilter(direction, statuses=("failed",)), by="ann", reason="5 €").changed


def requeue(direction, *statuses):
    with database.borrowed():
        return triage.requeue(MessageFilter(direction, statuses=statuses), by="ann")


@pytest.fixture
def encoded_shop(postgres, request):
    name = f"db_{uuid.uuid4().hex[:12]}"
    admin = psycopg2.connect(postgres.database_url("postgres"))
    admin.autocommit = True
    admin.cursor().execute(f"create database {name} template template0 locale 'C' encoding '{request.param}'")
    admin.close()
    shop = Deployment(postgres.database_url(name) + "?client_encoding=utf8")
    yield shop
    shop.close()
    postgres.drop_database(name)


def test_narrowing_keeps_the_order_and_finds_each_bad_item():
    passed, bad, tries = [], [], 0
    for group in (narrowing := Narrowing(range(1024))):
        tries += 1
        if not {5, 700} & set(group):
            passed += group
        elif not narrowing.split(group):
            bad += group
    assert bad == [5, 700]
    assert passed == [n for n in range(1024) if n not in bad]
    assert tries <= 41


def test_long_correlation_id_passes_both_ways(shop):
    long = secrets.token_hex(4000)
    shop.sql("create table seen (id serial primary key, body text)")
    shop.configure(Producer("events"), Consumer("inbox", topics=["in"], handler=note))
    enqueue({"body": "1", "correlation_id": long})
    shop.feed("inbox", {"body": "a", "correlation_id": long})
    shop.drain()
    assert (shop.statuses(), shop.statuses("incoming")) == (["sent"], [PROCESSED])
    assert [it.correlation_id for it in shop.broker.sent] == [long]


def test_incoming_message_that_the_history_refuses_fails_alone_and_can_be_discarded(shop):
    inbox(shop)
    refuse(shop, "incoming_history", "correlation_id = 'odd'")
    shop.feed("inbox", "a", "b", {"body": "c", "correlation_id": "odd"}, "d", "e")
    shop.drain()
    assert shop.statuses("incoming") == [PROCESSED, PROCESSED, FAILED, PROCESSED, PROCESSED]
    assert seen(shop) == ["a", "b", "d", "e"]
    assert "picky" in errors(shop, "incoming")[0]
    assert discard("incoming") == 1
    assert shop.statuses("incoming")[2] == "discarded"
    # It has lost its body, and must not reach the handler as a tombstone.
    assert requeue("incoming", "discarded").changed == 0


def test_send_that_cannot_be_recorded_fails_alone_and_is_not_repeated(shop):
    shop.configure(Producer("events"))
    refuse(shop, "outgoing_history", "correlation_id = 'odd'")
    enqueue(*({"key": "k", "body": str(n), "correlation_id": "odd" if n == 7 else None} for n in range(8)))
    shop.drain()
    assert shop.statuses() == ["sent"] * 7 + ["send_failed"]
    assert [body for _, body in shop.sent()] == list(range(8))
    assert "the broker has confirmed it" in errors(shop, "outgoing")[0]
    enqueue({"key": "k", "body": "8"})
    shop.drain()
    assert len(shop.sent()) == 8
    assert discard("outgoing") == 1
    shop.drain()
    assert shop.sent()[8:] == [("k", 8)]


def test_message_that_fails_the_commit_fails_alone(shop):
    inbox(shop)
    shop.sql("""create function object() returns trigger language plpgsql as $$ begin raise 'not this one'; end $$;
        create constraint trigger late after insert on ferryman.incoming_history initially deferred
        for each row when (new.body = 'b') execute function object();
        create constraint trigger late after insert on ferryman.incoming_batch initially deferred
        for each row when ('b' = any (new.body)) execute function object()""")
    shop.feed("inbox", "a", "b", "c")
    shop.drain()
    assert shop.statuses("incoming") == [PROCESSED, FAILED, PROCESSED]
    assert seen(shop) == ["a", "c"]


def test_message_that_cannot_be_claimed_fails_alone(shop):
    inbox(shop)
    shop.feed("inbox", "a", "b", "c")
    shop.sql("update ferryman.to_deserialize set timestamp = '12000-01-01' where body = 'b'")
    shop.drain()
    assert shop.statuses("incoming") == [PROCESSED, FAILED, PROCESSED]
    assert "datetime" in errors(shop, "incoming")[0]


@pytest.mark.parametrize("direction", ["incoming", "outgoing"])
def test_fault_that_every_message_meets_fails_none_and_is_a_finding(shop, direction):
    shop.sql("create table seen (id serial primary key, body text)")
    shop.configure(Producer("events"), Consumer("inbox", topics=["in"], handler=note))
    refuse(shop, f"{direction}_history", "true")
    enqueue({"body": "1"}, {"body": "2"})
    shop.feed("inbox", "a", "b")
    shop.drain()
    assert set(shop.statuses(direction)) <= {"new", "ready"}
    assert "picky" in findings(shop)
    for table in ("history", "batch"):
        shop.sql(f"alter table ferryman.{direction}_{table} drop constraint picky")
    shop.drain_until(lambda: shop.statuses() + shop.statuses("incoming") == ["sent"] * 2 + [PROCESSED] * 2)


def test_bug_that_stops_a_lane_is_a_finding(shop, monkeypatch):
    shop.sql("create table item (id int primary key)")
    shop.configure(Producer("items", source=Table("item")))
    shop.sql("insert into item values (1)")
    monkeypatch.setattr(outbox, "serialize_keys", lambda *_, **__: {}["surprise"])
    shop.drain()
    assert shop.statuses() == ["new"]
    assert "cannot serialize: KeyError: 'surprise'" in findings(shop)


def test_lane_whose_workers_keep_dying_is_a_finding(shop):
    inbox(shop)
    shop.feed("inbox", "a")
    assert "cannot deserialize" not in findings(shop)
    shop.sql("update ferryman.lane set unreleased = 5 where stage = 'deserialize'")
    assert "without finishing a batch" in findings(shop)


def test_body_made_in_sql_obeys_max_body(shop):
    shop.sql("create table file (id int primary key, content bytea)")
    shop.configure(Producer("files", source=Table("file")), max_body=1000)
    shop.sql("""insert into file select n, repeat('x', case when n = 9 then 600 else 1 end)::bytea
        from generate_series(1, 20) n""")
    shop.drain()
    assert sorted(int(key) for key, _ in shop.sent()) == [n for n in range(1, 21) if n != 9]
    assert "is over the limit of 1000" in errors(shop, "outgoing")[0]
    shop.settings = replace(shop.settings, max_body=2000)
    requeue("outgoing", "failed")
    shop.drain()
    assert shop.sent()[-1][0] == "9"


def test_document_whose_reading_is_cancelled_every_time_fails_alone(shop):
    shop.sql("""create table item (id int primary key);
        create function slow(id int) returns boolean language plpgsql as $$ begin
            if id = 9 and current_setting('application_name') like 'ferryman worker %' then
                raise query_canceled;
            end if;
            return true; end $$""")
    shop.configure(Producer("items", source=Table("item", where="slow(id)")))
    shop.sql("insert into item select generate_series(1, 20)")
    shop.drain()
    assert shop.sql("select key, status from ferryman.outgoing where status <> 'sent'") == [("9", FAILED)]


def test_handler_that_always_loses_its_connection_fails_alone(shop):
    def handler(body, message):
        if body == "idle":
            database.execute_sql("set local idle_in_transaction_session_timeout = 20")
            time.sleep(0.2)
        note(body, message)

    inbox(shop, handler)
    shop.feed("inbox", "a", "idle", "c")
    shop.drain_until(lambda: shop.statuses("incoming") == [PROCESSED, FAILED, PROCESSED])
    assert "closed the connection 3 times" in errors(shop, "incoming")[0]
    assert seen(shop) == ["a", "c"]


def test_handler_that_changes_its_role_does_not_stop_its_lane(shop):
    def handler(body, message):
        note(body, message)
        if body == "b":
            database.execute_sql("set local role pg_monitor")

    inbox(shop, handler)
    shop.feed("inbox", "a", "c", "b")
    shop.drain()
    *others, last = shop.statuses("incoming")
    assert others == [PROCESSED] * 2
    assert seen(shop) == {PROCESSED: ["a", "c", "b"], FAILED: ["a", "c"]}[last]


def test_parked_message_that_cannot_go_back_fails_alone(shop):
    down = [True]
    inbox(shop, lambda body, message: 1 / 0 if down else note(body, message))
    shop.feed("inbox", "a", "b", "c")
    shop.drain()
    down.clear()
    refuse(shop, "to_deserialize", "body = 'b'")
    requeue("incoming", "failed")
    shop.drain_until(lambda: shop.statuses("incoming") == [PROCESSED, FAILED, PROCESSED])
    assert "picky" in errors(shop, "incoming")[0]


@pytest.mark.parametrize("first", ["dedupe", "deserialize"])
def test_superseded_state_that_the_history_refuses_does_not_hold_back_the_later_one(shop, first):
    inbox(shop, keep="latest")
    refuse(shop, "incoming_history", "correlation_id = 'odd'")
    shop.feed("inbox", {"key": "k", "body": "old", "correlation_id": "odd"})
    shop.drain(first)
    shop.feed("inbox", {"key": "k", "body": "new"})
    shop.drain_until(lambda: shop.statuses("incoming")[0] == "duplicate", first)
    shop.drain()
    assert shop.statuses("incoming") == ["duplicate", PROCESSED]
    assert seen(shop) == ["new"]


@pytest.mark.parametrize("encoded_shop", ["LATIN1", "WIN1251", "SQL_ASCII", "EUC_JP"], indirect=True)
def test_text_that_the_databases_encoding_lacks_stops_nothing(encoded_shop):
    shop, got = encoded_shop, []

    def handler(body, message):
        got.append((message.key, message.headers.get("città"), body))
        message.log("Łódź 🚢")
        if body == "bad":
            raise Reject("5 € 🚢")
        if body == "early":
            raise Wait("seen", {"body": "🚢"}, timeout=0.01)

    inbox(shop, handler)
    odd = {"key": "Łódź 🚢", "headers": [("città", "🚢".encode())], "body": "🚢", "message_id": "🚢"}
    shop.feed("inbox", odd, odd, "bad", "early", "last")
    shop.drain_until(lambda: shop.statuses("incoming") == [PROCESSED, "duplicate", FAILED, FAILED, PROCESSED])
    assert got[0] == ("Łódź 🚢", "🚢", "🚢")
    assert any(error.startswith("5 ") for error in errors(shop, "incoming"))
    assert discard("incoming") == 2


@pytest.mark.parametrize("encoded_shop", ["LATIN1"], indirect=True)
def test_reply_address_that_the_encoding_lacks_is_not_changed_in_silence(encoded_shop):
    inbox(encoded_shop)
    encoded_shop.feed("inbox", {"body": "a", "reply_to": "Łódź"}, {"body": "b", "reply_to": "Köln"})
    encoded_shop.drain()
    assert encoded_shop.statuses("incoming") == [FAILED, PROCESSED]
    assert "its reply_to has characters" in errors(encoded_shop, "incoming")[0]


@pytest.mark.parametrize("encoded_shop", ["SQL_ASCII"], indirect=True)
def test_row_that_is_not_utf8_fails_alone(encoded_shop):
    shop = encoded_shop
    shop.sql("create table item (id text primary key, name text)")
    shop.configure(Producer("items", source=Table("item")))
    shop.sql(r"""insert into item values ('a', 'a'), ('b', convert_from('\xff', 'SQL_ASCII')),
        (convert_from('\xfe', 'SQL_ASCII'), 'c'), ('d', 'd')""")
    shop.drain()
    assert sorted(key for key, _ in shop.sent()) == ["a", "d"]
    assert discard("outgoing") == 2


class Reader:
    """Delivers the same records until they are acknowledged."""

    def __init__(self, records):
        self.records = records

    def read(self, *_):
        time.sleep(0.02)
        return self.records

    def acknowledge(self):
        self.records = []

    def close(self):
        pass

    def prefetched(self):
        return 0

    def __getattr__(self, name):
        return lambda *_, **__: ()


@pytest.fixture
def read(shop):
    host, threads = Host(), []

    def start(reader):
        shop.broker.reader = lambda *_, **__: reader
        worker = Worker(shop.settings, host, "load", "inbox")
        assert worker.enlist()
        threads.append(threading.Thread(target=worker.run, args=[lambda: load.read(worker)]))
        threads[-1].start()

    yield start
    host.stopping.set()
    for thread in threads:
        thread.join()


def test_record_that_the_queue_refuses_is_stored_as_failed(shop, read):
    inbox(shop)
    refuse(shop, "to_deserialize", "length(type) > 1000")
    reader = Reader([Record("in", None, b"%d" % n, (), None, type="t" * (2000 if n == 1 else 1)) for n in range(3)])
    read(reader)
    shop.drain_until(lambda: shop.statuses("incoming") == [PROCESSED, FAILED, PROCESSED])
    assert "could not be stored as it came" in errors(shop, "incoming")[0]
    wait_until(lambda: not reader.records)


def test_reader_that_keeps_failing_is_a_finding_and_acknowledges_nothing(shop, read):
    inbox(shop)
    refuse(shop, "to_deserialize", "true")
    reader = Reader([Record("in", None, b"a", (), None)])
    read(reader)
    wait_until(lambda: "cannot load" in findings(shop))
    assert reader.records
    shop.sql("alter table ferryman.to_deserialize drop constraint picky")
    shop.drain_until(lambda: seen(shop) == ["a"])
