"""The templates' filters for numbers, times and statuses."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from markupsafe import Markup

from ferryman.errors import storable

_TONES = {
    "good": ("sent", "processed", "done", "ok"),
    "bad": ("send_failed", "processing_failed", "failed", "fail", "overrun", "error", "missing"),
    "busy": ("delayed", "new", "ready", "queued", "running", "requeued"),
    "warn": ("waiting", "stopping", "slowed", "paused", "held", "deferred", "retired", "extra", "different"),
}
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))


def number(value: float | None) -> str:
    """Return a number with separators for thousands, rounded if it has a fraction."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.2g}" if value < 10 else f"{value:.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(value: float | timedelta | None) -> str:
    """Return seconds or a timedelta in the largest sensible unit."""
    if value is None:
        return "–"
    seconds = max(value.total_seconds() if isinstance(value, timedelta) else value, 0)
    for size, unit in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds * 1000:.0f} ms" if 0 < seconds < 0.9995 else f"{number(round(seconds, 1))} s"


def size(count: int) -> str:
    """Return a number of bytes, in kB if it is large."""
    return counted(count, "byte") if count < 10_000 else f"{count / 1e3:,.0f} kB"


def moment(time: datetime | None) -> Markup:
    """Return a time as an HTML element, in UTC."""
    if time is None:
        return Markup("–")
    time = time.astimezone(UTC)
    return Markup('<time datetime="{0}" title="{0}">{1:%Y-%m-%d %H:%M:%S} UTC</time>').format(time.isoformat(), time)


def ago(time: datetime | None) -> Markup:
    """Return a time as an HTML element that says how long ago it was, or how far ahead it is."""
    if time is None:
        return Markup("–")
    past = (datetime.now(UTC) - time).total_seconds()
    words = "just now" if abs(past) < 2 else f"{duration(int(past))} ago" if past > 0 else f"in {duration(int(-past))}"
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(time.astimezone(UTC).isoformat(), words)


def tone(status: str) -> str:
    """Return the CSS class for a status: `good`, `bad`, `busy`, `warn` or `plain`."""
    return next((name for name, statuses in _TONES.items() if status in statuses), "plain")


def badge(status: str) -> Markup:
    """Return a status as a coloured HTML label."""
    return Markup('<span class="status {}">{}</span>').format(tone(status), status.replace("_", " "))


def brief(text: str | None, length: int = 160) -> str:
    """Return the first line of a text, cut to `length` characters."""
    line = (text or "").lstrip("\r\n").partition("\n")[0]
    return line if len(line) <= length else line[: length - 1] + "…"


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (number, counted, duration, size, moment, ago, tone, badge, brief, storable)
}
