"""What `ferryman check` says of schemas and their registry. It registers nothing."""

import re
from collections.abc import Iterator

from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.settings import Settings
from ferryman.errors import Outage, describe
from ferryman.findings import Finding
from ferryman.formats.avro import schemas
from ferryman.formats.avro.compatibility import changed_meanings, obstacles
from ferryman.formats.avro.schemas import AvroType
from ferryman.operations.migrate import tree_of
from ferryman.pipeline.outgoing.encoding import Encoder, encoder_of
from ferryman.pipeline.outgoing.wire_schemas import WireSchema, document_schema
from ferryman.rules.registry_formats import avro_contract, registry_format
from ferryman.store.capture.documents import Tree
from ferryman.transports.schema_registry import SchemaRegistry

_SHOWN = 5


def findings(settings: Settings, endpoint: Endpoint) -> Iterator[Finding]:
    """Yield the faults of an endpoint that uses a schema registry. This needs a database connection."""
    if registry_format(endpoint) is None:
        return
    registry = settings.broker_of(endpoint).schema_registry
    try:
        if isinstance(endpoint, Producer) and (encoder := encoder_of(settings, endpoint, tree := tree_of(endpoint))):
            yield from _against_contract(endpoint, tree)
            yield from _of_producer(encoder)
        elif isinstance(endpoint, Consumer):
            yield from _of_consumer(endpoint, registry)
    except Outage as error:
        fix = "see that it runs, and that its address and credentials are right"
        yield Finding(f'broker "{settings.broker_name(endpoint)}"', describe(error), fix)


def _of_producer(encoder: Encoder) -> Iterator[Finding]:
    registry, producer = encoder.registry, encoder.producer
    for part, schema in encoder.schemas.items():
        for subject in _subjects(encoder, part, schema):
            if registry.find(subject, schema.text) is not None:
                continue
            if not registry.registers:
                cause = f'the subject "{subject}" does not have its schema, and auto.register.schemas is off'
                yield Finding(str(producer), cause, "register the schema that `ferryman asyncapi` prints")
            yield from _of_change(str(producer), registry, subject, schema)


def _subjects(encoder: Encoder, part: str, schema: WireSchema) -> list[str]:
    """Return the subject of a fixed topic, or those in the registry that a topic's template can stand for."""
    registry, topic = encoder.registry, encoder.producer.topic
    subject = registry.subject(encoder.topic, part, schema.name)
    if not encoder.producer.routed or registry.strategy == "record":
        return [subject]
    pattern = ".+".join(map(re.escape, re.split(r"\{[^}]*\}", subject)))
    return [it for it in registry.subjects() if isinstance(topic, str) and re.fullmatch(pattern, it)]


def _of_change(here: str, registry: SchemaRegistry, subject: str, schema: WireSchema) -> Iterator[Finding]:
    conflict = registry.conflict(subject, schema.text)
    earlier = registry.version(subject, conflict or "latest")
    reasons = misread = []
    if earlier and earlier.type == schema.text.type == "AVRO":
        old, new = schemas.parse(*registry.with_references(earlier)), schemas.parse(schema.text.text)
        forward = [f"to a reader of that version, {reason}" for reason in obstacles(old, new)]
        reasons, misread = obstacles(new, old) or forward, changed_meanings(new, old)
    if conflict:
        cause = f'its schema is incompatible with version {conflict} of the subject "{subject}"{_listed(reasons)}'
        fix = "undo that change, give new fields a default, or relax the subject's compatibility level"
        yield Finding(here, cause, fix)
    elif misread:
        cause = f'the registry accepts its new schema for "{subject}", but a reader may misread it{_listed(misread)}'
        yield Finding(here, cause, "update the consumers that read by a schema of their own", "warning")


def _against_contract(producer: Producer, tree: Tree | None) -> Iterator[Finding]:
    contract = avro_contract(producer)
    if contract and not producer.serializer and (made := document_schema(producer, tree)):
        for path, fault in _differences(contract.schema, schemas.parse(made), "$"):
            if fault == "missing":
                cause = f"{path} of {contract.path.name} has no default, and nothing gives it a value"
                yield Finding(str(producer), cause, "give it a default, or correct its name")
            else:
                result = "each message would fail" if producer.rules else "it is not sent"
                fix = "add it to the contract, or leave it out" + ("" if producer.rules else " with columns=")
                cause = f"{contract.path.name} has no {path}, so {result}"
                yield Finding(str(producer), cause, fix, "error" if producer.rules else "warning")


def _differences(contract: AvroType, made: AvroType, path: str) -> Iterator[tuple[str, str]]:
    """Yield the path of each field that is `missing` from the documents, or that is `extra` to the contract."""
    contract, made = contract.optional or contract, made.optional or made
    if contract.kind == made.kind == "array":
        yield from _differences(contract.inner[0], made.inner[0], f"{path}[]")
    if contract.kind == made.kind == "record":
        given = {member.key: member for member in made.members}
        for member in contract.members:
            if names := [name for name in (member.key, *member.declared.get("aliases", ())) if name in given]:
                yield from _differences(member.type, given.pop(names[0]).type, f"{path}.{member.name}")
            elif not (member.has_default or member.type.is_nullable):
                yield f"{path}.{member.name}", "missing"
        yield from ((f"{path}.{name}", "extra") for name in given)


def _of_consumer(consumer: Consumer, registry: SchemaRegistry) -> Iterator[Finding]:
    contract = avro_contract(consumer)
    registry.subjects()
    if contract is None or consumer.envelope:
        return
    for topic in consumer.topics:
        subject = registry.subject(topic, "value", contract.schema.name)
        if (latest := registry.version(subject)) and latest.type == "AVRO":
            written = schemas.parse(*registry.with_references(latest))
            # Records are matched by their place and not by their names, so the contract's own name does not count.
            written.name = contract.schema.name
            if reasons := obstacles(contract.schema, written):
                cause = f'{contract.path.name} cannot read all that the latest schema of "{subject}" allows'
                yield Finding(str(consumer), cause + _listed(reasons), "update the contract", "warning")


def _listed(reasons: list[str]) -> str:
    return f": {', '.join(reasons[:_SHOWN])}{', and more' if len(reasons) > _SHOWN else ''}" if reasons else ""
