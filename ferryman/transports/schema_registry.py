"""A schema registry that speaks Confluent's API, reached through confluent-kafka's client."""

import os
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from ferryman.errors import FerrymanError, Outage, describe, missing_extra, suggestion
from ferryman.masking import MASK, is_secret, masked

Answer = TypeVar("Answer")

URL_VARIABLE = "SCHEMA_REGISTRY_URL"
ID_SECONDS = 60
"""How long a subject's schema id is used before it is asked for again. A restored registry may give another."""

_VARIABLES = {
    "basic.auth.user.info": "SCHEMA_REGISTRY_USER_INFO",
    "ssl.ca.location": "SCHEMA_REGISTRY_CA_FILE",
    "ssl.certificate.location": "SCHEMA_REGISTRY_CERT_FILE",
    "ssl.key.location": "SCHEMA_REGISTRY_KEY_FILE",
}
# The stages try again by themselves, and must not hold a transaction open meanwhile.
_DEFAULTS = {"timeout": 5, "max.retries": 0}
_SUBJECTS = {"topic": "{topic}-{part}", "record": "{record}", "topic_record": "{topic}-{record}"}
# A 404 with any other code comes from a wrong address or from a proxy, and says nothing about a schema.
_ABSENT = (40401, 40402, 40403)
_REFUSED = (409, 422)


class SchemaText(NamedTuple):
    """A schema as a registry holds it.

    Attributes:
        type: `AVRO`, `JSON` or `PROTOBUF`.
        text: The schema itself.
        references: The subject and version of each schema that it refers to.
    """

    type: str
    text: str
    references: tuple[tuple[str, int], ...] = ()


class Refused(FerrymanError):
    """The registry does not accept a schema, because it is invalid or incompatible with the subject's others."""


