"""The `ferryman` command. Each command's module is imported only when it is asked for."""

import pkgutil
from typing import Any

import click

from ferryman.cli.output import plain
from ferryman.errors import FerrymanError, describe, suggestion
from ferryman.store.connection.database import DATABASE_ERRORS

COMMANDS = {
    "init": "init:init",
    "dev": "dev:dev",
    "migrate": "migrate:migrate",
    "check": "status:check",
    "status": "status:status",
    "messages": "messages:messages",
    "show": "messages:show",
    "find": "messages:find",
    "trace": "messages:trace",
    "requeue": "triage:requeue",
    "discard": "triage:discard",
    "erase": "erase:erase",
    "pause": "controls:pause",
    "resume": "controls:resume",
    "workers": "controls:workers",
    "replay": "offsets:replay",
    "skip": "offsets:skip",
    "gaps": "offsets:gaps",
    "audit": "controls:audit",
    "routes": "status:routes",
    "asyncapi": "asyncapi:asyncapi",
    "backfill": "backfill:backfill",
    "verify": "verify:verify",
    "emit": "emit:emit",
    "jobs": "jobs:jobs",
    "flows": "flows:flows",
    "rules": "rules:rules",
    "console": "console:console",
    "uninstall": "uninstall:uninstall",
}
"""Each command, and its `module:function` in this package."""


class _Commands(click.Group):
    """The group of all commands. It imports each on demand, and prints an expected error without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f'there is no command "{cmd_name}"{suggestion(cmd_name, COMMANDS)}')
        command: click.Command = pkgutil.resolve_name(f"{__name__}.{COMMANDS[cmd_name]}")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FerrymanError as error:
            raise _failure(describe(error)) from None
        except DATABASE_ERRORS as error:
            raise _failure(f"PostgreSQL: {describe(error)}") from None


def _failure(text: str) -> click.ClickException:
    """Return an error for click to print. Control characters are escaped, because the text may quote a message."""
    return click.ClickException(plain(text, keep="\n\t"))


@click.group(cls=_Commands)
@click.version_option(package_name="ferryman")
def main() -> None:
    """Connect a PostgreSQL application to Kafka and RabbitMQ."""
