"""The faults that settings can have on their own, with no server to ask."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import cache
from pathlib import PurePath
from types import GenericAlias
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ferryman.config.declaration import Declaration
from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.events import event_faults
from ferryman.config.settings import Settings, replies_name
from ferryman.config.sources import Table
from ferryman.errors import suggestion
from ferryman.findings import Finding

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_NAME_RULE = "use up to 100 letters, digits, dots, hyphens and underscores"


def faults(settings: Settings) -> list[Finding]:
    """Return every mistake in the settings that can be found without asking a server."""
    found = list(_value_faults(settings, "settings"))
    if not found and not settings.brokers:
        found.append(Finding("settings", "there is no broker", 'add brokers={"main": Kafka.from_env()}'))
    if any(finding.location == "settings" for finding in found):
        return found
    for name in (settings.name, *settings.former_names):
        if not _NAME.fullmatch(name):
            found.append(Finding("settings", f'"{name}" cannot be a name', _NAME_RULE))
    endpoints = [*settings.producers, *settings.consumers]
    counts = Counter(map(str, endpoints))
    found += [Finding(name, "is declared twice", "rename one") for name, count in counts.items() if count > 1]
    for endpoint in endpoints:
        found += list(_value_faults(endpoint, str(endpoint))) or _endpoint_faults(endpoint, settings)
    for event in settings.events:
        if not _NAME.fullmatch(event.name):
            found.append(Finding(str(event), "this cannot be a name", _NAME_RULE))
    return [*found, *event_faults(settings.events, [consumer.name for consumer in settings.consumers])]


@cache
def _adapters(kind: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(kind, include_extras=True)
    config = ConfigDict(arbitrary_types_allowed=True)
    # Wrapped in a tuple, as pydantic takes no config for a bare dataclass.
    wrapped: dict[str, Any] = {field.name: GenericAlias(tuple, hints[field.name]) for field in fields(kind)}
    return {name: TypeAdapter(hint, config=config) for name, hint in wrapped.items()}


def _value_faults(declaration: Declaration, location: str) -> Iterator[Finding]:
    for name, adapter in _adapters(type(declaration)).items():  # type: ignore[arg-type]
        value = getattr(declaration, name)
        try:
            adapter.validate_python((value,), strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            # A string is not repeated: it may be an address with a password in it.
            given = "" if isinstance(first["input"], str) else f", not {type(first['input']).__name__}"
            given = f", not {first['input']}" if isinstance(first["input"], int | float) else given
            wish = "should be a list" if first["type"] == "sequence_str" else first["msg"].removeprefix("Input ")
            yield Finding(location, f"{name}= {wish}{given}")
            continue
        inner = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
        for item in inner:
            if isinstance(item, Declaration) and not isinstance(item, Endpoint):
                yield from _value_faults(item, location)


def _former_name_faults(endpoint: Endpoint, settings: Settings) -> Iterator[Finding]:
    peers = settings.producers if isinstance(endpoint, Producer) else settings.consumers
    for name in endpoint.former_names:
        if not _NAME.fullmatch(name):
            yield Finding(str(endpoint), f'formerly="{name}" cannot be a name', _NAME_RULE)
        for other in peers:
            claimed = other.formerly if isinstance(other.formerly, list | tuple) else [other.formerly]
            if other is not endpoint and name in (other.name, *claimed):
                yield Finding(str(endpoint), f'its former name "{name}" is also used by {other}', "give it to one only")


def _envelope_faults(endpoint: Endpoint) -> Iterator[Finding]:
    here = str(endpoint)
    if endpoint.keep == "latest":
        cause = 'envelope= needs keep="all", as a later change event does not stand for the earlier ones'
        yield Finding(here, cause, "remove keep=")
    if endpoint.xslt or endpoint.format.lower() == "xml":
        yield Finding(here, "Debezium's envelope is not XML", "remove format= and xslt=")
    if isinstance(endpoint, Producer):
        if not isinstance(source := endpoint.source, Table) or source.parts or source.lookups:
            yield Finding(
                here, "Debezium's envelope holds one row", "give it source=Table(...), with no parts or look-ups"
            )
        if endpoint.serializer or endpoint.rules or endpoint.format.lower() not in ("json", "xml"):
            yield Finding(here, "envelope= makes the body itself, as JSON", "remove serializer=, rules= and format=")


def _registry_format_faults(endpoint: Endpoint) -> Iterator[Finding]:
    body_format, suffix = endpoint.format.lower(), PurePath(endpoint.contract or "").suffix.lower()
    if body_format not in ("avro", "json_schema") and suffix != ".avsc":
        return
    if endpoint.xslt:
        yield Finding(str(endpoint), "a stylesheet needs XML, which no schema registry frames", "remove xslt=")
    # A consumer may check the JSON that it decodes from Avro against a JSON Schema.
    fitting = {".avsc": ("json", "avro"), ".json": ("json_schema", "avro" if endpoint.kind == "consumer" else "")}
    if suffix and body_format not in fitting.get(suffix, ()):
        cause = f'a {suffix} contract cannot describe format="{endpoint.format}"'
        yield Finding(str(endpoint), cause, 'use .avsc with format="avro", and .json with format="json_schema"')
    if endpoint.envelope and suffix == ".avsc":
        yield Finding(str(endpoint), "Debezium's envelope has a schema of its own", "remove contract=")


def _endpoint_faults(endpoint: Endpoint, settings: Settings) -> Iterator[Finding]:
    here = str(endpoint)
    if not _NAME.fullmatch(endpoint.name):
        yield Finding(here, "this cannot be a name", _NAME_RULE)
    yield from _former_name_faults(endpoint, settings)
    if endpoint.envelope:
        yield from _envelope_faults(endpoint)
    if endpoint.broker is None and len(settings.brokers) > 1:
        yield Finding(here, "there are several brokers", f"name one with broker=: {', '.join(settings.brokers)}")
    if endpoint.broker is not None and endpoint.broker not in settings.brokers:
        yield Finding(here, f'there is no broker "{endpoint.broker}"{suggestion(endpoint.broker, settings.brokers)}')
    yield from _registry_format_faults(endpoint)
    if isinstance(endpoint, Producer):
        if endpoint.name in map(replies_name, settings.brokers):
            yield Finding(here, "this name is kept for replies", "choose another")
        if endpoint.serializer and endpoint.rules:
            yield Finding(here, "has both serializer= and rules=", "keep one")
        if endpoint.key and not endpoint.captures:
            yield Finding(here, "key= names columns, but there is no source=", "give the key to enqueue()")
    if isinstance(endpoint, Consumer):
        broker = settings.brokers.get(settings.broker_name(endpoint))
        if broker and not broker.reads and (endpoint.broker or len(settings.brokers) == 1):
            yield Finding(here, f'its broker "{settings.broker_name(endpoint)}" only sends', "give it one that reads")
        if not endpoint.topics:
            yield Finding(here, "reads no topic", "list them in topics=")
        if not (endpoint.handler or endpoint.handlers or endpoint.rules):
            yield Finding(here, "has no handler", "give it handler=, handlers= or rules=")
        if endpoint.handler and endpoint.rules:
            yield Finding(here, "has both handler= and rules=", "keep one")
        producers = [producer.name for producer in settings.producers]
        for name in endpoint.suppress:
            if name not in producers:
                yield Finding(here, f'suppresses "{name}", which is no producer{suggestion(name, producers)}')
