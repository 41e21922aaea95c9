"""Emitting an event by hand."""

from typing import Any

from ferryman.jobs import events
from ferryman.operations import audit
from ferryman.store.connection.link import db


def emit(name: str, params: dict[str, Any], *, by: str) -> list[int]:
    """Emit an event in the name of the operator `by`, and return the ids of the jobs and runs that it starts."""
    with db.atomic():
        started = events.emit(name, params)
        audit.record(by, "emit", f'event "{name}"')
    return started
