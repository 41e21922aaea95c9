"""The exceptions that cross Ferryman's boundaries."""

import difflib
from collections.abc import Iterable, Mapping


class FerrymanError(Exception):
    """A fault that the user can mend. The text names the cause and, where known, the fix."""


class Outage(FerrymanError):
    """Something that the work needs is away for now. The work waits, and no attempt is spent."""


class Reject(Exception):
    """Raised by a handler or serializer to fail a message with a reason and no traceback."""


class Wait(Exception):
    """Raised by a handler to park its message until `table` has a row that equals `match`, for `timeout` seconds."""

    def __init__(self, table: str, match: Mapping[str, object], timeout: float | None = None) -> None:
        super().__init__(f"{table} has no row with " + ", ".join(f"{name} = {value}" for name, value in match.items()))
        self.table = table
        self.match = dict(match)
        self.timeout = timeout


def suggestion(name: str, known: Iterable[str]) -> str:
    """The tail of an error about a misspelt name: `; did you mean "product"?`, or nothing."""
    by_folded = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_folded, n=1)
    return f'; did you mean "{by_folded[close[0]]}"?' if close else ""


def missing_extra(feature: str, extra: str) -> FerrymanError:
    return FerrymanError(f'{feature} needs the "{extra}" extra: install Ferryman with pip install ".[{extra}]"')
