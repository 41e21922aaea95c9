import json
import subprocess
import sys
from itertools import islice

from faults.checker.verdict import COUNTS, Verdict
from faults.kinds import KINDS
from faults.plan import rounds
from faults.summary import Round, Struck, Summary
from tests.processes import ROOT


def test_short_seed_keeps_every_promise(tmp_path):
    """Work must resume. How soon depends on the machine, so only the full run is held to its limit."""
    options = f"--seed 147 --faults 12 --messages 1000 --rate 300 --no-alone --json {tmp_path / 'summary.json'}"
    done = subprocess.run(
        [sys.executable, "-m", "faults", *options.split()], cwd=ROOT, capture_output=True, text=True, timeout=400
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert not summary["problems"] and summary["slowest_resumption"] != "never", done.stdout + done.stderr
    assert [summary[name] for name in (*COUNTS, "failed")] == [0] * 6, done.stdout
    assert done.returncode == (1 if summary["slow_rounds"] else 0)
    assert summary["faults"] >= 12 and summary["messages"] >= 1000
    assert {"kill-worker", "freeze-worker", "crash-postgres", "kill-broker", "flush-redis"} <= summary["kinds"].keys()


def test_seed_fixes_the_plan_and_every_kind_strikes_alone_and_among_others():
    def plan(seed):
        return list(islice(rounds(seed, list(KINDS.values()), alone=True), 2 * len(KINDS)))

    assert plan(1) == plan(1) != plan(2)
    kinds = [{fault.kind.name for fault in faults} for faults in plan(1)]
    assert sorted(name for (name,) in kinds[: len(KINDS)]) == sorted(KINDS)
    assert set().union(*kinds[len(KINDS) :]) == set(KINDS)


def test_slow_resumption_or_a_spent_attempt_fails_the_run():
    def passed(resumed, **more):
        played = Round([Struck("kill-worker", "sink worker", 0, 1, "")], resumed)
        return Summary("kafka", 1, rounds=[played], verdict=Verdict(), **more).passed

    assert passed(15.0)
    assert not passed(15.1) and not passed(None) and not passed(1, failed=["message 1"])
