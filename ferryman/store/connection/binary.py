"""Reading PostgreSQL's binary formats, in which bodies travel as they are and not as twice as many hex digits."""

import struct

_LENGTH = struct.Struct("!i").unpack_from
_COUNT = struct.Struct("!h").unpack_from
_COPY_HEADER_BYTES = 19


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


def copied_rows(copied: bytes) -> list[list[bytes | None]]:
    """Return the rows in the output of a binary `COPY`. Each follows its number of values, which is -1 at the end."""
    rows: list[list[bytes | None]] = []
    at = _COPY_HEADER_BYTES
    while (count := _COUNT(copied, at)[0]) >= 0:
        start = at = at + 2
        for _ in range(count):
            at += 4 + max(_LENGTH(copied, at)[0], 0)
        rows.append(split_values(copied, start, at))
    return rows
