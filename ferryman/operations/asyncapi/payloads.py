"""The schemas of bodies and keys, as AsyncAPI holds them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ferryman import exact_json
from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.formats.avro import from_columns, schemas
from ferryman.formats.avro.as_json_schema import json_schema_of
from ferryman.formats.avro.contract import AvroContract
from ferryman.formats.schema_bundle import bundled
from ferryman.masking import is_secret
from ferryman.pipeline.outgoing.change_events import columns_of
from ferryman.pipeline.outgoing.wire_schemas import body_schema, json_body_schema, key_schema
from ferryman.rules import Rules
from ferryman.rules.endpoints import converter_of, format_of, rules_of
from ferryman.rules.registry_formats import registry_format
from ferryman.store.capture.documents import Tree

Json = dict[str, Any]

_AVRO = "application/vnd.apache.avro+json;version=1.9.0"
_DRAFT_7 = "application/schema+json;version=draft-07"
_SINCE_2019 = {"prefixItems", "unevaluatedItems", "unevaluatedProperties", "dependentRequired", "dependentSchemas"}
_VALUES = ("const", "enum", "default", "examples", "pattern")
_CONNECT_TYPES = {"float": "number", "double": "number", "bytes": "string", "struct": "object", "map": "object"}


def sent_payload(producer: Producer, tree: Tree | None, at: str) -> Json | None:
    """Return the Multi Format Schema Object of a producer's bodies, or None if nothing describes them.

    `at` is the JSON pointer that it will have in the document.
    """
    rules = next(iter(rules_of(producer)), None)
    if producer.envelope and tree:
        return _json(_change_event(producer, tree))
    if registry_format(producer) == "avro":
        return _avro(body_schema(producer, tree).text.text)
    if rules or producer.contract:
        return _declared(producer, rules, at)
    schema = json_body_schema(producer, tree) if format_of(producer).lower() in ("json", "json_schema") else None
    return schema and _json(schema)


def received_payload(consumer: Consumer, handler: object, at: str) -> Json | None:
    """Return the same for the bodies that one of a consumer's handlers takes."""
    if consumer.envelope:
        return None  # its rules and its contract describe the row, and not the event around it
    return _declared(consumer, handler if isinstance(handler, Rules) else None, at)


def sent_key(producer: Producer, tree: Tree | None) -> Json:
    """Return the schema of a producer's keys, for the Kafka binding, which takes only JSON Schema."""
    if registry_format(producer) and (framed := key_schema(producer, tree)):
        schema = json_schema_of(schemas.parse(framed.text.text))
        return schema | {"description": "In Avro, behind its schema id.", "x-avro": exact_json.parse(framed.text.text)}
    if tree is None or producer.serializer:
        return {"type": "string"}
    names = ", ".join(column.name for column in tree.by)
    form = "Debezium's key, in JSON," if producer.envelope else "A JSON array" if tree.by[1:] else "The text"
    return {"type": "string", "description": f"{form} of: {names}."}


def _declared(endpoint: Endpoint, rules: Rules | None, at: str) -> Json | None:
    """Return the schema in a contract, or else the one that is made from rules."""
    if contract := endpoint.contract or (rules and rules.contract):
        path = Path(contract)
        if path.suffix.lower() == ".xsd":
            return _xsd(path.read_bytes())
        is_avro = path.suffix.lower() == ".avsc"
        return _avro(AvroContract(path).text) if is_avro else _json(bundled(path, f"{at}/schema"))
    if rules is None or rules.xslt or endpoint.xslt:
        return None
    converter = converter_of(endpoint, rules)
    plan = converter.compiled().plan
    if (rules.format or registry_format(endpoint) or "").lower() == "avro":
        return _avro(exact_json.encode(from_columns.of_plan(plan)).decode())
    name, text = next(iter(converter.syntax.schema(plan, "body").items()))
    if name.endswith(".xsd"):
        return _xsd(text.encode())
    return _json(exact_json.parse(text)) if name.endswith(".json") else None


