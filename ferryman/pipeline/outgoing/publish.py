"""The publish stage: sending ready bodies to the broker, and recording which of them it confirmed or refused."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ferryman import logs
from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import BrokerOutage, storable
from ferryman.pipeline import dedupe, lanes
from ferryman.pipeline.outgoing import throttling
from ferryman.pipeline.outgoing.envelopes import wire_key
from ferryman.pipeline.outgoing.sending import LaneReport, send, sender
from ferryman.runtime.backstop import BatchRun, StageCode, reconnect_if_lost
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.connection.link import db
from ferryman.store.messages import folding, newer_states, outbox, queues, receipts, unconfirmed_sends
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.message import Message, Selection
from ferryman.store.messages.parking import Parked
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.receipts import Receipt
from ferryman.store.messages.tables import BATCH_ROWS, MAX_ATTEMPTS, PUBLISH

_FIELDS = Selection(
    *("key", "raw_key", "topic", "body", "headers", "type", "content_type", "reply_to", "correlation_id"),
    *("state", "requeued", "attempts", "wire_id", "wire_time"),
)
_LastBodies = Mapping[str, tuple[int, Receipt]]


class PublishStep:
    """Publishes one batch each time that it is called. `to_retry` says whether a failed send has attempts left."""

    def __init__(self) -> None:
        self.to_retry = False

    def __call__(self, worker: Worker) -> bool:
        return lanes.serve(
            worker, PUBLISH, StageCode(self._publish, _check), lanes.Sharing(_group, self._publish_together)
        )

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
        _drop_superseded(settings, batch, run)
        lanes.apply_key_order(batch, _relate)
        if broker.throttled and batch.messages and not throttling.wait_for_turn(worker, batch, broker):
            return False
        bodies = _drop_unchanged(batch, topic) if producer.skip_unchanged else {}
        if not batch.messages:
            batch.advance()
            lease.release()
            return found

        unconfirmed = replace(batch, messages=batch.messages.without(run.confirmed)) if run.confirmed else batch
        (outcome,) = send(worker, [unconfirmed])
        needs_more = run.confirmed or bodies or producer.pause_after
        try:
            if outcome.is_complete and not needs_more and _commit_all_sent(worker, [(batch, outcome)]):
                return True
        except DATABASE_ERRORS:
            run.confirmed.update(outcome.confirmed())
            raise
        return self._conclude(worker, batch, run, outcome, bodies)

    def _publish_together(self, worker: Worker, held: Sequence[Lease]) -> lanes.Shared:
        """Send a batch of each lane in one call, and record those that were confirmed throughout in one statement."""
        batches = queues.claim_each(held, _FIELDS, BATCH_ROWS, pack=True)
        found = any(batch.messages for batch in batches)
        for batch in batches:
            _drop_superseded(worker.settings, batch, BatchRun())
        sent = list(zip(batches, send(worker, batches), strict=True))
        try:
            if _commit_all_sent(worker, [(batch, outcome) for batch, outcome in sent if outcome.is_complete]):
                sent = [(batch, outcome) for batch, outcome in sent if not outcome.is_complete]
        except DATABASE_ERRORS:  # each lane records its own batch, and finds out what is in the way
            reconnect_if_lost()
        return lanes.Shared(found, [(batch.lease, partial(self._resume, batch, outcome)) for batch, outcome in sent])

    def _resume(self, batch: Batch, outcome: LaneReport, worker: Worker, _: Lease, run: BatchRun) -> bool:
        """Record the outcome of a batch that was sent in a shared turn."""
        run.asked, run.positions = BATCH_ROWS, batch.messages.positions
        return self._conclude(worker, batch, run, outcome, {})

    def _conclude(self, worker: Worker, batch: Batch, run: BatchRun, outcome: LaneReport, bodies: _LastBodies) -> bool:
        """Record whatever became of a batch's messages, and free the lane. Raises if the broker is unavailable."""
        settings, lease = worker.settings, batch.lease
        producer = settings.producer(lease.name)
        topic, broker = settings.topic_of(producer), settings.broker_of(producer)
        refused, unsent, outage = outcome.refused, outcome.unsent, outcome.outage
        run.confirmed.update(outcome.confirmed())
        if not worker.holds_lease():
            _repair(worker, lease, batch.rows, topic)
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


def _group(settings: Settings, name: str) -> list[str]:
    """Return the producers whose lanes may share a turn with this one's. They are all of the same broker."""
    broker = settings.broker_of(settings.producer(name))
    if broker.throttled or broker.rate or _needs_own_turn(settings.producer(name)):
        return []
    producers = map(settings.producer, settings.endpoints["producer"])
    return [it.name for it in producers if settings.broker_of(it) is broker and not _needs_own_turn(it)]


