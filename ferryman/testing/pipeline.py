"""A deployment inside the calling process: a real database, the real stages, and brokers in memory."""

import itertools
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

from ferryman import exact_json
from ferryman.config.loading import adopt
from ferryman.config.settings import Settings
from ferryman.dev.schema_registry import EmbeddedRegistry
from ferryman.errors import FerrymanError
from ferryman.flows.definition import seconds
from ferryman.formats import framing
from ferryman.jobs.events import emit
from ferryman.messages import GivenHeaders, Headers, pack_headers, to_bytes, unpack_headers
from ferryman.operations.flows import Run, find_run, list_runs
from ferryman.operations.jobs import JobFilter
from ferryman.operations.migrate import migrate
from ferryman.rules.registry_formats import is_framed
from ferryman.store.connection.database import database
from ferryman.store.jobs import runs
from ferryman.store.messages import endpoints, inbox
from ferryman.store.messages.models import IncomingMessage
from ferryman.testing import clock, in_process
from ferryman.testing.framed import decoded_key, framed
from ferryman.transports.memory import Memory
from ferryman.transports.protocol import Broker, Envelope, Record, Subscription
from ferryman.transports.schema_registry import SchemaRegistry

MAX_TIMERS = 200


@dataclass(frozen=True)
class Published:
    """A message that the pipeline has sent.

    Attributes:
        topic: Its topic or routing key.
        key: Its key, as text.
        body: Its body, or None for a tombstone.
        type: Its CloudEvents type.
        headers: The application's own, without those that a transport adds.
        correlation_id: What ties an answer to its request.
    """

    topic: str
    key: str | None
    body: bytes | None
    type: str
    headers: Headers
    correlation_id: str | None
    _unframe: Callable[[bytes], Any] | None = field(default=None, repr=False, compare=False)

    @property
    def data(self) -> Any:
        """The body as JSON, with fractions as `Decimal`. A body in a schema registry's format is decoded."""
        if self.body and self._unframe and framing.schema_id(self.body):
            return self._unframe(self.body)
        return None if self.body is None else exact_json.parse(self.body)


class _StandIn(Memory):
    def __init__(self, real: Broker, sent: list[Envelope], registry_url: Callable[[], str]) -> None:
        super().__init__()
        self.sent, self._real, self._registry_url = sent, real, registry_url

    @cached_property
    def schema_registry(self) -> SchemaRegistry:
        """The throw-away registry, with subjects named as in the real one."""
        real = self._real.schema_registry
        return SchemaRegistry({"url": self._registry_url(), "subject.name.strategy": real.strategy}, real.prefix)

    def delivers(self, topic: str, subscription: Subscription) -> bool:
        """As the real broker would, since that decides which echoes are suppressed."""
        return self._real.delivers(topic, subscription)


