"""What the cases need of a program that carries rows from PostgreSQL to Kafka."""

import signal
from typing import Any

from ferryman.transports.kafka.config import Config
from tools.benchmarks import rows
from tools.benchmarks.bench import Bench, session
from tools.servers import Process


def producer_settings(url: str) -> dict[str, Any]:
    """Ferryman's defaults. Every contender takes its compression and durability from them."""
    return Config({"bootstrap.servers": url}, "").for_producer(4 << 20)


def headers(source: bytes, message_id: bytes, when: bytes, sequence: int) -> list[tuple[str, bytes]]:
    """Return the CloudEvents headers that Ferryman would send."""
    return [
        ("ce_specversion", b"1.0"),
        ("ce_id", message_id),
        ("ce_source", source),
        ("ce_type", b"orders"),
        ("ce_time", when),
        ("ce_sequence", b"%020d" % sequence),
    ]


class Relay:
    """A running contender. `insert` is the SQL that gives it the rows of `rows.NUMBERS` to carry."""

    url: str
    insert: str
    programs: dict[str, list[int]]
    """Whose CPU time is the contender's."""
    gates: list[Process]
    """Nothing moves while these are frozen."""

    def __init__(self, bench: Bench, url: str) -> None:
        self.url = url
        self.cursor = bench.round.enter_context(session(url))

    def write(self, numbers: range) -> None:
        rows.write(self.cursor, self.insert, numbers)

    def write_singly(self, numbers: range) -> None:
        """Write each row in a transaction of its own."""
        rows.write_singly(self.url, self.insert.removesuffix(f" from {rows.NUMBERS}"), numbers)

    def hold(self) -> None:
        for process in self.gates:
            process.signal(signal.SIGSTOP)

    def settle(self) -> None:
        """Called when the backlog is written, before the stopwatch starts."""

    def release(self) -> None:
        for process in self.gates:
            process.signal(signal.SIGCONT)

    def wait_until_recorded(self) -> None:
        """Wait until the contender has stored the broker's last confirmation, if it stores them."""

    def memory(self) -> dict[str, float]:
        return {}
