"""Showing the settings and jobs' parameters as text, with their secrets masked."""

from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from datetime import timedelta
from pathlib import PurePath
from typing import Any

from ferryman.console.wording import duration
from ferryman.errors import storable
from ferryman.masking import MASK, Masker, is_secret


def options(declaration: Any, *, leave_out: tuple[str, ...] = (), defaults: bool = False) -> dict[str, str]:
    """Return a settings object's fields as text. A field that is kept out of its `repr` is masked.

    The fields in `leave_out` are skipped. So are those that have their default value, unless `defaults` is set.
    """
    return {
        field.name: spelt(value) if field.repr or not value else MASK
        for field in fields(declaration)
        for value in [getattr(declaration, field.name)]
        if field.name not in leave_out and (defaults or value != _default(field))
    }


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()


def named(name: object, value: object, depth: int = 0) -> str:
    """Return a value as text, or the mask if its name is a secret's."""
    return MASK if is_secret(str(name)) else spelt(value, depth)


def spelt(value: object, depth: int = 0) -> str:
    """Return any value as text, without its secrets."""
    if depth > 8:
        return "…"
    if isinstance(value, Mapping):
        pairs = (f"{name}: {named(name, it, depth + 1)}" for name, it in value.items())
        return storable("{" + ", ".join(pairs) + "}")
    if isinstance(value, list | tuple):
        return "[" + ", ".join(spelt(it, depth + 1) for it in value) + "]"
    if is_dataclass(value) and not isinstance(value, type):
        return f"{type(value).__name__}({', '.join(f'{name}={it}' for name, it in options(value).items())})"
    if isinstance(value, timedelta):
        return duration(value)
    if value is None:
        return "none"
    if isinstance(value, str | PurePath) or hasattr(value, "__float__"):
        return Masker().text(str(value))
    # Any other object's own text could hold anything: a connection's has its address.
    owner: Any = value if hasattr(value, "__qualname__") else type(value)
    return f"{owner.__module__}.{owner.__qualname__}"
