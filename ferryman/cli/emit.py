"""`ferryman emit`."""

import click

from ferryman import exact_json
from ferryman.cli.output import counted, deployment, json_option, print_json, say
from ferryman.errors import FerrymanError, Reject
from ferryman.operations.audit import operator
from ferryman.operations.emit import emit as emit_event
from ferryman.operations.foreground import run_here


@click.command()
@click.argument("name")
@click.option("--params", default="{}", metavar="JSON", help="The event's parameters, as a JSON object.")
@click.option("--wait", is_flag=True, help="Work on its jobs here until they end, with or without workers.")
@json_option
def emit(name: str, params: str, wait: bool, as_json: bool) -> None:
    """Start an event: a job for each of its handlers, and a run of each flow that it triggers."""
    try:
        given = exact_json.parse(params)
    except Reject as error:
        raise FerrymanError(str(error).replace("the body", "--params", 1)) from None
    if not isinstance(given, dict):
        raise FerrymanError("""--params must be a JSON object, such as '{"id": 42}'""")
    settings = deployment()
    started = emit_event(name, given, by=operator())
    if as_json:
        print_json({"event": name, "jobs": started})
    else:
        say(f"started {counted(len(started), 'job')}" + (f": {', '.join(map(str, started))}" if started else ""))
    ended = [run_here(settings, job) for job in started] if wait else []
    if faults := [
        f"job {job.id} is {job.status}: {job.error or 'by an operator'}" for job in ended if job.status != "done"
    ]:
        raise FerrymanError("\n".join(faults))
