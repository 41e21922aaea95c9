"""The interfaces that a transport implements, and the values that pass through them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import msgspec

from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.transports.offsets import MemoryOffsets, OffsetStore, Positions, Progress
from ferryman.transports.schema_registry import SchemaRegistry

HeaderPairs = Sequence[tuple[str, bytes | None]]


class Envelope(msgspec.Struct, gc=False):
    """A message on its way to a broker.

    Attributes:
        topic: Its topic or routing key.
        key: Its key, if it has one.
        body: Its body, or None for a tombstone.
        id: Its id, which is the same if it is sent again.
        sequence: A number that increases with each message of a key.
        time: When it was registered, in RFC 3339.
        type: Its CloudEvents type.
        content_type: The body's media type.
        state: Whether it is the whole state of its key, so that a receiver may drop it for one with a higher sequence.
        headers: The application's own headers, as name and value pairs.
        reply_to: The topic on which an answer is expected.
        correlation_id: What ties an answer to its request.
        ordering_key: Envelopes of one batch that share it must arrive in order, with no gap. None asks for no order.
        producer: The producer's name. A state carries it, because several producers may use one topic and its keys.
        default_topic: Whether the topic is its producer's own. Otherwise the message named it, as a reply does.
    """

    topic: str
    key: bytes | None
    body: bytes | None
    id: str
    sequence: int
    time: str
    type: str
    content_type: str | None
    state: bool
    headers: HeaderPairs = ()
    reply_to: str | None = None
    correlation_id: str | None = None
    ordering_key: str | None = None
    producer: str = ""
    default_topic: bool = False


class Deferral(NamedTuple):
    """Why one message could not be sent for now, and in how many seconds to try it again."""

    reason: str
    seconds: float


@dataclass
class Report:
    """The result of sending a batch, by index. An envelope that is neither refused nor unsent is confirmed.

    Attributes:
        partitions: The partition in which the broker stored each message, or -1 if it has no such thing.
        offsets: Each message's offset there, or -1.
        refused: The messages that the broker will not take as they are, with the reason. Each costs an attempt.
        unsent: The messages held back by a failure of their ordering key, or left unconfirmed by an outage. They cost
            no attempt.
        outage: Why the broker cannot take messages for now.
        untried: Those of `unsent` that certainly never left. Any other may still arrive, so its key's state is
            repeated later.
        deferred: Those of `unsent` that should be retried later, so that meanwhile they hold back only their own keys.
            With an `outage` beside them, the sender cannot yet tell whether the trouble is theirs or the broker's.
        retry_after: For how many seconds a `throttled` broker has asked to be left alone.
    """

    partitions: list[int]
    offsets: list[int]
    refused: dict[int, str] = field(default_factory=dict)
    unsent: set[int] = field(default_factory=set)
    outage: str | None = None
    untried: set[int] = field(default_factory=set)
    deferred: dict[int, Deferral] = field(default_factory=dict)
    retry_after: float | None = None


class Record(msgspec.Struct, gc=False):
    """A message as a broker delivered it.

    Attributes:
        topic: Its topic or routing key.
        key: Its key, if it has one.
        body: Its body, or None for a tombstone.
        headers: All of its headers, as name and value pairs.
        timestamp: The broker's time for the message, in seconds since the epoch.
        partition: Its partition, on a broker that keeps a log.
        offset: Its offset in that partition.
        message_id: The id that its sender gave it. With `source`, it tells a repeat.
        source: The name of the deployment or system that sent it.
        type: The type that its sender gave it.
        content_type: The body's media type.
        reply_to: The topic on which an answer is expected.
        correlation_id: What ties an answer to its request.
        state_sequence: The envelope's sequence, if a Ferryman sent it as a state.
        fault: Why a part of the message could not be read. Such a message is stored as failed.
        state_of: The producer whose state it is.
    """

    topic: str
    key: bytes | None
    body: bytes | None
    headers: HeaderPairs
    timestamp: float | None
    partition: int | None = None
    offset: int | None = None
    message_id: str | None = None
    source: str | None = None
    type: str | None = None
    content_type: str | None = None
    reply_to: str | None = None
    correlation_id: str | None = None
    state_sequence: int | None = None
    fault: str | None = None
    state_of: str | None = None


@dataclass(frozen=True)
class Subscription:
    """What a consumer reads from its broker.

    Attributes:
        consumer: The consumer's name.
        topics: Its topics, or its masks of routing keys.
        group: Its consumer group.
        start: Where a new group begins: "earliest" or "latest".
        queue: Its queue, on a broker that has queues.
        exchanges: The exchanges that the queue is bound to, if not the broker's own.
        offsets: How far the consumer has loaded each partition. A broker that keeps no log does not use it.
        reader_id: An id that a reader shares only with the reader that replaces it after an outage.
    """

    consumer: str
    topics: tuple[str, ...]
    group: str
    start: str = "earliest"
    queue: str | None = None
    exchanges: tuple[str, ...] = ()
    offsets: OffsetStore = field(default_factory=MemoryOffsets, compare=False)
    reader_id: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Topology:
    """The topics and subscriptions that a deployment uses on one broker."""

    topics: tuple[tuple[str, str], ...]
    """Each producer that has a fixed topic, and that topic."""
    subscriptions: tuple[Subscription, ...]


class Sender(Protocol):
    """Sends batches to a broker. It lives as long as its process, whose threads share it."""

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        """Send the `envelopes`, and wait for the broker's answer to each. Failures are reported, never raised.

        A broker that stops answering ends the call within about five seconds. One that is only slow is waited for.
        Once `may_go_on()` is false (the lease has run out, or the process is stopping) nothing more is handed to the
        broker. Nothing stays queued in the client afterwards.
        """

    def close(self) -> None:
        """Close the connections. It is called once, as the process stops."""


class Reader(Protocol):
    """Reads a subscription, in one thread. Any call may raise `Outage`; it is then closed, and another is opened."""

    def read(self, rows: int, size: int, timeout: float) -> list[Record]:
        """Return up to `rows` records, of about `size` bytes at most. Wait `timeout` seconds for the first."""

    def acknowledge(self) -> None:
        """Tell the broker that all that `read` has returned is stored.

        If the reader is closed before this call, those records are delivered again.
        """

    def hold(self, timeout: float) -> None:
        """Take nothing for `timeout` seconds, but stay connected. The next `read` goes on from the same place."""

    def progress(self) -> list[Progress]:
        """Return how far `read` has gone in each partition since `acknowledge`. It is stored with the records.

        There may be progress with no record. A broker that keeps no log has none.
        """

    def close(self) -> None:
        """Close the connection. What has not been acknowledged goes back to the broker."""


@runtime_checkable
class Prefetching(Protocol):
    """A reader whose broker leaves delivered messages out of its lag, even before they are acknowledged."""

    def prefetched(self) -> int:
        """Return how many deliveries it holds that it has not acknowledged. Any thread may call this."""


class TopicLog(Protocol):
    """Reads a topic from any offset, outside any consumer group. One thread uses it at a time."""

    def bounds(self) -> dict[int, tuple[int, int]]:
        """Return each partition's first offset, and the offset after its last, as of now."""

    def offsets_at(self, time: datetime) -> dict[int, int]:
        """Return each partition's first offset at or after `time`, or its end if there is none."""

    def read(self, start: dict[int, int], end: dict[int, int]) -> Iterator[list[Record]]:
        """Yield the records from `start` up to `end`, in batches of bounded size."""

    def forgets(self) -> str | None:
        """Return how retention may have dropped the last message of a key, or None if it cannot have."""

    def close(self) -> None: ...


