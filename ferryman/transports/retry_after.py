"""Reads HTTP's `Retry-After` header, for the `http` step and for webhooks."""

from __future__ import annotations

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST = 24 * 3600.0


def seconds(value: str | None) -> float | None:
    """Return how long a server asks us to wait, or None if the header is absent or cannot be read.

    The result is between 0 and a day, so that a server's mistake cannot put work off for ever.

    Args:
        value: The header's text: a whole number of seconds, or an HTTP date.
    """
    text = (value or "").strip()
    if text.isascii() and text.isdigit():
        return min(float(text), LONGEST)
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    if moment.tzinfo is None:  # HTTP's oldest date format names no zone, and means GMT.
        moment = moment.replace(tzinfo=UTC)
    return min(max((moment - datetime.now(UTC)).total_seconds(), 0.0), LONGEST)
