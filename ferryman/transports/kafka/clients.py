"""Creating and closing librdkafka's clients, and turning their errors into readable messages."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from ferryman.errors import FerrymanError, Outage
from ferryman.transports.progress import SILENCE_SECONDS

from .config import Config

Client = TypeVar("Client")

MISSING = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC)
_NO_COORDINATOR_YET = (
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)


class LoginRefused(Outage):
    """The cluster answered, and did not accept the credentials."""


class Trouble:
    """Remembers a client's last error, as its `error_cb`.

    A failed call says only that it timed out, and this error gives the cause.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self.cause: KafkaError | None = None

    def __call__(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.cause = error

    def clear(self) -> None:
        self.cause = None

    def outage(self, symptom: str) -> Outage:
        """Return the error for a failed call. It gives `symptom` only if the client has reported no cause."""
        refused_login = self.cause is not None and self.cause.code() == KafkaError._AUTHENTICATION
        state = "refused the login" if refused_login else "is unavailable"
        cause = symptom if self.cause is None else self.cause.str()
        text = self._config.scrub(f"Kafka at {self._config.servers} {state}: {cause}")
        return LoginRefused(text) if refused_login else Outage(text)

    @contextmanager
    def as_outage(self, poll: Callable[[float], object]) -> Iterator[None]:
        """Turn a failed call into an `Outage`. `poll` is the client's, and delivers the errors that wait in it."""
        try:
            yield
        except KafkaException as error:
            with suppress(KafkaException):
                poll(0)
            raise self.outage(reason(error)) from None


def reason(error: KafkaException) -> str:
    """Return the text of a client's exception."""
    cause = error.args[0]
    return cause.str() if isinstance(cause, KafkaError) else str(cause)


def create(kind: Callable[[dict[str, Any]], Client], config: Config, settings: dict[str, Any]) -> Client:
    """Create a client, or raise an error that says which setting it refuses, with secrets masked."""
    try:
        return kind(settings)
    except (KafkaException, TypeError, ValueError) as error:
        cause = reason(error) if isinstance(error, KafkaException) else str(error)
        raise FerrymanError(config.scrub(f"Kafka's client does not accept its settings: {cause}")) from None


def leave_group(consumer: Consumer) -> None:
    """Finish pending rebalances and give up every partition. A member must do this before it is closed.

    A rebalance that is answered inside `close` races with the end of the membership (librdkafka's issues 4041 and
    4884). If it loses, it waits for good with the interpreter's lock held, which stops the whole process.
    """
    with suppress(KafkaException):
        consumer.pause(consumer.assignment())
        consumer.unsubscribe()
        consumer.poll(0.05)
        while consumer.assignment():
            consumer.poll(0.05)


def close_consumer(consumer: Consumer, *, member: bool = False) -> None:
    """Close a consumer in another thread, and wait for it for two seconds at most.

    With the broker away, closing blocks for a whole session time-out.
    """

    def close() -> None:
        if member:
            leave_group(consumer)
        with suppress(KafkaException, RuntimeError):
            consumer.close()

    closing = threading.Thread(target=close, name="ferryman-kafka-close", daemon=True)
    closing.start()
    closing.join(2)


def partitions_of(consumer: Consumer, topic: str) -> list[int] | None:
    """Return the numbers of a topic's partitions, or None if the topic does not exist."""
    found = consumer.list_topics(topic, timeout=SILENCE_SECONDS).topics[topic]
    if found.error is None:
        return sorted(found.partitions)
    if found.error.code() in MISSING:
        return None
    raise KafkaException(KafkaError(found.error.code(), f'topic "{topic}": {found.error.str()}'))


def offsets_at(consumer: Consumer, topic: str, partitions: Iterable[int], when: int) -> dict[int, int]:
    """Return each partition's offset at a time, with one request.

    `when` is milliseconds since the epoch, `OFFSET_BEGINNING` or `OFFSET_END`.
    """
    wanted = [TopicPartition(topic, partition, when) for partition in partitions]
    return {
        place.partition: place.offset for place in answered(consumer.offsets_for_times(wanted, timeout=SILENCE_SECONDS))
    }


def committed(consumer: Consumer, places: list[TopicPartition]) -> list[TopicPartition]:
    """Return the offsets that the consumer's group has committed in these partitions.

    A cluster's first group has no coordinator for a moment, and neither has a group whose coordinator is moving. The
    client gives up on that after two tries, so the question is repeated here.
    """
    deadline = time.monotonic() + SILENCE_SECONDS
    while True:
        try:
            return answered(consumer.committed(places, timeout=SILENCE_SECONDS))
        except KafkaException as error:
            if error.args[0].code() not in _NO_COORDINATOR_YET or time.monotonic() > deadline:
                raise
        time.sleep(0.1)


def answered(places: list[TopicPartition]) -> list[TopicPartition]:
    """Return the partitions of a broker's answer, or raise the first error among them."""
    for place in places:
        if place.error is not None:
            raise KafkaException(place.error)
    return places
