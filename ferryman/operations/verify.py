"""Comparing the last message of each key on a producer's topics with what its rows would produce, as a durable job.

The rows are read once. Then each round reads the topics up to their present ends, and compares. The row of a key that
differs is read again, and the queues after it. It is a difference only if no message of the key was on its way then,
and the next round finds no new one on the topic. Any other key that still differs goes round again.
"""

import itertools
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.jobs import kinds
from ferryman.jobs.kinds import Started
from ferryman.jobs.turn import Turn
from ferryman.operations import audit
from ferryman.operations.backfill import migrated_producer
from ferryman.operations.migrate import tree_of
from ferryman.operations.verification.entries import Expected, Place, Seen, Suspect, keep_last
from ferryman.operations.verification.report import Asides, VerifyReport, caveats, paused_stages
from ferryman.operations.verification.rows import Rows
from ferryman.operations.verification.suspects import Examiner
from ferryman.operations.verification.topics import Topics, bounds, require_readable
from ferryman.store.capture import documents, source_changes
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.link import db
from ferryman.store.messages import endpoints, outbox
from ferryman.store.reports import verify_keys, verify_work
from ferryman.store.reports.verify_work import BUCKETS, Pile
from ferryman.transports.protocol import Broker

CHUNK = 40_000
"""About this many entries are in memory at once."""
READ_KEYS = 5000
RENDER_KEYS = 500
MAX_TOPICS = 200
ROUNDS = 3
SETTLE_SECONDS = 10
"""A key that is on the move is looked at for this long, and in at least that many rounds."""
REST_SECONDS = 0.3


class VerifyCheckpoint(msgspec.Struct):
    """How far a verification has got. It is stored with the job after each step."""

    report: VerifyReport
    asides: Asides = msgspec.field(default_factory=Asides)
    step: Literal["begin", "rows", "topics", "compare", "end"] = "begin"
    round: int = 0
    last_key: str | None = None
    own_keys: bool = False
    topics: list[str] = []
    topic: int = 0
    offsets: dict[str, dict[int, int]] = {}
    """Where the reading of each topic goes on."""
    ends: dict[int, int] | None = None
    """Where that of the present topic stops in this round."""
    entries: int = 0
    """How many this round has to compare."""
    bucket: int = 0
    suspects: int = 0
    """How many it has left for the next."""
    settled_by: int = 0


def start_verify(settings: Settings, producer: str, repair: bool = False, *, by: str | None = None) -> Started:
    """Start a verification, or find the unfinished one. Its result is a `VerifyReport`, as a dictionary.

    The audit log gets it as done `by` that operator, by default this process's.
    """
    _source(settings, producer)
    require_readable(settings, settings.producer(producer))
    endpoints.id_of("producer", producer)
    migrated_producer(settings, producer)
    key = f"{producer} with repair" if repair else producer
    with db.atomic():
        started = kinds.start("verify", {"producer": producer, "repair": repair}, name=key, key=key)
        if started.new:
            audit.record(by or audit.operator(), "verify", f"producer:{producer}", "with repair" if repair else None)
    return started


def verifiable(settings: Settings) -> list[str]:
    """Return the producers that can be verified: those with a source, whose broker keeps a log."""
    return [it.name for it in settings.producers if it.captures and type(settings.broker_of(it)).log is not Broker.log]


def verify(turn: Turn) -> dict[str, Any]:
    """Run one turn of a verification, and return its report once it has ended."""
    job = Verification(turn)
    for _ in turn.while_time_remains(itertools.count()):
        if job.state.step == "end":
            return job.end()
        job.advance()
    return {}


def _source(settings: Settings, producer: str) -> Tree:
    if (tree := tree_of(settings.producer(producer))) is None:
        raise FerrymanError(f'producer "{producer}" has no source, so there are no rows to compare its topic with')
    return tree


