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
    """An alert goes out when a producer or consumer is over one of these, and another when it is back."""

    oldest: Seconds | None = None
    """The age of the oldest message that waits for a worker."""
    failures: Annotated[int, Ge(0)] | None = None
    """Messages that wait for an operator."""
    lag: Annotated[int, Ge(0)] | None = None
    """Messages on the broker that a consumer has not loaded."""
    silence: Seconds | None = None
    """The time since a message last finished."""


@dataclass(frozen=True, kw_only=True)
class Retention(Declaration):
    """How long each thing stays after it has finished. None is for ever."""

    sent: Period | None = timedelta(days=7)
    processed: Period | None = timedelta(days=7)
    duplicate: Period | None = timedelta(days=7)
    cancelled: Period | None = timedelta(days=7)
    discarded: Period | None = timedelta(days=30)
    send_failed: Period | None = None
    processing_failed: Period | None = None
    """A failed message is discarded after this time, and then stays as long as any discarded one."""
    bodies: Period | None = None
    """Drop the body and data of a finished message after this time. By default they stay as long as the message."""
    jobs: Mapping[JobStatus, Period | None] = field(default_factory=dict)
    runs: Mapping[JobStatus, Period | None] = field(default_factory=dict)
    """By status, over `FINISHED_WORK`."""
    receipts: Period | None = timedelta(days=14)
    """For how long a repeated delivery is recognised."""
    audit: Period | None = timedelta(days=365)


FINISHED_WORK: Mapping[JobStatus, timedelta | None] = {
    "done": timedelta(days=7),
    "discarded": timedelta(days=30),
    "failed": None,
}
