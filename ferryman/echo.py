"""Keeping writes from being registered, so that a message does not come back to its sender."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ferryman.errors import FerrymanError, suggestion
from ferryman.store.connection.link import Link, acting_on, current_link, link_to
from ferryman.store.connection.session import quote
from ferryman.store.connection.user_settings import users_calls

_incoming = ContextVar("ferryman_incoming", default=False)


def is_incoming() -> bool:
    """Whether a handler is applying a message."""
    return _incoming.get()


@contextmanager
def suppress(*producers: str, using: Any = None) -> Iterator[None]:
    """Open an atomic block whose writes are not captured.

    Args:
        producers: The names of the producers that are to miss them. With no name, all do.
        using: The application's connection or session. By default it is `ferryman.database`.
    """
    link = current_link() if using is None else link_to(using)
    link.driver()
    with link.atomic(), acting_on(link):
        known = [name for (name,) in link.rows("select ferryman.producer_names()")]
        for name in producers:
            if name not in known:
                raise FerrymanError(f'there is no producer "{name}" to suppress{suggestion(str(name), known)}')
        before = link.value(
            "select ferryman.swap_suppressed(concat_ws(',', current_setting('ferryman.suppressed', true), %s::text))",
            [",".join(producers or "*")],
        )
        yield
        link.run("select ferryman.swap_suppressed(%s)", [before])


@contextmanager
def applying(link: Link, consumer: str, suppressed: Sequence[str], arrival: str = "") -> Iterator[None]:
    """Mark a handler's transaction. In the database the marks stay to its end, so deferred triggers see them."""
    marks = {"ferryman.origin": quote(consumer), "ferryman.suppressed": quote(",".join(suppressed))}
    marks |= {"ferryman.arrival": quote(arrival)} if arrival else {}
    token = _incoming.set(True)
    try:
        with users_calls(link, marks):
            yield
    finally:
        _incoming.reset(token)
