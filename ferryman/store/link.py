"""A connection and its transactions, whichever library owns them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import peewee

from ferryman.errors import FerrymanError
from ferryman.store.database import database

Parameters = Mapping[str, object] | Sequence[object] | None


@dataclass(frozen=True)
class Link:
    driver: Callable[[], Any]
    """The psycopg2 or psycopg connection."""
    atomic: Callable[[], AbstractContextManager[Any]]
    """A transaction, or a savepoint inside one."""

    def rows(self, sql: str, parameters: Parameters = None) -> list[Any]:
        with self.driver().cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall()) if cursor.description else []

    def value(self, sql: str, parameters: Parameters = None) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, parameters: Parameters = None) -> int:
        """Returns how many rows the last statement touched."""
        with self.driver().cursor() as cursor:
            cursor.execute(sql, parameters)
            return int(cursor.rowcount)


own = Link(database.connection, database.atomic)
"""The current thread's connection of `ferryman.database`."""

_acting: ContextVar[Link | None] = ContextVar("ferryman_link", default=None)


@contextmanager
def acting_on(link: Link) -> Iterator[None]:
    """Make a link the one that calls without `using` write on."""
    token = _acting.set(link)
    try:
        yield
    finally:
        _acting.reset(token)


def current_link() -> Link:
    return _acting.get() or own


def link_to(using: Any) -> Link:
    """The link for whatever the caller has: a peewee database, a driver's connection, or an ORM's."""
    if using is None:
        if _acting.get() is None and not database.in_transaction():
            raise FerrymanError(
                "this must run inside your transaction: pass using= your connection or session, "
                "or call it inside `with ferryman.database.atomic():`"
            )
        return current_link()
    if isinstance(using, peewee.Database | peewee.DatabaseProxy):
        return Link(using.connection, using.atomic)
    if hasattr(using, "ensure_connection"):
        return _django(using)
    if hasattr(using, "begin_nested"):
        return _sqlalchemy(using)
    if hasattr(using, "cursor") and hasattr(using, "autocommit"):
        return Link(lambda: using, lambda: _driver_atomic(using))
    raise FerrymanError(
        "using= takes a peewee database, a psycopg2 or psycopg connection, a Django connection "
        f"or an SQLAlchemy session, not {type(using).__name__}"
    )


def _django(connection: Any) -> Link:
    def driver() -> Any:
        connection.ensure_connection()
        return connection.connection

    return Link(driver, lambda: import_module("django.db.transaction").atomic(using=connection.alias))


def _sqlalchemy(session: Any) -> Link:
    def driver() -> Any:
        if hasattr(session, "flush"):
            session.flush()
            return session.connection().connection.driver_connection
        if not session.in_transaction():
            session.begin()  # or its commit() would do nothing
        return session.connection.driver_connection

    return Link(driver, lambda: session.begin_nested() if session.in_transaction() else session.begin())


@contextmanager
def _driver_atomic(connection: Any) -> Iterator[None]:
    outermost = connection.autocommit and connection.info.transaction_status == 0
    with connection.cursor() as cursor:
        cursor.execute("begin" if outermost else "savepoint ferryman")
        try:
            yield
        except BaseException:
            cursor.execute("rollback" if outermost else "rollback to ferryman; release ferryman")
            raise
        cursor.execute("commit" if outermost else "release ferryman")
