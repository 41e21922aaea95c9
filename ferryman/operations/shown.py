"""Making sure that an action applies to what the operator was shown.

Whatever asks an operator a question keeps a seal of the things that it showed. The action gets the seal back, and
refuses if the things are no longer the same, so that the operator can be asked again.
"""

from collections.abc import Iterable
from hashlib import sha256

from ferryman.errors import FerrymanError


class Changed(FerrymanError):
    """What the operator was shown is no longer so, and nothing was done. The text says what has changed."""


def seal(things: Iterable[object]) -> str:
    """Return the number of the things and a digest of their texts, in any order.

    The text of a thing must identify it, and differ whenever its state does.
    """
    texts = sorted(map(str, things))
    return seal_of(len(texts), sha256(ascii(texts).encode()).hexdigest()[:16])


def seal_of(count: int, digest: object) -> str:
    """Return the seal of things that the database has counted and digested."""
    return f"{count}:{digest}"


def is_no_more(count: str, shown: str) -> bool:
    """Return whether a count is at most the one that was shown. Both are digits, and `shown` comes from a form."""
    return (len(count), count) <= (len(shown), shown)


def require_same(shown: str | None, things: Iterable[object], noun: str) -> None:
    """Raise `Changed` unless `shown` is the seal of `things`, or None because nothing was shown."""
    require_seal(shown, seal(things), noun)


def require_seal(shown: str | None, present: str, noun: str) -> None:
    """Raise `Changed` unless `shown` is None or equals the `present` seal. `noun` names one of the things."""
    if shown is None or shown == present:
        return
    before, now = (it.partition(":")[0] for it in (shown, present))
    if before == now or not (before.isascii() and before.isdigit() and len(before) < 20):
        change = f"the {noun} has changed" if now == "1" else f"some of the {noun}s have changed"
    else:
        change = f"{int(before):,} {noun}{' was' if before == '1' else 's were'} shown, and {int(now):,} match now"
    raise Changed(f"nothing was done, because {change}")
