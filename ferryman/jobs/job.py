"""The public interface of the job that an event's handler is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

Item = TypeVar("Item")


class Job(ABC):
    """The argument of an event's handler. The handler runs outside any transaction until it opens one.

    Attributes:
        id: The job's id.
        event: The name of the event that started it.
        params: The event's parameters.
        checkpoint: Any JSON value, at first None. It is saved by `transaction`, and when the job is queued again.
    """

    id: int
    event: str | None
    params: dict[str, Any]
    checkpoint: Any

    @property
    @abstractmethod
    def time_left(self) -> float:
        """The seconds until the time limit, less a safety margin. It is zero once the worker is shutting down."""

    @abstractmethod
    def while_time_remains(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield items until the time is up. If it is, the job is queued again when the handler returns.

        Args:
            items: The work that is left after the checkpoint.
        """

    @abstractmethod
    def progress(self, done: int, total: int | None = None) -> None:
        """Report how far the whole job has come. It is cheap enough to call for every row.

        Args:
            done: How many units of work are finished.
            total: How many there are. By default it stays as it was last reported.
        """

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Open a transaction that also saves the checkpoint and the progress.

        It commits only while this worker still holds the job, so each chunk of work is done once.
        """

    @abstractmethod
    def restart(self, params: Mapping[str, object]) -> None:
        """End this job when the handler returns, and emit the event again for all its handlers.

        Args:
            params: The new event's parameters.
        """
