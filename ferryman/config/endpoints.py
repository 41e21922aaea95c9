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
    """The options that producers and consumers share. `Producer` and `Consumer` document them."""

    kind: ClassVar[str]

    name: str
    _: KW_ONLY
    broker: str | None = None
    keep: Literal["latest", "all"] | None = None
    lanes: Annotated[int, Interval(ge=1, le=LANES_PER_ENDPOINT)] = 4
    skip_unchanged: bool = False
    pause_after: Count | None = None
    timeout: Seconds | None = None
    wait_timeout: Seconds = 86_400
    rules: str | Path | None = None
    format: str = "json"
    key_format: Literal["text", "avro"] | None = None
    xslt: str | Path | None = None
    contract: str | Path | None = None
    envelope: Literal["debezium"] | Debezium | None = None
    limits: Limits | None = None
    formerly: str | Sequence[str] = ()

    @property
    def debezium(self) -> Debezium | None:
        """The options of its envelope, if it has one."""
        return Debezium() if isinstance(self.envelope, str) else self.envelope

    @property
    def former_names(self) -> tuple[str, ...]:
        """Its earlier names, with the oldest first."""
        return names(self.formerly)

    @property
    def first_name(self) -> str:
        """The name from which its default topic, type or group is made, so that a rename changes none of them."""
        return (*self.former_names, self.name)[0]

    @property
    def latest(self) -> bool:
        """Whether a later message of a key supersedes those that still wait."""
        return self.keep == "latest"

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


@dataclass(frozen=True, kw_only=True)
class Producer(Endpoint):
    """Sends messages to a broker: the rows of a source as they change, and whatever the application enqueues.

    Args:
        name: The name by which `enqueue` and operators know it.
        topic: A topic's name, a template over the row such as `"orders.{region}"`, or a function of the `Change` that
            returns one topic or several. By default it is `<deployment>.<producer>`.
        source: The table whose changes are captured. Without one, the producer sends what is enqueued.
        key: The columns that make a message's key. By default they are the primary key, or a record set's `by`.
        serializer: A function from a `Change` to its body or bodies, or its dotted name. By default the body is the
            data as JSON.
        type: The type of the messages that name none. By default it is the producer's name.
        content_type: The media type of the messages that name none.
        on_capture_error: If a trigger fails, `"record"` lets the write through and reports it, and `"raise"` aborts it.
        broker: Its broker's name in `Settings(brokers=)`. It is needed only if there are several.
        keep: `"latest"` sends only the newest waiting state of a key, and `"all"` sends every change in order. By
            default it is `"latest"` for a source without an envelope, and otherwise `"all"`.
        lanes: How many queues its keys are divided among, which is the most workers of a stage that can serve it.
        skip_unchanged: Whether to skip a body that equals the last one sent for its key.
        pause_after: Pause the stage after this many failures in a row.
        timeout: The time limit of one call of the serializer, in seconds. By default it is the settings'
            `handler_timeout`.
        wait_timeout: For how many seconds the serializer may keep raising `Again` before the message fails.
        rules: The path of a rules file that makes the bodies, in place of a source and a serializer.
        format: The bodies' format: `"json"`, `"xml"`, `"avro"` or `"json_schema"`. The last two use a schema registry.
        key_format: Under a schema registry, whether keys are sent as `"text"`, which is the default, or as `"avro"`.
        xslt: The path of a stylesheet that is applied to each XML body.
        contract: The path of a JSON Schema, an XSD or an Avro schema that each body must satisfy.
        envelope: `"debezium"` or a `Debezium`, to send the change events that Debezium's PostgreSQL connector would.
        limits: When to alert about it. By default they are the settings' `limits`.
        formerly: Its earlier name, or several with the oldest first. It takes over their messages, and keeps their
            default topic and type.
    """

    kind: ClassVar[str] = "producer"

    topic: Code | None = None
    source: Table | RecordSet | None = None
    key: Columns | None = None
    serializer: Code | None = None
    type: str | None = None
    content_type: str | None = None
    on_capture_error: Literal["record", "raise"] = "record"

    @property
    def captures(self) -> bool:
        """Whether triggers register its messages."""
        return self.source is not None or self.rules is not None

    @property
    def latest(self) -> bool:
        """Whether a later message of a key supersedes those that still wait."""
        return self.keep == "latest" if self.keep else self.captures and not self.envelope

    @property
    def keeps_before(self) -> bool:
        """Whether its triggers keep each row as it was and as it became."""
        return isinstance(self.source, Table) and (self.source.before or self.envelope is not None)

    @property
    def message_type(self) -> str:
        """The type of its messages that name none."""
        return self.type or self.first_name

    @property
    def routed(self) -> bool:
        """Whether its topic depends on the message."""
        return callable(self.topic) or "{" in (self.topic or "")


@dataclass(frozen=True, kw_only=True)
class Consumer(Endpoint):
    """Reads messages from a broker into the inbox, and applies each with a handler or with rules.

    Args:
        name: The name by which operators know it.
        topics: The topics to read or, for RabbitMQ, the binding masks.
        handler: A function of the body and the `Incoming`, or its dotted name.
        handlers: Handlers by the message's type, or else by its topic. `handler` takes the other messages.
        group: The Kafka consumer group. By default it is `<deployment>.<consumer>`.
        start: Where a new group begins to read.
        queue: The RabbitMQ queue. By default it is named like the group.
        exchanges: The RabbitMQ exchanges that the queue is bound to. By default it is the broker's own.
        binary: Whether the handler gets the body as bytes, and not as text.
        suppress: The names of producers that must not capture the handler's writes.
        hold_key: Whether a failed message holds back the later messages of its key.
        max_backlog: Reading pauses while more messages than this wait for the handler.
        using: The ORM connection or session that the handler writes on, or its dotted name. By default it is
            `ferryman.database`.
        broker: Its broker's name in `Settings(brokers=)`. It is needed only if there are several.
        keep: `"all"`, the default, handles every message. `"latest"` handles only the newest waiting message of a key.
        lanes: How many queues its keys are divided among. With 1, all messages are handled in order of arrival.
        skip_unchanged: Whether to skip a body that equals the last one handled for its key.
        pause_after: Pause handling after this many failures in a row.
        timeout: The time limit of one call of the handler, in seconds. By default it is the settings'
            `handler_timeout`.
        wait_timeout: For how many seconds a message may wait after `Again` or `Wait` before it fails.
        rules: The path of a rules file that writes the messages to tables, in place of a handler.
        format: The bodies' format: `"json"`, `"xml"`, `"avro"` or `"json_schema"`. The last two use a schema registry.
        key_format: Under a schema registry, whether keys are `"text"` or `"avro"`. By default a key is decoded if it
            has the registry's framing.
        xslt: The path of a stylesheet that is applied to each XML body first.
        contract: The path of a JSON Schema, an XSD or an Avro schema that each body must satisfy.
        envelope: `"debezium"` or a `Debezium`, to read Debezium's change events as rows and tombstones.
        limits: When to alert about it. By default they are the settings' `limits`.
        formerly: Its earlier name, or several with the oldest first. It takes over their messages, and keeps their
            default group.
    """

    kind: ClassVar[str] = "consumer"

    topics: Sequence[str]
    handler: Code | None = None
    handlers: Mapping[str, Code] = field(default_factory=dict)
    group: str | None = None
    start: Literal["earliest", "latest"] = "earliest"
    queue: str | None = None
    exchanges: Sequence[str] = ()
    binary: bool = False
    suppress: Sequence[str] = ()
    hold_key: bool = False
    max_backlog: Count = 100_000
    using: Any = None
