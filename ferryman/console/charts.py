"""The overview's charts of rate and delay, as SVG paths in a box of 100 by 100."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ferryman.console.wording import duration, number
from ferryman.store.reports import traffic

RANGES = {"hour": (timedelta(minutes=1), 60), "day": (timedelta(hours=1), 24), "week": (timedelta(hours=3), 56)}
_SERIES = {"outgoing": "sent", "incoming": "processed"}


@dataclass(frozen=True)
class Chart:
    """One chart: its lines, the labels of its axes, and a tooltip for each step."""

    title: str
    paths: Mapping[str, str]
    """By direction. Empty if there is nothing to draw."""
    y: Sequence[str]
    x: Sequence[str]
    tips: Sequence[str]


def charts(over: str) -> list[Chart]:
    """Return the charts of rate and delay for one of the `RANGES`."""
    step, steps = RANGES[over]
    start, now, found = traffic.series(step, steps)
    times = [(start + step * index).astimezone(UTC) for index in range(steps)]
    # The last step is not over yet.
    minutes = [max(min(step, now - time).total_seconds() / 60, 0.25) for time in times]
    rates: dict[str, list[float | None]] = {}
    delays: dict[str, list[float | None]] = {}
    for direction, status in _SERIES.items():
        points = [found.get((status, index), (0, 0.0)) for index in range(steps)]
        if any(messages for messages, _ in points):
            rates[direction] = [messages / length for (messages, _), length in zip(points, minutes, strict=True)]
            delays[direction] = [max(delay, 0) / messages if messages else None for messages, delay in points]
    clock = "%H:%M" if over == "hour" else "%a %H:%M"
    return [
        _chart("Messages a minute", rates, times, clock, number),
        _chart("Mean delay", delays, times, clock, duration),
    ]


def _chart(
    title: str,
    series: Mapping[str, Sequence[float | None]],
    times: Sequence[datetime],
    clock: str,
    spell: Callable[[float | None], str],
) -> Chart:
    top = _round_up(max((value or 0 for values in series.values() for value in values), default=0))
    tips = [
        f"{time:{clock}} UTC: " + ", ".join(f"{name} {spell(values[index])}" for name, values in series.items())
        for index, time in enumerate(times)
    ]
    paths = {name: _path(values, top) for name, values in series.items()}
    x = [f"{times[0]:{clock}}", f"{times[len(times) // 2]:{clock}}", f"{times[-1]:{clock}} UTC"]
    return Chart(title, paths, [spell(top), spell(top / 2), "0"], x, tips)


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value or 1))
    return next(power * factor for factor in (1, 2, 3, 4, 6, 8, 10, 20) if power * factor >= value)


def _path(values: Sequence[float | None], top: float) -> str:
    """Return the SVG path through the values. None breaks the line, and a lone point is drawn as a dash."""
    moves = []
    for index, value in enumerate(values):
        if value is not None:
            point = f"{100 * (index + 0.5) / len(values):.2f} {100 - 100 * value / top:.2f}"
            joined = index and values[index - 1] is not None
            alone = not joined and all(it is None for it in values[index + 1 : index + 2])
            moves.append(f"L{point}" if joined else f"M{point}" + "m-0.75 0h1.5" * alone)
    return "".join(moves)
