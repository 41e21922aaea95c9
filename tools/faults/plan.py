"""Which faults a seed gives, and when."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .kinds import Kind
from .side import WORKERS

ROUND_SECONDS = 11.0
ROUND_FAULTS = 15


@dataclass(frozen=True)
class Fault:
    kind: Kind
    side: str
    start: float
    """Seconds into its round."""
    seconds: float

    @property
    def target(self) -> str:
        return "broker" if self.kind.target == "broker" else f"{self.side} {self.kind.target}"

    @property
    def end(self) -> float:
        return self.start + self.seconds + self.kind.mending


def rounds(seed: int, kinds: Sequence[Kind], *, alone: bool) -> Iterator[list[Fault]]:
    """Yield the faults of each round, without end.

    With `alone`, each kind first has a round to itself. After that the kinds take turns at leading a round of
    overlapping faults. A kind that copies the data has both of its rounds at the very start, and no more unless there
    are no other kinds.

    Args:
        seed: Fixes every choice.
        kinds: The kinds to choose from.
        alone: Whether each kind gets a round to itself.
    """
    chance = random.Random(seed)
    early = [kind for kind in kinds if kind.copies_data]
    others = [kind for kind in kinds if not kind.copies_data]
    for kind in early:
        if alone:
            yield _alone(chance, kind)
        yield _overlapping(chance, kind, kinds)
    for kind in chance.sample(others, len(others)) if alone else ():
        yield _alone(chance, kind)
    leaders = others or early
    while True:
        for leader in chance.sample(leaders, len(leaders)):
            yield _overlapping(chance, leader, kinds)


def _alone(chance: random.Random, kind: Kind) -> list[Fault]:
    sides = [chance.choice(kind.sides)] if kind.target == "broker" else kind.sides
    return [Fault(kind, side, 0, kind.seconds[1]) for side in sides]


def _overlapping(chance: random.Random, leader: Kind, kinds: Sequence[Kind]) -> list[Fault]:
    def draw(kind: Kind) -> Fault:
        seconds = chance.uniform(*kind.seconds)
        start = chance.uniform(0, max(ROUND_SECONDS - seconds - kind.mending, 0.5))
        return Fault(kind, chance.choice(kind.sides), start, seconds)

    faults = [draw(leader)]
    weights = [kind.weight for kind in kinds]
    for kind in chance.choices(kinds, weights, k=4 * ROUND_FAULTS) if any(weights) else ():
        fault = draw(kind)
        rivals = [f for f in faults if f.target == fault.target and f.start < fault.end and fault.start < f.end]
        if len(faults) < ROUND_FAULTS and len(rivals) < (WORKERS if kind.target == "worker" else 1):
            faults.append(fault)
    first = min(fault.start for fault in faults)
    return sorted((replace(fault, start=fault.start - first) for fault in faults), key=lambda fault: fault.start)
