"""Handing claimed messages to their broker, and telling each lane what became of its own."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.masking import masked
from ferryman.pipeline.outgoing.envelopes import envelopes_of
from ferryman.runtime.worker import Worker
from ferryman.store.messages.queues import Batch
from ferryman.transports.protocol import Broker, Deferral, Envelope, Report, Sender

_senders: dict[tuple[str, Broker], Sender] = {}
_senders_lock = threading.Lock()


@dataclass(frozen=True)
class LaneReport:
    """One lane's part of the broker's `Report`, which names the messages by their positions in the queue."""

    positions: Sequence[int]
    """Of all the messages that were to be sent. `partitions` and `offsets` have an element for each."""
    partitions: Sequence[int]
    offsets: Sequence[int]
    refused: dict[int, str] = field(default_factory=dict)
    unsent: list[int] = field(default_factory=list)
    may_still_arrive: list[int] = field(default_factory=list)
    deferred: dict[int, Deferral] = field(default_factory=dict)
    outage: str | None = None
    retry_after: float | None = None

    @property
    def is_complete(self) -> bool:
        """Whether the broker has confirmed every message."""
        return not (self.refused or self.unsent or self.outage)

    def confirmed(self) -> dict[int, tuple[int, int]]:
        """Return the partition and offset of each message that the broker confirmed, by position."""
        places = dict(zip(self.positions, zip(self.partitions, self.offsets, strict=True), strict=True))
        for position in (*self.refused, *self.unsent):
            places.pop(position, None)
        return places


def send(worker: Worker, batches: Sequence[Batch]) -> list[LaneReport]:
    """Send the messages of batches that are all for one broker, in one call, and return each batch's outcome."""
    settings = worker.settings
    producers = [settings.producer(batch.lease.name) for batch in batches]
    several_producers = len({producer.name for producer in producers}) > 1
    envelopes: list[Envelope] = []
    starts = []
    for batch, producer in zip(batches, producers, strict=True):
        starts.append(len(envelopes))
        own = envelopes_of(batch.messages, producer, settings.topic_of(producer), batch.lease.sequence)
        # The same key under two producers names two things, and neither must wait for the other.
        for envelope in own if several_producers else ():
            if envelope.ordering_key is not None:
                envelope.ordering_key = f"{batch.lease.endpoint} {envelope.ordering_key}"
        envelopes += own
    report = sender(settings, producers[0]).send(envelopes, worker.may_go_on) if envelopes else Report([], [])
    return [_outcome(batch, report, start) for batch, start in zip(batches, starts, strict=True)]


def _outcome(batch: Batch, report: Report, start: int) -> LaneReport:
    """Return the part of a report that is about a batch whose first envelope had the index `start`."""
    positions = batch.messages.positions
    own = range(start, start + len(positions))
    unsent = sorted(index for index in report.unsent if index in own)
    # A lane that got all its messages through has no part in an outage that kept others' back.
    outage = report.outage if unsent or not report.unsent else None
    # What may be an outage is put to the test if other keys wait behind the batch: they might get through.
    if report.deferred and batch.full:
        outage = None
    return LaneReport(
        positions,
        report.partitions[own.start : own.stop],
        report.offsets[own.start : own.stop],
        {positions[index - start]: masked(error) for index, error in report.refused.items() if index in own},
        [positions[index - start] for index in unsent],
        [positions[index - start] for index in unsent if index not in report.untried],
        {positions[index - start]: it for index, it in report.deferred.items() if index in own and not outage},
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
