"""What the verifications of producers and of consumers share: reading topics, and comparing in rounds of buckets."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, Generic, TypeVar

import msgspec

from ferryman.errors import FerrymanError
from ferryman.jobs.turn import Turn
from ferryman.operations.verification.topics import bounds
from ferryman.store.reports import verify_work
from ferryman.store.reports.verify_work import BUCKETS, Keyed, Pile
from ferryman.transports.protocol import Broker, Record, TopicLog

CHUNK = 40_000
"""About this many entries are in memory at once."""
ROUNDS = 3
SETTLE_SECONDS = 10
"""A key that is on the move is looked at for this long, and in at least that many rounds."""
REST_SECONDS = 0.3


class RoundsCheckpoint(msgspec.Struct, kw_only=True):
    """How far a verification has come."""

    step: str = "begin"
    round: int = 0
    topics: list[str] = []
    topic: int = 0
    offsets: dict[str, dict[int, int]] = {}
    """Where the reading of each topic goes on."""
    ends: dict[int, int] | None = None
    """Where that of the present topic stops in this round."""
    entries: int = 0
    """How many this round has to compare. A large one counts as several."""
    bucket: int = 0
    suspects: int = 0
    """How many it has left for the next."""
    settled_by: int = 0


State = TypeVar("State", bound=RoundsCheckpoint)


class Rounds(ABC, Generic[State]):
    """A verification, as a job. Each step commits its work with the checkpoint, so none is repeated or skipped.

    Args:
        turn: The job's turn.
        broker: The broker that has the topics.
        fresh: The checkpoint of a job that has not begun.
    """

    def __init__(self, turn: Turn, broker: Broker, fresh: State) -> None:
        self.turn, self.settings, self._broker = turn, turn.settings, broker
        self.state = msgspec.convert(turn.checkpoint, type(fresh), str_keys=True) if turn.checkpoint else fresh

    def run(self) -> dict[str, Any]:
        """Work until the turn is over. Once the verification has ended, return its report as a dictionary."""
        for _ in self.turn.while_time_remains(itertools.count()):
            if self.state.step == "end":
                report: dict[str, Any] = msgspec.to_builtins(self._end())
                for keys in report["samples"].values():
                    keys.sort(key=lambda key: (len(key), key))
                return report
            self.advance()
        return {}

    def advance(self) -> None:
        """Do one piece of the present step."""
        self._steps()[self.state.step]()

    @abstractmethod
    def _steps(self) -> dict[str, Callable[[], None]]:
        """Return the function of each step but `end`."""

    @abstractmethod
    def _end(self) -> msgspec.Struct:
        """Clear the work away, and return the report."""

    @abstractmethod
    def _take(self, topic: int, records: list[Record]) -> int:
        """Take in a topic's next records, and return how many entries are now in memory."""

    @abstractmethod
    def _give_up_taken(self) -> tuple[Sequence[Keyed], int]:
        """Return the entries for the records taken so far, and how many they count as. They leave the memory."""

    def _open(self, topic: str) -> "closing[TopicLog]":
        return closing(self._broker.log(topic))

    def _read_topic(self, then: str) -> None:
        """Read on in the present topic, or go to the step `then` after the last one.

        It goes on until the turn is over, since a reader takes a while to start.
        """
        state = self.state
        if state.topic == len(state.topics):
            with self.turn.transaction():
                state.step, state.topic = then, 0
                self._save("comparing", 0, BUCKETS)
            return
        name = state.topics[state.topic]
        offsets = state.offsets.setdefault(name, {})
        with self._open(name) as log:
            if state.ends is None:
                self._aim(name, bounds(log))
            ends = state.ends or {}
            total = _between(offsets, ends) + (self.turn.done or 0)
            for records in log.read(dict(offsets), ends):
                held = self._take(state.topic, records)
                offsets.update({it.partition or 0: (it.offset or 0) + 1 for it in records})
                if held >= CHUNK or not self.turn.time_left:
                    self._keep_messages("reading the topic", total - _between(offsets, ends), total)
                    if not self.turn.time_left:
                        return
        offsets.update(ends)
        state.topic, state.ends = state.topic + 1, None
        self._keep_messages("reading the topic", total, total)

    def _aim(self, name: str, found: dict[int, tuple[int, int]]) -> None:
        offsets = self.state.offsets[name]
        if any(at > found.get(partition, (0, 0))[1] for partition, at in offsets.items()):
            raise FerrymanError(f'topic "{name}" was deleted or cut short while it was read; verify again')
        for partition, (first, _) in found.items():
            offsets[partition] = max(first, offsets.get(partition, 0))
        self.state.ends = {partition: end for partition, (_, end) in found.items()}
        self.turn.done = 0

    def _keep_messages(self, step: str, done: int, total: int) -> None:
        entries, count = self._give_up_taken()
        with self.turn.transaction():
            self._pile("messages").add(entries)
            self.state.entries += count
            self._save(step, done, total)

    def _next_buckets(self, entries: int) -> range:
        """Return as many of the next buckets as fit in memory, if all of them hold this many entries."""
        width = max(BUCKETS * CHUNK // max(entries, 1), 1)
        return range(self.state.bucket, min(self.state.bucket + width, BUCKETS))

    def _has_waited_enough(self) -> bool:
        """Return whether this round is the last for the keys that are still on the move."""
        return self.state.round >= ROUNDS and time.time() >= self.state.settled_by

    def _leave_buckets(self, buckets: range, suspects: Sequence[Keyed], count: int) -> None:
        """Replace the buckets' entries with the `count` suspects of the next round. The last bucket ends the round."""
        state = self.state
        Pile(self.turn.id, state.round + 1, "suspects").add(suspects)
        state.suspects += count
        for side in ("messages", "suspects" if state.round else "rows"):
            self._pile(side).remove(buckets)
        state.bucket = buckets.stop
        if state.bucket == BUCKETS:
            state.settled_by = state.settled_by or int(time.time() + SETTLE_SECONDS)
            state.step = "topics" if state.suspects else "end"
            state.round, state.entries, state.bucket, state.suspects = state.round + 1, state.suspects, 0, 0

    def _rest(self) -> None:
        """Between two later rounds, give the messages that are on their way time to arrive."""
        if self.state.step == "topics" and self.state.round > 1:
            time.sleep(REST_SECONDS)

    def _losses(self) -> tuple[list[str], dict[str, str]]:
        """Return the topics that do not exist, and for each topic that has dropped messages, how it did."""
        absent, retention = [], {}
        for name in self.state.topics:
            if not self.state.offsets[name]:
                absent.append(name)
                continue
            with self._open(name) as log:
                if cause := log.forgets():
                    retention[name] = cause
        return absent, retention

    def _sweep(self, keys: int) -> None:
        """Remove the job's work, and show it as complete. Call it in the turn's transaction."""
        verify_work.sweep(self.turn.id)
        self._save(None, keys, keys)

    def _pile(self, side: str) -> Pile:
        return Pile(self.turn.id, self.state.round, side)

    def _save(self, step: str | None, done: int, total: int) -> None:
        self.turn.step = "looking again" if step and self.state.round and self.state.step != "repair" else step
        self.turn.checkpoint = msgspec.to_builtins(self.state, str_keys=True)
        self.turn.progress(done, total)


def _between(offsets: dict[int, int], ends: dict[int, int]) -> int:
    return sum(max(end - offsets[partition], 0) for partition, end in ends.items())
