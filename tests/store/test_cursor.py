"""Commit order is not id order, and a lane must neither miss a late commit nor read the dead again."""

import ferryman
from ferryman import Producer, Table
from ferryman.store.connection.link import db
from ferryman.store.messages import leases, queues
from ferryman.store.messages.message import Selection
from ferryman.store.messages.tables import PUBLISH
from tests.dispatching import workers_wanted


def test_late_commit_is_not_deduplicated_away(shop):
    shop.sql("""create table invoice (id int primary key); create table line (id int primary key, invoice int, n int);
        insert into invoice values (1); insert into line values (1, 1, 0), (2, 1, 0)""")
    shop.configure(Producer("invoices", source=Table("invoice", parts={"line": "invoice"})))
    slow = shop.connect()
    shop.sql("update line set n = 1 where id = 1", on=slow)
    shop.sql("update line set n = 2 where id = 2")
    shop.drain("serialize")
    slow.commit()
    shop.drain("serialize")
    shop.drain()
    assert [[line["n"] for line in body["line"]] for _, body in shop.sent()] == [[1, 2]]


def test_claims_do_not_reread_finished_rows_while_another_transaction_stays_open(shop):
    shop.configure(Producer("payments"))
    shop.sql("select pg_current_xact_id()", on=shop.connect())
    shop.sql("select ferryman.enqueue('payments', 'k', '1') from generate_series(1, 6000)")
    shop.drain()
    shop.sql("select ferryman.enqueue('payments', 'k', '2')")
    with ferryman.database.atomic():
        lease = leases.take(PUBLISH, {"payments": ""}, "test")
        before = read_so_far()
        batch = queues.claim(lease, Selection(), 100)
        assert read_so_far() - before < 10
    assert len(batch.rows) == 1


def read_so_far():
    return db.value("select pg_stat_get_xact_tuples_returned('ferryman.to_publish_lane_position_idx'::regclass)")


def test_cursors_start_over_on_a_restored_database(shop):
    shop.configure(Producer("payments"))
    shop.sql("select ferryman.enqueue('payments', 'k', '1')")
    shop.sql("update ferryman.lane set cursor = 100, watched = '{999999999}', floors = '{0}'")
    shop.sql("update ferryman.stage set server_started_at = '2000-01-01'")
    assert workers_wanted(shop.settings, "outgoing") == ["publish"]
    shop.drain()
    assert shop.sent() == [("k", 1)]


def test_restored_database_reissues_no_id_and_its_sequence_still_rises(shop):
    shop.configure(Producer("payments"))
    for body in "12":
        shop.sql("select ferryman.enqueue('payments', 'k', %s)", body)
        shop.drain()
        shop.sql("truncate ferryman.outgoing_history; alter sequence ferryman.message_number restart")
        shop.sql("update ferryman.lane set cursor = 0, sequence = 0")
    first, second = shop.broker.sent
    assert first.id != second.id
    assert first.sequence < second.sequence


def test_a_writer_that_begins_after_the_reader_has_written_is_not_passed_over(shop):
    """Packing a lane's head, or serving another lane first, gives the reader its xid before it reads."""
    shop.configure(Producer("payments", lanes=1))
    shop.sql("select ferryman.enqueue('payments', 'a', '1')")
    older, newer = shop.connect(), shop.connect()
    shop.sql("select pg_current_xact_id()", on=older)
    with ferryman.database.borrowed():
        lease = leases.take(PUBLISH, {"payments": ""}, "test")
        with db.atomic():
            db.run("select pg_current_xact_id()")
            shop.sql("select ferryman.enqueue('payments', 'late', '2')", on=newer)
            shop.sql("select ferryman.enqueue('payments', 'b', '3')", on=older)
            older.commit()
            batch = queues.claim(lease, Selection(), 100)
        with lease.transaction(release=True):
            queues.finish(lease, batch.messages.positions, "sent")
            batch.advance()
    newer.commit()
    shop.drain()
    assert shop.sent() == [("late", 2)]


def test_a_turn_does_not_read_the_old_versions_of_its_lane(shop):
    shop.configure(Producer("payments"))
    shop.sql("select pg_current_xact_id()", on=shop.connect())
    shop.sql("do $$ begin for n in 1 .. 1500 loop update ferryman.lane set sequence = n; end loop; end $$")
    shop.sql("select ferryman.enqueue('payments', 'k', '1')")
    ((pages,),) = shop.sql("select pg_relation_size('ferryman.lane') / 8192")
    fetched = "select pg_stat_get_xact_tuples_returned('ferryman.lane_pkey'::regclass)"
    with ferryman.database.atomic():
        before = db.value(fetched)
        leases.take(PUBLISH, {"payments": ""}, "test").release()
        assert db.value(fetched) - before < 60 < pages / 4
