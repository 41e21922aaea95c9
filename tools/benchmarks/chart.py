"""The chart: a panel of bars for each case, each on a scale of its own that starts at zero."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

from .case import Case
from .results import Result, Results, number

WIDTH, MARGIN, LABELS, BARS, LINE = 800, 20, 170, 520, 22
_OWN, _OTHER, _INK, _FAINT = "#1f6fb2", "#b4bcc4", "#1c2329", "#59636d"


def draw(cases: Sequence[Case], results: Results) -> str:
    parts, y = [], MARGIN
    for case in cases:
        saved = results.of(case.name)
        bars = {name: saved[name] for name in case.contenders if name in saved and not saved[name].error}
        if not bars:
            continue
        scales = "".join(f", at scale {scale:g}" for scale in {result.scale for result in bars.values()} - {1})
        unit = f'<tspan dx="6" font-weight="normal" fill="{_FAINT}">({escape(case.unit)}{scales})</tspan>'
        title = escape(case.title.replace("`", ""))
        parts.append(f'<text x="{MARGIN}" y="{y + 13}" font-weight="bold">{title}{unit}</text>')
        largest = max(result.spread[1] for result in bars.values())
        for name, result in bars.items():
            y += LINE
            parts += _bar(name, result, BARS / largest, y)
        y += LINE + 14
    key = "Longer is better. A bar is the median, and its line runs from the slowest round to the fastest."
    parts.append(f'<text x="{MARGIN}" y="{y + 8}" fill="{_FAINT}">{key}</text>')
    height = y + 8 + MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{_INK}">\n'
        '<title>Rates of each contender</title>\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _bar(name: str, result: Result, pixels: float, y: int) -> list[str]:
    left = MARGIN + LABELS
    low, high = (left + pixels * value for value in result.spread)
    colour = _OWN if name.startswith("ferryman") else _OTHER
    parts = [
        f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>',
        f'<rect x="{left}" y="{y}" width="{max(pixels * result.median, 1):.1f}" height="17" fill="{colour}"/>',
        f'<text x="{high + 7:.1f}" y="{y + 13}">{number(result.median)}</text>',
    ]
    if len(result.samples) > 1:
        parts.append(f'<path d="M{low:.1f} {y + 4}v9m0-4.5H{high:.1f}m0-4.5v9" fill="none" stroke="{_INK}"/>')
    return parts
