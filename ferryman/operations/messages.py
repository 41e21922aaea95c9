"""Finding and reading messages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from ferryman.errors import FerrymanError
from ferryman.masking import MASK, is_secret, masked
from ferryman.messages import unpack_headers
from ferryman.store.reports import listing
from ferryman.store.reports.causes import Cause, causes
from ferryman.store.reports.listing import Page, Summary, count, counts_by
from ferryman.store.reports.message_filter import STATUSES, MessageFilter

__all__ = [
    "STATUSES",
    "Cause",
    "Detail",
    "Entry",
    "MessageFilter",
    "NoSuchMessage",
    "Page",
    "Summary",
    "causes",
    "count",
    "counts_by",
    "each",
    "failed_by_default",
    "filter_of",
    "narrowed_to_cause",
    "page",
    "parse_time",
    "show",
]

_AGO = re.compile(
    r"(\d{1,9}(?:\.\d+)?) *([smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?)(?: +ago)?", re.IGNORECASE
)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class NoSuchMessage(FerrymanError):
    """No message has the given id. It may have expired from the history."""


@dataclass(frozen=True)
class Entry:
    """A line of a message's journal: a failure, or an operator's act."""

    at: datetime
    event: str
    detail: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class Detail:
    """One message in full, with the secrets in its headers, log and journal masked."""

    summary: Summary
    body: bytes | None
    data: str | None
    """What was enqueued for serialization, as JSON."""
    content_type: str | None
    headers: list[tuple[str, bytes | None]]
    raw_key: bytes | None
    """The key on the wire, where that is not the text of the summary's."""
    origin: str | None
    """The consumer whose handler wrote it or, for an incoming message, the system that sent it."""
    timestamp: datetime | None
    log: str | None
    journal: list[Entry]

    @property
    def removal(self) -> Entry | None:
        """The journal's entry for the loss of its contents, if they were erased or have expired."""
        return next((entry for entry in reversed(self.journal) if entry.event in ("erased", "stripped")), None)


def filter_of(
    direction: str,
    ids: int | Sequence[int] = (),
    *,
    status: str | Sequence[str] = (),
    producer: str | None = None,
    consumer: str | None = None,
    topic: str | None = None,
    key: object = None,
    error: str | None = None,
    cause: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: int | None = None,
) -> MessageFilter:
    """Return a filter from the words that the commands and `actors.requeue` take."""
    given, wrong = (producer, consumer) if direction == "outgoing" else (consumer, producer)
    if wrong is not None and direction in STATUSES:
        raise FerrymanError("outgoing messages have a producer, and incoming messages a consumer")
    # An unset shell variable must not widen a filter to everything.
    if "" in (error, cause):
        raise FerrymanError("the error to look for is empty")
    statuses = [status] if isinstance(status, str) else status
    return MessageFilter(
        direction,
        ids=(ids,) if isinstance(ids, int) else tuple(ids),
        statuses=tuple(word.strip().lower() for words in statuses for word in words.split(",")),
        endpoint=given and given.strip(),
        topic=topic,
        key=None if key is None else str(key),
        error=error,
        cause=cause and cause.strip(),
        since=None if since is None else parse_time(since),
        until=None if until is None else parse_time(until),
        limit=limit,
    )


def narrowed_to_cause(chosen: MessageFilter) -> MessageFilter:
    """Return the filter with its `error` taken as a whole cause, if it is one.

    An operator copies a cause from the list of causes, and does not mean the longer errors that contain it. Discarded
    messages count too, so that a discard that is run again does not go on to those longer errors.
    """
    if not chosen.error or chosen.cause is not None:
        return chosen
    cause = chosen.error.strip()
    failed = MessageFilter(chosen.direction, statuses=("failed", "discarded", *chosen.statuses), cause=cause)
    is_cause = count(replace(failed, endpoint=chosen.endpoint), at_most=1)
    return replace(chosen, error=None, cause=cause) if is_cause else chosen


def failed_by_default(chosen: MessageFilter) -> MessageFilter:
    """Return the filter for failed messages only, unless it names ids or statuses."""
    return chosen if chosen.ids or chosen.statuses else replace(chosen, statuses=("failed",))


def page(chosen: MessageFilter, before: int | None = None, size: int = 50) -> Page:
    """Return up to `size` of the newest matches with an id below `before`.

    It takes a bounded time, however large the history is, and ignores the filter's limit.
    """
    return listing.page(chosen, before, size)


def each(chosen: MessageFilter) -> Iterator[Summary]:
    """Yield every match up to the filter's limit, newest first."""
    left, before = chosen.limit or float("inf"), None
    while left:
        found = page(chosen, before, int(min(left, 5000)))
        yield from found.messages
        if (before := found.older) is None:
            return
        left -= len(found.messages)


def show(number: int, direction: str | None = None) -> Detail:
    """Return one message in full. The two registers share their ids, so the direction may be left out."""
    columns = "m.body, m.data, m.content_type, m.headers, m.raw_key, m.origin, m.timestamp, m.log, m.journal"
    if found := listing.one(number, [direction] if direction else list(STATUSES), columns):
        summary, (body, data, content_type, headers, raw_key, origin, timestamp, log, journal) = found
        body, raw_key = (None if value is None else bytes(value) for value in (body, raw_key))
        return Detail(
            summary,
            body,
            data,
            content_type,
            [(name, _masked_header(name, value)) for name, value in unpack_headers(headers)],
            raw_key,
            origin,
            timestamp,
            log and masked(log),
            entries(journal),
        )
    register = f"{direction} " if direction else ""
    raise NoSuchMessage(f"there is no {register}message {number}; it may have expired from the history")


def _masked_header(name: str, value: bytes | None) -> bytes | None:
    if value and is_secret(name):
        return MASK.encode()
    return value and masked(value.decode("latin-1")).encode("latin-1")


def entries(journal: list[dict[str, str]] | None) -> list[Entry]:
    """Return the lines of a message's or a job's journal, with their secrets masked."""
    return [
        Entry(
            datetime.fromisoformat(line["at"]),
            line["event"],
            masked(line.get("detail", "")).strip() or None,
            line.get("by"),
        )
        for line in journal or ()
    ]


def parse_time(text: str) -> datetime:
    """Read a time as the pages print it or in ISO 8601, in UTC unless it names a zone, or an age: `90m`, `1 hour`."""
    given = " ".join(text.split()).upper()
    try:
        if given in ("NOW", "JUST NOW"):
            return datetime.now(UTC)
        if ago := _AGO.fullmatch(given):
            return datetime.now(UTC) - timedelta(seconds=float(ago[1]) * _SECONDS[ago[2][0].lower()])
        time = datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$| (?=[+-]\d|Z$)", "", given))
        # PostgreSQL takes fewer offsets than Python does.
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        hint = "write 2026-03-01 14:30, or an age: 45s, 10m, 2h, 7d"
        raise FerrymanError(f'"{text[:100]}" is not a time; {hint}') from None
