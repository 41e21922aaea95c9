"""A record on its way from the form in which it was stored to the one that handlers are given."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from ferryman import exact_json
from ferryman.formats.scalars import text_of


class Decoded(msgspec.Struct, gc=False):
    """A record's key and body, after the decoding steps so far.

    Attributes:
        key: Text, or bytes if it is not UTF-8. A step that understands the key spells it with `key_text`.
        body: The stored bytes at first, and JSON after any step. None is a tombstone.
        key_fields: The key's values by name, where the sender named them.
    """

    key: str | bytes | None
    body: bytes | None
    key_fields: Mapping[str, Any] | None = None


FieldTypes = Callable[[], Mapping[str, str]]
"""Returns the SQL type of the column that each field will be stored in, such as `numeric(10,2)`."""

Step = Callable[[Decoded, FieldTypes | None], Decoded]
"""One stage of decoding. It raises `Reject` to fail the message, and `Outage` to have its lane wait."""


def key_text(fields: Mapping[str, Any]) -> str:
    """Return a key as Ferryman spells it: the value itself, or a JSON array of several."""
    values = list(fields.values())
    return text_of(values[0]) if len(values) == 1 else exact_json.encode(values).decode()
