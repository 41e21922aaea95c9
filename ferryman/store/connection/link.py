"""One interface to a connection and its transactions, whichever driver or ORM owns them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from io import BytesIO
from operator import methodcaller
from typing import Any

import psycopg2.extensions
from psycopg2.extensions import TRANSACTION_STATUS_IDLE

from ferryman.errors import FerrymanError
from ferryman.store.connection.binary import copied_rows
from ferryman.store.connection.database import Database, database, lease_database
from ferryman.store.connection.libraries import Library, is_asynchronous, library_of
from ferryman.store.connection.session import Session, session_of

Parameters = Mapping[str, object] | Sequence[object] | None
_ASYNCHRONOUS = "using= cannot take an asynchronous connection; await enqueue_async or emit_async instead"


@dataclass(frozen=True)
class Link:
    """Runs SQL and opens transactions on one connection, which may be Ferryman's or the application's."""

    driver: Callable[[], Any]
    """Returns the psycopg2 or psycopg connection."""
    atomic: Callable[[], AbstractContextManager[Any]]
    """Opens a transaction, or a savepoint inside one."""
    cursor: Callable[[Any], Any] = methodcaller("cursor")
    sets_up: bool = False
    """Whether a statement outside any transaction is sent together with Ferryman's settings."""

    def rows(self, sql: str, parameters: Parameters = None) -> list[Any]:
        """Run SQL and return the rows of its last statement."""
        with self.cursor(self.driver()) as cursor:
            cursor.execute(self._prepared(cursor.connection, sql), parameters)
            return list(cursor.fetchall()) if cursor.description else []

    def value(self, sql: str, parameters: Parameters = None) -> Any:
        """Run SQL and return the first column of the first row, or None if there is no row."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, parameters: Parameters = None) -> int:
        """Run SQL and return how many rows its last statement affected."""
        with self.cursor(self.driver()) as cursor:
            cursor.execute(self._prepared(cursor.connection, sql), parameters)
            return int(cursor.rowcount)

    def binary_rows(self, query: str, parameters: Parameters, first: str = "") -> list[list[bytes | None]]:
        """Return a query's rows in PostgreSQL's binary form. The statements `first` run before it."""
        with self.cursor(self.driver()) as cursor:
            sql = self._prepared(cursor.connection, f"{first} copy ({query}) to stdout (format binary)")
            cursor.copy_expert(cursor.mogrify(sql, parameters), output := BytesIO())
        return copied_rows(output.getvalue())

    def _prepared(self, connection: Any, sql: str) -> str:
        """Put Ferryman's settings in front of a statement, if this link needs them."""
        return with_settings(connection, sql) if self.sets_up else sql


class _Undo(Exception):
    """Ends a block of `undone`."""


@contextmanager
def undone(transaction: AbstractContextManager[Any]) -> Iterator[None]:
    """Run a block in the given transaction or savepoint, and always roll it back."""
    with suppress(_Undo), transaction:
        yield
        raise _Undo


def with_settings(connection: Any, sql: str) -> str:
    """Prefix a statement with Ferryman's settings, if no transaction is open.

    PostgreSQL runs both as one transaction.
    """
    alone = connection.info.transaction_status == TRANSACTION_STATUS_IDLE
    return f"{session_of(connection).start()}\n{sql}" if alone else sql


def _with_own_settings(pool: Database) -> Link:
    """Return a link to one of Ferryman's pools, on which each transaction begins by setting what it needs."""
    return Link(pool.connection, partial(pool.atomic, settings=Session.start), sets_up=True)


db = _with_own_settings(database)
"""The current thread's connection of `ferryman.database`. Its transactions run under Ferryman's settings."""
lease_db = _with_own_settings(lease_database)
"""The connection of `lease_database`. Its writes are visible at once, even while a transaction is open on `db`."""
application = Link(database.connection, database.atomic)
"""The connection of `db`, for the application's transactions, which keep the session's settings."""

_acting: ContextVar[Link | None] = ContextVar("ferryman_link", default=None)


@contextmanager
def acting_on(link: Link) -> Iterator[None]:
    """Make calls in the block that pass no `using` write on this link."""
    token = _acting.set(link)
    try:
        yield
    finally:
        _acting.reset(token)


