"""A broker that is a list, for tests."""

from collections.abc import Callable, Sequence

from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.transports.protocol import Broker, Envelope, Reader, Report, Sender, Subscription, Topology


class Memory(Broker):
    def __init__(self) -> None:
        self.sent: list[Envelope] = []
        self.outage: str | None = None
        self.refuse: Callable[[Envelope], str | None] = lambda envelope: None

    def sender(self, source: str, max_body: int) -> Sender:
        return self

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        report = Report([0] * len(envelopes), [-1] * len(envelopes), outage=self.outage)
        stopped: set[str | None] = set()
        for index, envelope in enumerate(envelopes):
            if self.outage or envelope.line in stopped or not may_go_on():
                report.unsent.add(index)
            elif reason := self.refuse(envelope):
                report.refused[index] = reason
                stopped |= {envelope.line} - {None}
            else:
                report.offsets[index] = len(self.sent)
                self.sent.append(envelope)
        return report

    def close(self) -> None:
        pass

    def reader(self, subscription: Subscription) -> Reader:
        raise FerrymanError("a broker in memory has no readers; store the messages directly")

    def check(self, name: str, topology: Topology) -> list[Finding]:
        return []

    def lag(self, subscription: Subscription) -> int:
        return 0

    def describe(self) -> dict[str, str]:
        return {"type": "memory"}
