"""`ferryman rules`: draft a rules file, try it, and write its contract."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec

from ferryman import exact_json
from ferryman.config.loading import load_settings
from ferryman.errors import FerrymanError, Reject, Wait, describe
from ferryman.formats.plan import not_unique
from ferryman.formats.scalars import shown
from ferryman.rules import Rules
from ferryman.rules.converter import Converter, RulesInput
from ferryman.rules.draft import draft
from ferryman.rules.export import export
from ferryman.rules.rule_file import editor_schema
from ferryman.rules.statements import Effect
from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.connection.link import db, undone

_EDITOR_SCHEMA = "rules.schema.json"
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def rules() -> None:
    """Draft and try conversion rules, and write their contracts."""


@contextmanager
def _connected() -> Iterator[None]:
    """Connect to the database. DATABASE_URL is enough, so that rules can be written before there are settings."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        if "FERRYMAN_SETTINGS" in os.environ or Path("settings.py").exists() or Path("settings/__init__.py").exists():
            load_settings()
        with database.borrowed():
            yield
    except Wait as error:
        raise click.ClickException(f"the message would wait: {error}") from None
    except (FerrymanError, Reject, OSError, *DATABASE_ERRORS) as error:
        raise click.ClickException(str(error).strip()) from None
    except click.ClickException:
        raise
    except Exception as error:  # a field's function is the user's code
        raise click.ClickException(describe(error)) from None


@rules.command()
@click.argument("table")
@click.option("--output", "-o", type=_FILE, help="Write this new file, and the schema for editors beside it.")
def new(table: str, output: Path | None) -> None:
    """Draft a rules file from TABLE and its foreign keys."""
    with _connected():
        text = draft(table, db)
        if output is None:
            click.echo(text, nl=False)
            return
        if output.exists():
            raise click.ClickException(f"{output} exists already; choose another name")
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(f"# yaml-language-server: $schema={_EDITOR_SCHEMA}\n{text}", encoding="utf-8")
        output.with_name(_EDITOR_SCHEMA).write_text(_editor_text(), encoding="utf-8")
        click.echo(f"wrote {output}")


@rules.command("try")
@click.argument("file", type=_FILE)
@click.option("--key", help="The match value, or a JSON array of several. Alone, it prints that row's body.")
@click.option("--apply", "body", metavar="BODY", help="A body, its file, or - for standard input.")
@click.option("--tombstone", is_flag=True, help="Apply a tombstone for --key.")
@click.option("--format", help="json or xml. By default json, or what the body or contract is.")
@click.option("--xslt", type=_FILE)
@click.option("--contract", type=_FILE)
@click.option("--json", "as_json", is_flag=True, help="List what would change as one JSON object a line.")
def try_(
    file: Path,
    key: str | None,
    body: str | None,
    tombstone: bool,
    format: str | None,
    xslt: Path | None,
    contract: Path | None,
    as_json: bool,
) -> None:
    """Print the body for a key, or show what a body would change and roll it back."""
    if (key is None and body is None) or (tombstone and body is not None):
        raise click.UsageError("give --key, --apply BODY, or --key with --tombstone")
    with _connected():
        given = None if body is None else _body(body)
        looks_xml = given and given.decode(json.detect_encoding(given), "replace").lstrip().startswith("<")
        if looks_xml or (contract and contract.suffix.lower() == ".xsd"):
            format = format or "xml"
        tried = Rules(file, format=format, xslt=xslt, contract=contract)
        converter = Converter(tried)
        plan = converter.compiled().plan
        for warning in [*plan.warnings, *([not_unique(plan)] if plan.presumed_set and given is None else [])]:
            click.echo(f"warning: {warning}", err=True)
        if key is not None and given is None and not tombstone:
            click.echo(export(tried, key))
            return
        effects: list[Effect] = []
        with undone(db.atomic()):
            converter.apply([RulesInput(key, given)], db, effects)
            db.run("set constraints all immediate")
        for effect in effects:
            click.echo(exact_json.encode(effect) if as_json else _described(effect))
        if not as_json:
            click.echo(f"{len(effects)} row(s) would change; rolled back" if effects else "nothing would change")


def _body(given: str) -> bytes:
    if given == "-":
        return sys.stdin.buffer.read()
    return os.fsencode(given) if given.lstrip().startswith(("{", "[", "<")) else Path(given).read_bytes()


def _described(effect: Effect) -> str:
    before, first = effect.before, next(iter(effect.row))
    values = (
        f"{name} = {shown(value)}"
        if not before or before[name] == value
        else f"{name}: {shown(before[name])} -> {shown(value)}"
        for name, value in effect.row.items()
        if not before or name == first or before[name] != value
    )
    return f"{effect.action} {effect.table}: {', '.join(values)}"


@rules.command()
@click.argument("file", type=_FILE, required=False)
@click.option("--format", help="json (a JSON Schema), xml (an XSD) or avro. By default json, or what --output ends in.")
@click.option("--output", "-o", type=_FILE, help="Write it here. Each further XML namespace gets a file beside it.")
@click.option("--editor", is_flag=True, help="Write the JSON Schema of rules files themselves, for an editor.")
def schema(file: Path | None, format: str | None, output: Path | None, editor: bool) -> None:
    """Write the JSON Schema, XSD or Avro schema of the bodies that FILE describes."""
    if editor == (file is not None):
        raise click.UsageError("give a rules FILE, or --editor")
    if file is None:
        with click.open_file(str(output or "-"), "w", encoding="utf-8", lazy=True) as opened:
            opened.write(_editor_text())
        return
    if format == "xsd" or (format is None and output and output.suffix.lower() == ".xsd"):
        format = "xml"
    if format is None and output and output.suffix.lower() == ".avsc":
        format = "avro"
    with _connected():
        converter = Converter(Rules(file, format=format))
        files = converter.syntax.schema(converter.compiled().plan, (output or file).stem)
        if output is None and len(files) > 1:
            raise click.ClickException(f"{len(files)} namespaces need a file each; name the first with --output")
        for index, (name, text) in enumerate(files.items()):
            if output is None:
                click.echo(text.encode(), nl=False)
            else:
                path = output.with_name(name) if index else output
                path.write_text(text, encoding="utf-8")
                click.echo(f"wrote {path}")


def _editor_text() -> str:
    return msgspec.json.format(exact_json.encode(editor_schema())).decode() + "\n"
