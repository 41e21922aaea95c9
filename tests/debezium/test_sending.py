"""`Producer(envelope="debezium")` against what the real Debezium sent for the same statements."""

import json
import os
from collections import defaultdict
from dataclasses import replace

import pytest

import ferryman
from ferryman import Debezium, FerrymanError, Producer, Table
from ferryman.config.loading import adopt
from ferryman.operations import check, triage
from ferryman.operations.backfill import start_backfill
from ferryman.operations.foreground import run_here
from ferryman.operations.verify import start_verify
from ferryman.store.reports.message_filter import MessageFilter
from tests.debezium import recording, scenario

ENVELOPES = {
    "default": "debezium",
    "bare": Debezium(schemas=False),
    "string": Debezium(decimal_handling_mode="string", time_precision_mode="connect", tombstones_on_delete=False),
    "double": Debezium(decimal_handling_mode="double"),
}
TABLES = ("kinds", "line", "preset", "rare")
BARE = Debezium(schemas=False)


def comparable(records):
    """Return each key's events in order, without the values that differ from one run to the next."""
    by_key = defaultdict(list)
    for key, body in records:
        whole = body and json.loads(body)
        if whole:
            event = whole.get("payload", whole)
            event.update(dict.fromkeys(("ts_ms", "ts_us", "ts_ns")))
            source = event["source"]
            source.update(dict.fromkeys(("ts_ms", "ts_us", "ts_ns", "txId", "lsn", "sequence", "db")))
            source["snapshot"] = source["snapshot"] != "false"
        by_key[key].append(whole)
    return by_key


def require_equal_to(shop, recorded):
    shop.sql(f"{scenario.TABLES}; {scenario.EXISTING}")
    places = [(name, table) for name in ENVELOPES for table in TABLES]
    shop.configure(
        *(Producer(f"{n}-{t}", topic=f"{n}.public.{t}", source=Table(t), envelope=ENVELOPES[n]) for n, t in places)
    )
    for name in ENVELOPES:
        run_here(shop.settings, start_backfill(shop.settings, f"{name}-line").id)
    shop.drain()
    for statement in scenario.STATEMENTS:
        shop.sql(statement)
    shop.drain()
    assert set(shop.statuses()) == {"sent"}
    for name, table in places:
        sent = [(it.key.decode(), it.body) for it in shop.broker.sent if it.topic == f"{name}.public.{table}"]
        ours, theirs = comparable(sent), comparable(recorded[name][table])
        assert ours.keys() == theirs.keys()
        for key, events in theirs.items():
            assert ours[key] == events, (name, table, key)


def test_keys_schemas_rows_and_operations_equal_debeziums(shop):
    require_equal_to(shop, recording.recorded())


@pytest.mark.skipif(not os.environ.get("FERRYMAN_TEST_DEBEZIUM"), reason="FERRYMAN_TEST_DEBEZIUM=1 starts Debezium")
def test_they_equal_those_of_a_debezium_that_runs_now(shop, kafka):
    require_equal_to(shop, recording.record(kafka))


def events(shop, topic=None):
    """Return the operation and rows of what has been sent since the last call."""
    shop.drain()
    found = [body and (body["op"], body["before"], body["after"]) for _, body in shop.sent(topic)]
    shop.broker.sent[:] = [it for it in shop.broker.sent if topic not in (None, it.topic)]
    return found


def start(shop, columns="price numeric(6, 2)", **options):
    shop.sql(f"create table t (id int primary key, {columns})")
    shop.configure(Producer("p", source=Table("t"), envelope=BARE, **options))


def test_bulk_statements_keep_each_keys_order_and_every_id_apart(shop):
    start(shop, "n int")
    shop.sql("insert into t select n, 0 from generate_series(1, 2100) n; update t set n = 1")
    ((transaction,),) = shop.sql("truncate t; select txid_current()")
    shop.drain()
    steps = defaultdict(list)
    for key, body in shop.sent():
        steps[key].append(body and body["op"])
    assert steps == {f'{{"id":{n}}}': ["c", "u", "d", None] for n in range(1, 2101)}
    assert shop.sql("select count(distinct id), bool_and(status = 'sent') from ferryman.outgoing") == [(8400, True)]
    assert {body["source"]["txId"] for _, body in shop.sent() if body and body["op"] == "d"} == {transaction}


