"""Building one statement out of many pieces that each bring their own parameters."""

from collections.abc import Iterable
from typing import Any

from ferryman.store.capture.catalog import quoted
from ferryman.store.connection.link import Link

MESSAGE = "_ferryman_message"
"""The column that says which message a row belongs to."""
PLACE = "_ferryman_place"
"""The column that says which stored row is meant, as `place_of` spells it."""


def place_of(alias: str) -> str:
    """Return SQL for a text that names one version of one stored row."""
    return f"({alias}.tableoid::text || {alias}.ctid::text)"


def listed(names: Iterable[str], alias: str = "") -> str:
    """Return the columns as a list in SQL, each under the alias if there is one."""
    return ", ".join(f"{alias}.{quoted(name)}" if alias else quoted(name) for name in names)


class Query:
    """The `with` clauses and the parameters of a statement. Percent signs in its text need no escaping."""

    def __init__(self) -> None:
        self._clauses: list[str] = []
        self.parameters: dict[str, object] = {}
        """By name. The text refers to one by its name between two NULs, which nothing else in SQL can hold."""

    def parameter(self, value: object) -> str:
        """Add a parameter, and return the text that stands for it."""
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return f"\0{name}\0"

    def clause(self, sql: str) -> str:
        """Add a `with` clause, and return its name."""
        name = f"_clause_{len(self._clauses)}"
        self._clauses.append(f"{name} as ({sql})")
        return name

    def rows(self, link: Link, sql: str) -> list[Any]:
        """Run the statement that ends in `sql`."""
        return link.rows(self._whole(sql), self.parameters)

    def text(self, link: Link, sql: str) -> str:
        """Return the statement that ends in `sql`, with its parameters filled in."""
        with link.cursor(link.driver()) as cursor:
            filled = cursor.mogrify(self._whole(sql), self.parameters)
        return filled.decode() if isinstance(filled, bytes) else str(filled)

    def _whole(self, sql: str) -> str:
        pieces = (f"with {', '.join(self._clauses)} {sql}" if self._clauses else sql).replace("%", "%%").split("\0")
        pieces[1::2] = [f"%({name})s" for name in pieces[1::2]]
        return "".join(pieces)
