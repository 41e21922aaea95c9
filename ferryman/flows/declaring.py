"""Stores the settings' events and flows in the database, and installs their triggers, for `ferryman migrate`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ferryman.config.events import Event, OnChange
from ferryman.config.settings import Settings
from ferryman.config.sources import names
from ferryman.errors import FerrymanError
from ferryman.flows.folder import LoadedFlow, read_folder
from ferryman.formats.yaml_file import Mistakes
from ferryman.jobs.cron import Cron
from ferryman.store.capture import catalog, documents, trigger_steps
from ferryman.store.capture.documents import Shape, Tree
from ferryman.store.capture.triggers import Capture
from ferryman.store.connection.link import db
from ferryman.store.jobs import events
from ferryman.store.jobs.events import Reaction
from ferryman.store.jobs.job_table import to_json
from ferryman.store.upkeep import schema

FAMILY = "event"


def declare(settings: Settings, lock_wait: float, waiting: Callable[[], None]) -> Iterator[str]:
    """Store the events and flows, and yield a line for each change. If one is faulty, raise and change nothing.

    Args:
        settings: The deployment's settings.
        lock_wait: The seconds to wait for a table's lock at one time.
        waiting: Called when a lock was not granted in that time.
    """
    flows, found = read_folder(settings)
    if errors := [finding for finding in found if finding.severity == "error"]:
        raise Mistakes(errors)
    trees = {event.name: tree for event in settings.events if (tree := validate_event(event))}
    yield from schema.exclusively(partial(_store, settings, flows), lock_wait, waiting)
    by_id = {number: name for name, number in events.ids().items()}
    for step in pending_trigger_steps(settings, trees):
        if schema.exclusively(partial(_take, step, settings, trees), lock_wait, waiting):
            yield f'event "{by_id.get(step.endpoint)}": {step.done}'
    for name, count, error in events.capture_errors(clear=True):
        yield f'event "{name}": was not started in {count} transaction(s): {error}'


def event_names(settings: Settings, flows: Sequence[LoadedFlow]) -> set[str]:
    """Return the names of all events. A flow's trigger counts as one without being in the settings."""
    return {event.name for event in settings.events} | {name for it in flows for name in it.flow.triggers}


def reactions(settings: Settings, flows: Sequence[LoadedFlow]) -> set[Reaction]:
    """Return what each event starts: a job for each of its handlers, and a run of each flow that it triggers."""
    return {
        Reaction(event.name, "event", handler.name, handler.pool, handler.priority, position)
        for event in settings.events
        for position, handler in enumerate(event.handlers)
    } | {
        Reaction(event, "flow", flow.name, flow.pool, flow.priority, 0, digest, flow.steps[0].id, flow.key_pieces)
        for flow, digest in ((it.flow, it.digest) for it in flows)
        for event in flow.triggers
    }


def validate_event(event: Event) -> Tree | None:
    """Raise if the event's schedule or condition is faulty. Return the table that it watches, if any."""
    try:
        if event.cron:
            Cron(event.cron, event.timezone)
            to_json(dict(event.params))
        return _tree(event.on) if isinstance(event.on, OnChange) else None
    except FerrymanError as error:
        raise FerrymanError(f"{event}: {error}") from error


def pending_trigger_steps(settings: Settings, trees: dict[str, Tree]) -> list[trigger_steps.TriggerStep]:
    """Return the changes that would make the tables' triggers match the `OnChange` events."""
    ids = events.ids()
    captures = [
        Capture(
            ids[event.name],
            f"event:{event.name}",
            broker="",
            lanes=1,
            tree=trees[event.name],
            keeps_rows=True,
            on_error="record",
            on_truncate="tombstones",
            family=FAMILY,
            sink=events.capture_sink(event.name, trees[event.name], event.on.deleted),
        )
        for event in settings.events
        if isinstance(event.on, OnChange) and event.name in trees and event.name in ids
    ]
    return list(trigger_steps.steps(captures, FAMILY))


def _take(step: trigger_steps.TriggerStep, settings: Settings, trees: dict[str, Tree]) -> bool:
    """Apply one change to the triggers, unless another `migrate` has done so. Return whether it was needed."""
    if due := step.as_of_now(pending_trigger_steps(settings, trees)):
        db.run(due.sql)
    return bool(due)


def _tree(on: OnChange) -> Tree:
    table = catalog.relation(on.table)
    if table.kind not in ("r", "p") or not table.primary_key:
        raise FerrymanError(f'"{table.name}" is not a table with a primary key, so its changes cannot be captured')
    chosen = [] if on.columns == "*" else [table.column(name).name for name in names(on.columns)]
    columns = None if on.columns == "*" else tuple(dict.fromkeys([*table.primary_key, *chosen]))
    tree = documents.resolve(Shape(on.table, columns=columns, where=on.where))
    documents.require_readable(tree)
    return tree


def _store(settings: Settings, flows: Sequence[LoadedFlow]) -> list[str]:
    """Write the events and the flows' versions if they have changed, and return a line for each change."""
    known, before = set(events.names()), events.reactions()
    wanted, after = event_names(settings, flows), reactions(settings, flows)
    if (known, before) == (wanted, after):
        return []
    for it in flows:
        events.store_definition(it.digest, it.flow.name, it.body, it.flow.awaited)
    events.declare(wanted, after)
    changed = (wanted - known) | {it.event for it in before ^ after if it.kind == "event" and it.event in wanted}
    new, old = ({it.name for it in side if it.kind == "flow"} for side in (after - before, before - after))
    return [
        *(f'event "{name}": declared' for name in sorted(changed)),
        *(f'event "{name}": retired; its jobs are kept' for name in sorted(known - wanted)),
        *(f'flow "{name}": declared' for name in sorted(new)),
        *(f'flow "{name}": retired; its runs go on' for name in sorted(old - {it.flow.name for it in flows})),
    ]
