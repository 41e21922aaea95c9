"""The step library. A step is a function of the `Step` and of its `with:`, like any of the deployment's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Use:
    function: str
    transactional: bool = True
    """False for a step that writes nothing, and so need not keep a transaction open while it works."""
    file: str | None = None
    """The input that names a file beside the flow."""
    literal: tuple[str, ...] = ()
    """Inputs that take no reference."""


LIBRARY = {
    "sql": Use(f"{__name__}.database.sql", literal=("query",)),
    "enqueue": Use(f"{__name__}.database.enqueue"),
    "emit": Use(f"{__name__}.database.emit"),
    "http": Use(f"{__name__}.http.http", transactional=False),
    "unzip": Use(f"{__name__}.archive.unzip", transactional=False),
    "validate": Use(f"{__name__}.documents.validate", transactional=False, file="schema", literal=("schema",)),
    "xslt": Use(f"{__name__}.documents.xslt", transactional=False, file="stylesheet", literal=("stylesheet",)),
    "export": Use(f"{__name__}.documents.export", file="rules", literal=("rules",)),
    "branch": Use(f"{__name__}.control.branch", transactional=False),
    "wait": Use(f"{__name__}.control.wait", literal=("event",)),
}


def use_of(name: str) -> Use:
    return LIBRARY.get(name) or Use(name)