class Broker(ABC):
    """The base class of every transport. A subclass that only sends needs nothing but `sender`.

    Making a broker must open no connection and import no client library, because the settings are loaded by every
    command and by the application itself.

    Attributes:
        throttled: Whether all worker processes obey `rate` and `Report.retry_after`. It costs a query for each batch.
        rate: The most messages a second that a throttled broker is given, or None for no limit.
    """

    throttled = False
    rate: float | None = None

    @abstractmethod
    def sender(self, source: str, max_body: int) -> Sender:
        """Return the object that sends for this process. It is made once, when the first message is ready.

        Args:
            source: The deployment's name.
            max_body: The most bytes that a body can have.
        """

    def reader(self, subscription: Subscription) -> Reader:
        """Return a new reader for a consumer. A broker that does not override this cannot have consumers.

        Args:
            subscription: What the consumer reads.
        """
        raise FerrymanError(f"{type(self).__name__} only sends, and cannot be read")

    @property
    def reads(self) -> bool:
        """Whether consumers can use this broker."""
        return type(self).reader is not Broker.reader

    def check(self, name: str, topology: Topology) -> list[Finding]:
        """Return what is wrong with the server or missing on it, for `ferryman check`.

        Args:
            name: The broker's name in the settings.
            topology: The topics and subscriptions that the deployment uses on it.
        """
        return []

    def lag(self, subscription: Subscription) -> int | None:
        """Return how many messages wait on the broker, or None if it cannot tell. It may raise `Outage`.

        Args:
            subscription: What the consumer reads.
        """
        return None

    def describe(self) -> dict[str, str]:
        """Return the broker's settings for display, with secrets masked."""
        return {"kind": type(self).__name__}

    def declare(self, topology: Topology) -> list[str]:
        """Create on the server what Ferryman manages there, and return a line for each thing. `migrate` calls it.

        Args:
            topology: The topics and subscriptions that the deployment uses.
        """
        return []

    def topic_fault(self, topic: str) -> str | None:
        """Return why every message sent to `topic` would be refused, or None. A broker that is down refuses nothing."""
        return "a name has no spaces" if topic.split() != [topic] else None

    def delivers(self, topic: str, subscription: Subscription) -> bool:
        """Return whether a message sent to a topic reaches a consumer. This decides which echoes are suppressed.

        Args:
            topic: A producer's topic.
            subscription: What the consumer reads.
        """
        return topic in subscription.topics

    @cached_property
    def schema_registry(self) -> SchemaRegistry:
        """The registry of its messages' schemas. By default it is the one that `SCHEMA_REGISTRY_URL` names."""
        return SchemaRegistry()

    def locate(self, subscription: Subscription) -> Positions:
        """Store the position that a reader would begin at for each partition that has none, and return them all.

        Args:
            subscription: What the consumer reads.
        """
        return subscription.offsets.positions()

    def log(self, topic: str) -> TopicLog:
        """Open a topic to be read again from any offset, for `replay` and `verify`.

        Args:
            topic: The topic's name.
        """
        raise FerrymanError(f"{type(self).__name__} keeps no log that can be read again")
