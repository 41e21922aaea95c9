"""`ferryman uninstall`."""

import click

from ferryman.config.loading import read_settings
from ferryman.operations import uninstall as uninstalling
from ferryman.operations.migrate import LOCK_WAIT_SECONDS
from ferryman.store.connection.database import database


@click.command()
@click.option("--registers", is_flag=True, help="Also drop the registers, with their history.")
@click.option("--force", is_flag=True, help="Drop the registers even if they hold unfinished work.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@click.option("--yes", is_flag=True, help="Do not ask before dropping the registers.")
@click.option("--wait", default=LOCK_WAIT_SECONDS, show_default=True, help="Seconds to keep trying for a lock.")
def uninstall(registers: bool, force: bool, dry_run: bool, yes: bool, wait: float) -> None:
    """Remove Ferryman's triggers and, when asked, the registers."""
    database.point_at(read_settings().database_url)  # faults in the settings need no mending now
    planned = uninstalling.plan(registers=registers, force=force)
    if not planned:
        click.echo("there is nothing to remove")
        return
    if dry_run or (registers and not yes):
        click.echo("\n".join(f"would drop {line}" for line in planned))
        if dry_run:
            return
        click.confirm("This cannot be undone. Go on?", abort=True)
    for line in uninstalling.uninstall(registers=registers, force=force, lock_wait=wait):
        click.echo(line)
    if not registers:
        click.echo("the registers are kept; --registers drops them")
