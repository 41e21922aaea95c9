"""`python -m tools.faults`"""

import json
import secrets
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import TextIO

import click

from .brokers import BROKERS
from .kinds import KINDS
from .rig import assemble
from .run import Goal, Run
from .summary import Summary


@click.command(context_settings={"show_default": True})
@click.option("--broker", type=click.Choice(list(BROKERS)), default="kafka")
@click.option("--seed", type=int, help="Chooses the faults and the writes.  [default: a new one]")
@click.option("--faults", type=click.IntRange(1), default=500, help="Go on until this many have struck,")
@click.option("--messages", type=click.IntRange(0), default=1_000_000, help="and this many have been applied.")
@click.option("--rate", type=click.IntRange(1), help="Changes a second.  [default: a third of the capacity]")
@click.option("--minutes", type=click.FloatRange(0), default=60.0, help="Begin no round after this long.")
@click.option("--only", type=click.Choice(list(KINDS)), multiple=True, help="Only this kind. May be repeated.")
@click.option("--alone/--no-alone", default=True, help="Begin with a round for each kind by itself.")
@click.option("--pgbouncer", is_flag=True, help="Keep all traffic on PgBouncer from start to end.")
@click.option("--strict-database", is_flag=True, help="Give both databases the settings of a strict DBA.")
@click.option("--json", "report", type=click.File("w", lazy=False), help="Write the summary there too, as JSON.")
@click.option("--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep the logs there, even on a pass.")
def main(
    broker: str,
    seed: int | None,
    faults: int,
    messages: int,
    rate: int | None,
    minutes: float,
    only: tuple[str, ...],
    alone: bool,
    pgbouncer: bool,
    strict_database: bool,
    report: TextIO | None,
    logs: Path | None,
) -> None:
    """Break workers and servers while messages flow, then check that every promise was kept."""
    kinds = [KINDS[name] for name in only or KINDS if not (pgbouncer and name == "switch-pgbouncer")]
    if unfit := [name for name in only if broker not in KINDS[name].brokers]:
        raise click.UsageError(f"{unfit[0]} does not apply to {broker}")
    kinds = [kind for kind in kinds if broker in kind.brokers]
    if not kinds:
        raise click.UsageError("--pgbouncer leaves nothing for switch-pgbouncer to do")
    seed = secrets.randbelow(10**6) if seed is None else seed
    folder = logs.resolve() if logs else Path(tempfile.mkdtemp(prefix="ferryman-faults-"))
    summary, began = Summary(broker, seed, strict_database), time.monotonic()

    def say(text: str) -> None:
        minute, second = divmod(round(time.monotonic() - began), 60)
        click.echo(f"{minute:2}:{second:02}  {text}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.setswitchinterval(0.0005)  # or the writers' threads delay each packet that crosses a proxy by 5 ms
    say(f"starting {broker}, seed {seed}, logs in {folder}")
    try:
        with assemble(broker, folder, strict_database=strict_database) as rig:
            for side in rig.sides.values() if pgbouncer else ():
                side.route(pooled=True)
            Run(rig, Goal(seed, faults, messages, rate, 60 * minutes, kinds, alone), summary, say).perform()
    except (Exception, KeyboardInterrupt) as error:  # the rounds so far still deserve their summary
        traceback.print_exc()
        summary.problems.append(f"the run broke off: {error!r}")
    summary.seconds = time.monotonic() - began
    text = json.dumps(summary.as_json(), indent=1)
    click.echo(f"\n{summary}")
    if report:
        report.write(f"{text}\n")
    if summary.passed and not logs:
        shutil.rmtree(folder)
    else:
        (folder / "summary.json").write_text(text)
        click.echo(f"the logs are in {folder}")
    raise SystemExit(0 if summary.passed else 1)


if __name__ == "__main__":
    main()
