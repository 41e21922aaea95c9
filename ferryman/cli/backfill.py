"""`ferryman backfill`."""

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ferryman.config.loading import load_settings
from ferryman.errors import FerrymanError
from ferryman.operations.backfill import start_backfill
from ferryman.operations.foreground import run_here
from ferryman.store.upkeep import schema


@click.command()
@click.argument("producer")
@click.option("--to", metavar="KEY", help="Send the rows to this one topic or routing key, to load a new recipient.")
def backfill(producer: str, to: str | None) -> None:
    """Register a producer's existing rows. Run it again to go on after an interruption."""
    settings = load_settings()
    schema.require_current()
    started = start_backfill(settings, producer, to)
    if not started.new:
        click.echo(f"going on with job {started.id}", err=True)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(producer, total=None)
        job = run_here(settings, started.id, lambda job: bar.update(task, completed=job.done or 0, total=job.total))
    if job.status != "done":
        raise FerrymanError(f"job {job.id} is {job.status} after {job.done or 0} keys: {job.error or 'by an operator'}")
    click.echo(f"registered {job.done} keys of {producer}; the workers send them between live changes")
