"""The public types of a step's function: its argument `Step`, and its results `Ok` and `Fail`."""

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
    """The first argument of a step's function. The step's `with:` follows it, as keywords.

    Args:
        id: The step's id.
        flow: The flow's name.
        run: The run's id.
        attempt: The number of this attempt, from 1.
        idempotency_key: A key to pass to whatever has an outside effect. It stays the same through a crash, a retry,
            a requeue and a restart. A step that has succeeded and is reached again gets a new one.
        event: The parameters of the event that started the run.
        results: The results of earlier steps, by name.
        vars: `Settings(flow_vars=)`.
        failure: The `step`, `code` and `error` of the last `Fail` whose step has not succeeded since, or None.
        failures: The same for every step whose last result was a `Fail`, by the step's id.
    """

    id: str
    flow: str
    run: int
    attempt: int
    idempotency_key: str
    event: Mapping[str, Any] = field(repr=False)
    results: Mapping[str, Any] = field(repr=False)
    vars: Mapping[str, Any] = field(repr=False)
    failure: Mapping[str, Any] | None
    failures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
