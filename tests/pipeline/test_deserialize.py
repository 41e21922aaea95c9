import contextlib
import time
from datetime import timedelta

import pytest

import ferryman
from ferryman import Consumer, Producer, Reject, Table, Wait, database


@pytest.fixture(autouse=True)
def tables(shop):
    shop.sql("create table parent (id text primary key); create table seen (id serial primary key, body text)")


def note(body, message):
    database.execute_sql("insert into seen (body) values (%s)", [body])
    message.log(f"saw {body}")
    if body == "bad":
        raise Reject("no good")


def seen(shop):
    return [body for (body,) in shop.sql("select body from seen order by id")]


def consumer(handler=note, **options):
    return Consumer("inbox", topics=["in"], handler=handler, lanes=1, **options)


def test_failed_message_is_undone_and_the_rest_go_on(shop):
    shop.configure(consumer())
    shop.feed("inbox", "a", "bad", b"\xff", None, "", "null")
    shop.drain()
    assert seen(shop) == ["a", None, "", "null"]
    rows = shop.sql("select status, error, log, body from ferryman.incoming order by id")
    assert rows[0][:3] == ("processed", None, "saw a")
    assert rows[1][:3] == ("processing_failed", "no good", "saw bad")
    assert "not UTF-8" in rows[2][1]
    assert bytes(rows[2][3]) == b"\xff"


def test_repeated_id_and_older_state_change_nothing(shop):
    shop.configure(consumer())
    state = {"key": "k", "message_id": "2", "state_sequence": 20, "body": "new"}
    shop.feed("inbox", {"message_id": "x", "body": "a"}, {"message_id": "x", "body": "a"}, state)
    shop.drain()
    older = state | {"message_id": "1", "state_sequence": 10, "body": "old"}
    shop.feed("inbox", {"message_id": "x", "body": "a"}, older, state | {"state_sequence": 30})
    shop.drain()
    assert seen(shop) == ["a", "new"]
    assert shop.statuses("incoming").count("duplicate") == 4


def test_record_is_stored_once_but_a_recreated_topic_is_new(shop):
    shop.configure(consumer())
    first = [{"offset": n, "body": str(n)} for n in range(3)]
    shop.feed("inbox", *first[:2])
    shop.drain()
    shop.feed("inbox", *first)
    shop.feed("inbox", {"offset": 0, "body": "0", "timestamp": 1.8e9})
    shop.drain()
    assert seen(shop) == ["0", "1", "2", "0"]


@pytest.mark.parametrize(("hold_key", "expected"), [(False, ["after", "other"]), (True, ["other"])])
def test_hold_key_keeps_later_messages_of_a_failed_key(shop, hold_key, expected):
    shop.configure(consumer(hold_key=hold_key))
    shop.feed("inbox", {"key": "k", "body": "bad"}, {"key": "k", "body": "after"}, {"key": "j", "body": "other"})
    shop.drain()
    assert seen(shop) == expected


@pytest.mark.parametrize(("options", "expected"), [({"keep": "latest"}, ["b"]), ({"skip_unchanged": True}, ["a", "b"])])
def test_consumer_may_pass_over_stale_or_unchanged_bodies(shop, options, expected):
    shop.configure(consumer(**options))
    shop.feed("inbox", *({"key": "k", "body": body} for body in "aabb"))
    shop.drain()
    assert seen(shop) == expected


def test_deferred_constraint_fails_only_its_own_message(shop):
    shop.sql(
        "insert into parent values ('a'), ('c');"
        "alter table seen add foreign key (body) references parent initially deferred"
    )
    shop.configure(consumer())
    shop.feed("inbox", "a", "b", "c")
    shop.drain()
    assert shop.statuses("incoming") == ["processed", "processing_failed", "processed"]
    assert seen(shop) == ["a", "c"]


@pytest.mark.parametrize("hang", ["loop", "sql", "sleep"])
def test_hanging_handler_fails_its_own_message(shop, hang):
    def handler(body, message):
        note(body, message)
        while body == "loop":
            time.sleep(0.01)
        if body == "sql":
            database.execute_sql("select pg_sleep(60)")
        if body == "sleep":
            time.sleep(60)

    shop.configure(consumer(handler, timeout=0.3))
    shop.feed("inbox", "a", hang, "b")
    shop.drain()
    assert seen(shop) == ["a", "b"]
    assert "time limit of 0.3 s" in shop.sql("select error from ferryman.incoming order by id")[1][0]


