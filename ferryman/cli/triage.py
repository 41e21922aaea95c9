"""`ferryman requeue` and `discard`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import click
from rich.console import Console

from ferryman.cli.output import confirm, counted, json_option, print_json, say, until_confirmed
from ferryman.cli.selecting import selecting
from ferryman.operations import triage
from ferryman.operations.audit import operator
from ferryman.operations.messages import MessageFilter
from ferryman.operations.preview import Preview, preview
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
    act = partial(triage.requeue, force=force, reserialize=reserialize, rate=rate)
    outcome = _carry_out("requeue", act, chosen, dry_run, yes, as_json)
    if rate and outcome.changed and not as_json:
        turns = outcome.changed + outcome.skipped  # one that is skipped leaves its turn unused
        say(f"at {rate:g} a second they take about {span(turns / rate)}")


@click.command()
@selecting
@click.option("--reason", help="Kept with each message.")
@dry_run_option
@yes_option
@json_option
def discard(chosen: MessageFilter, reason: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Give up on unfinished messages. Only failed ones, unless given ids or --status."""
    _carry_out("discard", partial(triage.discard, reason=reason), chosen, dry_run, yes, as_json)


def _carry_out(
    verb: str, act: Callable[..., TriageResult], chosen: MessageFilter, dry_run: bool, yes: bool, as_json: bool
) -> TriageResult:
    """Show what matches, ask, act and print the result. It asks again if the matches changed before the answer."""
    by, past = operator(), verb.removesuffix("e") + "ed"
    unmatched = preview(chosen).changes if chosen.ids else []

    def ask_and_act() -> TriageResult:
        nonlocal chosen
        shown = None
        if not (dry_run or yes or chosen.ids):
            found = preview(chosen)
            chosen, shown = found.chosen or chosen, found.seal
            if not (expected := act(chosen, by=by, dry_run=True)).changed:
                return replace(expected, dry_run=False)
            _describe(found)
            confirm(f"{verb} {counted(expected.changed, f'{chosen.direction} message')}?")
        with Console(stderr=True).status(verb) as spinner:
            return act(chosen, by=by, dry_run=dry_run, shown=shown, progress=lambda n: spinner.update(f"{verb}: {n:,}"))

    outcome = until_confirmed(ask_and_act)
    if as_json:
        print_json(outcome, **{past: outcome.changed})
    else:
        say(f"{f'would {verb}' if dry_run else past} {counted(outcome.changed, 'message')}")
        hint = "; --force takes them too" if chosen.direction == "incoming" else ""
        success = "processed" if chosen.direction == "incoming" else "sent"
        mended = f"already {success} after an earlier requeue; --status {success} takes them again"
        for number, why in (
            (outcome.overtaken, f"overtaken by a newer message of the key{hint}"),
            (outcome.erased, "the contents are erased or have expired"),
            (outcome.pending, "still on the way"),
            (outcome.finished, mended if verb == "requeue" else "already finished"),
        ):
            if number:
                say(f"skipped {number:,}: {why}")
    if outcome.unmatched:
        summary = f"{counted(outcome.unmatched, 'id')} matched no {chosen.direction} message"
        raise click.ClickException("\n".join([summary, *unmatched[:20]]))
    return outcome


def _describe(found: Preview) -> None:
    for group in found.groups:
        say(f"{group.messages:>9,}  {group.endpoint}, {group.status}", err=True)
    for cause in found.causes:
        say(f"{cause.messages:>9,}    {cause.endpoint}: {cause.cause}", err=True)
