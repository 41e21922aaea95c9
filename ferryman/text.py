"""Turning any text or bytes into text that can be stored."""


def storable(text: str | bytes) -> str:
    """Return text that PostgreSQL accepts: NUL and whatever is not UTF-8 are spelt as escapes."""
    encoded = text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text
    return encoded.decode("utf-8", "backslashreplace").replace("\0", "\\x00")
