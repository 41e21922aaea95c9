"""Stores steps' results as MessagePack, so that bytes, NUL and exact numbers come back as they went in."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from msgspec import msgpack

from ferryman.errors import Reject
from ferryman.flows.text import Text, with_bytes
from ferryman.messages import to_bytes
from ferryman.store.jobs import runs

MAX_RESULT = 256 * 2**20
MAX_DEPTH = 100

# A type's place here is its tag in stored results, so add only at the end.
_AS_TEXT: list[tuple[type, Callable[[Any], str], Callable[[str], Any]]] = [
    (str, str, str),
    (int, str, int),
    (Decimal, str, Decimal),
    (datetime, datetime.isoformat, datetime.fromisoformat),
    (date, date.isoformat, date.fromisoformat),
    (time, time.isoformat, time.fromisoformat),
    (timedelta, lambda span: str(span // timedelta.resolution), lambda text: int(text) * timedelta.resolution),
    (UUID, str, UUID),
]
_TEXT_TAG = 100


def _extension(tag: int, raw: memoryview) -> Any:
    if tag != _TEXT_TAG:
        return _AS_TEXT[tag][2](bytes(raw).decode("utf-8", "surrogatepass"))
    charset, _, content = bytes(raw).partition(b"\0")
    text = Text(content)
    text.charset = charset.decode() or None
    return text


_DECODER = msgpack.Decoder(ext_hook=_extension)


def pack(value: Any) -> bytes:
    """Return a result as it is stored. Raises `Reject` if it is too large, or of a type that cannot be kept."""
    packed = msgpack.encode(_plain(value, 0))
    if len(packed) > MAX_RESULT:
        raise Reject(f"a result of {len(packed)} bytes is over the limit of {MAX_RESULT}")
    return packed


def unpack(packed: bytes) -> Any:
    """Return the result that `pack` was given."""
    return _DECODER.decode(packed)


def _plain(value: Any, depth: int) -> Any:
    """Convert a value to MessagePack's own types, with an extension for each of the others."""
    if value is None or type(value) in (bool, float, bytes) or (type(value) is int and abs(value) < 2**63):
        return value
    if type(value) is str and value.isascii():
        return value
    if depth > MAX_DEPTH:
        raise Reject(f"a result may be nested {MAX_DEPTH} deep at most")
    if isinstance(value, Mapping):
        return {_plain(str(name), 0): _plain(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, Text):
        return msgpack.Ext(_TEXT_TAG, (value.charset or "").encode() + b"\0" + value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain({it.name: getattr(value, it.name) for it in dataclasses.fields(value)}, depth)
    for tag, (kind, write, _) in enumerate(_AS_TEXT):
        if isinstance(value, kind):
            return msgpack.Ext(tag, to_bytes(write(value)))
    raise Reject(f"a {type(value).__name__} cannot be kept as a result; return plain values, lists and dictionaries")


class Results(Mapping[str, Any]):
    """A run's results by name. Each is read when first asked for, so a step does not pay for an earlier download."""

    def __init__(self, run: int) -> None:
        self._run = run
        self._packed: dict[str, bytes | None] = {}

    def __getitem__(self, name: str) -> Any:
        """Return a copy of a result, so that a step cannot change what later steps see."""
        return with_bytes(self.exactly(name))

    def exactly(self, name: str) -> Any:
        """Return a result as the library's steps take it, with each `Text` still marked as one."""
        if (packed := self._read(name)) is None:
            raise KeyError(name)
        return unpack(packed)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._read(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(runs.result_names(self._run))

    def __len__(self) -> int:
        return len(runs.result_names(self._run))

    def remember(self, name: str, packed: bytes) -> None:
        """Cache a result that has just been committed."""
        self._packed[name] = packed

    def _read(self, name: str) -> bytes | None:
        if name not in self._packed:
            self._packed[name] = runs.result(self._run, name)
        return self._packed[name]
