"""Starts events, and runs their handlers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ferryman.config.declaration import find
from ferryman.errors import FerrymanError, Outage, storable, suggestion
from ferryman.store.connection import asynchronous
from ferryman.store.connection.link import link_to
from ferryman.store.jobs import events, job_table
from ferryman.store.jobs.job_table import Outcome, to_json

if TYPE_CHECKING:
    from ferryman.jobs.turn import Turn

MAX_PARAMS = 16 * 2**20


def emit(name: str, params: Mapping[str, object] | None = None, *, using: Any = None) -> list[int]:
    """Start an event in the caller's transaction, and return the ids of its jobs: one for each handler and each flow.

    Args:
        name: The event's name.
        params: What its handlers and flows are given. It is stored as JSON.
        using: The application's connection or session. By default it is `ferryman.database`.
    """
    link = link_to(using)
    started: list[int] | None = link.value(events.START, _arguments(name, params))
    if started is None:
        raise _unknown(name, events.names(link))
    return started


async def emit_async(name: str, params: Mapping[str, object] | None = None, *, using: Any) -> list[int]:
    """Do what `emit` does, with the same arguments, on an asynchronous connection such as `enqueue_async` takes."""
    ((started,),) = await asynchronous.rows(using, events.START, _arguments(name, params))
    if started is None:
        raise _unknown(name, [known for (known,) in await asynchronous.rows(using, events.NAMES)])
    return list(started)


def _arguments(name: str, params: Mapping[str, object] | None) -> list[str]:
    if not isinstance(params, Mapping | None):
        raise FerrymanError(f'event "{name}": the parameters must be a dictionary, not {type(params).__name__}')
    text = to_json(dict(params or {}))
    if len(text) > MAX_PARAMS:
        raise FerrymanError(f'event "{name}": the parameters are over {MAX_PARAMS} bytes; pass an id instead')
    return [storable(name), text]


def _unknown(name: str, known: list[str]) -> FerrymanError:
    hint = suggestion(name, known) or "; add it to the settings and run `ferryman migrate`"
    return FerrymanError(f'there is no event "{name}"{hint}')


def handle(turn: "Turn") -> None:
    """Call the handler that a job is for, under its time limit."""
    declared = (handler for event in turn.settings.events if event.name == turn.event for handler in event.handlers)
    handler = next((handler for handler in declared if handler.name == turn.claim.name), None)
    if handler is None:
        # During a deploy another worker may have it.
        raise Outage(f'the settings have no handler "{turn.claim.name}" of event "{turn.event}"')
    function, limit = find(handler.function), handler.timeout or turn.settings.job_timeout
    turn.allow(limit)
    with turn.running_users_code(limit):
        function(turn)
    if turn.restarting is not None:
        _restart(turn, turn.restarting)


def _restart(turn: "Turn", params: Mapping[str, object]) -> None:
    """End the job and emit its event again. With the same parameters and no progress, the new jobs are delayed."""
    repeat = turn.again() if params == job_table.from_json(turn.claim.params) else None
    with turn.transaction():
        started = emit(turn.event or "", params)
        if repeat and repeat.stalls:
            job_table.slow(started, repeat.stalls, repeat.delay or 0)
        turn.end(Outcome("done"))
