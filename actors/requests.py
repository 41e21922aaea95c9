"""The actors that application code calls. Until one has run, its request is only in Redis."""

import logging
from typing import Any

import dramatiq

import ferryman
from ferryman.config.loading import load_settings
from ferryman.errors import describe
from ferryman.operations import triage
from ferryman.operations.backfill import start_backfill
from ferryman.operations.messages import filter_of, narrowed_to_cause

from .broker import QUEUE, broker
from .host import hint, stage_actor

log = logging.getLogger("ferryman")

# A request is tried again while the database is away, and not when it is refused.
REQUEST_OPTIONS: dict[str, Any] = {
    "throws": (ferryman.FerrymanError, TypeError),
    "max_retries": 1000,
    "min_backoff": 1000,
    "max_backoff": 10_000,
}


class Refusals(dramatiq.Middleware):
    """Logs why a request was refused, and keeps its arguments, which may be secret, out of Dramatiq's own log."""

    def before_worker_boot(self, _: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        logging.getLogger("dramatiq.worker.WorkerThread").addFilter(_without_arguments)

    def after_process_message(
        self, _: dramatiq.Broker, message: Any, *, result: object = None, exception: BaseException | None = None
    ) -> None:
        if exception and message.queue_name == QUEUE and isinstance(exception, REQUEST_OPTIONS["throws"]):
            log.error("actors.%s is refused, and will not be tried again: %s", message.actor_name, describe(exception))


def _without_arguments(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(
            it.actor_name if isinstance(it, dramatiq.MessageProxy) and it.queue_name == QUEUE else it
            for it in record.args
        )
    return True


broker.add_middleware(Refusals())


@stage_actor(**REQUEST_OPTIONS)
def enqueue(producer: str, key: object = None, **message: Any) -> None:
    """Register a message in a transaction of its own. The arguments are those of `ferryman.enqueue`."""
    load_settings()
    with ferryman.database.borrowed(), ferryman.database.atomic():
        ferryman.enqueue(producer, key, **message)
    hint("serialize" if message.get("body") is None else "publish")


@stage_actor(**REQUEST_OPTIONS)
def backfill(producer: str, to: str | None = None) -> None:
    """Start a backfill, which from then on is a durable job.

    Args:
        producer: The producer whose rows are registered.
        to: A topic or routing key to send them to, in place of the producer's own.
    """
    settings = load_settings()
    with ferryman.database.borrowed():
        start_backfill(settings, producer, to, by="actors.backfill")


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
    """Requeue messages as `ferryman requeue` does.

    Args:
        direction: `outgoing` or `incoming`.
        ids: The messages' ids. An empty list requeues nothing, and None leaves the choice to `conditions`.
        by: The name that the audit log records.
        force: As the command's `--force`.
        reserialize: As the command's `--reserialize`.
        rate: The most messages to requeue in a second.
        conditions: The command's filters, as keywords.
    """
    if ids == []:
        return
    load_settings()
    chosen = filter_of(direction, () if ids is None else ids, **conditions)
    with ferryman.database.borrowed():
        triage.requeue(narrowed_to_cause(chosen), by=by, force=force, reserialize=reserialize, rate=rate)


@stage_actor(**REQUEST_OPTIONS)
def emit(name: str, params: dict[str, Any] | None = None) -> None:
    """Emit an event in a transaction of its own. The arguments are those of `ferryman.emit`."""
    load_settings()
    with ferryman.database.borrowed(), ferryman.database.atomic():
        ferryman.emit(name, params)
    hint("dispatch_jobs")
