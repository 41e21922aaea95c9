"""Giving each call of users' code its own savepoint, and settings that the previous call has not changed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from types import TracebackType
from typing import Any

from psycopg2.extensions import TRANSACTION_STATUS_INERROR

from ferryman.errors import FerrymanError
from ferryman.store.connection.link import Link, db
from ferryman.store.connection.user_settings import before_call

SWALLOWED = "it went on after a database error that undid its writes; put a savepoint around what may fail"


class _Chain:
    """Releases a savepoint as it sets the next, which saves a round trip each. The enclosing block ends the last."""

    def __init__(self) -> None:
        self._connection = db.driver()
        self._cursor = self._connection.cursor()
        self._release = ""
        self._cursors_opened = -1

    def __enter__(self) -> None:
        ran_sql = self._cursors_opened != self._connection.cursors_opened
        self._cursor.execute(f"{self._release}{before_call() if ran_sql else ''}savepoint call")
        self._release, self._cursors_opened = "release call;", self._connection.cursors_opened

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        if kind or self._cursor.connection.get_transaction_status() == TRANSACTION_STATUS_INERROR:
            self._cursor.execute("rollback to call")
            if not kind:
                raise FerrymanError(SWALLOWED)


@contextmanager
def _orm_savepoint(link: Link) -> Iterator[None]:
    """Run one call of users' code in a savepoint that their ORM knows of."""
    if settings := before_call():
        link.run(settings)
    with link.atomic():
        yield


def savepoints(link: Link) -> Callable[[], AbstractContextManager[Any]]:
    """Return a function that opens a savepoint for each call.

    An ORM has to know of each savepoint, so only Ferryman's own connection uses the faster `_Chain`.
    """
    if link is not db:
        return partial(_orm_savepoint, link)
    chain = _Chain()
    return lambda: chain
