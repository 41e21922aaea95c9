"""The drawing of a flow: its steps in a column, with each jump as a line at the side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT, PITCH, TRACK = 190, 42, 68, 14
_LABEL = 64


@dataclass(frozen=True)
class Node:
    id: str
    use: str
    y: int


@dataclass(frozen=True)
class Edge:
    path: str
    label: str
    x: int
    y: int
    anchor: str
    taken: bool


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    left: int
    width: int
    height: int


def draw(steps: Mapping[str, str], routes: Sequence[tuple[str, str, str]], taken: Collection[tuple[str, str]]) -> Graph:
    """`steps` gives what each uses, in order. A route is a step, a result, and a step or an ending such as `end`."""
    nodes = {**steps, **{to: "" for _, _, to in routes if to not in steps}}
    names = list(nodes)
    row = {name: index for index, name in enumerate(names)}
    labels: dict[tuple[int, int], list[str]] = {}
    for step, result, to in routes:
        labels.setdefault((row[step], row[to]), []).append(result)
    edges = []
    tracks: dict[bool, list[list[range]]] = {True: [], False: []}
    leaving: dict[tuple[int, bool], int] = {}
    for (start, end), results in sorted(labels.items(), key=lambda item: abs(item[0][0] - item[0][1])):
        label, top = ", ".join(results), start * PITCH
        went = (names[start], names[end]) in taken
        if end == start + 1:
            path = f"M{WIDTH // 2} {top + HEIGHT}V{end * PITCH - 1}"
            edges.append(Edge(path, label, WIDTH // 2 + 8, top + HEIGHT + 16, "start", went))
            continue
        forward = end > start
        side, sign = (WIDTH, 1) if forward else (0, -1)
        track = _free_track(tracks[forward], range(min(start, end), max(start, end) + 1))
        leaving[start, forward] = leaving.get((start, forward), -1) + 1
        out = top + 24 + 14 * min(leaving[start, forward], 1)
        path = f"M{side} {out}H{side + sign * (_LABEL + track * TRACK)}V{end * PITCH + 8}H{side + sign}"
        edges.append(Edge(path, label, side + sign * 5, out - 3, "start" if forward else "end", went))
    left, right = (_LABEL + len(tracks[it]) * TRACK if tracks[it] else 4 for it in (False, True))
    placed = [Node(name, use, row[name] * PITCH) for name, use in nodes.items()]
    return Graph(placed, edges, -left, left + WIDTH + right, (len(nodes) - 1) * PITCH + HEIGHT + 8)


def _free_track(tracks: list[list[range]], rows: range) -> int:
    for number, taken in enumerate(tracks):
        if all(rows.stop <= other.start or other.stop <= rows.start for other in taken):
            taken.append(rows)
            return number
    tracks.append([rows])
    return len(tracks) - 1
