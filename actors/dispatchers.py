"""The actors that the clock triggers. Each selects the lanes that have work, and fans them out to workers."""

from ferryman.config.loading import load_settings
from ferryman.jobs.dispatch import pools_wanted
from ferryman.jobs.schedules import Timetable
from ferryman.pipeline.dispatch import readers_wanted, workers_wanted
from ferryman.store.database import database

from .host import hint, stage_actor, until_next_tick


@stage_actor()
def dispatch_outgoing() -> None:
    with until_next_tick("dispatch"), database.borrowed():
        for stage in workers_wanted(load_settings(), "outgoing"):
            hint(stage)


@stage_actor()
def dispatch_incoming() -> None:
    with until_next_tick("dispatch"), database.borrowed():
        for stage in workers_wanted(load_settings(), "incoming"):
            hint(stage)
        for consumer in readers_wanted(load_settings()):
            hint("load", consumer)


@stage_actor()
def dispatch_jobs() -> None:
    with until_next_tick("dispatch"), database.borrowed():
        for pool in pools_wanted(load_settings(), _timetable):
            hint("jobs", pool)


_timetable = Timetable()
DISPATCHERS = [dispatch_outgoing, dispatch_incoming, dispatch_jobs]
