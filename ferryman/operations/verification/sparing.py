"""Telling when a row that has no message on the topic may still be right, so that a repair must not delete it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from ferryman.config.endpoints import Consumer
from ferryman.config.settings import Settings
from ferryman.errors import Blocked, FerrymanError
from ferryman.operations.verification.router import HandlerRoute, KeySpace, Router, routes_of
from ferryman.pipeline import conversion
from ferryman.rules import Rules
from ferryman.rules.comparing.copies import Copy
from ferryman.store.capture import catalog

FEW_ROWS = 10
LARGEST_SHARE = 0.1


def reason_to_spare(
    settings: Settings, consumer: Consumer, router: Router, space: KeySpace, doubts: Mapping[str, str]
) -> str | None:
    """Return why the topics may not be the whole truth about a table, or None if nothing suggests that.

    Args:
        settings: The deployment's.
        consumer: The consumer that is verified.
        router: Its router.
        space: The table's keys.
        doubts: By topic, why it may lack the message of a row.
    """
    routes = [router.routes[number] for number in space.routes]
    if doubt := next((doubts[it.topic] for it in routes if it.topic in doubts), None):
        return doubt
    with router.session(space.routes[0]) as tables:
        if writer := next(_other_writers(settings, consumer, routes, tables()), None):
            return writer
    if space.spelling == -1:
        return "a repair cannot spell their keys as the topic does, so a deletion could overtake a new message"
    if space.unsent > max(FEW_ROWS, LARGEST_SHARE * space.keys):
        return "they are over a tenth of the table, as when its producer has never been backfilled"
    return None


def _other_writers(settings: Settings, consumer: Consumer, ours: list[HandlerRoute], copy: Copy) -> Iterator[str]:
    """Yield a phrase for each other consumer, topic or producer that suggests another source of the tables' rows."""
    tables = {it.node.table.oid for it in copy.holdings}
    for other in settings.consumers:
        with suppress(FerrymanError):  # its own lanes report a handler that cannot be imported
            for route in routes_of(other):
                with suppress(Blocked, FerrymanError):
                    is_ours = other.name == consumer.name and any(it[:2] == route[:2] for it in ours)
                    its = route.copy(other, copy.link)
                    if tables & (its.created_references() | (set() if is_ours else its.tables)):
                        yield f'{other} also writes such rows, from topic "{route.topic}"'
    if any(isinstance(it.handler, Rules) for it in ours):
        for producer in settings.producers:
            with suppress(FerrymanError):
                shape = conversion.shape_of(producer)
                if shape and catalog.relation(shape.table, copy.link).oid in tables:
                    yield f"{producer} sends the table, so rows may be created here"
