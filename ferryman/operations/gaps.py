"""Records that the broker removed before a consumer had loaded them. Each gap is a finding until acknowledged."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from ferryman.config.endpoints import Consumer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.operations import audit
from ferryman.store.connection.link import db
from ferryman.store.messages import offsets
from ferryman.store.messages.offsets import Gap, StoredOffsets
from ferryman.transports.offsets import Partition


def gaps(settings: Settings, consumer: str | None = None) -> list[Gap]:
    """Return the unacknowledged gaps of the named `consumer` in `settings`, or of all consumers.

    A reader records a gap when it gets there. The brokers are asked for those that no reader has reached, as when a
    consumer is paused. A broker that does not answer adds none.
    """
    consumers = settings.consumers if consumer is None else [settings.consumer(consumer)]
    with ThreadPoolExecutor(4) as pool:
        ahead = [gap for found in pool.map(partial(_gaps_ahead, settings), consumers) for gap in found]
    recorded = [gap for gap in offsets.gaps() if consumer in (None, gap.consumer)]
    reached = {(it.consumer, it.topic, it.partition, it.first_offset) for it in recorded}
    return recorded + [it for it in ahead if (it.consumer, it.topic, it.partition, it.first_offset) not in reached]


def recorded_gaps() -> list[Gap]:
    """Return the unacknowledged gaps that readers have reached. No broker is asked."""
    return offsets.gaps()


def _gaps_ahead(settings: Settings, consumer: Consumer) -> list[Gap]:
    """Return a gap for each partition whose log starts after the consumer's stored position."""
    broker, found = settings.broker_of(consumer), []
    for topic in consumer.topics:
        # A missing topic, a broker that is down and a consumer that is not migrated all have findings of their own.
        with suppress(FerrymanError), closing(broker.log(topic)) as log:
            store = StoredOffsets(consumer.name)
            if not any(it.topic == topic for it in store.positions()):
                continue
            firsts = {Partition(topic, number): first for number, (first, _) in sorted(log.bounds().items())}
            # Read after the bounds, so that a reader which is moving on is not taken to be behind them.
            stored = store.positions()
            behind = [it for it, first in firsts.items() if it in stored and stored[it].offset < first]
            if behind and log.forgets():
                current = broker.locate(replace(settings.subscription(consumer), offsets=store.copy()))
                for it in behind:
                    if current.get(it) == stored[it]:  # and not a position in an earlier topic of this name
                        lost = range(stored[it].offset, firsts[it])
                        found.append(Gap(None, consumer.name, *it, lost[0], lost[-1], datetime.now(UTC), len(lost)))
    return found


def acknowledge(found: Sequence[Gap], *, by: str, reason: str | None = None) -> list[Gap]:
    """Accept the loss of the gaps in `found`, and return those that nobody else had acknowledged.

    A gap that has appeared since they were listed stays. The audit log keeps the offsets, `by` and `reason`.
    """
    with db.atomic():
        removed = offsets.remove_gaps([gap.id for gap in found if gap.id is not None])
        done = [gap for gap in found if gap.id in removed or (gap.id is None and _pass_over(gap))]
        for consumer in sorted({gap.consumer for gap in done}):
            its = [gap for gap in done if gap.consumer == consumer]
            detail = ", ".join(map(str, its)) + (f": {reason}" if reason else "")
            audit.record(by, "acknowledge gaps", f"consumer:{consumer}", detail, sum(gap.messages for gap in its))
    return done


def _pass_over(gap: Gap) -> bool:
    """Move the consumer past a gap that no reader had reached. False if one has reached and recorded it since."""
    return bool(StoredOffsets(gap.consumer).skip(Partition(gap.topic, gap.partition), gap.last_offset + 1))


def gap_findings(settings: Settings | None = None) -> Iterator[Finding]:
    """Yield one finding for each consumer and topic that has gaps. With `settings`, the brokers are asked too."""
    found = offsets.gaps() if settings is None else gaps(settings)
    for consumer, topic in dict.fromkeys((gap.consumer, gap.topic) for gap in found):
        lost = sum(gap.messages for gap in found if (gap.consumer, gap.topic) == (consumer, topic))
        yield Finding(
            f'consumer "{consumer}"',
            f'the broker removed up to {lost:,} message(s) of topic "{topic}" before they were read',
            f"have their producer send them again, then run `ferryman gaps {consumer} --acknowledge`",
        )
