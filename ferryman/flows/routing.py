"""Where a run goes after a step's result."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from ferryman.errors import LONGEST_SECONDS
from ferryman.flows import references
from ferryman.flows.definition import END, FAILED, RESTART, Flow, StepDefinition
from ferryman.flows.results import Fail, Ok
from ferryman.store.jobs.job_table import Outcome


class Loop(msgspec.Struct, frozen=True):
    """How far an `each` step has come."""

    given: int
    count: int
    began_at_pass: int
    """Tells one time through the list from another, in idempotency keys."""
    steps_before: int
    """The steps that counted towards `max_steps` when the loop began."""


class EndedWait(msgspec.Struct, frozen=True):
    """An operator's order to end the wait that a run is at."""

    by: str
    timed_out: bool
    result: str | None
    """JSON."""


class RunCheckpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run's checkpoint. The step that it is at is a column of its job."""

    steps: int = 0
    """How many results it has had."""
    spent: int = 0
    """How many of those no longer count towards `max_steps`."""
    attempt: int = 1
    restarts: int = 0
    passes: dict[str, int] = {}
    """How often each step has succeeded since the start."""
    failure: dict[str, Any] | None = None
    failures: dict[str, dict[str, Any]] = {}
    """The cause of each step whose last result was a `Fail`, the latest last."""
    loops: dict[str, Loop] = {}
    resume: str | None = None
    """Where a requeue takes up a run that failed under release 0.1.0. Now that is the job's step."""
    waiting_since: datetime | None = None
    held_since: datetime | None = None
    """When a wait's time-out was first put off for a backlog."""
    ended_wait: EndedWait | None = None
    signals: tuple[int, ...] = ()
    """The events and replies that have ended a wait, or that came before the run."""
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
    """Return where a step's result leads, and the checkpoint with which the run gets there."""
    code = None if result.code is None else str(result.code)
    failures = {name: cause for name, cause in before.failures.items() if name != step.id}
    place = replace(_between_steps(before), steps=before.steps + 1, failures=failures)
    if isinstance(result, Ok):
        target = step.next.get(f"ok.{code}") or step.next.get("ok") or flow.following[step.id]
        return _follow(flow, step, target, _after_success(flow, step, place))
    failure = {"step": step.id, "code": code, "error": error}
    place = replace(place, failure=failure, failures=failures | {step.id: failure})
    if routed := RESTART if result.critical else step.next.get(f"fail.{code}"):
        return _follow(flow, step, routed, place)
    retry = step.retry if step.retry and step.retry.covers(code) else None
    if retry and before.attempt < retry.attempts:
        pause = max(retry.pause(before.attempt), min(result.retry_after or 0, LONGEST_SECONDS))
        waiting = Outcome("waiting", pause, _cause(failure))
        return Transition("retry", step.id, replace(place, attempt=before.attempt + 1), waiting)
    return _follow(flow, step, (retry and retry.exhausted) or step.next.get("fail", FAILED), place)


def _started_over(place: RunCheckpoint) -> RunCheckpoint:
    """Return the checkpoint of a run that goes back to its first step. Its history goes on."""
    return RunCheckpoint(steps=place.steps, spent=place.spent, restarts=place.restarts)


def moved_back(flow: Flow, step: str, place: RunCheckpoint) -> RunCheckpoint:
    """Return the checkpoint of a run that an operator sends back to a step. A loop gives its present item again."""
    loops = {name: loop for name, loop in place.loops.items() if step not in flow.outside[name]}
    if step in loops:
        loops[step] = replace(loops[step], given=loops[step].given - 1)
    return replace(_between_steps(place), spent=place.steps, loops=loops, failure=None)


def _between_steps(place: RunCheckpoint) -> RunCheckpoint:
    return replace(place, attempt=1, resume=None, waiting_since=None, held_since=None, ended_wait=None)


def _after_success(flow: Flow, step: StepDefinition, place: RunCheckpoint) -> RunCheckpoint:
    failed = place.failure and place.failure["step"]
    # Once a loop has moved on, a requeue must not go back to the step that failed for an earlier item.
    mended = failed == step.id or (step.use == "each" and failed not in flow.outside[step.id])
    return replace(
        place,
        passes=place.passes | {step.id: place.passes.get(step.id, 0) + 1},
        failure=None if mended else place.failure,
        loops={name: loop for name, loop in place.loops.items() if not _renews(flow, step, name)},
    )


def _renews(flow: Flow, step: StepDefinition, loop: str) -> bool:
    """Return whether a step makes a loop that was left early begin anew: it gives a new list, or is an outer loop."""
    if step.id not in flow.outside[loop]:
        return False
    sources = {reference.path[0] for reference in references.within(flow.by_id[loop].inputs)}
    return step.use == "each" or step.result_name in sources


def _follow(flow: Flow, step: StepDefinition, target: str, place: RunCheckpoint) -> Transition:
    if target == END:
        return Transition(END, step.id, place, Outcome("done"))
    if target == FAILED:
        failed = place.failure["step"] if place.failure else step.id
        ended = "" if place.failure and failed == step.id else f'step "{step.id}" ended the run as failed'
        earlier = [f"before that, {_cause(it)}" for name, it in reversed(place.failures.items()) if name != failed]
        return _fail(failed, place, _cause(place.failure), ended, *earlier[:5])
    if target == RESTART:
        if place.restarts >= flow.restarts:
            spent = f'step "{step.id}" would start the run over, and it has used its {flow.restarts} restart(s)'
            return _fail(step.id, replace(place, restarts=0), spent, _cause(place.failure))
        place = replace(_started_over(place), restarts=place.restarts + 1)
        return Transition(RESTART, flow.steps[0].id, place, Outcome("queued"))
    if place.steps - place.spent >= flow.max_steps:
        looping = f'the run has taken {flow.max_steps} steps, the last "{step.id}"; end its loop, or raise max_steps:'
        return _fail(target, place, looping)
    return Transition(target, target, place)


def _fail(step: str, place: RunCheckpoint, *causes: str) -> Transition:
    """End the run as failed. It stands at `step`, where a requeue takes it up."""
    error = "\n".join(filter(None, causes))
    return Transition(FAILED, step, replace(place, spent=place.steps), Outcome("failed", error=error))


def _cause(failure: dict[str, Any] | None) -> str:
    if failure is None:
        return ""
    step, code, error = (failure[name] for name in ("step", "code", "error"))
    return f'step "{step}" failed' + (f" ({code})" if code else "") + (f": {error}" if error else "")
