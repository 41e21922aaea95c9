"""The schemas that a producer registers for its bodies and keys, and how JSON is encoded by each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from ferryman import exact_json
from ferryman.config.endpoints import Producer
from ferryman.errors import FerrymanError, Reject
from ferryman.formats import json_format
from ferryman.formats.avro import from_columns, schemas
from ferryman.formats.avro.as_json_schema import DRAFT, json_schema_of
from ferryman.formats.avro.schemas import AvroType
from ferryman.formats.avro.writing import AvroWriter, Leniency
from ferryman.formats.plan import Misfit, Plan
from ferryman.formats.scalars import shown
from ferryman.formats.schema_bundle import bundled
from ferryman.rules.endpoints import converter_of, rules_of
from ferryman.rules.keys import key_columns
from ferryman.rules.registry_formats import avro_contract, contract_path, registry_format
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.link import db
from ferryman.transports.schema_registry import SchemaText

_NOT_AVRO = "the body cannot be written as Avro"


@dataclass(frozen=True)
class WireSchema:
    """A schema, with the functions that encode by it.

    Attributes:
        text: The schema as it is registered.
        name: Its full name, from which some strategies make the subject.
        write: Encodes the JSON of a body or the text of a key. It raises `Reject`.
        write_rows: Encodes many default bodies and puts a header before each, where that is quicker than `write`.
        columns: The names of its fields, if it was made for a table's rows.
    """

    text: SchemaText
    name: str
    write: Callable[[bytes], bytes]
    write_rows: Callable[[Sequence[str], bytes], list[bytes]] | None = None
    columns: frozenset[str] | None = None


def body_schema(producer: Producer, tree: Tree | None) -> WireSchema:
    """Return the schema of a producer's bodies: its contract, or else one made from its rules or its columns."""
    is_default = bool(tree) and not (producer.serializer or producer.rules)
    if registry_format(producer) == "json_schema":
        schema = json_body_schema(producer, tree)
        if schema is None:
            raise _no_schema(producer, "json")
        if is_default and not producer.contract and (of_rows := row_schema(SchemaText("JSON", _text(schema)))):
            return of_rows
        title = schema.get("title") if isinstance(schema, dict) else None
        return WireSchema(SchemaText("JSON", _text(schema)), title or producer.first_name, _checked_json)
    leniency = Leniency(any_as_text=is_default or bool(rules_of(producer)))
    if contract := avro_contract(producer):
        leniency = Leniency(extra_fields=is_default, any_as_text=leniency.any_as_text)
        fault = f"the body breaks the contract {contract.path.name}"
        return _avro(contract.text, partial(_body, AvroWriter(contract.schema, leniency), fault))
    if (text := document_schema(producer, tree)) is None:
        raise _no_schema(producer, "avsc")
    if not (is_default and (of_rows := row_schema(SchemaText("AVRO", text)))):
        return _avro(text, partial(_body, AvroWriter(schemas.parse(text), leniency), _NOT_AVRO))
    from ferryman.formats.avro.columnar import RowsWriter  # its tables take memory that other producers do not need

    record = schemas.parse(text)
    return replace(of_rows, write_rows=RowsWriter(record)) if RowsWriter.suits(record) else of_rows


def row_schema(schema: SchemaText) -> WireSchema | None:
    """Return what encodes a table's rows by a schema, or None unless that is one object with named fields."""
    if schema.type == "AVRO" and not schema.references and (parsed := schemas.parse(schema.text)).kind == "record":
        write = partial(_body, AvroWriter(parsed, Leniency(any_as_text=True)), _NOT_AVRO)
        return WireSchema(schema, parsed.name, write, columns=frozenset(member.key for member in parsed.members))
    declared = exact_json.parse(schema.text) if schema.type == "JSON" else None
    if isinstance(declared, dict) and "properties" in declared:
        columns = frozenset(declared["properties"])
        return WireSchema(schema, declared.get("title", ""), partial(_json_row, columns), columns=columns)
    return None


def document_schema(producer: Producer, tree: Tree | None) -> str | None:
    """Return the Avro schema that is made from a producer's rules or columns, or None if it has neither."""
    if plan := _plan(producer):
        return _text(from_columns.of_plan(plan))
    return _text(from_columns.of_tree(tree, producer.first_name, db)) if tree else None


