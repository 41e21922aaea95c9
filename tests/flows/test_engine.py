import json

import pytest

from ferryman import Consumer, Event, Fail, Ok, Producer, accept, database
from ferryman.flows.findings import findings
from ferryman.operations.flows import find_run
from ferryman.operations.jobs import discard_jobs, requeue_jobs
from tests.flows import functions
from tests.flows.functions import calls, script


@pytest.fixture(autouse=True)
def _fresh():
    calls.clear()
    script.clear()


def path(run):
    return " ".join(f"{it.step}:{it.result}" + (f".{it.code}" if it.code else "") for it in run.history)


def notes(flows):
    return [text for (text,) in flows.shop.sql("select text from note order by id")]


def make_due(flows):
    flows.shop.sql("update ferryman.job set due_at = now() where status = 'waiting'")


def test_results_route_by_code_and_reach_later_steps(flows):
    flows.define("""
        - {id: a, use: HERE.give, as: first, with: {value: {n: [7]}, code: "${event.way}"}, next: {ok.short: c}}
        - {id: b, use: HERE.refuse, with: {value: nope, code: 9}, next: {fail.9: c, fail: failed}}
        - {id: c, use: HERE.scripted, with: {n: "${first.n[0]}", text: "$${x} ${event.way} ${first.n}", b: "${b?}"}}""")
    assert path(flows.run(way="short")) == "a:ok.short c:ok"
    run = flows.run(way="${first}")
    assert (run.job.status, path(run)) == ("done", "a:ok.${first} b:fail.9 c:ok")
    assert [inputs for _, inputs in calls] == [
        {"n": 7, "text": "${x} short [7]", "b": None},
        {"n": 7, "text": "${x} ${first} [7]", "b": "nope"},
    ]
    assert [(it.source, it.when, it.target) for it in run.graph.edges if it.taken] == [
        ("a", "ok", "b"),
        ("b", "fail.9", "c"),
        ("c", "ok", "end"),
    ]
    assert flows.shop.sql("select count(*) from ferryman.job_step") == [(0,)]


@pytest.mark.parametrize("failure", [Fail("no"), ValueError("no\0\ud800"), SystemExit("no"), object()])
def test_a_failed_step_is_undone_and_a_requeue_goes_on_from_it(flows, failure):
    flows.define("- {id: a, use: HERE.scripted}\n- {id: b, use: HERE.scripted}\n- {id: c, use: HERE.scripted}")
    script[:] = [Ok(), failure]
    run = flows.run()
    assert (run.job.status, run.job.step, notes(flows)) == ("failed", "b", ["a"])
    assert run.job.error.startswith('step "b" failed')
    requeue_jobs([run.job.id], "ann")
    assert (flows.advance(run.job.id).job.status, notes(flows)) == ("done", ["a", "b", "c"])
    keys = [step.idempotency_key for step, _ in calls]
    assert keys[1] == keys[2] and len(set(keys)) == 3


def test_a_constraint_that_fails_at_commit_fails_the_step(flows):
    flows.shop.sql("alter table note add unique (text) deferrable initially deferred; insert into note values (0, 'a')")
    flows.define("- {id: a, use: HERE.scripted}")
    run = flows.run()
    assert (run.job.status, path(run)) == ("failed", "a:fail.23505")


def test_retries_grow_to_the_ceiling_and_then_take_their_route(flows):
    flows.define("""
        - id: a
          use: HERE.scripted
          retry: {attempts: 4, delay: 1m, growth: 3, ceiling: 5m, exhausted: report}
          next: {ok: end}
        - {id: report, use: HERE.give, with: {value: "${failure.step} ${failure.code}"}, next: {ok: failed}}""")
    script[:] = [Fail("busy", 503)] * 4
    run, pauses = flows.run(), []
    while run.job.status == "waiting":
        pauses += flows.shop.sql("select round(extract(epoch from due_at - now()) / 60) from ferryman.job")[0]
        make_due(flows)
        run = flows.advance(run.job.id)
    assert pauses == [1, 3, 5]
    assert [(it.attempt, it.next) for it in run.history[2:]] == [(3, "retry"), (4, "report"), (1, "failed")]
    assert run.history[-1].value == "a 503"
    assert run.job.error == 'step "a" failed (503): busy\nstep "report" ended the run as failed'
    requeue_jobs([run.job.id], "ann")
    assert path(flows.advance(run.job.id)).endswith("report:ok a:ok")
    assert len({step.idempotency_key for step, _ in calls}) == 1


