from xml.etree import ElementTree

import pytest

from tools.benchmarks import catalogue, chart, report
from tools.benchmarks.bench import Bench
from tools.benchmarks.case import Case, Invalid, Sample, Target
from tools.benchmarks.latency import percentile
from tools.benchmarks.results import Result, Results, Verdict, number
from tools.benchmarks.running import run_case

RUN = {"started": "today", "command": "bench", "machine": "a machine"}
FASTER = Target("ferryman", at_least=1.5, of="other")
CASE = Case("drain", "Drain <all>", "messages/s", {"ferryman": None, "other": None}, [FASTER])


def rounds(*values, scale=1, error=None):
    return Result([Sample(value, figures={"worker MB": value / 2}) for value in values], scale, RUN, error)


@pytest.fixture
def results(tmp_path):
    results = Results(tmp_path)
    results.save("drain", "ferryman", rounds(900, 300, 200))
    results.save("drain", "other", rounds(100, 200, 250))
    return results


def test_targets_are_judged_on_medians(results):
    assert results.judge(CASE, FASTER) == Verdict(1.5, True)
    assert results.judge(CASE, Target("ferryman", at_least=1.51, of="other")) == Verdict(1.5, False)
    assert results.judge(CASE, Target("ferryman", at_most=149, figure="worker MB")) == Verdict(150, False)
    assert results.judge(CASE, Target("ferryman", of="other")) == Verdict(1.5, None)
    results.save("small", "ferryman", rounds(400))
    assert results.judge(CASE, Target("ferryman", at_least=0.9, of="small/ferryman")) == Verdict(0.75, False)


@pytest.mark.parametrize("other", [rounds(1, scale=0.1), rounds(1, error="Invalid: lost")])
def test_no_verdict_rests_on_another_scale_or_a_failed_round(results, other):
    results.save("drain", "other", other)
    assert results.judge(CASE, FASTER) == Verdict(None, None)
    assert "no result" in report.targets([CASE], results)


def test_table_shows_spread_single_rounds_and_misses(results):
    results.save("drain", "other", rounds(250))
    assert report.targets([CASE], results).endswith(
        "| 300 messages/s (200–900) | other: 250 messages/s (one round) | 1.2 × | ≥ 1.5 × | **missed** |"
    )


def test_cost_is_the_median_of_microseconds_a_message():
    samples = [Sample(1, 1000, {"Python": seconds}) for seconds in (0.01, 0.02, 0.09)]
    assert Result(samples, 1, RUN).costs == {"Python": pytest.approx(20)}


def test_percentiles_and_rounding():
    assert [percentile(range(200, 0, -1), percent) for percent in (50, 99, 100)] == [100, 198, 200]
    assert [number(value) for value in (123_456, 99.96, 1.2345, 0.004)] == ["123,000", "100", "1.23", "0.004"]


def test_contenders_take_turns_and_a_failure_stops_only_its_own(tmp_path):
    turns = []

    def good(bench):
        turns.append("good")
        return Sample(len(turns))

    def bad(bench):
        turns.append("bad")
        raise Invalid("a row was lost")

    case, results = Case("c", "C", "ms", {"good": good, "bad": bad}), Results(tmp_path)
    assert not run_case(Bench(), case, {"good": 3, "bad": 3}, results, RUN)
    assert turns == ["good", "bad", "good", "good"]
    assert results.of("c")["good"].median == 3
    assert results.of("c")["bad"].error == "Invalid: a row was lost"


def test_bars_are_in_proportion(results):
    picture = ElementTree.fromstring(chart.draw([CASE], results))
    _, own, other = (rect.get("width") for rect in picture.iterfind("{*}rect"))
    assert float(own) / float(other) == pytest.approx(1.5, abs=0.01)


def test_report_replaces_only_what_is_between_the_markers():
    text = report.fill("a\n<!-- x -->\nold\n<!-- /x -->\nb", {"x": r"new \1"})
    assert text == "a\n<!-- x -->\nnew \\1\n<!-- /x -->\nb"
    with pytest.raises(ValueError, match="lacks <!-- y -->"):
        report.fill(text, {"y": ""})


def test_every_target_names_contenders_that_exist():
    cases = catalogue.cases()
    for case in cases.values():
        for target in case.targets:
            other_case, _, other = (target.of or target.contender).rpartition("/")
            assert target.contender in case.contenders
            assert other in cases[other_case or case.name].contenders


def test_a_figure_that_was_not_measured_has_no_verdict(results):
    target = Target("ferryman", at_most=1, figure="disk B")
    assert results.judge(CASE, target) == Verdict(None, None)
    assert "not run" in report.targets([Case("drain", "Drain", "messages/s", CASE.contenders, [target])], results)


def test_the_readme_table_has_medians_and_says_what_is_missing(tmp_path):
    results = Results(tmp_path)
    results.save("ready", "ferryman", rounds(90_000, 30_000, 20_000))
    results.save("ready", "debezium", rounds(1, error="Invalid: lost"))
    results.save("captured", "ferryman", rounds(5000, scale=0.1))
    table = report.figures(results)
    assert "| Ready bodies, a second | 30,000 | failed |" in table
    assert "| Captured rows, a second | 5,000 (at scale 0.1) | not run |" in table


def test_the_method_line_names_the_machine_and_no_date_or_command(results):
    assert report.method([CASE], results) == "Measured on a machine."
