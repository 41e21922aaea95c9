"""What the verification of a consumer found, and what limits its answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import ClassVar

import msgspec

from ferryman.operations.verification.report import Verdicts
from ferryman.operations.verification.router import KeySpace


class ConsumerReport(Verdicts):
    """The result of a consumer's verification. `keys` are those of its tables."""

    kind: ClassVar[str] = "consumer"
    verdicts: ClassVar[tuple[str, ...]] = ("missing", "stale", "extra")

    consumer: str
    repair: bool
    extra: int = 0
    queued: int = 0
    """The keys whose state a repair has queued for the handler."""
    unsearched: list[str] = msgspec.field(default_factory=list)
    """The tables in which extra rows could not be looked for."""

    @property
    def outcome(self) -> str:
        skipped = f"; {', '.join(self.unsearched)} could not be searched for extra rows" if self.unsearched else ""
        return super().outcome + skipped

    @property
    def repaired(self) -> int:
        return self.queued

    @property
    def is_undecided(self) -> bool:
        """Whether some keys were not judged, so that the tables are not proved equal."""
        return bool(self.unknown or self.pending or self.unsearched)


class ConsumerAsides(msgspec.Struct):
    """The counts that appear only in the report's caveats."""

    unhandled: dict[str, int] = {}
    """By topic, the messages that a function handles."""
    untraced: dict[str, int] = {}
    """By topic, the messages that cannot be read and name no row."""
    first_error: str | None = None
    failed: int = 0
    waiting: int = 0
    shared: int = 0
    undeletable: int = 0
    beside_function: int = 0
    erased: int = 0
    unsent: dict[int, int] = {}
    """By key space, the extra rows that have no message at all."""
    columns: dict[str, int] = {}
    """By `table.column`, the stale keys that differ in it."""
    notes: list[str] = []


def consumer_caveats(report: ConsumerReport, asides: ConsumerAsides, spaces: Sequence[KeySpace]) -> Iterator[str]:
    """Yield a sentence for each thing that limits the report's answer, or that a repair would not mend."""
    yield from asides.notes
    for table in report.unsearched:
        yield f'table "{table}" was not searched for extra rows, because its messages do not agree on one key'
    if asides.columns:
        named = ", ".join(f"{name} ({count:,})" for name, count in Counter(asides.columns).most_common(8))
        yield f"stale keys differ in {named}"
    for number, count in asides.unsent.items():
        rows = f'{count:,} extra key(s) of "{spaces[number].table}" have no message at all'
        if spared := spaces[number].spared:
            yield f"{rows}, and are kept because {spared}; `--repair --delete-extra` deletes them all the same"
        elif not report.repair:
            yield f"{rows}, and a repair deletes their rows"
    listing = f"`ferryman messages incoming --consumer {report.consumer} --group-by error`"
    counted = {
        f"key(s) could not be compared; the first because {asides.first_error}": report.unknown,
        "key(s) kept changing or had a message on its way, and were not judged; see `ferryman status`": report.pending,
        f"of the differing keys have a failed message; see {listing}": asides.failed,
        f"of the differing keys have a waiting message, which a repair leaves to go on; see {listing}": asides.waiting,
        "of the differing keys cannot be repaired alone, as their message holds other objects too; "
        "`ferryman replay` applies the topic again": asides.shared,
        "key(s) were not repaired, as a function may have handled a later message": asides.beside_function,
        "key(s) were not repaired, because their message has been erased here": asides.erased,
        "extra key(s) cannot be repaired, because no tombstone would delete them": asides.undeletable,
        "message(s) are handled by a function, and were left out": sum(asides.unhandled.values()),
    }
    yield from (f"{count:,} {text}" for text, count in counted.items() if count)