def test_schema_is_stored_once_for_a_batch_and_every_reader_gets_whole_bodies(shop):
    def stored():
        found = shop.sql("select body from ferryman.outgoing where body is not null")
        return sorted(bytes(body) for (body,) in found)

    def sent():
        shop.drain()
        bodies = sorted(it.body for it in shop.broker.sent if it.body is not None)
        shop.broker.sent.clear()
        return bodies

    shop.sql("create table t (id int primary key)")
    shop.configure(Producer("p", source=Table("t"), envelope="debezium"))
    shop.sql("insert into t select generate_series(1, 300); delete from t where id > 290")
    shop.drain("serialize")
    waiting = stored()
    assert [json.loads(it)["schema"]["name"] for it in waiting] == ["shop.public.t.Envelope"] * 310
    assert shop.sql("select max(length(body[1])) < min(length(body_prefix)) from ferryman.queued_batch") == [(True,)]
    assert sent() == waiting == stored()
    # Taking one message out of a batch writes the rest of it again.
    triage.requeue(MessageFilter("outgoing", statuses=("sent",), key="7"), by="test")
    assert len(again := sent()) == 1 and again[0] in waiting
    assert stored() == waiting

    shop.sql("insert into t select generate_series(301, 500); alter table t add n int; update t set n = 1")
    for body in map(json.loads, sent()):
        assert [it["field"] for it in body["schema"]["fields"][1]["fields"]] == list(body["payload"]["after"])


@pytest.mark.parametrize("topic", ["t", "{key}"], ids=["in bulk", "one by one"])
def test_requeue_sends_a_keys_events_in_their_order(shop, topic):
    start(shop, topic=topic)
    shop.sql("insert into t values (1); delete from t; insert into t values (1)")
    first = events(shop)
    triage.requeue(MessageFilter("outgoing", statuses=("sent",)), by="test")
    assert events(shop) == first
    assert [it and it[0] for it in first] == ["c", "d", None, "c"]


def test_backlog_is_encoded_as_the_table_was_when_it_was_written(shop):
    start(shop, "price numeric(6, 2), day date, n int, doc jsonb")
    shop.sql("insert into t values (1, 1.25, '1970-01-03', null, 'null')")
    shop.sql("""alter table t rename day to born; update t set n = 5;
        alter table t drop doc, add since date, alter price type numeric(6, 1),
        alter n type text, alter n set not null""")
    shop.sql("insert into t values (2, 1.5, '1970-01-04', 'x', '1970-01-05')")
    shop.sql("alter table t rename id to number")
    shop.configure(*shop.settings.producers)
    shop.sql("insert into t (number, n) values (3, '')")
    shop.drain()
    sent = [(key, body["after"]) for key, body in shop.sent()]
    assert sorted(sent, key=lambda it: it[0]) == [
        ('{"id":1}', {"id": 1, "price": "fQ==", "day": 2, "n": None, "doc": "null"}),
        ('{"id":1}', {"id": 1, "price": "fQ==", "born": 2, "n": 5, "doc": "null"}),
        ('{"id":2}', {"id": 2, "price": "Dw==", "born": 3, "n": "x", "since": 4}),
        ('{"number":3}', {"number": 3, "price": None, "born": None, "n": "", "since": None}),
    ]


def test_value_that_the_envelope_cannot_hold_fails_alone(shop):
    start(shop, "marks int[]")
    shop.sql("insert into t select n, case n when 7 then '{{1}}'::int[] end from generate_series(1, 200) n")
    assert len(events(shop)) == 199
    assert shop.sql("select key, error from ferryman.outgoing where status <> 'sent'") == [
        ("7", 'Debezium\'s encoding of integer[] cannot hold [[1]], in the column "marks"')
    ]


