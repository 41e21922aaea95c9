"""The order in which a worker serves a stage's lanes, and which of them it serves together."""

import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from ferryman.store.messages import leases
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.tables import Stage

APART_SECONDS = 1.0
_TRIED_AT_ONCE = 64
_FEW_LANES = 16


class Turns:
    """Gives a worker the lanes of a stage in turn, so that it looks at all of them only once for each round.

    Args:
        token: The worker's.
    """

    def __init__(self, token: str) -> None:
        self.first_lane: int | None = None
        """A lane that is tried once, ahead of the others, such as the one that the worker's hint named."""
        self.reserves = False
        """Whether the worker comes straight back to the lanes that it keeps up with, so that others may leave them."""
        self.taken: Sequence[Lease] = ()
        """The leases of the last turn."""
        self._token = token
        self._waiting: deque[tuple[int, str]] = deque()
        self._seen_at: str | None = None
        self._is_confined = False
        self._groups: dict[str, str] = {}
        """For each endpoint whose lanes may share a turn, the first name of its group."""
        self._apart_until = 0.0
        self._staying: tuple[int, float] | None = None

    @property
    def waiting(self) -> int:
        """How many lanes are known to wait for their turn."""
        return len(self._waiting)

    @property
    def are_few(self) -> bool:
        """Whether few enough lanes wait for their turn that one worker would soon reach them all."""
        return self.waiting <= _FEW_LANES

    def take_next(self, stage: Stage, fingerprints: Mapping[str, str]) -> Sequence[Lease]:
        """Take the lane with work that has waited longest, and with it any that can share its turn.

        `fingerprints` has those of the endpoints that this process has the settings of.
        """
        self.taken = self._take(stage, fingerprints)
        return self.taken

    def confine_to(self, held_before: Iterable[Lease]) -> None:
        """Serve the lanes of these leases, once each, and look for no others."""
        self._waiting = deque((lease.lane, lease.name) for lease in held_before)
        self._is_confined = True

    def stay_with(self, lane: int, seconds: float) -> None:
        """Give a lane the next turn too, unless it has had all the turns for that many seconds."""
        if self._staying is None or self._staying[0] != lane:
            self._staying = (lane, time.monotonic() + seconds)
        if time.monotonic() < self._staying[1]:
            self.first_lane = lane
        else:
            self._staying = None

    def may_combine(self, name: str) -> bool:
        """Return whether an endpoint's lanes take their turns alone, though they need not."""
        return name not in self._groups and time.monotonic() >= self._apart_until

    def combine(self, names: Sequence[str]) -> None:
        """Let the lanes of these endpoints share turns."""
        self._groups.update((name, names[0]) for name in names)

    def separate(self, name: str) -> None:
        """Give the lanes of an endpoint's group a turn each, for at least `APART_SECONDS`."""
        if group := self._groups.get(name):
            self._groups = {other: its for other, its in self._groups.items() if its != group}
            self._apart_until = time.monotonic() + APART_SECONDS

    def _take(self, stage: Stage, fingerprints: Mapping[str, str]) -> Sequence[Lease]:
        first, self.first_lane = self.first_lane, None
        if first is not None and (lease := leases.take(stage, fingerprints, self._token, lane=first)):
            return [lease]
        self._staying = None
        while some := dict(islice(self._waiting, _TRIED_AT_ONCE)):
            ours = {name: fingerprints[name] for name in some.values()}
            groups = {name: self._groups[name] for name in ours if name in self._groups}
            taken = leases.take_several(
                stage, ours, self._token, groups, reserve=self.reserves, among=list(some), served_by=self._seen_at
            )
            for _ in some:
                self._waiting.popleft()
            self._waiting.extendleft((lane, some[lane]) for lane in reversed(taken.waiting))
            if taken.leases:
                return taken.leases
        if self._is_confined:
            return []
        taken = leases.take_several(stage, fingerprints, self._token, self._groups, reserve=self.reserves)
        self._waiting.extend(zip(taken.waiting, taken.waiting_names, strict=True))
        self._seen_at = taken.at
        return taken.leases
