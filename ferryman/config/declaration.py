"""The base of every object in the settings, and how a dotted name in one becomes a function."""

import pkgutil
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, Self

from annotated_types import Gt

from ferryman.errors import FerrymanError, suggestion

Code = str | Callable[..., Any]
"""A function, or its dotted name."""
Seconds = Annotated[float, Gt(0)]
Count = Annotated[int, Gt(0)]


class Declaration:
    """A frozen dataclass of settings. Its values are checked later and all together, so that `check` can list them."""

    def __new__(cls, *_: object, **options: object) -> Self:
        known = [field.name for field in fields(cls)]  # type: ignore[arg-type]
        for option in options:
            if option not in known:
                raise FerrymanError(f'{cls.__name__} has no option "{option}"{suggestion(option, known)}')
        return super().__new__(cls)


def find(code: Any) -> Any:
    """The object that a dotted name stands for. Anything else is returned as it is."""
    if not isinstance(code, str):
        return code
    try:
        return pkgutil.resolve_name(code)
    except Exception as error:  # importing runs the user's module
        raise FerrymanError(f'cannot import "{code}": {_why(code, error)}') from error


def _why(name: str, error: Exception) -> str:
    module, _, attribute = name.rpartition(".")
    try:
        known = dir(__import__(module, fromlist=["_"]))
    except Exception as cause:  # resolve_name hides a module's own ImportError behind an AttributeError
        return f"{type(cause).__name__}: {cause}" if module else str(error)
    return f'{module} has no "{attribute}"{suggestion(attribute, known)}' if attribute not in known else str(error)
