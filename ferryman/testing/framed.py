"""Bodies and keys in a schema registry's wire format, for tests that would rather deal in JSON."""

from hashlib import sha256
from pathlib import Path

from ferryman import exact_json
from ferryman.errors import FerrymanError, storable
from ferryman.formats import framing
from ferryman.formats.avro.contract import AvroContract
from ferryman.formats.avro.writing import AvroWriter, Leniency
from ferryman.formats.plan import Misfit
from ferryman.formats.records import key_text
from ferryman.formats.scalars import text_of
from ferryman.pipeline.outgoing.dict_results import as_json
from ferryman.transports.schema_registry import SchemaRegistry, SchemaText


def framed(body: object, avsc: str | Path | None, registry: SchemaRegistry) -> bytes:
    """Return a document, or its JSON text, as a sender frames it: in Avro by a schema's file, or else as JSON."""
    encoded, schema = body.encode() if isinstance(body, str) else as_json(body), SchemaText("JSON", "{}")
    if avsc:
        contract = AvroContract(avsc)
        schema = SchemaText("AVRO", contract.text)
        try:
            encoded = AvroWriter(contract.schema, Leniency())(exact_json.parse(encoded))
        except Misfit as error:
            raise FerrymanError(f"the body does not fit {avsc}: {error}") from None
    # A subject of its own, so that a test may feed schemas that are not compatible with each other.
    return framing.header(registry.id_of(f"fed-{sha256(schema.text.encode()).hexdigest()}", schema)) + encoded


def decoded_key(key: bytes, unframe: framing.Unframer | None) -> str:
    """Return a key that was sent as text. One in Avro is spelt as it would be without Avro."""
    if unframe is None or not framing.schema_id(key):
        return storable(key)
    value = unframe(key, "key")
    return key_text(value) if isinstance(value, dict) else text_of(value)
