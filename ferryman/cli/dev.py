"""`ferryman dev`."""

import shlex
import signal
import time
from pathlib import Path

import click

from ferryman.dev import ServerError
from ferryman.dev.stack import Stack
from ferryman.errors import FerrymanError


@click.command()
@click.option("--database-url", help="Migrate and use this database, and not a throw-away one.")
@click.option("--prepare", metavar="COMMAND", help="Run this first, to create the application's tables.")
@click.option(
    "--env-file", type=click.Path(dir_okay=False, path_type=Path), help="Write the addresses here, for `source`."
)
def dev(database_url: str | None, prepare: str | None, env_file: Path | None) -> None:
    """Run this deployment on throw-away servers, until Ctrl-C."""
    if env_file and env_file.exists():
        raise FerrymanError(f"{env_file} exists; remove it, or name another file")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with Stack(database_url, prepare, say=click.echo) as stack:
            try:
                _announce(stack, env_file)
                _follow(stack)
            finally:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                if env_file:
                    env_file.unlink(missing_ok=True)
    except ServerError as error:
        raise click.ClickException(str(error)) from None
    except KeyboardInterrupt:
        click.echo("stopped")


def _announce(stack: Stack, env_file: Path | None) -> None:
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in stack.addresses.items())
    if env_file:
        try:
            env_file.write_text(exports, "utf-8")
        except OSError as error:
            raise FerrymanError(f"cannot write {env_file}: {error.strerror}") from None
    click.echo(f"\n{exports}")
    if stack.console_url:
        click.echo(f"console: {stack.console_url}")
    click.echo("ready; Ctrl-C stops it all, and the throw-away servers' data goes with them")


def _follow(stack: Stack) -> None:
    shown = dict.fromkeys(stack.logs, 0)
    while True:
        ended = [name for name, process in stack.processes.items() if not process.running]
        for name, log in stack.logs.items():
            with log.open("rb") as file:
                file.seek(shown[name])
                for line in file:
                    if line.endswith(b"\n") or name in ended:
                        shown[name] += len(line)
                        click.echo(f"{name:7}| {line.decode(errors='replace').rstrip()}")
        if ended:
            raise FerrymanError(f"the {ended[0]} ended with status {stack.processes[ended[0]].returncode}")
        time.sleep(0.2)