def current_link() -> Link:
    """Return the link that calls without `using` write on."""
    return _acting.get() or application


def link_to(using: Any) -> Link:
    """Return the link for a caller's `using`: a peewee database, a driver's connection, or an ORM's."""
    if using is None:
        if _acting.get() is None and not database.in_transaction():
            raise FerrymanError(
                "this must run inside your transaction: pass using= your connection or session, "
                "or call it inside `with ferryman.database.atomic():`"
            )
        return current_link()
    if using is database:
        return application
    library = library_of(using)
    if library is Library.PEEWEE:
        return Link(using.connection, using.atomic, _plain_cursor)
    if library is Library.DJANGO:
        return _django(using)
    if is_asynchronous(using):
        raise FerrymanError(_ASYNCHRONOUS)
    if library in (Library.SQLALCHEMY_SESSION, Library.SQLALCHEMY_CONNECTION):
        return _sqlalchemy(using() if callable(using) else using)
    if library is Library.DRIVER:
        return Link(lambda: using, lambda: _driver_atomic(using), _plain_cursor)
    raise FerrymanError(
        "using= takes a peewee database, a psycopg2 or psycopg connection, a Django connection "
        f"or an SQLAlchemy session, not {type(using).__name__}"
    )


def _plain_cursor(connection: Any) -> Any:
    """Return a cursor that behaves as psycopg2's default one, whatever factories the application has set."""
    if isinstance(connection, psycopg2.extensions.connection):
        return connection.cursor(cursor_factory=psycopg2.extensions.cursor)
    if is_asynchronous(connection):
        raise FerrymanError(_ASYNCHRONOUS)
    if not hasattr(connection, "pgconn"):
        raise FerrymanError(f"using= must be on psycopg2 or psycopg, not {type(connection).__module__}")
    return _psycopg_cursor()(connection, row_factory=import_module("psycopg.rows").tuple_row)


@cache
def _psycopg_cursor() -> type:
    """Return a cursor class for psycopg 3 that gives the last statement's result, as psycopg2 does."""

    # Parameters are bound in the client, as the server takes none in `set` or with several statements.
    class LastResultCursor(import_module("psycopg").ClientCursor):  # type: ignore[misc]
        def execute(self, sql: str, parameters: Parameters = None) -> None:
            super().execute(sql, parameters)
            while self.nextset():
                pass

    return LastResultCursor


def _django(connection: Any) -> Link:
    """Return a link to one of Django's connections."""

    def driver() -> Any:
        connection.ensure_connection()
        return connection.connection

    return Link(driver, lambda: import_module("django.db.transaction").atomic(connection.alias), _plain_cursor)


def _sqlalchemy(session: Any) -> Link:
    """Return a link to an SQLAlchemy session or connection. A session is flushed first, unless it is flushing."""
    # Inside a flush event a session can neither flush nor start a savepoint, but its connection can be written on.
    # SQLAlchemy has no public way to tell, and tests/store/test_sqlalchemy_events.py fails if this name changes.
    if getattr(session, "_flushing", False):
        session = session.connection()

    is_session = library_of(session) is Library.SQLALCHEMY_SESSION

    def driver() -> Any:
        if is_session:
            session.flush()
            return session.connection().connection.driver_connection
        if not session.in_transaction():
            session.begin()  # otherwise its commit() would do nothing
        return session.connection.driver_connection

    return Link(driver, lambda: session.begin_nested() if session.in_transaction() else session.begin(), _plain_cursor)


@contextmanager
def _driver_atomic(connection: Any) -> Iterator[None]:
    """Run the block in a transaction of a bare driver's connection, or in a savepoint if one may be open."""
    outermost = connection.autocommit and connection.info.transaction_status == 0
    with connection.cursor() as cursor:
        cursor.execute("begin" if outermost else "savepoint ferryman")
        try:
            yield
        except BaseException:
            cursor.execute("rollback" if outermost else "rollback to ferryman; release ferryman")
            raise
        cursor.execute("commit" if outermost else "release ferryman")
