"""What a job's function is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

Item = TypeVar("Item")


class Job(ABC):
    """One handler's work on one event. No transaction is implied."""

    id: int
    event: str | None
    params: dict[str, Any]
    checkpoint: Any
    """Any JSON value, at first None. It is saved by `transaction`, and when the job is queued again."""

    @property
    @abstractmethod
    def time_left(self) -> float:
        """Seconds until the time limit, less a safety margin. Zero once the worker is shutting down."""

    @abstractmethod
    def while_time_remains(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, until the time is up. The job is then queued again when its function returns."""

    @abstractmethod
    def progress(self, done: int, total: int | None = None) -> None:
        """Say how far the whole job has come. It is cheap enough to call for every row."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """A transaction that also saves the checkpoint and the progress, and commits only while the job is held."""

    @abstractmethod
    def restart(self, params: Mapping[str, object]) -> None:
        """When the handler returns, end this job and start the event anew, for all its handlers."""