def test_topic_that_loses_a_row_gets_a_delete_event(shop):
    start(shop, "region text", topic="to.{region}")
    shop.sql("insert into t values (1, 'north'); update t set region = 'south'")
    north, south = ({"id": 1, "region": it} for it in ("north", "south"))
    assert events(shop, "to.north") == [("c", None, north), ("d", north, None), None]
    assert events(shop, "to.south") == [("u", north, south)]


def test_verify_compares_rows_and_repairs_with_reads_and_deletes(shop):
    def verify(repair=False):
        return run_here(shop.settings, start_verify(shop.settings, "p", repair).id).result

    shop.sql("create table t (day date, code text, n int not null, primary key (code, day))")
    shop.configure(Producer("p", source=Table("t"), envelope="debezium"))
    shop.sql("insert into t select '1970-01-02', 'k' || n, n from generate_series(1, 4) n")
    shop.sql("update t set n = 9 where n = 1; delete from t where n = 4")
    shop.drain()
    with ferryman.database.atomic(), ferryman.suppress("p"):
        ferryman.database.execute_sql("update t set n = 8 where n = 2; delete from t where n = 3")
    sent = len(shop.broker.sent)
    report = verify(repair=True)
    assert [report[it] for it in ("missing", "stale", "orphaned", "unknown", "registered")] == [0, 1, 1, 0, 2]
    shop.drain()
    repairs = [body["payload"] for _, body in shop.sent()[sent:] if body]
    assert sorted((it["op"], it["before"] or it["after"]) for it in repairs) == [
        ("d", {"day": 1, "code": "k3", "n": 0}),
        ("r", {"day": 1, "code": "k2", "n": 8}),
    ]
    assert not verify()["samples"]


def test_check_names_what_the_envelope_cannot_do(shop):
    shop.sql("create table t (id int primary key, area box, n int)")
    usual = Producer("p", source=Table("t"), envelope="debezium")
    with pytest.raises(FerrymanError, match='needs the key column "id"'):
        shop.configure(replace(usual, source=Table("t", columns=["n"])))
    producers = [
        replace(usual, skip_unchanged=True),
        replace(usual, name="latest", keep="latest"),
        replace(usual, name="sourceless", source=None),
        replace(usual, name="misspelt", envelope="debezum"),
        Producer("idle", source=Table("t", before=True)),
    ]
    text = "\n".join(map(str, check.check(replace(shop.settings, producers=producers))))
    for cause in ('"area" is left out', "skip_unchanged= has no", 'needs keep="all"', "holds one row", "'debezium'"):
        assert cause in text
    assert 'producer "idle": before= has no effect' in text


def test_events_do_not_depend_on_the_databases_settings_or_on_odd_names(shop):
    ((name,),) = shop.sql("select current_database()")
    for setting in ("DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kolkata'", "IntervalStyle = postgres_verbose"):
        shop.sql(f'alter database "{name}" set {setting}; set {setting}')
    ferryman.database.point_at(None)
    shop.sql("""create schema "a%b"; create table "a%b"."T" ("100%" timestamptz primary key, nulls text default '5%s',
        day date default '1970-01-03', span interval default '1 s', "é" json)""")
    adopt(shop.settings)
    shop.configure(Producer("p", source=Table('"a%b"."T"'), envelope="debezium"))
    shop.sql("""insert into "a%b"."T" ("100%", "é") values ('1970-01-01Z', '["\\u0000"]')""")
    with ferryman.database.atomic():
        ferryman.enqueue("p", key="1970-01-01Z")
        ferryman.enqueue("p", key="1971-01-01Z")
    shop.drain()
    bodies = sorted((body for _, body in shop.sent() if body), key=lambda it: it["payload"]["op"])
    row = {"100%": "1970-01-01T00:00:00.000000Z", "nulls": "5%s", "day": 2, "span": 1_000_000, "é": '["\\u0000"]'}
    assert [(it["payload"]["op"], it["payload"]["after"]) for it in bodies] == [("c", row), ("d", None), ("r", row)]
    assert [it.get("default") for it in bodies[0]["schema"]["fields"][0]["fields"]] == [None, "5%s", 2, 1_000_000, None]
