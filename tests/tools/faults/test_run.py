import json
import subprocess
import sys
from itertools import islice

from click.testing import CliRunner

from tests.processes import ROOT
from tools.faults.__main__ import main
from tools.faults.checker.verdict import COUNTS, Verdict
from tools.faults.kinds import KINDS
from tools.faults.plan import rounds
from tools.faults.summary import Round, Struck, Summary

SHORT_SEED_KINDS = (
    *("kill-worker", "freeze-worker", "crash-postgres", "kill-broker", "flush-redis", "database-cut"),
    *("broker-silent", "cut-connections", "kill-clock", "switch-pgbouncer", "throttle-broker"),
)


def test_short_seed_keeps_every_promise(tmp_path):
    """Work must resume. How soon depends on the machine, so only the full run is held to its limit."""
    options = f"--seed 525 --faults 12 --messages 1000 --rate 300 --no-alone --json {tmp_path / 'summary.json'}"
    options += "".join(f" --only {name}" for name in SHORT_SEED_KINDS)
    done = subprocess.run(
        [sys.executable, "-m", "tools.faults", *options.split()], cwd=ROOT, capture_output=True, text=True, timeout=400
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert not summary["problems"] and summary["slowest_resumption"] != "never", done.stdout + done.stderr
    assert [summary[name] for name in (*COUNTS, "failed")] == [0] * 6, done.stdout
    assert done.returncode == (1 if summary["slow_rounds"] else 0)
    assert summary["faults"] >= 12 and summary["messages"] >= 1000
    assert summary["kinds"].keys() == set(SHORT_SEED_KINDS)


def test_seed_fixes_the_plan_and_every_kind_strikes_alone_and_among_others():
    def plan(seed):
        return list(islice(rounds(seed, list(KINDS.values()), alone=True), 2 * len(KINDS)))

    assert plan(1) == plan(1) != plan(2)
    kinds = [{fault.kind.name for fault in faults} for faults in plan(1)]
    assert sorted(name for names in kinds if len(names) == 1 for name in names) == sorted(KINDS)
    assert set().union(*(names for names in kinds if len(names) > 1)) == set(KINDS)


def test_slow_resumption_or_a_spent_attempt_fails_the_run():
    def passed(resumed, **more):
        played = Round([Struck("kill-worker", "sink worker", 0, 1, "")], resumed)
        return Summary("kafka", 1, rounds=[played], verdict=Verdict(), **more).passed

    assert passed(15.0)
    assert not passed(15.1) and not passed(None) and not passed(1, failed=["message 1"])


def test_kinds_that_copy_the_data_strike_only_at_the_start_and_on_their_own_side():
    plan = list(islice(rounds(1, list(KINDS.values()), alone=True), 200))
    copying = [(number, fault) for number, faults in enumerate(plan) for fault in faults if fault.kind.copies_data]
    assert [number for number, _ in copying] == [0, 1, 2, 3]
    assert {fault.side for _, fault in copying if fault.kind.name == "restore-sink"} == {"sink"}
    assert {fault.side for faults in plan for fault in faults if fault.kind.name == "alter-table"} == {"source"}


def test_kind_that_does_not_apply_to_the_broker_is_refused():
    result = CliRunner().invoke(main, ["--broker", "rabbitmq", "--only", "lose-leader"])
    assert result.exit_code == 2 and "lose-leader does not apply to rabbitmq" in result.output
