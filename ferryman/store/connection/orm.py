"""Running a consumer's batch on the application's own ORM connection.

The handlers' writes and the messages' statuses share that connection's transaction. So no handler may end it, an
error that undid a handler's writes must not pass for success, and a lost connection must be opened again.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import peewee

from ferryman.errors import FerrymanError, Outage, describe
from ferryman.store.connection.database import database, is_outage, sqlstate
from ferryman.store.connection.libraries import Library, library_of
from ferryman.store.connection.link import Link, db, link_to
from ferryman.store.connection.savepoints import SWALLOWED
from ferryman.store.connection.session import has_session, session_of

SESSION_WAIT_SECONDS = 5

_thread = threading.local()


def handlers_link(using: Any) -> Link:
    """Return the link on which a consumer with this `using` runs one batch."""
    if isinstance(using, peewee.DatabaseProxy):
        using = using.obj or using
    if using is None or using is database:
        return db
    library = library_of(using)
    if library is Library.PEEWEE:
        return _guarded(link_to(using), partial(_peewee_batch, using), lambda: None)
    if library is Library.DJANGO:
        return _guarded(link_to(using), partial(_django_batch, using), partial(_check_django, using))
    if library is Library.SQLALCHEMY_SESSION:
        session = using() if callable(using) else using
        return _guarded(link_to(session), partial(_session_batch, session), partial(_check_session, using, session))
    raise FerrymanError(
        'a consumer\'s using= takes a peewee database, "django.db.connection" or an SQLAlchemy scoped_session, '
        f"not {type(using).__name__}"
    )


def close_thread_connections() -> None:
    """Close the connections that Django and peewee keep for this thread, which ends with its worker."""
    for used in vars(_thread).pop("databases", ()):
        used.close()
    django = sys.modules.get("django.db")
    # Another thread may be half-way through importing it.
    if django and hasattr(django, "connections") and sys.modules["django.conf"].settings.configured:
        for connection in django.connections.all(initialized_only=True):
            with suppress(django.Error):
                connection.close()


def _guarded(link: Link, batch: Callable[[Link], AbstractContextManager[None]], check: Callable[[], None]) -> Link:
    """Return a link whose outermost transaction is `batch`, and which calls `check` at the end of every block."""
    depth = 0

    @contextmanager
    def atomic() -> Iterator[None]:
        nonlocal depth
        depth += 1
        try:
            with link.atomic() if depth > 1 else batch(link):
                if depth == 1:
                    _start(link)
                yield
                check()
        except Exception as error:
            # The stages know no ORM's exception classes, so these become Ferryman's own.
            if depth == 1 and is_outage(error):
                raise Outage(describe(error)) from error
            if depth == 1 and sqlstate(error):
                raise FerrymanError(f"on the connection of using=: {describe(error)}") from error
            raise
        finally:
            depth -= 1

    return replace(link, atomic=atomic)


def _start(link: Link) -> None:
    """Give a batch's transaction its settings. The isolation level must be set before the defaults can be read."""
    connection = link.driver()
    if not has_session(connection):
        link.run("set transaction isolation level read committed, read write")
    link.run(session_of(connection, link.cursor).start_for_users())


@contextmanager
def _peewee_batch(using: peewee.Database, link: Link) -> Iterator[None]:
    """Run a batch in a transaction of the application's peewee database, and close the connection if it fails."""
    _seal(using)
    vars(_thread).setdefault("databases", set()).add(using)
    try:
        with link.atomic():
            yield
    except BaseException:
        using.close()  # peewee never reconnects by itself
        raise


@cache
def _seal(using: peewee.Database) -> None:
    """Make an application's peewee database refuse a commit or rollback while a handler runs."""

    def unless_in_handler(end: Callable[[], None]) -> None:
        database.refuse_if_sealed()
        end()

    vars(using).update({name: partial(unless_in_handler, getattr(using, name)) for name in ("commit", "rollback")})


@contextmanager
def _django_batch(connection: Any, link: Link) -> Iterator[None]:
    """Run a batch in a Django transaction. Django itself refuses a commit or rollback inside `atomic`."""
    try:
        with link.atomic():
            yield
    except BaseException:
        connection.close()
        raise


def _check_django(connection: Any) -> None:
    """Raise if a handler caught a database error that has undone its writes."""
    if connection.needs_rollback:  # `atomic` would roll back in silence
        raise FerrymanError(SWALLOWED)


@contextmanager
def _session_batch(session: Any, link: Link) -> Iterator[None]:
    """Run a batch in an SQLAlchemy transaction, in which `commit` only flushes and `begin` makes a savepoint."""

    def refuse() -> None:
        raise FerrymanError("a handler must not roll back; raise to undo it, or use session.begin_nested()")

    stand_ins = {
        "commit": session.flush,
        "begin": lambda nested=True: type(session).begin(session, nested=True),
        "close": lambda: None,
        "rollback": refuse,
    }
    # A session that is not scoped is shared by the process's threads.
    turn = session.info.setdefault("ferryman", threading.Lock())
    if not turn.acquire(timeout=SESSION_WAIT_SECONDS):
        raise Outage("another handler has the session of using=; a scoped_session lets them run side by side")
    try:
        session.close()
        with session.begin():
            if link.driver().autocommit:
                raise FerrymanError("the engine of using= is in AUTOCOMMIT, so a handler's writes could not be undone")
            vars(session).update(stand_ins)
            try:
                yield
            finally:
                for name in stand_ins:
                    del vars(session)[name]
    finally:
        try:
            session.close()
        finally:
            turn.release()


def _check_session(using: Any, session: Any) -> None:
    """Raise if a handler removed its session, or caught a database error that has undone its writes."""
    if callable(using) and using() is not session:
        using.remove()
        using.registry.set(session)
        raise FerrymanError("a handler must not remove() its session, whose transaction also holds the status")
    if not session.is_active:
        raise FerrymanError(SWALLOWED)
