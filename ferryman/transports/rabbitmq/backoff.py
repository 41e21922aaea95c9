"""Retrying gently when a queue does not take messages."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ferryman.transports.protocol import Envelope

FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 1.0, 60.0
_RECOVERED_WINDOW = 4096


@dataclass(frozen=True)
class _Limit:
    window: int
    """How many messages may be published at a time."""
    delay: float = 0.0
    retry_at: float = 0.0


class QueueBackoff:
    """Limits what is published to each routing key whose messages the broker has rejected.

    RabbitMQ rejects a message if one of its queues is full, and the other queues keep their copies. It does not say
    which queue was full, so a retry gives all of them another copy. To keep those few, a single message is retried, at
    doubling intervals. Once it is taken, the number that are published at a time doubles with each success.
    """

    def __init__(self) -> None:
        self._limits: dict[str, _Limit] = {}

    def admit(self, envelopes: Sequence[Envelope], indexes: list[int]) -> tuple[list[int], list[int]]:
        """Split the messages that `indexes` names into those that may be published now and those that must wait."""
        if not self._limits:
            return indexes, []
        now, counts = time.monotonic(), Counter[str]()
        admitted, waiting = list[int](), list[int]()
        for index in indexes:
            limit = self._limits.get(routing_key := envelopes[index].topic)
            counts[routing_key] += 1
            may_go = limit is None or (now >= limit.retry_at and counts[routing_key] <= limit.window)
            (admitted if may_go else waiting).append(index)
        return admitted, waiting

    def record(self, taken: set[str], rejected: set[str]) -> None:
        """Note the routing keys of the messages that were just taken, and of those that were rejected."""
        for routing_key in taken:
            if (limit := self._limits.pop(routing_key, None)) and limit.window < _RECOVERED_WINDOW:
                self._limits[routing_key] = _Limit(2 * limit.window)
        now = time.monotonic()
        for routing_key in rejected:
            previous = self._limits.get(routing_key, _Limit(1)).delay
            delay = min(max(2 * previous, FIRST_DELAY_SECONDS), LONGEST_DELAY_SECONDS)
            self._limits[routing_key] = _Limit(1, delay, now + delay)
