"""The models of a flow's YAML file, and what can be worked out from the file alone."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ferryman.errors import LONGEST_SECONDS
from ferryman.flows import references

END, FAILED, RESTART = "end", "failed", "restart"
ENDINGS = (END, FAILED, RESTART)

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = r"(\d{1,12}(?:\.\d{1,9})?) ?(ms|s|m|h|d|w) ?"


def seconds(duration: object) -> float:
    """Return a duration in seconds. It is given as a number, or as text such as `90s`, `10m` or `1h30m`."""
    text = str(duration).strip().lower()
    if isinstance(duration, int | float | Decimal) and not isinstance(duration, bool):
        total = float(duration)
    elif re.fullmatch(r"\d{1,12}(\.\d+)?", text):
        total = float(text)
    elif re.fullmatch(f"(?:{_SPAN}){{1,6}}", text):
        total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))
    else:
        raise ValueError(f'"{text[:50]}" is not a duration, such as 30s, 10m, 1h30m or 2d')
    if not 0 <= total <= LONGEST_SECONDS:
        raise ValueError("a duration must be between 0 and 100 years")
    return total


def _named(pattern: str, rule: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(f'"{name}" cannot be a name: use up to 100 {rule}')
        return name

    return AfterValidator(check)


Duration = Annotated[float, BeforeValidator(seconds)]
Name = Annotated[str, _named(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", "letters, digits, dots, hyphens and underscores")]
StepName = Annotated[str, _named(r"\w[\w-]{0,99}", "letters, digits, hyphens and underscores")]


def _as_codes(given: object) -> list[object]:
    codes = given if isinstance(given, list) else [given]
    return [str(it).lower() if re.fullmatch(r"\d+|\dXX", str(it)) else it for it in codes]


def _business_key(key: str) -> str:
    try:
        for reference in references.within(key):
            if reference.path[0] != "event" or len(reference.path) < 2 or reference.optional:
                raise ValueError(f"a key is made of the event's parameters, as in ${{event.id}}, and not {reference}")
    except references.BadReference as error:
        raise ValueError(str(error)) from None
    return key


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Retry(_Strict):
    """A step's `retry:`, which says which failures are tried again, how often and how soon."""

    attempts: int = Field(3, ge=1)
    delay: Duration = 1
    growth: float = Field(2, ge=1, le=1000)
    ceiling: Duration | None = None
    exhausted: str | None = None
    codes: Annotated[list[str], BeforeValidator(_as_codes), Field(min_length=1)] | None = None
    """The codes that are retried, by default all. `5xx` stands for every HTTP status from 500 to 599."""

    def covers(self, code: str | None) -> bool:
        """Return whether a failure with this code is retried."""
        of_status = f"{code[0]}xx" if code and len(code) == 3 and code.isdigit() else code
        return self.codes is None or code in self.codes or of_status in self.codes

    def pause(self, failures: int) -> float:
        """Return the seconds to wait after this many failed attempts."""
        ceiling = max(self.delay, 3600) if self.ceiling is None else self.ceiling
        try:
            return min(self.delay * self.growth ** (failures - 1), ceiling)
        except OverflowError:
            return ceiling if self.delay else 0


class StepDefinition(_Strict):
    """One entry of a flow's `steps:`."""

    id: StepName
    use: str
    inputs: dict[str, Any] = Field({}, alias="with")
    alias: StepName | None = Field(None, alias="as")
    next: dict[str, str] = {}
    retry: Retry | None = None
    timeout: Annotated[Duration, Field(gt=0)] | None = None
    secret: bool = False
    """Its result is kept out of the history."""

    @property
    def result_name(self) -> str:
        """The name by which later steps refer to this step's result."""
        return self.alias or self.id


