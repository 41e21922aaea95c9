"""Keeping the role and settings that users' code chooses away from the next message and from Ferryman's statements.

Users' code starts with the session's defaults, as it would on a connection of its own.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from psycopg2.extensions import TRANSACTION_STATUS_IDLE, TRANSACTION_STATUS_INTRANS

from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.connection.link import Link, application
from ferryman.store.connection.session import quote, session_of, set_local

# RESET ALL would wipe what the application set up on its ORM's connection, so there these are put back one by one.
# The role comes first, because the right to change some of the others depends on it.
_RESTORED = (
    "session_authorization",
    "role",
    "search_path",
    "session_replication_role",
    "row_security",
    "client_encoding",
    "standard_conforming_strings",
    "array_nulls",
    "transform_null_equals",
    "statement_timeout",
    "lock_timeout",
    "default_transaction_isolation",
    "default_transaction_read_only",
    "TimeZone",
    "DateStyle",
    "IntervalStyle",
    "bytea_output",
    "extra_float_digits",
    "lc_monetary",
    "work_mem",
)

_before_call: ContextVar[str] = ContextVar("ferryman_before_call", default="")


def before_call() -> str:
    """Return SQL that gives the next call in a `users_calls` block its settings. It is empty outside such a block."""
    return _before_call.get()


@contextmanager
def users_calls(link: Link, extra: Mapping[str, str] | None = None) -> Iterator[None]:
    """Mark the part of a transaction that calls users' code under `savepoints`, and restore the settings after it.

    Args:
        link: The connection, inside one of Ferryman's transactions.
        extra: Settings, with values in SQL, that every call starts with. They stay until the transaction ends.
    """
    connection = link.driver()
    session = session_of(connection, link.cursor)
    reset = session.reset() if session.is_ours else _restoring(link)
    kept = set_local(extra or {})
    before = _before_call.set(reset + session.for_users() + kept)
    try:
        yield
    finally:
        _before_call.reset(before)
        # A failed transaction is about to be rolled back, which undoes the settings as well.
        if connection.info.transaction_status == TRANSACTION_STATUS_INTRANS:
            with link.cursor(connection) as cursor:
                cursor.execute(reset + kept + session.for_ferryman())


@contextmanager
def users_code(extra: Mapping[str, str] | None = None) -> Iterator[None]:
    """Run one piece of users' code on Ferryman's own connection, inside a transaction or outside any.

    Args:
        extra: Settings, with values in SQL, that the code starts with if it runs inside a transaction.
    """
    connection = application.driver()
    if database.in_transaction():
        with users_calls(application, extra):
            application.run(before_call())
            yield
        return
    opened = connection.cursors_opened
    try:
        yield
    finally:
        if connection.cursors_opened != opened and connection.info.transaction_status == TRANSACTION_STATUS_IDLE:
            with suppress(*DATABASE_ERRORS), connection.cursor() as cursor:  # a lost connection keeps no settings
                cursor.execute(session_of(connection).reset())


def _restoring(link: Link) -> str:
    """Return SQL that gives the settings in `_RESTORED` the values that they have now."""
    (values,) = link.rows("select " + ", ".join(f"pg_catalog.current_setting('{name}')" for name in _RESTORED))
    pairs = ", ".join(f"('{name}', {quote(value)})" for name, value in zip(_RESTORED, values, strict=True))
    return f"""select pg_catalog.set_config(name, value, false) from (values {pairs}) saved (name, value)
        where pg_catalog.current_setting(name) <> value;"""
