"""Requeueing and discarding the messages that a filter matches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ferryman.errors import FerrymanError, storable
from ferryman.operations import audit
from ferryman.operations.messages import failed_by_default
from ferryman.operations.preview import require_as_shown
from ferryman.store.messages import interventions
from ferryman.store.messages.interventions import Match
from ferryman.store.reports import listing, overview
from ferryman.store.reports.message_filter import FINISHED, UNFINISHED, MessageFilter, Search

MIN_RATE, MAX_RATE = 0.001, 1_000_000


@dataclass(frozen=True)
class TriageResult:
    """How many messages a requeue or a discard changed, and how many it skipped for each reason."""

    changed: int = 0
    """Requeued or discarded. In a dry run, how many would be."""
    overtaken: int = 0
    """Skipped, because a newer message of the key has passed."""
    pending: int = 0
    """Not requeued, because they are on their way already."""
    finished: int = 0
    """Not discarded because they have finished, or not requeued because an earlier requeue has succeeded."""
    unmatched: int = 0
    """Ids that were given, and that no message of the register has, or none that meets the other conditions."""
    dry_run: bool = False
    erased: int = 0
    """Not requeued, because their contents were erased, have expired, or could not be kept in the history."""

    @property
    def skipped(self) -> int:
        """How many messages matched and were left as they were."""
        return self.overtaken + self.pending + self.finished + self.erased


def requeue(
    chosen: MessageFilter,
    *,
    by: str,
    dry_run: bool = False,
    force: bool = False,
    reserialize: bool = False,
    rate: float | None = None,
    again: bool = False,
    shown: str | None = None,
    progress: Callable[[int], object] = lambda seen: None,
) -> TriageResult:
    """Put messages back at the start of their stage, oldest first. It does not wait for the workers.

    Args:
        chosen: Which messages. Without ids or statuses it means the failed ones.
        by: The operator, for the journals and the audit log.
        dry_run: Only count.
        force: Handle incoming messages even if they are overtaken or repeats.
        reserialize: Make outgoing bodies again.
        rate: Release this many a second.
        again: The operator has seen how the messages stand. Without it, a bare id whose failure an earlier requeue
            has mended is skipped: two people who requeue one failure must not run its handler twice.
        shown: The seal of the preview that the operator agreed to. Raises `Changed` if it no longer fits.
        progress: Called with the number of messages looked at so far.
    """
    if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
        raise FerrymanError(f"the rate must be from {MIN_RATE} to {MAX_RATE} messages a second, not {rate}")
    if force and chosen.direction == "outgoing":
        raise FerrymanError("force is for incoming messages; an old state is never sent after a newer one")
    if reserialize and chosen.direction == "incoming":
        raise FerrymanError("reserialize is for outgoing messages; an incoming body stays as it came")
    search = Search(failed_by_default(chosen))
    require_as_shown(search.filter, shown)
    again = again or force or reserialize or bool(search.filter.statuses)
    named = {"force": force, "reserialize": reserialize, f"rate={rate or 0:.10g}": rate}
    options = [name for name, given in named.items() if given]
    act = AuditedAct(by, "requeue", search, " ".join(options))
    start, counts, seen = overview.now(), Counter[str](), 0

    def one_lane(lane: int, delays: dict[int, float]) -> list[str]:
        verdicts = interventions.judge(search, list(delays), force=force, reserialize=reserialize, again=again)
        going = {number: delays[number] for number, verdict in verdicts.items() if verdict == "requeue"}
        if going and not dry_run:
            interventions.requeue(search, lane, going, start, act.by, force=force, reserialize=reserialize)
            act.add(len(going))
        return [verdicts.get(number, "pending") for number in delays]

    for chunk in interventions.chunks(search):
        # No two are due at the same instant, so that they go in by their order even with no rate.
        delays = {match.id: (seen + index) / (rate or MAX_RATE) for index, match in enumerate(chunk)}
        for lane, ids in by_lane(chunk).items():
            change = partial(one_lane, lane, {number: delays[number] for number in ids})
            counts.update(change() if dry_run else interventions.between_batches(lane, change))
        seen += len(chunk)
        progress(seen)
    skipped = counts["overtaken"], counts["pending"], counts["finished"], unmatched(chosen, seen)
    return TriageResult(counts["requeue"], *skipped, dry_run, counts["erased"])


def discard(
    chosen: MessageFilter,
    *,
    by: str,
    dry_run: bool = False,
    reason: str | None = None,
    shown: str | None = None,
    progress: Callable[[int], object] = lambda seen: None,
) -> TriageResult:
    """Give up on unfinished messages. They stay in the history, and can be requeued from there.

    `reason` is kept with each message. The other arguments are those of `requeue`.
    """
    chosen = failed_by_default(chosen)
    if over := [status for status in chosen.statuses if status in FINISHED[chosen.direction]]:
        raise FerrymanError(f'a message that is "{over[0]}" has finished, and cannot be discarded')
    require_as_shown(chosen, shown)
    finished = listing.count(replace(chosen, statuses=FINISHED[chosen.direction])) if not chosen.statuses else 0
    search = Search(replace(chosen, statuses=chosen.statuses or UNFINISHED[chosen.direction]))
    act = AuditedAct(by, "discard", search, reason)
    changed = seen = 0

    def one_lane(lane: int, ids: list[int]) -> int:
        moved = interventions.discard(search, lane, ids, act.by, reason and storable(reason))
        act.add(moved)
        return moved

    for chunk in interventions.chunks(search):
        for lane, ids in by_lane(chunk).items():
            changed += len(ids) if dry_run else interventions.between_batches(lane, partial(one_lane, lane, ids))
        seen += len(chunk)
        progress(seen)
    return TriageResult(changed, 0, 0, finished + seen - changed, unmatched(chosen, seen + finished), dry_run)


class AuditedAct:
    """The audit entry of one bulk action. It grows with each transaction, so an interrupted action is recorded too."""

    def __init__(self, by: str, action: str, search: Search, detail: str | None) -> None:
        self.by = storable(by)
        self._record = partial(audit.record, by, action, str(search.filter), detail)
        self._id: int | None = None

    def add(self, messages: int) -> None:
        """Count messages that the current transaction has changed. The entry is made when the first are."""
        if self._id is not None:
            audit.add_messages(self._id, messages)
        elif messages:
            self._id = self._record(messages)


def by_lane(chunk: Sequence[Match]) -> dict[int, list[int]]:
    """Group the ids of the matches by their lanes."""
    lanes = defaultdict(list)
    for match in chunk:
        lanes[match.lane].append(match.id)
    return lanes


def unmatched(chosen: MessageFilter, seen: int) -> int:
    """Return how many of the filter's ids were not among the `seen` matches."""
    return max(len(set(chosen.ids)) - seen, 0) if chosen.limit is None else 0
