"""Whether the rate and the memory hold as things grow. Each case changes one thing in the drain of ready bodies."""

from functools import partial

from .bench import Bench
from .case import Case, Sample, Target
from .contenders import deployment
from .draining import BACKLOG, WORKER_MEMORY, drain
from .history import site_with_history

LARGE_BODIES = 500

_HOLDS = Target("ferryman", at_least=0.9, of="ready/ferryman")
# Random text, so that PostgreSQL cannot compress a megabyte to nothing. The subquery runs once a statement.
_LARGE_BODY = """'{"id":' || n || ',"version":0,"note":"'
    || (select string_agg(md5(random()::text), '') from generate_series(1, 31250)) || '"}'"""


def _on_history(bench: Bench, topic: str) -> deployment.Deployment:
    return deployment.Deployment(bench, site_with_history(bench, topic), deployment.enqueue_sql())


def _large_bodies(bench: Bench) -> Sample:
    return drain(partial(deployment.ready, body=_LARGE_BODY), bench, LARGE_BODIES, first_rows=4)


def _many_producers(name: str, producers: int, at_least: float) -> Case:
    return Case(
        name,
        f"Drain 500,000 ready bodies of {producers:,} producers",
        "messages/s",
        {"ferryman": partial(drain, partial(deployment.many, producers=producers))},
        [Target("ferryman", at_least=at_least, of="ready/ferryman")],
        note="They share one topic.",
    )


CASES = [
    Case(
        "large-bodies",
        f"Drain {LARGE_BODIES} bodies of 1 MB",
        "messages/s",
        {"ferryman": _large_bodies},
        [WORKER_MEMORY],
    ),
    _many_producers("producers", 200, at_least=0.85),
    _many_producers("producers-1000", 1000, at_least=0.7),
    Case(
        "history",
        "Drain 500,000 ready bodies into 10,000,000 messages of history",
        "messages/s",
        {"ferryman": partial(drain, _on_history)},
        [_HOLDS],
    ),
    Case(
        "backlog",
        "Drain 5,000,000 ready bodies",
        "messages/s",
        {"ferryman": partial(drain, deployment.ready, backlog=10 * BACKLOG)},
        [_HOLDS, WORKER_MEMORY],
        rounds=1,
    ),
]
