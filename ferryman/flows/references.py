"""References, such as `${download.body}`. They are looked up, and what they find is never read as a reference."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ferryman.errors import Reject, suggestion
from ferryman.store.jobs.job_table import to_json

ROOTS = ("event", "vars", "run", "failure")

_TOKEN = re.compile(r"\$\$\{|\$\{([^{}]*)\}|\$\{")
_PATH = re.compile(r"[\w-]+(\.[^.?]+)*\??")


class BadReference(Reject):
    pass


@dataclass(frozen=True)
class Reference:
    path: tuple[str, ...]
    optional: bool
    """Written with a closing `?`: null if it is not there."""

    def __str__(self) -> str:
        return "${" + ".".join(self.path) + "}"

    def find(self, scope: Mapping[str, Any]) -> Any:
        value: Any = scope
        for depth, name in enumerate(self.path):
            if isinstance(value, Mapping) and name in value:
                value = value[name]
            elif isinstance(value, list | tuple) and name.isdecimal() and int(name) < len(value):
                value = value[int(name)]
            elif self.optional:
                return None
            elif depth == 0:
                raise BadReference(f'{self}: no step has given "{name}" yet')
            else:
                hint = suggestion(name, map(str, value)) if isinstance(value, Mapping) else ""
                raise BadReference(f'{self}: {".".join(self.path[:depth])} has no "{name}"{hint}')
        return value


@lru_cache(4096)
def pieces(text: str) -> tuple[str | Reference, ...]:
    found: list[str | Reference] = []
    end = 0
    for token in _TOKEN.finditer(text):
        found.append(text[end : token.start()])
        end = token.end()
        path = re.sub(r"\[(\d+)\]", r".\1", (token[1] or "").strip())
        if token[0] == "$${":
            found.append("${")
        elif _PATH.fullmatch(path):
            found.append(Reference(tuple(path.removesuffix("?").split(".")), path.endswith("?")))
        else:
            raise BadReference(f'"{token[0]}" is not a reference; write ${{name.field}}, or $${{ for the text itself')
    return tuple(piece for piece in (*found, text[end:]) if piece != "")


def texts(value: Any, at: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each text that may hold a reference, and the way to it."""
    if isinstance(value, str) and "${" in value:
        yield at, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*at, name))


def resolve(value: Any, find: Callable[[Reference], Any], escape: Callable[[str], str] = str) -> Any:
    """A reference that stands alone keeps its value's type. In a text, `escape` applies to all but a leading one."""
    if isinstance(value, dict):
        return {name: resolve(item, find) for name, item in value.items()}
    if isinstance(value, list):
        return [resolve(item, find) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    found = pieces(value)
    if len(found) == 1 and isinstance(found[0], Reference):
        return find(found[0])
    return "".join(
        piece if isinstance(piece, str) else (escape if index else str)(as_text(find(piece)))
        for index, piece in enumerate(found)
    )


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        try:
            return value.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Reject("bytes that are not UTF-8 cannot be used as text") from None
    if isinstance(value, bool | Mapping | list | tuple):
        return to_json(value)
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 1000:
        return format(value, "f")
    return "" if value is None else value.isoformat() if isinstance(value, date | time) else str(value)
