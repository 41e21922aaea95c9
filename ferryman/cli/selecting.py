"""The arguments by which `messages`, `requeue`, `discard` and `erase` choose messages."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ferryman.cli.output import deployment, say
from ferryman.operations.messages import STATUSES, filter_of, narrowed_to_cause


def message_id(text: str) -> int:
    """Read a message's id, which may be written as the console prints it: `#3`."""
    return int(text.strip().removeprefix("#"))


_PARAMETERS = [
    click.argument("direction", type=click.Choice(list(STATUSES), case_sensitive=False)),
    click.argument("ids", nargs=-1, type=message_id),
    click.option("--status", multiple=True, help='One or several, with commas. "failed" is both kinds of failure.'),
    click.option("--producer", metavar="NAME"),
    click.option("--consumer", metavar="NAME"),
    click.option("--topic"),
    click.option("--key"),
    click.option("--error", help="A part of the error, or a cause as `--group-by error` prints it."),
    click.option("--cause", help="A whole cause, or one of its variants, as `--group-by error` prints it."),
    click.option("--since", metavar="TIME", help="2026-03-01T14:30Z, or an age: 10m, 2h, 7d."),
    click.option("--until", metavar="TIME"),
    click.option("--limit", type=click.IntRange(1, 2**62)),
]
_NAMES = "direction ids status producer consumer topic key error cause since until limit"


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these arguments, as one `MessageFilter` in first place."""

    @wraps(command)
    def with_filter(**given: Any) -> None:
        chosen = filter_of(**{name: given.pop(name) for name in _NAMES.split()})
        deployment()
        narrowed = narrowed_to_cause(chosen)
        if narrowed != chosen and "…" not in (narrowed.cause or ""):
            say(f'"{narrowed.cause}" is a whole cause, so errors that only contain it are left out', err=True)
        command(narrowed, **given)

    decorated: Callable[..., None] = with_filter
    for parameter in reversed(_PARAMETERS):
        decorated = parameter(decorated)
    return decorated
