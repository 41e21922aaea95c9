"""Reading and writing JSON without losing a digit: a fraction is a `Decimal`, never a float."""

import json
import re
from decimal import Decimal
from typing import Any

import msgspec

from ferryman.errors import Reject
from ferryman.messages import to_bytes

_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_ENCODER = msgspec.json.Encoder(decimal_format="number")

encode = _ENCODER.encode


def decode(text: str | bytes) -> Any:
    """Read JSON that PostgreSQL has stored or made, and that is therefore well formed."""
    try:
        return _DECODER.decode(text)
    except msgspec.DecodeError:  # PostgreSQL's json takes a lone surrogate, and msgspec does not
        return json.loads(text, parse_float=Decimal)


def parse(body: str | bytes, subject: str = "the body") -> Any:
    """Read JSON that comes from outside. Raises `Reject`, whose text calls it `subject`."""
    raw = to_bytes(body).removeprefix(b"\xef\xbb\xbf")
    try:
        return _DECODER.decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError, ArithmeticError) as error:
        if raw[:2] == b"\0\0" and len(raw) > 5:
            fix = 'if it is framed by a schema registry, set format="avro" or "json_schema"'
            raise Reject(f"{subject} is not JSON, as it begins with a zero byte; {fix}") from None
        try:
            raw.decode()
        except UnicodeDecodeError as wrong:
            raise Reject(f"{subject} is not UTF-8, as JSON must be (byte {wrong.start})") from None
        cause = str(error).removeprefix("JSON is malformed: ") if raw.strip() else "it is empty"
        if place := re.search(r"\(byte (\d+)\)", cause):
            cause += f" at {raw[int(place[1]) :][:20].decode(errors='replace')!r}"
        raise Reject(f"{subject} is not JSON: {cause}") from None
    except RecursionError:
        raise Reject(f"{subject} is nested too deeply") from None
