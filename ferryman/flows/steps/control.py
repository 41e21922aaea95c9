"""The steps that steer a run: `set`, `each`, `branch` and `wait`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from ferryman.errors import Reject
from ferryman.flows.definition import seconds
from ferryman.flows.references import as_text
from ferryman.flows.results import Ok, Step
from ferryman.flows.text import with_strings
from ferryman.store.jobs import runs
from ferryman.store.jobs.job_table import to_json

TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": lambda value, other: _equal(value, other),
    "in": lambda value, others: any(_equal(value, it) for it in (others if isinstance(others, list) else [others])),
    "like": lambda value, pattern: fnmatchcase(as_text(value), as_text(pattern)),
    "above": lambda value, bound: _order(value, bound) > 0,
    "below": lambda value, bound: _order(value, bound) < 0,
    "at_least": lambda value, bound: _order(value, bound) >= 0,
    "at_most": lambda value, bound: _order(value, bound) <= 0,
    "empty": lambda value, wanted: (value in (None, "", b"", [], {})) == bool(wanted),
}
WAITS = ("for", "until", "event", "reply")
WAIT_OPTIONS = (*WAITS, "match", "timeout")


def set_values(step: Step, /, **values: Any) -> Ok:
    """Return the inputs, so that later steps can refer to them by the step's name."""
    return Ok(values)


def each(step: Step, /, items: list[Any]) -> None:
    """Declare the loop's inputs for `check`. The engine runs it, because its position is part of the checkpoint."""


def branch(step: Step, /, value: Any, **tests: Any) -> Ok:
    """Return the code `true` if the value passes every test, and else `false`. With no test, the value is the code."""
    if not tests:
        return Ok(value, "null" if value is None else as_text(value))
    holds = all(TESTS[name](value, other) for name, other in tests.items())
    return Ok(holds, as_text(holds))


def _equal(value: Any, other: Any) -> bool:
    """Compare two values as numbers if one is a number, and otherwise as text."""
    if value is None or other is None:
        return value is other
    if any(isinstance(it, int | float | Decimal) and not isinstance(it, bool) for it in (value, other)):
        with suppress(ArithmeticError):
            return Decimal(as_text(value)) == Decimal(as_text(other))
    return as_text(value) == as_text(other)


def _order(value: Any, other: Any) -> int:
    """Return -1, 0 or 1 as `value` is below, equal to or above `other`. Both must be numbers, or both times."""
    with suppress(ArithmeticError):
        return int(Decimal(as_text(value)).compare(Decimal(as_text(other))))
    with suppress(Reject):
        return (moment(value) > moment(other)) - (moment(value) < moment(other))
    raise Reject(f"{value!r:.50} and {other!r:.50} are not both numbers, or both times")


def moment(value: Any) -> datetime:
    """Return a value as a time with a zone, which is UTC if it names none. Raises `Reject`."""
    try:
        given = value if isinstance(value, date) else datetime.fromisoformat(as_text(value))
    except ValueError:
        raise Reject(f"{value!r:.50} is not a time, such as 2030-01-31T08:00:00Z") from None
    found = given if isinstance(given, datetime) else datetime.combine(given, time())
    return found if found.tzinfo else found.replace(tzinfo=UTC)


@dataclass(frozen=True)
class WaitRequest:
    """What a `wait` step asks the engine for. A wait for an event or a reply fails when its time is up."""

    seconds: float | None = None
    until: datetime | None = None
    subject: str | None = None
    event: str | None = None


def wait(step: Step, /, **options: Any) -> WaitRequest:
    """Return what the step's options ask to wait for. The engine does the waiting."""
    if "for" in options:
        return WaitRequest(seconds(options["for"]))
    if "until" in options:
        return WaitRequest(until=moment(options["until"]))
    timeout = None if options.get("timeout") is None else seconds(options["timeout"])
    if "event" in options:
        match = options.get("match") or {}
        subject = runs.event_subject(options["event"], sorted(match), to_json(with_strings(match)))
        return WaitRequest(timeout, subject=subject, event=options["event"])
    request = options["reply"]
    correlation_id = request.get("correlation_id") if isinstance(request, Mapping) else request
    if correlation_id is None:
        raise Reject("reply: has no correlation id; give the enqueue step a reply_to: or a correlation_id:")
    return WaitRequest(timeout, subject=runs.reply_subject(as_text(correlation_id)))
