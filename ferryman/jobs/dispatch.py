"""What the jobs' dispatcher does on each tick."""

from ferryman.config.settings import Settings
from ferryman.jobs.schedules import Timetable
from ferryman.store import jobs


def max_workers(settings: Settings, pool: str) -> int:
    return settings.pools.get(pool) or settings.max_workers("jobs")


def pools_wanted(settings: Settings, timetable: Timetable) -> list[str]:
    """Start what is due, and name the pool of each worker to start."""
    timetable.start_due(settings)
    return [
        pool
        for pool, queued, working, chosen in jobs.dispatch()
        for _ in range(min(queued, (chosen or max_workers(settings, pool)) - working))
    ]
