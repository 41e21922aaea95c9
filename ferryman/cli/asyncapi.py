"""`ferryman asyncapi`."""

import io
import json

import click
import msgspec
from ruamel.yaml import YAML

from ferryman import exact_json
from ferryman.config.loading import load_settings
from ferryman.operations.asyncapi import document


@click.command()
@click.option("--yaml/--json", "as_yaml", help="The document's syntax. By default JSON.")
@click.option("--api-version", help="The document's own version. By default a digest of its contents.")
def asyncapi(as_yaml: bool, api_version: str | None) -> None:
    """Print an AsyncAPI 3 document of the topics, headers and schemas."""
    encoded = exact_json.encode(document(load_settings(), api_version))
    if as_yaml:
        text = io.StringIO()
        YAML().dump(json.loads(encoded), text)
        click.echo(text.getvalue().encode(), nl=False)
    else:
        click.echo(msgspec.json.format(encoded))
