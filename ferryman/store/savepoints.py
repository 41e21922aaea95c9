"""One savepoint after another, in a transaction."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any

from psycopg2.extensions import TRANSACTION_STATUS_INERROR

from ferryman.errors import FerrymanError
from ferryman.store.link import Link, own

SWALLOWED = "it went on after a database error that undid its writes; put a savepoint around what may fail"


class _Chain:
    """Releases a savepoint as it sets the next, which saves a round trip each. The enclosing block ends the last."""

    def __init__(self) -> None:
        self._cursor = own.driver().cursor()
        self._begin = "savepoint call"

    def __enter__(self) -> None:
        self._cursor.execute(self._begin)
        self._begin = "release call; savepoint call"

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        if kind or self._cursor.connection.get_transaction_status() == TRANSACTION_STATUS_INERROR:
            self._cursor.execute("rollback to call")
            if not kind:
                raise FerrymanError(SWALLOWED)


def savepoints(link: Link) -> Callable[[], AbstractContextManager[Any]]:
    """An ORM has to know of each savepoint, so only Ferryman's own connection takes the short way."""
    if link is not own:
        return link.atomic
    chain = _Chain()
    return lambda: chain
