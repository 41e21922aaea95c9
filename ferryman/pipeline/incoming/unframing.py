"""The decoding step for keys and bodies in a schema registry's wire format."""

from functools import lru_cache
from typing import Any

from ferryman import exact_json
from ferryman.config.endpoints import Consumer
from ferryman.errors import Reject
from ferryman.formats import framing
from ferryman.formats.avro.connect import ConnectReader
from ferryman.formats.avro.contract import AvroContract
from ferryman.formats.avro.reading import AvroReader
from ferryman.formats.avro.writing import AvroWriter, Leniency
from ferryman.formats.plan import Convert, Misfit
from ferryman.formats.records import Decoded, FieldTypes, key_text
from ferryman.formats.scalars import text_of
from ferryman.messages import to_bytes
from ferryman.rules.registry_formats import FORMATS, avro_contract
from ferryman.transports.schema_registry import SchemaRegistry


class Unframing:
    """Turns a consumer's framed keys and bodies into JSON. It serves one batch.

    Args:
        consumer: The consumer.
        registry: Its broker's registry.
    """

    def __init__(self, consumer: Consumer, registry: SchemaRegistry) -> None:
        registry.require_configured()
        contract = avro_contract(consumer)
        self._conform = contract and _conforming(contract)
        # An envelope's own step reads what Kafka Connect's JSON converter writes, so Avro is turned into that.
        self._has_envelope = consumer.envelope is not None
        self._unframe = framing.Unframer(registry, ConnectReader if self._has_envelope else AvroReader)
        self._key_format = consumer.key_format
        # If only some of its `Rules` name the format, the other handlers' bodies may be anything.
        self._is_required = consumer.format.lower() in FORMATS or contract is not None or not consumer.handlers

    def __call__(self, record: Decoded, field_types: FieldTypes | None) -> Decoded:
        key, key_fields, body = record.key, None, record.body
        if key is not None and self._is_framed(key):
            key, key_fields = self._key(to_bytes(key))
        if body is not None and (self._is_required or framing.schema_id(body) is not None):
            document = self._unframe(body)
            body = exact_json.encode(self._conform(document) if self._conform else document)
        return Decoded(key, body, key_fields)

    def _is_framed(self, key: str | bytes) -> bool:
        """Return whether a key is in the registry's wire format, by the settings or else by its first bytes."""
        # No schema has the id 0. Such a key is a small number, as Java's LongSerializer writes it.
        return self._key_format == "avro" or (self._key_format is None and bool(framing.schema_id(key)))

    def _key(self, framed: bytes) -> tuple[str | None, dict[str, Any] | None]:
        """Decode a key that is in the registry's wire format."""
        try:
            value = self._unframe(framed, "key")
        except Reject as error:
            raise Reject(f'{error}; if keys are not framed, set key_format="text"') from None
        if self._has_envelope and isinstance(value, dict) and "payload" in value:
            return text_of(value if isinstance(value["payload"], dict) else value["payload"]), None
        if value is None:
            return None, None
        return (key_text(value), value) if isinstance(value, dict) else (text_of(value), None)


@lru_cache(64)
def _conforming(contract: AvroContract) -> Convert:
    """Return the function that reads a document as the contract would: with its defaults, and without other fields.

    It works on values and not on schemas, so that a decimal of another scale or a time in another unit stays right.
    """
    write, read = (
        AvroWriter(contract.schema, Leniency(extra_fields=True, unknown_symbols=True)),
        AvroReader(contract.schema),
    )

    def conform(document: Any) -> Any:
        try:
            return read(write(document))
        except Misfit as error:
            raise Reject(f"the body breaks the contract {contract.path.name}: {error}") from None

    return conform
