"""Finding one message among 10,000,000, as `ferryman show ID` and `ferryman messages --key KEY` do."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import ferryman
from ferryman.config.loading import adopt
from ferryman.operations import messages
from ferryman.transports.memory import Memory

from .bench import Bench, session
from .case import Case, Invalid, Sample, Target
from .history import PRODUCER, ROWS, database_with_history

BATCH_SIZES = (4000, 2000, 50, 1)
PLACES = (0.1, 0.3, 0.5, 0.7, 0.9)
"""How far into the history the wanted messages lie."""
THROUGH_THE_VIEW = "by id through the view ms"

Search = Callable[[int], list[int]]
"""Takes a message's id, which is also its key, and returns the ids that were found."""


def _by_id(number: int) -> list[int]:
    try:
        return [messages.show(number).summary.id]
    except messages.NoSuchMessage:
        return []


def _by_key(number: int, producer: str | None = None) -> list[int]:
    return [
        found.id for found in messages.each(messages.filter_of("outgoing", key=number, producer=producer, limit=51))
    ]


_SEARCHES: dict[str, Search] = {
    "by id": _by_id,
    "by key": _by_key,
    "by key and producer": partial(_by_key, producer=PRODUCER),
}


def _milliseconds(search: Search, number: int, *, exists: bool) -> float:
    began = time.perf_counter()
    found = search(number)
    elapsed = time.perf_counter() - began
    if (number not in found) if exists else found:
        raise Invalid(f"the search for {number} found {found}")
    return 1000 * elapsed


def _search(batch_size: int, bench: Bench) -> Sample:
    url, rows = database_with_history(bench, batch_size), bench.size(ROWS)
    adopt(ferryman.Settings("history", brokers={"main": Memory()}, database_url=url))
    bench.round.callback(ferryman.database.point_at, None)
    numbers, times = [round(rows * place) for place in PLACES], {}
    for name, search in _SEARCHES.items():
        times[f"{name} ms"] = statistics.median(_milliseconds(search, number, exists=True) for number in numbers)
        times[f"{name}, absent ms"] = statistics.median(
            _milliseconds(search, 100 * rows + number, exists=False) for number in numbers
        )
    with session(url) as cursor:

        def through_the_view(number: int) -> list[int]:
            cursor.execute("select * from ferryman.outgoing where id = %s", [number])
            return [row[0] for row in cursor]

        view = _milliseconds(through_the_view, rows // 2, exists=True)
    return Sample(max(times.values()), figures=times | {THROUGH_THE_VIEW: view})


_CONTENDERS = {f"batches of {size:,}": partial(_search, size) for size in BATCH_SIZES}

CASES = [
    Case(
        "search",
        f"The slowest search by id or key among {ROWS:,} sent messages",
        "ms",
        _CONTENDERS,
        [
            *(Target(name, at_most=300) for name in _CONTENDERS),
            *(Target(name, figure=THROUGH_THE_VIEW) for name in _CONTENDERS),
        ],
        note=f"Each search's time is the median for {len(PLACES)} messages, with and without a match. "
        "The view is `ferryman.outgoing`, read by plain SQL.",
    )
]
