"""`ferryman init`."""

from pathlib import Path

import click

from ferryman.config.settings import Settings
from ferryman.config.validation import faults
from ferryman.errors import FerrymanError
from ferryman.starter import files
from ferryman.starter.drafting import draft_producers


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--name", help="The deployment's name. By default, the folder's.")
@click.option("--package", help="Put the modules in this package, apart from the application's own.")
@click.option("--from-database", is_flag=True, help="Draft producers from the tables of DATABASE_URL.")
def init(folder: Path, name: str | None, package: str | None, from_database: bool) -> None:
    """Write a minimal deployment into FOLDER. Nothing is overwritten."""
    name = name or files.deployment_name(folder)
    if found := faults(Settings(name)):
        raise FerrymanError(str(found[0]))
    producers = draft_producers(name) if from_database else None
    starter = files.starter(folder, name, package, producers)
    for path in starter.kept:
        click.echo(f"kept   {folder / path}")
    for path, text in starter.texts.items():
        files.write(folder, path, text)
        click.echo(f"wrote  {folder / path}")
    if producers and not any(path.endswith("settings.py") for path in starter.texts):
        click.echo(f"\nThe settings exist already, so here is the draft:\n{producers}")
    elif producers:
        click.echo("\nThe draft publishes every table that it names. Read it, and delete what should stay private.")
    click.echo("\n".join(["", *starter.advice, f"Next, in {folder}: {starter.environment}ferryman dev"]))
