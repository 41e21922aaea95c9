"""Which queue gets which producer, as far as one deployment's settings tell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ferryman.config.settings import Settings


@dataclass(frozen=True)
class Route:
    broker: str
    producer: str | None
    """None for what other systems send."""
    topic: str
    """A topic or routing key, a producer's template, or a consumer's mask."""
    queue: str | None
    """The queue or the consumer group. None if only other systems read the topic."""
    consumer: str | None
    note: str | None = None


def routes(settings: Settings) -> list[Route]:
    return [route for broker in settings.brokers for route in _through(settings, broker)]


def _through(settings: Settings, name: str) -> Iterator[Route]:
    broker, topology = settings.brokers[name], settings.topology(name)
    for producer, topic in topology.topics:
        readers = [it for it in topology.subscriptions if broker.delivers(topic, it)]
        yield from (Route(name, producer, topic, it.queue or it.group, it.consumer) for it in readers)
        if not readers:
            yield Route(name, producer, topic, None, None)
    for routed in settings.producers:
        if routed.routed and settings.broker_name(routed) == name:
            route = (
                routed.topic if isinstance(routed.topic, str) else f"{getattr(routed.topic, '__name__', 'function')}()"
            )
            # A field's placeholder stands for one word, so it meets the masks that any value would.
            readers = [
                it for it in topology.subscriptions if isinstance(routed.topic, str) and broker.delivers(route, it)
            ]
            yield from (Route(name, routed.name, route, it.queue or it.group, it.consumer) for it in readers)
            if not readers:
                yield Route(name, routed.name, route, None, None, "each message chooses its topic")
    for it in topology.subscriptions:
        for mask in it.topics:
            if not any(
                topic == mask and broker.delivers(topic, replace(it, topics=(mask,))) for _, topic in topology.topics
            ):
                note = f"from {', '.join(it.exchanges)}" if it.exchanges else None
                yield Route(name, None, mask, it.queue or it.group, it.consumer, note)
