"""Ferryman's Dramatiq layer. Run it with `dramatiq actors`.

On each tick the clock (`scheduler.py`, `ticks.py`) triggers the dispatchers. They select pending work with peewee
(`dispatchers.py`) and fan it out, one hint for each lane, to the stages' actors (`outgoing.py`, `incoming.py`,
`jobs.py`). Application code sends to the actors in `requests.py`.
"""

import sys
from importlib import import_module

if __name__ == "actors":
    # A checkout has this folder under two names. Both must give the same modules, or there would be two brokers.
    import_module("ferryman.actors")
    for _name in [name for name in list(sys.modules) if f"{name}.".startswith("ferryman.actors.")]:
        sys.modules[_name.removeprefix("ferryman.")] = sys.modules[_name]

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
