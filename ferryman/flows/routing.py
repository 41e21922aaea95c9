"""Where a run goes after a step's result."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from ferryman.flows.definition import END, FAILED, RESTART, Flow, StepDefinition
from ferryman.flows.results import Fail, Ok
from ferryman.store.jobs.job_table import Outcome


class RunCheckpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run's checkpoint. The step that it is at is a column of its job."""

    steps: int = 0
    """How many results it has had, and how many of those came before it last failed."""
    spent: int = 0
    attempt: int = 1
    restarts: int = 0
    passes: dict[str, int] = {}
    """How often each step has succeeded since the start."""
    failure: dict[str, Any] | None = None
    resume: str | None = None
    """Where a requeue takes up a run that a route has ended as failed."""
    waiting_since: datetime | None = None
    signals: tuple[int, ...] = ()
    guarded: tuple[str, ...] = ()
    """The results that hold secrets, so that a later turn need not read the others to mask them."""


@dataclass(frozen=True)
class Transition:
    target: str
    """As the history shows it: a step, an ending, or "retry"."""
    step: str
    place: RunCheckpoint
    outcome: Outcome | None = None
    """None if the run goes straight on."""


def move(flow: Flow, step: StepDefinition, result: Ok | Fail, error: str | None, before: RunCheckpoint) -> Transition:
    place = replace(before, steps=before.steps + 1, attempt=1, waiting_since=None, resume=None)
    code = None if result.code is None else str(result.code)
    if isinstance(result, Ok):
        mended = place.failure is not None and place.failure["step"] == step.id
        passes = place.passes | {step.id: place.passes.get(step.id, 0) + 1}
        place = replace(place, passes=passes, failure=None if mended else place.failure)
        target = step.next.get(f"ok.{code}") or step.next.get("ok") or flow.following[step.id]
        return _follow(flow, step, target, place)
    place = replace(place, failure={"step": step.id, "code": code, "error": error})
    if routed := RESTART if result.critical else step.next.get(f"fail.{code}"):
        return _follow(flow, step, routed, place)
    if step.retry and before.attempt < step.retry.attempts:
        waiting = Outcome("waiting", step.retry.pause(before.attempt), _cause(place))
        return Transition("retry", step.id, replace(place, attempt=before.attempt + 1), waiting)
    return _follow(flow, step, (step.retry and step.retry.exhausted) or step.next.get("fail", FAILED), place)


def _follow(flow: Flow, step: StepDefinition, target: str, place: RunCheckpoint) -> Transition:
    first, cause = flow.steps[0].id, _cause(place)
    if target == END:
        return Transition(END, step.id, place, Outcome("done"))
    if target == FAILED:
        failed = place.failure["step"] if place.failure else step.id
        ended = "" if cause and failed == step.id else f'step "{step.id}" ended the run as failed'
        return _fail(step, replace(place, resume=failed), cause, ended)
    if target == RESTART:
        if place.restarts >= flow.restarts:
            spent = f'step "{step.id}" would start the run over, and it has used its {flow.restarts} restart(s)'
            return _fail(step, replace(place, restarts=0), spent, cause)
        place = replace(place, restarts=place.restarts + 1, passes={}, failure=None, signals=(), guarded=())
        return Transition(RESTART, first, place, Outcome("queued"))
    if place.steps - place.spent >= flow.max_steps:
        looping = f'the run has taken {flow.max_steps} steps, the last "{step.id}"; end its loop, or raise max_steps:'
        return _fail(step, replace(place, resume=target), looping)
    return Transition(target, target, place)


def _fail(step: StepDefinition, place: RunCheckpoint, *causes: str) -> Transition:
    error = "\n".join(filter(None, causes))
    return Transition(FAILED, step.id, replace(place, spent=place.steps), Outcome("failed", error=error))


def _cause(place: RunCheckpoint) -> str:
    if place.failure is None:
        return ""
    step, code, error = (place.failure[name] for name in ("step", "code", "error"))
    return f'step "{step}" failed' + (f" ({code})" if code else "") + (f": {error}" if error else "")