def test_a_run_starts_over_a_bounded_number_of_times_and_forgets_its_results(flows):
    flows.define(
        """
        - {id: a, use: HERE.scripted}
        - {id: b, use: HERE.scripted, retry: {attempts: 9}, next: {ok: restart, fail: end}}""",
        head="restarts: 2",
    )
    script[:] = [Ok(), Fail(critical=True)]
    run = flows.run()
    assert path(run) == "a:ok b:fail a:ok b:ok a:ok b:ok"
    assert "has used its 2 restart(s)" in run.job.error
    assert flows.shop.sql("select count(*) from ferryman.job_step where name is not null") == [(2,)]


def test_an_endless_loop_is_ended_and_each_pass_has_its_own_key(flows):
    flows.define("- {id: a, use: HERE.scripted, next: {ok: a}}", head="max_steps: 5")
    assert "has taken 5 steps" in flows.run().job.error
    assert len({step.idempotency_key for step, _ in calls}) == 5


def test_a_step_that_overruns_fails_with_the_code_timeout(flows):
    flows.define("- {id: a, use: HERE.hang, timeout: 100ms, next: {fail.timeout: b}}\n- {id: b, use: HERE.give}")
    assert path(flows.run()) == "a:fail.timeout b:ok"


def test_results_come_back_exactly_after_a_wait(flows):
    flows.define("""
        - {id: a, use: HERE.odd}
        - {id: pause, use: wait, with: {for: 200ms}}
        - {id: b, use: HERE.scripted, with: {got: "${a}"}}""")
    run = flows.finish(flows.emit()[0])
    assert repr(calls[0][1]["got"]) == repr(functions.ODD)
    assert run.history[0].value["text"].startswith("a\\x00b")
    assert run.history[1].seconds >= 0.2


def test_a_run_keeps_the_definition_and_the_files_that_it_started_with(flows):
    steps = """
        - {id: pause, use: wait, with: {event: on}}
        - {id: %s, use: xslt, with: {document: "<a/>", stylesheet: s.xsl}}"""
    sheet = """<xsl:transform version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:output method="text"/><xsl:template match="/">%s</xsl:template></xsl:transform>"""
    runs = []
    for version in ("old", "new"):
        flows.write("s.xsl", sheet % version)
        assert 'flow "f": declared' in flows.define(steps % version, events=[Event("on")])
        runs.append(flows.run().job.id)
    flows.emit("on")
    assert [(it.step, it.value) for run in runs for it in flows.advance(run).history[1:]] == [
        ("old",) * 2,
        ("new",) * 2,
    ]


def test_a_waiting_run_whose_next_function_is_gone_fails_naming_the_step(flows, monkeypatch):
    flows.define("- {id: pause, use: wait, with: {event: on}}\n- {id: last, use: HERE.odd}", events=[Event("on")])
    run = flows.run().job.id
    with monkeypatch.context() as deploy:
        deploy.delattr(functions, "odd")
        flows.define("- {id: other, use: HERE.give}")
        assert any('1 unfinished run(s) have the step "last"' in str(it) for it in findings(flows.shop.settings))
        flows.emit("on")
        # To a process older than the definition, the function may be still to come.
        assert flows.advance(run).job.status == "waiting"
        flows.shop.sql("update ferryman.flow_definition set declared_at = now() - interval '1 day'")
        assert flows.finish(run).job.error.startswith('step "last" failed (error): cannot import "tests.flows.')
    requeue_jobs([run], "ann")
    assert path(flows.advance(run)) == "pause:ok last:fail.error last:ok"


AWAITING = """
    - {id: paid, use: wait, with: {event: paid, match: {order: "${event.id}"}, timeout: %s}, next: {fail.timeout: end}}
    - {id: again, use: wait, with: {event: paid, match: {order: "${event.id}"}}}"""


def test_an_event_wakes_only_the_runs_that_it_matches_and_each_once(flows):
    flows.define(AWAITING % "1h", events=[Event("paid")])
    one, two = flows.run(id=1).job.id, flows.run(id=2).job.id
    flows.emit("paid", order="1", total=5, note="\0")
    assert [(it.job.status, it.job.step) for it in map(flows.advance, (one, two))] == [
        ("waiting", "again"),
        ("waiting", "paid"),
    ]
    assert (find_run(one).job.turns, find_run(two).job.turns) == (2, 1)
    flows.emit("paid", order=1, total=6)
    assert [it.value["total"] for it in flows.advance(one).history] == [5, 6]
    discard_jobs([two], "ann")
    assert flows.shop.sql("select count(*) from ferryman.job_wait") == [(0,)]


def test_an_event_counts_from_the_start_of_the_run_whenever_it_commits(flows):
    flows.define(AWAITING % "1h", events=[Event("paid")])
    flows.emit("paid", order=1, when="before the run")
    (run,) = flows.emit(id=1)
    slow = flows.shop.connect()
    flows.shop.sql("""select ferryman.emit('paid', '{"order": 1, "when": "late"}')""", on=slow)
    flows.emit("paid", order=1, when="before the wait")
    assert flows.advance(run).job.step == "again"
    slow.commit()
    assert [it.value["when"] for it in flows.advance(run).history] == ["before the wait", "late"]


