"""The encoding of a body, as its content type, its byte order mark or its XML declaration gives it."""

import codecs
import re
from functools import lru_cache

from ferryman.errors import Reject

_PARAMETER = re.compile(r""";\s*charset\s*=\s*["']?([^\s;"']+)""", re.IGNORECASE)
_DECLARATION = re.compile(rb"""\s{0,99}<\?xml\s[^>]{0,99}?encoding\s*=\s*["']([\w.:-]+)""")
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ALIASES = {"windows-31j": "cp932", "windows-874": "cp874", "x-mac-cyrillic": "mac-cyrillic", "us-ascii": "utf-8"}
# Python has codecs of these names, but they are not character sets.
_NO_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape", "undefined")


@lru_cache(256)
def charset_of(content_type: str | None) -> str | None:
    """Return the `charset` of a content type in lower case, or None if it names none."""
    found = _PARAMETER.search(content_type or "")
    return found[1].lower() if found and found[1].lower() != "binary" else None


@lru_cache(256)
def codec(charset: str) -> str:
    """Return Python's name for a character set. Raises `Reject` if there is no such set."""
    try:
        name = codecs.lookup(_ALIASES.get(charset.lower(), charset)).name
        "".encode(name)  # refuses a codec such as base64, which does not make text
    except (LookupError, ValueError):
        name = "undefined"
    if name in _NO_CHARSETS:
        raise Reject(f'there is no charset "{charset[:50]}"')
    return name


def decode(body: bytes, charset: str | None = None) -> str:
    """Return the body as text, or raise `Reject`.

    A byte order mark decides the encoding. Without one `charset` does, then an XML declaration, and then UTF-8.
    """
    marked = next((name for mark, name in _MARKS.items() if body.startswith(mark)), None)
    declared = _DECLARATION.match(body)
    name = marked or charset or (declared[1].decode() if declared else "utf-8")
    try:
        return body.decode(codec(name)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Reject(f"the body is not {name} text ({error.reason} at byte {error.start})") from None


def as_declared(body: bytes, content_type: str | None) -> str | bytes:
    """Return the body as text if its content type's charset changes how it is read, and else as it is."""
    charset = charset_of(content_type)
    if charset is None:
        return body
    if charset in ("utf-8", "utf8", "us-ascii"):
        # Some senders put this on everything, so XML that is not UTF-8 is left to its own declaration.
        if body.isascii() or not _DECLARATION.match(body):
            return body
        try:
            return body.decode()
        except UnicodeDecodeError:
            return body
    try:
        codec(charset)
    except Reject:
        if body.isascii():
            return body
        raise
    return decode(body, charset)


def encode(text: str, content_type: str | None) -> bytes:
    """Return the text in its content type's charset, by default UTF-8. Raises `Reject`."""
    charset = charset_of(content_type) or "utf-8"
    try:
        return text.encode(codec(charset), "surrogatepass")
    except UnicodeEncodeError as error:
        raise Reject(f"the body has {text[error.start]!r}, which {charset} cannot spell") from None
