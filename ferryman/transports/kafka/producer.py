"""One librdkafka producer, used by one send at a time."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import MethodType
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from ferryman.errors import Outage
from ferryman.messages import to_bytes
from ferryman.transports.progress import ProgressWatch
from ferryman.transports.protocol import Envelope, Report

from .clients import Trouble, create
from .config import Config
from .probe import LeaderProbe
from .records import header_maker

FLIGHT_BYTES = 4 << 20
"""How much is copied into the client before confirmations are awaited."""
_ANY_PARTITION = -1
_SILENT_LOGGER = logging.Logger("librdkafka", logging.CRITICAL + 1)
"""A logger that drops everything. librdkafka prints a fatal error at any log level, though here it only means that
another producer takes over.
"""


class _Throttle:
    """Records until when a quota blocks the client, as its `throttle_cb`.

    After a request that exceeds a quota, the broker reads no other for a stated time.
    """

    def __init__(self, users_callback: Callable[[Any], object] | None) -> None:
        self.until = 0.0
        self._users_callback = users_callback

    def __call__(self, event: Any) -> None:
        self.until = max(self.until, time.monotonic() + event.throttle_time)
        if self._users_callback:
            self._users_callback(event)


class PooledProducer:
    """Sends messages and waits for their confirmations.

    Args:
        config: The cluster's settings.
        source: The deployment's name.
        max_body: The size of the largest body, in bytes.
        gapless: Whether the first failure stops the producer, so that nothing queued behind it can pass.
    """

    def __init__(self, config: Config, source: str, max_body: int, *, gapless: bool) -> None:
        self.gapless = gapless
        self.spent = False
        """Whether it has failed or been purged, and so must not be used again."""
        self.fatal: KafkaError | None = None
        self.topics: set[str] = set()
        """The topics that the broker has said exist."""
        self._prefix = config.prefix
        self._source = ("ce_source", to_bytes(source))
        self._trouble = Trouble(config)
        self._throttle = _Throttle(config.settings.get("throttle_cb"))
        self._probe = LeaderProbe(config)
        settings = config.for_producer(max_body)
        settings.update(error_cb=self._trouble, throttle_cb=self._throttle)
        # After this long the client drops a request and starts it again, so waiting longer gains nothing.
        self._request_timeout = int(settings["socket.timeout.ms"]) / 1000
        if gapless:
            settings["enable.gapless.guarantee"] = True
        if settings.get("log_level") == 0:
            settings.setdefault("logger", _SILENT_LOGGER)
        self._producer: Any = create(Producer, config, settings)

    def look_up(self, topic: str, timeout: float) -> KafkaError | None:
        """Return the broker's error for a topic, or None. A broker that creates topics on use creates it now."""
        name = self._prefix + topic
        self._serve(self._producer.poll, 0)
        if self.fatal is not None:
            return self.fatal
        timeout += max(0.0, self._throttle.until - time.monotonic())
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
        indexes: Sequence[int],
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

        produce, prefix, headers_of = self._producer.produce, self._prefix, header_maker(self._source)
        wait = partial(self._wait, envelopes, indexes, may_go_on)
        size = 0
        try:
            for index in indexes:
                envelope = envelopes[index]
                if size > FLIGHT_BYTES:
                    wait(size)
                    size = 0
                    if self.spent or (errors and self.gapless) or not may_go_on():
                        break
                # By position, because the binding spends more time on matching keywords than on the rest of the call.
                arguments = (
                    prefix + envelope.topic,
                    envelope.body,
                    envelope.key,
                    _ANY_PARTITION if partitions is None else partitions[envelope.ordering_key],
                    MethodType(delivered, index),  # as `partial` would, with a third of the objects
                    None,
                    0,
                    headers_of(envelope),
                )
                try:
                    try:
                        produce(*arguments)
                    except BufferError:
                        wait(size)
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
            wait(size)
        except BaseException:
            self._abandon()
            raise
        return errors

    def _wait(
        self, envelopes: Sequence[Envelope], indexes: Sequence[int], may_go_on: Callable[[], bool], size: int
    ) -> None:
        """Wait until the client holds no more messages. It was given `size` bytes of those that `indexes` names."""
        watch, waiting_before = None, None
        while may_go_on():
            waiting = self._serve(self._producer.flush, 0.1)
            if waiting == 0:
                self._serve(self._producer.poll, 0)
                self._trouble.clear()
                return
            if self.spent:
                # What is already on its way is still answered, which spares sending it again.
                self._producer.purge(in_queue=True, in_flight=False, blocking=False)
            if watch is None:
                topics = {self._prefix + envelopes[index].topic for index in indexes}
                watch = ProgressWatch(partial(self._probe.require_writable, topics), size, self._request_timeout)
            # The count includes events other than confirmations, so only a new low is progress.
            if waiting is not None and (waiting_before is None or waiting < waiting_before):
                waiting_before = waiting
                watch.note_progress()
            watch.expect_nothing_until(self._throttle.until)
            if symptom := watch.reason_to_give_up():
                raise self._trouble.outage(symptom)
        self._abandon()

    def _serve(self, call: Callable[[float], int], timeout: float) -> int | None:
        """Call `poll` or `flush`, through which the client raises a fatal error."""
        try:
            return call(timeout)
        except KafkaException as error:
            self.fatal, self.spent = error.args[0], True
            return None

    def _abandon(self) -> None:
        """Drop every message that the client still holds, and retire this producer."""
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
