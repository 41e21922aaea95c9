"""The actor that starts job workers. A job may run for minutes, so each worker has a thread outside Dramatiq's."""

import logging
from dataclasses import replace

import dramatiq

from ferryman.config.loading import load_settings
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, suggestion
from ferryman.jobs.kinds import UPKEEP
from ferryman.jobs.pools import DEFAULT, VARIABLE, ServedPools
from ferryman.jobs.runner import Runner
from ferryman.jobs.threads import JobThreads
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import database
from ferryman.store.jobs import job_table
from ferryman.store.messages import controls
from ferryman.store.upkeep import schema

from .broker import broker
from .host import hint, host, lifecycle, stage_actor, until_next_tick

log = logging.getLogger("ferryman")

MOST_HOPS = 8

_threads = JobThreads()


@stage_actor()
def jobs(pool: str = "", hops: int = 0) -> None:
    """Start a worker for a job pool, unless it has enough or this process has no connection to spare.

    Args:
        pool: The pool's name.
        hops: How many processes have passed this hint on because they do not serve the pool. Perhaps none does.
    """
    if pool not in ServedPools.from_env():
        if hops < MOST_HOPS:
            hint("jobs", pool, hops + 1)
        return
    settings = load_settings()
    if lifecycle.stopping.is_set() or not _threads.try_acquire(pool, database.connection_limit or 5):
        return
    job_host = replace(host, thread_wanted=_threads.has_waiting_pool)
    worker = Worker(settings, job_host, "jobs", pool, max_job_workers(settings, pool))
    lifecycle.start_thread("ferryman-jobs-watch", lambda: _serve(worker))


def max_job_workers(settings: Settings, pool: str) -> int:
    """Return the most workers that the settings allow a job pool."""
    return settings.pools.get(pool) or settings.max_workers("jobs")


def workers_wanted(settings: Settings, demand: list[job_table.PoolDemand]) -> list[str]:
    """Return a pool's name for each job worker that it lacks."""
    return [
        pool
        for pool, queued, working, chosen in demand
        for _ in range(min(queued, (chosen or max_job_workers(settings, pool)) - working))
    ]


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


class ChosenPools(dramatiq.Middleware):
    """Has a process that is limited to some pools look for their jobs itself, because any process may get a hint."""

    def after_worker_boot(self, _: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        try:
            served = ServedPools.from_env()
        except FerrymanError as error:
            log.critical("%s", error)
            raise SystemExit(1) from None
        if served.names:
            which = f"{'every pool but' if served.excluded else 'only'} {', '.join(sorted(served.names))}"
            log.info("%s: this process runs the jobs of %s", VARIABLE, which)
            lifecycle.start_thread("ferryman-pools", lambda: self._look_for_jobs(served))

    def _look_for_jobs(self, served: ServedPools) -> None:
        """Warn of unknown pools, then start workers for the served ones on every interval."""
        settings = load_settings()
        with until_next_tick("jobs"), database.borrowed():
            known = {DEFAULT, UPKEEP, *controls.pools_in_use()}
            for name in sorted(served.names - known):
                log.warning('%s: no handler or flow is in a pool "%s"%s', VARIABLE, name, suggestion(name, known))
        while not lifecycle.stopping.wait(settings.interval):
            with until_next_tick("jobs"), database.borrowed():
                schema.require_current()
                for pool in workers_wanted(settings, job_table.demand()):
                    if pool in served:
                        jobs(pool)


broker.add_middleware(ChosenPools())
