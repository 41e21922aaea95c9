"""Reading a producer's topics, and telling its messages from those of others."""

from collections.abc import Callable, Iterator

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, Outage
from ferryman.formats.debezium.writing import state_of
from ferryman.operations.verification.entries import Seen
from ferryman.store.reports.verify_keys import digest
from ferryman.transports.protocol import Record, TopicLog


def digest_of(producer: Producer) -> Callable[[bytes | memoryview | None], str | None]:
    """Return what gives the digest by which bodies are compared. Of a change event, only its new row counts."""
    return (lambda body: digest(state_of(body))) if producer.envelope else digest


def sharers(settings: Settings, producer: Producer) -> list[Producer]:
    """Return the other producers that send to this producer's topic."""
    place = (settings.broker_name(producer), settings.topic_of(producer))
    others = [it for it in settings.producers if it.name != producer.name]
    return [it for it in others if (settings.broker_name(it), settings.topic_of(it)) == place]


def require_readable(settings: Settings, producer: Producer) -> None:
    """Raise unless the producer's topic can be read again, and its messages told from other producers'."""
    try:
        settings.broker_of(producer).log(settings.topic_of(producer)).close()
    except FerrymanError as error:
        raise FerrymanError(f"{producer} cannot be verified: {error}") from None
    for other in sharers(settings, producer):
        if other.message_type == producer.message_type:
            raise FerrymanError(
                f"{producer} and {other} have one topic and one type, so their messages cannot be told apart; "
                "give each its own type="
            )


def bounds(log: TopicLog) -> dict[int, tuple[int, int]]:
    """Return the first and the end offset of each partition. A topic that does not exist has none."""
    try:
        return log.bounds()
    except Outage:
        raise
    except FerrymanError:
        return {}


class Topics:
    """Turns the records of a producer's topics into what a verification stores."""

    def __init__(self, settings: Settings, producer: Producer, keep_ids: bool) -> None:
        self._sources, self._type = {settings.name, *settings.former_names}, producer.message_type
        self._sharers = {it.message_type for it in sharers(settings, producer)}
        self._others = {it.message_type for it in settings.producers}
        self._keep_ids, self._digest = keep_ids, digest_of(producer)

    def seen(self, topic: int, records: list[Record]) -> Iterator[Seen]:
        """Yield an entry for each record, unless it has no key or was sent by a producer that shares the topic."""
        for record in records:
            if record.source not in self._sources:
                # One with no source was most likely sent by hand.
                foreign = record.source is not None
            elif record.type == self._type:
                foreign = False
            elif record.type in self._sharers:
                continue
            else:
                # A serializer may choose the type.
                foreign = bool(self._sharers) or record.type in self._others
            if record.key is not None:
                number = record.message_id if self._keep_ids else None
                partition, time = record.partition or 0, record.timestamp or 0.0
                yield Seen(topic, record.key, self._digest(record.body), partition, time, foreign, number)
