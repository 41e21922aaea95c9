"""The last step of serializing under a schema registry: JSON becomes a framed body, by the schema of its topic."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ferryman import exact_json
from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import Reject
from ferryman.formats import framing
from ferryman.messages import Outgoing, to_bytes
from ferryman.pipeline.outgoing.source_cache import Source
from ferryman.pipeline.outgoing.wire_schemas import WireSchema, body_schema, key_schema, row_schema
from ferryman.rules.registry_formats import avro_contract, registry_format
from ferryman.store.capture.documents import Tree
from ferryman.store.messages import taken_keys
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.outbox import Head
from ferryman.transports.schema_registry import SchemaRegistry

CONTENT_TYPES = {"AVRO": "application/avro", "JSON": "application/json"}


@dataclass(frozen=True)
class Encoder:
    """Encodes one producer's messages, and registers their schemas.

    A method raises `Outage` if the registry is away, and `Refused` if it does not accept a schema.

    Args:
        producer: The producer.
        registry: Its broker's registry.
        topic: The topic of the messages that name none.
        body: The schema of its bodies.
        key: The schema of its keys, or None if they are text.
    """

    producer: Producer
    registry: SchemaRegistry
    topic: str
    body: WireSchema
    key: WireSchema | None
    _earlier: dict[str, list[WireSchema]] = field(default_factory=dict, repr=False)

    @property
    def content_type(self) -> str:
        return self.producer.content_type or CONTENT_TYPES[self.body.text.type]

    @property
    def schemas(self) -> dict[str, WireSchema]:
        """The schemas by the part of a message that they describe: `value`, and perhaps `key`."""
        return {"value": self.body} | ({"key": self.key} if self.key else {})

    def register(self) -> None:
        """Register the schemas for a fixed topic now, so that a refusal stops the lane and fails no message."""
        for part, schema in self.schemas.items() if not self.producer.routed else ():
            self._header(schema, self.topic, part)

    def encode(self, message: Outgoing, topic: str | None, key: bytes | None) -> Outgoing:
        """Return a message with its JSON body and its key encoded. What is framed already stays as it is.

        Args:
            message: A serializer's result, a default body or a ready body. One that does not fit raises `Reject`.
            topic: The topic that was registered with it.
            key: The key that was registered with it.
        """
        topic = message.topic or topic or self.topic
        key = key if message.key is None else to_bytes(message.key)
        if self.key and key is not None and not self._is_framed(key, "key"):
            key = self._header(self.key, topic, "key") + self.key.write(key)
        if message.body is None:
            return replace(message, key=key, content_type=None)
        body = to_bytes(message.body)
        if not self._is_framed(body, "body"):
            try:
                body = self._header(self.body, topic, "value") + self.body.write(body)
            except Reject:
                if (earlier := self._as_captured(body, topic)) is None:
                    raise
                body = earlier
        return replace(message, body=body, key=key, content_type=self.content_type)

    def encode_rows(self, documents: Sequence[str]) -> Sequence[bytes | None]:
        """Return the framed bodies for default bodies, among which `null` is a deletion."""
        header = self._header(self.body, self.topic, "value")
        present = [it for it in documents if it != "null"] if "null" in documents else documents
        if self.body.write_rows:
            bodies = self.body.write_rows(present, header)
        else:
            bodies = [header + self.body.write(it.encode()) for it in present]
        if len(bodies) == len(documents):
            return bodies
        remaining = iter(bodies)
        return [None if it == "null" else next(remaining) for it in documents]

    def _is_framed(self, value: bytes, part: str) -> bool:
        """Return whether a key or a body is framed already. One that only looks so raises `Reject`."""
        if framing.schema_id(value) is None:
            return False
        document = framing.Unframer(self.registry)(value, part)
        if part == "body" and avro_contract(self.producer):
            self.body.write(exact_json.encode(document))
        return True

    def _as_captured(self, body: bytes, topic: str) -> bytes | None:
        """Frame a row that was captured before its table was altered, or return None if the body is no such row.

        It goes out under the subject's latest version that has just its columns. If there is none, and the row has
        every present column, then those that have been dropped are left out.
        """
        if self.body.columns is None or not isinstance(row := exact_json.parse(body), dict):
            return None
        subject = self.registry.subject(topic, "value", self.body.name)
        if subject not in self._earlier:
            texts = (self.registry.version(subject, number) for number in self.registry.versions(subject))
            self._earlier[subject] = [schema for text in texts if text and (schema := row_schema(text))]
        for schema in self._earlier[subject]:
            if schema.columns == row.keys():
                with suppress(Reject):
                    encoded = schema.write(body)
                    return framing.header(self.registry.id_of(subject, schema.text)) + encoded
        if not self.body.columns < row.keys():
            return None
        remaining = exact_json.encode({name: value for name, value in row.items() if name in self.body.columns})
        return self._header(self.body, topic, "value") + self.body.write(remaining)

    def _header(self, schema: WireSchema, topic: str, part: str) -> bytes:
        """Return the bytes that go in front of a key or body, which give its schema's id in the registry."""
        return framing.header(self.registry.id_of(self.registry.subject(topic, part, schema.name), schema.text))


_encoders: dict[tuple[object, str], tuple[Tree, Encoder]] = {}


def encoder_of(settings: Settings, producer: Producer, tree: Tree | None) -> Encoder | None:
    """Return the producer's encoder, or None if it uses no schema registry. This asks the registry nothing.

    The schemas are kept for as long as the same `tree` is given, which `source_of` does until a table is altered.
    """
    if registry_format(producer) is None:
        return None
    registry, topic = settings.broker_of(producer).schema_registry, settings.topic_of(producer)
    place = (settings.database_url, producer.name)
    made_for, encoder = _encoders.get(place, (None, None))
    if encoder is None or made_for is not tree or encoder.producer is not producer or encoder.registry is not registry:
        registry.require_configured()
        encoder = Encoder(producer, registry, topic, body_schema(producer, tree), key_schema(producer, tree))
        if tree:
            _encoders[place] = (tree, encoder)
    return encoder


def serialize_encoded_keys(
    lease: Lease, source: Source, encoder: Encoder, max_body: int, *, folded: bool = False
) -> Head:
    """Do as `outbox.serialize_keys` does for a producer with an encoder. Raises `Reject` if any row cannot be sent."""

    def encode(documents: Sequence[str]) -> Sequence[bytes | None]:
        bodies = encoder.encode_rows(documents)
        if max(map(len, filter(None, bodies)), default=0) > max_body:
            raise Reject("a body is over the limit")
        return bodies

    with lease.transaction():
        head = taken_keys.serialize_keys(lease, source.tree, encode, encoder.content_type, folded=folded)
        source.require_current()
    return head
