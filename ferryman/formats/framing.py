"""Confluent's wire format: a zero byte, the schema's id in four bytes, and then the encoded value."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ferryman import exact_json
from ferryman.errors import FerrymanError, Outage, Reject
from ferryman.formats.avro import schemas
from ferryman.formats.avro.reading import AvroReader
from ferryman.formats.avro.schemas import AvroType
from ferryman.transports.schema_registry import SchemaRegistry

HEADER_BYTES = 5

Read = Callable[[bytes], Any]


def header(schema_id: int) -> bytes:
    """Return the bytes that go before a value which was written by this schema."""
    return schema_id.to_bytes(HEADER_BYTES)


def schema_id(framed: str | bytes | None) -> int | None:
    """Return the id of the schema that wrote a key or a body, or None if it is not in the wire format."""
    if isinstance(framed, str):
        framed = framed.encode()
    if not framed or framed[0] or len(framed) < HEADER_BYTES:
        return None
    return int.from_bytes(framed[:HEADER_BYTES])


class Unframer:
    """Reads framed keys and bodies, by the schemas that a registry has under their ids.

    Make one for each batch: it asks only once about an id, even one that the registry does not know.

    Args:
        registry: The registry.
        reader: Makes the function that decodes the values of an Avro schema.
    """

    def __init__(self, registry: SchemaRegistry, reader: Callable[[AvroType], Read] = AvroReader) -> None:
        self._registry, self._reader = registry, reader
        self._known: dict[bytes, Read | str] = {}

    def __call__(self, framed: bytes, part: str = "body") -> Any:
        """Return the value as a JSON document. Raises `Reject`, or `Outage` if the registry is away."""
        read = self._known.get(head := framed[:HEADER_BYTES])
        if read is None:
            read = self._known[head] = self._look_up(schema_id(head))
        if isinstance(read, str):
            raise Reject(f"the {part} {read}")
        try:
            return read(framed[HEADER_BYTES:])
        except Reject as error:
            raise Reject(f"the {part} does not decode by its schema, id {schema_id(head)}: {error}") from None

    def _look_up(self, number: int | None) -> Read | str:
        """Return the reader for a schema's id, or else why its values cannot be read."""
        if number is None:
            return "is not in the schema registry's wire format, which begins with a zero byte and a schema id"
        # A registry's ids are positive 32-bit numbers, and it may answer any other with an error of its own.
        if not 0 < number < 2**31 or (found := self._registry.schema(number)) is None:
            return f"has the schema id {number}, which {self._registry} does not know"
        if found.type == "JSON":
            return exact_json.parse
        if found.type != "AVRO":
            return f"has the schema id {number}, which is {found.type}; decode it in a handler, with binary=True"
        try:
            return _compiled(self._reader, *self._registry.with_references(found))
        except Outage:
            raise
        except FerrymanError as error:
            return f"has the schema id {number}, which cannot be used: {error}"


@lru_cache(256)
def _compiled(reader: Callable[[AvroType], Read], *texts: str) -> Read:
    return reader(schemas.parse(*texts))
