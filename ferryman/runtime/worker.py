"""Running a stage's work under a lease on one of the stage's worker slots.

The work runs in a thread of its own, and the calling thread watches over it. So the lease is renewed however slow the
work is, and code that never returns can be left behind without taking a Dramatiq thread with it.
"""

import ctypes
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, describe
from ferryman.runtime.turns import Turns
from ferryman.store.connection.database import DATABASE_ERRORS, database, lease_database
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import Link, lease_db
from ferryman.store.connection.orm import close_thread_connections
from ferryman.store.messages import workers

log = logging.getLogger("ferryman")

RENEW_SECONDS = 1.5
LINGER_SECONDS = 2.0
SPARE_PAUSE_SECONDS = 0.1
INTERRUPT_GRACE_SECONDS = 2.0
SHUTDOWN_GRACE_SECONDS = 4.0


class Overrun(BaseException):
    """Raised inside users' code that has used up its time. `except Exception` does not catch it."""


@dataclass(frozen=True)
class Host:
    """What a worker needs of the process that runs it."""

    stopping: threading.Event = field(default_factory=threading.Event)
    thread_wanted: Callable[[], bool] = lambda: False
    """Whether other work waits for the calling thread."""
    hand_on: Callable[[str], None] = lambda stage: None
    """Tells a stage that it has work."""
    linger: float = LINGER_SECONDS


@dataclass
class _Call:
    deadline: float
    connection: Any
    on_abandon: Callable[[Link], None]
    interrupted: bool = False


