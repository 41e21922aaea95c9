"""Writing a table's rows as Debezium's keys and change events."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Raw, UnsetType
from msgspec.json import encode

from ferryman.config.envelopes import Debezium
from ferryman.errors import Reject
from ferryman.formats.debezium import times
from ferryman.formats.debezium.columns import Definition, guessed
from ferryman.formats.debezium.encodings import as_nullable, field_schema

VERSION = "3.7.1.Final"
"""The release of Debezium whose events these are."""
_JSON_NULLS = "$null"
_NULL = Raw(b"null")
_MISFIT = (ValueError, TypeError, LookupError, ArithmeticError)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIELDS = msgspec.json.Decoder(dict[str, Raw]).decode
_ESCAPED = re.compile(r"\\u[0-9a-f]{4}|\\.|[\U00010000-\U0010ffff]")


def _plain(kind: str, optional: bool, *names: str) -> list[dict[str, Any]]:
    return [{"type": kind, "optional": optional, "field": name} for name in names]


def _struct(name: str, fields: Sequence[object], optional: bool, **more: object) -> dict[str, Any]:
    return field_schema({"type": "struct", "fields": fields, "name": name}, optional, **more)


_SNAPSHOTS = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"
_SNAPSHOT = {"type": "string", "name": "io.debezium.data.Enum", "version": 1, "parameters": {"allowed": _SNAPSHOTS}}
_SOURCE_FIELDS = [
    *_plain("string", False, "version", "connector", "name"),
    *_plain("int64", False, "ts_ms"),
    field_schema(_SNAPSHOT, True, default="false", field="snapshot"),
    *_plain("string", False, "db"),
    *_plain("string", True, "sequence"),
    *_plain("int64", True, "ts_us", "ts_ns"),
    *_plain("string", False, "schema", "table"),
    *_plain("int64", True, "txId", "lsn", "xmin"),
    *_plain("string", True, "origin"),
    *_plain("int64", True, "origin_lsn"),
]
_TRANSACTION_FIELDS = [*_plain("string", False, "id"), *_plain("int64", False, "total_order", "data_collection_order")]
_METADATA = [
    _struct("io.debezium.connector.postgresql.Source", _SOURCE_FIELDS, False, version=1, field="source"),
    _struct("event.block", _TRANSACTION_FIELDS, True, version=1, field="transaction"),
    *_plain("string", False, "op"),
    *_plain("int64", True, "ts_ms", "ts_us", "ts_ns"),
]


class Origin(NamedTuple):
    """Where a table's events say that they come from."""

    prefix: str
    database: str
    schema: str
    table: str


class _Rows(msgspec.Struct):
    after: Any = None
    payload: "_Rows | None" = None


def state_of(body: bytes | memoryview | None) -> bytes | memoryview | None:
    """Return the row that an event leaves, in one spelling whoever wrote it, or None if it leaves none."""
    try:
        event = msgspec.json.decode(body or b"{}", type=_Rows)
    except (ValueError, RecursionError):
        return body
    row = (event.payload or event).after
    return None if row is None else encode(row, order="sorted")


def _as_jackson(text: bytes) -> bytes:
    """Respell JSON as Kafka Connect writes it. The bytes of a key decide its partition, and what compaction keeps."""
    if text.isascii() and b"\\u" not in text:
        return text

    def respell(found: re.Match[str]) -> str:
        if found[0][0] == "\\":
            return found[0][:2] + found[0][2:].upper()
        units = found[0].encode("utf-16-be").hex().upper()
        return f"\\u{units[:4]}\\u{units[4:]}"

    return _ESCAPED.sub(respell, text.decode()).encode()


class EventLayout:
    """Encodes the rows that have exactly these columns. It raises one of `_MISFIT` for any other."""

    def __init__(self, columns: Sequence[Definition], origin: Origin, options: Debezium) -> None:
        fields: list[Any] = []
        schemas = {}
        self._encoders, self._left_out = [], []
        self._attributes = {column.name: f"f{n}" for n, column in enumerate(columns)}
        for column, attribute in zip(columns, self._attributes.values(), strict=True):
            if (encoding := column.encoding(options)) is None or not column.sent:
                fields.append((attribute, Raw))
                self._left_out.append(attribute)
                continue
            fields.append((attribute, (encoding if column.required else as_nullable(encoding)).given_as))
            schemas[column] = column.schema(encoding)
            if encoding.encode:
                self._encoders.append((attribute, encoding.encode))
        names = {attribute: name for name, attribute in self._attributes.items()} | {"nulls": _JSON_NULLS}
        fields.append(("nulls", list[str | None] | UnsetType, UNSET))
        row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
        self._decode = msgspec.json.Decoder(row).decode
        key = sorted((column for column in schemas if column.key is not None), key=lambda column: column.key or 0)
        self._key = [(column.name, self._attributes[column.name]) for column in key]

        name = f"{origin.prefix}.{origin.schema}.{origin.table}"
        rows = [_struct(f"{name}.Value", list(schemas.values()), True, field=side) for side in ("before", "after")]
        key_schemas = options.schemas if options.key_schemas is None else options.key_schemas
        self.head, self.tail = _wrapping(
            _struct(f"{name}.Envelope", rows + _METADATA, False, version=2), options.schemas
        )
        self._key_wrapping = _wrapping(_struct(f"{name}.Key", [schemas[it] for it in key], False), key_schemas)

    def read(self, text: Raw) -> Any:
        """Return an object that is written as the encoded row, or None for a row that does not exist."""
        if text == _NULL:
            return None
        row: Any = self._decode(text)
        for attribute, encode_value in self._encoders:
            if (value := getattr(row, attribute)) is not None:
                setattr(row, attribute, encode_value(value))
        if row.nulls:
            for name in filter(None, row.nulls):
                setattr(row, self._attributes[name], "null")
            row.nulls = UNSET
        for attribute in self._left_out:
            setattr(row, attribute, UNSET)
        return row

    def key(self, row: Any) -> bytes:
        """Return the key of a row that `read` gave."""
        payload = _as_jackson(encode({name: getattr(row, attribute) for name, attribute in self._key}))
        return payload.join(self._key_wrapping)


