"""Erasing the contents of the messages that a filter matches."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from ferryman.operations.shown import Changed, is_no_more, require_seal, seal_of
from ferryman.operations.triage import AuditedAct, by_lane, unmatched
from ferryman.pipeline.incoming.duplicates import Duplicates
from ferryman.store.jobs import copies
from ferryman.store.jobs.copies import Holder
from ferryman.store.messages import erasure, interventions, receipts
from ferryman.store.messages.erasure import Standing
from ferryman.store.messages.interventions import Match
from ferryman.store.messages.tables import LANES_PER_ENDPOINT
from ferryman.store.reports.message_filter import MAX_ID, UNFINISHED, MessageFilter, Search


@dataclass(frozen=True)
class Erasure:
    """What an erasure did or, in a dry run, would do."""

    erased: int
    discarded: int
    """Those of the erased that were unfinished, and so will never be sent or handled."""
    spared: int
    """Left on their way: deletions, and changes whose row is still to be read."""
    already: int
    """Erased before."""
    unmatched: int
    """Ids that were given, and that matched no message."""
    holders: list[Holder]
    """The jobs and runs that still hold a copy, or mention the key."""
    dry_run: bool
    through: int
    """The highest id that matched."""
    seal: str


def erase(
    chosen: MessageFilter,
    *,
    by: str,
    dry_run: bool = False,
    keys: bool = False,
    through: int = MAX_ID,
    shown: str | None = None,
    progress: Callable[[int], object] = lambda seen: None,
) -> Erasure:
    """Remove the bodies, data, headers, logs and error texts of messages. Unfinished ones are discarded first.

    Args:
        chosen: Which messages. Without statuses it means those of every status.
        by: The operator, for the journals and the audit log.
        dry_run: Only count.
        keys: Remove their keys too.
        through: Leave the messages with a higher id, which came after the dry run that the operator agreed to.
        shown: That dry run's seal. Raises `Changed` if other messages match now.
        progress: Called with the number of messages looked at so far.
    """
    require_as_shown(chosen, through, shown)
    # The audit log must not keep what is being erased.
    hidden = {name: "(erased)" for name in ("error", "cause", *["key"] * keys) if getattr(chosen, name, None)}
    act = AuditedAct(by, "erase", Search(replace(chosen, **hidden)), "keys" if keys else None)  # type: ignore[arg-type]
    counts, matched, gone = Counter[Standing](), list[int](), list[int]()

    def one_lane(lane: int, ids: list[int]) -> dict[int, Standing]:
        standings = erasure.standings(chosen.direction, ids, keys=keys)
        going = [number for number, standing in standings.items() if standing in ("finished", "unfinished")]
        if going and not dry_run:
            _discard(chosen.direction, lane, [it for it in going if standings[it] == "unfinished"], act.by)
            act.add(erasure.erase(chosen.direction, going, act.by, keys=keys))
        return standings

    for chunk in _chunks(chosen, through):
        for lane, ids in by_lane(chunk).items():
            change = partial(one_lane, lane, ids)
            standings = change() if dry_run else interventions.between_batches(lane, change)
            counts.update(standings.values())
            gone += [number for number, standing in standings.items() if standing != "spared"]
        matched += [match.id for match in chunk]
        progress(len(matched))
    if gone and chosen.direction == "incoming" and not dry_run:
        copies.forget_signals(gone)
    return Erasure(
        erased=counts["finished"] + counts["unfinished"],
        discarded=counts["unfinished"],
        spared=counts["spared"],
        already=counts["erased"],
        unmatched=unmatched(chosen, len(matched)),
        holders=copies.holders(chosen.direction, gone, chosen.key) if gone or chosen.key else [],
        dry_run=dry_run,
        through=max(matched, default=0),
        seal=f"{seal_of(len(matched), sum(matched))}/{counts['unfinished']}",
    )


def require_as_shown(chosen: MessageFilter, through: int, shown: str | None) -> None:
    """Raise `Changed` unless the filter matches the same messages as in the dry run that gave `through` and `shown`.

    Some of them may have finished since, but no more may be discarded than it said.
    """
    if shown is not None:
        now = erase(chosen, by="", dry_run=True, through=through)
        messages, _, discarded = shown.partition("/")
        require_seal(messages, now.seal.partition("/")[0], "message")
        if not is_no_more(str(now.discarded), discarded):
            raise Changed("nothing was done, because more of the messages would now be discarded unsent or unhandled")


def _chunks(chosen: MessageFilter, through: int) -> Iterator[list[Match]]:
    for chunk in interventions.chunks(Search(chosen)):
        yield [match for match in chunk if match.id <= through]


def _discard(direction: str, lane: int, ids: list[int], by: str) -> None:
    """Discard unfinished messages of one lane, so that they can be erased in the history."""
    if not ids:
        return
    if direction == "incoming":
        # A message earns its receipt by being tried. Without one, a repeat of it would be handled.
        untried = erasure.untried(ids)
        duplicates = Duplicates(lane // LANES_PER_ENDPOINT, untried, skip_unchanged=False)
        receipts.write(duplicates.receipts([row.position for row in untried], ()))
    interventions.discard(Search(MessageFilter(direction, statuses=UNFINISHED[direction])), lane, ids, by, None)


def advice(outcome: Erasure, direction: str) -> list[str]:
    """Return what an operator must know of an erasure beside its count, a sentence for each thing."""
    fate = "sent" if direction == "outgoing" else "handled"
    notes = {
        f"unfinished, and so discarded: never to be {fate}": outcome.discarded,
        "left on the way, as a deletion or a change that is still to be read; erase again afterwards": outcome.spared,
        "erased before": outcome.already,
    }
    return [f"{number:,} {note}" for note, number in notes.items() if number]
