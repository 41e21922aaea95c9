"""Running a case: its contenders take turns, round by round, and each round is saved as it ends."""

import time
import traceback
from collections.abc import Mapping, Sequence

from .bench import Bench
from .case import Case, Sample
from .results import Result, Results, bound, number


def run_case(
    bench: Bench, case: Case, contenders: Sequence[str], rounds: int, results: Results, run: Mapping[str, str]
) -> bool:
    """Returns whether every round was valid. A contender that fails is out of the case, and the others go on."""
    print(f"\n{case.name}: {case.title}", flush=True)
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    failed = set()
    for _ in range(rounds):
        for name in contenders:
            if name in failed:
                continue
            began, error = time.monotonic(), None
            try:
                with bench.round:
                    samples[name].append(case.contenders[name](bench))
            except Exception as cause:
                traceback.print_exc()
                error = f"{type(cause).__name__}: {cause}".splitlines()[0]
                failed.add(name)
            results.save(case.name, name, Result(samples[name], bench.scale, run, error))
            outcome = f"FAILED: {error}" if error else _describe(Result(samples[name][-1:], bench.scale, run), case)
            print(f"  {name:<24} {outcome}  ({time.monotonic() - began:.0f} s)", flush=True)
    for target in case.targets:
        verdict = results.judge(case, target)
        if verdict.value is not None and target.contender in contenders:
            measured = f"{number(verdict.value)} {f'× {target.of}' if target.of else case.unit}"
            judged = (
                "" if verdict.met is None else f": {'met' if verdict.met else 'MISSED'} ({bound(target, case.unit)})"
            )
            print(f"  = {target.contender} {measured}{judged}", flush=True)
    return not failed


def _describe(result: Result, case: Case) -> str:
    parts = [f"{number(result.median):>8} {case.unit}"]
    if costs := [f"{name} {number(cost)}" for name, cost in result.costs.items() if cost >= 0.1]:
        parts.append(f"CPU µs a message: {', '.join(costs)}")
    if result.figures:
        parts.append(", ".join(f"{name} {number(value)}" for name, value in result.figures.items()))
    return " | ".join(parts)
