"""Decides whether a `wait` step is over. An event counts by when it arrived, and not by when it was handled."""

from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from ferryman.config.events import OnMessage
from ferryman.config.settings import Settings
from ferryman.flows.definition import Flow
from ferryman.flows.results import Fail, Ok
from ferryman.flows.routing import RunCheckpoint
from ferryman.flows.steps.control import WaitRequest
from ferryman.jobs.turn import Turn
from ferryman.store.jobs import reading_gaps, runs
from ferryman.store.jobs.job_table import Outcome, from_json

LONGEST_HOLD = timedelta(minutes=5)
"""How long a time-out is put off while the awaited message may still be in a backlog."""
HOLD_SECONDS = 1.0


def wait(turn: Turn, flow: Flow, request: WaitRequest, state: RunCheckpoint) -> tuple[Ok | Fail | None, RunCheckpoint]:
    """Return the step's result and the checkpoint that goes with it.

    With no result the turn is ended, and the run makes the same attempt again when it is woken.
    """
    if state.ended_wait:
        if state.ended_wait.timed_out:
            return Fail(f"{state.ended_wait.by} ended the wait as timed out", "timeout"), state
        return Ok(from_json(state.ended_wait.result), "ended"), state
    now, start = runs.now(), turn.claim.arrived_at or turn.claim.created_at
    since = state.waiting_since or now
    until = request.until if request.seconds is None else since + timedelta(seconds=request.seconds)
    is_due = until is not None and until <= now
    delay = (until - now).total_seconds() if until else None
    if not request.subject:
        return (Ok(), state) if is_due else _suspend(turn, replace(state, waiting_since=since), delay)

    # Asked first: a message that is handled in between is then either in the backlog or among the signals.
    may_come = until is not None and is_due and _may_yet_come(turn.settings, flow, request, until)
    for signal in runs.signals(request.subject, start, state.signals):
        if until is None or signal.earliest <= until:
            state = replace(state, signals=(*state.signals, signal.id))
            # A run that no message started may have looked at the tables before this message was applied to them.
            if signal.latest >= start or turn.claim.arrived_at is None:
                return Ok(from_json(runs.signal_payload(signal.id))), state
    if not is_due:
        runs.await_signal(turn.id, request.subject, start, state.signals)
        return _suspend(turn, replace(state, waiting_since=since), delay)
    if may_come and now - (held_since := state.held_since or now) < LONGEST_HOLD:
        return _suspend(turn, replace(state, waiting_since=since, held_since=held_since), HOLD_SECONDS)
    what = f'event "{request.event}"' if request.event else "reply"
    return Fail(f"no {what} came within {request.seconds:g} s", "timeout"), state


def _suspend(turn: Turn, state: RunCheckpoint, delay: float | None) -> tuple[None, RunCheckpoint]:
    """End the turn with the run waiting for `delay` seconds, or without a limit if that is None."""
    turn.checkpoint = msgspec.to_builtins(replace(state, resume=None))
    turn.end(Outcome("waiting", delay))
    return None, state


def _may_yet_come(settings: Settings, flow: Flow, request: WaitRequest, until: datetime) -> bool:
    """Return whether a consumer that brings the event or reply has yet to handle messages from before the deadline."""
    if request.event:
        sources = [event.on for event in settings.events if event.name == request.event]
        consumers = [on.consumer for on in sources if isinstance(on, OnMessage)]
    else:
        consumers = [it.name for it in settings.consumers if flow.reply_topics & {*it.topics, it.queue}]
    return bool(consumers) and reading_gaps.have_backlog(consumers, until)
