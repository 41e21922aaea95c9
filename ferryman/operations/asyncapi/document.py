"""Producers and consumers as AsyncAPI's channels, operations and messages."""

import re
from collections.abc import Hashable
from hashlib import sha256
from typing import Any

from ferryman import exact_json
from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.formats.syntax import format_named
from ferryman.operations.asyncapi import payloads
from ferryman.operations.asyncapi.servers import AMQP_BINDING, KAFKA_BINDING, headers_of, server_of
from ferryman.operations.migrate import tree_of
from ferryman.pipeline.outgoing.encoding import CONTENT_TYPES
from ferryman.rules import Rules
from ferryman.rules.endpoints import converter_of, envelope_of, format_of, rules_of
from ferryman.rules.registry_formats import registry_format

Json = dict[str, Any]

_PLACEHOLDER = re.compile(r"\{([^{}:!]*)[^{}]*\}")


def document(settings: Settings, version: str | None = None) -> Json:
    """Return the deployment's AsyncAPI document. It reads the tables' definitions, and asks no broker or registry.

    Args:
        settings: The deployment.
        version: The version to give the document. By default it is a digest of the rest, which changes with it.
    """
    builder = _Builder(settings)
    for endpoint in (*settings.producers, *settings.consumers):
        try:
            builder.add(endpoint)
        except FerrymanError as error:
            raise FerrymanError(f"{endpoint}: {error}") from error
    parts = {"servers": builder.servers, "channels": builder.channels, "operations": builder.operations}
    parts["components"] = {"messages": builder.messages, "schemas": builder.schemas}
    info = {"title": settings.name, "version": version or sha256(exact_json.encode(parts)).hexdigest()[:12]}
    return {"asyncapi": "3.0.0", "info": info, **parts}


