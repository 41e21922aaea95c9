"""`ferryman.database`: the pool that workers, commands and handlers' models share.

This is the only module that touches the private API of peewee's pool. `tests/actors/test_private_api.py` fails if
that changes.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import peewee
import psycopg2
from playhouse.pool import MaxConnectionsExceeded, PooledPostgresqlDatabase

from ferryman.errors import FerrymanError, Outage
from ferryman.store.connection.session import PooledConnection, Session, session_of

POOL_WAIT_SECONDS = 30
_FRESH_SECONDS = 0.2

# Without these, a broken network connection would block a thread for a quarter of an hour.
_LIVENESS = {
    "connect_timeout": "5",
    "keepalives_idle": "3",
    "keepalives_interval": "1",
    "keepalives_count": "3",
    "tcp_user_timeout": "8000",
    "fallback_application_name": "ferryman",
}
# SQLSTATEs of temporary errors: connection, deadlock or serialization, resources, shutdown, lock time-out, standby.
_PASSING_STATES = ("08", "40", "53", "57P", "55P03", "25006", "25P03")
_OVER_A_SET_LIMIT = "53400"
"""The SQLSTATE for a limit such as `temp_file_limit`. The same work would exceed it again, so it is no outage."""


class Database(PooledPostgresqlDatabase):
    """A connection pool that finds its URL when first used: the one given to `point_at`, or else `DATABASE_URL`."""

    def __init__(self, max_connections: int | None = None) -> None:
        super().__init__("ferryman", max_connections=max_connections)  # type: ignore[no-untyped-call]
        self._url: str | None = None
        self._guard = threading.local()
        self._turn = threading.Lock()

    def point_at(self, url: str | None, max_connections: int | None = None) -> None:
        """Set the pool's URL and size. If the URL changes, all open connections are closed."""
        if url != self._url:
            self.close_all()  # type: ignore[no-untyped-call]
        self._url = url
        self.resize(max_connections)

    @property
    def connection_limit(self) -> int | None:
        """The most connections that the pool opens, or None if it has no limit."""
        limit: int | None = self._max_connections
        return limit

    def resize(self, max_connections: int | None) -> None:
        """Set the pool's size. Connections over the new limit are closed as they are returned."""
        with self._pool_lock:
            self._max_connections = max_connections
            if max_connections and len(self._in_use) + len(self._connections) > max_connections:
                self.close_idle()
            self._pool_available.notify()

    def connect(self, reuse_if_open: bool = False) -> bool:
        """Take a connection for this thread, in order of arrival.

        In peewee's own pool, a thread that returns one and asks again overtakes those that are waiting.
        """
        if not self.is_closed():
            return bool(super().connect(reuse_if_open))  # type: ignore[no-untyped-call]
        with self._turn:
            with self._pool_available:
                if not self._pool_available.wait_for(self._has_room, POOL_WAIT_SECONDS):
                    raise MaxConnectionsExceeded(
                        f"no connection came free in {POOL_WAIT_SECONDS} s; raise Settings(max_connections=)"
                    )
            return bool(super().connect(reuse_if_open))  # type: ignore[no-untyped-call]

    def _has_room(self, idle: int = 0) -> bool:
        """Return whether the pool stays within its maximum with this many idle connections and one more."""
        return not self._max_connections or len(self._in_use) + idle < self._max_connections

    def _is_closed(self, conn: Any) -> bool:
        """Check a connection with a ping before lending it, unless a busy worker asks and it was used a moment ago."""
        if getattr(self._guard, "busy", False) and time.monotonic() - conn.returned_at < _FRESH_SECONDS:
            return bool(conn.closed)
        return bool(super()._is_closed(conn))  # type: ignore[no-untyped-call]

    def _can_reuse(self, conn: Any) -> bool:
        """Tell peewee's pool whether to keep a connection that has been returned."""
        conn.returned_at = time.monotonic()
        return self._has_room(len(self._connections)) and bool(super()._can_reuse(conn))  # type: ignore[no-untyped-call]

    @property
    def url(self) -> str:
        """The database's URL, from the settings or else from `DATABASE_URL`."""
        url = self._url or os.environ.get("DATABASE_URL")
        if not url:
            raise FerrymanError("DATABASE_URL is not set; set it to postgresql://user:password@host:port/database")
        return url

    def _connect(self) -> Any:
        """Take a connection from the pool, or open one to the URL."""
        try:
            given = psycopg2.extensions.parse_dsn(self.url)
        except psycopg2.ProgrammingError:
            # The driver's own text would quote the password.
            raise FerrymanError("the database's URL is not of the form postgresql://user:password@host/name") from None
        self.database = given.pop("dbname", None) or given.get("user", "postgres")
        self.connect_params = {**_LIVENESS, **given, "client_encoding": "utf8", "connection_factory": PooledConnection}
        connection = super()._connect()
        try:
            session_of(connection)
        except BaseException:
            # The pool already counts it as in use, and no thread has it to give back.
            self.write_off(connection)
            connection.close()
            raise
        return connection

    def begin(self, isolation_level: Any = None, settings: Callable[[Session], str] | None = None) -> None:
        """Start a transaction. `atomic` passes its arguments here, unless it only makes a savepoint.

        Args:
            isolation_level: As in peewee.
            settings: Gives the SQL that is sent along with `BEGIN`. The application's own transactions have none.
        """
        if settings is None:
            super().begin(isolation_level)
            return
        try:
            self.execute_sql(f"begin;{settings(session_of(self.connection()))}")  # type: ignore[no-untyped-call]
        except DATABASE_ERRORS:
            with suppress(*DATABASE_ERRORS):
                super().rollback()
            raise

    @contextmanager
    def borrowed(self, *, busy: bool = False) -> Iterator[None]:
        """Hold a connection for the block. peewee never reconnects, so long-lived threads must not keep one.

        Args:
            busy: The caller borrows many times a second, and can bear a connection that has only just been lost.
        """
        self._guard.busy = busy
        try:
            opened = self.connect(reuse_if_open=True)
        finally:
            self._guard.busy = False
        try:
            yield
        finally:
            if opened:
                self.close()

    def write_off(self, connection: Any) -> None:
        """Stop counting a connection as in use, because its thread will never return it."""
        with self._pool_lock:
            self._in_use.pop(id(connection), None)
            self._pool_available.notify()

    @contextmanager
    def sealed(self) -> Iterator[None]:
        """Refuse commits and rollbacks in the block, so that users' code cannot end the transaction of its message."""
        self._guard.sealed = True
        try:
            yield
        finally:
            self._guard.sealed = False

    def commit(self) -> None:
        """Commit, unless users' code asks for it inside a transaction that Ferryman must end."""
        self.refuse_if_sealed()
        super().commit()

    def rollback(self) -> None:
        """Roll back, unless users' code asks for it inside a transaction that Ferryman must end."""
        self.refuse_if_sealed()
        super().rollback()

    def refuse_if_sealed(self) -> None:
        """Raise if this thread is inside a `sealed` block."""
        if getattr(self._guard, "sealed", False):
            raise FerrymanError("a handler must not commit or roll back; raise to undo it, or use database.atomic()")


