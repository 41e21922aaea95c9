"""`ferryman flows`."""

import click

from ferryman.cli.jobs import Listing, add_action, add_commands, first_line, job_id, print_job, status_of
from ferryman.cli.output import counted, deployment, json_option, print_json, say, table
from ferryman.errors import Reject
from ferryman.exact_json import parse
from ferryman.operations.flows import find_run
from ferryman.store.jobs.job_table import to_json


@click.group()
def flows() -> None:
    """Look at, requeue, restart and discard the runs of flows."""


@flows.command()
@click.argument("run", type=job_id)
@json_option
def show(run: int, as_json: bool) -> None:
    """Show a run and the history of its steps."""
    deployment()
    found = find_run(run)
    if as_json:
        print_json(found.job, flow=found.job.name, history=found.history, graph=found.graph, repeats=found.repeats)
        return
    print_job(found.job)
    if found.repeats:
        say(f"\n{counted(found.repeats, 'later event')} with its key started no run")
    for record in found.history:
        result = record.result + (f".{record.code}" if record.code else "")
        say(f"\n{record.step}, attempt {record.attempt}: {result} -> {record.next}")
        facts = [("  started", record.started_at), ("  took", f"{record.seconds:g} s")]
        table(["", ""], [*facts, ("  with", to_json(record.inputs)), ("  gave", to_json(record.value))])


def _json(text: str) -> object:
    try:
        return parse(text)
    except Reject as error:
        raise click.BadParameter(str(error)) from None


_RUNS = Listing(
    "run",
    "flow",
    ["flow"],
    ["id", "flow", "status", "step", "created", "due", "error"],
    lambda it: [it.id, it.name, status_of(it), it.step, it.created_at, it.due_at, first_line(it)],
)
add_commands(flows, _RUNS)
add_action(flows, _RUNS, "restart", "Start runs over at their first step, with no results.")
add_action(flows, _RUNS, "end-wait", "End the wait step that runs are at.").params += [
    click.Option(["--result"], type=_json, metavar="JSON", help="The step's result, in place of the event or reply."),
    click.Option(["--timed-out"], is_flag=True, help="Fail the step as if its time had run out."),
]
