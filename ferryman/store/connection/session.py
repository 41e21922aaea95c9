"""The PostgreSQL settings that Ferryman's transactions run under, as SQL to send ahead of their first statement.

A session starts with whatever the DBA chose for the server, the database or the role. Users' code can change that with
`SET`, and behind PgBouncer so can any other client. Each transaction therefore sets what it needs with `SET LOCAL`.
Only `SET` and `RESET` are used, because a query would take a snapshot and so fix the isolation level.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

import psycopg2.extensions

IDLE_TIMEOUT = "60s"
"""How long a transaction that no lease covers, such as a command's, may stand idle while it holds its locks."""

# These decide how values are written and parsed, and whether a statement may finish. Users' code keeps its own.
_FOR_STATEMENTS = {
    "statement_timeout": "0",
    "lock_timeout": "0",
    "DateStyle": "'ISO, YMD'",
    "IntervalStyle": "postgres",
    "TimeZone": "'UTC'",
    "bytea_output": "hex",
    "extra_float_digits": "1",
    "quote_all_identifiers": "off",
}
# These hold for users' code too, because conversion rules and `enqueue` run as part of it.
_FOR_EVERYONE = {
    "array_nulls": "on",
    "transform_null_equals": "off",
    "exit_on_error": "off",
    "transaction_timeout": "0",
}
_IDENTITY = "set local session authorization default; set local role to default; set local search_path to default;"
# The driver or PgBouncer sets these after the session has started, so RESET ALL would take them away.
_SET_BY_DRIVER = ("client_encoding", "DateStyle", "TimeZone", "standard_conforming_strings", "application_name")

_worker: ContextVar[str | None] = ContextVar("ferryman_worker", default=None)


class PooledConnection(psycopg2.extensions.connection):
    """A connection of Ferryman's own pools, which notes when it was returned and whether it has been used."""

    returned_at = 0.0
    """When it last went back to its pool, by `time.monotonic`."""
    cursors_opened = 0
    """How many cursors it has opened. While that stays the same, users' code has changed no setting."""

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        """Open a cursor, and count it."""
        self.cursors_opened += 1
        return super().cursor(*arguments, **options)


class Session:
    """Builds the statements that put one connection's settings in order. `session_of` gives a connection's.

    Args:
        connection: A psycopg2 or psycopg connection.
        cursor: A cursor of it that returns tuples, for reading the session's defaults.
    """

    def __init__(self, connection: Any, cursor: Any) -> None:
        names = [*_FOR_EVERYONE, *_SET_BY_DRIVER, "synchronous_commit", "idle_session_timeout"]
        cursor.execute(
            "select name, reset_val, pg_catalog.pg_is_in_recovery() from pg_catalog.pg_settings where name = any (%s)",
            [names],
        )
        rows = cursor.fetchall()
        defaults = {name: value for name, value, _ in rows}
        self.is_ours = isinstance(connection, PooledConnection)
        """False for an ORM's connection, whose role and search path are the application's choice."""
        self._mode = "isolation level read committed" + ("" if rows[0][2] else ", read write")
        # "local" and "remote_write" can lose an acknowledged message in a failover. Only "remote_apply" is stronger.
        self._durability = "remote_apply" if defaults["synchronous_commit"] == "remote_apply" else "on"
        self._shared = {name: value for name, value in _FOR_EVERYONE.items() if name in defaults}
        self._unusual = {name: value for name, value in self._shared.items() if defaults[name] != value}
        if defaults["synchronous_commit"] != self._durability:
            self._unusual["synchronous_commit"] = self._durability
        reported = {name: connection.info.parameter_status(name) for name in _SET_BY_DRIVER}
        changed = {name: value for name, value in reported.items() if value not in (None, defaults[name])}
        self._as_connected = "".join(f"set {name} = {quote(value)};" for name, value in changed.items())
        # A worker holds its connection between transactions, while it waits for a broker or runs a job.
        if self.is_ours and defaults.get("idle_session_timeout", "0") != "0":
            self._as_connected += "set idle_session_timeout = 0;"
            cursor.execute("set idle_session_timeout = 0")

    def start(self) -> str:
        """Return SQL that starts one of Ferryman's transactions, after `BEGIN` or ahead of a single statement."""
        return f"set transaction {self._mode};{self.for_ferryman()}"

    def start_for_users(self) -> str:
        """Return SQL that starts a transaction for users' code, which keeps the session's settings."""
        return f"set transaction {self._mode};{self.for_users()}set local synchronous_commit = {self._durability};"

    def for_ferryman(self) -> str:
        """Return SQL that sets all that Ferryman's statements and the commit rely on, for this transaction."""
        settings = _FOR_STATEMENTS | self._shared | {"synchronous_commit": self._durability}
        return (_IDENTITY if self.is_ours else "") + set_local(settings | _ownership())

    def for_users(self) -> str:
        """Return SQL for the few settings that must hold while users' code runs in one of Ferryman's transactions."""
        return set_local(self._unusual | _ownership())

    def reset(self) -> str:
        """Return SQL that undoes every `SET` and `SET LOCAL` on one of Ferryman's own connections."""
        return f"reset session authorization; reset role; reset all;{self._as_connected}"


_sessions: WeakKeyDictionary[Any, Session] = WeakKeyDictionary()


def session_of(connection: Any, open_cursor: Any = None) -> Session:
    """Return the connection's `Session`. The first call for a connection reads its defaults from the server.

    Args:
        connection: A psycopg2 or psycopg connection.
        open_cursor: Given the connection, returns a cursor that yields tuples. By default the driver's is used.
    """
    if (session := _sessions.get(connection)) is None:
        with open_cursor(connection) if open_cursor else connection.cursor() as cursor:
            session = _sessions[connection] = Session(connection, cursor)
    return session


def has_session(connection: Any) -> bool:
    """Return whether `session_of` can answer for the connection without running a query."""
    return connection in _sessions


@contextmanager
def working_as(token: str) -> Iterator[None]:
    """Name the block's transactions after a worker, so that `ferryman.reap()` ends them if its lease runs out."""
    before = _worker.set(token)
    try:
        yield
    finally:
        _worker.reset(before)


def set_local(settings: Mapping[str, str]) -> str:
    """Return SQL that gives each setting its value, which is already SQL, until the transaction ends."""
    return "".join(f"set local {name} = {value};" for name, value in settings.items())


def quote(text: str) -> str:
    """Return a string literal that reads the same under any `standard_conforming_strings`, and contains no %."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''").replace("%", "\\x25") + "'"


def _ownership() -> dict[str, str]:
    """Return the settings that bound a transaction: a worker's name for its lease, or else an idle time-out."""
    if token := _worker.get():
        return {"application_name": quote(f"ferryman worker {token}"), "idle_in_transaction_session_timeout": "0"}
    return {"idle_in_transaction_session_timeout": quote(IDLE_TIMEOUT)}