class _Builder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ids: dict[tuple[str, str, tuple[Hashable, ...]], str] = {}
        self.servers = {self._id("server", name): server_of(broker) for name, broker in settings.brokers.items()}
        self.channels: Json = {}
        self.operations: Json = {}
        self.messages: Json = {}
        self.schemas: Json = {}

    def add(self, endpoint: Endpoint) -> None:
        envelope_of(endpoint)  # refuses a contract that cannot be read
        if isinstance(endpoint, Producer):
            self._add_producer(endpoint)
        elif isinstance(endpoint, Consumer):
            self._add_consumer(endpoint)

    def _add_producer(self, producer: Producer) -> None:
        broker, tree = self._settings.broker_of(producer), tree_of(producer)
        name = self._id("message", producer.name, producer.kind)
        message = self._message(name, producer, payloads.sent_payload(producer, tree, _payload_pointer(name)))
        message["name"] = producer.message_type
        if content_type := _content_type(producer):
            message["contentType"] = content_type
        if producer.captures and not (producer.serializer or producer.envelope):
            message["description"] = "The state of one key. A message with no body says that the key was deleted."
        if headers := headers_of(broker):
            shared = self._id("headers", f"{broker.describe()['kind']}Headers")
            self.schemas[shared], message["headers"] = headers, {"$ref": f"#/components/schemas/{shared}"}
        if broker.describe().get("kind") == "Kafka":
            binding = message.setdefault("bindings", {"kafka": dict(KAFKA_BINDING)})["kafka"]
            binding["key"] = payloads.sent_key(producer, tree)
        topic = None if callable(producer.topic) else self._settings.topic_of(producer)
        self._operation(producer, "send", self._channel(producer, topic), [name])

    def _add_consumer(self, consumer: Consumer) -> None:
        subscription, shown = self._settings.subscription(consumer), self._settings.broker_of(consumer).describe()
        default = Rules(consumer.rules) if consumer.rules else consumer.handler
        names: dict[str | None, str] = {}
        for selector, handler in [*consumer.handlers.items(), *([(None, default)] if default else [])]:
            label = consumer.name if selector is None else f"{consumer.name}.{selector}"
            name = names[selector] = self._id("message", label, consumer.kind, consumer.name)
            payload = payloads.received_payload(consumer, find(handler), _payload_pointer(name))
            self._message(name, consumer, payload)["name"] = selector or consumer.name
        for topic in consumer.topics:
            # A handler that is chosen by its topic takes all of that topic that no type claims.
            others = {None if topic in names else topic, *consumer.topics} - {topic}
            taken = [name for selector, name in names.items() if selector not in others]
            exchanges: list[str | None] = [*consumer.exchanges] if shown.get("kind") == "RabbitMQ" else []
            for exchange in exchanges or [None]:
                operation = self._operation(consumer, "receive", self._channel(consumer, topic, exchange), taken)
                if shown.get("kind") == "Kafka":
                    group = {"type": "string", "enum": [shown.get("prefix", "") + subscription.group]}
                    operation["bindings"] = {"kafka": {"groupId": group} | KAFKA_BINDING}
                elif shown.get("kind") == "RabbitMQ":
                    operation["description"] = f"Through the queue {subscription.queue or subscription.group}."

    def _message(self, name: str, endpoint: Endpoint, payload: Json | None) -> Json:
        message: Json = {"payload": payload} if payload else {}
        if registry_format(endpoint):
            framed = {"schemaIdLocation": "payload", "schemaIdPayloadEncoding": "confluent"}
            message["bindings"] = {"kafka": framed | KAFKA_BINDING}
        self.messages[name] = message
        return message

    def _channel(self, endpoint: Endpoint, topic: str | None, exchange: str | None = None) -> str:
        """Return the id of the channel for a topic, a template or a mask. None is a topic that a function chooses."""
        broker, shown = self._settings.broker_name(endpoint), self._settings.broker_of(endpoint).describe()
        exchange = exchange or shown.get("exchange")
        name = self._id("channel", topic or endpoint.name, broker, exchange, topic is None)
        if name in self.channels:
            return name
        server = {"$ref": f"#/servers/{self._id('server', broker)}"}
        channel = self.channels[name] = {"address": None, "servers": [server], "messages": {}}
        if shown.get("kind") == "Webhook":
            channel["description"] = "Requests to the webhook. Its path is left out, as that may hold a token."
        elif topic is None:
            channel["description"] = "Each message chooses its topic."
        else:
            address = _PLACEHOLDER.sub(lambda found: f"{{{_identifier(found[1])}}}", topic)
            channel["address"] = shown.get("prefix", "") + address
            if fields := _PLACEHOLDER.findall(topic):
                channel["parameters"] = {_identifier(it): {"description": f"The row's {it}."} for it in fields}
        if shown.get("kind") == "RabbitMQ":
            binding = {"is": "routingKey", "exchange": {"name": exchange, "type": "topic", "durable": True}}
            channel["bindings"] = {"amqp": binding | AMQP_BINDING}
        return name

    def _operation(self, endpoint: Endpoint, action: str, channel: str, messages: list[str]) -> Json:
        self.channels[channel]["messages"] |= {name: {"$ref": f"#/components/messages/{name}"} for name in messages}
        operation = self.operations[self._id("operation", f"{action}_{endpoint.name}", channel)] = {
            "action": action,
            "summary": f"The {endpoint}.",
            "channel": {"$ref": f"#/channels/{channel}"},
            "messages": [{"$ref": f"#/channels/{channel}/messages/{name}"} for name in messages],
        }
        return operation

    def _id(self, section: str, name: str, *identity: Hashable) -> str:
        """Return an id that AsyncAPI allows, made from `name`. It gets a number if another thing has that id."""
        if (section, name, identity) not in self._ids:
            taken = {it for (of, *_), it in self._ids.items() if of == section}
            numbered = (f"{_identifier(name)}_{number}" for number in range(2, len(taken) + 3))
            self._ids[section, name, identity] = next(it for it in (_identifier(name), *numbered) if it not in taken)
        return self._ids[section, name, identity]


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_") or "any"


def _payload_pointer(message: str) -> str:
    return f"#/components/messages/{message}/payload"


def _content_type(producer: Producer) -> str | None:
    """Return the media type of a producer's bodies, or None if only its own code knows it."""
    if producer.content_type:
        return producer.content_type
    if framed := registry_format(producer):
        return CONTENT_TYPES["AVRO" if framed == "avro" else "JSON"]
    converter = next((converter_of(producer, rules) for rules in rules_of(producer)), None)
    if stylesheet := (converter.envelope if converter else envelope_of(producer)).stylesheet:
        return stylesheet.content_type
    if converter or not producer.serializer:
        return (converter.syntax if converter else format_named(format_of(producer))).CONTENT_TYPE
    return None
