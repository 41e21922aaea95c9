"""The independent consumer. It reads the key and parses the body of every message, and does nothing else."""

import time
from collections.abc import Iterable, Iterator

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from .bench import PARTITIONS, Bench
from .case import Invalid

LONGEST_WAIT = 90


class _Order(msgspec.Struct, gc=False):
    id: int
    version: int


_decode = msgspec.json.Decoder(_Order).decode


class Ledger:
    """Which rows, numbered from 1, are current: their last message has the version that is expected."""

    def __init__(self) -> None:
        self.messages = 0
        self._current = bytearray(1)
        self._arrived = 0
        self._version = 0

    @property
    def missing(self) -> int:
        return len(self._current) - 1 - self._arrived

    def expect(self, count: int) -> range:
        """Expect so many more rows, and return their numbers. One thread may do this while another enters messages."""
        first = len(self._current)
        self._current += bytes(count)
        return range(first, first + count)

    def expect_version(self, version: int) -> None:
        self._version, self._arrived = version, 0
        self._current = bytearray(len(self._current))

    def enter(self, keys: Iterable[bytes | str | None], bodies: Iterable[bytes | None]) -> None:
        current, version, rows = self._current, self._version, len(self._current)
        gained = messages = 0
        for key, body in zip(keys, bodies, strict=True):
            try:
                order = _decode(body)
                number = int(key)
            except (TypeError, ValueError, msgspec.DecodeError) as error:
                raise Invalid(f"the message {key!r}: {body!r:.100} is not an order: {error}") from None
            if number != order.id or not 0 < number < rows:
                raise Invalid(f"no row {order.id} was written under the key {key!r}")
            is_current = order.version == version
            gained += is_current - current[number]
            current[number] = is_current
            messages += 1
        self._arrived += gained
        self.messages += messages

    def require_all(self) -> None:
        if self.missing:
            first = self._current.index(0, 1)
            raise Invalid(f"{self.missing:,} rows have not arrived in their last state; the first is {first}")


class Arrivals(Ledger):
    """The ledger of one Kafka topic."""

    def __init__(self, bench: Bench, topic: str) -> None:
        super().__init__()
        settings = {"bootstrap.servers": bench.kafka.url, "group.id": "arrivals", "enable.auto.commit": False}
        self._consumer = Consumer(settings | {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100})
        bench.round.callback(self._consumer.close)
        self._consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])

    def read(self, timeout: float) -> list[Message]:
        batch = self._consumer.consume(5000, timeout)
        self.enter(map(Message.key, batch), map(Message.value, batch))
        return batch

    def batches(self, timeout: float = 0.01) -> Iterator[list[Message]]:
        """Read until every row is current. `timeout` is how long a message may wait for its batch to fill."""
        heard = time.monotonic()
        while self.missing:
            if batch := self.read(timeout):
                heard = time.monotonic()
                yield batch
            elif time.monotonic() - heard > LONGEST_WAIT:
                self.require_all()

    def wait(self) -> None:
        for _ in self.batches():
            pass

    def confirm(self) -> None:
        """Nothing that is still on its way may put an old state after the last."""
        while self.read(0.2):
            pass
        self.require_all()

    def require_none(self) -> None:
        missing = self.missing
        self.read(0.05)
        if self.missing < missing:
            raise Invalid("rows arrived before the stopwatch started")
