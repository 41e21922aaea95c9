"""Which job pools a worker process serves, as the environment variable `FERRYMAN_POOLS` says."""

import os
from dataclasses import dataclass
from typing import Self

from ferryman.errors import FerrymanError

VARIABLE = "FERRYMAN_POOLS"
DEFAULT = "default"
"""What the pool with no name is called in the variable."""


@dataclass(frozen=True)
class ServedPools:
    """The pools that a process is limited to or, with `excluded`, those that it leaves to others."""

    names: frozenset[str] = frozenset()
    excluded: bool = True

    @classmethod
    def from_env(cls) -> Self:
        """Read `heavy,reports` as only these pools, and `-heavy,-reports` as all but these."""
        given = os.environ.get(VARIABLE, "").replace(",", " ").split()
        if len(signs := {name.startswith("-") for name in given}) > 1:
            raise FerrymanError(f"{VARIABLE} mixes pools to serve with pools to leave out; list only one kind")
        return cls(frozenset(name.removeprefix("-") for name in given), False not in signs)

    def __contains__(self, pool: str) -> bool:
        return ((pool or DEFAULT) in self.names) != self.excluded
