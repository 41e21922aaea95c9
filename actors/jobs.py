"""The jobs stage. A job may run for minutes, so its worker has a thread of its own and takes none of Dramatiq's."""

import threading
from dataclasses import replace

from ferryman.config.loading import load_settings
from ferryman.jobs.dispatch import max_workers
from ferryman.jobs.runner import Runner
from ferryman.jobs.seats import Seats
from ferryman.pipeline.worker import Worker
from ferryman.store.database import database

from .host import hint, host, lifecycle, stage_actor, until_next_tick

_seats = Seats()


@stage_actor()
def jobs(pool: str = "") -> None:
    """Start a worker for the pool, unless it has enough or this process has no connection to spare."""
    settings = load_settings()
    if lifecycle.stopping.is_set() or not _seats.take(pool, database._max_connections or 5):
        return
    seated = replace(host, thread_wanted=_seats.wanted)
    worker = Worker(settings, seated, "jobs", pool, max_workers(settings, pool))
    thread = threading.Thread(target=_serve, args=[worker], name="ferryman-jobs-watch", daemon=True)
    thread.start()
    lifecycle.readers[:] = [*(other for other in lifecycle.readers if other.is_alive()), thread]


def _serve(worker: Worker) -> None:
    runner = Runner()
    try:
        with until_next_tick("jobs"):
            if worker.enlist():
                worker.run(lambda: worker.drain(runner))
                runner.release(worker)
    finally:
        waiting = _seats.leave(worker.pool)
    if waiting is not None:
        hint("jobs", waiting)
