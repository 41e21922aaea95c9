"""Values as the history shows them: short, storable as JSON, and without secrets."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import quote

from ferryman.errors import storable, without_passwords

MASK = "***"
MAX_TEXT = 2000
MAX_VALUES = 200
MAX_SECRETS = 1000
"""Of one value. Each is searched for in all other text."""
SHORTEST_SECRET = 4
"""A shorter one is masked where it stands, but is not searched for in other text."""

_WORDS = (
    r"passw|passphrase|secret|token|authori[sz]ation|credential|cookie|signature"
    r"|(?:api|access|private|signing)[_-]?key|(?<![a-z])(?:pwd|pass|auth|sig|dsn)(?![a-z])"
)
_SECRET_NAME = re.compile(_WORDS, re.IGNORECASE)
_IN_TEXT = re.compile(
    rf"""([?&](?:[\w-]{{0,40}}(?:{_WORDS})[\w-]{{0,40}}|key)=)[^&\s"']+"""
    rf"""|("[\w-]{{0,40}}(?:{_WORDS})[\w-]{{0,40}}"\s{{0,9}}:\s{{0,9}}")[^"]+""",
    re.IGNORECASE,
)


def is_secret(name: str) -> bool:
    return _is_secret(name[:200])


@lru_cache(4096)
def _is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def secrets_in(value: Any, secret: bool = False) -> Iterator[str]:
    """The texts that stand under a secret's name or, with `secret`, all of them."""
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
    def __init__(self) -> None:
        self.secrets: set[str] = set()

    def learn(self, value: Any, secret: bool = False) -> bool:
        """Mask this value's secrets from now on. False if it has none."""
        found = set(islice(secrets_in(value, secret), MAX_SECRETS))
        self.secrets |= found
        return bool(found)

    def text(self, text: str | bytes, limit: int = MAX_TEXT) -> str:
        # More is read than is shown, so that the cut cannot leave half a secret.
        shown = storable(text[: limit + 2 * MAX_TEXT])
        for secret in sorted(self.secrets, key=len, reverse=True):
            shown = shown.replace(secret, MASK)
        if "=" in shown or ":" in shown:
            shown = _IN_TEXT.sub(lambda found: (found[1] or found[2]) + MASK, without_passwords(shown))
        return shown if len(shown) <= limit and len(text) <= limit else f"{shown[:limit]}… ({len(text)} in all)"

    def value(self, value: Any) -> Any:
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
