"""What an operator can ask about flows. A run is a job, so it is requeued and discarded as one."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import msgspec

from ferryman.errors import FerrymanError
from ferryman.flows.definition import FAILED, Flow
from ferryman.flows.versions import version
from ferryman.operations.jobs import JobFilter, JobState, list_jobs
from ferryman.store.jobs import runs
from ferryman.store.jobs.job_table import from_json


@dataclass(frozen=True)
class StepRecord:
    """One attempt of a step. Its inputs and value are shortened, and secrets are masked."""

    step: str
    attempt: int
    started_at: datetime
    seconds: float
    inputs: dict[str, Any]
    result: str
    """`ok` or `fail`."""
    code: str | None
    value: Any
    error: str | None
    next: str
    """A step, `end`, `failed`, `restart` or `retry`."""


@dataclass(frozen=True)
class Node:
    id: str
    use: str
    state: str = "pending"
    """`pending`, or its last result (`ok`, `fail`), or for the present step the run's status."""
    attempts: int = 0


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    """A step, `end`, `failed` or `restart`."""
    when: str
    """`ok`, `fail.404`, `exhausted`..."""
    taken: bool = False


@dataclass(frozen=True)
class Graph:
    flow: str
    triggers: list[str]
    nodes: list[Node]
    edges: list[Edge]


@dataclass(frozen=True)
class Run:
    job: JobState
    graph: Graph
    """Of the definition that the run started with."""
    history: list[StepRecord]
    repeats: int = 0
    """How many events started no run of their own, because this one had their business key."""
    last_repeat: datetime | None = None


def list_runs(chosen: JobFilter, limit: int | None = 100) -> list[JobState]:
    """The newest first. A run's `name` is its flow."""
    return list_jobs(replace(chosen, kinds=["flow"]), limit)


def find_run(run: int) -> Run:
    if not (found := list_runs(JobFilter(ids=[run]))):
        raise FerrymanError(f"there is no run {run}")
    history = msgspec.convert(from_json(runs.records(run)) or [], list[StepRecord])
    graph = _graph(version(found[0].definition or "").flow, history, found[0])
    return Run(found[0], graph, history, *runs.repeats(run))


def steps_reached(run: JobState) -> list[str]:
    """Return the steps that an unfinished or discarded run has been at, in the order of its flow."""
    reached = {run.step, *runs.steps_taken(run.id)}
    return [step.id for step in version(run.definition or "").flow.steps if step.id in reached]


def _graph(flow: Flow, history: list[StepRecord], job: JobState) -> Graph:
    nodes, edges = [], []
    for step in flow.steps:
        records = [record for record in history if record.step == step.id]
        state = records[-1].result if records else "pending"
        if job.step == step.id and job.status != "done":
            state = job.shown_status
        nodes.append(Node(step.id, step.use, state, len(records)))
        routes = dict(flow.routes(step))
        taken = {(_route_of(record, routes), record.next) for record in records if record.next != "retry"}
        edges += [Edge(step.id, target, when, (when, target) in taken) for when, target in routes.items()]
        # A failure with no route, or a critical one.
        unwritten = sorted(taken - set(routes.items()))
        edges += [Edge(step.id, to, "fail" if to == FAILED else "critical", True) for _, to in unwritten]
    return Graph(flow.name, sorted(flow.triggers), nodes, list(dict.fromkeys(edges)))


def _route_of(record: StepRecord, routes: dict[str, str]) -> str:
    exhausted = ["exhausted"] if record.result == "fail" else []
    return next((it for it in (f"{record.result}.{record.code}", *exhausted) if it in routes), record.result)
