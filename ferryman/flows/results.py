"""What a step is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Ok:
    value: Any = None
    code: str | int | None = None


@dataclass(frozen=True)
class Fail:
    """The step's database writes are undone. With `critical` the run starts over."""

    value: Any = None
    code: str | int | None = None
    _: KW_ONLY
    critical: bool = False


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
