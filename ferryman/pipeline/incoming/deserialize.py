"""The deserialize stage: calling the handler, and committing its writes together with the message's status."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

import msgspec

from ferryman import logs, tracing
from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer
from ferryman.config.settings import Settings, replies_name
from ferryman.echo import applying
from ferryman.enqueueing import enqueue
from ferryman.errors import MAX_ERROR_LENGTH, Reject, SomeBlocked, describe, storable
from ferryman.jobs.arrivals import Arrivals
from ferryman.masking import masked
from ferryman.messages import GivenHeaders, Headers, Incoming, takes_batch
from ferryman.pipeline import conversion, dedupe, lanes
from ferryman.pipeline.incoming import settling
from ferryman.pipeline.incoming.decoding import decoder_of
from ferryman.pipeline.incoming.duplicates import Duplicates
from ferryman.runtime import user_code
from ferryman.runtime.backstop import BatchRun, StageCode
from ferryman.runtime.user_code import Call, Isolation, Outcomes
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import is_outage
from ferryman.store.connection.link import Link
from ferryman.store.connection.orm import handlers_link
from ferryman.store.messages import erasure, queues, receipts, waiting
from ferryman.store.messages.leases import MAX_USER_BATCH, Lease
from ferryman.store.messages.message import Message, Selection
from ferryman.store.messages.parking import Parked
from ferryman.store.messages.tables import DESERIALIZE

_FIELDS = Selection(
    *("key", "raw_key", "topic", "body", "headers", "type", "content_type", "reply_to", "correlation_id", "origin"),
    *("message_id", "partition", "offset", "sequence", "timestamp", "state", "state_of", "fault"),
    *("requeued", "forced", "registered_at", "last_tried_at", "attempts"),
)
_CHECK_DEFERRED = "set constraints all immediate"


def step(worker: Worker) -> bool:
    """Handle one batch of the lane that has waited longest, and return whether there was work."""
    return lanes.serve(worker, DESERIALIZE, StageCode(_deserialize, _check, _settle))


def batch_rows(consumer: Consumer) -> int:
    """Return how many messages the consumer's handlers get in one transaction. It imports them."""
    named = [find(code) for code in (consumer.handler, *consumer.handlers.values()) if code]
    return MAX_USER_BATCH if all(map(takes_batch, named)) else user_code.SAVEPOINTS


def _check(worker: Worker, lease: Lease) -> None:
    """Raise if no message at all can be recorded as processed."""
    link = handlers_link(find(worker.settings.consumer(lease.name).using))
    with queues.blank_message(lease, link) as position:
        subject = receipts.digest("blank", position)
        receipts.read([subject])
        queues.mark_processed(lease, [position], {}, link, {})
        receipts.write({subject: receipts.Receipt(None)}, link)


