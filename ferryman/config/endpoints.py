"""Producers and consumers: the two kinds of endpoint that a register's messages belong to."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Interval

from ferryman.config.declaration import Code, Count, Declaration, Seconds
from ferryman.config.envelopes import Debezium
from ferryman.config.monitoring import Limits
from ferryman.config.sources import Columns, RecordSet, Table, names
from ferryman.store.messages.tables import LANES_PER_ENDPOINT


@dataclass(frozen=True)
class Endpoint(Declaration):
    kind: ClassVar[str]

    name: str
    _: KW_ONLY
    broker: str | None = None
    keep: Literal["latest", "all"] | None = None
    lanes: Annotated[int, Interval(ge=1, le=LANES_PER_ENDPOINT)] = 4
    skip_unchanged: bool = False
    pause_after: Count | None = None
    timeout: Seconds | None = None
    """For one call of the serializer or handler. By default the settings' `handler_timeout`."""
    wait_timeout: Seconds = 86_400
    """How long a message may wait after `Again` or `Wait`, before it fails."""
    rules: str | Path | None = None
    format: str = "json"
    key_format: Literal["text", "avro"] | None = None
    """For a schema registry. By default a producer sends text, and a consumer decodes the keys that are framed."""
    xslt: str | Path | None = None
    contract: str | Path | None = None
    envelope: Literal["debezium"] | Debezium | None = None
    """Send or read change events in the form that Debezium's PostgreSQL connector gives them."""
    limits: Limits | None = None
    """By default the settings' `limits`."""
    formerly: str | Sequence[str] = ()
    """Its earlier name, or several with the oldest first. It takes over their messages, and keeps their defaults."""

    @property
    def debezium(self) -> Debezium | None:
        """The options of its envelope, if it has one."""
        return Debezium() if isinstance(self.envelope, str) else self.envelope

    @property
    def former_names(self) -> tuple[str, ...]:
        return names(self.formerly)

    @property
    def first_name(self) -> str:
        """The name from which its default topic, type or group is made, so that a rename changes none of them."""
        return (*self.former_names, self.name)[0]

    @property
    def latest(self) -> bool:
        return self.keep == "latest"

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


@dataclass(frozen=True, kw_only=True)
class Producer(Endpoint):
    kind: ClassVar[str] = "producer"

    topic: Code | None = None
    """A name, a template over the row, or a function of the `Change`. By default `<deployment>.<producer>`."""
    source: Table | RecordSet | None = None
    key: Columns | None = None
    serializer: Code | None = None
    type: str | None = None
    content_type: str | None = None
    on_capture_error: Literal["record", "raise"] = "record"

    @property
    def captures(self) -> bool:
        return self.source is not None or self.rules is not None

    @property
    def latest(self) -> bool:
        return self.keep == "latest" if self.keep else self.captures and not self.envelope

    @property
    def keeps_before(self) -> bool:
        """Its triggers keep each row as it was and as it became."""
        return isinstance(self.source, Table) and (self.source.before or self.envelope is not None)

    @property
    def message_type(self) -> str:
        """The type of its messages that name none."""
        return self.type or self.first_name

    @property
    def routed(self) -> bool:
        """Its topic depends on the message."""
        return callable(self.topic) or "{" in (self.topic or "")


@dataclass(frozen=True, kw_only=True)
class Consumer(Endpoint):
    kind: ClassVar[str] = "consumer"

    topics: Sequence[str]
    handler: Code | None = None
    handlers: Mapping[str, Code] = field(default_factory=dict)
    """By the message's type, else by its topic. `handler` takes the rest."""
    group: str | None = None
    start: Literal["earliest", "latest"] = "earliest"
    queue: str | None = None
    exchanges: Sequence[str] = ()
    binary: bool = False
    suppress: Sequence[str] = ()
    hold_key: bool = False
    max_backlog: Count = 100_000
    """Loading pauses while more messages than this wait for the handler."""
    using: Any = None
    """The ORM connection or session that the handler writes on, or its dotted name."""
