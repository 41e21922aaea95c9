"""What a verification found, and what limits its answer."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import storable
from ferryman.operations.verification.topics import sharers
from ferryman.store.messages import controls

SAMPLES = 50
SAMPLE_LENGTH = 200


class VerifyReport(msgspec.Struct):
    """The result of a verification: how many keys differ in each way, with samples."""

    producer: str
    repair: bool
    keys: int = 0
    """Those of the source."""
    messages: int = 0
    missing: int = 0
    stale: int = 0
    orphaned: int = 0
    unknown: int = 0
    """What their rows would produce cannot be told."""
    pending: int = 0
    """They differed, but kept changing or had a message on its way."""
    paused: bool = False
    """The producer's messages were held by a pause at the end, so its pending keys will not settle."""
    registered: int = 0
    capture_errors_cleared: int = 0
    samples: dict[str, list[str]] = {}
    """Some keys of each of the five counts that is not 0."""
    caveats: list[str] = []

    @property
    def differences(self) -> int:
        return self.missing + self.stale + self.orphaned

    @property
    def outcome(self) -> str:
        """The result in a few words. It claims that there is no difference only if every key was judged."""
        parts = [f"{self.differences:,} difference{'s' * (self.differences != 1)}"] if self.differences else []
        if unjudged := self.unknown + self.pending:
            why = ", as the producer is paused" if self.paused and self.pending else ""
            parts.append(f"{unjudged:,} key{'s' * (unjudged != 1)} could not be judged{why}")
        return "; ".join(parts) or "no difference was found"

    def count(self, verdict: str, key: bytes, topic: str | None = None) -> None:
        """Count one key under a verdict, and keep it as a sample if there is room."""
        setattr(self, verdict, getattr(self, verdict) + 1)
        if len(samples := self.samples.setdefault(verdict, [])) < SAMPLES:
            samples.append(storable(key)[:SAMPLE_LENGTH] + (f" on {topic}" if topic else ""))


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
