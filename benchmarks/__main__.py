"""The benchmark's command line."""

from datetime import UTC, datetime
from pathlib import Path

import click

from . import catalogue
from .bench import Bench
from .results import Results
from .running import run_case

HERE = Path(__file__).parent


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option("--contender", "-c", "chosen", multiple=True, help="Run only this contender. May be repeated.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies sizes and durations.")
@click.option("--rounds", type=click.IntRange(1), help="By default 3, and fewer for the longest cases.")
def main(names: tuple[str, ...], chosen: tuple[str, ...], scale: float, rounds: int | None) -> None:
    cases, results = catalogue.cases(), Results(HERE.parent / "build" / "benchmarks")
    run = {"started": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"}
    bench = Bench(scale)
    with bench.run:
        for case in [cases[name] for name in names or cases]:
            run_case(
                bench,
                case,
                [c for c in case.contenders if not chosen or c in chosen],
                rounds or case.rounds,
                results,
                run,
            )


if __name__ == "__main__":
    main()
