"""What a dispatcher does on each tick: find the stages that have work, and say how many workers each should get."""

from collections import Counter
from datetime import timedelta
from typing import Any

from peewee import fn

from ferryman.config.settings import Settings
from ferryman.pipeline.dedupe import STANDING_INTERVALS
from ferryman.store import schema, workers
from ferryman.store.link import own
from ferryman.store.models import LaneState, StageState, WorkerSlot
from ferryman.store.tables import BY_INDEX, STAGES


def workers_wanted(settings: Settings, direction: str) -> list[str]:
    """The stage's name for each worker to start: one for each free lane with work, up to the stage's maximum."""
    stages = [stage for stage in STAGES.values() if stage.direction == direction]
    names = [stage.name for stage in stages]
    schema.require_current()
    too_long = timedelta(seconds=STANDING_INTERVALS * settings.interval)
    if not workers.tick(names, too_long):
        return []
    lanes: Any = LaneState.select(LaneState.stage, fn.count(LaneState.id)).group_by(LaneState.stage)
    lanes = lanes.where(LaneState.stage.in_(names), LaneState.name.in_(list(settings.endpoints[stages[0].kind])))
    standing = LaneState.unfolded_since <= fn.now() - too_long
    with own.atomic():
        own.run(BY_INDEX)
        work: dict[str, int] = dict(lanes.where(LaneState.free, LaneState.open, LaneState.has_work).tuples())
        work["dedupe"] = len(lanes.where(LaneState.free, LaneState.latest, standing).tuples())
    if not any(work.values()):
        return []
    working = Counter(slot.stage for slot in _live())
    return [
        stage for stage, count in work.items() for _ in range(min(count, _maximum(settings, stage) - working[stage]))
    ]


def readers_wanted(settings: Settings) -> list[str]:
    """The consumers that have no reader, or only readers that are falling behind and room for another."""
    readers = list(_live().where(WorkerSlot.stage == "load")) if settings.consumers else []
    wanted = []
    for consumer in settings.consumers:
        its = [reader for reader in readers if reader.pool == consumer.name]
        lacks_first = all(reader.slot > 0 for reader in its)
        if lacks_first or (all(reader.behind for reader in its) and len(its) < _maximum(settings, "load")):
            wanted.append(consumer.name)
    return wanted


def _live() -> Any:
    return WorkerSlot.select().where(WorkerSlot.expires_at > fn.now())


def _maximum(settings: Settings, stage: str) -> int:
    chosen: int | None = StageState.select(StageState.max_workers).where(StageState.name == stage).scalar()
    return chosen or settings.max_workers(stage)
