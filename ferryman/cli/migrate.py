"""`ferryman migrate`."""

from functools import cache

import click

from ferryman.config.loading import load_settings
from ferryman.operations import migrate as migrating


@click.command()
@click.option(
    "--wait", default=migrating.LOCK_WAIT_SECONDS, show_default=True, help="Seconds to keep trying for a lock."
)
def migrate(wait: float) -> None:
    """Create the registers, and bring triggers and brokers in line with the settings."""
    waiting = cache(
        lambda: click.echo("another transaction holds a table's lock; trying again, between writers", err=True)
    )
    for line in migrating.migrate(load_settings(), wait, waiting):
        click.echo(line)
    click.echo("up to date")
