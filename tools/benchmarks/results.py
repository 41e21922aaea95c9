"""Saved rounds, a JSON file for each case, and the arithmetic on them."""

import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .case import Case, Sample, Target


@dataclass(frozen=True)
class Result:
    """One contender's rounds of one case, all from the same run."""

    samples: Sequence[Sample]
    scale: float
    run: Mapping[str, str]
    """The run's start and its machine."""
    error: str | None = None

    @property
    def median(self) -> float:
        return statistics.median(sample.value for sample in self.samples)

    @property
    def spread(self) -> tuple[float, float]:
        values = [sample.value for sample in self.samples]
        return min(values), max(values)

    def on(self, figure: str | None) -> "Result":
        """The same rounds, with one of their other figures as their value."""
        return replace(self, samples=[Sample(sample.figures[figure]) for sample in self.samples]) if figure else self

    @property
    def costs(self) -> dict[str, float]:
        """Each program's microseconds of CPU for one message."""
        counted = [sample for sample in self.samples if sample.messages]
        return _medians({name: 1e6 * cpu / s.messages for name, cpu in s.cpu.items()} for s in counted)

    @property
    def figures(self) -> dict[str, float]:
        return _medians(sample.figures for sample in self.samples)


@dataclass(frozen=True)
class Verdict:
    value: float | None
    """The median, or the ratio of two. None if it has not been measured."""
    met: bool | None


class Results:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, case: str) -> dict[str, Result]:
        path = self._folder / f"{case}.json"
        saved = json.loads(path.read_text("utf-8")) if path.exists() else {}
        return {
            contender: Result(**fields | {"samples": [Sample(**sample) for sample in fields["samples"]]})
            for contender, fields in saved.items()
        }

    def save(self, case: str, contender: str, result: Result) -> None:
        """Replace this contender's result, and keep the others'."""
        saved = {name: asdict(kept) for name, kept in (self.of(case) | {contender: result}).items()}
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f"{case}.draft"
        draft.write_text(json.dumps(saved, indent=1, ensure_ascii=False) + "\n", "utf-8")
        draft.replace(self._folder / f"{case}.json")

    def compared(self, case: Case, target: Target) -> tuple[Result | None, Result | None]:
        """The target's contender, and the one that it is compared with."""
        other_case, _, other = (target.of or "").rpartition("/")
        return self.find(case.name, target.contender, target.figure), self.find(
            other_case or case.name, other, target.figure
        )

    def find(self, case: str, contender: str, figure: str | None = None) -> Result | None:
        """Return a contender's result, or None if it has not been run or its rounds did not measure `figure`."""
        result = self.of(case).get(contender)
        return None if result and not result.error and figure and figure not in result.figures else result

    def judge(self, case: Case, target: Target) -> Verdict:
        """A contender with a failed round has no verdict, and nor have two that were run at different scales."""
        own, other = self.compared(case, target)
        if own is None or own.error:
            return Verdict(None, None)
        value = own.on(target.figure).median
        if target.of:
            if other is None or other.error or other.scale != own.scale:
                return Verdict(None, None)
            value /= other.on(target.figure).median
        if target.at_least is not None:
            return Verdict(value, value >= target.at_least)
        return Verdict(value, None if target.at_most is None else value <= target.at_most)


def _medians(rounds: Iterable[Mapping[str, float]]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for figures in rounds:
        for name, value in figures.items():
            values.setdefault(name, []).append(value)
    return {name: statistics.median(each) for name, each in values.items()}


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def unit_of(case: Case, target: Target) -> str:
    if target.of:
        return f"× {target.of}"
    return target.figure.split()[-1] if target.figure else case.unit


def bound(case: Case, target: Target) -> str:
    if target.at_least is not None:
        return f"≥ {target.at_least:,g} {unit_of(case, target)}"
    return "" if target.at_most is None else f"≤ {target.at_most:,g} {unit_of(case, target)}"