database = Database()
lease_database = Database(max_connections=1)
"""The pool on which leases are renewed. It is separate, so that a busy main pool cannot cost a worker its lease."""


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield the error and those that it wraps. Every ORM raises its own class around the driver's."""
    while error is not None:
        yield error
        error = getattr(error, "orig", None) or error.__cause__


def sqlstate(error: BaseException) -> str | None:
    """Return the SQLSTATE of the error or of one that it wraps, or None if the server did not report it."""
    codes = (getattr(cause, "pgcode", None) or getattr(cause, "sqlstate", None) for cause in _causes(error))
    return next(filter(None, codes), None)


def is_outage(error: BaseException) -> bool:
    """Return whether the error is temporary, so that the same work may succeed later with nothing changed."""
    if isinstance(error, Outage | MaxConnectionsExceeded):
        return True
    if state := sqlstate(error):
        return (state.startswith(_PASSING_STATES) and state != _OVER_A_SET_LIMIT) or _met_standby(error)
    return any(
        type(cause).__name__ in ("OperationalError", "InterfaceError") and type(cause).__module__.startswith("psycopg")
        for cause in _causes(error)
    )


def _met_standby(error: BaseException) -> bool:
    """Return whether `SET TRANSACTION READ WRITE` was refused, as when a pooler leads to a standby in a failover."""
    reports = (cause.diag for cause in _causes(error) if hasattr(cause, "diag"))
    return any((it.sqlstate, it.source_function) == ("0A000", "call_bool_check_hook") for it in reports)


def is_misuse(error: BaseException, connection: Any) -> bool:
    """Return whether the driver was called wrongly, as with a closed cursor. Its error looks like an outage's.

    Users' code may have lost a connection of its own, which is an outage. psycopg2 raises one class with no code for
    both, so only the text tells them apart. `tests/store/test_libraries.py` fails if that text changes.
    """
    return not connection.closed and any(
        type(cause).__name__ == "InterfaceError" and "connection" not in str(cause) for cause in _causes(error)
    )


DATABASE_ERRORS = (peewee.PeeweeException, psycopg2.Error, MaxConnectionsExceeded)