def test_waiting_message_goes_on_when_its_row_comes_or_fails_in_time(shop):
    def handler(body, message):
        if not database.execute_sql("select from parent where id = %s", [body]).rowcount:
            raise Wait("parent", {"id": body}, timeout=0.1 if body == "never" else None)
        note(body, message)

    shop.configure(consumer(handler))
    shop.sql("insert into parent values ('b')")
    shop.feed("inbox", {"key": "k", "body": "a"}, {"key": "k", "body": "b"}, "never")
    shop.drain()
    assert shop.statuses("incoming") == ["waiting", "new", "waiting"]
    shop.sql("insert into parent values ('a')")
    shop.drain_until(lambda: shop.statuses("incoming") == ["processed", "processed", "processing_failed"])
    assert seen(shop) == ["a", "b"]


def test_handler_writes_are_suppressed_only_for_the_named_producers(shop):
    flags = []

    def handler(body, message):
        note(body, message)
        flags.extend([ferryman.is_incoming(), database.execute_sql("select ferryman.is_incoming()").fetchone()[0]])

    producers = [Producer(name, source=Table("seen"), topic=name) for name in ("quiet", "in", "loud")]
    shop.configure(consumer(handler, suppress=["quiet"]), *producers)
    shop.feed("inbox", "a")
    shop.drain()
    assert shop.sql("select producer, origin from ferryman.outgoing") == [("loud", "inbox")]
    assert flags == [True, True]
    assert not ferryman.is_incoming()


def test_reply_goes_out_with_the_handlers_transaction(shop):
    shop.configure(consumer(lambda body, message: (message.reply("42"), note(body, message))))
    shop.feed("inbox", *({"body": body, "reply_to": "asker", "message_id": body} for body in ("bad", "good")))
    shop.drain()
    assert [(e.topic, e.body, e.correlation_id) for e in shop.broker.sent] == [("asker", b"42", "good")]


def test_consumer_pauses_after_failures_in_a_row(shop):
    shop.configure(consumer(pause_after=2))
    shop.feed("inbox", "bad", "a", "bad", "bad", "b")
    shop.drain()
    assert shop.statuses("incoming") == [
        "processing_failed",
        "processed",
        "processing_failed",
        "processing_failed",
        "new",
    ]


def test_handler_that_swallows_a_database_error_or_commits_fails(shop):
    def handler(body, message):
        note(body, message)
        if body == "swallow":
            with contextlib.suppress(Exception):
                database.execute_sql("select 1 / 0")
        if body == "commit":
            database.commit()

    shop.configure(consumer(handler))
    shop.feed("inbox", "a", "swallow", "commit", "b")
    shop.drain()
    assert seen(shop) == ["a", "b"]
    assert shop.statuses("incoming") == ["processed", "processing_failed", "processing_failed", "processed"]


def test_odd_bytes_anywhere_are_kept_and_spare_the_neighbours(shop):
    got = []

    def handler(body, message):
        got.append((message.key, body, message.type, message.headers.pairs, message.headers.get("h")))
        if body == b"\0":
            message.log("nul \0")
            raise ValueError("\0 \ud800")

    headers = [("h", b"\xff"), ("empty", b""), ("none", None), ("h", b"last")]
    shop.configure(consumer(handler, binary=True))
    shop.feed(
        "inbox",
        {"key": b'a\0"\\', "body": b"\0", "type": "\0\ud800", "headers": headers},
        {"key": b"\xff", "body": b"", "type": 'a,"b"\n'},
        {"key": b"", "body": None, "type": "null"},
    )
    shop.drain()
    assert got == [
        ('a\0"\\', b"\0", "\\x00\\xed\\xa0\\x80", headers, "last"),
        (b"\xff", b"", 'a,"b"\n', [], None),
        ("", None, "null", [], None),
    ]
    assert shop.statuses("incoming") == ["processing_failed", "processed", "processed"]


@pytest.mark.parametrize("options", [{}, {"keep": "latest"}, {"skip_unchanged": True}])
def test_producers_that_share_a_topic_and_a_key_do_not_replace_each_other(shop, options):
    shop.configure(consumer(**options))
    states = [("currencies", 30, "bad"), ("countries", 20, None), ("units", 10, None)]
    for batch in (states[:1], states[1:]):
        records = [{"state_of": name, "state_sequence": n, "message_id": name, "body": body} for name, n, body in batch]
        shop.feed("inbox", *({"key": "1", **record} for record in records))
        shop.drain()
    assert shop.statuses("incoming") == ["processing_failed", "processed", "processed"]


def test_latest_keeps_one_message_of_each_type(shop):
    shop.configure(consumer(keep="latest"))
    shop.feed("inbox", *({"key": "1", "type": body[0], "body": body} for body in ("a1", "b1", "a2")))
    shop.drain()
    assert seen(shop) == ["b1", "a2"]


@pytest.mark.parametrize(
    ("first", "again"),
    [({}, {}), ({"state_sequence": 20}, {"state_sequence": 30}), ({"state_sequence": 20}, {"message_id": "older"})],
)
def test_failed_message_is_not_replaced_by_its_repeat_or_an_older_state(shop, first, again):
    shop.configure(consumer(keep="latest"))
    failing = {"key": "k", "message_id": "1", "body": "bad"} | first
    for record in (failing, failing | again):
        shop.feed("inbox", record)
        shop.drain()
    assert shop.statuses("incoming") == ["processing_failed", "duplicate"]


