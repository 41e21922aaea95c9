"""A flow's run, as its page shows it."""

from dataclasses import dataclass
from datetime import datetime

from ferryman.console.graph import Drawing, draw
from ferryman.operations import flows
from ferryman.operations.flows import StepRecord

STEPS_SHOWN = 100


@dataclass(frozen=True)
class Drawn:
    graph: Drawing
    current: str | None
    results: dict[str, str]
    """Each step's last result."""
    history: list[StepRecord]
    earlier: int
    """How many attempts came before those in `history`."""
    reached: list[str]
    """The steps from which it can go on."""
    repeats: int
    last_repeat: datetime | None


def picture(graph: flows.Graph) -> Drawing:
    routes = [(edge.source, edge.when, edge.target) for edge in graph.edges]
    taken = {(edge.source, edge.target) for edge in graph.edges if edge.taken}
    return draw({node.id: node.use for node in graph.nodes}, routes, taken)


def drawn(number: int) -> Drawn:
    run = flows.find_run(number)
    current = "end" if run.job.status == "done" else run.job.step
    results = {node.id: node.state for node in run.graph.nodes}
    history, earlier = run.history[-STEPS_SHOWN:], max(len(run.history) - STEPS_SHOWN, 0)
    reached = [node.id for node in run.graph.nodes if node.attempts or node.id == current]
    return Drawn(picture(run.graph), current, results, history, earlier, reached, run.repeats, run.last_repeat)
