"""Reading and writing PostgreSQL's binary formats.

Bodies travel in them as they are, where text would double their size.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ferryman.errors import storable

_LENGTH = struct.Struct("!i").unpack_from
_COUNT = struct.Struct("!h").unpack_from
_COPY_HEADER_BYTES = 19
_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_INT16, _INT32, _INT64 = struct.Struct("!h").pack, struct.Struct("!i").pack, struct.Struct("!q").pack
_ARRAY_HEADER = struct.Struct("!5i").pack
_NULL = _INT32(-1)
_YEAR_2000 = 946_684_800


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


def join_values(values: Iterable[bytes | None]) -> bytes:
    """Return the values as one string of bytes, each after its length. This is the reverse of `split_values`."""
    return b"".join([_NULL if value is None else _INT32(len(value)) + value for value in values])


def copy_input(rows: Iterable[Sequence[bytes | None]]) -> bytes:
    """Return the input of a binary `COPY` that inserts rows of encoded values."""
    return b"".join([_COPY_HEADER, *(_INT16(len(row)) + join_values(row) for row in rows), _INT16(-1)])


@dataclass(frozen=True)
class SqlType:
    """One of PostgreSQL's built-in types.

    Args:
        oid: Its number in `pg_type`.
        encode: Gives the binary form of a value that is not None.
    """

    oid: int
    encode: Callable[[Any], bytes]

    def array(self, values: Sequence[Any]) -> bytes | None:
        """Return the binary form of an array of the values, or None if they are all None."""
        encode, first = self.encode, values[0]
        if first != values[-1] or values.count(first) < len(values):
            elements = join_values([None if value is None else encode(value) for value in values])
        elif first is None:
            return None
        else:
            elements = join_values([encode(first)]) * len(values)
        return _ARRAY_HEADER(1, None in values, self.oid, len(values), 1) + elements


BOOLEAN = SqlType(16, struct.Struct("?").pack)
BYTEA = SqlType(17, bytes)
BIGINT = SqlType(20, _INT64)
INTEGER = SqlType(23, _INT32)
TEXT = SqlType(25, lambda text: (text if text.isprintable() else storable(text)).encode())
TIMESTAMPTZ = SqlType(1184, lambda unix_time: _INT64(round((unix_time - _YEAR_2000) * 1e6)))
