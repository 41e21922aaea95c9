"""`ferryman flows`."""

import click

from ferryman.cli.jobs import Listing, add_commands, first_line, job_id, print_job, status_of
from ferryman.cli.output import deployment, json_option, print_json, say, table
from ferryman.operations.flows import find_run
from ferryman.store.jobs.job_table import to_json


@click.group()
def flows() -> None:
    """Look at, requeue and discard the runs of flows."""


@flows.command()
@click.argument("run", type=job_id)
@json_option
def show(run: int, as_json: bool) -> None:
    """A run, and the history of its steps."""
    deployment()
    found = find_run(run)
    if as_json:
        print_json(found.job, flow=found.job.name, history=found.history, graph=found.graph)
        return
    print_job(found.job)
    for record in found.history:
        result = record.result + (f".{record.code}" if record.code else "")
        say(f"\n{record.step}, attempt {record.attempt}: {result} -> {record.next}")
        facts = [("  started", record.started_at), ("  took", f"{record.seconds:g} s")]
        table(["", ""], [*facts, ("  with", to_json(record.inputs)), ("  gave", to_json(record.value))])


add_commands(
    flows,
    Listing(
        "run",
        "flow",
        ["flow"],
        ["id", "flow", "status", "step", "created", "due", "error"],
        lambda it: [it.id, it.name, status_of(it), it.step, it.created_at, it.due_at, first_line(it)],
    ),
)
