"""Checks events and flows for `ferryman check`."""

import inspect
from collections.abc import Iterator, Sequence

from ferryman.config.declaration import find
from ferryman.config.events import Event
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, suggestion
from ferryman.findings import Finding
from ferryman.flows import declaring
from ferryman.flows.folder import LoadedFlow, read_folder
from ferryman.flows.steps import LIBRARY
from ferryman.flows.versions import version
from ferryman.store.jobs import events, job_table
from ferryman.store.upkeep import schema

_MIGRATE = "run `ferryman migrate`"


def findings(settings: Settings) -> list[Finding]:
    """Return the findings about events and flows. It needs an open connection of `ferryman.database`."""
    flows, found = read_folder(settings)
    sound = all(finding.severity == "warning" for finding in found)
    found += _of_handlers(settings, flows)
    trees = {}
    for event in settings.events:
        try:
            if tree := declaring.validate_event(event):
                trees[event.name] = tree
        except FerrymanError as error:
            found.append(_finding(event, error.__cause__ or error))
            sound = False
    if schema.versions() != set(schema.MIGRATIONS):
        return found
    if sound:
        found += _stale(settings, flows)
        names = {number: name for name, number in events.ids().items()}
        steps = declaring.pending_trigger_steps(settings, trees)
        found += [Finding(f'event "{names.get(step.endpoint)}"', step.fault, _MIGRATE) for step in steps]
    return [*found, *_missing_code(settings)]


def file_findings(settings: Settings) -> list[Finding]:
    """Return the findings that need no database."""
    flows, found = read_folder(settings)
    return [*found, *_of_handlers(settings, flows)]


def _finding(event: Event, error: BaseException) -> Finding:
    return Finding.of(str(event), error)


def _of_handlers(settings: Settings, flows: Sequence[LoadedFlow]) -> Iterator[Finding]:
    """Yield the handlers that cannot be called, and the events that start nothing."""
    triggers = {name for it in flows for name in it.flow.triggers}
    used = triggers | {name for it in flows for name, _ in it.flow.awaited}
    for event in settings.events:
        if not event.handlers and event.name not in used:
            fix = suggestion(event.name, triggers)[2:] or "give it a handler, or make it a flow's trigger"
            yield Finding(str(event), "starts nothing", fix, "warning")
        for handler in event.handlers:
            try:
                function = find(handler.function)
                inspect.signature(function).bind(None)
                if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
                    raise TypeError
            except FerrymanError as error:
                yield _finding(event, error)
            except (TypeError, ValueError):
                yield Finding(str(event), f"{handler.name} must be a plain function of one argument, the job")


def _stale(settings: Settings, flows: Sequence[LoadedFlow]) -> Iterator[Finding]:
    """Yield the events and flows of which the database has another version than the settings."""
    differing = declaring.reactions(settings, flows) ^ events.reactions()
    places = {f'flow "{it.name}"' if it.kind == "flow" else f'event "{it.event}"' for it in differing}
    places |= {f'event "{name}"' for name in declaring.event_names(settings, flows) ^ set(events.names())}
    for place in sorted(places):
        yield Finding(place, "the database has another version of it, or none", _MIGRATE)


def _missing_code(settings: Settings) -> Iterator[Finding]:
    """Yield the unfinished jobs that need a handler or a step which this release no longer has."""
    handlers = {(event.name, handler.name) for event in settings.events for handler in event.handlers}
    for event, name, digest, count in job_table.needed():
        if digest is None and (event, name) not in handlers:
            cause = f'{count} job(s) wait for the handler "{name}", which the settings no longer have'
            yield Finding(f'event "{event}"', cause, "put it back, or run `ferryman jobs discard`", "warning")
        for step in version(digest).flow.steps if digest else ():
            try:
                find(None if step.use in LIBRARY else step.use)
            except FerrymanError as error:
                cause = f'{count} unfinished run(s) have the step "{step.id}": {str(error).partition("; ")[0]}'
                yield Finding(f'flow "{name}"', cause, "keep the function until they have finished", "warning")
