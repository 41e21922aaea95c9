"""Lists the kinds of job, and adds a job to the queue."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ferryman.config.declaration import find
from ferryman.config.settings import Settings
from ferryman.store.connection.link import Link, db
from ferryman.store.jobs import job_table

UPKEEP = "upkeep"
"""The pool of Ferryman's own jobs, so that they and the deployment's never wait for each other."""


@dataclass(frozen=True)
class Kind:
    """How the jobs of one kind are run: by which function, within which limits, and in which pool."""

    function: str
    """`module:function`. It takes a `Turn`, and what it returns is kept as the job's result."""
    timeout: float | None = 600
    """Seconds after which a call is stopped. None if the function sets its own limits."""
    turn: float = 5
    """Seconds after which `time_remains` gives the pool's other jobs their turn."""
    every: float | Callable[[Settings], float | None] | None = None
    """Seconds between starts, for a periodic job."""
    pool: str = UPKEEP
    priority: int = 0


KINDS: dict[str, Kind] = {
    "event": Kind("ferryman.jobs.events:handle", timeout=None, pool=""),
    "backfill": Kind("ferryman.operations.backfill:backfill"),
    "verify": Kind("ferryman.operations.verify:verify", timeout=None),
    "bulk": Kind("ferryman.operations.bulk:bulk", timeout=None),
    "retention": Kind(
        "ferryman.operations.retention:retention",
        every=lambda settings: find("ferryman.operations.retention:every")(settings),
        priority=1,
    ),
    "alerts": Kind(
        "ferryman.operations.alerts:alerts",
        every=lambda settings: find("ferryman.operations.alerts:every")(settings),
        priority=1,
    ),
    "flow": Kind("ferryman.flows.engine:advance", timeout=None, turn=1, pool=""),
}


@dataclass(frozen=True)
class Started:
    """The job that `start` added or found."""

    id: int
    new: bool
    """False if the job is an unfinished one that already had the key."""


def start(
    kind: str,
    params: Mapping[str, object] | None = None,
    *,
    name: str = "",
    key: str | None = None,
    priority: int | None = None,
    link: Link = db,
) -> Started:
    """Add a job, unless one of this kind with the same key is under way.

    Args:
        kind: A name in `KINDS`.
        params: What the job's function is given.
        name: What listings show. By default it is the key, or else the kind.
        key: Tells jobs that must not be under way at the same time.
        priority: By default the kind's.
        link: The connection, whose open transaction the job becomes part of.
    """
    usual = KINDS[kind]
    priority = usual.priority if priority is None else priority
    return Started(*job_table.add(link, kind, name or key or kind, params or {}, key, usual.pool, priority))