class SchemaRegistry:
    """Registers and finds schemas, and remembers the answers. The threads of a process share one.

    Any call raises `Outage` if the registry is away or refuses the login.

    Args:
        given: An address, or the settings of confluent-kafka's `SchemaRegistryClient`, to which
            `auto.register.schemas` and `subject.name.strategy` may be added. Without an address, the environment's
            is used, together with the environment's credentials.
        prefix: What the cluster puts before each topic's name.
    """

    def __init__(self, given: str | Mapping[str, Any] | None = None, prefix: str = "") -> None:
        if not isinstance(given, str | Mapping | None):
            raise FerrymanError('Kafka: schema_registry= must be an address, or settings such as {"url": ...}')
        settings = {"url": given} if isinstance(given, str) else dict(given or {})
        settings = {name: value for name, value in settings.items() if value is not None}
        if not settings.get("url"):
            found = {name: value for name, variable in _VARIABLES.items() if (value := os.environ.get(variable))}
            settings = found | settings | {"url": os.environ.get(URL_VARIABLE, "").strip()}
        self.registers = str(settings.pop("auto.register.schemas", True)).lower() != "false"
        self.strategy = str(settings.pop("subject.name.strategy", "topic"))
        if self.strategy not in _SUBJECTS:
            hint = suggestion(self.strategy, _SUBJECTS) or f"; use {', '.join(_SUBJECTS)}"
            raise FerrymanError(f'the schema registry has no subject.name.strategy "{self.strategy}"{hint}')
        self.url: str = settings["url"]
        self.prefix = prefix
        self._settings = {name: os.fspath(it) if isinstance(it, os.PathLike) else it for name, it in settings.items()}
        self._ids: dict[tuple[str, SchemaText], tuple[int, float]] = {}
        self._schemas: dict[int, tuple[SchemaText, float]] = {}

    def __str__(self) -> str:
        return f"the schema registry at {masked(self.url)}"

    def describe(self) -> dict[str, str]:
        """Return its settings for display, with secrets masked. There are none if it has no address."""
        shown = {name: MASK if is_secret(name) else masked(str(value)) for name, value in self._settings.items()}
        return {f"schema.registry.{name}": value for name, value in shown.items()} if self.url else {}

    def subject(self, topic: str, part: str, record: str) -> str:
        """Return the subject for the `part` ("key" or "value") of a topic's messages, given the schema's name."""
        return _SUBJECTS[self.strategy].format(topic=self.prefix + topic, part=part, record=record)

    def id_of(self, subject: str, schema: SchemaText) -> int:
        """Return the schema's id, and register it under the subject if it is new there. Raises `Refused`."""
        number, expires = self._ids.get((subject, schema), (0, 0.0))
        if time.monotonic() >= expires:
            # Looking it up first needs no right to write.
            found = self.find(subject, schema)
            number = self._register(subject, schema) if found is None else found
            self._ids[subject, schema] = (number, time.monotonic() + ID_SECONDS)
        return number

    def schema(self, number: int) -> SchemaText | None:
        """Return the schema that has this id, or None if there is none."""
        schema, expires = self._schemas.get(number, (None, 0.0))
        if time.monotonic() >= expires and (schema := self._ask(lambda client: _text(client.get_schema(number)))):
            self._schemas[number] = (schema, time.monotonic() + ID_SECONDS)
        return schema

    def find(self, subject: str, schema: SchemaText) -> int | None:
        """Return the schema's id if the subject has it already."""
        return self._ask(lambda client: client.lookup_schema(subject, _for_client(schema)).schema_id)

    def version(self, subject: str, version: int | str = "latest") -> SchemaText | None:
        """Return one version of a subject, or None if there is no such subject or version."""
        return self._ask(lambda client: _text(client.get_version(subject, version).schema))

    def versions(self, subject: str) -> list[int]:
        """Return the numbers of a subject's versions, the latest first."""
        return sorted(self._ask(lambda client: client.get_versions(subject)) or (), reverse=True)

    def with_references(self, schema: SchemaText) -> list[str]:
        """Return the texts of all that a schema refers to, each before its first use, and then its own."""
        texts: list[str] = []
        for subject, version in schema.references:
            if (referred := self.version(subject, version)) is None:
                raise FerrymanError(f'it refers to version {version} of "{subject}", which the registry does not have')
            texts += self.with_references(referred)
        return [*dict.fromkeys(texts), schema.text]

    def conflict(self, subject: str, schema: SchemaText) -> int | None:
        """Return a version of the subject that the registry finds the schema incompatible with, if there is one."""
        versions = self.versions(subject)
        if len(versions) > 1 and not self._level(subject).endswith("_TRANSITIVE"):
            del versions[1:]

        def conflicts(version: int) -> bool:
            return self._ask(lambda client: client.test_compatibility(subject, _for_client(schema), version)) is False

        return next(filter(conflicts, versions), None)

    def subjects(self) -> list[str]:
        """Return the names of all its subjects."""
        return self._ask(lambda client: client.get_subjects(), absent=()) or []

    def require_configured(self) -> None:
        """Raise if it has no address, a setting is wrong or the extra is missing. This asks no server."""
        _ = self._client

    def _level(self, subject: str) -> str:
        # Registries differ in whether they call it `compatibility` or `compatibilityLevel`.
        def level(name: str | None) -> Any:
            config = self._ask(lambda client: client.get_config(name), absent=(*_ABSENT, 40408))
            return config and (config.compatibility_level or config.compatibility)

        level_found = level(subject) or level(None)
        return str(getattr(level_found, "value", level_found))

    def _register(self, subject: str, schema: SchemaText) -> int:
        if not self.registers:
            raise Refused(f'the subject "{subject}" does not have this schema, and auto.register.schemas is off')
        try:
            number = self._ask(lambda client: client.register_schema(subject, _for_client(schema)), absent=())
        except Refused as error:
            raise Refused(f'the schema registry refuses a new version of "{subject}": {error}') from None
        assert number is not None
        return int(number)

    def _ask(self, question: Callable[[Any], Answer], absent: tuple[int, ...] = _ABSENT) -> Answer | None:
        """Make one call of the client. Returns None if the registry answers with one of the `absent` codes."""
        client = self._client
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        try:
            client.clear_caches()  # its own never expire
            return question(client)
        except SchemaRegistryError as error:
            status, said = error.http_status_code, self._scrub(" ".join(str(error.error_message).split()))[:500]
            if status == 404 and error.error_code in absent:
                return None
            if status in _REFUSED:
                raise Refused(said) from None
            trouble = "refuses the login" if status == 401 else "denies access" if status == 403 else "fails"
            raise Outage(f"{self} {trouble} with status {status}: {said}") from None
        except Exception as error:  # the client passes on whatever its HTTP, TLS and OAuth libraries raise
            raise Outage(f"{self} cannot be reached: {self._scrub(describe(error))}") from None

    @cached_property
    def _client(self) -> Any:
        if not self.url:
            raise FerrymanError(f"there is no schema registry; set {URL_VARIABLE}, or Kafka(schema_registry=...)")
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient
        except ImportError:
            raise missing_extra("a schema registry", "avro") from None
        if not all(url.strip().startswith(("http://", "https://")) for url in self.url.split(",")):
            raise FerrymanError("the schema registry's address must begin with http:// or https://")
        try:
            return SchemaRegistryClient(_DEFAULTS | self._settings)
        except (ValueError, TypeError, OSError) as error:
            raise FerrymanError(f"the schema registry's settings are wrong: {self._scrub(describe(error))}") from None

    def _scrub(self, text: str) -> str:
        return masked(text, [str(value) for name, value in self._settings.items() if is_secret(name) and value])


def _for_client(schema: SchemaText) -> Any:
    from confluent_kafka.schema_registry import Schema

    return Schema(schema.text, schema.type)


def _text(schema: Any) -> SchemaText:
    references = tuple((it.subject, it.version) for it in schema.references or ())
    return SchemaText(schema.schema_type or "AVRO", schema.schema_str, references)
