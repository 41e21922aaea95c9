"""Brokers as AsyncAPI's servers. Only an address and the kind of login are taken from a broker's settings."""

import re
from typing import Any
from urllib.parse import unquote, urlsplit

from ferryman.transports.protocol import Broker

Json = dict[str, Any]

KAFKA_BINDING = {"bindingVersion": "0.5.0"}
AMQP_BINDING = {"bindingVersion": "0.3.0"}

_SASL = {"PLAIN": "plain", "SCRAM-SHA-256": "scramSha256", "SCRAM-SHA-512": "scramSha512", "GSSAPI": "gssapi"}
_TEXT = {"type": "string"}
_EVENT = {
    "id": "Unique, and the same on a repeat.",
    "source": "The name of the deployment that sent it.",
    "type": "The message's type.",
    "time": "When it was registered, in RFC 3339.",
    "sequence": "Rises within a key. It has 20 digits, so it also sorts as text.",
    "specversion": "The version of CloudEvents, 1.0.",
}
_STATE = "The producer's name, if the message is the whole state of its key."
# For each kind of broker, the headers that every message has, and those that only some have.
_HEADERS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "Kafka": (
        {f"ce_{name}": meaning for name, meaning in _EVENT.items()},
        {
            "content-type": "The body's media type.",
            "ce_fmstate": _STATE,
            "reply_to": "The topic for the answer to a request.",
            "correlation_id": "What ties a reply to its request.",
        },
    ),
    "RabbitMQ": (
        {"ce_sequence": _EVENT["sequence"]},
        {
            "ferryman-key": "The message's key.",
            "ferryman-deleted": "True if the key was deleted. The body is then empty.",
            "ce_fmstate": _STATE,
        },
    ),
    "Webhook": (
        {f"ce-{name}": meaning for name, meaning in _EVENT.items()}
        | {"ce-fmtopic": "The topic.", "webhook-id": _EVENT["id"], "webhook-timestamp": "When it was sent."},
        {
            "ce-subject": "The message's key.",
            "ce-fmstate": _STATE,
            "ce-fmtombstone": "Present if the key was deleted.",
            "webhook-signature": "The signature, as in Standard Webhooks.",
        },
    ),
}


def server_of(broker: Broker) -> Json:
    """Return the Server Object. An address that is left to the environment and is not set becomes a variable."""
    shown = broker.describe()
    if shown.get("kind") == "Kafka":
        return _kafka(shown)
    if shown.get("kind") not in _HEADERS:
        return {"host": "unknown", "protocol": type(broker).__name__.lower()}
    if shown["url"].startswith("$"):
        return _at(shown["url"]) | {"protocol": "amqp"}
    url = urlsplit(shown["url"])
    server = _at(url.netloc.rpartition("@")[2]) | {"protocol": url.scheme.lower()}
    if shown["kind"] == "RabbitMQ":
        server |= {"pathname": f"/{unquote(url.path[1:]).lstrip('/')}", "security": [{"type": "userPassword"}]}
    return server


def headers_of(broker: Broker) -> Json | None:
    """Return the schema of the headers that Ferryman sends through a broker, if it is one of Ferryman's own."""
    if (kind := broker.describe().get("kind")) not in _HEADERS:
        return None
    always, sometimes = _HEADERS[kind]
    properties = {name: _TEXT | {"description": meaning} for name, meaning in (always | sometimes).items()}
    if "ferryman-deleted" in properties:
        properties["ferryman-deleted"]["type"] = "boolean"
    return {"type": "object", "properties": properties, "required": list(always)}


def _kafka(shown: dict[str, str]) -> Json:
    first, *others = shown["bootstrap.servers"].split(",")
    security = shown.get("security.protocol", "plaintext").lower()
    server = _at(first) | {"protocol": "kafka-secure" if security.endswith("ssl") else "kafka"}
    if others:
        server["description"] = f"The other bootstrap servers are {', '.join(others)}."
    mechanism = shown.get("sasl.mechanism") or shown.get("sasl.mechanisms", "GSSAPI")
    if security.startswith("sasl") and mechanism.upper() in _SASL:
        server["security"] = [{"type": _SASL[mechanism.upper()]}]
    elif "ssl.certificate.pem" in shown or "ssl.certificate.location" in shown:
        server["security"] = [{"type": "X509"}]
    if registry := shown.get("schema.registry.url"):
        public = re.sub(r"(?<=://).*@|[?#].*", "", registry).split(",")[0]
        server["bindings"] = {"kafka": {"schemaRegistryUrl": public} | KAFKA_BINDING}
    return server


def _at(host: str) -> Json:
    if not host.startswith("$"):
        return {"host": host}
    return {"host": f"{{{host[1:]}}}", "variables": {host[1:]: {"description": "The environment variable."}}}
