"""A message in a schema registry's wire format, as JSON for people to read."""

from dataclasses import dataclass

from ferryman import exact_json
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, Reject, describe
from ferryman.formats import framing
from ferryman.operations.messages import Detail, MessageFilter
from ferryman.rules.registry_formats import registry_format


@dataclass(frozen=True)
class Unframed:
    """What the registry's schemas make of a message.

    Attributes:
        schema_id: The id that its body is framed with.
        body: The body as JSON, if it could be decoded.
        key: The same for the key, if that is framed.
        fault: Why the body or the key could not be decoded.
    """

    schema_id: int | None = None
    body: bytes | None = None
    key: bytes | None = None
    fault: str | None = None


def unframed(settings: Settings, message: Detail) -> Unframed:
    """Decode a message's body and key, as far as they are framed. A registry that is away is a `fault`."""
    schema_id, key_id = framing.schema_id(message.body), framing.schema_id(message.raw_key)
    endpoint = settings.endpoints[MessageFilter(message.summary.direction).kind].get(message.summary.endpoint)
    if not (schema_id or key_id):
        return Unframed()
    body = key = fault = None
    try:
        # A message outlives the settings that it came under, so any registry that is at hand is tried.
        broker = settings.broker_of(endpoint) if endpoint else next(iter(settings.brokers.values()))
        if not (broker.schema_registry.url or (endpoint and registry_format(endpoint))):
            return Unframed()
        unframe = framing.Unframer(broker.schema_registry)
        if schema_id and message.body:
            body = exact_json.encode(unframe(message.body))
        if key_id and message.raw_key and not (endpoint and endpoint.key_format == "text"):
            key = exact_json.encode(unframe(message.raw_key, "key"))
    except (FerrymanError, Reject) as error:
        fault = describe(error)
    return Unframed(schema_id, body, key, fault)
