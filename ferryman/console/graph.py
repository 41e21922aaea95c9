"""The drawing of a flow: its steps in a column, with each jump as a line at the side."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT, GAP, TRACK = 190, 42, 26, 14
_LABEL = 64


@dataclass(frozen=True)
class DrawnNode:
    """The box of one step."""

    id: str
    use: str
    y: int
    height: int


@dataclass(frozen=True)
class DrawnEdge:
    """The line of one route between steps. `taken` says that the run went this way."""

    path: str
    label: str
    x: int
    y: int
    anchor: str
    taken: bool


@dataclass(frozen=True)
class Drawing:
    """The boxes and lines of a flow, and the size of their SVG."""

    nodes: list[DrawnNode]
    edges: list[DrawnEdge]
    left: int
    width: int
    height: int


def draw(
    steps: Mapping[str, str], routes: Sequence[tuple[str, str, str]], taken: Collection[tuple[str, str]]
) -> Drawing:
    """Lay a flow out for drawing.

    Args:
        steps: The id of each step and what it uses, in order.
        routes: Each route's step, its result, and the next step or an ending such as `end`.
        taken: The pairs of steps that the run went between.
    """
    nodes = {**steps, **{to: "" for _, _, to in routes if to not in steps}}
    row = {name: index for index, name in enumerate(nodes)}
    labels: dict[tuple[int, int], list[str]] = {}
    for step, result, to in routes:
        labels.setdefault((row[step], row[to]), []).append(result)
    exits = Counter((start, end > start) for start, end in labels if end != start + 1)
    placed, bottom = [], -GAP
    for index, (name, use) in enumerate(nodes.items()):
        height = max(HEIGHT, TRACK * (max(exits[index, True], exits[index, False]) + 1) + 4)
        placed.append(DrawnNode(name, use, bottom + GAP, height))
        bottom += GAP + height
    edges = []
    tracks: dict[bool, list[list[range]]] = {True: [], False: []}
    for (start, end), results in sorted(labels.items(), key=lambda item: abs(item[0][0] - item[0][1])):
        source, target, label = placed[start], placed[end], ", ".join(results)
        went, foot = (source.id, target.id) in taken, source.y + source.height
        if end == start + 1:
            edges.append(
                DrawnEdge(f"M{WIDTH // 2} {foot}V{target.y - 1}", label, WIDTH // 2 + 8, foot + 16, "start", went)
            )
            continue
        forward = end > start
        side, sign = (WIDTH, 1) if forward else (0, -1)
        track = _free_track(tracks[forward], range(min(start, end), max(start, end) + 1))
        # The shortest jump leaves lowest, so that a step's own lines do not cross.
        out = source.y + TRACK * (exits[start, forward] + 1)
        exits[start, forward] -= 1
        into = target.y + (8 if target.use else HEIGHT // 2)
        path = f"M{side} {out}H{side + sign * (_LABEL + track * TRACK)}V{into}H{side + sign}"
        edges.append(DrawnEdge(path, label, side + sign * 5, out - 3, "start" if forward else "end", went))
    left, right = (_LABEL + len(tracks[it]) * TRACK if tracks[it] else 4 for it in (False, True))
    return Drawing(placed, edges, -left, left + WIDTH + right, bottom + 8)


def _free_track(tracks: list[list[range]], rows: range) -> int:
    for number, taken in enumerate(tracks):
        if all(rows.stop <= other.start or other.stop <= rows.start for other in taken):
            taken.append(rows)
            return number
    tracks.append([rows])
    return len(tracks) - 1
