"""The publish stage: sending ready bodies to the broker, and recording which of them it confirmed or refused."""

import threading
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from ferryman import logs
from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import BrokerOutage, storable
from ferryman.masking import masked
from ferryman.pipeline import dedupe, lanes
from ferryman.pipeline.outgoing import throttling
from ferryman.pipeline.outgoing.envelopes import envelopes_of, wire_key
from ferryman.runtime.backstop import BatchRun, StageCode
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.connection.link import db
from ferryman.store.messages import outbox, queues, receipts, unconfirmed_sends
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.message import Message, Selection
from ferryman.store.messages.parking import Parked
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.receipts import Receipt
from ferryman.store.messages.tables import MAX_ATTEMPTS, PUBLISH
from ferryman.transports.protocol import Broker, Deferral, Sender

_senders: dict[tuple[str, Broker], Sender] = {}
_senders_lock = threading.Lock()


_FIELDS = Selection(
    *("key", "raw_key", "topic", "body", "headers", "type", "content_type", "reply_to", "correlation_id"),
    *("state", "requeued", "attempts", "wire_id", "wire_time"),
)


class PublishStep:
    """Publishes one batch each time that it is called. `to_retry` says whether a failed send has attempts left."""

    def __init__(self) -> None:
        self.to_retry = False

    def __call__(self, worker: Worker) -> bool:
        return lanes.serve(worker, PUBLISH, StageCode(self._publish, _check))

    def _publish(self, worker: Worker, lease: Lease, run: BatchRun) -> bool:
        """Claim a batch, drop or hold what must not go out, send the rest, and record the outcome.

        Returns whether the lane had any messages.
        """
        settings = worker.settings
        producer = settings.producer(lease.name)
        topic = settings.topic_of(producer)
        _follow_up_unconfirmed(lease, topic)
        # A stored batch goes out as it is, unless some of its messages may have to be held back or dropped.
        broker = settings.broker_of(producer)
        as_stored = not (lease.has_parked or producer.skip_unchanged or broker.rate)
        batch = run.claim(lease, _FIELDS, throttling.batch_rows(broker), as_stored=as_stored)
        found = bool(batch.messages)
        if producer.latest:
            dedupe.fold(batch, run)
            _drop_overtaken(batch, topic)
        lanes.apply_key_order(batch, _relate)
        if broker.throttled and batch.messages and not throttling.wait_for_turn(worker, batch, broker):
            return False
        bodies = _drop_unchanged(batch, topic) if producer.skip_unchanged else {}
        if not batch.messages:
            batch.advance()
            lease.release()
            return found

        outcome = _send(worker, batch, run)
        refused, unsent, outage = outcome.refused, outcome.unsent, outcome.outage
        if not worker.holds_lease():
            _repair(worker, lease, batch.rows, topic)
        elif not (refused or unsent or outage or bodies or producer.pause_after) and _commit_all_sent(
            batch, run, topic
        ):
            return True
        with lease.transaction(release=True):
            _record(batch, run.confirmed, refused, topic, settings.interval)
            receipts.write({subject: body for subject, (position, body) in bodies.items() if position in run.confirmed})
            if producer.pause_after:
                answered = [it for it in batch.messages.positions if it in run.confirmed or it in refused]
                lanes.count_failures(lease, producer, [position in refused for position in answered], db)
            if outcome.may_still_arrive and producer.latest:
                unconfirmed_sends.record(lease, outcome.may_still_arrive)
            queues.defer(lease, outcome.deferred)
            if outage and outcome.retry_after and broker.throttled:
                throttling.pause(settings.broker_name(producer), outcome.retry_after, outage)
            batch.advance(left=[position for position in unsent if position not in outcome.deferred])
        if refused and any((row.attempts or 0) + 1 < MAX_ATTEMPTS for row in batch.rows if row.position in refused):
            self.to_retry = True
            # A worker that is narrowing a batch stays, or what the broker has confirmed would be sent again.
            if run.limit is None:
                worker.dismiss()
        if outage:
            raise BrokerOutage(outage)
        return True


def _check(worker: Worker, lease: Lease) -> None:
    """Raise if the broker's client cannot be made, or no message at all can be recorded as sent."""
    sender(worker.settings, worker.settings.producer(lease.name))
    with queues.blank_message(lease) as position:
        queues.finish(lease, [position], "sent", topic="", partitions=[-1], offsets=[-1])


@dataclass(frozen=True)
class _Outcome:
    """The broker's `Report` on the messages that it did not confirm, by their positions in the queue."""

    refused: dict[int, str] = field(default_factory=dict)
    unsent: list[int] = field(default_factory=list)
    may_still_arrive: list[int] = field(default_factory=list)
    deferred: dict[int, Deferral] = field(default_factory=dict)
    outage: str | None = None
    retry_after: float | None = None


def _send(worker: Worker, batch: Batch, run: BatchRun) -> _Outcome:
    """Send the messages that the broker has not confirmed yet, and add those that it confirms to `run.confirmed`."""
    if not (messages := batch.messages.without(run.confirmed) if run.confirmed else batch.messages):
        return _Outcome()
    settings, producer, positions = worker.settings, worker.settings.producer(batch.lease.name), messages.positions
    envelopes = envelopes_of(messages, producer, settings.topic_of(producer), batch.lease.sequence)
    report = sender(settings, producer).send(envelopes, worker.may_go_on)
    run.confirmed.update(zip(positions, zip(report.partitions, report.offsets, strict=True), strict=True))
    for index in (*report.refused, *report.unsent):
        run.confirmed.pop(positions[index], None)
    # What may be an outage is put to the test if other keys wait behind the batch: they might get through.
    outage = None if report.deferred and batch.full else report.outage
    deferred = {} if outage else report.deferred
    return _Outcome(
        {positions[index]: masked(error) for index, error in report.refused.items()},
        sorted(positions[index] for index in report.unsent),
        sorted(positions[index] for index in report.unsent - report.untried),
        {positions[index]: deferral for index, deferral in deferred.items()},
        outage,
        report.retry_after,
    )


