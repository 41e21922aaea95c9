"""Reading the properties that another program, or another Ferryman, put on a message."""

from ferryman.errors import storable


def text(value: str | bytes | None) -> str | None:
    """A property as text that PostgreSQL accepts. An empty one counts as absent."""
    if not value:
        return None
    try:
        decoded = value if isinstance(value, str) else value.decode()
    except UnicodeDecodeError:
        return storable(value)
    return storable(decoded) if "\0" in decoded else decoded


def sequence(value: bytes | None) -> int | None:
    """A sequence number, or None for anything that a `bigint` cannot hold."""
    if value is None or len(value) > 20 or not value.isdigit():
        return None
    number = int(value)
    return number if number < 1 << 63 else None
