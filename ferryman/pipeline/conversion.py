"""What the settings say of turning changes into bodies, and bodies into writes. The stages ask only here."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer, Producer
from ferryman.config.settings import Settings
from ferryman.echo import suppress
from ferryman.errors import FerrymanError, Reject
from ferryman.formats.syntax import format_named
from ferryman.formats.yaml_file import Mistakes
from ferryman.messages import Change, Incoming, Outgoing, batch, takes_batch
from ferryman.pipeline.outgoing.dict_results import returning_json
from ferryman.rules import Rules
from ferryman.rules.converter import RulesInput
from ferryman.rules.endpoints import converter_of, envelope_of, format_of
from ferryman.rules.registry_formats import registry_format
from ferryman.store.capture.documents import Shape
from ferryman.store.connection.link import current_link

Function = Callable[..., Any]


def _serializer(producer: Producer) -> Any:
    return Rules(producer.rules) if producer.rules else find(producer.serializer)


def _handlers(consumer: Consumer) -> dict[str | None, Any]:
    """By type or topic. That of None takes the rest."""
    default = Rules(consumer.rules) if consumer.rules else find(consumer.handler)
    return {None: default} | {name: find(handler) for name, handler in consumer.handlers.items()}


def shape_of(producer: Producer) -> Shape | None:
    """The document that is captured and read, if the producer has one."""
    given = producer.source.shape(producer.key) if producer.source else None
    if given and producer.envelope:
        return replace(given, marks_json_nulls=True)
    if not producer.captures or not isinstance(rules := _serializer(producer), Rules):
        return given
    shape = converter_of(producer, rules).shape()
    # The topic may depend on a column that the rules do not send.
    return replace(shape, columns=None) if producer.routed else shape


def serializer_of(producer: Producer) -> Function | None:
    """None for the default JSON body, which PostgreSQL makes by itself."""
    serializer: Function | None = _serializer(producer)
    if isinstance(serializer, Rules):
        converter = converter_of(producer, serializer)
        converter.compiled()  # a mistake in the file is no message's fault, so it stops the lane and fails none
        return batch(lambda changes: converter.serialize(changes, content_type=producer.content_type))
    if registry_format(producer):
        return serializer and returning_json(serializer)
    if serializer is None and format_of(producer).lower() != "json":
        serializer = _default_body(producer)
    return _styled(serializer, producer) if serializer and producer.xslt else serializer


def _default_body(producer: Producer) -> Function:
    syntax = format_named(format_of(producer))
    kind = producer.content_type or syntax.CONTENT_TYPE
    name = producer.source.name.rpartition(".")[2].strip('"') if producer.source else producer.name

    def body(change: Change) -> Outgoing:
        return Outgoing(None if change.deleted else syntax.dump(change.data, name), content_type=kind)

    return batch(lambda changes: [body(change) for change in changes])


def _styled(serializer: Function, producer: Producer) -> Function:
    stylesheet = envelope_of(producer).stylesheet
    assert stylesheet

    def style(result: Any) -> Any:
        if isinstance(result, list | tuple):
            return [style(each) for each in result]
        made = Outgoing(result) if isinstance(result, str | bytes) else result
        if not isinstance(made, Outgoing) or not isinstance(made.body, str | bytes):
            return result
        return replace(made, body=stylesheet(made.body), content_type=producer.content_type or stylesheet.content_type)

    def styled(given: Any) -> Any:
        return style(serializer(given))

    return batch(styled) if takes_batch(serializer) else styled


def body_check_of(producer: Producer) -> Callable[[bytes], None] | None:
    """What every body must pass, ready ones too. It raises `Reject`."""
    contract = envelope_of(producer).contract
    return contract.check if contract else None


def handlers_of(consumer: Consumer, settings: Settings) -> Callable[[Incoming], Function]:
    """What picks a message's handler. It raises `Reject` for a message that has none."""
    given = _handlers(consumer)
    if isinstance(given[None], Rules):
        # A mistake in the file is no message's fault, so it stops the lane. One type of many fails its own messages.
        converter_of(consumer, given[None]).require_incoming()
    files = {os.path.normpath(Path.cwd() / each.path) for each in given.values() if isinstance(each, Rules)}
    echoes = [producer.name for producer in settings.producers if files and _file_of(producer) in files]
    handlers = {name: _applying(consumer, h, echoes) if isinstance(h, Rules) else h for name, h in given.items()}

    def pick(message: Incoming) -> Function:
        handler: Function | None = _choose(handlers, message)
        if handler is None:
            raise Reject(f"no handler for type {message.type!r} or topic {message.topic!r}; add one to handlers=")
        return handler

    return pick


def _file_of(producer: Producer) -> str | None:
    try:
        rules = _serializer(producer)
    except FerrymanError:
        return None  # its own lanes report that, and it must not stop a consumer
    return os.path.normpath(Path.cwd() / rules.path) if isinstance(rules, Rules) else None


def _choose(handlers: dict[str | None, Any], message: Incoming) -> Any:
    return handlers.get(message.type or "") or handlers.get(message.topic) or handlers[None]


def _applying(consumer: Consumer, rules: Rules, echoes: Sequence[str]) -> Function:
    @batch
    def apply(messages: Sequence[Incoming]) -> None:
        converter = converter_of(consumer, rules)
        try:
            with suppress(*echoes) if echoes and converter.spec.rule.suppress else nullcontext():
                converter.apply(list(map(RulesInput.of, messages)), current_link())
        except Mistakes:
            converter.require_tables(current_link())
            raise

    # Asked for each message, and the same throughout a batch.
    types = cache(lambda: converter_of(consumer, rules).field_types(current_link()))
    apply.field_types = lambda message: types()  # type: ignore[attr-defined]
    return apply


def body_reader_of(consumer: Consumer) -> Callable[[Incoming, bytes], object]:
    """What turns stored bytes into the body that the handler is given. It raises `Reject`."""
    handlers, envelope = _handlers(consumer), envelope_of(consumer)
    is_xml = format_of(consumer).lower() == "xml" or bool(envelope.contract and envelope.contract.format == "xml")
    if not (is_xml or envelope.contract or any(isinstance(handler, Rules) for handler in handlers.values())):
        return (lambda message, body: body) if consumer.binary else _text

    def read(message: Incoming, body: bytes) -> object:
        if envelope.contract:
            envelope.contract.check(body)
        if isinstance(_choose(handlers, message), Rules):
            return body
        if envelope.stylesheet:
            return envelope.stylesheet(body) if consumer.binary else envelope.stylesheet.text(body)
        return body if consumer.binary else _xml_text(body) if is_xml else _text(message, body)

    return read


def _xml_text(body: bytes) -> str:
    """Decoded as it declares, and without the declaration, which would no longer be true."""
    from ferryman.formats.safe_xml import etree, parse

    return str(etree.tostring(parse(body), encoding="unicode"))


def _text(message: Incoming, body: bytes) -> str:
    try:
        return body.decode().removeprefix("\ufeff")  # several times as fast as the codec utf-8-sig
    except UnicodeDecodeError as error:
        raise Reject(
            f"the body is not UTF-8 ({error.reason} at byte {error.start}); use Consumer(binary=True)"
        ) from None