def sender(settings: Settings, producer: Producer) -> Sender:
    """Return this process's client for the producer's broker. It is made on first use, and shared by all workers."""
    place = (settings.name, settings.broker_of(producer))
    with _senders_lock:
        if place not in _senders:
            _senders[place] = place[1].sender(settings.name, settings.max_body)
        return _senders[place]


def close_senders() -> None:
    """Close the process's broker clients."""
    with _senders_lock:
        while _senders:
            _senders.popitem()[1].close()


def _relate(row: Message, earlier: Parked) -> str | None:
    """Say how a message relates to an earlier parked one of its key.

    A state supersedes a state, and anything else waits.
    """
    if earlier.topic != row.topic:
        return None
    if row.state and earlier.state:
        return "replaced" if earlier.raw_key == row.raw_key else None
    return "holds"


def _follow_up_unconfirmed(lease: Lease, topic: str) -> None:
    """Record the sends that a dead worker may have made, and repeat the states that a late send may have hidden."""
    if lease.inherited or lease.has_due_repeats:
        with lease.transaction():
            if lease.inherited:
                unconfirmed_sends.record_after_takeover(lease)
            unconfirmed_sends.repeat_newest(lease, topic)


def _drop_overtaken(batch: Batch, topic: str) -> None:
    """Drop the requeued states whose key has had a newer state sent, so that the topic does not end on the older."""
    if not batch.messages.column("requeued"):
        return
    requeued = [row.position for row in batch.rows if row.requeued and row.state]
    if requeued and (stale := outbox.overtaken(batch.lease, requeued, topic)):
        with batch.lease.transaction():
            queues.mark_duplicate(batch.lease, dict.fromkeys(stale, "a newer state has been sent"))
        batch.drop(stale)


def _drop_unchanged(batch: Batch, topic: str) -> dict[str, tuple[int, Receipt]]:
    """Drop the messages whose body equals the last one sent for their key, for `skip_unchanged`.

    Returns, by subject, the position and the receipt of the last body that is still to be sent.
    """
    subjects = {
        row.position: receipts.digest("body", batch.lease.endpoint, row.topic or topic, wire_key(row.key, row.raw_key))
        for row in batch.rows
        if wire_key(row.key, row.raw_key) is not None
    }
    previous = receipts.read(subjects.values())
    unchanged, bodies = {}, {}
    for row in batch.rows:
        if subject := subjects.get(row.position):
            body = Receipt(receipts.body_digest(row.body))
            if previous.get(subject) == body and not row.requeued:
                unchanged[row.position] = "the same body was sent last"
            else:
                previous[subject], bodies[subject] = body, (row.position, body)
    with batch.lease.transaction():
        queues.mark_duplicate(batch.lease, unchanged)
        # Until the broker's answer is recorded, nobody knows which body the topic ends on.
        receipts.write(dict.fromkeys(bodies, Receipt(None)))
    batch.drop(unchanged)
    return bodies


def _commit_all_sent(batch: Batch, run: BatchRun, topic: str) -> bool:
    """Record a batch that the broker confirmed throughout, in one round trip.

    Returns False, with nothing done, if it needs the general way of `_record`.
    """
    lease, cursor = batch.lease, batch.lease.cursor
    if batch.stored and not set(batch.messages.positions).issuperset(chain(*batch.stored.values())):
        return False
    batch.advance()
    try:
        outbox.commit_all_sent(batch, run.confirmed, topic)
    except Overtaken:
        lease.cursor = cursor
        return False
    logs.finished("producer", lease.name, "sent", _ids_and_keys(batch, run.confirmed))
    return True


def _record(
    batch: Batch, confirmed: Mapping[int, tuple[int, int]], refused: Mapping[int, str], topic: str, interval: float
) -> None:
    """Move the confirmed messages to the history, and park those that the broker refused."""
    lease = batch.lease
    queues.mark_sent(batch, confirmed, topic)
    queues.mark_send_failed(lease, {position: storable(error) for position, error in refused.items()}, interval)
    logs.finished("producer", lease.name, "sent", _ids_and_keys(batch, confirmed))
    for row in batch.rows if refused else ():
        if row.position in refused:
            lanes.log_failure(lease, "send_failed", row.id, row.key, refused[row.position])


def _ids_and_keys(batch: Batch, positions: Container[int]) -> Iterator[tuple[int, str | None]]:
    """Yield the id and key of the messages at these positions, for the log."""
    yield from ((row.id, row.key) for row in batch.rows if row.position in positions)


def _repair(worker: Worker, lease: Lease, rows: Sequence[Message], topic: str) -> None:
    """Have the newest state of these keys sent again.

    The lease ran out during the send, so these states may have arrived after the next holder's newer ones.
    """
    states = [
        {"key": row.key, "topic": row.topic, "raw_key": row.raw_key, "position": row.position}
        for row in rows
        if row.state
    ]
    while states and not worker.host.stopping.is_set():
        # The connection was most likely ended along with the lease.
        with suppress(*DATABASE_ERRORS):
            database.close()
            if outbox.send_newest_again(lease.lane, states, topic, worker.token):
                return
        worker.host.stopping.wait(0.05)
