"""Running a statement on an application's asynchronous connection, whichever library owns it."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ferryman.errors import FerrymanError
from ferryman.store.connection.libraries import Library, is_asynchronous, library_of


async def rows(using: Any, sql: str, texts: Sequence[str] = ()) -> list[Any]:
    """Run one statement in the transaction that `using` has open, and return its rows.

    Args:
        using: An asyncpg or psycopg connection, or an SQLAlchemy session or connection.
        sql: The statement, with `%s` for each parameter.
        texts: The parameters. They travel as text, so no codec that the application has set applies to them.
    """

    def with_marks(mark: str) -> str:
        return sql % tuple(f"cast({mark.format(n)} as text)" for n in range(1, len(texts) + 1))

    library = library_of(using) if is_asynchronous(using) else None
    if library in (Library.SQLALCHEMY_SESSION, Library.SQLALCHEMY_CONNECTION):
        if library is Library.SQLALCHEMY_SESSION:
            await using.flush()
        statement = import_module("sqlalchemy").text(with_marks(":p{}"))
        return list(await using.execute(statement, {f"p{n}": text for n, text in enumerate(texts, 1)}))
    if library is Library.ASYNCPG:
        return list(await using.fetch(with_marks("${}"), *texts))
    if library is Library.DRIVER:
        tuples = import_module("psycopg.rows").tuple_row
        async with import_module("psycopg").AsyncCursor(using, row_factory=tuples) as cursor:
            await cursor.execute(with_marks("%s"), texts)
            return list(await cursor.fetchall())
    raise FerrymanError(
        "using= takes the connection that your transaction is on: asyncpg's, psycopg's AsyncConnection, or "
        f"SQLAlchemy's AsyncSession or AsyncConnection, not {type(using).__name__}. A pool or an engine has no "
        "transaction, and a synchronous connection goes to enqueue or emit"
    )
