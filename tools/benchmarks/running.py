"""Running a case: its contenders take turns, round by round, and each round is saved as it ends."""

import time
import traceback
from collections.abc import Mapping

from .bench import Bench
from .case import Case, Sample
from .results import Result, Results, bound, number, unit_of


def run_case(bench: Bench, case: Case, rounds: Mapping[str, int], results: Results, run: Mapping[str, str]) -> bool:
    """Give each contender its number of rounds, and return whether all were valid. One that fails has no more."""
    print(f"\n{case.name}: {case.title}", flush=True)
    samples: dict[str, list[Sample]] = {name: [] for name in rounds}
    failed, case_began = set(), time.monotonic()
    for name in [name for turn in range(max(rounds.values())) for name in rounds if turn < rounds[name]]:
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
        print(f"  {name:<22} {outcome}  ({time.monotonic() - began:.0f} s)", flush=True)
    for target in case.targets:
        verdict = results.judge(case, target)
        if verdict.value is not None and target.contender in rounds:
            judged = {None: "", True: ": met, ", False: ": MISSED, "}[verdict.met] + bound(case, target)
            subject = ", ".join(filter(None, [target.contender, target.figure]))
            print(f"  = {subject}: {number(verdict.value)} {unit_of(case, target)}{judged}", flush=True)
    print(f"  {case.name} took {time.monotonic() - case_began:.0f} s", flush=True)
    return not failed


def _describe(result: Result, case: Case) -> str:
    parts = [f"{number(result.median):>8} {case.unit}"]
    if costs := [f"{name} {number(cost)}" for name, cost in result.costs.items() if cost >= 0.1]:
        parts.append(f"CPU µs a message: {', '.join(costs)}")
    if result.figures:
        parts.append(", ".join(f"{name} {number(value)}" for name, value in result.figures.items()))
    return " | ".join(parts)
