"""The actors that the clock triggers. Each selects pending work from PostgreSQL and fans it out as hints.

A hint is a Dramatiq message that starts a worker, and names the lane, consumer or job pool that it is for. It carries
no data, so one that is lost only delays the work until the next tick.
"""

import logging
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, NamedTuple

from peewee import fn

from ferryman.config.loading import load_settings
from ferryman.config.settings import Settings
from ferryman.jobs.schedules import Timetable
from ferryman.pipeline.dedupe import STALLED_INTERVALS
from ferryman.store.connection.database import database
from ferryman.store.connection.link import db
from ferryman.store.jobs import job_table
from ferryman.store.messages import workers
from ferryman.store.messages.models import LaneState, StageState, WorkerSlot
from ferryman.store.messages.tables import BY_INDEX, STAGES
from ferryman.store.upkeep import schema

from .host import hint, stage_actor, until_next_tick
from .jobs import workers_wanted

log = logging.getLogger("ferryman")

_timetable = Timetable()


def _on_migrated_database(dispatcher: Callable[[], None]) -> Callable[[], None]:
    """Run a dispatcher on a connection, or leave it to the next tick if the database is away or not migrated."""

    @wraps(dispatcher)
    def run() -> None:
        is_outermost = database.is_closed()
        with until_next_tick("dispatch"), database.borrowed():
            if is_outermost:
                schema.require_current()
            dispatcher()

    return run


@stage_actor()
@_on_migrated_database
def dispatch() -> None:
    """Run the three dispatchers. The clock sends this one message, as three would double an idle deployment's cost."""
    for dispatcher in (dispatch_outgoing, dispatch_incoming, dispatch_jobs):
        try:
            dispatcher()
        except Exception:  # one dispatcher's fault must not stop the work of the others
            log.exception("%s failed, and will run again on the next tick", dispatcher.actor_name)


@stage_actor()
@_on_migrated_database
def dispatch_outgoing() -> None:
    """Send `serialize`, `publish` and `dedupe` a hint for each lane that has work for them."""
    for stage, lane in pending_lanes(load_settings(), "outgoing"):
        hint(stage, lane)


@stage_actor()
@_on_migrated_database
def dispatch_incoming() -> None:
    """Send `deserialize` and `dedupe` a hint for each lane that has work, and `load` one for each missing reader."""
    for stage, lane in pending_lanes(load_settings(), "incoming"):
        hint(stage, lane)
    for consumer in readers_wanted(load_settings()):
        hint("load", consumer)


@stage_actor()
@_on_migrated_database
def dispatch_jobs() -> None:
    """Start the scheduled jobs that are due, and send `jobs` a hint for each worker that a pool lacks."""
    for pool in pools_wanted(load_settings(), _timetable):
        hint("jobs", pool)


class PendingLane(NamedTuple):
    """A lane that has work, and the stage whose actor should do it."""

    stage: str
    lane: int


def pending_lanes(settings: Settings, direction: str) -> list[PendingLane]:
    """Select the lanes that have work and no worker, the longest unserved first, up to each stage's maximum.

    Args:
        settings: The deployment's settings. A lane of a producer or consumer that they lack is left out.
        direction: `outgoing` or `incoming`.
    """
    stages = [stage for stage in STAGES.values() if stage.direction == direction]
    names = [stage.name for stage in stages]
    stalled_after = timedelta(seconds=STALLED_INTERVALS * settings.interval)
    if not workers.tick(names, stalled_after):
        return []

    free_slots = _free_slots(settings, [*names, "dedupe"])
    free_lanes: Any = (
        LaneState.select(LaneState.id)
        .where(LaneState.name.in_(list(settings.endpoints[stages[0].kind])), LaneState.free)
        .order_by(LaneState.served_at, LaneState.id)
    )
    with_work = free_lanes.where(LaneState.open, LaneState.has_work, LaneState.reserved_for.is_null())
    stalled = free_lanes.where(LaneState.latest, LaneState.unfolded_since <= fn.now() - stalled_after)
    wanted = {name: with_work.where(LaneState.stage == name) for name in names}
    wanted["dedupe"] = stalled.where(LaneState.stage.in_(names))
    with db.atomic():
        db.run(BY_INDEX)
        # A stage's running workers reach the other lanes in turn.
        return [
            PendingLane(stage, lane)
            for stage, lanes in wanted.items()
            if free_slots[stage] > 0
            for (lane,) in lanes.limit(free_slots[stage]).tuples()
        ]


def readers_wanted(settings: Settings) -> list[str]:
    """Select the consumers that have no reader, or whose readers are all falling behind and may have another."""
    readers = list(_live_workers().where(WorkerSlot.stage == "load")) if settings.consumers else []
    wanted = []
    for consumer in settings.consumers:
        its = [reader for reader in readers if reader.pool == consumer.name]
        lacks_first = all(reader.slot > 0 for reader in its)
        if lacks_first or (all(reader.behind for reader in its) and len(its) < _maximums(settings, ["load"])["load"]):
            wanted.append(consumer.name)
    return wanted


def pools_wanted(settings: Settings, timetable: Timetable) -> list[str]:
    """Start the jobs that `timetable` has due, and return a pool's name for each job worker to start."""
    timetable.start_due(settings)
    return workers_wanted(settings, job_table.dispatch())


def _free_slots(settings: Settings, stages: list[str]) -> dict[str, int]:
    """Return how many more workers each of these stages may have."""
    working = Counter(slot.stage for slot in _live_workers())
    return {stage: maximum - working[stage] for stage, maximum in _maximums(settings, stages).items()}


def _live_workers() -> Any:
    return WorkerSlot.select().where(WorkerSlot.expires_at > fn.now())


def _maximums(settings: Settings, stages: list[str]) -> dict[str, int]:
    """Return the most workers that each stage may have: an operator's choice, or else the setting."""
    chosen = {stage.name: stage.max_workers for stage in StageState.select(StageState.name, StageState.max_workers)}
    return {stage: chosen.get(stage) or settings.max_workers(stage) for stage in stages}
