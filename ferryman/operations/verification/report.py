"""What a verification found, and what limits its answer."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import msgspec

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import storable
from ferryman.operations.verification.topics import sharers
from ferryman.store.messages import controls

SAMPLES = 50
SAMPLE_LENGTH = 200


class Verdicts(msgspec.Struct, kw_only=True):
    """What every verification reports: how many keys differ in each way, with samples."""

    kind: ClassVar[str]
    """What was verified: "producer" or "consumer". The field of that name says which."""
    verdicts: ClassVar[tuple[str, ...]]
    """The counts that are differences."""

    keys: int = 0
    """Those of the tables."""
    messages: int = 0
    missing: int = 0
    stale: int = 0
    unknown: int = 0
    """They could not be compared."""
    pending: int = 0
    """They differed, but kept changing or had a message on its way."""
    paused: bool = False
    """The messages were held by a pause at the end, so the pending keys will not settle."""
    samples: dict[str, list[str]] = {}
    """Some keys of each count that is not 0."""
    caveats: list[str] = []

    @property
    def name(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def differences(self) -> int:
        return sum(getattr(self, verdict) for verdict in self.verdicts)

    @property
    def outcome(self) -> str:
        """The result in a few words. It claims that there is no difference only if every key was judged."""
        parts = [f"{self.differences:,} difference{'s' * (self.differences != 1)}"] if self.differences else []
        if unjudged := self.unknown + self.pending:
            why = f", as the {self.kind} is paused" if self.paused and self.pending else ""
            parts.append(f"{unjudged:,} key{'s' * (unjudged != 1)} could not be judged{why}")
        return "; ".join(parts) or "no difference was found"

    def count(self, verdict: str, key: bytes, place: str | None = None) -> None:
        """Count one key under a verdict, and keep it as a sample if there is room. `place` follows it there."""
        setattr(self, verdict, getattr(self, verdict) + 1)
        if len(samples := self.samples.setdefault(verdict, [])) < SAMPLES:
            samples.append(storable(key)[:SAMPLE_LENGTH] + (f" {place}" if place else ""))


class VerifyReport(Verdicts):
    """The result of a producer's verification."""

    kind: ClassVar[str] = "producer"
    verdicts: ClassVar[tuple[str, ...]] = ("missing", "stale", "orphaned")

    producer: str
    repair: bool
    orphaned: int = 0
    registered: int = 0
    """The keys that a repair has registered."""
    capture_errors_cleared: int = 0

    @property
    def repaired(self) -> int:
        return self.registered

    @property
    def is_undecided(self) -> bool:
        """Whether some keys were not judged, and waiting will not change that."""
        return bool(self.unknown or (self.paused and self.pending))


class Asides(msgspec.Struct):
    """The counts that appear only in the report's caveats."""

    cancelled: int = 0
    keyless: int = 0
    foreign: int = 0
    failed: int = 0
    beyond_repair: int = 0
    first_error: str | None = None
    retention: list[str] = []
    absent: list[str] = []


def caveats(settings: Settings, producer: Producer, report: VerifyReport, asides: Asides) -> Iterator[str]:
    """Yield a sentence for each thing that limits the report's answer."""
    for topic in asides.absent:
        yield f'topic "{topic}" does not exist, so it was taken as empty'
    for cause in asides.retention:
        yield (
            f"{cause}, so whether a missing key was ever sent, or a deleted row's tombstone, is unknowable; "
            "cleanup.policy=compact keeps the last message of each key"
        )
    yield from _suppression(settings, producer, report)
    for other in sharers(settings, producer):
        yield f"{other} has the same topic, and its messages were left out; compaction keeps only one for a key of both"
    name = f"outgoing --producer {producer.name}"
    counted = {
        f"key(s) could not be compared; the first because {asides.first_error}": report.unknown,
        "key(s) kept changing or had a message on its way, and were not judged; see `ferryman status`": report.pending,
        f"of the differing keys have a failed message; see `ferryman messages {name} --group-by error`": asides.failed,
        "orphaned key(s) cannot be repaired: the serializer sends nothing under them now": asides.beyond_repair,
        "row(s) produce no message, so what the topic holds for them was not compared": asides.cancelled,
        "key(s) with no row were last written by another sender, and were left alone": asides.foreign,
        "message(s) have no key, and were left out": asides.keyless,
    }
    yield from (f"{count:,} {text}" for text, count in counted.items() if count)


def paused_stages(producer: Producer) -> set[str]:
    """Return the stages that are paused for a producer, by its own pauses or by wider ones."""
    return {it.stage for it in controls.pauses_by_endpoint().get(("producer", producer.name), ())}


def _suppression(settings: Settings, producer: Producer, report: VerifyReport) -> Iterator[str]:
    unknowable = "so whether a difference is meant is unknowable, and a repair sends those changes too"
    rules = producer.rules and Path(producer.rules).resolve()
    causes = [
        f"{consumer} writes under suppression of this producer"
        for consumer in settings.consumers
        if producer.name in settings.suppressed_by(consumer)
        or (consumer.rules and Path(consumer.rules).resolve() == rules)
    ]
    if "register" in paused_stages(producer):
        causes.append("registration is paused")
    yield from (f"{cause}, {unknowable}" for cause in causes)
    if report.differences and not causes:
        yield "suppression leaves no record, so a write under ferryman.suppress() shows as a difference too"
