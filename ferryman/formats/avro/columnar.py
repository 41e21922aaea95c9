"""Encoding many rows of one table at once, a column at a time.

A record's encoding is that of its fields, one after the other. The common column types are encoded here for a whole
column in one pass, which is much quicker than a call of fastavro for each row. Every other column goes
through fastavro, and a test holds the two to the same bytes.
"""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import repeat
from operator import attrgetter
from types import GenericAlias
from typing import Any

import msgspec

from ferryman.errors import Reject
from ferryman.formats.avro import moments
from ferryman.formats.avro.schemas import AvroType
from ferryman.formats.avro.writing import AvroWriter, Leniency, scalar_converter

Pieces = list[Iterable[bytes]]
"""One or more runs of bytes for each value. A value's encoding is its piece of each run, in order."""
ColumnEncoder = Callable[[list[Any]], Pieces]

_MISFIT = (ValueError, TypeError, KeyError, AttributeError, ArithmeticError, struct.error)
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
        members = {f"f{number}": member for number, member in enumerate(record.members)}
        # A decimal is left as its text, whose digits are the number that Avro stores.
        fields = [(name, msgspec.Raw if _is_decimal(it.type) else Any) for name, it in members.items()]
        row = msgspec.defstruct("Row", fields, rename={name: it.key for name, it in members.items()}, gc=False)
        self._decode = msgspec.json.Decoder(GenericAlias(list, row), float_hook=Decimal).decode
        self._columns = [(attrgetter(name), _column_encoder(it.type)) for name, it in members.items()]

    @staticmethod
    def suits(record: AvroType) -> bool:
        """Return whether msgspec can read a record's fields, which it cannot if JSON must escape their names."""
        return not any(re.search(r'["\\\0-\x1f]', member.key) for member in record.members)

    def __call__(self, documents: Sequence[str], header: bytes) -> list[bytes]:
        """Return the encoding of each row, which is given as JSON, after the `header`."""
        pieces: Pieces = [repeat(header, len(documents))]
        try:
            rows = self._decode(f"[{','.join(documents)}]")
            for get, encode in self._columns if rows else ():
                pieces += encode(list(map(get, rows)))
            return list(map(b"".join, zip(*pieces, strict=True)))
        except (*_MISFIT, msgspec.DecodeError, RecursionError) as error:
            raise Reject("a row cannot be written as Avro") from error


def _is_decimal(of: AvroType) -> bool:
    return (of.optional or of).logical == "decimal"


def _column_encoder(of: AvroType) -> ColumnEncoder:
    encode = _encoder(of)
    if not _is_decimal(of):
        return encode
    scale = (of.optional or of).declared["scale"]
    number = rb"-?\d+\.\d{%d}" % scale if scale else rb"-?\d+"
    has_scale = re.compile(rb"(?:(?:%b|null),)*+" % number).fullmatch

    def decimals(texts: list[msgspec.Raw]) -> Pieces:
        if not has_scale((joined := b",".join(texts)) + b","):
            raise ValueError
        return encode([None if it == b"null" else int(it) for it in joined.replace(b".", b"").split(b",")])

    return decimals


def _encoder(of: AvroType) -> ColumnEncoder:
    if other := of.optional:
        return _optional(_encoder(other), null_first=of.inner[0].kind == "null")
    if of.logical == "decimal":
        return lambda values: _sized([n.to_bytes((n + (n < 0)).bit_length() // 8 + 1, signed=True) for n in values])
    if of.logical in _EPOCHS:
        return lambda values: _longs(_microseconds(values, _EPOCHS[str(of.logical)]))
    if of.kind in ("int", "long"):
        convert = scalar_converter(of)
        return lambda values: _longs(list(map(convert, values)) if of.logical else values)
    if of.kind == "boolean":
        return lambda values: [map((b"\0", b"\1").__getitem__, values)]
    if of.kind in _FLOATS:
        return lambda values: [map(_FLOATS[of.kind], map(float, values))]
    if of.kind == "bytes":
        convert = scalar_converter(of)
        return lambda values: _sized(list(map(convert, values)))
    if of.kind == "string":
        convert = scalar_converter(of, any_as_text=True)

        def is_plain(values: Sequence[Any]) -> bool:
            return not of.holds and set(map(type, values)) == {str}

        return lambda values: _sized(list(map(str.encode, values if is_plain(values) else map(convert, values))))
    write = AvroWriter(of, Leniency(any_as_text=True))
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
        return [(moment - epoch) // _MICROSECOND for moment in msgspec.convert(values, list[datetime])]
    except msgspec.ValidationError:  # a year that Python does not have
        ticks = [moments.ticks_of(value, 10**6) for value in values]
        struct.pack(f"{len(ticks)}q", *ticks)  # raises for the last years of PostgreSQL, which a long cannot hold
        return ticks


def _longs(values: list[int]) -> Pieces:
    """The numbers of a column mostly have as many groups of 14 bits, and then each group is looked up in one pass."""
    least, most = min(values, default=0), max(values, default=0)
    last = 14 * (most.bit_length() // 14)
    if least < 0 or 14 * (least.bit_length() // 14) != last:
        return [map(_long, values)]
    doubled = [value + value for value in values]
    groups = [[_MORE[value >> shift & 0x3FFF] for value in doubled] for shift in range(0, last, 14)]
    return [*groups, [_LAST[value >> last] for value in doubled]]


def _long(value: int) -> bytes:
    rest = (value << 1) ^ (value >> 63)
    encoded = b""
    while rest > 0x3FFF:
        encoded += _MORE[rest & 0x3FFF]
        rest >>= 14
    return encoded + _LAST[rest]
