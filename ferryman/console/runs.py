"""A flow's run, as its page shows it."""

from dataclasses import dataclass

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


def picture(graph: flows.Graph) -> Drawing:
    routes = [(edge.source, edge.when, edge.target) for edge in graph.edges]
    taken = {(edge.source, edge.target) for edge in graph.edges if edge.taken}
    return draw({node.id: node.use for node in graph.nodes}, routes, taken)


def drawn(number: int) -> Drawn:
    run = flows.find_run(number)
    current = "end" if run.job.status == "done" else run.job.step
    results = {node.id: node.state for node in run.graph.nodes}
    return Drawn(
        picture(run.graph), current, results, run.history[-STEPS_SHOWN:], max(len(run.history) - STEPS_SHOWN, 0)
    )
