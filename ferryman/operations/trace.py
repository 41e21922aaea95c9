"""`ferryman trace`: the history of one key, in order of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from ferryman.errors import FerrymanError, suggestion
from ferryman.operations.messages import entries
from ferryman.store.reports import listing, overview
from ferryman.store.reports.listing import Summary
from ferryman.store.reports.message_filter import MessageFilter

DIRECTIONS = {"producer": "outgoing", "consumer": "incoming"}
_COLUMNS = "m.journal, m.origin"


@dataclass(frozen=True)
class TraceEntry:
    """One thing that happened to a message, such as being registered, failing or being requeued."""

    at: datetime
    message: int
    direction: str
    endpoint: str
    event: str
    detail: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class Trace:
    """A key's messages and what happened to them."""

    messages: list[Summary]
    """The key's own, oldest first."""
    replies: list[Summary]
    requests: list[Summary]
    """What the key's own messages answer."""
    events: list[TraceEntry]
    """Of all three, in order of time."""
    truncated: bool
    """The key has older messages than these."""


def trace(name: str, key: str, direction: str | None = None, limit: int = 200) -> Trace:
    """Return the history of a key, with the replies to its requests and the requests that it answers.

    Args:
        name: A producer or a consumer. If one of each has the name, both are traced.
        key: The messages' key.
        direction: `outgoing` or `incoming`, to trace only that side.
        limit: How many of the newest messages to take on each side.
    """
    known = overview.endpoints()
    directions = [DIRECTIONS[it.kind] for it in known if it.name == name and direction in (None, DIRECTIONS[it.kind])]
    if not directions:
        raise FerrymanError(f'there is no producer or consumer "{name}"{suggestion(name, [it.name for it in known])}')
    with listing.snapshot():
        found, replies, requests, truncated = [], [], [], False
        for way in directions:
            its = listing.contents(MessageFilter(way, endpoint=name, key=key, limit=limit + 1), _COLUMNS)
            truncated |= len(its) > limit
            found += its[-limit:]
            other = MessageFilter("incoming" if way == "outgoing" else "outgoing", limit=limit)
            asked = [it.correlation_id or it.message_id for it, _ in its if it.reply_to]
            if asked:
                also = "m.correlation_id = any (%(asked)s) and m.reply_to is null"
                replies += listing.contents(other, _COLUMNS, also, asked=asked)
            if answered := {it.correlation_id for it, _ in its if it.correlation_id and not it.reply_to}:
                # A reply has its request's key, which spares an index on the ids that go on the wire.
                same_key = listing.contents(MessageFilter(other.direction, key=key, limit=limit), _COLUMNS)
                requests += [
                    (it, more)
                    for it, more in same_key
                    if it.reply_to and (it.correlation_id or it.message_id) in answered
                ]
    unique = {message.id: (message, more) for message, more in (*found, *replies, *requests)}
    events = [event for message, (journal, origin) in unique.values() for event in _events(message, journal, origin)]
    own, replies_, requests_ = ([message for message, _ in group] for group in (found, replies, requests))
    return Trace(own, replies_, requests_, sorted(events, key=lambda event: (event.at, event.message)), truncated)


def _events(message: Summary, journal: list[dict[str, str]] | None, origin: str | None) -> Iterator[TraceEntry]:
    """Yield what happened to one message, from its times and its journal."""
    latest = message.registered_at

    def event(at: datetime, name: str, *details: str | None, by: str | None = None) -> TraceEntry:
        return TraceEntry(
            at, message.id, message.direction, message.endpoint, name, "; ".join(filter(None, details)) or None, by
        )

    place = message.topic
    if message.offset is not None:
        place = f"{message.topic}, partition {message.partition}, offset {message.offset}"
    part = f"a request, to be answered on {message.reply_to}" if message.reply_to else None
    part = part or (message.correlation_id and f"a reply to {message.correlation_id}")
    if message.direction == "incoming":
        yield event(latest, "loaded", place, origin and f"from {origin}", part)
    else:
        yield event(latest, "registered", origin and f'by consumer "{origin}"', part)
    if message.ready_at:
        latest = max(latest, message.ready_at)
        removed = any(entry.event in ("erased", "stripped") for entry in entries(journal))
        size = None if removed else "a tombstone" if message.size is None else f"{message.size} bytes"
        yield event(latest, "ready", size)
    attempt, last = 0, None
    for entry in entries(journal):
        if entry.event in ("erased", "stripped"):  # it follows the finish, and is no step towards it
            yield event(entry.at, entry.event, entry.detail, by=entry.by)
            continue
        failed = entry.event.endswith("_failed")
        attempt = attempt + 1 if failed else 0 if entry.event == "requeued" else attempt
        latest, last = max(latest, entry.at), entry.event
        cause = entry.detail and entry.detail.partition("\n")[0]
        yield event(entry.at, entry.event, f"attempt {attempt}" if failed else None, cause, by=entry.by)
    # finished_at is when the transaction began, which can be before the message's last entry.
    if message.finished_at and last != message.status:
        details = {"sent": place, "duplicate": "a later state replaced it"}
        yield event(max(latest, message.finished_at), message.status, details.get(message.status))
    elif message.status == "waiting" and last != "waiting":
        yield event(max(latest, message.at), "waiting", message.error)
    elif message.status == "delayed" and message.next_attempt_at:
        yield event(latest, "delayed", f"until {message.next_attempt_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC")
    elif message.held:
        yield event(latest, "held", "behind an earlier message of its key")
