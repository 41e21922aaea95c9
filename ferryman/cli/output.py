"""Printing text, tables and JSON, and asking questions. Control characters in messages never reach the terminal."""

import base64
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import click
import msgspec
from rich.cells import cell_len

from ferryman.config.loading import load_settings
from ferryman.config.settings import Settings
from ferryman.findings import Finding
from ferryman.operations.shown import Changed
from ferryman.store.upkeep import schema

Result = TypeVar("Result")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")

# Control characters, and those that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def deployment() -> Settings:
    """Load the settings, and raise unless the registers are migrated to this version."""
    settings = load_settings()
    schema.require_current()
    return settings


def plain(value: object, keep: str = "") -> str:
    """Return a value as one line of text. Control characters not in `keep`, and unencodable ones, become escapes."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3] + "Z"
    if isinstance(value, bytes):
        value = value.decode("utf-8", "backslashreplace")
    text = "" if value is None else str(value)
    text = _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(text: object = "", *, err: bool = False) -> None:
    """Print text with its control characters escaped, to standard error if `err`."""
    click.echo(plain(text, keep="\n\t"), err=err)


def print_json(value: object, **more: object) -> None:
    """Print one line of JSON with the fields of a dataclass or dictionary, and those in `more`."""
    text = msgspec.json.encode(msgspec.to_builtins(value) | more).decode()
    click.echo(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def text_or_base64(name: str, value: bytes | None) -> dict[str, str | None]:
    """Return the JSON fields for bytes: `name` if they are UTF-8, and otherwise `name_base64`."""
    try:
        return {name: None if value is None else value.decode()}
    except UnicodeDecodeError:
        return {name: None, f"{name}_base64": base64.b64encode(value or b"").decode()}


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, cut: bool = True) -> None:
    """Print rows in columns, with whole numbers aligned right. On a terminal, `cut` shortens the last column to fit."""
    given = list(rows)
    cells = [list(headings), *([plain(value) for value in row] for row in given)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    right = [any(isinstance(row[index], int) for row in given) for index in range(len(headings))]
    room = max(shutil.get_terminal_size().columns - sum(widths[:-1]) - 2 * len(widths), 40)
    for row in cells if any(headings) else cells[1:]:
        if cut and sys.stdout.isatty() and len(row[-1]) > room:
            row[-1] = row[-1][: room - 3] + "..."
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(gap + cell if r else cell + gap for cell, gap, r in zip(row, gaps, right, strict=True))
        click.secho(line.rstrip(), bold=row is cells[0] or None)


def print_findings(findings: Iterable[Finding]) -> None:
    """Print each finding on a line that starts with its severity."""
    for finding in findings:
        label = click.style(finding.severity, fg="red" if finding.severity == "error" else "yellow")
        click.echo(f"{label}: {plain(finding)}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def confirm(question: str) -> None:
    """Ask a question on standard error, and end the command with code 1 unless the answer is yes."""
    try:
        agreed = click.confirm(plain(question), err=True)
    except click.Abort:
        raise click.ClickException("nothing was changed; give --yes where nobody can answer") from None
    if not agreed:
        raise click.ClickException("nothing was changed")


def until_confirmed(ask_and_act: Callable[[], Result]) -> Result:
    """Call a function that asks and then acts. If what it showed changes before the answer, say so and ask again."""
    while True:
        try:
            return ask_and_act()
        except Changed as change:
            say(change, err=True)
