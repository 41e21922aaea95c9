"""Each guarantee is really broken once, in a running deployment, and the checker counts that and nothing else."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.processes import ROOT
from tests.waiting import wait_until
from tools.faults.kinds import KINDS
from tools.faults.rig import assemble
from tools.faults.writers import writing


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with assemble("kafka", tmp_path_factory.mktemp("logs")) as rig:
        with writing(rig.source.url, rig.sink.url, seed=1, rate=200) as traffic:
            wait_until(lambda: traffic.written.total() > 200)
        assert rig.settle(60)
        verdict = rig.check()
        assert verdict.messages > 200 and not any(verdict.counts.values())
        yield rig


@contextmanager
def counted(rig, **expected):
    before = rig.check().counts
    yield
    assert rig.settle(60)
    assert {name: n - before[name] for name, n in rig.check().counts.items() if n != before[name]} == expected


# Even stamps make ready bodies, which go straight to the publisher's queue.
def test_payment_taken_from_the_queue_is_lost(rig):
    with counted(rig, lost=1):
        rig.source.sql("select change('payments', '{5001}', '{2}'); delete from ferryman.to_publish where key = '5001'")


def test_payment_that_outlives_its_transaction_is_invented(rig):
    with counted(rig, invented=1):
        rig.source.sql("begin; select change('payments', '{5002}', '{2}'); rollback; select pay(5002, 1, 2)")


def test_payments_swapped_in_the_queue_are_out_of_order(rig):
    with counted(rig, out_of_order=1):
        rig.source.sql("""select change('payments', '{5003,5003}', '{2,4}');
            update ferryman.to_publish set position = ferryman.next_number()
            where position = (select min(position) from ferryman.to_publish where key = '5003')""")


def test_row_and_document_changed_behind_the_triggers_are_stale(rig):
    change = "select change('items', '{5004}', '{%(n)s}'), change('invoices', '{15012}', '{%(n)s}');"
    with counted(rig, stale=2):
        rig.source.sql(change % {"n": 1})
        assert rig.settle(60)
        rig.source.sql("""select ferryman.swap_suppressed('items,invoices');""" + change % {"n": 2})


def test_repeat_that_finds_no_receipt_is_applied_twice(rig):
    with counted(rig, applied_twice=1):
        rig.source.sql("select change('payments', '{5005}', '{2}')")
        assert rig.settle(60)
        rig.sink.sql("delete from ferryman.receipt r using ferryman.incoming m where message = m.id and key = '5005'")
        rig.source.sql("""insert into ferryman.to_publish
            (id, position, lane, key_hash, registered_at, key, ready_at, body)
            select id, ferryman.next_number(), lane, key_hash, registered_at, key, ready_at, body
            from ferryman.outgoing where key = '5005'""")
    assert rig.sink.sql("select payments, total from counter where key = 5005") == [(2, 4)]


def test_blamed_message_is_reported(rig):
    assert rig.failed() == []
    with counted(rig, invented=1):
        rig.source.sql("select ferryman.enqueue('payments', '5006', body => 'not a payment')")
    [failure] = rig.failed()
    assert failure.startswith("sink: message") and "processing_failed" in failure


def test_probe_waits_for_the_last_lane(rig):
    rest = """update ferryman.lane set rest_until = %s
        where stage = 'deserialize' and id = (select min(id) from ferryman.lane where stage = 'deserialize')"""
    rig.sink.sql(rest, "infinity")
    assert not rig.probe(1.5)
    rig.sink.sql(rest, "-infinity")
    assert rig.probe(60)


@pytest.mark.parametrize(
    ("kind", "side", "trace"),
    [
        ("restore-sink", "sink", "select oid from pg_database where datname = current_database()"),
        ("promote-standby", "source", "select left(pg_walfile_name(pg_current_wal_lsn()), 8)"),
        ("alter-table", "source", "select pg_relation_filenode('item')"),
        ("deploy", "source", "select max(release) from item"),
    ],
)
def test_maintenance_really_happens_and_raises_no_count(rig, kind, side, trace):
    side = rig.sides[side]
    before = side.sql(trace)
    with counted(rig), writing(rig.source.application_url, rig.sink.url, seed=2, rate=100) as traffic:
        KINDS[kind].strike(rig, side, 0.3)
    assert not traffic.errors
    assert side.sql(trace) != before


def test_writers_backlog_leaves_out_earlier_payments_and_the_probes(rig):
    assert rig.settle(60)
    with writing(rig.source.url, rig.sink.url, seed=3, rate=100) as traffic:
        wait_until(lambda: traffic.written["payments"])
    assert rig.probe(60) and rig.settle(60)
    traffic.look_at_sink()
    assert traffic.backlog == 0


def test_checker_imports_nothing_of_ferryman():
    code = (
        "import sys, tools.faults.checker.verdict; sys.exit(any(name.startswith('ferryman') for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
