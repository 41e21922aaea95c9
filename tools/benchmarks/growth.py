"""Whether the rate and the memory hold as things grow. Each case changes one thing in the drain of ready bodies."""

from functools import partial

from .bench import Bench
from .case import Case, Invalid, Sample, Target
from .contenders import deployment
from .draining import BACKLOG, WORKER_MEMORY, drain
from .history import site_with_history
from .rows import BODY

LARGE_BODIES = 500
DELAYED = 1_000_000
DELAYED_AT_ONCE = 5000

_HOLDS = Target("ferryman", at_least=0.9, of="ready/ferryman")
# Random text, so that PostgreSQL cannot compress a megabyte to nothing. The subquery runs once a statement.
_LARGE_BODY = """'{"id":' || n || ',"version":0,"note":"'
    || (select string_agg(md5(random()::text), '') from generate_series(1, 31250)) || '"}'"""
_DELAY = f"""select count(*) from generate_series(1, %s, %s) first, lateral ferryman.register('orders', (
    select json_agg(json_build_object('key', n, 'delay', 86400, 'body', encode(convert_to({BODY}, 'UTF8'), 'base64')))
    from generate_series(first, least(first + %s - 1, %s)) n))"""


def _on_history(bench: Bench, topic: str) -> deployment.Deployment:
    return deployment.Deployment(bench, site_with_history(bench, topic), deployment.enqueue_many_sql())


def _beside_delayed(bench: Bench, topic: str) -> deployment.Deployment:
    """Return a deployment whose producer has messages that fall due tomorrow, under the keys of the live ones."""
    relay = deployment.ready(bench, topic)
    relay.cursor.execute(_DELAY, [bench.size(DELAYED), DELAYED_AT_ONCE, DELAYED_AT_ONCE, bench.size(DELAYED)])
    if relay.value("select count(*) from ferryman.parked where status = 'delayed'") != bench.size(DELAYED):
        raise Invalid("the delayed messages were not all registered")
    relay.cursor.execute("vacuum analyze ferryman.parked")
    return relay


def _large_bodies(bench: Bench) -> Sample:
    return drain(partial(deployment.ready, body=_LARGE_BODY), bench, LARGE_BODIES, first_rows=4)


def _many_producers(name: str, producers: int, at_least: float) -> Case:
    return Case(
        name,
        f"Drain 500,000 ready bodies of {producers:,} producers",
        "messages/s",
        {
            "ferryman": partial(drain, partial(deployment.many, producers=producers)),
            "one producer": partial(drain, partial(deployment.many, producers=1)),
        },
        [Target("ferryman", at_least=at_least, of="one producer"), Target("ferryman", of="ready/ferryman")],
        note="They share one topic. Each message is queued as a row, for the one producer too, but not in `ready`.",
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
        "delayed",
        f"Drain 500,000 ready bodies beside {DELAYED:,} delayed ones",
        "messages/s",
        {"ferryman": partial(drain, _beside_delayed)},
        [_HOLDS],
    ),
    Case(
        "backlog",
        "Drain 5,000,000 ready bodies",
        "messages/s",
        {
            "ferryman": partial(drain, deployment.ready, backlog=10 * BACKLOG),
            "a tenth": partial(drain, deployment.ready),
        },
        [Target("ferryman", at_least=0.9, of="a tenth"), Target("ferryman", of="ready/ferryman"), WORKER_MEMORY],
        rounds=1,
    ),
]
