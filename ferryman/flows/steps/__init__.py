"""The step library. Like a deployment's own steps, each is a function of the `Step` and of its `with:`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ferryman.config.settings import Settings

_KINDS = {bool: "true or false", int: "a whole number", str: "text", Mapping: "a mapping of names to values"}
ANY_STEP = ("fail.error", "fail.rejected", "fail.reference", "fail.timeout")
"""The results that the engine can give for any step."""
_SQLSTATE = "fail." + "[0-9A-Z]" * 5


@dataclass(frozen=True)
class StepContext:
    """The second argument of a library step that needs more than its inputs."""

    settings: Settings
    written: Mapping[str, Any]
    """The step's `with:` as the file has it."""


@dataclass(frozen=True)
class StepType:
    """What the engine and `check` know of a step's function."""

    function: str
    transactional: bool = True
    """False for a step that writes nothing, and so need not keep a transaction open while it works."""
    file: str | None = None
    """The input that names a file beside the flow."""
    literal: tuple[str, ...] = ()
    """Inputs that take no reference."""
    kinds: Mapping[str, type] = field(default_factory=dict)
    """Inputs of one type. The text "no" would otherwise count as true."""
    codes: tuple[str, ...] = ()
    """The results with a code that it can give besides `ANY_STEP`, as patterns."""
    takes_context: bool = False
    """Whether the function takes `StepContext`."""

    def type_error(self, name: str, value: object) -> str | None:
        """Return why a value has the wrong type for the input of this name, or None if it fits."""
        kind = self.kinds.get(name)
        if kind is None or isinstance(value, kind) or (value is None and kind is not int):
            return None
        return f"{name}: must be {_KINDS[kind]}, not {'text' if isinstance(value, str) else type(value).__name__}"


def _fails(*codes: str) -> tuple[str, ...]:
    return tuple(f"fail.{code}" for code in codes)


LIBRARY = {
    "sql": StepType(
        f"{__name__}.database.sql", literal=("query",), codes=("ok.empty", _SQLSTATE, *_fails("empty", "too-large"))
    ),
    "enqueue": StepType(
        f"{__name__}.database.enqueue", kinds={"deleted": bool, "headers": Mapping}, codes=("ok.filtered", _SQLSTATE)
    ),
    "reply": StepType(
        f"{__name__}.database.reply", kinds={"to": Mapping, "headers": Mapping}, codes=(_SQLSTATE,), takes_context=True
    ),
    "emit": StepType(f"{__name__}.database.emit", kinds={"params": Mapping}, codes=(_SQLSTATE,)),
    "http": StepType(
        f"{__name__}.http.http",
        transactional=False,
        kinds={"method": str, "headers": Mapping, "query": Mapping, "form": Mapping, "max_bytes": int},
        codes=("ok.2[0-9][0-9]", *_fails("[13-9][0-9][0-9]", "unreachable", "redirects", "too-large", "encoding")),
    ),
    "unzip": StepType(
        f"{__name__}.archive.unzip",
        transactional=False,
        kinds={"member": str, "all": bool, "max_bytes": int, "encoding": str},
        codes=_fails("missing", "ambiguous", "invalid", "too-large"),
    ),
    "validate": StepType(
        f"{__name__}.documents.validate",
        transactional=False,
        file="schema",
        literal=("schema",),
        codes=_fails("invalid"),
    ),
    "xslt": StepType(
        f"{__name__}.documents.xslt",
        transactional=False,
        file="stylesheet",
        literal=("stylesheet",),
        kinds={"params": Mapping},
        codes=_fails("invalid"),
    ),
    "extract": StepType(
        f"{__name__}.xpath.extract",
        transactional=False,
        kinds={"namespaces": Mapping, "params": Mapping},
        codes=_fails("missing", "ambiguous", "invalid"),
    ),
    "export": StepType(
        f"{__name__}.documents.export", file="rules", literal=("rules",), kinds={"format": str}, codes=(_SQLSTATE,)
    ),
    "apply": StepType(
        f"{__name__}.documents.apply",
        file="rules",
        literal=("rules",),
        kinds={"format": str},
        codes=("fail.missing", _SQLSTATE),
        takes_context=True,
    ),
    "set": StepType(f"{__name__}.control.set_values", transactional=False),
    "each": StepType(f"{__name__}.control.each", codes=("ok.item", "ok.done")),
    "branch": StepType(f"{__name__}.control.branch", transactional=False, kinds={"empty": bool}),
    "wait": StepType(f"{__name__}.control.wait", literal=("event",), codes=("ok.ended",)),
}


def step_type(name: str) -> StepType:
    """Return the library's step of this name, or else a type for the function with this dotted name."""
    return LIBRARY.get(name) or StepType(name)
