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
    function: Code
    _: KW_ONLY
    timeout: Seconds | None = None
    """For one call. By default the settings' `job_timeout`."""
    priority: Priority = 0
    pool: str = ""

    @property
    def name(self) -> str:
        """What its jobs know it by."""
        if isinstance(self.function, str):
            return self.function
        named: Any = self.function if hasattr(self.function, "__qualname__") else type(self.function)
        return f"{named.__module__}.{named.__qualname__}"


@dataclass(frozen=True)
class OnChange(Declaration):
    """A row comes to meet `where`, or one of its `columns` changes while it does. "*" is every column."""

    table: str
    _: KW_ONLY
    where: str | None = None
    columns: Columns = ()
    deleted: bool = False
    """Also when such a row is deleted, or stops meeting `where`."""


@dataclass(frozen=True)
class OnMessage(Declaration):
    """The consumer has processed a message."""

    consumer: str
    _: KW_ONLY
    topic: str | None = None
    type: str | None = None


@dataclass(frozen=True)
class Event(Declaration):
    name: str
    handlers: Sequence[EventHandler] = ()
    _: KW_ONLY
    on: OnChange | OnMessage | None = None
    cron: str | None = None
    timezone: str = "UTC"
    params: Mapping[str, Any] = field(default_factory=dict)
    """The parameters of a start by `cron`."""

    def __str__(self) -> str:
        return f'event "{self.name}"'


def event_faults(events: Sequence[Event], consumers: Sequence[str]) -> Iterator[Finding]:
    for name, count in Counter(map(str, events)).items():
        if count > 1:
            yield Finding(name, "is declared twice", "list all its handlers in one")
    for event in events:
        for name, count in Counter(handler.name for handler in event.handlers).items():
            if count > 1:
                yield Finding(str(event), f'has the handler "{name}" twice', "keep one")
        if isinstance(event.on, OnMessage) and (name := event.on.consumer) not in consumers:
            yield Finding(str(event), f'there is no consumer "{name}"{suggestion(name, consumers)}')