class Verification:
    """One verification, taken a step at a time.

    Each step commits its entries and repairs with the checkpoint, so an interruption repeats and skips nothing.
    """

    def __init__(self, turn: Turn) -> None:
        self.turn, self.settings = turn, turn.settings
        self.producer = migrated_producer(self.settings, turn.params["producer"])
        self.endpoint = endpoints.id_of("producer", self.producer.name)
        self.rows = Rows(turn, self.producer, _source(self.settings, self.producer.name))
        self.topics = Topics(self.settings, self.producer, keep_ids=self.rows.renderer.serializer is not None)
        fresh = VerifyCheckpoint(VerifyReport(self.producer.name, turn.params["repair"]))
        self.state = msgspec.convert(turn.checkpoint, VerifyCheckpoint, str_keys=True) if turn.checkpoint else fresh
        self.report, self.asides = self.state.report, self.state.asides

    def advance(self) -> None:
        """Take the next step."""
        steps: dict[str, Callable[[], None]] = {
            "begin": self._begin,
            "rows": self._read_rows,
            "topics": self._read_topic,
            "compare": self._compare,
        }
        steps[self.state.step]()

    def end(self) -> dict[str, Any]:
        """Add the caveats, clear the work tables away, and return the report."""
        self._ask_retention()
        with self.turn.transaction():
            if self.report.repair:
                self.report.capture_errors_cleared += verify_work.clear_capture_errors(self.turn.id)
                source_changes.clear(self.turn.id)
            verify_work.sweep(self.turn.id)
            self.report.paused = bool(paused_stages(self.producer) & {"serialize", "publish"})
            self.report.caveats = list(caveats(self.settings, self.producer, self.report, self.asides))
            self._save(None, self.report.keys, self.report.keys)
        for keys in self.report.samples.values():
            keys.sort(key=lambda key: (len(key), key))
        result: dict[str, Any] = msgspec.to_builtins(self.report)
        return result

    def _begin(self) -> None:
        usual = [self.settings.topic_of(self.producer)]
        for topic in verify_keys.recipient_topics(self.endpoint, MAX_TOPICS + 1) if self.producer.routed else usual:
            self._number(topic)
        total = documents.count(self.rows.tree)
        with self.turn.transaction():
            if self.report.repair:
                verify_work.note_capture_errors(self.turn.id, self.endpoint)
                source_changes.assign(self.endpoint, self.rows.tree, self.turn.id)
            self.state.step = "rows"
            self._save("reading the rows", 0, total)

    def _read_rows(self) -> None:
        """Store a digest of the message that each of the next rows would produce."""
        state, expected, raising = self.state, list[Expected](), []
        limit = min(RENDER_KEYS if self.rows.renderer.needs_python else READ_KEYS, CHUNK)
        for _ in range(CHUNK // limit):
            keys = documents.keys_after(self.rows.tree, state.last_key, limit)
            if not keys:
                state.step = "topics"
                break
            for key, product in zip(keys, self.rows.products(keys, datetime.now(UTC)), strict=True):
                usual = key.encode()
                for (topic, wire_key), digest in product.messages.items():
                    expected.append(Expected(self._number(topic), wire_key, digest, key))
                    state.own_keys |= wire_key != usual
                if product.error:
                    raising.append(Suspect(0, usual, None, [key], [], "unknown", product.error, "register"))
                elif not product.messages:
                    self.asides.cancelled += 1
            state.last_key = keys[-1]
            self.report.keys += len(keys)
            if len(expected) >= CHUNK or not self.turn.time_left:
                break
        with self.turn.transaction():
            self._pile("rows").add(expected)
            state.entries += len(expected)
            self._conclude(raising, [])
            self._save("reading the rows", self.report.keys, max(self.report.keys, self.turn.total or 0))

    def _read_topic(self) -> None:
        """Store the last message of each key on the next topic. It uses the whole turn, as a reader starts slowly."""
        state = self.state
        if state.topic == len(state.topics):
            with self.turn.transaction():
                state.step, state.topic = "compare", 0
                self._save("comparing", 0, BUCKETS)
            return
        name, last = state.topics[state.topic], dict[Place, Seen]()
        offsets = state.offsets.setdefault(name, {})
        with self.topics.open(name) as log:
            if state.ends is None:
                self._aim(name, bounds(log))
            ends = state.ends or {}
            total = _between(offsets, ends) + (self.turn.done or 0)
            for records in log.read(dict(offsets), ends):
                for seen in self.topics.seen(state.topic, records):
                    keep_last(last, seen)
                offsets.update({it.partition or 0: (it.offset or 0) + 1 for it in records})
                self.report.messages += len(records)
                self.asides.keyless += sum(it.key is None for it in records)
                if len(last) >= CHUNK or not self.turn.time_left:
                    self._keep_messages(last, total - _between(offsets, ends), total)
                    if not self.turn.time_left:
                        return
        offsets.update(ends)
        state.topic, state.ends = state.topic + 1, None
        self._keep_messages(last, total, total)

    def _aim(self, name: str, found: dict[int, tuple[int, int]]) -> None:
        """Set the offsets between which this round reads a topic."""
        offsets = self.state.offsets[name]
        if any(at > found.get(partition, (0, 0))[1] for partition, at in offsets.items()):
            raise FerrymanError(f'topic "{name}" was deleted or cut short while it was read; verify again')
        for partition, (first, _) in found.items():
            offsets[partition] = max(first, offsets.get(partition, 0))
        self.state.ends = {partition: end for partition, (_, end) in found.items()}
        self.turn.done = 0

    def _keep_messages(self, last: dict[Place, Seen], done: int, total: int) -> None:
        with self.turn.transaction():
            self._pile("messages").add(last.values())
            self.state.entries += len(last)
            self._save("reading the topic", done, total)
        last.clear()

    def _compare(self) -> None:
        """Compare the next buckets of keys, and keep those that need another round."""
        state = self.state
        width = max(BUCKETS * CHUNK // max(state.entries, 1), 1)
        buckets = range(state.bucket, min(state.bucket + width, BUCKETS))
        last: dict[Place, Seen] = {}
        for seen in self._pile("messages").read(buckets, Seen):
            keep_last(last, seen)
        differing, unsettled = self._judge(buckets, last) if state.round else ([], self._suspect(buckets, last))
        unsettled = Examiner(self.rows, self.endpoint, state.topics, state.own_keys).examine(unsettled)
        given_up = state.round >= ROUNDS and time.time() >= state.settled_by
        with self.turn.transaction():
            self._conclude(differing, unsettled if given_up else [])
            if not given_up:
                Pile(self.turn.id, state.round + 1, "suspects").add(unsettled)
                state.suspects += len(unsettled)
            for side in ("messages", "suspects" if state.round else "rows"):
                self._pile(side).remove(buckets)
            state.bucket = buckets.stop
            if state.bucket == BUCKETS:
                state.settled_by = state.settled_by or int(time.time() + SETTLE_SECONDS)
                state.step = "topics" if state.suspects else "end"
                state.round, state.entries, state.bucket, state.suspects = state.round + 1, state.suspects, 0, 0
            self._save("comparing", buckets.stop, BUCKETS)
        if state.step == "topics" and state.round > 1:
            time.sleep(REST_SECONDS)

    def _suspect(self, buckets: range, last: dict[Place, Seen]) -> list[Suspect]:
        """Return the keys that differ in the first round."""
        suspects: dict[Place, Suspect] = {}
        right = set()
        for it in self._pile("rows").read(buckets, Expected):
            place = (it.topic, it.key)
            seen = last.get(place)
            if it.digest == (seen.digest if seen else None):
                right.add(place)
            else:
                suspects.setdefault(place, Suspect(*place, seen, [], expected=True)).sources.append(it.source)
        for place in last.keys() - right - suspects.keys():
            if (seen := last[place]).digest is not None:
                self.asides.foreign += seen.foreign
                if not seen.foreign:
                    suspects[place] = Suspect(*place, seen, [])
        return [suspect for place, suspect in suspects.items() if place not in right]

    def _judge(self, buckets: range, last: dict[Place, Seen]) -> tuple[list[Suspect], list[Suspect]]:
        """Return the differences that a later round confirms, and the keys that need another look."""
        differing, unsettled = [], []
        for suspect in self._pile("suspects").read(buckets, Suspect):
            if newer := last.get((suspect.topic, suspect.key)):
                suspect.seen = newer
            if not newer and not suspect.moving:
                differing.append(suspect)
            elif suspect.last not in suspect.digests:
                unsettled.append(suspect)
        return differing, unsettled

    def _conclude(self, differing: Sequence[Suspect], pending: Sequence[Suspect]) -> None:
        """Count these keys in the report, and repair them if that was asked for."""
        for suspect in differing:
            self.report.count(suspect.verdict, suspect.key, self._shown_topic(suspect))
            self.asides.first_error = self.asides.first_error or suspect.error
            self.asides.failed += suspect.failed
            self.asides.beyond_repair += suspect.remedy == "none"
        for suspect in pending:
            self.report.count("pending", suspect.key, self._shown_topic(suspect))
        if self.report.repair:
            # A body that is on its way may be older than a change that was never captured.
            self._repair([*differing, *(it for it in pending if it.remedy == "register" and not it.unread)])

    def _repair(self, suspects: Sequence[Suspect]) -> None:
        """Register the rows of these keys, or send tombstones for those that have none."""
        topics, lanes = self.state.topics, self.producer.lanes
        by_row = [(it, key) for it in suspects if it.remedy == "register" for key in it.sources]
        if self.producer.routed and (held := [(topics[it.topic], key) for it, key in by_row if it.seen]):
            verify_keys.add_recipients(self.endpoint, held)
        if keys := list(dict.fromkeys(key for _, key in by_row)):
            outbox.register_later(self.endpoint, lanes, keys)
        if places := [(topics[it.topic], it.key) for it in suspects if it.remedy == "tombstone"]:
            verify_keys.send_tombstones(self.endpoint, lanes, places)
        self.report.registered += len(keys) + len(places)

    def _ask_retention(self) -> None:
        self.asides.absent, self.asides.retention = [], []
        for name in self.state.topics:
            if not self.state.offsets[name]:
                self.asides.absent.append(name)
                continue
            with self.topics.open(name) as log:
                self.asides.retention += filter(None, [log.forgets()])

    def _number(self, topic: str) -> int:
        """Return a topic's index in the checkpoint's list, and add it if it is new."""
        topics = self.state.topics
        if topic not in topics:
            if len(topics) == MAX_TOPICS:
                raise FerrymanError(
                    f"{self.producer} has more than {MAX_TOPICS} topics, which is too many to verify; "
                    "`ferryman backfill` sends every row again"
                )
            topics.append(topic)
        return topics.index(topic)

    def _shown_topic(self, suspect: Suspect) -> str | None:
        several = self.producer.routed or len(self.state.topics) > 1
        return self.state.topics[suspect.topic] if several and suspect.verdict != "unknown" else None

    def _pile(self, side: str) -> Pile:
        return Pile(self.turn.id, self.state.round, side)

    def _save(self, step: str | None, done: int, total: int) -> None:
        self.turn.step = "looking again" if step and self.state.round else step
        self.turn.checkpoint = msgspec.to_builtins(self.state, str_keys=True)
        self.turn.progress(done, total)


def _between(offsets: dict[int, int], ends: dict[int, int]) -> int:
    return sum(max(end - offsets[partition], 0) for partition, end in ends.items())
