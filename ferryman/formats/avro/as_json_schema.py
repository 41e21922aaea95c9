"""The JSON Schema of the documents that an Avro schema describes. It gives a default JSON body its schema."""

from typing import Any

from ferryman.formats.avro import moments
from ferryman.formats.avro.schemas import AvroType

DRAFT = "http://json-schema.org/draft-07/schema#"
"""The draft that every registry and AsyncAPI understand."""

_NUMBER = {"type": ["number", "string"], "pattern": "^(NaN|-?Infinity)$"}
_FORMATS = {"date": "date", "timestamp": "date-time"}
_PRIMITIVES: dict[str, dict[str, Any]] = {
    "null": {"type": "null"},
    "boolean": {"type": "boolean"},
    "int": {"type": "integer"},
    "long": {"type": "integer"},
    "float": _NUMBER,
    "double": _NUMBER,
    "bytes": {"type": "string", "pattern": r"^\\x"},
}


def json_schema_of(of: AvroType) -> dict[str, Any]:
    """Return the JSON Schema for a type that was made from columns, and so is not recursive.

    Objects are closed, because only then does a registry count a new optional property as compatible.
    """
    if of.kind == "record":
        return {
            "type": "object",
            "title": of.name,
            "properties": {member.key: json_schema_of(member.type) for member in of.members},
            "required": [member.key for member in of.members if not member.has_default],
            "additionalProperties": False,
        }
    if of.kind == "array":
        return {"type": "array", "items": json_schema_of(of.inner[0])}
    if of.kind == "map":
        return {"type": "object", "additionalProperties": json_schema_of(of.inner[0])}
    if of.kind == "union":
        other = json_schema_of(of.optional) if of.optional else {}
        types = other.get("type")
        return other | {"type": [*([types] if isinstance(types, str) else types), "null"]} if types else {}
    if of.holds or of.logical == "decimal":
        return {} if of.holds == "json" else dict(_NUMBER)
    if counted := moments.temporal(of.kind, of.logical):
        return {"type": "string"} | ({"format": _FORMATS[counted[0]]} if counted[0] in _FORMATS else {})
    return _PRIMITIVES.get(of.kind, {"type": "string"}) | ({"format": "uuid"} if of.logical == "uuid" else {})
