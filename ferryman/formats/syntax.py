"""What a format provides. The format `name` is the module `name_format.py` here, and needs no other entry."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from ferryman.errors import FerrymanError, suggestion
from ferryman.formats.plan import Plan


class Format(Protocol):
    CONTENT_TYPE: str

    def dump(self, data: Any, name: str) -> bytes:
        """The default body of a row, a record set or enqueued data, with no rules."""

    def writer(self, plan: Plan) -> Callable[[Any], bytes]:
        """From a document to its body."""

    def reader(self, plan: Plan) -> Callable[[str | bytes], Any]:
        """From a body to its document. That function raises `Reject`."""

    def schema(self, plan: Plan, stem: str) -> dict[str, str]:
        """The files of the contract by name, the main one first."""


def format_named(name: str) -> Format:
    """A format of Ferryman's, or a module of the deployment's by its dotted name."""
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
