"""Which faults a seed gives, and when."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .kinds import Kind
from .side import WORKERS

SIDES = ("source", "sink")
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
    """With `alone`, first a round for each kind by itself. Then, without end, rounds of overlapping faults."""
    chance = random.Random(seed)
    for kind in chance.sample(kinds, len(kinds)) if alone else ():
        sides = [chance.choice(SIDES)] if kind.target == "broker" else SIDES
        yield [Fault(kind, side, 0.5, kind.seconds[1]) for side in sides]
    while True:
        for leader in chance.sample(kinds, len(kinds)):
            yield _overlapping(chance, leader, kinds)


def _overlapping(chance: random.Random, leader: Kind, kinds: Sequence[Kind]) -> list[Fault]:
    def draw(kind: Kind) -> Fault:
        seconds = chance.uniform(*kind.seconds)
        start = chance.uniform(0, max(ROUND_SECONDS - seconds - kind.mending, 0.5))
        return Fault(kind, chance.choice(SIDES), start, seconds)

    faults = [draw(leader)]
    weights = [kind.weight for kind in kinds]
    for kind in chance.choices(kinds, weights, k=4 * ROUND_FAULTS) if any(weights) else ():
        fault = draw(kind)
        rivals = [f for f in faults if f.target == fault.target and f.start < fault.end and fault.start < f.end]
        if len(faults) < ROUND_FAULTS and len(rivals) < (WORKERS if kind.target == "worker" else 1):
            faults.append(fault)
    return sorted(faults, key=lambda fault: fault.start)
