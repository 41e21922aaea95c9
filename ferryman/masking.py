"""Keeping secrets out of errors, logs, histories and pages. Every part of Ferryman masks by these rules.

`masked` finds a secret in a text by its surroundings, such as `?token=`. A `Masker` also knows particular secrets,
such as those in a job's parameters, and finds them anywhere.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import quote

from ferryman.text import storable

MASK = "***"
MAX_TEXT = 2000
MAX_VALUES = 200
MAX_SECRETS = 1000
"""Of one value. Each is searched for in all other text."""
SHORTEST_SECRET = 4
"""A shorter one is masked where it stands, but is not searched for in other text."""

_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token|authori[sz]ation|credential|cookie|signature"
    r"|(?:api|access|private|signing|subscription)[_-]?key|(?<![a-z])(?:pwd|pass|auth|sig|dsn|jwt)(?![a-z])"
    r"|\.pem$|ssl[._]key$|jaas|oauthbearer\.(?:config|extensions)|user\.info$",  # librdkafka's
    re.IGNORECASE,
)
# Secrets that their place gives away. Each pattern's first group is the text before the secret.
_BY_PLACE = [
    re.compile(pattern)
    for pattern in (
        r"(://[^\s:/@]{0,200}:)(?:[^\s/]{1,2000}|[^\s@]{1,500}|[^/\n]{1,200}(?=@[\w.-]+(?:[:/]|$)))(?=@)",
        r"(://)[^\s:/@]{20,500}(?=@)",
        r"([?&]key=)(?!\*\*\*)[^&\s\"']+",
        r"([Bb]earer )(?=[\w.~+/=-]*\d|[\w.~+/=-]{20})[\w.~+/=-]{6,}",
        r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)[\w:/-]+",
        r"(PRIVATE KEY-----)[\w\s+/=\\:,]{40,}",
    )
]
# A name and what parts it from its value: `a=`, `a%3D`, `"a": `, `a: `, `('a', `, `<a>` and PostgreSQL's `(a)=(`.
_NAME = re.compile(r"""(?<![\w.-])([\w.-]++)(\)=\(|=|%3[Dd]|\\?["']\s{0,9}[:,]\s{0,9}| = |: |>)""")
_QUOTED = re.compile(r"""b?(?:\\"(.+?)(?:\\"|$)|"((?:[^"\\\n]|\\.)+)|'((?:[^'\\\n]|\\.)+))""", re.MULTILINE)
_UNQUOTED = {
    "=": re.compile(r"""((?:(?:Basic|Bearer) )?[^&\s"']+)"""),
    ")=(": re.compile(r"([^)\n]+)"),
    ">": re.compile(r"([^<\n]+)(?=</)"),
}
# After a colon comes prose as often as a value ("invalid token: it has expired"), unless the name is a header's.
_HEADER = re.compile(r".*-.*|authorization|cookie|password", re.IGNORECASE)
_HEADER_VALUE = re.compile(r"""([^\n"']+)""")
_WORD_WITH_DIGIT = re.compile(r"""((?=[^\s"',}]*\d)[^\s"',}]{6,})""")


def is_secret(name: str) -> bool:
    """Return whether a parameter, header, column or setting with this name is taken to hold a secret."""
    return _is_secret(name[:200])


@lru_cache(4096)
def _is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def masked(text: str, known: Iterable[str] = ()) -> str:
    """Return the text with `MASK` for each of the `known` secrets, and for each that its surroundings give away."""
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    pieces, shown_to = [], 0
    for name in _NAME.finditer(text):
        if name.start() >= shown_to and is_secret(name[1]) and (value := _value_after(name)):
            start, end = value.span(value.lastindex or 0)
            if not text.startswith(MASK, start):
                pieces += [text[shown_to:start], MASK]
                shown_to = end
    text = "".join([*pieces, text[shown_to:]])
    for pattern in _BY_PLACE:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def _value_after(name: re.Match[str]) -> re.Match[str] | None:
    """Return the match whose last group is the value that follows a match of `_NAME`, if one does."""
    text, at, separator = name.string, name.end(), name[2].lower().replace("%3d", "=")
    if "," in separator:
        is_pair = text.endswith(("('", '("', "(b'"), 0, name.start())
        return _QUOTED.match(text, at) if is_pair else None
    if quoted := _QUOTED.match(text, at):
        return quoted
    if separator == ": " and _HEADER.fullmatch(name[1]):
        return _HEADER_VALUE.match(text, at)
    return _UNQUOTED.get(separator, _WORD_WITH_DIGIT).match(text, at)


def secrets_in(value: Any, secret: bool = False) -> Iterator[str]:
    """Yield the texts that stand under a secret's name or, with `secret`, all of them."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from secrets_in(item, secret or is_secret(str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, secret)
    elif secret and isinstance(value, str | bytes | int) and not isinstance(value, bool):
        text = str(value) if isinstance(value, int) else storable(value[:MAX_TEXT])
        # "Bearer abc" may come back as "abc", or spelt for a URL.
        forms = {text, text.rpartition(" ")[2], quote(text, safe="")}
        yield from (form for form in forms if len(form) >= SHORTEST_SECRET)


class Masker:
    """Masks and shortens texts and values, and remembers the secrets that it has been shown."""

    def __init__(self) -> None:
        self.secrets: set[str] = set()

    def learn(self, value: Any, secret: bool = False) -> bool:
        """Mask this value's secrets from now on, or with `secret` all its texts. Return whether it has any."""
        found = set(islice(secrets_in(value, secret), MAX_SECRETS))
        self.secrets |= found
        return bool(found)

    def text(self, text: str | bytes, limit: int = MAX_TEXT) -> str:
        """Return the text masked, storable and cut to about `limit` characters."""
        # More is read than is shown, so that the cut cannot leave half a secret.
        shown = masked(storable(text[: limit + 2 * MAX_TEXT]), self.secrets)
        return shown if len(shown) <= limit and len(text) <= limit else f"{shown[:limit]}… ({len(text)} in all)"

    def value(self, value: Any) -> Any:
        """Return the value as a history keeps it: masked, short, and storable as JSON."""
        return self._value(value, iter(range(MAX_VALUES)))

    def _value(self, value: Any, budget: Iterator[int]) -> Any:
        if next(budget, None) is None:
            return "…"
        if isinstance(value, Mapping):
            return {
                self.text(str(name), 200): MASK if is_secret(str(name)) else self._value(item, budget)
                for name, item in islice(value.items(), MAX_VALUES)
            }
        if isinstance(value, list | tuple):
            more = [f"… ({len(value)} in all)"] if len(value) > 20 else []
            return [*(self._value(item, budget) for item in value[:20]), *more]
        if isinstance(value, bytes) and b"\0" in value[:MAX_TEXT]:
            return f"({len(value)} bytes)"
        if isinstance(value, str | bytes):
            return self.text(value)
        plain = (
            value is None
            or isinstance(value, int)
            or (isinstance(value, float | Decimal) and Decimal(value).is_finite())
        )
        return value if plain and str(value) not in self.secrets else self.text(str(value))
