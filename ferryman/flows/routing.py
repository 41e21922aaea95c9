"""Decides where a run goes after a step's result, and defines the checkpoint that records it."""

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
    """The position of an `each` step in its list."""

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
    """The move that follows a result: the run's next step, its new checkpoint, and perhaps a new status."""

    target: str
    """As the history shows it: a step, an ending, or "retry"."""
    step: str
    state: RunCheckpoint
    outcome: Outcome | None = None
    """None if the run goes straight on."""


def move(flow: Flow, step: StepDefinition, result: Ok | Fail, error: str | None, before: RunCheckpoint) -> Transition:
    """Return where a step's result leads, and the checkpoint with which the run gets there."""
    code = None if result.code is None else str(result.code)
    failures = {name: cause for name, cause in before.failures.items() if name != step.id}
    state = replace(_between_steps(before), steps=before.steps + 1, failures=failures)
    if isinstance(result, Ok):
        target = step.next.get(f"ok.{code}") or step.next.get("ok") or flow.following[step.id]
        return _follow(flow, step, target, _after_success(flow, step, state))
    failure = {"step": step.id, "code": code, "error": error}
    state = replace(state, failure=failure, failures=failures | {step.id: failure})
    if routed := RESTART if result.critical else step.next.get(f"fail.{code}"):
        return _follow(flow, step, routed, state)
    retry = step.retry if step.retry and step.retry.covers(code) else None
    if retry and before.attempt < retry.attempts:
        pause = max(retry.pause(before.attempt), min(result.retry_after or 0, LONGEST_SECONDS))
        waiting = Outcome("waiting", pause, _cause(failure))
        return Transition("retry", step.id, replace(state, attempt=before.attempt + 1), waiting)
    return _follow(flow, step, (retry and retry.exhausted) or step.next.get("fail", FAILED), state)


def _started_over(state: RunCheckpoint) -> RunCheckpoint:
    """Return the checkpoint of a run that goes back to its first step. Its history goes on."""
    return RunCheckpoint(steps=state.steps, spent=state.spent, restarts=state.restarts)


def moved_back(flow: Flow, step: str, state: RunCheckpoint) -> RunCheckpoint:
    """Return the checkpoint of a run that an operator sends back to a step. A loop gives its present item again."""
    loops = {name: loop for name, loop in state.loops.items() if step not in flow.outside[name]}
    if step in loops:
        loops[step] = replace(loops[step], given=loops[step].given - 1)
    return replace(_between_steps(state), spent=state.steps, loops=loops, failure=None)


def _between_steps(state: RunCheckpoint) -> RunCheckpoint:
    """Return the checkpoint without what belongs to the attempts of one step."""
    return replace(state, attempt=1, resume=None, waiting_since=None, held_since=None, ended_wait=None)


def _after_success(flow: Flow, step: StepDefinition, state: RunCheckpoint) -> RunCheckpoint:
    """Count a step's `Ok`, and forget the failure and the loops that it makes obsolete."""
    failed = state.failure and state.failure["step"]
    # Once a loop has moved on, a requeue must not go back to the step that failed for an earlier item.
    mended = failed == step.id or (step.use == "each" and failed not in flow.outside[step.id])
    return replace(
        state,
        passes=state.passes | {step.id: state.passes.get(step.id, 0) + 1},
        failure=None if mended else state.failure,
        loops={name: loop for name, loop in state.loops.items() if not _renews(flow, step, name)},
    )


def _renews(flow: Flow, step: StepDefinition, loop: str) -> bool:
    """Return whether a step makes a loop that was left early begin anew: it gives a new list, or is an outer loop."""
    if step.id not in flow.outside[loop]:
        return False
    sources = {reference.path[0] for reference in references.within(flow.by_id[loop].inputs)}
    return step.use == "each" or step.result_name in sources


def _follow(flow: Flow, step: StepDefinition, target: str, state: RunCheckpoint) -> Transition:
    """Return the move along a route, which fails the run if it is out of restarts or steps."""
    if target == END:
        return Transition(END, step.id, state, Outcome("done"))
    if target == FAILED:
        failed = state.failure["step"] if state.failure else step.id
        ended = "" if state.failure and failed == step.id else f'step "{step.id}" ended the run as failed'
        earlier = [f"before that, {_cause(it)}" for name, it in reversed(state.failures.items()) if name != failed]
        return _fail(failed, state, _cause(state.failure), ended, *earlier[:5])
    if target == RESTART:
        if state.restarts >= flow.restarts:
            spent = f'step "{step.id}" would start the run over, and it has used its {flow.restarts} restart(s)'
            return _fail(step.id, replace(state, restarts=0), spent, _cause(state.failure))
        state = replace(_started_over(state), restarts=state.restarts + 1)
        return Transition(RESTART, flow.steps[0].id, state, Outcome("queued"))
    if state.steps - state.spent >= flow.max_steps:
        looping = f'the run has taken {flow.max_steps} steps, the last "{step.id}"; end its loop, or raise max_steps:'
        return _fail(target, state, looping)
    return Transition(target, target, state)


def _fail(step: str, state: RunCheckpoint, *causes: str) -> Transition:
    """End the run as failed. It stands at `step`, where a requeue takes it up."""
    error = "\n".join(filter(None, causes))
    return Transition(FAILED, step, replace(state, spent=state.steps), Outcome("failed", error=error))


def _cause(failure: dict[str, Any] | None) -> str:
    """Describe a step's failure for the run's error."""
    if failure is None:
        return ""
    step, code, error = (failure[name] for name in ("step", "code", "error"))
    return f'step "{step}" failed' + (f" ({code})" if code else "") + (f": {error}" if error else "")
