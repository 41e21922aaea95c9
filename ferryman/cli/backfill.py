"""`ferryman backfill`."""

import shlex

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ferryman.config.loading import load_settings
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.operations.backfill import parents_first, start_backfill
from ferryman.operations.foreground import run_here
from ferryman.store.upkeep import schema


@click.command()
@click.argument("producers", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every producer that has a source.")
@click.option("--to", metavar="KEY", help="Send the rows to this one topic or routing key, to load a new recipient.")
def backfill(producers: tuple[str, ...], everything: bool, to: str | None) -> None:
    """Register the existing rows of PRODUCERS, parents first. Run it again to go on after an interruption."""
    if everything == bool(producers):
        raise click.UsageError("name one or more producers, or give --all, but not both")
    settings = load_settings()
    schema.require_current()
    left = parents_first(settings, producers or None)
    count = len(left)
    try:
        while left:
            _run(settings, left[0], to)
            del left[0]
    finally:
        if 0 < len(left) < count:
            command = shlex.join(["ferryman", "backfill", *left, *(["--to", to] if to else [])])
            click.echo(f"to go on without repeating the finished producers, run: {command}", err=True)


def _run(settings: Settings, producer: str, to: str | None) -> None:
    started = start_backfill(settings, producer, to)
    if not started.new:
        click.echo(f"going on with job {started.id}", err=True)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(producer, total=None)
        job = run_here(settings, started.id, lambda job: bar.update(task, completed=job.done or 0, total=job.total))
    if job.status != "done":
        raise FerrymanError(f"job {job.id} is {job.status} after {job.done or 0} keys: {job.error or 'by an operator'}")
    click.echo(f"registered {job.done} keys of {producer}; the workers send them between live changes")
