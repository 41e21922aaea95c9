"""The base of every object in the settings, and how a dotted name in one becomes a function."""

import pkgutil
from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from typing import Annotated, Any, Self

from annotated_types import Gt

from ferryman.errors import FerrymanError, suggestion

Code = str | Callable[..., Any]
"""A function, or its dotted name."""
Seconds = Annotated[float, Gt(0)]
Count = Annotated[int, Gt(0)]


class Declaration:
    """The base of the settings' frozen dataclasses. It refuses an unknown option, and suggests the right one.

    The values are checked later and all together, so that `check` can list every mistake.
    """

    def __new__(cls, *_: object, **options: object) -> Self:
        known = [field.name for field in fields(cls)]  # type: ignore[arg-type]
        for option in options:
            if option not in known:
                raise FerrymanError(f'{cls.__name__} has no option "{option}"{suggestion(option, known)}')
        return super().__new__(cls)


def find(code: Any) -> Any:
    """Import and return the object that a dotted name stands for. Anything but a string is returned as it is."""
    if not isinstance(code, str):
        return code
    try:
        return pkgutil.resolve_name(code)
    except Exception as error:  # importing runs the user's module
        raise FerrymanError(f'cannot import "{code}": {_why(code, error)}') from error


def _why(name: str, error: Exception) -> str:
    """Return why a dotted name cannot be imported.

    It follows the name word by word, because `resolve_name` hides a module's own ImportError behind an AttributeError.
    """
    words = name.replace(":", ".", 1).split(".")
    if not all(word.isidentifier() for word in words):
        return 'it is not a dotted name; write "package.module.function"'
    importable = name.partition(":")[0].count(".") + 1
    found: Any = None
    for index, word in enumerate(words):
        path, known = ".".join(words[: index + 1]), dir(found)
        if index == 0 or (index < importable and hasattr(found, "__path__")):
            try:
                found = import_module(path)
                continue
            except Exception as cause:  # importing runs the user's module
                if index == 0 or not (isinstance(cause, ModuleNotFoundError) and cause.name == path):
                    return f"{type(cause).__name__}: {cause}"
            known += [module.name for module in pkgutil.iter_modules(found.__path__)]
        if not hasattr(found, word):
            return f'{".".join(words[:index])} has no "{word}"{suggestion(word, known)}'
        found = getattr(found, word)
    return str(error)
