"""What a requeue or a discard would touch, as an operator is shown it before being asked.

A preview fixes the filter's `until` at the present, so that nothing that fails or finishes later can join the
selection, and seals what matches. The action refuses if the seal no longer fits.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from ferryman.operations import messages
from ferryman.operations.shown import is_no_more, require_seal, seal, seal_of
from ferryman.store.reports import listing, overview
from ferryman.store.reports.causes import Cause, causes
from ferryman.store.reports.listing import Group, Summary
from ferryman.store.reports.message_filter import FAILED, MOVING, STATUSES, MessageFilter

CAUSES = 5


@dataclass(frozen=True)
class Preview:
    """The messages that an action would take."""

    chosen: MessageFilter | None
    """The filter to act with, or None if none of the given ids is left."""
    groups: list[Group]
    causes: list[Cause]
    """The most frequent causes of the failed ones."""
    listed: list[Summary]
    """The messages themselves, if they were chosen by id."""
    changes: list[str]
    """What has become of those chosen by id that are not as the operator saw them."""

    @property
    def matches(self) -> int:
        """How many messages there are in all."""
        return sum(it.messages for it in self.groups)

    @property
    def seal(self) -> str:
        """The digest that the action takes as `shown`, to make sure that the messages are still these."""
        return _seal(self.groups)


def preview(chosen: MessageFilter, seen: Collection[str] = ()) -> Preview:
    """Describe the messages that a filter matches now.

    Args:
        chosen: The filter. Without ids or statuses it means the failed messages.
        seen: The stamps of the messages on the page where the ids were picked. One that has finished since is left
            out, so that nobody runs a handler twice by taking a processed message for a failed one.
    """
    with listing.snapshot():
        now = overview.now()
        chosen = replace(messages.failed_by_default(chosen), until=min(chosen.until or now, now))
        listed, changes = _review(chosen, seen) if chosen.ids else ([], [])
        if chosen.ids and not listed:
            return Preview(None, [], [], [], changes)
        chosen = replace(chosen, ids=tuple(it.id for it in listed))
        if listed and all(it.status in MOVING for it in listed):
            # Each retry would move these past `until`, faster than anyone can answer.
            chosen = replace(
                chosen, until=None, statuses=tuple(it for it in STATUSES[chosen.direction] if it in MOVING)
            )
        groups = listing.groups(chosen)
        failed = tuple({it.status for it in groups if it.status in FAILED})
        whole = failed and not chosen.ids and not chosen.limit
        return Preview(
            chosen, groups, causes(replace(chosen, statuses=failed, limit=CAUSES)) if whole else [], listed, changes
        )


def require_as_shown(chosen: MessageFilter, shown: str | None) -> None:
    """Raise `Changed` unless a preview's filter still matches the messages of its seal. None is not checked.

    Messages that are on their way may have become fewer. The workers do not stop for a question, so no answer could
    otherwise come in time.
    """
    if shown is not None:
        present = _seal(listing.groups(chosen))
        (before, _, digest), (now, _, present_digest) = shown.partition(":"), present.partition(":")
        if not (digest == present_digest and is_no_more(now, before)):
            require_seal(shown, present, "message")


def _seal(groups: list[Group]) -> str:
    at_rest = seal(it for it in groups if it.status not in MOVING)
    return seal_of(sum(it.messages for it in groups), at_rest.partition(":")[2])


def _review(chosen: MessageFilter, seen: Collection[str]) -> tuple[list[Summary], list[str]]:
    """Return the messages with the filter's ids that are still meant, and what has become of any that has changed."""
    found = {it.id: it for it in messages.each(MessageFilter(chosen.direction, ids=chosen.ids))}
    matching = {it.id for it in messages.each(replace(chosen, limit=None))}
    stamped = {stamp.partition(".")[0] for stamp in seen}
    listed, changes = [], []
    for number in sorted(set(chosen.ids)):
        if (it := found.get(number)) is None:
            changes.append(f"message #{number} is not among the {chosen.direction} messages; it may have expired")
        elif number not in matching:
            changes.append(f"message #{number} {_state(it)}, and does not match the filter")
        else:
            changed = str(number) in stamped and it.stamp not in seen
            if changed:
                changes.append(f"message #{number} {_state(it)}" + (" since it was shown" * (it.status in FAILED)))
            if not (changed and it.finished_at):
                listed.append(it)
    return listed, changes


def _state(message: Summary) -> str:
    if message.status in FAILED:
        return "has failed"
    if message.status in ("new", "ready"):
        return "is already on its way"
    return "is a duplicate" if message.status == "duplicate" else f"is already {message.status}"
