"""JSON in which a fraction is a `Decimal`, so no digit is lost."""

import re
from decimal import Decimal
from typing import Any

import msgspec

from ferryman.errors import Reject
from ferryman.messages import to_bytes

_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_ENCODER = msgspec.json.Encoder(decimal_format="number")

encode = _ENCODER.encode


def parse(body: str | bytes) -> Any:
    """Raises `Reject`."""
    raw = to_bytes(body).removeprefix(b"\xef\xbb\xbf")
    try:
        return _DECODER.decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError, ArithmeticError) as error:
        try:
            raw.decode()
        except UnicodeDecodeError as wrong:
            raise Reject(f"the body is not UTF-8, as JSON must be (byte {wrong.start})") from None
        cause = str(error).removeprefix("JSON is malformed: ") if raw.strip() else "it is empty"
        if place := re.search(r"\(byte (\d+)\)", cause):
            cause += f" at {raw[int(place[1]) :][:20].decode(errors='replace')!r}"
        raise Reject(f"the body is not JSON: {cause}") from None
    except RecursionError:
        raise Reject("the body is nested too deeply") from None
