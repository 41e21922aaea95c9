"""`ferryman requeue` and `discard`."""

from collections.abc import Callable
from functools import partial

import click
from rich.console import Console

from ferryman.cli.output import confirm, counted, deployment, json_option, print_json, say
from ferryman.cli.selecting import selecting
from ferryman.operations import triage
from ferryman.operations.audit import operator
from ferryman.operations.messages import MessageFilter
from ferryman.operations.status_types import span
from ferryman.operations.triage import TriageResult

dry_run_option = click.option("--dry-run", is_flag=True, help="Say how many, and change nothing.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


@click.command()
@selecting
@click.option("--rate", type=float, help="Messages a second. The command does not wait for them.")
@click.option("--reserialize", is_flag=True, help="Make outgoing bodies again, from their data or their rows.")
@click.option("--force", is_flag=True, help="Handle incoming messages even if overtaken or handled already.")
@dry_run_option
@yes_option
@json_option
def requeue(
    chosen: MessageFilter, rate: float | None, reserialize: bool, force: bool, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Put messages back at the start of their stage. Only failed ones, unless given ids or --status."""
    act = partial(triage.requeue, chosen, force=force, reserialize=reserialize, rate=rate)
    outcome = _carry_out("requeue", act, chosen, dry_run, yes, as_json)
    if rate and outcome.changed and not as_json:
        turns = outcome.changed + outcome.overtaken + outcome.pending  # one that is skipped leaves its turn unused
        say(f"at {rate:g} a second they take about {span(turns / rate)}")


@click.command()
@selecting
@click.option("--reason", help="Kept with each message.")
@dry_run_option
@yes_option
@json_option
def discard(chosen: MessageFilter, reason: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Give up on unfinished messages. Only failed ones, unless given ids or --status."""
    _carry_out("discard", partial(triage.discard, chosen, reason=reason), chosen, dry_run, yes, as_json)


def _carry_out(
    verb: str, act: Callable[..., TriageResult], chosen: MessageFilter, dry_run: bool, yes: bool, as_json: bool
) -> TriageResult:
    deployment()
    by, past = operator(), verb.removesuffix("e") + "ed"
    if not (dry_run or yes or chosen.ids):
        expected = act(by=by, dry_run=True).changed
        if expected:
            confirm(f"{verb} {counted(expected, f'{chosen.direction} message')}?")
    with Console(stderr=True).status(verb) as spinner:
        outcome = act(by=by, dry_run=dry_run, progress=lambda seen: spinner.update(f"{verb}: {seen:,}"))
    if as_json:
        print_json(outcome, **{past: outcome.changed})
    else:
        say(f"{f'would {verb}' if dry_run else past} {counted(outcome.changed, 'message')}")
        hint = "; --force takes them too" if chosen.direction == "incoming" else ""
        for number, why in (
            (outcome.overtaken, f"overtaken by a newer message of the key{hint}"),
            (outcome.erased, "the contents are erased or have expired"),
            (outcome.pending, "still on the way"),
            (outcome.finished, "already finished"),
        ):
            if number:
                say(f"skipped {number:,}: {why}")
    if outcome.unmatched:
        raise click.ClickException(f"{counted(outcome.unmatched, 'id')} matched no {chosen.direction} message")
    return outcome
