from tools.benchmarks import catalogue, report
from tools.benchmarks.__main__ import PUBLISHED, README
from tools.benchmarks.results import Results


def test_the_readme_shows_the_saved_results():
    text = README.read_text("utf-8")
    assert report.fill(text, {"figures": report.figures(Results(PUBLISHED))}) == text, "run the benchmark's --report"


def test_every_saved_result_is_of_a_contender_that_exists():
    cases = catalogue.cases()
    saved = {(path.stem, name) for path in PUBLISHED.glob("*.json") for name in Results(PUBLISHED).of(path.stem)}
    assert saved
    assert saved <= {(case.name, name) for case in cases.values() for name in case.contenders}
