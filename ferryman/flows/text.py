"""Results that are bytes but hold text, such as a stylesheet's output or a web page.

They stay bytes, so that a message's body goes out exactly as it was made. Where only text makes sense, as in JSON,
their text is used. Other bytes are base64 there.
"""

from collections.abc import Callable, Mapping
from typing import Any

from ferryman.errors import Reject
from ferryman.formats import charsets


class Text(bytes):
    """Bytes that are known to be text. `charset` is None if they say their encoding themselves, or are UTF-8."""

    charset: str | None = None


def marked(raw: bytes, charset: str | None = None) -> bytes:
    """Return the bytes as a `Text`, or as they are if they cannot be read as text after all."""
    text = Text(raw)
    text.charset = charset
    return text if is_text(text) else raw


def is_text(raw: bytes) -> bool:
    """Return whether the bytes can be decoded, and have no NUL."""
    try:
        return "\0" not in decoded(raw)
    except Reject:
        return False


def decoded(raw: bytes) -> str:
    """Return the text of any bytes. Raises `Reject` if they are not text."""
    return charsets.decode(raw, raw.charset if isinstance(raw, Text) else None)


def document(value: Any) -> str | bytes:
    """Return a step's `document:` for a parser, which knows nothing of a charset that came beside the bytes."""
    if not isinstance(value, str | bytes):
        raise Reject(f"document: must be text or bytes, not {type(value).__name__}")
    return decoded(value) if isinstance(value, Text) else value


def encoded(body: Any, content_type: str | None) -> Any:
    """Return a body to send. Text is put into the charset that the content type names."""
    wanted = charsets.charset_of(content_type)
    if isinstance(body, Text):
        # XML declares its own encoding, which would no longer be true.
        if wanted is None or body.lstrip().startswith(b"<?xml") or body.charset == wanted:
            return bytes(body)
        body = decoded(body)
    return charsets.encode(body, content_type) if wanted and isinstance(body, str) else body


def with_strings(value: Any) -> Any:
    """Return the value with a `str` for each `Text` in it."""
    return _replaced(value, decoded)


def with_bytes(value: Any) -> Any:
    """Return the value with plain `bytes` for each `Text` in it, as a deployment's own steps expect."""
    return _replaced(value, bytes)


def _replaced(value: Any, convert: Callable[[Text], object]) -> Any:
    if isinstance(value, Text):
        return convert(value)
    if isinstance(value, Mapping):
        return {name: _replaced(item, convert) for name, item in value.items()}
    return [_replaced(item, convert) for item in value] if isinstance(value, list) else value