def _deserialize(worker: Worker, lease: Lease, run: BatchRun) -> bool:
    """Claim a batch, leave out its duplicates, run the handlers, and record every outcome in their transaction.

    Returns whether the lane had any messages.
    """
    settings = worker.settings
    consumer = settings.consumer(lease.name)
    link = handlers_link(find(consumer.using))
    handling = Handling(consumer, settings)
    # Stored batches are handled as they are, unless some of their messages may have to be held back or dropped first.
    as_stored = not (lease.has_parked or lease.suspects or consumer.latest)
    batch = run.claim(lease, _FIELDS, user_code.next_batch_size(lease, batch_rows(consumer)), as_stored=as_stored)
    if not batch.rows:
        batch.advance()
        lease.release()
        return False
    if consumer.latest:
        dedupe.fold(batch, run)
    # What will never be handled must not take the place of a message that has failed or waits.
    repeats = Duplicates(lease.endpoint, batch.rows, False).duplicates if lease.has_parked else {}
    lanes.apply_key_order(
        batch, lambda row, earlier: None if row.position in repeats else _relate(consumer, row, earlier)
    )
    checked = Duplicates(lease.endpoint, batch.rows, consumer.skip_unchanged)
    passed_over = {*checked.duplicates, *checked.deferred}
    rows = {row.position: row for row in batch.rows if row.position not in passed_over}
    isolation = Isolation(
        worker,
        lease,
        run,
        link,
        consumer.timeout or settings.handler_timeout,
        ordering_key=lambda position: (
            None if rows[position].key is None else (rows[position].topic, rows[position].key)
        ),
        hold_failed=consumer.hold_key,
        stop_after_failures=lanes.failures_until_pause(lease, consumer),
        may_wait=True,
    )

    arrivals = Arrivals(settings, consumer.name, rows.values(), link)
    with user_code.under_suspicion(worker, batch) as outcomes, lease.transaction(link, release=True):
        outcomes.errors = {position: error for position, error in outcomes.errors.items() if position in rows}
        run.ran_handlers = True
        with applying(link, consumer.name, settings.suppressed_by(consumer), arrivals.first):
            _handle(handling.calls(list(rows.values()), outcomes), isolation, outcomes)
        notes = handling.logs()
        queues.mark_processed(lease, outcomes.results, notes, link, batch.stored)
        arrivals.announce(map(handling.message, outcomes.results))
        queues.mark_processing_failed(lease, outcomes.errors, notes, link)
        waiting.mark_waiting(lease, outcomes.waits, consumer.wait_timeout, notes, link)
        queues.mark_duplicate(lease, checked.duplicates, link)
        erasure.erase_repeats(checked.originals, link)
        receipts.write(checked.receipts(outcomes.results, {*outcomes.errors, *outcomes.waits}), link)
        if consumer.pause_after:
            lanes.count_failures(lease, consumer, outcomes.failed_in_order, link)
        untried = rows.keys() - outcomes.results.keys() - outcomes.errors.keys() - outcomes.waits.keys()
        batch.advance(left=[*checked.deferred, *untried])
    for position, error in outcomes.errors.items():
        lanes.log_failure(lease, "processing_failed", rows[position].id, rows[position].key, error)
    logs.finished("consumer", consumer.name, "processed", ((rows[p].id, rows[p].key) for p in outcomes.results))
    if handling.replier.used:
        worker.host.hand_on("publish")
    return True


def _relate(consumer: Consumer, row: Message, earlier: Parked) -> str | None:
    """Say whether an earlier parked message of the same key `holds` this one, is `replaced` by it, or neither."""
    if earlier.topic != row.topic:
        return None
    if earlier.retries:
        return "holds"
    if consumer.latest and not row.forced:
        return "replaced" if earlier.made_up or earlier.kind == (row.state_of or row.type) else None
    if earlier.status == "processing_failed":
        return "holds" if consumer.hold_key else None
    if earlier.status == "waiting" and row.state and earlier.state and not consumer.hold_key:
        # What an older state waits for may never come, and a newer one makes it needless.
        return "replaced" if earlier.kind == row.state_of and not row.forced else None
    return "holds"


def _settle(worker: Worker, lease: Lease) -> bool:
    """Try the consumer's waiting messages again, together."""
    return settling.settle(worker, lease, _FIELDS, Handling, _handle)


def _handle(calls: Sequence[Call], isolation: Isolation, outcomes: Outcomes) -> None:
    """Run the handlers' calls and then the deferred constraints, and trace a constraint's failure to its message."""
    link = isolation.link
    try:
        with link.atomic():
            isolation.run(calls, outcomes)
            link.run(_CHECK_DEFERRED)
    except Exception as error:  # whichever library's the link is
        if is_outage(error) or not outcomes.results:
            raise
        # They do not say whose fault it is, so the calls are made again with a trial after each.
        outcomes.results.clear()
        isolation.run([Call(partial(_with_trial, link, call.function), call.positions) for call in calls], outcomes)
        link.run(_CHECK_DEFERRED)


def _with_trial(
    link: Link, function: Callable[[Sequence[int]], Sequence[Any]], positions: Sequence[int]
) -> Sequence[Any]:
    """Make a call, and then try the deferred constraints in a savepoint that is rolled back."""
    results = function(positions)
    link.run(f"savepoint trial; {_CHECK_DEFERRED}; rollback to trial; release trial")
    return results


def _run(handler: Callable[..., Any], *arguments: object) -> None:
    """Call a handler, and reject a coroutine or a generator.

    None of its code would run, and the message would pass for processed.
    """
    if isinstance(result := handler(*arguments), CoroutineType | GeneratorType | AsyncGeneratorType):
        if isinstance(result, CoroutineType):
            result.close()
        raise Reject("the handler's code did not run: it must be a plain function, with no async and no yield")


