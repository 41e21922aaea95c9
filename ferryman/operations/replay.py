"""Moving a consumer in its topics on purpose: back to read messages again, or forward to leave them unread."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, suggestion
from ferryman.operations import audit
from ferryman.store.connection.link import db
from ferryman.store.messages.offsets import StoredOffsets
from ferryman.transports.offsets import OffsetStore, Partition, Positions


@dataclass(frozen=True)
class OffsetMove:
    """A partition, the offset that it is to be read from, and the number of messages between there and its position."""

    topic: str
    partition: int
    offset: int
    messages: int
    """At most, because compaction and transactions leave offsets with no message."""


def plan(
    settings: Settings, name: str, start: int | datetime, topic: str | None = None, partition: int | None = None
) -> list[OffsetMove]:
    """Return the moves back that would make consumer `name` read again from `start`, an offset or a time.

    `topic` and `partition` narrow the choice. A partition that has not been read past `start` is left out.
    """
    return [
        OffsetMove(*place, wanted, reached - wanted)
        for place, wanted, reached in _targets(settings, name, start, topic, partition)
        if wanted < reached
    ]


def plan_skip(
    settings: Settings, name: str, to: int | datetime | None, topic: str | None = None, partition: int | None = None
) -> list[OffsetMove]:
    """Return the moves forward that would make consumer `name` go on at `to`: an offset, a time, or None for the end.

    `topic` and `partition` narrow the choice. A partition that has been read that far already is left out.
    """
    return [
        OffsetMove(*place, wanted, wanted - reached)
        for place, wanted, reached in _targets(settings, name, to, topic, partition)
        if wanted > reached
    ]


def replay(settings: Settings, name: str, moves: Sequence[OffsetMove], *, by: str) -> None:
    """Make the `moves` from `plan` for consumer `name`, and audit them as done `by` that operator.

    The readers go back within seconds. What they read again is stored and handled as new messages.
    """
    offsets = StoredOffsets(name)
    _locate(settings, name, offsets)
    with db.atomic():
        for it in moves:
            offsets.rewind(Partition(it.topic, it.partition), it.offset)
        places = ", ".join(f"{it.topic}[{it.partition}] from {it.offset}" for it in moves)
        audit.record(by, "replay", f"consumer:{name}", places, sum(it.messages for it in moves))


def skip(
    settings: Settings, name: str, moves: Sequence[OffsetMove], *, by: str, reason: str | None = None
) -> list[OffsetMove]:
    """Make the `moves` from `plan_skip` for consumer `name`, and audit them with `by` and `reason`.

    Returns the moves as they were made, since a reader may have loaded more after they were planned.
    """
    offsets = StoredOffsets(name)
    _locate(settings, name, offsets)
    with db.atomic():
        passed = [(it, offsets.skip(Partition(it.topic, it.partition), it.offset)) for it in moves]
        made = [replace(it, messages=len(skipped)) for it, skipped in passed if skipped]
        if made:
            places = ", ".join(
                f"{it.topic}[{it.partition}] {it.offset - it.messages} to {it.offset - 1}" for it in made
            )
            detail = f"{places}: {reason}" if reason else places
            audit.record(by, "skip", f"consumer:{name}", detail, sum(it.messages for it in made))
    return made


def _targets(
    settings: Settings, name: str, point: int | datetime | None, topic: str | None, partition: int | None
) -> Iterator[tuple[Partition, int, int]]:
    """Yield each chosen partition, the offset in its log that `point` stands for, and the offset it has reached."""
    consumer = settings.consumer(name)
    if topic is not None and topic not in consumer.topics:
        raise FerrymanError(f'{consumer} does not read "{topic}"{suggestion(topic, consumer.topics)}')
    wanted: dict[Partition, tuple[int, int]] = {}
    for its in consumer.topics if topic is None else [topic]:
        with closing(settings.broker_of(consumer).log(its)) as log:
            bounds = log.bounds()
            found = log.offsets_at(point) if isinstance(point, datetime) else {}
        for number, (first, end) in bounds.items():
            offset = point if isinstance(point, int) else found.get(number, end)
            wanted[Partition(its, number)] = (min(max(offset, first), end), end)
    if partition is not None and all(it.number != partition for it in wanted):
        raise FerrymanError(f"there is no partition {partition}; the last is {max(it.number for it in wanted)}")
    positions = _locate(settings, name, StoredOffsets(name).copy())
    # Rows are locked in this order, as they are by the readers.
    for place, (offset, end) in sorted(wanted.items()):
        if partition in (None, place.number) and place in positions:
            yield place, offset, min(positions[place].offset, end)


def _locate(settings: Settings, name: str, offsets: OffsetStore) -> Positions:
    """Return the consumer's position in each partition, and put those that were not known yet into `offsets`."""
    consumer = settings.consumer(name)
    return settings.broker_of(consumer).locate(replace(settings.subscription(consumer), offsets=offsets))
