"""The rows by which an operator steers the stages: pauses, and maximums of workers.

The SQL function `ferryman.pause_targets` alone decides which pauses apply to a producer, a consumer or a pool.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from peewee import Value, fn

from ferryman.store.connection.link import db
from ferryman.store.messages.models import EndpointRow, PauseRow, StageState, tuples_of

_COLUMNS = (PauseRow.stage, PauseRow.target, PauseRow.paused_at, PauseRow.paused_by, PauseRow.reason)
_pause_targets = getattr(fn, "ferryman.pause_targets")


@dataclass(frozen=True)
class Pause:
    """One stage that is paused for one target."""

    stage: str
    target: str
    """`*`, `broker:NAME`, `producer:NAME`, `consumer:NAME` or, for jobs, `pool:NAME`."""
    paused_at: datetime
    paused_by: str
    reason: str | None

    @property
    def subject(self) -> str:
        """Its target in words, such as `producer "cards"`."""
        return subject_of(self.target)

    @property
    def stamp(self) -> str:
        """A text that identifies this pause. A later pause of the same stage and endpoint has another."""
        return f"{self.stage} {self.paused_at.timestamp():.6f} {self.target}"


def subject_of(target: str) -> str:
    """Return a pause's target in words."""
    kind, _, name = target.partition(":")
    return f'{kind} "{name}"' if name else "the default pool" if kind == "pool" else "everything"


def pauses() -> list[Pause]:
    """Return every pause, oldest first."""
    query = PauseRow.select(*_COLUMNS).order_by(PauseRow.paused_at, PauseRow.target, PauseRow.stage)
    return [Pause(*row) for row in tuples_of(query)]


def pauses_by_endpoint() -> dict[tuple[str, str], list[Pause]]:
    """Return the pauses whose target covers each producer and consumer, by its kind and name."""
    it = EndpointRow
    covers = PauseRow.target == fn.ANY(_pause_targets(it.kind, it.name, it.broker))
    found: dict[tuple[str, str], list[Pause]] = {}
    for kind, name, *row in tuples_of(it.select(it.kind, it.name, *_COLUMNS).join(PauseRow, on=covers)):
        found.setdefault((kind, name), []).append(Pause(*row))
    return found


def pauses_of_pool(pool: str) -> list[Pause]:
    """Return the pauses that keep a pool's jobs from running."""
    covers = PauseRow.target == fn.ANY(_pause_targets("pool", pool, None))
    query = PauseRow.select(*_COLUMNS).where(PauseRow.stage == "jobs", covers).order_by(PauseRow.paused_at)
    return [Pause(*row) for row in tuples_of(query)]


def producers_under(target: str) -> set[str]:
    """Return the names of the producers that a pause of this target would apply to."""
    it = EndpointRow
    covers = Value(target) == fn.ANY(_pause_targets(it.kind, it.name, it.broker))
    return set(it.select(it.name).where(it.kind == "producer", covers).scalars())


def pools_in_use() -> list[str]:
    """Return the pools of the migrated handlers and flows, and of the unfinished jobs."""
    return [pool for (pool,) in db.rows("select pool from ferryman.reaction union select pool from ferryman.job")]


def pause(stages: Sequence[str], target: str, by: str, reason: str | None) -> list[Pause]:
    """Pause the stages for a target, and return the pauses that are new."""
    rows = [{"stage": stage, "target": target, "paused_by": by, "reason": reason} for stage in stages]
    query = PauseRow.insert_many(rows).on_conflict_ignore().returning(*_COLUMNS)
    return [Pause(*row) for row in query.tuples().execute()]


def lift(it: Pause) -> bool:
    """Delete this very pause, and return whether it was still there."""
    same = (PauseRow.stage == it.stage, PauseRow.target == it.target, PauseRow.paused_at == it.paused_at)
    return bool(PauseRow.delete().where(*same).execute())


def set_max_workers(stage: str, maximum: int | None) -> None:
    """Store an operator's maximum of workers for a stage. None goes back to the settings'."""
    query = StageState.insert(name=stage, max_workers=maximum)
    query.on_conflict(conflict_target=[StageState.name], preserve=[StageState.max_workers]).execute()
