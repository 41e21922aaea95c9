"""What a step is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Ok:
    """A step's success.

    Args:
        value: The step's result, which later steps refer to by the step's name.
        code: Chooses the route `ok.CODE`.
    """

    value: Any = None
    code: str | int | None = None


@dataclass(frozen=True)
class Fail:
    """A step's failure. Its database writes are undone.

    Args:
        value: The step's result. Text, or the `error` of a mapping, is shown as the cause.
        code: Chooses the route `fail.CODE`, and whether `retry` applies.
        critical: Whether the run starts over.
        retry_after: The fewest seconds to wait before a retry, if the step has `retry`.
    """

    value: Any = None
    code: str | int | None = None
    _: KW_ONLY
    critical: bool = False
    retry_after: float | None = None


@dataclass(frozen=True)
class Step:
    """The first argument of a step's function. Its `with:` follows, as keywords."""

    id: str
    flow: str
    run: int
    attempt: int
    idempotency_key: str
    """The same after a crash, a retry, a requeue or a restart. A loop gets a new one after each `Ok`."""
    event: Mapping[str, Any] = field(repr=False)
    results: Mapping[str, Any] = field(repr=False)
    vars: Mapping[str, Any] = field(repr=False)
    failure: Mapping[str, Any] | None
    """The `step`, `code` and `error` of the last `Fail` that has not been made good."""
    failures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The same for every step whose last result was a `Fail`, by the step's id."""
