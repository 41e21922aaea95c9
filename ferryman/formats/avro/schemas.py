"""An Avro schema as a graph of types, with every name resolved."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ferryman.errors import FerrymanError, missing_extra, suggestion

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
NAMED = ("record", "enum", "fixed")

HOLDS = "ferryman.type"
"""The property of a string that holds a `json` text or a `decimal` number, for which Avro has no type."""
ORIGINAL_NAME = "ferryman.name"
"""The property of a field whose name had to be changed, because Avro allows only ASCII letters, digits and `_`."""


@dataclass(eq=False, repr=False)
class Member:
    """A field of a record. `declared` is its definition, with any default and aliases."""

    name: str
    type: "AvroType"
    declared: dict[str, Any]

    @property
    def key(self) -> str:
        """Its name in a JSON document."""
        return str(self.declared.get(ORIGINAL_NAME, self.name))

    @property
    def has_default(self) -> bool:
        return "default" in self.declared


@dataclass(eq=False, repr=False)
class AvroType:
    """One type of a schema. A recursive record contains itself.

    Attributes:
        kind: A primitive's name, or `record`, `enum`, `fixed`, `array`, `map` or `union`.
        declared: Its definition, with its logical type and other properties.
        name: The full name of a record, enum or fixed.
        members: A record's fields.
        inner: A union's branches, or the one type that an array or a map holds.
    """

    kind: str
    declared: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    members: list[Member] = field(default_factory=list)
    inner: list["AvroType"] = field(default_factory=list)

    def __str__(self) -> str:
        if self.kind == "union":
            return " or ".join(map(str, self.inner))
        if self.logical == "decimal":
            return f"decimal({self.declared.get('precision')},{self.declared.get('scale', 0)})"
        return self.logical or self.name or self.kind

    @property
    def logical(self) -> str | None:
        return self.declared.get("logicalType")

    @property
    def holds(self) -> str | None:
        """`json` or `decimal`, if this is text that stands for such a value."""
        if self.kind not in ("string", "bytes"):
            return None
        return "json" if self.declared.get("connect.name") == "io.debezium.data.Json" else self.declared.get(HOLDS)

    @property
    def optional(self) -> "AvroType | None":
        """The other branch, if this is a union of null and one other type."""
        others = [branch for branch in self.inner if branch.kind != "null"]
        return others[0] if self.kind == "union" and len(self.inner) == 2 and len(others) == 1 else None

    @property
    def is_nullable(self) -> bool:
        return self.kind == "null" or (self.kind == "union" and any(it.kind == "null" for it in self.inner))


def parse(*texts: str) -> AvroType:
    """Parse the last of the schemas, which may name types that the others define. Raises `FerrymanError`."""
    names: dict[str, AvroType] = {}
    try:
        return [_type(msgspec.json.decode(text), "", names) for text in texts][-1]
    except msgspec.DecodeError as error:
        raise FerrymanError(f"it is not JSON: {error}") from None
    except KeyError as error:
        raise FerrymanError(f'a type or a field lacks its "{error.args[0]}"') from None
    except (TypeError, AttributeError, RecursionError):
        raise FerrymanError("it does not have the structure of an Avro schema") from None


def _type(declared: Any, namespace: str, names: dict[str, AvroType]) -> AvroType:
    if isinstance(declared, list):
        return AvroType("union", inner=[_type(branch, namespace, names) for branch in declared])
    if isinstance(declared, str):
        declared = {"type": declared}
    kind = declared["type"]
    if not isinstance(kind, str):
        return _type(kind, namespace, names)
    if kind in PRIMITIVES:
        return AvroType(kind, declared)
    if kind in ("array", "map"):
        return AvroType(
            kind, declared, inner=[_type(declared["items" if kind == "array" else "values"], namespace, names)]
        )
    if kind not in (*NAMED, "error"):
        if found := names.get(f"{namespace}.{kind}") or names.get(kind):
            return found
        raise FerrymanError(f'there is no type "{kind}"{suggestion(kind, [*PRIMITIVES, *names])}')
    name, namespace = declared["name"], declared.get("namespace", namespace)
    name = name if "." in name or not namespace else f"{namespace}.{name}"
    named = names[name] = AvroType("record" if kind == "error" else kind, declared, name)
    if named.kind == "record":
        namespace = name.rpartition(".")[0]
        named.members = [Member(it["name"], _type(it["type"], namespace, names), it) for it in declared["fields"]]
    elif (needed := "symbols" if kind == "enum" else "size") not in declared:
        raise KeyError(needed)
    return named


def branch_name(union: AvroType, index: int) -> str:
    """Return the name of the record that wraps a union's branch in `for_fastavro`."""
    return f"_branch_{id(union)}_{index}"


def for_fastavro(root: AvroType) -> Any:
    """Return a parsed schema with the same binary encoding, under which fastavro converts nothing and guesses nothing.

    Logical types are left out, because Python's own dates and decimals cannot hold all of PostgreSQL's values. Each
    branch of a union of several types is wrapped in a record, whose one field is named by the branch's index.
    """
    defined: set[int] = set()

    def plain(of: AvroType) -> Any:
        if of.kind in PRIMITIVES:
            return of.kind
        if of.kind == "union":
            return [plain(it) if of.optional else wrapped(of, index) for index, it in enumerate(of.inner)]
        if of.kind not in NAMED:
            return {"type": of.kind, "items" if of.kind == "array" else "values": plain(of.inner[0])}
        if id(of) in defined:
            return plain_name(of)
        defined.add(id(of))
        named = {"type": of.kind, "name": plain_name(of)}
        if of.kind == "record":
            return named | {"fields": [{"name": it.name, "type": plain(it.type)} for it in of.members]}
        return named | {name: of.declared[name] for name in ("symbols", "size") if name in of.declared}

    def wrapped(union: AvroType, index: int) -> Any:
        fields = [{"name": str(index), "type": plain(union.inner[index])}]
        return {"type": "record", "name": branch_name(union, index), "fields": fields}

    return fastavro().parse_schema(plain(root))


def plain_name(of: AvroType) -> str:
    """Return the name by which `for_fastavro` knows a type."""
    return f"_named_{id(of)}" if of.kind in NAMED else of.kind


def walk(root: AvroType) -> Iterable[AvroType]:
    """Return each type of a schema once."""
    found, waiting = {}, [root]
    while waiting:
        if id(of := waiting.pop()) not in found:
            found[id(of)] = of
            waiting += [*of.inner, *(member.type for member in of.members)]
    return found.values()


def fastavro() -> Any:
    """Import fastavro, or raise an error that names the extra."""
    try:
        import fastavro
    except ImportError:
        raise missing_extra("Avro", "avro") from None
    return fastavro
