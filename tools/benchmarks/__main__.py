"""The benchmark's command line."""

import signal
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import click

from ferryman.errors import suggestion
from tests.processes import ROOT

from . import catalogue, machine, report
from .bench import Bench
from .case import Case
from .results import Results
from .running import run_case

PUBLISHED = ROOT / "tools" / "benchmarks" / "results"
PAGE = ROOT / "docs" / "performance.md"
README = ROOT / "README.md"


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option("--contender", "-c", "chosen", multiple=True, help="Run only this contender. May be repeated.")
@click.option("--skip", multiple=True, metavar="CASE", help="Leave this case out. May be repeated.")
@click.option("--scale", type=click.FloatRange(0.001, 100), default=1.0, help="Multiplies sizes and durations.")
@click.option("--rounds", type=click.IntRange(1), help="By default 3, and 1 for what is long or only shown.")
@click.option(
    "--results",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where rounds are saved: by default tools/benchmarks/results, or under build/ at another scale than 1.",
)
@click.option("--list", "listing", is_flag=True, help="Name the cases and their contenders, and run nothing.")
@click.option("--report", "reporting", is_flag=True, help="Write the saved results into the docs and the README.")
def main(
    names: tuple[str, ...],
    chosen: tuple[str, ...],
    skip: tuple[str, ...],
    scale: float,
    rounds: int | None,
    folder: Path | None,
    listing: bool,
    reporting: bool,
) -> None:
    """Run the cases, by default all. A round whose work was wrong fails the run; a missed target is only reported."""
    known = catalogue.cases()
    _require("case", [*names, *skip], list(known))
    cases = [known[name] for name in dict.fromkeys(names or known) if name not in skip]
    _require("contender", list(chosen), [name for case in cases for name in case.contenders])
    folder = folder or (PUBLISHED if scale == 1 else ROOT / "build" / "benchmarks" / f"{scale:g}")
    if listing:
        for case in cases:
            print(f"{case.name:<16} {case.title}\n{'':<16} [{'; '.join(case.contenders)}]")
    elif reporting:
        if not any(folder.glob("*.json")):
            raise click.UsageError(f"{folder} holds no results; run the benchmark first")
        report.write(PAGE, list(known.values()), Results(folder))
        report.write_figures(README, Results(folder))
    else:
        plan = [(case, _rounds(case, chosen, rounds)) for case in cases]
        sys.exit(0 if _run(plan, scale, folder) else 1)


def _require(kind: str, names: list[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise click.UsageError(f'there is no {kind} "{name}"{suggestion(name, known) or "; see --list"}')


def _rounds(case: Case, chosen: tuple[str, ...], rounds: int | None) -> dict[str, int]:
    names = [name for name in case.contenders if name in chosen or not chosen]
    return {name: rounds or (1 if name in case.once else case.rounds) for name in names}


def _run(plan: list[tuple[Case, dict[str, int]]], scale: float, folder: Path) -> bool:
    bench, began = Bench(scale), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that gigabytes of data are removed
    with bench.run:
        run = {
            "started": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "machine": machine.describe(bench),
        }
        valid = [run_case(bench, case, rounds, Results(folder), run) for case, rounds in plan if rounds]
    print(f"\nSaved in {folder} after {(time.monotonic() - began) / 60:.1f} minutes. --report writes the docs.")
    return all(valid)


if __name__ == "__main__":
    main()
