"""Loops, business keys, the order of arrival, and what an operator does to a run."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from ferryman import Consumer, Event, Fail, Ok, OnChange, OnMessage, accept, database
from ferryman.operations.flows import find_run
from ferryman.operations.job_actions import Action, carry_out, select
from ferryman.operations.jobs import JobFilter
from ferryman.operations.shown import Changed
from ferryman.store.jobs import interventions, reading_gaps
from tests.flows.functions import calls, script
from tests.flows.test_engine import _fresh, make_due, notes, path  # noqa: F401


def do(run, name, **options):
    selection = select(Action(name, **options), JobFilter(ids=[run]))
    carry_out(Action(name, **options), selection.stamps, "ann")
    return selection.left.get(run)


def test_a_loop_gives_each_item_once_through_failures_and_beyond_max_steps(flows):
    flows.define(
        """
        - {id: row, use: each, with: {items: "${event.rows}"}, next: {ok.done: end}}
        - {id: cell, use: each, with: {items: "${row.item}"}, next: {ok.done: row}}
        - id: put
          use: HERE.scripted
          with: {it: "${row.index}${cell.item}"}
          next: {ok: cell, ok.break: row, fail.skip: cell}""",
        head="max_steps: 5",
    )
    script[:] = [Fail(code="skip"), Ok(code="break"), Fail("down")]
    run = flows.run(rows=[["a", "b", "c"], [], ["d", "e"]])
    assert (run.job.status, run.job.step) == ("failed", "put")
    do(run.job.id, "discard"), do(run.job.id, "requeue", step="cell")
    assert flows.advance(run.job.id).job.status == "done"
    assert [inputs["it"] for _, inputs in calls] == ["0a", "0b", "2d", "2d", "2e"]
    keys = [step.idempotency_key for step, _ in calls]
    assert keys[2] == keys[3] and len(set(keys)) == 4
    assert flows.shop.sql("select count(*) from ferryman.job_item") == [(0,)]


def test_causes_stay_readable_by_step_and_odd_keys_can_be_named(flows):
    flows.define("""
        - {id: a, use: HERE.refuse, as: got, with: {value: first, code: 1}, next: {fail: b}}
        - {id: b, use: HERE.refuse, with: {value: second}, next: {fail: c}}
        - id: c
          use: set
          with:
            causes: ["${a.error}", "${got.code}", "${b.error}", "${b}"]
            odd: ["${event.@odata.count}", '${event["@odata.count"]}', "${event['a?'][0]}", '${event["x.y"]?}']
          next: {ok: failed}""")
    run = flows.run(**{"@odata.count": 3, "a?": [4]})
    assert run.history[-1].value == {"causes": ["first", "1", "second", "second"], "odd": [3, 3, 4, None]}
    assert (run.job.step, run.job.error.splitlines()[-1]) == ("b", 'before that, step "a" failed (1): first')
    assert [node.state for node in run.graph.nodes] == ["fail", "failed", "ok"]


def test_a_business_key_has_one_unfinished_run(flows):
    flows.define("- {id: a, use: HERE.scripted}", head="key: ${event.order.id}")
    script[:] = [Fail()]
    (first,) = flows.emit(order={"id": 7})
    assert flows.emit(order={"id": "7"}) == [first] != flows.emit(order={"id": "k" * 9000})
    assert (flows.advance(first).job.status, flows.emit(order={"id": 7})) == ("failed", [first])
    assert (find_run(first).job.key, find_run(first).repeats) == ("7", 2)
    do(first, "discard")
    assert flows.emit(order={"id": 7}) != [first]
    assert carry_out(Action("requeue"), {first: find_run(first).job.stamp}, "ann").left == {
        first: "another unfinished job has its key"
    }
    assert "has no value for the flow's key" in flows.run(order={}).job.error


def note_order(body, message):
    database.execute_sql("insert into note (text) values (%s)", [body])


@pytest.fixture
def trade(flows):
    flows.define(
        "- {id: paid, use: wait, with: {event: paid, match: {data.order: '${event.data.id}'}, timeout: 1h}}",
        Consumer("orders", topics=["orders"], handler=accept),
        Consumer("payments", topics=["payments"], handler=accept),
        events=[Event("go", on=OnMessage("orders")), Event("paid", on=OnMessage("payments"))],
    )

    def deliver(consumer, number, ago):
        body = f'{{"id": {number}, "order": {number}}}'
        flows.shop.feed(consumer, {"body": body, "timestamp": ago and time.time() - ago})
        flows.shop.drain("deserialize")

    return deliver


def statuses(flows):
    flows.shop.drain()
    return [it for (it,) in flows.shop.sql("select status from ferryman.jobs where kind = 'flow' order by id")]


def test_an_event_counts_by_when_it_arrived_and_not_by_when_it_was_handled(flows, trade):
    trade("payments", 1, 58), trade("orders", 1, 60)
    trade("orders", 2, 58), trade("payments", 2, 60)
    # With no timestamps, each may have come at any time since its queue was last read.
    trade("payments", 3, None), trade("orders", 3, None)
    assert statuses(flows) == ["done", "waiting", "done"]

    flows.shop.sql("""insert into ferryman.worker (stage, pool, slot, token, process, started_at, expires_at)
        values ('load', 'orders', 0, 't', 'p', now(), now() + '1 min')""")
    with database.borrowed():
        reading_gaps.note_caught_up("orders", after_gap=True)
    trade("payments", 4, None), trade("orders", 4, None)
    assert statuses(flows)[3:] == ["waiting"]


def test_a_time_out_waits_for_a_backlog_and_takes_only_what_came_in_time(flows, trade):
    trade("orders", 1, 9000), trade("orders", 2, 9000)
    assert statuses(flows) == ["waiting"] * 2
    began = datetime.now(UTC) - timedelta(hours=2)
    flows.shop.sql("update ferryman.job set checkpoint = json_build_object('waiting_since', %s)", began.isoformat())
    flows.shop.sql("insert into ferryman.reading_gap values ('payments', %s)", began)
    make_due(flows)
    assert statuses(flows) == ["waiting"] * 2
    trade("payments", 1, 5000), trade("payments", 2, 2000)
    reading_gaps.note_caught_up("payments", after_gap=True)
    make_due(flows)
    assert statuses(flows) == ["done", "failed"]


def test_a_run_that_a_handlers_write_starts_is_dated_by_the_message(flows):
    flows.define(
        "- {id: paid, use: wait, with: {event: paid}}",
        Consumer("orders", topics=["orders"], handler=note_order),
        events=[Event("go", on=OnChange("note")), Event("paid")],
    )
    flows.shop.feed("orders", {"timestamp": time.time() - 60})
    flows.emit("paid")
    assert statuses(flows) == ["done"]


def test_a_failed_run_goes_back_to_an_earlier_step_or_starts_over(flows):
    flows.define("""
        - {id: link, use: HERE.scripted}
        - {id: download, use: HERE.scripted}
        - {id: check, use: branch, with: {value: "${download}"}, next: {ok.bad: failed}}
        - {id: last, use: HERE.give}""")
    script[:] = [Ok(), Ok("bad"), Ok("bad"), Ok(), Ok("good")]
    run = flows.run().job.id
    assert do(run, "requeue", step="last") == 'it has not been at a step "last"'
    shown = select(Action("restart"), JobFilter(ids=[run])).stamps
    do(run, "requeue", step="download")
    assert flows.advance(run).job.status == "failed"
    with pytest.raises(Changed, match=r'now failed at step "check" \(requeued by ann\)'):
        carry_out(Action("restart"), shown, "bob")
    do(run, "restart")
    assert (flows.advance(run).job.status, notes(flows)) == (
        "done",
        ["link", "download", "download", "link", "download"],
    )


def test_a_wait_outlives_a_discard_and_is_ended_only_by_hand(flows):
    flows.define(
        """
        - {id: first, use: set, with: {n: 1}}
        - {id: paid, use: wait, with: {event: paid}}
        - {id: pause, use: wait, with: {for: 1d}, next: {fail.timeout: last}}
        - {id: last, use: set, with: {all: ["${first.n}", "${paid.sum}"]}}""",
        events=[Event("paid")],
    )
    run, expired = flows.run().job.id, flows.run().job.id
    do(run, "discard"), do(expired, "discard")
    flows.shop.sql("delete from ferryman.job_history where id = %s", expired)
    assert interventions.forget_expired()
    assert (
        flows.shop.sql("select job from ferryman.job_step union all select job from ferryman.job_kept") == [(run,)] * 2
    )
    do(run, "requeue")
    assert flows.advance(run).job.at_wait and "does not end the wait" in do(run, "requeue")
    do(run, "end-wait", result={"sum": 5})
    assert flows.advance(run).job.step == "pause"
    do(run, "end-wait", timed_out=True)
    assert path(flows.advance(run)) == "first:ok paid:ok.ended pause:fail.timeout last:ok"
    assert find_run(run).history[-1].value == {"all": [1, 5]}
