"""What a case is: contenders that each measure one round, and the targets that their medians are held to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .bench import Bench


class Invalid(Exception):
    """The round's work was not done, or not done right, so it has no figure."""


@dataclass(frozen=True)
class Sample:
    """One round of one contender."""

    value: float
    """In the case's unit."""
    messages: int = 0
    cpu: Mapping[str, float] = field(default_factory=dict)
    """Seconds that each program spent on those messages."""
    figures: Mapping[str, float] = field(default_factory=dict)
    """Whatever else was measured. A name ends with its unit: "p50 ms"."""


@dataclass(frozen=True)
class Target:
    """A bound on a contender's median or, with `of`, on its ratio to another's. Without a bound it is only shown."""

    contender: str
    at_least: float | None = None
    at_most: float | None = None
    of: str | None = None
    """A contender of this case, or `case/contender`."""
    figure: str | None = None
    """Judge this one of the samples' figures instead of their value."""


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    unit: str
    contenders: Mapping[str, Callable[["Bench"], Sample]]
    targets: Sequence[Target] = ()
    rounds: int = 3
    """Unless `--rounds` says otherwise."""
    note: str = ""
    once: Sequence[str] = ()
    """Contenders that no target rests on, and that so get one round unless `--rounds` says otherwise."""
