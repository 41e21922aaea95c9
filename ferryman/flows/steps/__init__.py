"""The step library. A step is a function of the `Step` and of its `with:`, like any of the deployment's."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_KINDS = {bool: "true or false", int: "a whole number", str: "text", Mapping: "a mapping of names to values"}


@dataclass(frozen=True)
class Use:
    function: str
    transactional: bool = True
    """False for a step that writes nothing, and so need not keep a transaction open while it works."""
    file: str | None = None
    """The input that names a file beside the flow."""
    literal: tuple[str, ...] = ()
    """Inputs that take no reference."""
    kinds: Mapping[str, type] = field(default_factory=dict)
    """Inputs of one type. The text "no" would otherwise count as true."""

    def misfit(self, name: str, value: object) -> str | None:
        kind = self.kinds.get(name)
        if kind is None or isinstance(value, kind) or (value is None and kind is not int):
            return None
        return f"{name}: must be {_KINDS[kind]}, not {'text' if isinstance(value, str) else type(value).__name__}"


LIBRARY = {
    "sql": Use(f"{__name__}.database.sql", literal=("query",)),
    "enqueue": Use(f"{__name__}.database.enqueue", kinds={"deleted": bool, "headers": Mapping}),
    "emit": Use(f"{__name__}.database.emit", kinds={"params": Mapping}),
    "http": Use(
        f"{__name__}.http.http",
        transactional=False,
        kinds={"method": str, "headers": Mapping, "query": Mapping, "max_bytes": int},
    ),
    "unzip": Use(
        f"{__name__}.archive.unzip", transactional=False, kinds={"member": str, "all": bool, "max_bytes": int}
    ),
    "validate": Use(f"{__name__}.documents.validate", transactional=False, file="schema", literal=("schema",)),
    "xslt": Use(
        f"{__name__}.documents.xslt",
        transactional=False,
        file="stylesheet",
        literal=("stylesheet",),
        kinds={"params": Mapping},
    ),
    "export": Use(f"{__name__}.documents.export", file="rules", literal=("rules",)),
    "branch": Use(f"{__name__}.control.branch", transactional=False, kinds={"empty": bool}),
    "wait": Use(f"{__name__}.control.wait", literal=("event",)),
}


def use_of(name: str) -> Use:
    return LIBRARY.get(name) or Use(name)