def test_an_event_that_is_delivered_just_before_its_wait_commits_is_not_missed(flows, monkeypatch):
    from ferryman.store.jobs import runs

    def racing(*arguments, real=runs.await_signal):
        flows.shop.sql("""select ferryman.emit('paid', '{"order": 1}')""")
        flows.shop.sql("select ferryman.wake_jobs()")
        real(*arguments)

    flows.define(AWAITING % "1h", events=[Event("paid")])
    monkeypatch.setattr(runs, "await_signal", racing)
    assert path(flows.finish(flows.emit(id=1)[0])) == "paid:ok again:ok"


def test_a_wait_for_an_event_times_out(flows):
    flows.define(AWAITING % "50ms", events=[Event("paid")])
    assert path(flows.finish(flows.emit(id=1)[0])) == "paid:fail.timeout"


def test_a_run_waits_for_the_reply_to_its_message(flows):
    flows.define(
        """
        - {id: ask, use: enqueue, with: {producer: asks, data: {n: 1}, reply_to: answers}}
        - {id: answer, use: wait, with: {reply: "${ask}", timeout: 1h}}
        - {id: keep, use: sql, with: {query: "insert into note values (1, %s)", params: ["${answer.data.says}"]}}""",
        Producer("asks"),
        Consumer("answers", topics=["answers"], handler=accept),
    )
    mine, other = flows.run().job.id, flows.run().job.id
    asked = flows.shop.sql("select correlation_id from ferryman.outgoing order by id")[0][0]
    stray = {"body": b"\xff\0".decode("latin-1"), "correlation_id": "unknown"}
    flows.shop.feed("answers", stray, {"body": '{"says": "yes"}', "correlation_id": asked})
    assert (flows.finish(mine).job.status, find_run(other).job.status, notes(flows)) == ("done", "waiting", ["yes"])


def test_secrets_reach_neither_the_history_nor_the_error_nor_the_log(flows, caplog):
    flows.define(
        """
        - {id: login, use: HERE.scripted, secret: true, with: {user: "${vars.user}", password: written-here}}
        - {id: echo, use: HERE.give, with: {value: ["${login}", "x ${vars.api.token}", "${event.password}"]}}
        - id: last
          use: HERE.refuse
          with: {value: "https://u:in-url@host/?sig=signed&page=2 ${vars.api.token} ${login}"}""",
        flow_vars={"user": "ann", "api": {"token": "Bearer from-vars"}},
    )
    script[:] = [Ok("from-login")]
    run = flows.run(password="from-event")
    shown = repr(run) + caplog.text + repr(flows.shop.sql("select record from ferryman.job_step"))
    for secret in ("written-here", "from-vars", "from-login", "from-event", "in-url", "signed"):
        assert secret not in shown
    assert "page=2" in run.job.error
    assert calls[0][1] == {"user": "ann", "password": "written-here"}
    assert run.history[0].inputs == {"user": "${vars.user}", "password": "***"}


def test_a_secret_stays_masked_in_later_steps_that_do_not_name_it(flows, caplog):
    flows.define("""
        - {id: login, use: HERE.scripted, secret: true}
        - {id: session, use: HERE.scripted}
        - {id: header, use: HERE.give, with: {value: "Bearer ${login}"}}
        - {id: pause, use: wait, with: {for: 1ms}}
        - {id: call, use: HERE.scripted, with: {line: "${header}", note: "${session.note}"}}""")
    script[:] = [Ok("from-login"), Ok({"token": "from-session", "note": "got from-session"}), KeyError("from-login")]
    run = flows.finish(flows.emit()[0])
    assert calls[-1][1] == {"line": "Bearer from-login", "note": "got from-session"}
    assert run.history[-1].inputs == {"line": "Bearer ***", "note": "got ***"}
    assert "from-login" not in repr(run) + caplog.text
    assert "from-session" not in repr(run)


def test_a_large_result_is_kept_whole_and_shown_short(flows):
    flows.define("""
        - {id: a, use: sql, with: {query: "select repeat('x', 3000000) as text, array_fill(1, '{999}') n"}}
        - {id: b, use: HERE.scripted, with: {text: "${a.text}"}}""")
    run = flows.run()
    assert len(calls[0][1]["text"]) == 3_000_000
    assert len(json.dumps([run.history[0].value, run.history[1].inputs])) < 5000


def test_a_step_cannot_commit_ahead_of_its_run(flows, monkeypatch):
    def commits(step):
        functions.scripted(step)
        database.commit()

    monkeypatch.setattr(functions, "odd", commits)
    flows.define("- {id: a, use: HERE.odd}")
    assert "must not commit" in flows.run().job.error
    assert notes(flows) == []
