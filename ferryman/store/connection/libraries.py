"""Telling which library owns the connection or session that an application passes as `using`.

An object is recognised by its public methods and not by its class. So proxies, such as Django's `connection` and
SQLAlchemy's `scoped_session`, count too, and no library that the application does not use is imported.
"""

from enum import Enum, auto
from inspect import iscoroutinefunction
from typing import Any

import peewee


class Library(Enum):
    """The kinds of object that Ferryman can run statements on."""

    PEEWEE = auto()
    DJANGO = auto()
    SQLALCHEMY_SESSION = auto()
    SQLALCHEMY_CONNECTION = auto()
    ASYNCPG = auto()
    DRIVER = auto()
    """A connection of psycopg2 or psycopg, with no ORM around it."""


def library_of(using: Any) -> Library | None:
    """Return the library that owns an object, or None if it is no connection or session, as a pool is not."""
    if isinstance(using, peewee.Database | peewee.DatabaseProxy):
        return Library.PEEWEE
    if hasattr(using, "ensure_connection"):
        return Library.DJANGO
    if hasattr(using, "begin_nested"):
        return Library.SQLALCHEMY_SESSION if hasattr(using, "flush") else Library.SQLALCHEMY_CONNECTION
    if hasattr(using, "is_in_transaction"):
        return Library.ASYNCPG
    return Library.DRIVER if hasattr(using, "cursor") and hasattr(using, "autocommit") else None


def is_asynchronous(using: Any) -> bool:
    """Return whether the calls of a connection or session must be awaited."""
    # The methods of a connection from asyncpg's pool are plain functions that return coroutines.
    return iscoroutinefunction(getattr(using, "close", None)) or library_of(using) is Library.ASYNCPG
