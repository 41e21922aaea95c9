"""Runs Ferryman's workers inside a Dramatiq process: declaring actors, sending hints, sharing threads and stopping."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, ParamSpec

import dramatiq
import redis
from dramatiq.cli import LOGFORMAT

from ferryman import logs
from ferryman.config.loading import load_settings
from ferryman.errors import FerrymanError, describe
from ferryman.pipeline.outgoing.sending import close_senders
from ferryman.runtime.worker import SHUTDOWN_GRACE_SECONDS, Host, Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.upkeep import schema

from . import memory, watchdog
from .broker import QUEUE, broker

log = logging.getLogger("ferryman")

Arguments = ParamSpec("Arguments")

HINT_SECONDS = 0.2
# A stage's actor ends when its work does. Users' code inside it has limits of its own.
STAGE_OPTIONS: dict[str, Any] = {"broker": broker, "queue_name": QUEUE, "time_limit": float("inf"), "max_retries": 0}


def stage_actor(**options: Any) -> Callable[[Callable[Arguments, None]], dramatiq.Actor[Arguments, None]]:
    """Declare an actor on Ferryman's broker and queue. `options` are Dramatiq's, and override `STAGE_OPTIONS`."""
    return lambda function: dramatiq.actor(function, **{**STAGE_OPTIONS, **options})


class Lifecycle(dramatiq.Middleware):
    """Sets a worker process up when it starts, and lets its workers finish their batches when it stops."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._threads_lock = threading.Lock()
        self._worker: dramatiq.Worker | None = None

    def start_thread(self, name: str, target: Callable[[], None]) -> None:
        """Run `target` in a thread outside Dramatiq's, which the process waits for when it stops."""
        thread = threading.Thread(target=target, name=name, daemon=True)
        thread.start()
        with self._threads_lock:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def thread_wanted(self) -> bool:
        """Return whether a Dramatiq message waits for a thread, which happens only while every thread is busy."""
        return self._worker is not None and self._worker.work_queue.qsize() > 0

    def before_worker_boot(self, _: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self._worker = worker
        self.stopping.clear()
        try:
            logs.set_up(load_settings().log_format, load_settings().log_level, LOGFORMAT)
            broker.connect()
            with suppress(*DATABASE_ERRORS), database.borrowed():
                schema.versions()
        except FerrymanError as error:
            log.critical("%s", error)
            raise SystemExit(1) from None
        if threading.current_thread() is threading.main_thread():
            self._stop_once()
            memory.tune()
            watchdog.start()

    def before_worker_shutdown(self, _: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.stopping.set()

    def after_worker_shutdown(self, _: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        deadline = time.monotonic() + SHUTDOWN_GRACE_SECONDS - 1
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        close_senders()

    def _stop_once(self) -> None:
        """Ignore every SIGTERM after the first.

        One that is sent to a process group reaches a child twice, and Dramatiq takes the second as an order to abort.
        """
        stop = signal.getsignal(signal.SIGTERM)

        def once(number: int, frame: FrameType | None) -> None:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self.stopping.set()
            if callable(stop):
                stop(number, frame)

        if callable(stop):
            signal.signal(signal.SIGTERM, once)


lifecycle = Lifecycle()
broker.add_middleware(lifecycle)
_hinted: dict[str, float] = {}


def hint(stage: str, *arguments: str | int) -> None:
    """Send a message to the actor named `stage`, to start a worker. If it is lost, the next tick sends another."""
    with suppress(redis.RedisError):
        if broker.has_room():
            broker.get_actor(stage).send(*arguments)


def _hand_on(stage: str) -> None:
    """Tell the next stage that it has work, at most once in `HINT_SECONDS`, so that it need not wait for a tick."""
    if time.monotonic() - _hinted.get(stage, 0) > HINT_SECONDS:
        _hinted[stage] = time.monotonic()
        hint(stage)


host = Host(lifecycle.stopping, lifecycle.thread_wanted, _hand_on)


@contextmanager
def until_next_tick(what: str) -> Iterator[None]:
    """Log a warning if the block finds the database away or not yet migrated. The next tick tries again."""
    try:
        yield
    except schema.UnknownSchema as error:
        log.critical("%s", error)
        os.kill(os.getpid(), signal.SIGTERM)
    except (FerrymanError, *DATABASE_ERRORS) as error:
        log.warning("%s waits: %s", what, describe(error).splitlines()[0], extra=logs.RECURRING)


def work(stage: str, step: Callable[[Worker], bool], lane: int | None = None) -> None:
    """Run a worker of a stage until it is idle or its thread is wanted. Do nothing if the stage is at its maximum.

    Args:
        stage: The stage's name.
        step: Works on one batch, and returns whether it found any.
        lane: The lane that the hint named, which the worker tries first.
    """
    worker = Worker(load_settings(), host, stage)
    worker.turns.first_lane = lane
    with until_next_tick(stage):
        if not lifecycle.stopping.is_set() and worker.enlist():
            worker.run(lambda: worker.drain(step))
    if worker.unfinished:
        hint(stage)
