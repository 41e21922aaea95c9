"""The load stage: a long-lived reader that stores a batch, and only then lets the broker forget it."""

import logging
import time
from contextlib import closing

from ferryman.config.endpoints import Consumer
from ferryman.errors import Outage, describe
from ferryman.narrowing import Narrowing
from ferryman.pipeline.worker import Worker
from ferryman.store import endpoints, inbox
from ferryman.store.database import DATABASE_ERRORS, database, is_outage
from ferryman.store.queues import BATCH_BYTES
from ferryman.transports.protocol import Reader, Record

log = logging.getLogger("ferryman")

ROWS = 2000
POLL_SECONDS = 1.0
REWIND_CHECK_SECONDS = 2.0
BEHIND_SECONDS = 3.0
SPARE_IDLE_SECONDS = 10.0


def read(worker: Worker) -> None:
    """Read for the consumer that is the worker's pool, until the worker is to leave or, if a spare, has fallen idle."""
    consumer = worker.settings.consumer(worker.pool)
    while not worker.should_leave():
        try:
            broker, subscription = worker.settings.broker_of(consumer), worker.settings.subscription(consumer)
            with closing(broker.reader(subscription)) as reader:
                _read(worker, consumer, reader)
            return
        except Exception as error:  # whatever it is, the reader keeps its slot, where `status` finds the error
            cause = "waits for its broker" if isinstance(error, Outage) else "cannot load"
            if worker.error != (text := f"{cause}: {describe(error)}"):
                log.warning("%s %s", consumer, text)
            worker.error = text
            worker.host.stopping.wait(1)


def _read(worker: Worker, consumer: Consumer, reader: Reader) -> None:
    with database.borrowed():
        endpoint = endpoints.id_of("consumer", consumer.name)
    opened = last_record = caught_up = time.monotonic()
    rewind_check = 0.0
    # Counting the backlog costs as much as it is long, so it is counted after each tenth of the limit.
    uncounted = consumer.max_backlog
    while not worker.should_leave():
        now = time.monotonic()
        if now > rewind_check:
            _rewind(endpoint, reader)
            rewind_check = now + REWIND_CHECK_SECONDS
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
        if len(records) < rows // 2:
            caught_up = now
        worker.behind = now - caught_up > BEHIND_SECONDS
        if records:
            _store(worker, endpoint, reader, records)
            uncounted += len(records)
            last_record = now
        elif worker.slot > 0 and now - last_record > SPARE_IDLE_SECONDS:
            return
        if records or now - opened > 2 * REWIND_CHECK_SECONDS:
            worker.error = None


def _store(worker: Worker, endpoint: int, reader: Reader, records: list[Record]) -> None:
    """Store the records and acknowledge them. One that the database refuses is stored as failed."""

    def store(group: list[Record], refusal: str | None = None) -> None:
        while not worker.should_leave():
            with database.borrowed():
                if inbox.store(endpoint, group, worker.token, refusal):
                    stored.extend(group)
                    return
            reader.hold(0.5)

    stored: list[Record] = []
    for group in (narrowing := Narrowing(records)):
        try:
            store(group)
        except (*DATABASE_ERRORS, ValueError) as error:
            if is_outage(error):
                raise
            if not narrowing.split(group):
                # If this fails too, the fault is not the record's, and the reader waits.
                store(group, f"it could not be stored as it came: {describe(error)}")
    if len(stored) == len(records):
        reader.acknowledge()
        worker.host.hand_on("deserialize")


def _rewind(endpoint: int, reader: Reader) -> None:
    with database.borrowed():
        for topic, partition, offset in inbox.rewinds(endpoint):
            if reader.rewind(topic, partition, offset):
                inbox.mark_rewound(endpoint, topic, partition, offset)
