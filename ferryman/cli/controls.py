"""`ferryman pause`, `resume`, `workers` and `audit`."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ferryman.cli.output import confirm, counted, deployment, json_option, print_json, say, table
from ferryman.cli.triage import yes_option
from ferryman.operations import audit as auditing
from ferryman.operations import controls
from ferryman.operations.controls import Pause
from ferryman.operations.status import stages

_KINDS = ("broker", "producer", "consumer", "pool")


def _targeting(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command its STAGES argument, and one `target` made from --broker, --producer, --consumer or --pool."""

    @wraps(command)
    def with_target(**given: Any) -> None:
        targets = [f"{kind}:{name}" for kind in _KINDS if (name := given.pop(kind)) is not None]
        if len(targets) > 1:
            raise click.UsageError("give one of --broker, --producer, --consumer and --pool")
        command(target=targets[0] if targets else None, **given)

    decorated: Callable[..., None] = with_target
    for kind in reversed(_KINDS):
        decorated = click.option(f"--{kind}", metavar="NAME")(decorated)
    return click.argument("stages", nargs=-1)(decorated)


def _tell(verb: str, pauses: list[Pause]) -> None:
    for words in controls.in_words(pauses):
        say(f"{verb} {words}")


def _may_ask(yes: bool) -> bool:
    """Return whether to ask for confirmation. Only a person at a terminal is asked, so that scripts need no --yes."""
    return not yes and sys.stdin.isatty()


@click.command()
@_targeting
@click.option("--reason", help="Shown by `status` while the pause lasts.")
@yes_option
@json_option
def pause(stages: tuple[str, ...], target: str | None, reason: str | None, yes: bool, as_json: bool) -> None:
    """Pause STAGES: by default serialize, publish, load and deserialize. Register and jobs have to be named."""
    settings, target = deployment(), target or "*"
    if losing := controls.losing_changes(settings, stages, target):
        say(f"while register is paused, changes for {', '.join(losing)} are not recorded, and are never sent", err=True)
        if _may_ask(yes):
            confirm("pause it all the same?")
    made = controls.pause(stages, target, by=auditing.operator(), reason=reason)
    if as_json:
        print_json({"paused": made})
    else:
        _tell("paused", made) if made else say("that is paused already")
    if losing:
        say("after resuming, run `ferryman verify --repair` for each", err=True)
    if target.startswith("pool:") and target not in [it.name for it in controls.targets(settings)]:
        say(f"no handler, flow or job uses {controls.subject_of(target)}", err=True)


@click.command()
@_targeting
@yes_option
@json_option
def resume(stages: tuple[str, ...], target: str | None, yes: bool, as_json: bool) -> None:
    """Lift pauses: all of them, or those of some STAGES or of one target."""
    deployment()
    by, found = auditing.operator(), controls.matching(stages, target)
    if target is None and _may_ask(yes) and any(it.paused_by != by for it in found):
        for it in found:
            say(f"{it.stage} for {it.subject}, by {it.paused_by}" + (f" ({it.reason})" if it.reason else ""), err=True)
        confirm(f"lift {counted(len(found), 'pause')}?")
    lifted = controls.resume(stages, target, by=by, shown=[it.stamp for it in found])
    if as_json:
        print_json({"resumed": lifted, "paused": controls.pauses()})
    else:
        _tell("resumed", lifted) if lifted else say("there was no such pause")
        _tell("still paused:", controls.pauses())


@click.command()
@click.argument("stage", required=False)
@click.argument("maximum", required=False)
@json_option
def workers(stage: str | None, maximum: str | None, as_json: bool) -> None:
    """Show each stage's workers, or set a STAGE's MAXIMUM with no restart. "default" goes back to the settings."""
    if stage and not (maximum == "default" or (maximum and maximum.isdecimal() and len(maximum) < 10)):
        raise click.UsageError('after the stage, give a number or "default"')
    settings = deployment()
    if stage and maximum:
        controls.set_max_workers(stage, None if maximum == "default" else int(maximum), by=auditing.operator())
    found = stages(settings)
    if as_json:
        for it in found:
            print_json(it)
    else:
        rows = [[it.name, it.workers, it.maximum, "an operator" if it.overridden else "the settings"] for it in found]
        table(["stage", "workers", "maximum", "set by"], rows)


@click.command()
@click.option("--limit", type=click.IntRange(1, 10**6), default=50, show_default=True)
@json_option
def audit(limit: int, as_json: bool) -> None:
    """List what operators have done, here or in the console, newest first."""
    deployment()
    acts = auditing.acts(limit=limit)
    if as_json:
        for act in acts:
            print_json(act)
    else:
        rows = [[it.at, it.by, it.action, it.messages, it.target, it.detail] for it in acts]
        table(["time", "by", "action", "messages", "target", "detail"], rows)
