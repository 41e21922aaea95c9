"""Formatting a body for display. Only white space changes, so numbers, escapes and repeated names stay as they are."""

import codecs
import re
from dataclasses import dataclass
from typing import Literal

import msgspec

TEXT_BYTES = 256 * 1024
HEX_BYTES = 4096
_MAX_DEPTH = 40
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_JSON_PIECE = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_XML_PIECE = re.compile(
    r"""<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|<(?:[^>"']|"[^"]*+"?|'[^']*+'?)*+>?|[^<]+""", re.DOTALL
)


@dataclass(frozen=True)
class Shown:
    """A body as a page shows it. `size` is that of the whole body, and `cut` says that `text` is only its start."""

    form: Literal["JSON", "XML", "text", "hex"]
    text: str
    size: int
    cut: bool


def shown(body: bytes) -> Shown:
    """Return a body as indented JSON or XML if it is that, else as text, else as a hex dump."""
    cut = len(body) > TEXT_BYTES
    try:
        # The cut may fall inside a character.
        text = codecs.getincrementaldecoder("utf-8")().decode(body[:TEXT_BYTES], final=not cut).removeprefix("\ufeff")
    except UnicodeDecodeError:
        text = None
    if text is None or _CONTROLS.search(text):
        return Shown("hex", _hex(body[:HEX_BYTES]), len(body), len(body) > HEX_BYTES)
    if not cut and (formatted := _json(text.encode())):
        return Shown("JSON", formatted, len(body), cut)
    if not cut and text.lstrip().startswith("<") and (formatted := _xml(text)):
        return Shown("XML", formatted, len(body), cut)
    return Shown("text", text, len(body), cut)


def _hex(data: bytes) -> str:
    lines = []
    for offset in range(0, len(data), 16):
        row = data[offset : offset + 16]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        lines.append(f"{offset:08x}  {row.hex(' '):<47}  {letters}")
    return "\n".join(lines)


def _json(data: bytes) -> str | None:
    """Return the JSON indented, or None if it is not JSON or is nested too deeply."""
    depth = 0
    for piece in _JSON_PIECE.findall(data):
        depth += (piece in (b"[", b"{")) - (piece in (b"]", b"}"))
        if depth > _MAX_DEPTH:  # indenting it would take the square of its size
            return None
    try:
        return msgspec.json.format(data, indent=2).decode()
    except msgspec.DecodeError:
        return None


def _xml(text: str) -> str | None:
    """Return the XML indented, or None if its tags do not balance. It is not parsed, so no entity is expanded."""
    lines: list[str] = []
    depth, inline = 0, False
    for piece in _XML_PIECE.findall(text):
        is_text = not piece.startswith("<") or piece.startswith("<![CDATA[")
        closes = piece.startswith("</")
        opens = not (is_text or closes or piece.startswith(("<?", "<!")) or piece.endswith("/>"))
        if piece.isspace():
            continue
        depth -= closes
        if not 0 <= depth <= _MAX_DEPTH:
            return None
        lines.append(piece if inline and (is_text or closes) else f"\n{'  ' * depth}{piece}")
        inline = opens or (inline and is_text)
        depth += opens
    return None if depth else "".join(lines).lstrip()
