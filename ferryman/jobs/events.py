"""Starting an event, and running one of its handlers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ferryman.config.declaration import find
from ferryman.errors import FerrymanError, Outage, storable, suggestion
from ferryman.store.connection.link import link_to
from ferryman.store.jobs import events, job_table
from ferryman.store.jobs.job_table import Outcome, to_json

if TYPE_CHECKING:
    from ferryman.jobs.turn import Turn

MAX_PARAMS = 16 * 2**20


def emit(name: str, params: Mapping[str, object] | None = None, *, using: Any = None) -> list[int]:
    """Start an event on the caller's transaction. Returns the ids of its jobs: one for each handler and each flow."""
    link = link_to(using)
    if not isinstance(params, Mapping | None):
        raise FerrymanError(f'event "{name}": the parameters must be a dictionary, not {type(params).__name__}')
    text = to_json(dict(params or {}))
    if len(text) > MAX_PARAMS:
        raise FerrymanError(f'event "{name}": the parameters are over {MAX_PARAMS} bytes; pass an id instead')
    started = events.start(link, storable(name), text)
    if started is None:
        hint = suggestion(name, events.names(link)) or "; add it to the settings and run `ferryman migrate`"
        raise FerrymanError(f'there is no event "{name}"{hint}')
    return started


def handle(turn: "Turn") -> None:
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
    """With the same parameters and no progress, the new jobs are slowed as this one would have been."""
    repeat = turn.again() if params == job_table.from_json(turn.claim.params) else None
    with turn.transaction():
        started = emit(turn.event or "", params)
        if repeat and repeat.stalls:
            job_table.slow(started, repeat.stalls, repeat.delay or 0)
        turn.end(Outcome("done"))