def json_body_schema(producer: Producer, tree: Tree | None, at: str = "#") -> Any:
    """Return the JSON Schema of a producer's JSON bodies, or None if none is known. `at` is as in `bundled`."""
    if path := contract_path(producer):
        return _bundled(path, at)
    if plan := _plan(producer):
        (text,) = json_format.schema(plan, "body").values()
        return exact_json.parse(text) | {"$schema": DRAFT}
    if producer.serializer or (avro := document_schema(producer, tree)) is None:
        return None
    return {"$schema": DRAFT} | json_schema_of(schemas.parse(avro))


def key_schema(producer: Producer, tree: Tree | None) -> WireSchema | None:
    """Return the schema of a producer's keys under `key_format="avro"`: a record of the key's fields, or a string."""
    if producer.key_format != "avro":
        return None
    schema: Any = "string"
    if tree:
        plan = _plan(producer)
        is_converted = plan and tuple(column.name for column in tree.by) == plan.root.by and plan.root.key
        if plan and is_converted:
            schema = from_columns.of_plan_key(plan, key_columns(plan.root))
        else:
            schema = from_columns.of_key(tree, producer.first_name, db)
    parsed = schemas.parse(text := _text(schema))
    return _avro(text, partial(_key, AvroWriter(parsed, Leniency(any_as_text=True)), parsed))


_bundled = cache(bundled)


def _plan(producer: Producer) -> Plan | None:
    """Return the plan of the producer's rules, or None if it has none."""
    return next((converter_of(producer, rules).compiled().plan for rules in rules_of(producer)), None)


def _text(schema: Any) -> str:
    return exact_json.encode(schema).decode()


def _no_schema(producer: Producer, suffix: str) -> FerrymanError:
    """Return the error for a producer whose bodies no schema describes."""
    name = f"{producer.name}.{suffix}"
    return FerrymanError(f'no columns describe its bodies, so it needs a schema; name one with contract="{name}"')


def _avro(text: str, write: Callable[[bytes], bytes]) -> WireSchema:
    """Return the wire schema for the text of an Avro schema, with the function that writes by it."""
    root = schemas.parse(text)
    named = root.inner[0] if root.kind == "array" else root
    return WireSchema(SchemaText("AVRO", text), named.name or named.kind, write)


def _checked_json(body: bytes) -> bytes:
    """Return the body as it is, or raise `Reject` unless it is JSON."""
    exact_json.parse(body)
    return body


def _json_row(columns: frozenset[str], body: bytes) -> bytes:
    """Check that a JSON body is an object whose fields are all among the columns."""
    if not isinstance(row := exact_json.parse(body), dict):
        raise Reject("the body must be an object, as its schema is that of a table's row")
    if not columns.issuperset(row):
        raise Reject(f"the body does not fit its schema, which has no field {shown(min(row.keys() - columns))}")
    return body


def _body(write: AvroWriter, fault: str, body: bytes) -> bytes:
    """Parse a JSON body and write it by a schema. One that does not fit is rejected with the words of `fault`."""
    try:
        return write(exact_json.parse(body))
    except Misfit as error:
        raise Reject(f"{fault}: {error}") from None


def _key(write: AvroWriter, schema: AvroType, key: bytes) -> bytes:
    """Encode a key that is spelt as Ferryman spells them: the value itself, or a JSON array of several."""
    text = key.decode(errors="replace")
    try:
        key.decode()
        if not schema.members:
            return write(text)
        first = schema.members[0].type
        is_text = (
            first.logical != "decimal" and not first.holds and (first.logical or first.kind in ("string", "bytes"))
        )
        values = exact_json.parse(text) if len(schema.members) > 1 else [text if is_text else exact_json.parse(text)]
        return write(dict(zip((member.key for member in schema.members), values, strict=True)))
    except (Reject, ValueError, TypeError) as error:
        fields = ", ".join(f"{member.key}: {member.type}" for member in schema.members) or "a string"
        raise Reject(f"the key {shown(text)} cannot be written as Avro ({fields})") from error
