"""The actor that starts job workers. A job may run for minutes, so each worker has a thread outside Dramatiq's."""

from dataclasses import replace

from ferryman.config.loading import load_settings
from ferryman.config.settings import Settings
from ferryman.jobs.runner import Runner
from ferryman.jobs.threads import JobThreads
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import database

from .host import hint, host, lifecycle, stage_actor, until_next_tick

_threads = JobThreads()


@stage_actor()
def jobs(pool: str = "") -> None:
    """Start a worker for the pool, unless it has enough or this process has no connection to spare."""
    settings = load_settings()
    if lifecycle.stopping.is_set() or not _threads.try_acquire(pool, database.connection_limit or 5):
        return
    job_host = replace(host, thread_wanted=_threads.has_waiting_pool)
    worker = Worker(settings, job_host, "jobs", pool, max_job_workers(settings, pool))
    lifecycle.start_thread("ferryman-jobs-watch", lambda: _serve(worker))


def max_job_workers(settings: Settings, pool: str) -> int:
    """Return the most workers that the settings allow a job pool."""
    return settings.pools.get(pool) or settings.max_workers("jobs")


def _serve(worker: Worker) -> None:
    """Run the pool's jobs until there are none, then offer the thread to a pool that waits for one."""
    runner = Runner()
    try:
        with until_next_tick("jobs"):
            if worker.enlist():
                worker.run(lambda: worker.drain(runner))
                runner.release(worker)
    finally:
        waiting = _threads.release(worker.pool)
    if waiting is not None:
        hint("jobs", waiting)