class Worker:
    """Holds one of a stage's slots, renews its lease, and enforces time limits while the work runs.

    Args:
        settings: The deployment's settings.
        host: The process that it runs in.
        stage: The stage's name.
        pool: The group of the stage's workers that it counts in, such as one consumer's readers.
        maximum: How many workers that group may have. By default the settings' maximum for the stage.
    """

    def __init__(self, settings: Settings, host: Host, stage: str, pool: str = "", maximum: int | None = None) -> None:
        self.settings = settings
        self.host = host
        self.stage = stage
        self.pool = pool
        self.token = uuid.uuid4().hex
        self.slot = 0
        self.behind = False
        self.prefetched: Callable[[], int] = lambda: 0
        """Counts the messages that its reader holds and that the broker leaves out of its lag."""
        self.error: str | None = None
        self.unfinished = False
        """Whether it stopped while there may have been more to do."""
        self.keeps_up = False
        """Whether its last step left no backlog behind."""
        self.turns = Turns(self.token)
        self._second: Worker | None = None
        self._maximum = maximum or settings.max_workers(stage)
        self._held_until = 0.0
        self._dismissed = False
        self._call: _Call | None = None
        self._lock = threading.Lock()

    def enlist(self, lowest: int = 0) -> bool:
        """Take a slot, from `lowest` on, and return True. Return False if the stage has its maximum of workers."""
        asked = time.monotonic()
        process = f"{socket.gethostname()}:{os.getpid()}"
        with lease_database.borrowed():
            slot = workers.enlist(lease_db, self.stage, self.pool, self._maximum, self.token, process, lowest)
        if slot is not None:
            self.slot = slot
            self.turns.reserves = slot == 0
            self._extend(asked)
        return slot is not None

    def second_slot(self, stage: str) -> "Worker | None":
        """Return a worker of another stage that runs in this one's thread, or None if that stage has no slot to spare.

        It never takes the stage's first slot, whose worker is the one that looks out for new work.
        """
        if self._second and self._second.should_leave():
            self.give_up_second_slot()
        if self._second is None and (second := Worker(self.settings, self.host, stage)).enlist(lowest=1):
            second.turns.reserves = True
            self._second = second
        return self._second

    def give_up_second_slot(self) -> None:
        """Free the slot that `second_slot` took, if there is one."""
        second, self._second = self._second, None
        if second:
            second._held_until = 0.0
            with suppress(*DATABASE_ERRORS), lease_database.borrowed():
                workers.retire(lease_db, second.token, abandoned=False)

    def holds_lease(self) -> bool:
        """Return whether the lease still holds.

        This goes by the process's own clock, which keeps running while the process is frozen. By that clock the lease
        always ends before it does in the database.
        """
        return time.monotonic() < self._held_until

    def may_go_on(self) -> bool:
        """Return whether the worker may continue its present step: it holds its lease, and is not shutting down."""
        return self.holds_lease() and not self.host.stopping.is_set()

    def should_leave(self) -> bool:
        """Return whether the worker must stop before it begins another step."""
        return self._dismissed or not self.may_go_on()

    def dismiss(self) -> None:
        """Have the worker leave after its present step."""
        self._dismissed = True

    def drain(self, step: Callable[["Worker"], bool]) -> None:
        """Repeat a step, which returns whether it found work, until it has found none for a while."""
        idle_since, worked = time.monotonic(), False
        while True:
            with database.borrowed(busy=worked):
                worked = step(self)
            if worked:
                idle_since = time.monotonic()
            idle = time.monotonic() - idle_since
            if self.should_leave() or self.host.thread_wanted():
                self.unfinished = worked
                return
            if not worked:
                # Only the first worker polls for long. One is enough to notice new work.
                if idle >= (self.host.linger if self.slot == 0 else self.host.linger / 20):
                    return
                self.host.stopping.wait(min(0.005 + idle / 5, 0.05))
            elif self.keeps_up and self.slot > 0:
                # With no backlog, more workers would only split the same messages into more and smaller batches.
                self.host.stopping.wait(SPARE_PAUSE_SECONDS)

    def run(self, work: Callable[[], None]) -> None:
        """Do the work under the lease, then free the slot."""
        thread = threading.Thread(target=self._attempt, args=[work], name=f"ferryman-{self.stage}", daemon=True)
        thread.start()
        abandoned = self._watch(thread)
        self._held_until = 0.0
        self.give_up_second_slot()
        call = self._call if abandoned else None
        # If the database is away the lease runs out by itself.
        with suppress(*DATABASE_ERRORS), lease_database.borrowed():
            if call and call.interrupted:
                call.on_abandon(lease_db)
                self.unfinished = True
            workers.retire(lease_db, self.token, abandoned=abandoned)
        if call:
            database.write_off(call.connection)

    @contextmanager
    def limited(self, seconds: float, connection: Any, on_abandon: Callable[[Link], None]) -> Iterator[None]:
        """Raise `Overrun` in the block, and cancel its query, once its time is up.

        Neither can interrupt a C call. In that case `on_abandon` records the time-out, and the worker ends and leaves
        the thread behind.
        """
        call = self._call = _Call(time.monotonic() + seconds, connection, on_abandon)
        try:
            yield
        except Exception as error:
            if call.interrupted:
                raise Overrun from error
            raise
        finally:
            with self._lock:
                self._call = None
                if call.interrupted:
                    _raise_in(threading.get_ident(), None)
        if call.interrupted:
            raise Overrun

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (FerrymanError, *DATABASE_ERRORS) as error:
            log.warning("%s stopped, and will start again: %s", self.stage, describe(error))
        except Exception:
            log.exception("%s stopped, and will start again", self.stage)
        finally:
            close_thread_connections()

    def _watch(self, thread: threading.Thread) -> bool:
        """Renew the lease and enforce time limits until the thread ends. Return True if it is abandoned instead."""
        renewed = time.monotonic()
        give_up = float("inf")
        while True:
            thread.join(0.25)
            if not thread.is_alive():
                return False
            now = time.monotonic()
            if self.host.stopping.is_set():
                give_up = min(give_up, now + SHUTDOWN_GRACE_SECONDS)
            elif now - renewed >= RENEW_SECONDS and self.holds_lease():
                renewed = now
                self._renew()
                if second := self._second:
                    second._renew()
            if now > give_up or self._enforce_limit(thread, now):
                return True

    def _enforce_limit(self, thread: threading.Thread, now: float) -> bool:
        """Interrupt a call that has run out of time. Return True if it has ignored the interruption."""
        with self._lock:
            call = self._call
            if call is None or now < call.deadline:
                return False
            if call.interrupted:
                return True
            call.interrupted = True
            call.deadline = now + INTERRUPT_GRACE_SECONDS
            _raise_in(thread.ident or 0, Overrun)
            with suppress(Exception):  # whichever driver's; a connection that is gone has no query to cancel
                call.connection.cancel()
            return False

    def _renew(self) -> None:
        """Renew the lease and report the worker's state. The worker is dismissed if the stage now has too many."""
        asked = time.monotonic()
        with suppress(*DATABASE_ERRORS), lease_database.borrowed():
            error = self.error and for_database(self.error, lease_db)
            within = workers.renew(lease_db, self.token, self._maximum, self.behind, error, self.prefetched())
            if within is None or not self.holds_lease():
                self._held_until = 0.0
                return
            self._extend(asked)
            self._dismissed |= not within

    def _extend(self, asked: float) -> None:
        self._held_until = asked + workers.LEASE_SECONDS - 1


def _raise_in(thread: int, error: type[BaseException] | None) -> None:
    """Raise an exception in another thread. With None, withdraw one that has not been raised yet."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error) if error else None)
