"""The Avro schema of a default body or of a rules file's documents, made from the tables' columns."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from ferryman import exact_json
from ferryman.formats.avro.schemas import HOLDS, ORIGINAL_NAME, PRIMITIVES, parse
from ferryman.formats.avro.writing import scalar_converter
from ferryman.formats.column_types import ColumnType, column_types
from ferryman.formats.json_format import whole_body
from ferryman.formats.plan import Entity, Field, Plan
from ferryman.store.capture.catalog import Column
from ferryman.store.capture.data_types import DataType
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.link import Link

Schema = Any
"""A schema as parsed JSON."""

_JSON = {"type": "string", HOLDS: "json"}
_ANY_DECIMAL = {"type": "string", HOLDS: "decimal"}
_OF_TYPE: dict[str, Schema] = {
    "bool": "boolean",
    "int2": "int",
    "int4": "int",
    "int8": "long",
    "float4": "float",
    "float8": "double",
    "bytea": "bytes",
    "uuid": {"type": "string", "logicalType": "uuid"},
    "date": {"type": "int", "logicalType": "date"},
    "time": {"type": "long", "logicalType": "time-micros"},
    "timestamp": {"type": "long", "logicalType": "local-timestamp-micros"},
    "timestamptz": {"type": "long", "logicalType": "timestamp-micros"},
    "json": _JSON,
    "jsonb": _JSON,
    "hstore": {"type": "map", "values": ["null", "string"]},
}
_OF_KIND: dict[str, Schema] = {
    "integer": "long",
    "decimal": _ANY_DECIMAL,
    "float": "double",
    "boolean": "boolean",
    "date": _OF_TYPE["date"],
    "time": _OF_TYPE["time"],
    "timestamp": _OF_TYPE["timestamp"],
    "instant": _OF_TYPE["timestamptz"],
    "json": _JSON,
    # A function may return anything. A union can have only one string, so fractions and objects go as JSON in bytes.
    "any": ["null", "boolean", "long", "string", {"type": "bytes", HOLDS: "json"}],
}
_CONSTANT = re.compile(r"(?:(true|false|\d+(?:\.\d+)?)|'((?:[^']|'')*)')(?:::[^:()]+(?:\([\d,]+\))?(?:\[\])?)?")


class _Entry(NamedTuple):
    """A field that is yet to get its Avro name."""

    name: str
    type: Schema
    nullable: bool = False
    default: Any = None


def of_tree(tree: Tree, name: str, link: Link, namespace: str = "") -> Schema:
    """Return the schema of a default body. Its record is called `name`, and is the namespace of those inside it."""
    types, own = column_types(tree.table, link), namespace + avro_name(name)
    columns = tree.table.columns if tree.columns is None else tree.columns
    entries = [_column_entry(column, types.get(column.name), own) for column in columns]
    for branch in tree.branches:
        inner = of_tree(branch, branch.shape.name, link, f"{own}.")
        many = branch.shape.many
        entries.append(_Entry(branch.shape.name, inner, not many, [] if many else None))
    record = _record(own, entries)
    return {"type": "array", "items": record} if tree.shape.many else record


def of_key(tree: Tree, name: str, link: Link) -> Schema:
    """Return the schema of a producer's key: a record of its key's columns."""
    types, own = column_types(tree.table, link), f"{avro_name(name)}_key"
    return _record(own, [_Entry(it.name, _column_entry(it, types.get(it.name), own).type) for it in tree.by])


def of_plan(plan: Plan) -> Schema:
    """Return the schema of the documents that rules write."""
    whole, _, is_array = whole_body(plan)
    record = _rules_record(avro_name(plan.element.local), whole.root, whole.root.fields)
    return {"type": "array", "items": record} if is_array else record


def of_plan_key(plan: Plan, leaves: Iterable[tuple[Sequence[Field], Entity, Field]]) -> Schema:
    """Return the schema of the key that rules write, given the references that lead to each of its fields."""
    own = f"{avro_name(plan.element.local)}_key"
    named = [("_".join(it.label for it in (*path, leaf)), owner, leaf) for path, owner, leaf in leaves]
    return _record(own, [_Entry(name, _rules_entry(own, owner, leaf).type) for name, owner, leaf in named])


def avro_name(text: str) -> str:
    """Return a name that Avro allows. Other ASCII characters become `_`, and the rest their code, as in `_u00e9`."""
    name = re.sub(r"[^A-Za-z0-9_]", lambda it: "_" if it[0].isascii() else f"_u{ord(it[0]):04x}", text)
    return name if re.match(r"[A-Za-z_]", name) else f"_{name}"


def _record(name: str, entries: Sequence[_Entry]) -> Schema:
    counts = Counter(avro_name(entry.name) for entry in entries)
    fields = []
    for entry in {entry.name: entry for entry in entries}.values():
        spelt = avro_name(entry.name)
        if spelt != entry.name and counts[spelt] > 1:
            spelt += f"_{zlib.crc32(entry.name.encode()):08x}"
        field = {"name": spelt, "type": entry.type} | ({} if spelt == entry.name else {ORIGINAL_NAME: entry.name})
        if entry.nullable or isinstance(entry.type, list):
            field |= {"type": _nullable(entry.type), "default": None}
        elif entry.default is not None:
            field["default"] = entry.default
        fields.append(field)
    # A record may not have the name of a primitive, such as that of a column called "bytes".
    namespace, _, own = name.rpartition(".")
    named = {"type": "record", "name": f"{own}_" if own in PRIMITIVES else own}
    return named | ({"namespace": namespace} if namespace else {}) | {"fields": fields}


def _nullable(schema: Schema) -> Schema:
    return schema if isinstance(schema, list) else ["null", schema]


def _column_entry(column: Column, of: ColumnType | None, parent: str) -> _Entry:
    """`of` is None for a column that was dropped a moment ago. The batch is then done afresh."""
    name = f"{parent}.{avro_name(column.name)}"
    schema = _data_type(column.base, of.sql if of else "", name, of.dimensions if of else 1)
    default = _constant(of.default, schema) if of and of.default and not column.generated else None
    return _Entry(column.name, schema, column.nullable, default)


def _data_type(of: DataType, sql: str, name: str, dimensions: int = 1) -> Schema:
    if of.element:
        schema = _nullable(_data_type(of.element, sql, name))
        for _ in range(max(dimensions, 1)):
            schema = {"type": "array", "items": schema}
        return schema
    if of.fields:
        members = [_Entry(it, _data_type(kind, "", f"{name}.{avro_name(it)}"), True) for it, kind in of.fields]
        return _record(name, members)
    if of.name != "numeric":
        return _OF_TYPE.get(of.name, "string")
    found = re.match(r"numeric\((\d+),(\d+)\)", sql)
    if not found or int(found[2]) > int(found[1]):
        return _ANY_DECIMAL
    return {"type": "bytes", "logicalType": "decimal", "precision": int(found[1]), "scale": int(found[2])}


def _constant(expression: str, schema: Schema) -> Any:
    """Return a column's default as Avro spells one, if it is a constant. It makes adding the column compatible."""
    if not (found := _CONSTANT.fullmatch(expression)):
        return None
    text, of = found[1] or found[2].replace("''", "'"), parse(exact_json.encode(schema).decode())
    if of.kind not in PRIMITIVES:
        return {"array": [], "map": {}}.get(of.kind) if text in ("{}", "") else None
    # PostgreSQL spells dates, times and bytes as the session's settings say, and the schema must not depend on those.
    if of.logical not in (None, "decimal", "uuid") or (of.kind == "bytes" and not of.logical) or "\\" in text:
        return None
    if schema == "string" and re.search(r"::(interval|money|.*range|time.*)$", expression):
        return None
    if of.kind in ("string", "boolean"):
        return text if of.kind == "string" else text == "true"
    with suppress(ValueError, TypeError, ArithmeticError):
        value = scalar_converter(of)(Decimal(text))
        return value.decode("latin-1") if isinstance(value, bytes) else value
    return None


def _rules_record(name: str, entity: Entity, fields: Iterable[Field]) -> Schema:
    return _record(name, [_rules_entry(name, entity, each) for each in fields if each.sends])


def _rules_entry(parent: str, entity: Entity, field: Field) -> _Entry:
    name, owner, default = f"{parent}.{avro_name(field.label)}", field.entity or entity, None
    if field.pick:  # several fields share one array, whose items have different shapes
        return _Entry(field.label, _JSON, nullable=True)
    if field.bare or field.is_list:
        inner = _rules_entry(name, owner, field.fields[0])
        schema = _nullable(inner.type) if inner.nullable else inner.type
    elif (value := field.value) is None:
        schema = _rules_record(name, owner, field.fields)
    elif field.columns and value.write is None and (of := entity.types.get(field.columns[0])):
        _, schema, _, default = _column_entry(of.column, of, name)
    else:
        schema = _OF_KIND.get(value.kind, "string")
    if field.many:
        return _Entry(field.label, {"type": "array", "items": schema}, field.omit_null, [])
    return _Entry(field.label, schema, field.nullable or field.omit_null, default)
