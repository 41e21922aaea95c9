"""Encoding many rows of one table at once, a column at a time.

A record's encoding is that of its fields, one after the other. The common column types are encoded here for a whole
column in one pass, which is much quicker than a call of fastavro for each row. Every other column goes
through fastavro, and a test holds the two to the same bytes.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import itemgetter
from typing import Any

from ferryman.errors import Reject
from ferryman.formats.avro import moments
from ferryman.formats.avro.schemas import AvroType
from ferryman.formats.avro.writing import Leniency, Writer, scalar_converter

Pieces = list[Iterable[bytes]]
"""One or more runs of bytes for each value. A value's encoding is its piece of each run, in order."""
ColumnEncoder = Callable[[list[Any]], Pieces]

_MICROSECOND = timedelta(microseconds=1)
_EPOCHS = {"timestamp-micros": datetime(1970, 1, 1, tzinfo=UTC), "local-timestamp-micros": datetime(1970, 1, 1)}
_FLOATS = {"float": struct.Struct("<f").pack, "double": struct.Struct("<d").pack}
# A variable-length integer has 7 bits in a byte. These tables hold the encodings of 14 bits: as its end, or not.
_LAST = [bytes([n]) if n < 128 else bytes([n & 127 | 128, n >> 7]) for n in range(2**14)]
_MORE = [bytes([n & 127 | 128, n >> 7 | 128]) for n in range(2**14)]
_LENGTHS = _LAST[::2]


class RowsWriter:
    """Encodes the default bodies of a table by the schema that was made from its columns.

    The values come from PostgreSQL, so their types are not checked. One that Avro cannot hold raises `Reject`, which
    does not say which row has it.
    """

    def __init__(self, record: AvroType) -> None:
        self._columns = [(itemgetter(member.key), _encoder(member.type)) for member in record.members]

    def __call__(self, rows: Sequence[dict[str, Any]], header: bytes) -> list[bytes]:
        """Return each row's encoding, after the `header`."""
        pieces: Pieces = [repeat(header, len(rows))]
        try:
            for get, encode in self._columns:
                pieces += encode(list(map(get, rows)))
            return list(map(b"".join, zip(*pieces, strict=True)))
        except (ValueError, TypeError, KeyError, ArithmeticError, struct.error) as error:
            raise Reject("a row cannot be written as Avro") from error


def _encoder(of: AvroType) -> ColumnEncoder:
    if other := of.optional:
        return _optional(_encoder(other), null_first=of.inner[0].kind == "null")
    if of.logical in _EPOCHS:
        return lambda values: [map(_long, _microseconds(values, _EPOCHS[str(of.logical)]))]
    if of.kind in ("int", "long"):
        convert = scalar_converter(of)
        return lambda values: [map(_long, map(convert, values) if of.logical else values)]
    if of.kind == "boolean":
        return lambda values: [map((b"\0", b"\1").__getitem__, values)]
    if of.kind in _FLOATS:
        return lambda values: [map(_FLOATS[of.kind], map(float, values))]
    if of.kind == "bytes":
        convert = scalar_converter(of)
        return lambda values: _sized(list(map(convert, values)))
    if of.kind == "string":
        convert = scalar_converter(of, any_as_text=True)
        is_plain = lambda values: not of.holds and set(map(type, values)) == {str}  # noqa: E731
        return lambda values: _sized(list(map(str.encode, values if is_plain(values) else map(convert, values))))
    write = Writer(of, Leniency(any_as_text=True))
    return lambda values: [map(write, values)]


def _optional(encode: ColumnEncoder, null_first: bool) -> ColumnEncoder:
    null, other = (b"\0", b"\2") if null_first else (b"\2", b"\0")

    def optional(values: list[Any]) -> Pieces:
        present = [value for value in values if value is not None]
        pieces = [repeat(other, len(present)), *encode(present)]
        if len(present) == len(values):
            return pieces
        encoded = map(b"".join, zip(*pieces, strict=True))
        return [[null if value is None else next(encoded) for value in values]]

    return optional


def _sized(values: list[bytes]) -> Pieces:
    lengths = list(map(len, values))
    return [map(_LENGTHS.__getitem__ if max(lengths, default=0) < len(_LENGTHS) else _long, lengths), values]


def _microseconds(values: list[str], epoch: datetime) -> list[int]:
    try:
        return [(moment - epoch) // _MICROSECOND for moment in map(datetime.fromisoformat, values)]
    except ValueError:  # a year that Python does not have
        ticks = [moments.ticks_of(value, 10**6) for value in values]
        struct.pack(f"{len(ticks)}q", *ticks)  # raises for the last years of PostgreSQL, which a long cannot hold
        return ticks


def _long(value: int) -> bytes:
    rest = (value << 1) ^ (value >> 63)
    encoded = b""
    while rest > 0x3FFF:
        encoded += _MORE[rest & 0x3FFF]
        rest >>= 14
    return encoded + _LAST[rest]
