"""The actors that application code calls. Until one has run, its request is only in Redis."""

from typing import Any

import ferryman
from ferryman.config.loading import load_settings
from ferryman.operations import triage
from ferryman.operations.backfill import start_backfill
from ferryman.operations.messages import filter_of

from .host import hint, stage_actor

# A request is tried again while the database is away, and not when it is refused.
REQUEST_OPTIONS: dict[str, Any] = {
    "throws": (ferryman.FerrymanError, TypeError),
    "max_retries": 1000,
    "min_backoff": 1000,
    "max_backoff": 10_000,
}


@stage_actor(**REQUEST_OPTIONS)
def enqueue(producer: str, key: object = None, **message: Any) -> None:
    """`ferryman.enqueue`, in a transaction of its own."""
    load_settings()
    with ferryman.database.borrowed(), ferryman.database.atomic():
        ferryman.enqueue(producer, key, **message)
    hint("serialize" if message.get("body") is None else "publish")


@stage_actor(**REQUEST_OPTIONS)
def backfill(producer: str, to: str | None = None) -> None:
    """Start a backfill. From then on it is a durable job."""
    settings = load_settings()
    with ferryman.database.borrowed():
        start_backfill(settings, producer, to)


@stage_actor(**REQUEST_OPTIONS)
def requeue(
    direction: str,
    ids: int | list[int] | None = None,
    *,
    by: str = "actors.requeue",
    force: bool = False,
    reserialize: bool = False,
    rate: float | None = None,
    **conditions: Any,
) -> None:
    """`ferryman requeue`, with its filters as keywords. An empty list of ids requeues nothing."""
    if ids == []:
        return
    load_settings()
    chosen = filter_of(direction, () if ids is None else ids, **conditions)
    with ferryman.database.borrowed():
        triage.requeue(chosen, by=by, force=force, reserialize=reserialize, rate=rate)


@stage_actor(**REQUEST_OPTIONS)
def emit(name: str, params: dict[str, Any] | None = None) -> None:
    """`ferryman.emit`, in a transaction of its own."""
    load_settings()
    with ferryman.database.borrowed(), ferryman.database.atomic():
        ferryman.emit(name, params)
    hint("dispatch_jobs")
