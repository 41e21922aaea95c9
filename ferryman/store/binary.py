"""Reading PostgreSQL's binary formats, in which bodies travel as they are and not as twice as many hex digits."""

import struct

_LENGTH = struct.Struct("!i").unpack_from
_COPY_HEADER_BYTES, _COPY_COUNT_BYTES = 19, 2


def split_values(data: bytes, start: int, end: int) -> list[bytes | None]:
    """Return the values between two offsets. Each follows its length, and a null has the length -1."""
    values: list[bytes | None] = []
    while start < end:
        (length,) = _LENGTH(data, start)
        start += 4
        if length < 0:
            values.append(None)
        else:
            values.append(data[start : (start := start + length)])
    return values


def only_row(copied: bytes) -> list[bytes | None]:
    """Return the values of the one row in the output of a binary `COPY`, or none if it has no row."""
    return split_values(copied, _COPY_HEADER_BYTES + _COPY_COUNT_BYTES, len(copied) - _COPY_COUNT_BYTES)