@pytest.mark.parametrize("stages", [["deserialize"], ["dedupe", "deserialize"]])
def test_repeat_is_never_taken_for_the_latest(shop, stages):
    shop.configure(consumer(keep="latest"))
    for key, arrivals in enumerate([["aba"], ["c", "dc"], ["ef", "e"], ["gg"]]):
        for together in arrivals:
            shop.feed("inbox", *({"key": str(key), "message_id": body, "body": body} for body in together))
            shop.drain(*stages)
    assert seen(shop) == list("bcdfg")


def test_state_names_its_producer_to_the_receiver(shop):
    shop.configure(*(Producer(name, source=Table("parent"), topic="all", type="Same") for name in "ab"))
    shop.sql("insert into parent values ('1')")
    shop.drain()
    assert sorted((envelope.state, envelope.producer) for envelope in shop.broker.sent) == [(True, "a"), (True, "b")]


async def awaited(body, message):
    note(body, message)


def yielding(body, message):
    yield note(body, message)


@pytest.mark.parametrize("handler", [awaited, yielding, lambda *arguments: awaited(*arguments)])
def test_handler_whose_code_never_ran_has_not_processed_its_message(shop, handler):
    shop.configure(consumer(handler))
    shop.feed("inbox", "a")
    shop.drain()
    [(status, error)] = shop.sql("select status, error from ferryman.incoming")
    assert status == "processing_failed"
    assert "plain function" in error


def closed_cursor():
    cursor = database.cursor()
    cursor.close()
    cursor.fetchall()


def raising(make):
    def fault():
        raise make()

    return fault


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (closed_cursor, "cursor already closed"),
        (lambda: database.execute_sql("do $$ begin raise configuration_limit_exceeded; end $$"), "limit_exceeded"),
        (raising(lambda: Wait("parent", {"id": "a"}, timeout=timedelta(hours=1))), "timeout= must be seconds"),
        (raising(lambda: Wait("parent", {"id": "a"}, timeout=1e300)), "timeout= must be seconds"),
        (raising(lambda: Wait(object, {"id": "a"})), "names of a table and its columns"),
        (raising(lambda: Wait("parent", {"id": "\0"}, timeout=0.01)), "in vain"),
        (raising(lambda: Wait("parent", {"id": ["\ud800"]}, timeout=0.01)), "in vain"),
        (raising(lambda: Wait("parent", {}, timeout=0.01)), "in vain"),
    ],
)
def test_fault_that_no_waiting_mends_fails_its_message_and_frees_the_lane(shop, fault, cause):
    shop.sql("insert into parent values ('here')")
    shop.configure(consumer(lambda body, message: fault() if body == "odd" else note(body, message)))
    shop.feed("inbox", "odd", "next")
    shop.drain_until(lambda: shop.statuses("incoming") == ["processing_failed", "processed"], timeout=4)
    assert cause in shop.sql("select error from ferryman.incoming order by id")[0][0]


def test_repeats_leave_in_one_statement_and_each_names_its_original(shop):
    shop.configure(consumer())
    messages = [{"message_id": name, "body": name} for name in "abc"]
    shop.feed("inbox", *messages)
    shop.drain()
    shop.feed("inbox", *reversed(messages))
    shop.drain()
    originals = shop.sql("select id from ferryman.incoming where status = 'processed' order by id desc")
    repeats = shop.sql(
        "select journal -> 0 ->> 'detail', xmin::text, cmin::text from ferryman.incoming_duplicate order by id"
    )
    assert [detail for detail, *_ in repeats] == [f"a repeat of message {number}" for (number,) in originals]
    assert len({tuple(statement) for _, *statement in repeats}) == 1


def test_lane_under_suspicion_keeps_its_turn_and_suspects_no_more_than_a_batch(shop, monkeypatch):
    monkeypatch.setattr("ferryman.pipeline.lanes.BATCH_SECONDS", 600)
    monkeypatch.setattr("ferryman.runtime.user_code.BATCH_SECONDS", 600)
    shop.configure(consumer(), Consumer("busy", topics=["other"], handler=note, lanes=1))
    shop.feed("inbox", *["suspect"] * 70)
    shop.feed("busy", *["busy"] * 70)
    shop.sql("""update ferryman.lane l set suspects = 500, served_at = '2020-01-01'
        from ferryman.endpoint e where e.id = l.endpoint and e.name = 'inbox'""")
    shop.drain()
    assert seen(shop)[:61] == ["suspect"] * 60 + ["busy"]
    transactions = "select count(distinct finished_at) from ferryman.incoming where body = 'suspect'"
    assert shop.sql(transactions) == [(60 + 1,)]
