"""A flow as its file describes it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ferryman.errors import LONGEST_SECONDS

END, FAILED, RESTART = "end", "failed", "restart"
ENDINGS = (END, FAILED, RESTART)

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = r"(\d{1,12}(?:\.\d{1,9})?) ?(ms|s|m|h|d|w) ?"


def seconds(duration: object) -> float:
    """A number of seconds, or text such as `90s`, `10m` or `1h30m`."""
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


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Retry(_Strict):
    attempts: int = Field(3, ge=1)
    delay: Duration = 1
    growth: float = Field(2, ge=1, le=1000)
    ceiling: Duration | None = None
    exhausted: str | None = None

    def pause(self, failures: int) -> float:
        ceiling = max(self.delay, 3600) if self.ceiling is None else self.ceiling
        try:
            return min(self.delay * self.growth ** (failures - 1), ceiling)
        except OverflowError:
            return ceiling if self.delay else 0


class StepDefinition(_Strict):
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
        return self.alias or self.id


class Flow(_Strict):
    name: Name
    trigger: Annotated[
        list[Name], BeforeValidator(lambda it: it if isinstance(it, list) else [it]), Field(min_length=1)
    ]
    description: str = ""
    pool: Annotated[str, _named(r"[\w.-]{0,100}", "letters, digits, dots, hyphens and underscores")] = ""
    priority: int = Field(0, ge=-(2**31), lt=2**31)
    restarts: int = Field(3, ge=0)
    max_steps: int = Field(10_000, ge=1)
    steps: list[StepDefinition] = Field(min_length=1, max_length=500)

    @property
    def triggers(self) -> set[str]:
        return set(self.trigger)

    @cached_property
    def by_id(self) -> dict[str, StepDefinition]:
        return {step.id: step for step in self.steps}

    @cached_property
    def following(self) -> dict[str, str]:
        """Where each step's `Ok` goes when it has no route."""
        ids = [step.id for step in self.steps]
        return dict(zip(ids, [*ids[1:], END], strict=True))

    @cached_property
    def secret_results(self) -> set[str]:
        return {step.result_name for step in self.steps if step.secret}

    @property
    def awaited(self) -> list[tuple[str, list[str]]]:
        """Each event that it waits for, and the parameters that it matches. The event "" is a reply."""
        waits = [step.inputs for step in self.steps if step.use == "wait"]
        return [(it.get("event", ""), sorted(it.get("match") or ())) for it in waits if "event" in it or "reply" in it]

    def routes(self, step: StepDefinition) -> Iterator[tuple[str, str]]:
        """Each way on from a step: when it is taken, and where it leads."""
        yield from step.next.items()
        # A branch that compares always answers true or false.
        decided = step.use == "branch" and len(step.inputs) > 1 and {"ok.true", "ok.false"} <= step.next.keys()
        if "ok" not in step.next and not decided:
            yield "ok", self.following[step.id]
        if step.retry and step.retry.exhausted:
            yield "exhausted", step.retry.exhausted
