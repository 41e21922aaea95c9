"""The exceptions that cross Ferryman's boundaries, and the text that is made of them."""

import difflib
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from ferryman.masking import masked
from ferryman.text import storable as storable

MAX_ERROR_LENGTH = 8000
LONGEST_SECONDS = 100 * 365 * 86_400
_LONGEST_WAIT = 10**10


class FerrymanError(Exception):
    """A fault that the user can mend. The text names the cause and, where known, the fix."""


class MissingExtra(FerrymanError):
    """A feature needs one of the package's extras, which is not installed."""


class Outage(FerrymanError):
    """Something that the work needs is away for now. The work waits, and no attempt is spent."""


class BrokerOutage(Outage):
    """A send could not be confirmed, because the broker is away."""


class Reject(Exception):
    """Raised by a handler or serializer to fail a message with a reason and no traceback."""


class Wait(Exception):
    """Raised by a handler to park its message until `table` has a row that equals `match`, for `timeout` seconds."""

    def __init__(self, table: str, match: Mapping[str, object], timeout: float | None = None) -> None:
        if not all(isinstance(name, str) for name in (table, *match)):
            raise TypeError('Wait takes the names of a table and its columns, as in Wait("product", {"code": 7})')
        if timeout is not None and not (isinstance(timeout, int | float) and 0 <= timeout <= _LONGEST_WAIT):
            raise TypeError(f"Wait's timeout= must be seconds, up to {_LONGEST_WAIT}, not {timeout!r}")
        super().__init__(f"{table} has no row with " + ", ".join(f"{name} = {value}" for name, value in match.items()))
        self.table = table
        self.match = dict(match)
        self.timeout = timeout and float(timeout)


class Blocked(Exception):
    """Raised by a mirror or rules when the table cannot take a message yet. It waits, and is tried again with others.

    Args:
        cause: What is in the way.
        fix: What an operator must do, if no other message can clear the way. It becomes a finding.
        writes: Names for the rows that the message writes.
        needs: Names for the rows that it waits for. The messages that write them are tried together with it.
    """

    def __init__(self, cause: str, *, fix: str = "", writes: Sequence[str] = (), needs: Sequence[str] = ()) -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause, self.fix, self.writes, self.needs = cause, fix, writes, needs


class SomeBlocked(Exception):
    """Raised for a batch, to say at once which of its messages are `Blocked`. The others are then tried without them.

    Args:
        waits: By the message's id.
    """

    def __init__(self, waits: Mapping[int, Blocked]) -> None:
        super().__init__(str(next(iter(waits.values()))))
        self.waits = waits


class Again(Exception):
    """Raised by a handler, a serializer or a job to say "not now", and to be called again later.

    A message's writes are undone, and it waits with the later messages of its key behind it. With `raise ... from`,
    the original error is kept as its cause. A job is queued again with the same parameters.

    Args:
        after: Seconds until the next call. Without it a message backs off, and a job goes on at once.
        reason: Why the message waits, for operators to read.
    """

    def __init__(self, after: float | timedelta | None = None, *, reason: str | None = None) -> None:
        super().__init__(after)
        self.backs_off, self.reason = after is None, reason
        try:
            self.after = after.total_seconds() if isinstance(after, timedelta) else float(after or 0)
        except (TypeError, ValueError):
            self.after = float("nan")
        if not self.after <= LONGEST_SECONDS:
            raise ValueError(f"Again(after=) takes seconds, up to 100 years, not {after!r}")

    def __str__(self) -> str:
        cause = self.__cause__ or (None if self.__suppress_context__ else self.__context__)
        given = [str(self.reason or ""), describe(cause) if cause and not isinstance(cause, Again) else ""]
        return ": ".join(filter(None, given)) or "it asked to be tried again later"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The tail of an error about a misspelt name: `; did you mean "product"?`, or nothing."""
    by_folded = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_folded, n=1)
    return f'; did you mean "{by_folded[close[0]]}"?' if close else ""


def missing_extra(feature: str, extra: str) -> MissingExtra:
    """Return the error for a feature whose library is not installed."""
    return MissingExtra(f'{feature} needs the "{extra}" extra: install Ferryman with pip install ".[{extra}]"')


def describe(error: BaseException, *, trace: bool = False) -> str:
    """Return an error as it is stored and logged: masked, with the cause on its first line, and perhaps a traceback."""
    if isinstance(error, FerrymanError | Reject | Wait | Again | Blocked | SomeBlocked):
        text = str(error)
    else:
        text = traceback.format_exception_only(error)[0].strip()
        text = text.removeprefix(f"{type(error).__module__}.")
        text = re.sub(r"\A(\S+:)\s+", r"\1 ", text)  # the message may begin with a line break
        if trace:
            text = text[: MAX_ERROR_LENGTH // 2] + "\n\n" + "".join(traceback.format_tb(error.__traceback__, limit=-12))
    return storable(masked(text[: 2 * MAX_ERROR_LENGTH]))[:MAX_ERROR_LENGTH].strip() or type(error).__name__
