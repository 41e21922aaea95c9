"""A table's columns, as far as Debezium's schema of them depends on them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from ferryman.config.envelopes import Debezium
from ferryman.formats.column_types import ColumnType, column_types
from ferryman.formats.debezium.encodings import Encoding, encoding_of, field_schema
from ferryman.store.capture import known_columns
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.link import db

_CONSTANT = re.compile(r"""(?:'(?:[^']|'')*'|[\d.]+|true|false)(?:::[\w ."]+(?:\([\d,]+\))?)?""")
_CALL = re.compile(r"\(?[\w.]+\(.*\).*|CURRENT_(?:DATE|TIMESTAMP).*|LOCALTIME.*", re.DOTALL)


class Definition(msgspec.Struct, frozen=True, omit_defaults=True):
    """One column. It is stored, so that rows which were captured before an ALTER TABLE can still be encoded.

    Attributes:
        name: Its name.
        type: Its type, with any length or precision. A domain is given as the type beneath it.
        required: Whether it is NOT NULL.
        labels: The values of its enum.
        default: PostgreSQL's JSON of a constant default. It is empty for a default that a function computes.
        key: Its place in the key, if it is part of that.
        sent: Whether it is in the event's rows.
    """

    name: str
    type: str
    required: bool = False
    labels: tuple[str, ...] | None = None
    default: str | None = None
    key: int | None = None
    sent: bool = True

    def encoding(self, options: Debezium) -> Encoding | None:
        """Return how its values are encoded, or None if its type has no encoding."""
        return encoding_of(self.type, options, self.labels)

    def schema(self, encoding: Encoding) -> dict[str, Any]:
        """Return its field in Kafka Connect's schema. Debezium shows a computed default as the type's zero."""
        default = {}
        if self.default is not None and encoding.has_defaults:
            value = msgspec.json.decode(self.default or encoding.zero, type=encoding.given_as)
            default = {"default": encoding.encode(value) if encoding.encode else value}
        return field_schema(encoding.schema, not self.required, **default, field=self.name)


def definitions(tree: Tree) -> Iterator[Definition]:
    """Yield the columns that a producer captures, as the catalog has them now.

    Debezium does not see generated columns, so one is sent only if it is in the key or is named in `columns=`.
    """
    types, identities = column_types(tree.table, db), known_columns.identity_columns(tree.table)
    for column in tree.columns or tree.table.columns:
        typed, element = types[column.name], column.base.element or column.base
        key = tree.by.index(column) if column in tree.by else None
        yield Definition(
            column.name,
            typed.sql,
            typed.required,
            known_columns.enum_labels(element.sql) if element.is_enum else None,
            None if column.name in identities else _default(typed),
            key,
            sent=not column.generated or key is not None or tree.columns is not None,
        )


def _default(typed: ColumnType) -> str | None:
    column = typed.column
    if typed.default is None or column.generated:
        return None
    if _CONSTANT.fullmatch(typed.default):
        return known_columns.constant(typed.default, column.base.sql)
    return "" if _CALL.fullmatch(typed.default) else None


def guessed(name: str, value: Raw) -> Definition:
    """Return a definition for a column that came and went unseen, going by the JSON of one of its values."""
    text = bytes(value)
    kinds = {b'"': "text", b"n": "text", b"t": "boolean", b"f": "boolean", b"[": "json", b"{": "json"}
    return Definition(name, kinds.get(text[:1]) or ("bigint" if re.fullmatch(rb"-?\d{1,18}", text) else "numeric"))
