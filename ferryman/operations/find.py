"""`ferryman find`: whether a key's newest message arrived at each producer and consumer, and if not, why."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.operations import messages
from ferryman.operations.messages import STATUSES, MessageFilter, Summary
from ferryman.operations.trace import DIRECTIONS
from ferryman.pipeline import conversion
from ferryman.store.capture import documents
from ferryman.store.connection.link import db
from ferryman.store.reports import listing, overview
from ferryman.store.reports.message_filter import FAILED

LATEST = 50
LOOK_BACK = 500
_STUCK = (*FAILED, "waiting")


@dataclass(frozen=True)
class LatestOfKey:
    """The state of a key at one producer or consumer, on one topic."""

    message: Summary
    """Its newest message that is no duplicate or, if that is held, the message that holds it."""
    earlier_failures: list[Summary]
    """Older messages that still wait for an operator or for a row, newest first."""


@dataclass(frozen=True)
class Found:
    """The result of looking a key up."""

    key: str
    """As given or, if no message has that, without the spaces around it."""
    answers: list[LatestOfKey]
    latest: list[Summary]
    """The newest messages of all producers and consumers."""


def find(key: str) -> Found:
    """Look a key up in both registers."""
    with listing.snapshot():
        found = _with_key(key)
        if not found and key != key.strip():
            found = _with_key(key := key.strip())
    by_endpoint: dict[tuple[str, str], list[Summary]] = {}
    for it in found:
        by_endpoint.setdefault((it.direction, it.endpoint), []).append(it)
    return Found(key, [answer for its in by_endpoint.values() for answer in _answers(its)], found[:LATEST])


def key_columns(settings: Settings, only: str | None = None) -> dict[str, str]:
    """Return in words what the key of each producer is, or of `only` that one. One with a broken source is left out."""
    found = {}
    for producer in settings.producers:
        if only in (None, producer.name):
            with suppress(FerrymanError), db.atomic():
                if (shape := conversion.shape_of(producer)) is None:
                    found[producer.name] = "what the application gives to enqueue"
                else:
                    tree = documents.resolve(shape)
                    names = [column.name for column in tree.by]
                    columns = f"column {names[0]}" if len(names) == 1 else f"the JSON array [{', '.join(names)}]"
                    found[producer.name] = f"{columns} of table {tree.table.name}"
    return found


def _with_key(key: str) -> list[Summary]:
    """Return the key's messages that bear on the answers, newest first."""
    found: list[Summary] = []
    for direction in STATUSES if key else ():
        page = messages.page(chosen := MessageFilter(direction, key=key), size=LATEST)
        found += page.messages
        # One endpoint's many messages must not hide another's, nor duplicates the message that was sent.
        for endpoint in overview.endpoints() if page.older else ():
            if DIRECTIONS[endpoint.kind] == direction:
                found += _deciding_messages(replace(chosen, endpoint=endpoint.name))
    return sorted({it.id: it for it in found}.values(), key=lambda it: -it.id)


def _deciding_messages(chosen: MessageFilter) -> list[Summary]:
    """Return one endpoint's newest messages of a key, and the older ones that duplicates or newer ones would hide."""
    page = messages.page(chosen, size=LATEST)
    if page.older is None:
        return page.messages
    needed = replace(chosen, statuses=tuple(status for status in chosen.wanted if status != "duplicate"))
    stuck = replace(chosen, statuses=tuple(status for status in chosen.wanted if status in _STUCK))
    return [*page.messages, *messages.page(needed, size=LOOK_BACK).messages, *messages.page(stuck).messages]


def _answers(newest_first: list[Summary]) -> list[LatestOfKey]:
    """Return an answer for each topic of one endpoint's messages."""
    # A fold may keep the lower id, so the newest message is often the duplicate of one that was sent.
    telling = [it for it in newest_first if it.status != "duplicate"] or newest_first
    stuck = [it for it in telling if it.status in _STUCK]
    heads: dict[str | None, Summary] = {}
    for it in telling:
        # A message that has no topic yet speaks for the key only while nothing newer has one.
        if not (it.held and stuck) and (it.topic is not None or not heads):
            heads.setdefault(it.topic, it)
    earlier = [it for it in stuck if it not in heads.values()]
    first = next(iter(heads.values()))
    return [LatestOfKey(head, [it for it in earlier if heads.get(it.topic, first) is head]) for head in heads.values()]
