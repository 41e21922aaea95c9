"""Reading a consumer's topics again, on purpose."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, suggestion
from ferryman.store import audit, controls, endpoints
from ferryman.store.link import own


@dataclass(frozen=True)
class Rewind:
    topic: str
    partition: int
    offset: int
    messages: int
    """At most: a compacted topic has gaps."""


def plan(
    settings: Settings, name: str, start: int | datetime, topic: str | None = None, partition: int | None = None
) -> list[Rewind]:
    """Where each partition would go back to. None goes forward, which would lose messages."""
    consumer = settings.consumer(name)
    if topic is not None and topic not in consumer.topics:
        raise FerrymanError(f'{consumer} does not read "{topic}"{suggestion(topic, consumer.topics)}')
    endpoint, rewinds, partitions = endpoints.id_of("consumer", name), [], set()
    for its in consumer.topics if topic is None else [topic]:
        with closing(settings.broker_of(consumer).log(its)) as log:
            bounds = log.bounds()
            wanted = dict.fromkeys(bounds, start) if isinstance(start, int) else log.offsets_at(start)
        loaded = controls.next_offsets(endpoint, its)
        partitions |= set(bounds)
        for number, (first, end) in sorted(bounds.items()):
            offset = max(wanted.get(number, end), first)
            # Where nothing has been loaded, the group's place is unknown, and only the start is surely not past it.
            reached = min(loaded.get(number, end if consumer.start == "latest" or offset == first else first), end)
            if partition in (None, number) and offset < reached:
                rewinds.append(Rewind(its, number, offset, reached - offset))
    if partition is not None and partition not in partitions:
        raise FerrymanError(f"there is no partition {partition}; the last is {max(partitions)}")
    return rewinds


def replay(name: str, rewinds: Sequence[Rewind], *, by: str) -> None:
    """The consumer's reader goes back within seconds. What it reads again is stored and handled as new messages."""
    endpoint = endpoints.id_of("consumer", name)
    with own.atomic():
        for topic in sorted({it.topic for it in rewinds}):
            controls.rewind(endpoint, topic, {it.partition: it.offset for it in rewinds if it.topic == topic})
        places = ", ".join(f"{it.topic}[{it.partition}] from {it.offset}" for it in rewinds)
        audit.record(by, "replay", f"consumer:{name}", places, sum(it.messages for it in rewinds))
