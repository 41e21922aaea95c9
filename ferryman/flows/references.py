"""Parses and looks up references, such as `${download.body}`. What one finds is never read as a reference again."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ferryman.errors import Reject, suggestion
from ferryman.flows.text import decoded, with_strings
from ferryman.store.jobs.job_table import to_json

ROOTS = ("event", "vars", "run", "failure")

_TOKEN = re.compile(r"\$\$\{|\$\{([^{}]*)\}|\$\{")
_NAME = re.compile(r"""\[\s*(?:(\d+)|"([^"]*)"|'([^']*)')\s*\]|\.((?:[^.?\[]|\[(?![\d"']))+)""")
_PATH = re.compile(rf"([\w-]+)((?:{_NAME.pattern})*+)\??")
_OF_BYTES: dict[str, Callable[[bytes], str]] = {"text": decoded, "base64": lambda raw: b64encode(raw).decode()}


class BadReference(Reject):
    """A reference is misspelt, or names something that is not there."""

    pass


@dataclass(frozen=True)
class ValueReference:
    """One parsed reference. `path` is the name of a result or of a root, followed by keys and indexes."""

    path: tuple[str, ...]
    optional: bool
    """Written with a closing `?`: null if it is not there."""

    def __str__(self) -> str:
        return "${" + self.path[0] + "".join(map(path_segment, self.path[1:])) + "}"

    def find(self, scope: Mapping[str, Any]) -> Any:
        """Return the value at this path in `scope`. Raises `BadReference` if it is missing and not optional."""
        value: Any = scope
        depth = 0
        while depth < len(self.path):
            name = self.path[depth]
            if isinstance(value, Mapping) and (end := self._end_of_key(value, depth)):
                value, depth = value[".".join(self.path[depth:end])], end
                continue
            if isinstance(value, bytes) and name in _OF_BYTES:
                value = _OF_BYTES[name](value)
            elif isinstance(value, list | tuple) and name.isdecimal() and int(name) < len(value):
                value = value[int(name)]
            elif self.optional:
                return None
            elif depth == 0:
                raise BadReference(f'{self}: no step has given "{name}" yet')
            else:
                hint = suggestion(name, map(str, value)) if isinstance(value, Mapping) else ""
                raise BadReference(f'{self}: {".".join(self.path[:depth])} has no "{name}"{hint}')
            depth += 1
        return value

    def _end_of_key(self, mapping: Mapping[str, Any], depth: int) -> int | None:
        """Return where the mapping's key that begins at `depth` ends in the path. A key may have dots in it."""
        ends = range(depth + 1, len(self.path) + 1 if depth else 2)
        return next((end for end in ends if ".".join(self.path[depth:end]) in mapping), None)


def path_segment(name: str) -> str:
    """Return a key as it is written within a reference: after a dot, or else quoted in brackets."""
    if not re.search(r"[.?\[\]]|^$", name):
        return f".{name}"
    return f"['{name}']" if '"' in name else f'["{name}"]'


@lru_cache(4096)
def pieces(text: str) -> tuple[str | ValueReference, ...]:
    """Split a text into its plain parts and its references. Raises `BadReference` for one that is misspelt."""
    found: list[str | ValueReference] = []
    end = 0
    for token in _TOKEN.finditer(text):
        found.append(text[end : token.start()])
        end = token.end()
        if token[0] == "$${":
            found.append("${")
        elif path := _PATH.fullmatch((token[1] or "").strip()):
            names = ("".join(forms) for forms in _NAME.findall(path[2]))
            found.append(ValueReference((path[1], *names), path[0].endswith("?")))
        else:
            raise BadReference(f'"{token[0]}" is not a reference; write ${{name.field}}, or $${{ for the text itself')
    return tuple(piece for piece in (*found, text[end:]) if piece != "")


def texts(value: Any, at: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Yield the path and the text of each string within a value that may hold a reference."""
    if isinstance(value, str) and "${" in value:
        yield at, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*at, name))


def within(value: Any) -> Iterator[ValueReference]:
    """Yield each reference in a value. Raises `BadReference` for one that is misspelt."""
    return (piece for _, text in texts(value) for piece in pieces(text) if isinstance(piece, ValueReference))


def resolve(value: Any, find: Callable[[ValueReference], Any], escape: Callable[[str], str] = str) -> Any:
    """Return the value with its references replaced. A reference that stands alone keeps its value's type.

    Args:
        value: A step's input, which may be nested.
        find: Looks up one reference.
        escape: Applied to each value that is put into a text, unless it is the start of that text.
    """
    if isinstance(value, dict):
        return {name: resolve(item, find) for name, item in value.items()}
    if isinstance(value, list):
        return [resolve(item, find) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    found = pieces(value)
    if len(found) == 1 and isinstance(found[0], ValueReference):
        return find(found[0])
    return "".join(
        piece if isinstance(piece, str) else (escape if index else str)(as_text(find(piece)))
        for index, piece in enumerate(found)
    )


def as_text(value: Any) -> str:
    """Return a value as it is written within a text: JSON for a structure, and nothing for null."""
    if isinstance(value, bytes):
        return decoded(value)
    if isinstance(value, bool | Mapping | list | tuple):
        return to_json(with_strings(value))
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 1000:
        return format(value, "f")
    return "" if value is None else value.isoformat() if isinstance(value, date | time) else str(value)