def _needs_own_turn(producer: Producer) -> bool:
    """Return whether more is recorded of the producer's sends than their outcome."""
    return bool(producer.skip_unchanged or producer.pause_after)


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


def _drop_superseded(settings: Settings, batch: Batch, run: BatchRun) -> None:
    """Drop the states that a newer state of their key makes needless, whether that is waiting or has been sent."""
    producer = settings.producer(batch.lease.name)
    if producer.latest:
        dedupe.fold(batch, run)
        _drop_overtaken(batch, settings.topic_of(producer), is_narrowed=run.limit is not None)
        if producer.skip_unchanged and batch.lease.has_parked and batch.messages:
            with batch.lease.transaction():
                folding.inherit_parked_requeue(batch.lease, batch.messages.positions)


def _drop_overtaken(batch: Batch, topic: str, *, is_narrowed: bool) -> None:
    """Drop the requeued states whose key may have a newer state on the broker, so that the key does not go back.

    A narrowed batch is not folded with the queue behind it, where a newer state may wait whose send was not recorded.
    """
    if not batch.messages.column("requeued"):
        return
    if not (requeued := [row.position for row in batch.rows if row.requeued and row.state]):
        return
    lease = batch.lease
    waiting = newer_states.queued(lease, requeued, topic) if is_narrowed else ()
    sent = newer_states.maybe_sent(lease, requeued, topic)
    stale = dict.fromkeys(waiting, "a newer state is waiting") | dict.fromkeys(sent, "a newer state may have been sent")
    if stale:
        with lease.transaction():
            queues.mark_duplicate(lease, stale)
        batch.drop(stale)


def _drop_unchanged(batch: Batch, topic: str) -> _LastBodies:
    """Drop the messages whose body equals the last one sent for their key, for `skip_unchanged`.

    Returns, by subject, the position and the receipt of the last body that is still to be sent.
    """
    subjects = {
        row.position: receipts.digest("body", batch.lease.endpoint, row.topic or topic, wire_key(row.key, row.raw_key))
        for row in batch.rows
        if wire_key(row.key, row.raw_key) is not None
    }
    previous = receipts.read(subjects.values())
    # A state may have inherited the mark since it was claimed, from a requeued one that it superseded.
    requeued = folding.requeued_among(batch.lease, list(subjects)) if subjects else ()
    unchanged, bodies = {}, {}
    for row in batch.rows:
        if subject := subjects.get(row.position):
            body = Receipt(receipts.body_digest(row.body))
            if previous.get(subject) == body and row.position not in requeued:
                unchanged[row.position] = "the same body was sent last"
            else:
                previous[subject], bodies[subject] = body, (row.position, body)
    with batch.lease.transaction():
        queues.mark_duplicate(batch.lease, unchanged)
        # Until the broker's answer is recorded, nobody knows which body the topic ends on.
        receipts.write(dict.fromkeys(bodies, Receipt(None)))
    batch.drop(unchanged)
    return bodies


def _commit_all_sent(worker: Worker, sent: Sequence[tuple[Batch, LaneReport]]) -> bool:
    """Record batches that the broker confirmed throughout, and free their lanes, in one round trip.

    Returns False, with nothing done, if they need the general way of `_record`.
    """
    if not sent or not worker.holds_lease():
        return False
    settings, cursors = worker.settings, [batch.lease.cursor for batch, _ in sent]
    all_sent = []
    for batch, outcome in sent:
        batch.advance()
        topic = settings.topic_of(settings.producer(batch.lease.name))
        all_sent.append(outbox.Sent(batch, topic, outcome.partitions, outcome.offsets))
    try:
        outbox.commit_all_sent(all_sent)
    except Exception as error:
        for (batch, _), cursor in zip(sent, cursors, strict=True):
            batch.lease.cursor = cursor
        if isinstance(error, Overtaken):
            return False
        raise
    for batch, _ in sent:
        logs.finished("producer", batch.lease.name, "sent", _ids_and_keys(batch))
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


def _ids_and_keys(batch: Batch, positions: Container[int] | None = None) -> Iterator[tuple[int, str | None]]:
    """Yield the id and key of the batch's messages, or of those at these positions, for the log."""
    yield from ((row.id, row.key) for row in batch.rows if positions is None or row.position in positions)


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
            if unconfirmed_sends.repeat_after_late_send(lease.lane, states, topic, worker.token):
                return
        worker.host.stopping.wait(0.05)
