"""What the clock does on each tick, and how its process runs."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import redis

from ferryman import logs
from ferryman.config.loading import load_settings
from ferryman.errors import FerrymanError, describe

from .broker import broker
from .dispatchers import dispatch

log = logging.getLogger("ferryman")


def tick() -> None:
    """Trigger the dispatchers, unless the last ticks are still waiting for a worker."""
    try:
        broker.connect().set(f"{broker.namespace}:clock", datetime.now(UTC).isoformat())
        if broker.has_room():
            dispatch.send()
    except redis.RedisError as error:
        log.warning("the clock waits for Redis: %s", describe(error), extra=logs.RECURRING)


@contextmanager
def clock() -> Iterator[float]:
    """Set up the clock's process, and give the seconds between ticks."""
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        logs.set_up(load_settings().log_format, load_settings().log_level)
        broker.connect()
        log.info("the clock ticks every %g s", load_settings().interval)
        yield load_settings().interval
    except FerrymanError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
