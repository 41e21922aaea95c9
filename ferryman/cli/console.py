"""`ferryman console`."""

import os

import click

from ferryman.config.loading import load_settings

DEFAULT_PORT = 8000


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), envvar="PORT", default=DEFAULT_PORT, help="Default: PORT, or 8000."
)
@click.option("--host", help="Default: 127.0.0.1, or every address if both PORT and an account are set.")
def console(port: int, host: str | None) -> None:
    """Serve the operator's console, /metrics and /healthz."""
    from ferryman.console import serving

    serving.serve(load_settings(), host, port, hosted="PORT" in os.environ)
