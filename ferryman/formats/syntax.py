"""What a format provides. The format `name` is the module `name_format.py` here, and is found by that name alone."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from ferryman.errors import FerrymanError, suggestion
from ferryman.formats.plan import Plan


class Format(Protocol):
    """The names that a format's module defines."""

    CONTENT_TYPE: str

    def dump(self, data: Any, name: str) -> bytes:
        """Return the default body of a row, a record set or enqueued data.

        Args:
            data: The data, as dicts, lists and plain values.
            name: What to call the whole, in a format that needs a name for it.
        """

    def writer(self, plan: Plan) -> Callable[[Any], bytes]:
        """Return the function from a document to its body, given the rules as `plan`."""

    def reader(self, plan: Plan) -> Callable[[str | bytes], Any]:
        """Return the function from a body to its document, given the rules as `plan`. It raises `Reject`."""

    def schema(self, plan: Plan, stem: str) -> dict[str, str]:
        """Return the files of the rules' contract by name, the main one first. `stem` begins each name."""


def format_named(name: str) -> Format:
    """Return one of Ferryman's formats by its name, or a module of the deployment by its dotted name."""
    modules = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    known = [module.removesuffix("_format") for module in modules if module.endswith("_format")]
    if name.lower() in known:
        return cast(Format, import_module(f"{__package__}.{name.lower()}_format"))
    if "." not in name:
        raise FerrymanError(f'there is no format "{name}"' + (suggestion(name, known) or f"; use {' or '.join(known)}"))
    try:
        return cast(Format, import_module(name))
    except ImportError as error:
        raise FerrymanError(f'the format "{name}" cannot be imported: {error}') from None
