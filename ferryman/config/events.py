"""Events: long work that is started by name, and what starts it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any

from annotated_types import Interval

from ferryman.config.declaration import Code, Declaration, Seconds
from ferryman.config.sources import Columns
from ferryman.errors import suggestion
from ferryman.findings import Finding

Priority = Annotated[int, Interval(ge=-(2**31), lt=2**31)]


@dataclass(frozen=True)
class EventHandler(Declaration):
    """A function that runs as a job each time its event starts.

    Args:
        function: A function of one argument, the `Job`, or its dotted name.
        timeout: The time limit of one call, in seconds. By default it is the settings' `job_timeout`.
        priority: Of a pool's queued jobs, the one with the highest priority is taken first.
        pool: The name of a pool with workers of its own. By default the job shares the unnamed pool.
    """

    function: Code
    _: KW_ONLY
    timeout: Seconds | None = None
    priority: Priority = 0
    pool: str = ""

    @property
    def name(self) -> str:
        """The function's dotted name, by which its jobs find it again."""
        if isinstance(self.function, str):
            return self.function
        named: Any = self.function if hasattr(self.function, "__qualname__") else type(self.function)
        return f"{named.__module__}.{named.__qualname__}"


@dataclass(frozen=True)
class OnChange(Declaration):
    """Starts an event when a row comes to meet a condition, or changes while it meets it.

    Args:
        table: The table to watch. It needs a primary key.
        where: The condition, in SQL. By default every row meets it.
        columns: The columns whose changes start the event, or "*" for all. They are among its parameters.
        deleted: Whether the event also starts when such a row is deleted, or stops meeting the condition.
    """

    table: str
    _: KW_ONLY
    where: str | None = None
    columns: Columns = ()
    deleted: bool = False


@dataclass(frozen=True)
class OnMessage(Declaration):
    """Starts an event when a consumer has processed a message.

    Args:
        consumer: The consumer's name.
        topic: If given, only messages from this topic start the event.
        type: If given, only messages of this type start the event.
    """

    consumer: str
    _: KW_ONLY
    topic: str | None = None
    type: str | None = None


@dataclass(frozen=True)
class Event(Declaration):
    """Work that is started by name, with parameters. Each of its handlers and flows runs as a durable job.

    Args:
        name: The name that `emit` and a flow's `trigger` use.
        handlers: The functions to run.
        on: A change or a message that starts the event.
        cron: A schedule on which it starts, as a crontab line.
        timezone: The schedule's time zone, such as "Europe/Paris".
        params: The parameters with which the schedule starts it.
    """

    name: str
    handlers: Sequence[EventHandler] = ()
    _: KW_ONLY
    on: OnChange | OnMessage | None = None
    cron: str | None = None
    timezone: str = "UTC"
    params: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f'event "{self.name}"'


def event_faults(events: Sequence[Event], consumers: Sequence[str]) -> Iterator[Finding]:
    """Yield the mistakes in the declared `events`, given the names of the deployment's `consumers`."""
    for name, count in Counter(map(str, events)).items():
        if count > 1:
            yield Finding(name, "is declared twice", "list all its handlers in one")
    for event in events:
        for name, count in Counter(handler.name for handler in event.handlers).items():
            if count > 1:
                yield Finding(str(event), f'has the handler "{name}" twice', "keep one")
        if isinstance(event.on, OnMessage) and (name := event.on.consumer) not in consumers:
            yield Finding(str(event), f'there is no consumer "{name}"{suggestion(name, consumers)}')
