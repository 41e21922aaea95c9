"""JSON bodies, and the JSON Schema of a plan."""

from collections.abc import Callable
from typing import Any

import msgspec

from ferryman import exact_json
from ferryman.findings import Finding
from ferryman.formats import json_layout, paths
from ferryman.formats.plan import OWN_TEXT, Convert, Field, Plan, Value, descendants, each_item
from ferryman.formats.yaml_file import Mistakes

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
    """Return the default body of some data. JSON has no use for the name."""
    return exact_json.encode(data)


def writer(plan: Plan) -> Callable[[Any], bytes]:
    """Return the function from a document to its body."""
    if plan.each is None and json_layout.is_plain(plan.root.fields):
        return exact_json.encode
    whole, enclose, is_array = whole_body(plan)
    one = json_layout.writer(whole.root.fields)
    if whole.root.many:
        return lambda document: exact_json.encode(each_item(one, enclose(document)))
    return lambda document: exact_json.encode([one(enclose(document))] if is_array else one(enclose(document)))


def reader(plan: Plan) -> Callable[[str | bytes], Any]:
    """Return the function from a body to its document."""
    if plan.each is None and json_layout.is_plain(plan.root.fields):
        return exact_json.parse
    whole_body(plan)
    read = json_layout.reader(plan)
    return lambda body: read(exact_json.parse(body))


def whole_body(plan: Plan) -> tuple[Plan, Convert, bool]:
    """Return the plan of the whole body, the function that gives its document, and whether the body is an array."""
    for each in descendants(plan.root.fields):
        if each.pick and each.pick.conditions and (each.is_list or each.fields[0].name == OWN_TEXT):
            cause = f'in JSON, "{each.name}" is a plain value, with nothing in it to pick by'
            raise Mistakes([Finding(each.location, cause, "give it fields:, or pick first or last")])
    if plan.each is None:
        return plan, lambda document: document, plan.root.many
    return *paths.enclosed(plan, plan.each.steps, repeats=False), not plan.each.steps


def schema(plan: Plan, stem: str) -> dict[str, str]:
    """Return the JSON Schema of the rules' bodies, under its file's name."""
    whole, _, is_array = whole_body(plan)
    one = _object(whole.root.fields)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": plan.element.local}
    found = head | ({"type": "array", "items": one} if is_array else one)
    return {f"{stem}.json": msgspec.json.format(exact_json.encode(found)).decode() + "\n"}


def _object(fields: tuple[Field, ...]) -> dict[str, Any]:
    properties = {each.label: _field(each) for each in fields}
    for label in {each.label for each in fields if each.pick}:
        shapes = [_content(each) for each in fields if each.label == label]
        properties[label] = {"type": ["array", "null"], "items": {"anyOf": shapes} if shapes[1:] else shapes[0]}
    return {
        "type": "object",
        "properties": properties,
        "required": list(dict.fromkeys(each.label for each in fields if each.required and each.sends)),
        "additionalProperties": False,
    }


def _content(field: Field) -> dict[str, Any]:
    """Return the schema of a field's value, or of one row if it is a part."""
    if field.is_list:
        return _field(field.fields[0])
    return _scalar(field.scalar) if field.scalar else _object(field.fields)


def _field(field: Field) -> dict[str, Any]:
    found = _content(field)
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
