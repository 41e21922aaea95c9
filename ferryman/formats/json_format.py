"""JSON bodies, and the JSON Schema of a plan."""

from collections.abc import Callable
from typing import Any

import msgspec

from ferryman import exact_json
from ferryman.formats.plan import Field, Plan, Value

CONTENT_TYPE = "application/json"

_TYPES: dict[str, dict[str, Any]] = {
    "integer": {"type": "integer"},
    "decimal": {"type": "number"},
    "float": {"type": ["number", "string"], "pattern": "^(NaN|-?Infinity)$"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "instant": {"type": "string", "format": "date-time"},
    "timestamp": {"type": "string", "pattern": r"^\d{4,}-\d\d-\d\dT\d\d:\d\d"},
    "json": {},
    "any": {},
}


def dump(data: Any, name: str) -> bytes:
    return exact_json.encode(data)


def writer(plan: Plan) -> Callable[[Any], bytes]:
    return exact_json.encode


def reader(plan: Plan) -> Callable[[str | bytes], Any]:
    return exact_json.parse


def schema(plan: Plan, stem: str) -> dict[str, str]:
    one = _object(plan.root.fields)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": plan.element.local}
    whole = head | ({"type": "array", "items": one} if plan.root.many else one)
    return {f"{stem}.json": msgspec.json.format(exact_json.encode(whole)).decode() + "\n"}


def _object(fields: tuple[Field, ...]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {each.name: _field(each) for each in fields},
        "required": [each.name for each in fields if each.required and each.sends],
        "additionalProperties": False,
    }


def _field(field: Field) -> dict[str, Any]:
    found = _scalar(field.scalar) if field.scalar else _object(field.fields)
    if field.many:
        found = {"type": "array", "items": found}
    if field.nullable and "enum" in found:
        return {"enum": [*found["enum"], None]}
    if field.nullable and (types := found.get("type")):
        return found | {"type": [*([types] if isinstance(types, str) else types), "null"]}
    return found


def _scalar(value: Value) -> dict[str, Any]:
    if value.choices:
        return {"enum": list(value.choices)}
    return _TYPES.get(value.kind, {"type": "string"}) | ({"maxLength": value.length} if value.length else {})
