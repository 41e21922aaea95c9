"""What is watched and for how long things are kept: limits and retention."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Literal

from annotated_types import Ge, Interval

from ferryman.config.declaration import Declaration, Seconds

Period = Annotated[timedelta, Interval(ge=timedelta(seconds=1), le=timedelta(days=36_500))]
JobStatus = Literal["done", "discarded", "failed"]


@dataclass(frozen=True, kw_only=True)
class Limits(Declaration):
    """Says when to alert about a producer or consumer. Another alert goes out when it is back within the limit.

    Args:
        oldest: The greatest age, in seconds, of a message that waits for a worker.
        failures: The most messages that may wait for an operator.
        lag: The most messages on the broker that a consumer has not read.
        silence: The most seconds since a message last finished.
    """

    oldest: Seconds | None = None
    failures: Annotated[int, Ge(0)] | None = None
    lag: Annotated[int, Ge(0)] | None = None
    silence: Seconds | None = None


@dataclass(frozen=True, kw_only=True)
class Retention(Declaration):
    """Says how long each thing is kept after it has finished. None keeps it for ever.

    Args:
        sent: Outgoing messages that the broker has confirmed.
        processed: Incoming messages that a handler has applied.
        duplicate: Messages that were superseded, or were repeats.
        cancelled: Changes for which there was nothing to send.
        discarded: Messages that were given up.
        send_failed: Messages that the broker refused. They are discarded after this time, and then kept as such.
        processing_failed: Messages whose serializer or handler failed. They are discarded in the same way.
        bodies: The body and data of a finished message. By default they stay as long as the message.
        jobs: Finished jobs, by status. By default `done` is 7 days, `discarded` 30 days and `failed` for ever.
        runs: Finished runs of flows, by status, with the same defaults.
        receipts: The records by which a repeated delivery is recognised.
        audit: The record of what operators did.
    """

    sent: Period | None = timedelta(days=7)
    processed: Period | None = timedelta(days=7)
    duplicate: Period | None = timedelta(days=7)
    cancelled: Period | None = timedelta(days=7)
    discarded: Period | None = timedelta(days=30)
    send_failed: Period | None = None
    processing_failed: Period | None = None
    bodies: Period | None = None
    jobs: Mapping[JobStatus, Period | None] = field(default_factory=dict)
    runs: Mapping[JobStatus, Period | None] = field(default_factory=dict)
    receipts: Period | None = timedelta(days=14)
    audit: Period | None = timedelta(days=365)


FINISHED_WORK: Mapping[JobStatus, timedelta | None] = {
    "done": timedelta(days=7),
    "discarded": timedelta(days=30),
    "failed": None,
}
