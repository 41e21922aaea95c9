"""What an operator does to jobs and runs. An action applies only to jobs that are still as they were shown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from ferryman.errors import FerrymanError, suggestion
from ferryman.flows import routing
from ferryman.flows.routing import EndedWait, RunCheckpoint
from ferryman.flows.versions import version
from ferryman.operations import audit
from ferryman.operations.flows import steps_reached
from ferryman.operations.jobs import UNFINISHED, JobFilter, JobState, brief_jobs, requeue_jobs
from ferryman.operations.shown import Changed
from ferryman.store.connection.link import db
from ferryman.store.jobs import interventions, runs
from ferryman.store.jobs.job_table import to_json

Stamps = Mapping[int, str]
"""The `stamp` that each job had when it was shown, by id."""


@dataclass(frozen=True)
class Action:
    """One thing to do to jobs.

    Args:
        name: `requeue`, `discard`, `restart` or `end-wait`.
        step: For `requeue`, an earlier step from which a run goes on.
        timed_out: For `end-wait`, whether the step fails as if its time had run out.
        result: For `end-wait`, the step's result.
    """

    name: str
    step: str | None = None
    timed_out: bool = False
    result: object = None

    def __post_init__(self) -> None:
        if self.timed_out and self.result is not None:
            raise FerrymanError("a wait that times out has no result; give one or the other")

    @property
    def statuses(self) -> tuple[str, ...]:
        """The statuses of the jobs that it can apply to."""
        return {"discard": UNFINISHED, "end-wait": ("waiting",)}.get(self.name, ("failed", "waiting", "discarded"))

    @property
    def usual_status(self) -> str:
        """The status that is meant when a selection names neither ids nor a status."""
        return "waiting" if self.name == "end-wait" else "failed"

    @property
    def verb(self) -> str:
        return "end the wait of" if self.name == "end-wait" else self.name

    @property
    def past(self) -> str:
        return "ended the wait of" if self.name == "end-wait" else self.name.removesuffix("e") + "ed"

    def refusal(self, job: JobState) -> str | None:
        """Return why the action does not apply to a job, or None if it does."""
        if job.status not in self.statuses:
            return f"it is {job.shown_status}"
        if job.kind != "flow" and (self.step or self.name in ("restart", "end-wait")):
            return "it is not a flow's run"
        if job.stopping:
            return "its worker has not stopped yet"
        if job.status == "discarded" and not job.resumable:
            return "it has no checkpoint left to go on from"
        if self.name == "end-wait" and not job.at_wait:
            return "it waits to retry its step, which a requeue brings forward"
        if self.name == "requeue" and job.at_wait and not self.step:
            return "it is at a wait step, and a requeue does not end the wait; use end-wait"
        if self.step and self.step not in (reached := steps_reached(job)):
            return f'it has not been at a step "{self.step}"{suggestion(self.step, reached)}'
        return None


@dataclass
class JobSelection:
    """The jobs that an action applies to, and why it leaves the other chosen ones alone."""

    jobs: list[JobState] = field(default_factory=list)
    left: dict[int, str] = field(default_factory=dict)

    @property
    def stamps(self) -> Stamps:
        return {job.id: job.stamp for job in self.jobs}


def select(action: Action, chosen: JobFilter, limit: int | None = None) -> JobSelection:
    """Return what the action would do to the chosen jobs, the oldest first, and change nothing."""
    if not chosen.ids:
        chosen = replace(chosen, statuses=chosen.statuses or [action.usual_status])
    selection = JobSelection(left=dict.fromkeys(chosen.ids, "it does not exist, or does not match"))
    for job in brief_jobs(chosen, limit):
        selection.left.pop(job.id, None)
        if reason := action.refusal(job):
            selection.left[job.id] = reason
        else:
            selection.jobs.append(job)
    return selection


def changes(shown: Stamps) -> dict[int, str]:
    """Return what has become of each job that is no longer as it was shown."""
    now = {job.id: job for job in brief_jobs(JobFilter(ids=list(shown)))} if shown else {}
    changed = {number: now.get(number) for number in shown if number not in now or now[number].stamp != shown[number]}
    return {number: "it has expired" if job is None else _state_of(job) for number, job in changed.items()}


def carry_out(action: Action, shown: Stamps, by: str) -> JobSelection:
    """Do the action to the jobs that were shown, record it in the audit log, and return what was done.

    Raises `Changed`, with nothing done, if one of them is no longer as it was. One that has finished is just left out.
    """
    if not shown:
        return JobSelection()
    with db.atomic():
        interventions.lock(list(shown))
        selection = select(action, JobFilter(ids=list(shown)))
        finished = {number for number, reason in selection.left.items() if reason == "it is done"}
        if changed := changes({number: stamp for number, stamp in shown.items() if number not in finished}):
            raise Changed(f"nothing was done, because this has changed: {listed(changed)}")
        done = set(_apply(action, selection.jobs, by))
        selection.left |= {it.id: "another unfinished job has its key" for it in selection.jobs if it.id not in done}
        selection.jobs = [job for job in selection.jobs if job.id in done]
        if selection.jobs:
            noun = "runs" if selection.jobs[0].kind == "flow" else "jobs"
            which = ",".join(map(str, sorted(done)[:20])) + ",…" * (len(done) > 20)
            audit.record(by, action.name, f"{noun} {which}", _detail(action), messages=len(done))
    return selection


def listed(reasons: Mapping[int, str]) -> str:
    """Return the first few jobs with what is said of each, as one line."""
    first = [f"#{number}: {reason}" for number, reason in list(reasons.items())[:5]]
    return "; ".join(first) + (f"; and {len(reasons) - 5:,} more" if len(reasons) > 5 else "")


def _state_of(job: JobState) -> str:
    state = f"it is now {job.shown_status}" + (f' at step "{job.step}"' if job.kind == "flow" else "")
    act = next((it for it in reversed(job.journal or []) if it.get("by")), None)
    return state + (f" ({act['event'].replace('_', ' ')} by {act['by']})" if act else "")


def _detail(action: Action) -> str | None:
    return f'from step "{action.step}"' if action.step else "as timed out" if action.timed_out else None


def _apply(action: Action, jobs: Sequence[JobState], by: str) -> Iterable[int]:
    ids = [job.id for job in jobs]
    if action.name == "discard":
        return interventions.discard(ids, by)
    event = {"restart": "restarted", "end-wait": "wait_ended"}.get(action.name, "requeued")
    queued = set(requeue_jobs(ids, by, event, _detail(action)))
    for job in jobs if action.step or action.name != "requeue" else ():
        if job.id in queued:
            _move(action, job, by)
    return queued


def _move(action: Action, job: JobState, by: str) -> None:
    """Change the step and the checkpoint with which a run that has just been queued goes on."""
    flow = version(job.definition or "").flow
    state = msgspec.json.decode(interventions.checkpoint(job.id) or "{}", type=RunCheckpoint)
    if action.name == "end-wait":
        ended = EndedWait(by, action.timed_out, None if action.result is None else to_json(action.result))
        step, state = job.step or "", msgspec.structs.replace(state, ended_wait=ended)
    elif action.step:
        step, state = action.step, routing.moved_back(flow, action.step, state)
    else:
        runs.forget_results(job.id)
        step, state = flow.steps[0].id, RunCheckpoint(steps=state.steps, spent=state.steps)
    runs.stop_waiting(job.id)
    interventions.move(job.id, step, to_json(state))
