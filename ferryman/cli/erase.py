"""`ferryman erase`."""

from functools import partial

import click
from rich.console import Console

from ferryman.cli.output import confirm, counted, deployment, json_option, print_json, say, until_confirmed
from ferryman.cli.selecting import selecting
from ferryman.cli.triage import dry_run_option, yes_option
from ferryman.operations import erasure
from ferryman.operations.audit import operator
from ferryman.operations.erasure import Erasure
from ferryman.operations.messages import MessageFilter

LISTED_HOLDERS = 50


@click.command()
@selecting
@click.option("--keys", is_flag=True, help="Remove the keys too. The messages can then not be found by their key.")
@dry_run_option
@yes_option
@json_option
def erase(chosen: MessageFilter, keys: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove the bodies, data, headers, logs and errors of messages, for good. Every status, unless given --status."""
    deployment()
    act = partial(erasure.erase, chosen, by=operator(), keys=keys)

    def ask_and_act() -> Erasure:
        agreed = act
        if not (dry_run or yes):
            expected = act(dry_run=True)
            agreed = partial(act, through=expected.through, shown=expected.seal)
            if expected.erased:
                for line in erasure.advice(expected, chosen.direction):
                    say(line, err=True)
                confirm(f"erase {counted(expected.erased, f'{chosen.direction} message')}? This cannot be undone")
        with Console(stderr=True).status("erase") as spinner:
            return agreed(dry_run=dry_run, progress=lambda seen: spinner.update(f"erase: {seen:,}"))

    outcome = until_confirmed(ask_and_act)
    if as_json:
        print_json({name: it for name, it in vars(outcome).items() if name not in ("through", "seal")})
    else:
        _describe(outcome, chosen.direction)
    if outcome.unmatched:
        raise click.ClickException(f"{counted(outcome.unmatched, 'id')} matched no {chosen.direction} message")


def _describe(outcome: Erasure, direction: str) -> None:
    say(f"{'would erase' if outcome.dry_run else 'erased'} {counted(outcome.erased, 'message')}")
    for line in erasure.advice(outcome, direction):
        say(line)
    for it in outcome.holders[:LISTED_HOLDERS]:
        say(f"{it.noun} {it.id} ({it.name}, {it.status}) {'still holds a copy' if it.has_copy else 'mentions the key'}")
    if (more := len(outcome.holders) - LISTED_HOLDERS) > 0:
        say(f"and {more:,} more jobs or runs; --json lists them all")
    if outcome.holders:
        say("a job or a run keeps its values until it has finished and expired; see Retention(jobs=, runs=)")
    if outcome.erased:
        say("the broker and the database's backups keep their own copies")