class Flow(_Strict):
    """A flow's file, checked for its shape. `checking.py` finds the other mistakes."""

    name: Name
    trigger: Annotated[
        list[Name], BeforeValidator(lambda it: it if isinstance(it, list) else [it]), Field(min_length=1)
    ]
    description: str = ""
    key: Annotated[str, Field(min_length=1), AfterValidator(_business_key)] | None = None
    """The business key. The flow has at most one unfinished run for each."""
    pool: Annotated[str, _named(r"[\w.-]{0,100}", "letters, digits, dots, hyphens and underscores")] = ""
    priority: int = Field(0, ge=-(2**31), lt=2**31)
    restarts: int = Field(3, ge=0)
    max_steps: int = Field(10_000, ge=1)
    steps: list[StepDefinition] = Field(min_length=1, max_length=500)

    @property
    def triggers(self) -> set[str]:
        """The names of the events that start the flow."""
        return set(self.trigger)

    @cached_property
    def by_id(self) -> dict[str, StepDefinition]:
        """The steps by their ids."""
        return {step.id: step for step in self.steps}

    @cached_property
    def following(self) -> dict[str, str]:
        """Where each step's `Ok` goes when it has no route."""
        ids = [step.id for step in self.steps]
        return dict(zip(ids, [*ids[1:], END], strict=True))

    @cached_property
    def secret_results(self) -> set[str]:
        """The names of the results that are kept out of the history."""
        return {step.result_name for step in self.steps if step.secret}

    @property
    def key_pieces(self) -> tuple[str, ...] | None:
        """The business key as the database puts it together: `$` and a parameter's path, or `=` and plain text."""
        if self.key is None:
            return None
        return tuple(
            f"={it}"
            if isinstance(it, str)
            else "$" + "".join(map(references.path_segment, it.path[1:])).removeprefix(".")
            for it in references.pieces(self.key)
        )

    @cached_property
    def reply_topics(self) -> set[str]:
        """The topics and queues on which the flow's requests ask to be answered."""
        return {str(it.inputs["reply_to"]) for it in self.steps if it.use == "enqueue" and "reply_to" in it.inputs}

    @cached_property
    def outside(self) -> dict[str, set[str]]:
        """For each loop, the steps that a run can reach without passing it."""
        first = self.steps[0].id
        return {
            it.id: set() if it.id == first else {first} | self.reachable(first, avoiding=it.id)
            for it in self.steps
            if it.use == "each"
        }

    def reachable(self, start: str, *, avoiding: str | None = None, by: Collection[str] = ()) -> set[str]:
        """Return the steps that can run after this one. A restart forgets all results, so it does not count.

        Args:
            start: The step's id.
            avoiding: A step that the way must not pass.
            by: The routes by which to leave `start`, by default all.
        """
        found: set[str] = set()
        pending = [start]
        while pending:
            routes = self.routes(self.by_id[pending.pop()])
            targets = {to for when, to in routes if to in self.by_id and to != avoiding and (not by or when in by)}
            pending += targets - found
            found, by = found | targets, ()
        return found

    @property
    def awaited(self) -> list[tuple[str, list[str]]]:
        """The events that the flow waits for, each with the parameters that it matches. "" stands for a reply."""
        waits = [step.inputs for step in self.steps if step.use == "wait"]
        return [(it.get("event", ""), sorted(it.get("match") or ())) for it in waits if "event" in it or "reply" in it]

    def routes(self, step: StepDefinition) -> Iterator[tuple[str, str]]:
        """Yield the condition and the target of each route from a step, including the implied one for `ok`."""
        yield from step.next.items()
        # A branch that compares always answers true or false.
        decided = step.use == "branch" and len(step.inputs) > 1 and {"ok.true", "ok.false"} <= step.next.keys()
        decided |= step.use == "each" and {"ok.item", "ok.done"} <= step.next.keys()
        if "ok" not in step.next and not decided:
            yield "ok", self.following[step.id]
        if step.retry and step.retry.exhausted:
            yield "exhausted", step.retry.exhausted