def _wrapping(schema: object, embedded: bool) -> tuple[bytes, bytes]:
    return (b'{"schema":%b,"payload":' % _as_jackson(encode(schema)), b"}") if embedded else (b"", b"")


@dataclass(frozen=True)
class Stamps:
    """The parts of an event that follow its rows. Many events share them, so each is made once.

    Attributes:
        origin: The table.
        now: When the events are made.
    """

    origin: Origin
    now: datetime

    def text(self, op: str, written_at: datetime, transaction: int | None) -> bytes:
        """Return the end of an event's payload, from the comma after its rows."""
        written, now = ((it - _EPOCH) // times.MICROSECOND for it in (written_at, self.now))
        source = {
            "version": VERSION,
            "connector": "postgresql",
            "name": self.origin.prefix,
            "ts_ms": written // 1000,
            "snapshot": "true" if op == "r" else "false",
            "db": self.origin.database,
            "sequence": None,
            "ts_us": written,
            "ts_ns": written * 1000,
            "schema": self.origin.schema,
            "table": self.origin.table,
            "txId": transaction and transaction % 2**32,
            "lsn": None,
            "xmin": None,
            "origin": None,
            "origin_lsn": None,
        }
        rest = {"source": source, "transaction": None, "op": op}
        return b"," + encode(rest | {"ts_ms": now // 1000, "ts_us": now, "ts_ns": now * 1000})[1:]


class EventWriter:
    """Writes the events of one table.

    Args:
        columns: Its columns now.
        earlier: The definitions that its columns have had, the latest first.
        origin: Its names.
        options: The connector's settings.
    """

    def __init__(
        self, columns: Sequence[Definition], earlier: Sequence[Definition], origin: Origin, options: Debezium
    ) -> None:
        self.origin, self.options = origin, options
        self._columns, self._known = columns, [*columns, *earlier]
        self._layout_of = lru_cache(1024)(lambda columns: EventLayout(columns, origin, options))
        self._layout = self._layout_of(tuple(columns))

    def write(self, before: Raw, after: Raw, stamps: bytes) -> tuple[bytes, bytes, bytes]:
        """Return an event's key, the start of its body, which holds the schema, and the rest of its body.

        Args:
            before: PostgreSQL's JSON of the row as it was, which is `null` for an insert.
            after: The same for the row as it became, which is `null` for a delete.
            stamps: The event's other fields, from `Stamps.text`.

        Raises:
            Reject: A value cannot be encoded.
        """
        layout = self._layout
        try:
            old, new = layout.read(before), layout.read(after)
        except _MISFIT:
            layout = self._layout_of(tuple(self._columns_of([it for it in (before, after) if it != _NULL])))
            old, new = layout.read(before), layout.read(after)
        rest = b'{"before":%b,"after":%b%b%b' % (encode(old), encode(new), stamps, layout.tail)
        return layout.key(old if new is None else new), layout.head, rest

    def bare_row(self, key: str) -> Raw:
        """Return a row of which only the key is known, as Debezium gives it under the default replica identity."""
        row = {}
        for column in self._columns:
            encoding = column.encoding(self.options)
            row[column.name] = Raw(encoding.zero) if encoding and column.required else _NULL
        return Raw(encode(row | _FIELDS(key)))

    def _columns_of(self, texts: Sequence[Raw]) -> Iterator[Definition]:
        """Yield the definitions under which rows were captured, when the table has been altered since."""
        rows = [_FIELDS(text) for text in texts]
        names = [name for name in rows[-1] if name != _JSON_NULLS]
        if not any(it.key is not None and it.name in names for it in self._known):
            raise Reject(f"the row has none of the key's columns, but only {', '.join(names)}")
        for name in names:
            values = [row[name] for row in rows]
            known = [it for it in self._known if it.name == name] or [guessed(name, max(values, key=_NULL.__ne__))]
            relaxed = [msgspec.structs.replace(it, required=False) for it in known]
            fitting = (it for it in (*known, *relaxed) if all(self._fits(it, value) for value in values))
            if (found := next(fitting, None)) is None:
                shown = bytes(values[-1]).decode()[:60]
                raise Reject(f'Debezium\'s encoding of {known[0].type} cannot hold {shown}, in the column "{name}"')
            yield found

    def _fits(self, column: Definition, value: Raw) -> bool:
        try:
            self._layout_of((column,)).read(Raw(encode({column.name: value})))
        except _MISFIT:
            return False
        return True
