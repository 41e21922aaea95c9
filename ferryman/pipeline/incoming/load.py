"""The load stage: a long-lived reader that stores each batch in the inbox, and only then acknowledges it."""

import logging
import time
from contextlib import closing
from dataclasses import replace

from ferryman.config.endpoints import Consumer
from ferryman.errors import Outage, describe
from ferryman.narrowing import Narrowing
from ferryman.pipeline import fingerprints
from ferryman.pipeline.incoming import deserialize
from ferryman.runtime import user_code
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import DATABASE_ERRORS, database, is_outage
from ferryman.store.jobs import reading_gaps
from ferryman.store.messages import inbox
from ferryman.store.messages.offsets import StoredOffsets
from ferryman.store.messages.tables import BATCH_BYTES
from ferryman.transports.offsets import Progress
from ferryman.transports.protocol import Prefetching, Reader, Record

log = logging.getLogger("ferryman")

ROWS = 1800
"""Spread unevenly over four lanes, this still gives each no more than one batch for a batch handler."""
FEW_ROWS = 200
POLL_SECONDS = 1.0
LONGEST_REST_SECONDS = 0.1
HEALTHY_SECONDS = 4.0
BEHIND_SECONDS = 3.0
SPARE_IDLE_SECONDS = 10.0
NOTE_SECONDS = 1.5


def read(worker: Worker) -> None:
    """Read the consumer's topics until the worker is to leave, and open the reader again after any error.

    The consumer is the one that the worker's pool names. An additional reader also leaves when it has fallen idle.
    """
    consumer = worker.settings.consumer(worker.pool)
    while not worker.should_leave():
        try:
            if not fingerprints.may_load(worker, consumer):
                return
            broker, subscription = worker.settings.broker_of(consumer), worker.settings.subscription(consumer)
            offsets = StoredOffsets(consumer.name)
            with closing(broker.reader(replace(subscription, offsets=offsets, reader_id=worker.token))) as reader:
                if isinstance(reader, Prefetching):
                    worker.prefetched = reader.prefetched
                _read(worker, consumer, offsets.endpoint, reader)
            return
        except Exception as error:  # whatever it is, the reader keeps its slot, where `status` finds the error
            cause = "waits for its broker" if isinstance(error, Outage) else "cannot load"
            if worker.error != (text := f"{cause}: {describe(error)}"):
                log.warning("%s %s", consumer, text)
            worker.error = text
            worker.host.stopping.wait(1)


def _read(worker: Worker, consumer: Consumer, endpoint: int, reader: Reader) -> None:
    """Read and store batches from one open reader. It stops fetching while the backlog is over `max_backlog`."""
    opened = checked = last_record = caught_up = time.monotonic()
    # Counting the backlog costs as much as it is long, so it is counted after each tenth of the limit.
    uncounted = consumer.max_backlog
    batch_rows = _batch_rows(consumer)
    noted: float | None = None
    prefetching = isinstance(reader, Prefetching)
    while not worker.should_leave():
        now = time.monotonic()
        if uncounted >= consumer.max_backlog / 10:
            with database.borrowed():
                full = inbox.is_behind(endpoint, consumer.max_backlog)
            if full:
                caught_up, worker.behind = now, False
                reader.hold(0.5)
                continue
            uncounted = 0
        rows = min(ROWS, consumer.max_backlog)
        records = reader.read(rows, BATCH_BYTES, POLL_SECONDS)
        has_news = bool(records or reader.progress())
        if has_news or now - checked > fingerprints.REPORT_SECONDS:
            if not fingerprints.may_load(worker, consumer):
                return  # what was read is not acknowledged, so the next reader gets it
            checked = now
        if len(records) < rows // 2:
            caught_up = now
        worker.behind = now - caught_up > BEHIND_SECONDS
        if has_news:
            began = time.monotonic()
            _store(worker, endpoint, reader, records, batch_rows)
            if caught_up == now and len(records) < FEW_ROWS:
                # Storing a few records costs as much as many, so a reader that keeps up works only half of the time.
                worker.host.stopping.wait(min(time.monotonic() - began, LONGEST_REST_SECONDS))
        # Flows date messages by when the consumer had read everything. A Kafka reader gets nothing until it has joined.
        has_begun = now - opened > HEALTHY_SECONDS or (not records and (last_record > opened or prefetching))
        has_read_all = has_begun and caught_up == now and not worker.prefetched()
        if worker.settings.flows and has_read_all and (noted is None or now - noted > NOTE_SECONDS):
            with database.borrowed():
                reading_gaps.note_caught_up(consumer.name, after_gap=noted is None)
            noted = now
        if records:
            uncounted += len(records)
            last_record = now
        elif worker.slot > 0 and now - last_record > SPARE_IDLE_SECONDS:
            return
        if records or now - opened > HEALTHY_SECONDS:
            worker.error = None


def _batch_rows(consumer: Consumer) -> int:
    """Return the size to which stored batches are cut, so that the handler can take each one whole."""
    try:
        return deserialize.batch_rows(consumer)
    except Exception:  # the deserialize stage reports a handler that cannot be imported, and loading goes on
        return user_code.SAVEPOINTS


def _store(worker: Worker, endpoint: int, reader: Reader, records: list[Record], batch_rows: int) -> None:
    """Store the records and acknowledge them. One that the database refuses is stored as failed."""
    stored: list[Record] = []
    progress = reader.progress()

    def store(group: list[Record], refusal: str | None = None) -> None:
        nonlocal progress
        made, left = (progress, []) if len(stored) + len(group) == len(records) else _divide(progress, group)
        while not worker.should_leave():
            with database.borrowed():
                if inbox.store(endpoint, group, worker.token, refusal, made, batch_rows):
                    stored.extend(group)
                    progress = left
                    return
            reader.hold(0.5)

    if not records:
        store([])
    for group in (narrowing := Narrowing(records)):
        try:
            store(group)
        except (*DATABASE_ERRORS, ValueError) as error:
            if is_outage(error):
                raise
            if not narrowing.split(group):
                # If this fails too, the fault is not the record's, and the reader waits.
                store(group, f"it could not be stored as it came: {describe(error)}")
    if len(stored) == len(records) and not progress:
        reader.acknowledge()
        if records:
            worker.host.hand_on("deserialize")


def _divide(progress: list[Progress], group: list[Record]) -> tuple[list[Progress], list[Progress]]:
    """Return the part of a batch's progress that its next `group` of records makes, and what is left after it."""
    ends = {(record.topic, record.partition): (record.offset or 0) + 1 for record in group}
    parts = [it.split(ends[it.partition]) for it in progress if it.partition in ends]
    return [head for head, _ in parts], [tail for _, tail in parts] + [
        it for it in progress if it.partition not in ends
    ]
