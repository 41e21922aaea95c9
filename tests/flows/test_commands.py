import json

import pytest
from click.testing import CliRunner

from ferryman import Event, EventHandler, Fail
from ferryman.cli import main, output
from tests.flows.functions import script


@pytest.fixture
def cli(flows, monkeypatch):
    flows.define("- {id: a, use: HERE.scripted}", events=[Event("other", [EventHandler("builtins.len")])])
    monkeypatch.setattr(output, "load_settings", lambda: flows.shop.settings)

    def run(line, *more, status=0, input=None):
        done = CliRunner().invoke(main, [*line.split(), *more], input=input, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return run


def test_runs_are_listed_shown_requeued_and_discarded(flows, cli):
    def listed(line):
        return [(it["flow"], it["status"], it["step"]) for it in map(json.loads, cli(line).splitlines())]

    script[:] = [Fail("no \x1b[2J", "busy"), Fail()]
    for _ in range(3):
        cli("emit go --params", '{"id": 1.10, "token": "hush"}')
    flows.shop.drain()
    assert listed("flows list --json") == [("f", "done", "a"), ("f", "failed", "a"), ("f", "failed", "a")]
    assert len(listed("flows list --json --error BUSY --flow f")) == 1
    shown = cli("flows show 1") + cli("flows list")
    assert "a, attempt 1: fail.busy -> failed" in shown and '{"id":1.10,"token":"***"}' in shown
    assert "\x1b" not in shown
    assert json.loads(cli("flows show 3 --json"))["history"][0]["next"] == "end"
    assert "would requeue 2 runs" in cli("flows requeue --dry-run")
    assert "nothing was changed" in cli("flows requeue", input="n\n", status=1)
    assert "no run that can be discarded has the id 3" in cli("flows discard 2 3", status=1)
    assert "requeued 1 run" in cli("flows requeue --yes")
    flows.shop.drain()
    assert [status for _, status, _ in listed("flows list --json")] == ["done", "discarded", "done"]
    assert flows.shop.sql("select target from ferryman.audit where action <> 'emit'") == [("runs 2",), ("runs 1",)]


def test_emit_and_the_jobs_of_events(cli):
    assert "--params is not JSON" in cli("emit go --params {id:1}", status=1)
    assert "must be a JSON object" in cli("emit go --params [1]", status=1)
    assert 'did you mean "other"' in cli("emit othr", status=1)
    assert "job 1 is failed: TypeError" in cli("emit other --wait", status=1)
    assert "builtins.len  failed" in cli("jobs list --event other")
    assert "has no len()" in cli("jobs show 1")
    assert "there is no run 1" in cli("flows show 1", status=1)
    assert json.loads(cli("jobs requeue 1 --json"))["requeued"] == 1
    assert "discarded 1 job" in cli("jobs discard --status queued --yes")


def test_a_run_is_sent_back_restarted_and_has_its_wait_ended(flows, cli):
    flows.define("""
        - {id: a, use: HERE.scripted}
        - {id: item, use: each, with: {items: [1, 2]}, next: {ok.done: failed}}
        - {id: paid, use: wait, with: {for: 1d}, next: {ok: item, fail: item}}""")
    script[:] = []
    first = flows.run().job
    assert "use end-wait" in cli("flows requeue 1", status=1)
    assert "give one or the other" in cli("flows end-wait --dry-run --timed-out --result 1", status=1)
    assert "ended the wait of 1 run" in cli("flows end-wait --yes --result", '{"sum": 1.10}')
    second = flows.advance(1).job
    assert (second.step, second.at_wait) == (first.step, True) and second.stamp.split("-")[0] != first.stamp.split("-")[
        0
    ]
    cli("flows end-wait 1 --timed-out")
    assert flows.advance(1).job.status == "failed" and '{"sum":1.10}' in cli("flows show 1")
    assert 'did you mean "item"' in cli("flows requeue 1 --from itme", status=1)
    assert "requeued 1 run" in cli("flows requeue 1 --from a")
    flows.advance(1)
    assert "restarted 1 run" in cli("flows restart 1")
    assert [record.step for record in flows.advance(1).history].count("a") == 3
