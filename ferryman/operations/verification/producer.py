"""Comparing the last message of each key on a producer's topics with what its rows would produce.

The rows are read once. Then each round reads the topics up to their present ends, and compares. The row of a key that
differs is read again, and the queues after it. It is a difference only if no message of the key was on its way then,
and the next round finds no new one on the topic. Any other key that still differs goes round again.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import msgspec

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.jobs.turn import Turn
from ferryman.operations.backfill import migrated_producer
from ferryman.operations.migrate import tree_of
from ferryman.operations.verification import rounds
from ferryman.operations.verification.entries import Expected, Place, Seen, Suspect, keep_last
from ferryman.operations.verification.report import Asides, VerifyReport, caveats, paused_stages
from ferryman.operations.verification.rounds import Rounds, RoundsCheckpoint
from ferryman.operations.verification.rows import SourceRows
from ferryman.operations.verification.suspects import Examiner
from ferryman.operations.verification.topics import Topics
from ferryman.store.capture import documents, source_changes
from ferryman.store.capture.documents import Tree
from ferryman.store.messages import endpoints, outbox
from ferryman.store.reports import verify_keys, verify_work
from ferryman.store.reports.verify_work import BUCKETS
from ferryman.transports.protocol import Record

READ_KEYS = 5000
RENDER_KEYS = 500
MAX_TOPICS = 200


class ProducerCheckpoint(RoundsCheckpoint):
    """How far the verification of a producer has got."""

    report: VerifyReport
    asides: Asides = msgspec.field(default_factory=Asides)
    last_key: str | None = None
    own_keys: bool = False


def source_of(settings: Settings, producer: str) -> Tree:
    """Return the tables of a producer's documents. It raises for a producer that has no source."""
    if (tree := tree_of(settings.producer(producer))) is None:
        raise FerrymanError(f'producer "{producer}" has no source, so there are no rows to compare its topic with')
    return tree


class ProducerVerification(Rounds[ProducerCheckpoint]):
    """One verification of a producer, taken a step at a time."""

    def __init__(self, turn: Turn, name: str) -> None:
        self.producer = migrated_producer(turn.settings, name)
        fresh = ProducerCheckpoint(VerifyReport(self.producer.name, turn.params["repair"]))
        super().__init__(turn, turn.settings.broker_of(self.producer), fresh)
        self.endpoint = endpoints.id_of("producer", self.producer.name)
        self.rows = SourceRows(turn, self.producer, source_of(self.settings, self.producer.name))
        self.topics = Topics(self.settings, self.producer, keep_ids=self.rows.renderer.serializer is not None)
        self.report, self.asides = self.state.report, self.state.asides
        self._last: dict[Place, Seen] = {}

    def _steps(self) -> dict[str, Callable[[], None]]:
        return {
            "begin": self._begin,
            "rows": self._read_rows,
            "topics": lambda: self._read_topic(then="compare"),
            "compare": self._compare,
        }

    def _end(self) -> VerifyReport:
        self.asides.absent, retention = self._losses()
        self.asides.retention = list(retention.values())
        with self.turn.transaction():
            if self.report.repair:
                self.report.capture_errors_cleared += verify_work.clear_capture_errors(self.turn.id)
                source_changes.clear(self.turn.id)
            self.report.paused = bool(paused_stages(self.producer) & {"serialize", "publish"})
            self.report.caveats = list(caveats(self.settings, self.producer, self.report, self.asides))
            self._sweep(self.report.keys)
        return self.report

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
        limit = min(RENDER_KEYS if self.rows.renderer.needs_python else READ_KEYS, rounds.CHUNK)
        for _ in range(rounds.CHUNK // limit):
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
            if len(expected) >= rounds.CHUNK or not self.turn.time_left:
                break
        with self.turn.transaction():
            self._pile("rows").add(expected)
            state.entries += len(expected)
            self._conclude(raising, [])
            self._save("reading the rows", self.report.keys, max(self.report.keys, self.turn.total or 0))

    def _take(self, topic: int, records: list[Record]) -> int:
        for seen in self.topics.seen(topic, records):
            keep_last(self._last, seen)
        self.report.messages += len(records)
        self.asides.keyless += sum(it.key is None for it in records)
        return len(self._last)

    def _give_up_taken(self) -> tuple[list[Seen], int]:
        taken, self._last = list(self._last.values()), {}
        return taken, len(taken)

    def _compare(self) -> None:
        """Compare the next buckets of keys, and keep those that need another round."""
        state = self.state
        buckets = self._next_buckets(state.entries)
        last: dict[Place, Seen] = {}
        for seen in self._pile("messages").read(buckets, Seen):
            keep_last(last, seen)
        differing, unsettled = self._judge(buckets, last) if state.round else ([], self._suspect(buckets, last))
        unsettled = Examiner(self.rows, self.endpoint, state.topics, state.own_keys).examine(unsettled)
        pending, unsettled = (unsettled, []) if self._has_waited_enough() else ([], unsettled)
        with self.turn.transaction():
            self._conclude(differing, pending)
            self._leave_buckets(buckets, unsettled, len(unsettled))
            self._save("comparing", buckets.stop, BUCKETS)
        self._rest()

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
        return f"on {self.state.topics[suspect.topic]}" if several and suspect.verdict != "unknown" else None
