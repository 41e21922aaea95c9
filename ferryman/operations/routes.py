"""`ferryman routes` and `check --needs`: the topics, queues and groups that one deployment's settings imply."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.transports.kafka import Kafka

_HEROKU = {"topic": "topics", "group": "consumer-groups"}


@dataclass(frozen=True)
class Route:
    """One way from a producer, through a topic, to a queue or consumer group."""

    broker: str
    producer: str | None
    """None for what other systems send."""
    topic: str
    """A topic or routing key, a producer's template, or a consumer's mask."""
    queue: str | None
    """The queue or the consumer group. None if only other systems read the topic."""
    consumer: str | None
    note: str | None = None


@dataclass(frozen=True)
class Need:
    """A Kafka topic or consumer group that the settings rely on. Ferryman creates neither."""

    broker: str
    kind: str
    name: str
    """As the cluster has it, with the prefix."""
    used_by: list[str]
    heroku: str | None
    """The command that creates it there, if the cluster has a prefix."""


def needs(settings: Settings) -> list[Need]:
    """Return every Kafka topic and group that the settings rely on.

    No server is asked, because Kafka can say only whether a group has been used, and not whether it was created.
    """
    found = []
    for broker in (name for name, it in settings.brokers.items() if isinstance(it, Kafka)):
        topology, prefix = settings.topology(broker), settings.brokers[broker].describe().get("prefix", "")
        users: dict[tuple[str, str], list[str]] = defaultdict(list)
        for producer, topic in topology.topics:
            users["topic", topic].append(f'producer "{producer}"')
        for routed in settings.producers:
            if routed.routed and settings.broker_name(routed) == broker:
                users["topics", _route(routed)].append(str(routed))
        for it in topology.subscriptions:
            for place in (*(("topic", topic) for topic in it.topics), ("group", it.group)):
                users[place].append(f'consumer "{it.consumer}"')
        for (kind, name), used_by in sorted(users.items(), key=lambda item: item[0][0] == "group"):
            command = f"heroku kafka:{_HEROKU[kind]}:create {name}" if prefix and kind in _HEROKU else None
            found.append(Need(broker, kind, prefix + name, used_by, command))
    return found


def _route(routed: Producer) -> str:
    return routed.topic if isinstance(routed.topic, str) else f"{getattr(routed.topic, '__name__', 'function')}()"


def routes(settings: Settings) -> list[Route]:
    """Return the routes through every broker."""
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
            route = _route(routed)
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
