"""A broker that keeps its messages in a list, for tests."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from ferryman.errors import FerrymanError, Outage
from ferryman.transports.protocol import (
    Broker,
    Envelope,
    Reader,
    Record,
    Report,
    Sender,
    Subscription,
    TopicLog,
)


class Memory(Broker):
    """Appends what it is sent to `sent`. Set `outage` or `refuse` to make sends fail."""

    def __init__(self) -> None:
        self.sent: list[Envelope] = []
        self.source: str | None = None
        self.outage: str | None = None
        self.refuse: Callable[[Envelope], str | None] = lambda envelope: None

    def sender(self, source: str, max_body: int) -> Sender:
        self.source = source
        return self

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        report = Report([0] * len(envelopes), [-1] * len(envelopes), outage=self.outage)
        stopped: set[str | None] = set()
        for index, envelope in enumerate(envelopes):
            if self.outage or envelope.ordering_key in stopped or not may_go_on():
                report.unsent.add(index)
            elif reason := self.refuse(envelope):
                report.refused[index] = reason
                stopped |= {envelope.ordering_key} - {None}
            else:
                report.offsets[index] = len(self.sent)
                self.sent.append(envelope)
        return report

    def close(self) -> None:
        pass

    def reader(self, subscription: Subscription) -> Reader:
        raise FerrymanError("a broker in memory has no readers; store the messages directly")

    def log(self, topic: str) -> TopicLog:
        return MemoryLog(self, topic)

    def lag(self, subscription: Subscription) -> int:
        return 0

    def describe(self) -> dict[str, str]:
        return {"type": "memory"}


@dataclass(frozen=True)
class MemoryLog:
    """Reads one topic of a `Memory` broker as one partition. Offsets are list indexes, so other topics leave gaps."""

    broker: Memory
    topic: str

    def bounds(self) -> dict[int, tuple[int, int]]:
        if self.broker.outage:
            raise Outage(self.broker.outage)
        return {0: (0, len(self.broker.sent))}

    def offsets_at(self, time: datetime) -> dict[int, int]:
        sent = self.broker.sent
        return {0: next((at for at, it in enumerate(sent) if datetime.fromisoformat(it.time) >= time), len(sent))}

    def read(self, start: dict[int, int], end: dict[int, int]) -> Iterator[list[Record]]:
        for offset in range(start.get(0, 0), end.get(0, 0)):
            if (it := self.broker.sent[offset]).topic == self.topic:
                yield [
                    Record(it.topic, it.key, it.body, it.headers, None, 0, offset, it.id, self.broker.source, it.type)
                ]

    def forgets(self) -> str | None:
        return None

    def close(self) -> None:
        pass
