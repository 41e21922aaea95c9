"""Running one job in a command's own process, whether or not any worker is running."""

import threading
from collections.abc import Callable
from contextlib import suppress

from ferryman.config.settings import Settings
from ferryman.jobs.runner import Runner
from ferryman.operations.jobs import JobState, find_job
from ferryman.runtime.worker import Host, Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.jobs import job_table

POLL_SECONDS = 0.1


def run_here(settings: Settings, job: int, on_progress: Callable[[JobState], None] = lambda state: None) -> JobState:
    """Work on the job until it is done, failed or discarded, and watch it while a worker has it.

    `on_progress` is called in the calling thread. After Ctrl-C the job stays queued, for a worker or a later call.
    """
    host = Host(linger=0)
    turn_over = threading.Event()
    thread = threading.Thread(target=_work, args=[settings, host, job, turn_over], name="ferryman-job", daemon=True)
    thread.start()
    try:
        while True:
            turn_over.clear()
            with database.borrowed():
                state = find_job(job)
            on_progress(state)
            if state.status in ("done", "failed", "discarded"):
                return state
            turn_over.wait(POLL_SECONDS)
    finally:
        host.stopping.set()
        thread.join()


def _work(settings: Settings, host: Host, job: int, turn_over: threading.Event) -> None:
    """Take turns of one job under a lease of this process's own, until the host is stopped."""
    while not host.stopping.is_set():
        worker, runner = Worker(settings, host, "jobs", f"job {job}", 1), Runner(only=job)
        with suppress(*DATABASE_ERRORS):
            with database.borrowed():
                job_table.reap()
            if worker.enlist():
                worker.run(lambda: worker.drain(runner))  # noqa: B023
                runner.release(worker)
        turn_over.set()
        host.stopping.wait(2 * POLL_SECONDS)