class Pipeline:
    """Runs a deployment's stages inside a test, with a list in place of each broker.

    Nothing moves until it is asked to, and the stages see only what has been committed.

    Args:
        settings: The deployment's settings.
        database_url: The database to migrate and use, in place of theirs.
    """

    _skipped = timedelta()

    def __init__(self, settings: Settings, database_url: str) -> None:
        self._sent: list[Envelope] = []
        self._offsets = itertools.count()
        brokers = {
            name: _StandIn(broker, self._sent, lambda: self.schema_registry_url)
            for name, broker in settings.brokers.items()
        }
        self._configure(replace(settings, brokers=brokers, database_url=database_url, alerts=()))

    @cached_property
    def schema_registry_url(self) -> str:
        """The address of a throw-away schema registry, which stands in for those of the settings."""
        registry = EmbeddedRegistry().start()
        weakref.finalize(self, registry.stop)
        return registry.url

    def drain(self) -> None:
        """Run every stage and job until none has anything to do. Raises if work is stuck through no message's fault."""
        clock.end_rests()
        now = runs.now
        with mock.patch.object(runs, "now", lambda: now() + self._skipped):
            in_process.drain(self.settings)
            self._end_waits()
        if stuck := clock.stuck():
            raise FerrymanError("\n".join(stuck))

    def published(self, topic: str | None = None) -> list[Published]:
        """Drain, then give all that has been sent so far, in order: to one topic, or to any."""
        self.drain()
        unframers = {
            it.first_name: framing.Unframer(self.settings.broker_of(it).schema_registry)
            for it in self.settings.producers
            if is_framed(it)
        }
        return [
            Published(
                it.topic,
                None if it.key is None else decoded_key(it.key, unframers.get(it.producer)),
                it.body,
                it.type,
                Headers(pack_headers(it.headers)),
                it.correlation_id,
                unframers.get(it.producer),
            )
            for it in self._sent
            if topic in (None, it.topic)
        ]

    def clear(self) -> None:
        """Drain, then forget what has been sent."""
        self.drain()
        self._sent.clear()

    def feed(
        self,
        consumer: str,
        body: object,
        *,
        key: str | bytes | None = None,
        topic: str | None = None,
        type: str | None = None,
        headers: GivenHeaders | None = None,
        message_id: str | None = None,
        content_type: str | None = None,
        reply_to: str | None = None,
        correlation_id: str | None = None,
        schema: str | Path | None = None,
    ) -> IncomingMessage:
        """Deliver a message, drain, and return its row.

        Args:
            consumer: The consumer's name.
            body: Text, bytes, None for a tombstone, or else a value for JSON. For a consumer of a schema registry's
                format, a body that is not bytes is framed first.
            key: Its key.
            topic: Its topic. By default it is the consumer's first.
            type: Its type, which may choose the handler.
            headers: A mapping, or a list of name and value pairs.
            message_id: Its sender's id for it. A second message with that id is a repeat.
            content_type: The body's media type.
            reply_to: The topic on which an answer is expected.
            correlation_id: What ties an answer to its request.
            schema: The `.avsc` file that its sender writes by.
        """
        declared = self.settings.consumer(consumer)
        if (schema or is_framed(declared)) and not isinstance(body, bytes | None):
            body = framed(body, schema, self.settings.broker_of(declared).schema_registry)
        offset = next(self._offsets)
        record = Record(
            topic or declared.topics[0],
            None if key is None else to_bytes(key),
            None if body is None else to_bytes(body) if isinstance(body, str | bytes) else exact_json.encode(body),
            unpack_headers(pack_headers(headers)),
            time.time(),
            partition=0,
            offset=offset,
            message_id=message_id,
            type=type,
            content_type=content_type,
            reply_to=reply_to,
            correlation_id=correlation_id,
        )
        if not self._store(consumer, [record]):
            raise FerrymanError(f"{declared} is paused at load")
        self.drain()
        message: IncomingMessage = IncomingMessage.get(consumer=consumer, offset=offset)
        return message

    def run(self, event: str, params: Mapping[str, object] | None = None) -> list[Run]:
        """Emit `event` with `params`, and return the runs that it started.

        It drains meanwhile, and skips every delay and every pause before a retry.
        """
        with database.atomic():
            started = emit(event, params)
        self._skip(float("inf"), time_outs=False)
        return [run for run in self.runs() if run.job.id in started]

    def advance(self, duration: float | str) -> None:
        """Let `duration` pass for jobs, runs, delays and `Again`. Their timers fire in order.

        It is given in seconds, or as in a flow: `90s`.
        """
        self._pass(self._skip(seconds(duration), time_outs=True))
        self.drain()

    def runs(self) -> list[Run]:
        """Drain, then give every run so far, the oldest first."""
        self.drain()
        return [find_run(job.id) for job in reversed(list_runs(JobFilter(), limit=None))]

    def _end_waits(self) -> None:
        """Let each message whose row has come go on. It may bring the row that another waits for."""
        looked_at: set[int] = set()
        while (waiting := clock.look_again()) and waiting != looked_at:
            looked_at = waiting
            for _ in waiting:  # a drain ends at the first lane whose look finds nothing
                in_process.drain(self.settings)
                if not clock.looks_pending():
                    break

    def _skip(self, span: float, *, time_outs: bool) -> float:
        """Go from timer to timer within the span, and return what is left of it."""
        for _ in range(MAX_TIMERS):
            self.drain()
            wait = clock.next_timer(time_outs=time_outs)
            if wait is None or wait > span:
                return span
            self._pass(wait)
            span -= wait
        raise FerrymanError(f"{MAX_TIMERS} timers have fired, and there are more; does a flow or a job loop for ever?")

    def _pass(self, span: float) -> None:
        self._skipped += timedelta(seconds=span)
        clock.bring_timers_forward(span)

    def _configure(self, settings: Settings) -> list[str]:
        self.settings = adopt(settings)
        return list(migrate(self.settings))

    def _store(self, consumer: str, records: list[Record]) -> bool:
        return inbox.store(endpoints.id_of("consumer", consumer), records, "test")
