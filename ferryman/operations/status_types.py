"""The values that `status` gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ferryman.findings import Finding
from ferryman.operations.jobs import JobState
from ferryman.store.messages.controls import Pause
from ferryman.store.reports.message_filter import FAILED
from ferryman.store.reports.overview import WorkerState


@dataclass(frozen=True)
class EndpointStatus:
    """The counts of one producer's or consumer's messages."""

    kind: str
    name: str
    broker: str
    retired: bool
    counts: Mapping[str, int]
    """For every status of its register. A finished status counts what is in the history."""
    capped: bool
    """Counting stopped early: more are new or ready than the counts say."""
    held: int
    """Those of the new and ready that are behind a failed or waiting message of their key."""
    last_hour: Mapping[str, int]
    """What finished in the last hour, by status."""
    oldest_seconds: float | None
    """How long the oldest message has waited for a worker."""
    last_finished_at: datetime | None
    """To the minute."""
    paused: list[str]
    lag: int | None
    """Messages that wait on the broker, if it was asked."""

    @property
    def direction(self) -> str:
        return "outgoing" if self.kind == "producer" else "incoming"

    @property
    def pending(self) -> int:
        """The backlog: the unfinished messages that have not failed and are not delayed."""
        return sum(self.counts.get(status, 0) for status in ("new", "ready", "waiting"))

    @property
    def failed(self) -> int:
        return sum(self.counts.get(status, 0) for status in FAILED)

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


@dataclass(frozen=True)
class StageStatus:
    """How many workers a stage has, and how many it may have."""

    name: str
    workers: int
    maximum: int
    """For `load`, of each consumer."""
    overridden: bool
    """The maximum is an operator's, and not the settings'."""
    dispatched_at: datetime | None


@dataclass(frozen=True)
class Status:
    """The state of a deployment at one moment."""

    at: datetime
    endpoints: list[EndpointStatus]
    stages: list[StageStatus]
    workers: list[WorkerState]
    pauses: list[Pause]
    jobs: list[JobState]
    """Those that are running, have reported progress, or are slowed."""
    findings: list[Finding]
    """Errors first. An error means that messages do not flow or need an operator."""

    @property
    def healthy(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)


def span(seconds: float) -> str:
    """Return a length of time in its largest sensible unit, such as `5 min`."""
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
