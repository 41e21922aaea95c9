"""Whether one Avro schema can read what another wrote, by the specification's rules of schema resolution."""

from collections.abc import Iterator

from ferryman.formats.avro.schemas import NAMED, AvroType

_PROMOTIONS = {
    "int": ("long", "float", "double"),
    "long": ("float", "double"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}


def obstacles(reader: AvroType, writer: AvroType) -> list[str]:
    """Return why `reader` cannot read all that `writer` can write. Logical types do not count, as in a registry."""
    return list(_compare(reader, writer, "$", frozenset(), meanings=False))


def changed_meanings(reader: AvroType, writer: AvroType) -> list[str]:
    """Return the values that `reader` can read but would misread, as it would a decimal of another scale."""
    refused = obstacles(reader, writer)
    return [it for it in _compare(reader, writer, "$", frozenset(), meanings=True) if it not in refused]


def _compare(
    reader: AvroType, writer: AvroType, path: str, above: frozenset[tuple[int, int]], meanings: bool
) -> Iterator[str]:
    if (id(reader), id(writer)) in above:
        return
    above |= {(id(reader), id(writer))}
    if writer.kind == "union":
        for branch in writer.inner:
            yield from _compare(reader, branch, path, above, meanings)
        return
    candidates = [it for it in (reader.inner if reader.kind == "union" else [reader]) if _matches(it, writer)]
    if not candidates:
        yield f"{path} was {writer} and is now {reader}"
        return
    reader = min(candidates, key=lambda it: it.kind != writer.kind)
    if meanings and _meaning(reader) != _meaning(writer):
        yield f"{path} was {writer} and is now {reader}"
    if reader.kind in ("array", "map"):
        yield from _compare(reader.inner[0], writer.inner[0], f"{path}[]", above, meanings)
    if reader.kind == "enum" and "default" not in reader.declared:
        lost = [symbol for symbol in writer.declared["symbols"] if symbol not in reader.declared["symbols"]]
        yield from (f"{path} can no longer be {symbol}" for symbol in lost)
    written = {member.name: member for member in writer.members}
    for member in reader.members:
        names = [name for name in (member.name, *member.declared.get("aliases", ())) if name in written]
        if names:
            yield from _compare(member.type, written[names[0]].type, f"{path}.{member.name}", above, meanings)
        elif not member.has_default:
            yield f"{path}.{member.name} is new and has no default"


def _matches(reader: AvroType, writer: AvroType) -> bool:
    if reader.kind != writer.kind:
        return reader.kind in _PROMOTIONS.get(writer.kind, ())
    if reader.kind not in NAMED:
        return True
    names = [name.rpartition(".")[2] for name in (reader.name, *reader.declared.get("aliases", ()))]
    return writer.name.rpartition(".")[2] in names and reader.declared.get("size") == writer.declared.get("size")


def _meaning(of: AvroType) -> tuple[str | None, int]:
    return (None if of.logical == "uuid" else of.logical), of.declared.get("scale", 0)
