"""Reading a default body into fields whose values are still JSON text, which PostgreSQL then parses."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw

from ferryman import exact_json
from ferryman.errors import Reject
from ferryman.store.capture.data_types import DataType

Fields = dict[str, Any]
"""A row by field or by column. A value is `Raw` JSON, or anything that can be encoded as JSON."""

_DOCUMENT = msgspec.json.Decoder(dict[str, Raw] | list[dict[str, Raw]])
_ROWS = msgspec.json.Decoder(list[dict[str, Raw]] | None)
_ESCAPED_IN_NAME = re.compile(r"_x([0-9A-F]{4,6})_")


def parse(body: str | bytes, has_column: Callable[[str], bool]) -> Fields | list[Fields]:
    """Return a row, or the rows of a record set. It raises `Reject`.

    Args:
        body: JSON or XML.
        has_column: Whether the table has a column for a field. In XML, a set's rows are elements called `row`.
    """
    try:
        return _DOCUMENT.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        text = body.decode(errors="replace") if isinstance(body, bytes) else body
        if text.lstrip("\ufeff \t\r\n").startswith("<"):
            return _xml_document(body, has_column)
        document = exact_json.parse(body)  # which says what is wrong, and reads past a byte order mark
        if all(isinstance(row, dict) for row in (document if isinstance(document, list) else [document])):
            return document  # type: ignore[no-any-return]
        raise Reject("the body must be a JSON object, or an array of objects") from None


def rows_in(value: Any) -> list[Fields] | None:
    """Return the rows that a field holds, or None if it holds anything else. A null holds no rows."""
    if isinstance(value, Element):
        return None if value.text.strip() else [it.fields() for it in value.children]
    try:
        return _ROWS.decode(exact_json.encode(value)) or []
    except msgspec.ValidationError:
        return None


def value_of(value: Any) -> Any:
    """Return a field's value as a Python object."""
    if isinstance(value, Element):
        return [value_of(it) for it in value.children] or (None if value.is_null else value.text)
    return exact_json.parse(bytes(value)) if isinstance(value, Raw) else value


def spelling(value: Any) -> str | None:
    """Return a value as a key would spell it, or None for a null."""
    if type(value) is str:
        return value
    text = bytes(value) if type(value) is Raw else exact_json.encode(value_of(value))
    if text[0] == 34:  # a quotation mark
        return str(msgspec.json.decode(text))
    return None if text == b"null" else text.decode()


class Element:
    """A field of an XML body. Only its column's type says how to read it."""

    def __init__(self, element: Any) -> None:
        from ferryman.formats.safe_xml import XSI

        self.name = _ESCAPED_IN_NAME.sub(lambda found: chr(int(found[1], 16)), element.tag.rpartition("}")[2])
        self.text: str = element.text or ""
        self.is_null = (element.get(f"{{{XSI}}}nil") or "").strip() in ("true", "1")
        self.children = [Element(child) for child in element if isinstance(child.tag, str)]
        self._attributes = {name: value for name, value in element.items() if not name.startswith("{")}

    def fields(self) -> Fields:
        """Return its attributes and child elements by name."""
        fields: Fields = self._attributes | {child.name: child for child in self.children}
        if len(fields) < len(self._attributes) + len(self.children):
            raise Reject(f"<{self.name}> has two fields of one name")
        return fields

    def read(self, of: DataType) -> Any:
        """Return the JSON value that a column of this type would have had in a JSON body."""
        if self.is_null:
            return None
        if of.is_json:
            raise Reject(
                f"<{self.name}> is for a JSON column, but the default XML cannot tell a JSON number from a string; "
                "send JSON, use rules, or leave the field out with exclude="
            )
        if of.element and not self.text.strip():
            nested = any(it.children for it in self.children) and not of.element.fields
            return [it.read(of if nested else of.element) for it in self.children]
        if (of.fields or of.name == "hstore") and not self.text.strip():
            types = dict(of.fields)
            return {it.name: it.read(types[it.name]) if it.name in types else value_of(it) for it in self.children}
        if self.children:
            raise Reject(f"<{self.name}> holds elements, but its column takes a single value")
        return self.text


def _xml_document(body: str | bytes, has_column: Callable[[str], bool]) -> Fields | list[Fields]:
    from ferryman.formats import safe_xml

    root = Element(safe_xml.parse(body))
    if root.children and all(it.name == "row" for it in root.children) and not has_column("row"):
        return [it.fields() for it in root.children]
    return root.fields()