def _avro(text: str) -> Json:
    return {"schemaFormat": _AVRO, "schema": _without_secrets(_short_names(exact_json.parse(text)))}


def _short_names(schema: Any) -> Any:
    """Move the namespace out of each full name, since AsyncAPI's schema for Avro allows no dots in a name."""
    if not isinstance(schema, dict):
        return [_short_names(each) for each in schema] if isinstance(schema, list) else schema
    found = {
        key: _short_names(it) if key in ("type", "items", "values", "fields") else it for key, it in schema.items()
    }
    if "." in found.get("name", ""):
        found["namespace"], _, found["name"] = found["name"].rpartition(".")
    if "aliases" in found:
        found["aliases"] = [alias.rpartition(".")[2] for alias in found["aliases"]]
    return found


def _xsd(file: bytes) -> Json:
    """AsyncAPI holds a schema that is not JSON as text."""
    from ferryman.formats.safe_xml import etree, parse

    root = parse(file)
    for declared in root.iter("{*}element", "{*}attribute"):
        if is_secret(declared.get("name", "")):
            etree.strip_attributes(declared, "fixed", "default")
            etree.strip_elements(declared, "{*}enumeration")
    return {"schemaFormat": "application/xml", "schema": etree.tostring(root, encoding="unicode")}


def _json(schema: Any) -> Json:
    """Tools must understand draft 7, so a schema is given as that unless it would then mean something else."""
    draft = schema.get("$schema", "") if isinstance(schema, dict) else ""
    if "draft-04" in draft or _SINCE_2019 & _keywords(schema):
        version = next((it for it in ("draft-04", "2019-09") if it in draft), "2020-12")
        return {"schemaFormat": f"application/schema+json;version={version}", "schema": _without_secrets(schema)}
    plain = {keyword: it for keyword, it in schema.items() if keyword != "$schema"} if draft else schema
    return {"schemaFormat": _DRAFT_7, "schema": _without_secrets(plain)}


def _keywords(schema: Any) -> set[str]:
    inner = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return {*(schema if isinstance(schema, dict) else ()), *(word for each in inner for word in _keywords(each))}


def _without_secrets(schema: Any, hidden: bool = False) -> Any:
    """Leave out the defaults and constants of fields that are named like secrets, in Avro or in JSON Schema."""
    if not isinstance(schema, dict):
        return [_without_secrets(each, hidden) for each in schema] if isinstance(schema, list) else schema
    hidden |= isinstance(name := schema.get("name"), str) and "fields" not in schema and is_secret(name)
    found = {}
    for keyword, value in schema.items():
        if keyword == "properties" and isinstance(value, dict):
            found[keyword] = {key: _without_secrets(it, hidden or is_secret(key)) for key, it in value.items()}
        elif not (hidden and keyword in _VALUES and value is not None):
            found[keyword] = _without_secrets(value, hidden)
    return found


def _change_event(producer: Producer, tree: Tree) -> Json:
    options = producer.debezium
    assert options
    encodings = {it.name: it.encoding(options) for it in columns_of(producer, tree) if it.sent}
    row = {
        "type": ["object", "null"],
        "properties": {name: _connect(it.schema) for name, it in encodings.items() if it},
    }
    fields = {"before": row, "after": row, "source": {"type": "object"}, "op": {"enum": ["c", "u", "d", "r"]}}
    event = {"type": "object", "properties": fields | {"ts_ms": {"type": "integer"}}, "required": ["source", "op"]}
    wrapped = {"schema": {"type": "object"}, "payload": event}
    return {"type": "object", "properties": wrapped, "required": list(wrapped)} if options.schemas else event


def _connect(schema: Mapping[str, Any]) -> Json:
    """Return the JSON Schema of a field of Kafka Connect's. Any may be null in the row of a delete event."""
    kind = "integer" if schema["type"].startswith("int") else _CONNECT_TYPES.get(schema["type"], schema["type"])
    types = [kind, "string", "null"] if kind == "number" else [kind, "null"]  # NaN is text
    return {"type": types} | ({"description": schema["name"]} if "name" in schema else {})
