"""All that is Dramatiq. Run it with `dramatiq actors`."""

from .broker import broker
from .dispatchers import dispatch_incoming, dispatch_jobs, dispatch_outgoing
from .incoming import deserialize, load
from .jobs import jobs
from .outgoing import dedupe, publish, serialize
from .requests import backfill, emit, enqueue, requeue
from .ticks import clock, tick

__all__ = [
    "backfill",
    "broker",
    "clock",
    "dedupe",
    "deserialize",
    "dispatch_incoming",
    "dispatch_jobs",
    "dispatch_outgoing",
    "emit",
    "enqueue",
    "jobs",
    "load",
    "publish",
    "requeue",
    "serialize",
    "tick",
]