class Handling:
    """Prepares one batch's messages for the consumer's handlers, and collects what they log and reply."""

    def __init__(self, consumer: Consumer, settings: Settings) -> None:
        self._consumer = consumer
        self.replier = Replier(replies_name(settings.broker_name(consumer)))
        self._pick = conversion.handlers_of(consumer, settings)
        self._read_body = conversion.body_reader_of(consumer)
        self._decode = decoder_of(consumer, settings)
        self._messages: dict[int, Incoming] = {}
        self._bodies: dict[int, bytes | None] = {}

    def calls(self, rows: Sequence[Message], outcomes: Outcomes, only: Callable[..., Any] | None = None) -> list[Call]:
        """Return the calls to make, in order: one for each message, or for each run that shares a batch handler.

        A message that has no handler, or that the reader could not read, fails in `outcomes`.
        """
        handlers = {}
        for row in rows:
            message = self._messages[row.position] = self._incoming(row)
            self._bodies[row.position] = row.body
            try:
                if row.fault:
                    raise Reject(row.fault)
                handlers[row.position] = only or self._pick(message)
            except Reject as error:
                outcomes.errors[row.position] = describe(error)
        calls = []
        for handler, run in groupby(handlers, handlers.__getitem__):
            positions = list(run)
            groups = [positions] if takes_batch(handler) else [[position] for position in positions]
            calls += [Call(partial(self._call, handler), group) for group in groups]
        return calls

    def message(self, position: int) -> Incoming:
        """Return the message at this position, as its handler got it."""
        return self._messages[position]

    def logs(self) -> dict[int, str]:
        """Return what the handlers have logged, by position."""
        return {
            position: storable(masked("\n".join(message._notes)[: 8 * MAX_ERROR_LENGTH]))
            for position, message in self._messages.items()
            if message._notes
        }

    def _call(self, handler: Callable[..., Any], positions: Sequence[int]) -> Sequence[None]:
        """Decode the bodies of these messages, and call the handler with them."""
        messages = [self._messages[position] for position in positions]
        for position, message in zip(positions, messages, strict=True):
            message._notes.clear()
            body = self._bodies[position]
            if self._decode:
                body = self._decode(message, body, handler)
            if body is not None and message.body is None:
                msgspec.structs.force_setattr(message, "body", self._read_body(message, body))
        arguments = (messages,) if takes_batch(handler) else (messages[0].body, messages[0])
        before = logs.handled.set(messages)
        try:
            tracing.call_traced(messages, _run, handler, *arguments)
        except SomeBlocked as some:
            places = {message.id: position for message, position in zip(messages, positions, strict=True)}
            if not some.waits.keys() <= places.keys():  # a handler has made up messages of its own for a mirror
                raise next(iter(some.waits.values())) from None
            raise SomeBlocked({places[number]: wait for number, wait in some.waits.items()}) from None
        finally:
            logs.handled.reset(before)
        return [None] * len(messages)

    def _incoming(self, row: Message) -> Incoming:
        """Return a stored message as the object that a handler gets, as yet without its body."""
        return Incoming(
            id=row.id,
            consumer=self._consumer.name,
            topic=row.topic or "",
            body=None,
            key=row.key if row.raw_key is None else text_if_utf8(row.raw_key),
            message_id=row.message_id,
            type=row.type,
            partition=row.partition,
            offset=row.offset,
            headers=Headers(row.headers),
            content_type=row.content_type,
            reply_to=row.reply_to,
            correlation_id=row.correlation_id,
            timestamp=row.timestamp,
            loaded_at=row.registered_at,
            last_tried_at=row.last_tried_at,
            attempts=row.attempts or 0,
            _replier=self.replier,
        )


class Replier:
    """Enqueues handlers' replies.

    It is apart from `Handling`, so that a batch's messages form no reference cycle and are freed as soon as it ends.
    """

    def __init__(self, producer: str) -> None:
        self.used = False
        self._producer = producer

    def __call__(
        self,
        request: Incoming,
        body: str | bytes,
        headers: GivenHeaders | None,
        type: str | None,
        content_type: str | None,
    ) -> int | None:
        self.used = True
        return enqueue(
            self._producer,
            key=request.key,
            body=body,
            headers=headers,
            type=type or f"{request.type or request.topic}.reply",
            content_type=content_type,
            topic=request.reply_to,
            correlation_id=request.correlation_id or request.message_id or f"{request.consumer}-{request.id}",
        )


def text_if_utf8(key: bytes) -> str | bytes:
    """Return a key as text, or as bytes if it is not UTF-8."""
    try:
        return key.decode()
    except UnicodeDecodeError:
        return key
