"""One librdkafka producer, used by one send at a time."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from ferryman.errors import Outage
from ferryman.messages import to_bytes
from ferryman.transports.protocol import Envelope, Report

from .clients import PATIENCE, Trouble, create
from .config import Config
from .records import headers_of

FLIGHT_BYTES = 4 << 20
"""How much is copied into the client before the broker's word is awaited."""
_SLOWEST_LINK = 4 << 20
"""Bytes a second. A large flight is given time to travel."""
_ANY_PARTITION = -1
_UNHEARD = logging.Logger("librdkafka", logging.CRITICAL + 1)
"""A fatal error is printed at any log level, though here it only means that another producer takes over."""


class PooledProducer:
    """With `gapless`, the first failure stops the producer, so that nothing queued behind it can pass."""

    def __init__(self, config: Config, source: str, max_body: int, *, gapless: bool) -> None:
        self.gapless = gapless
        self.spent = False
        """It has failed or been purged, and must not be used again."""
        self.fatal: KafkaError | None = None
        self.topics: set[str] = set()
        """Those that the broker has said exist."""
        self._prefix = config.prefix
        self._source = ("ce_source", to_bytes(source))
        self._trouble = Trouble(config)
        settings = config.for_producer(max_body) | {"error_cb": self._trouble}
        if gapless:
            settings["enable.gapless.guarantee"] = True
        if settings.get("log_level") == 0:
            settings.setdefault("logger", _UNHEARD)
        self._producer: Any = create(Producer, config, settings)

    def look_up(self, topic: str, timeout: float) -> KafkaError | None:
        """What the broker has against a topic. Asking creates it, where the broker creates topics on use."""
        name = self._prefix + topic
        self._serve(self._producer.poll, 0)
        if self.fatal is not None:
            return self.fatal
        try:
            with self._trouble.as_outage(partial(self._serve, self._producer.poll)):
                error: KafkaError | None = self._producer.list_topics(name, timeout=timeout).topics[name].error
        except Outage:
            if self.fatal is None:
                raise
            return self.fatal
        if error is None:
            if not self.topics:
                # A producer asks for its id when metadata arrives. The first comes before it has a broker to ask,
                # and without a second it would sit out a timer of half a second.
                with suppress(KafkaException):
                    self._producer.list_topics(name, timeout=0.25)
            self.topics.add(topic)
        return error

    def deliver(
        self,
        envelopes: Sequence[Envelope],
        indexes: Iterable[int],
        report: Report,
        may_go_on: Callable[[], bool],
        partitions: Mapping[str | None, int] | None = None,
    ) -> dict[int, KafkaError]:
        """Send, note each confirmed message's place in the report, and return the errors.

        A message with neither a place nor an error was not sent. `partitions` gives each ordering key's partition.
        """
        errors: dict[int, KafkaError] = {}
        confirmed_partitions, confirmed_offsets = report.partitions, report.offsets

        def delivered(index: int, error: KafkaError | None, message: Any) -> None:
            if error is None:
                confirmed_partitions[index] = message.partition()
                offset = message.offset()
                confirmed_offsets[index] = -1 if offset is None else offset
            else:
                errors[index] = error

        produce, prefix, source = self._producer.produce, self._prefix, self._source
        size = 0
        try:
            for index in indexes:
                envelope = envelopes[index]
                if size > FLIGHT_BYTES:
                    self._wait(size, may_go_on)
                    size = 0
                    if self.spent or (errors and self.gapless) or not may_go_on():
                        break
                # By position, because the binding spends more time on matching keywords than on the rest of the call.
                arguments = (
                    prefix + envelope.topic,
                    envelope.body,
                    envelope.key,
                    _ANY_PARTITION if partitions is None else partitions[envelope.ordering_key],
                    partial(delivered, index),
                    None,
                    0,
                    headers_of(envelope, source),
                )
                try:
                    try:
                        produce(*arguments)
                    except BufferError:
                        self._wait(size, may_go_on)
                        size = 0
                        if self.spent or (errors and self.gapless):
                            break
                        produce(*arguments)
                except (KafkaException, BufferError, ValueError, TypeError) as error:
                    errors[index] = _as_kafka_error(error)
                    self.spent |= errors[index].code() == KafkaError._FATAL
                    if self.gapless or self.spent:
                        break
                size += 200 + len(envelope.body or b"")
            self._wait(size, may_go_on)
        except BaseException:
            self._abandon()
            raise
        return errors

    def _wait(self, size: int, may_go_on: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE + size / _SLOWEST_LINK
        while may_go_on():
            if self._serve(self._producer.flush, 0.1) == 0:
                self._serve(self._producer.poll, 0)
                self._trouble.clear()
                return
            if self.spent:
                # What is already on its way is still answered, which spares sending it again.
                self._producer.purge(in_queue=True, in_flight=False, blocking=False)
            if time.monotonic() > deadline:
                symptom = "nothing was confirmed in time (no connection, no leader or too few in-sync replicas)"
                raise Outage(self._trouble.explain(symptom))
        self._abandon()

    def _serve(self, call: Callable[[float], int], timeout: float) -> int | None:
        """Call `poll` or `flush`, through which the client raises a fatal error."""
        try:
            return call(timeout)
        except KafkaException as error:
            self.fatal, self.spent = error.args[0], True
            return None

    def _abandon(self) -> None:
        self.spent = True
        # The queue goes first: giving up what is in flight starts a new epoch, in which the queue could still leave.
        with suppress(KafkaException):
            self._producer.purge(in_queue=True, in_flight=False)
            self._producer.purge(in_queue=True, in_flight=True)
            self._producer.flush(0.1)


def _as_kafka_error(error: Exception) -> KafkaError:
    if isinstance(error, KafkaException):
        cause: KafkaError = error.args[0]
        return cause
    return KafkaError(
        KafkaError.MSG_SIZE_TOO_LARGE if isinstance(error, BufferError) else KafkaError._BAD_MSG, str(error)
    )
