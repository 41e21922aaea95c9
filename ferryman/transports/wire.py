"""Reading the properties that another program, or another Ferryman, put on a message."""

from ferryman.errors import storable


def text(value: str | bytes | None) -> str | None:
    """Return a property as text that PostgreSQL accepts, or None if it is absent or empty."""
    if not value:
        return None
    try:
        decoded = value if isinstance(value, str) else value.decode()
    except UnicodeDecodeError:
        return storable(value)
    return storable(decoded) if "\0" in decoded else decoded


def sequence(value: bytes | None) -> int | None:
    """Parse a sequence number. Return None for anything that a `bigint` cannot hold."""
    if value is None or len(value) > 20 or not value.isdigit():
        return None
    number = int(value)
    return number if number < 1 << 63 else None
