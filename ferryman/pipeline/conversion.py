"""Finding the functions that an endpoint's settings name: its serializer, its handlers, and its checks of bodies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer, Producer
from ferryman.config.settings import Settings
from ferryman.echo import suppress
from ferryman.errors import FerrymanError, Reject
from ferryman.formats import charsets
from ferryman.formats.syntax import format_named
from ferryman.formats.yaml_file import Mistakes
from ferryman.messages import Change, Incoming, Outgoing, batch, takes_batch
from ferryman.pipeline.outgoing.dict_results import returning_json
from ferryman.rules import Rules
from ferryman.rules.converter import Converter, RulesInput
from ferryman.rules.endpoints import converter_of, envelope_of, format_of, producers_of
from ferryman.rules.mirror.declaration import Mirror, mirrors_of
from ferryman.rules.mirror.handler import MirrorHandler
from ferryman.rules.registry_formats import registry_format
from ferryman.rules.settling import Deletions, target_reader
from ferryman.store.capture.documents import Shape
from ferryman.store.connection.link import current_link

Function = Callable[..., Any]


def find_function(code: Any) -> Any:
    """Return the function that a setting names. Calling the class `Mirror` would succeed, and write nothing."""
    found = find(code)
    if found is Mirror or found is Rules:
        raise FerrymanError(f"{found.__name__} is given as a class; write {found.__name__}(...)")
    return found


def _serializer(producer: Producer) -> Any:
    """Return the producer's rules or serializer as declared, or None."""
    return Rules(producer.rules) if producer.rules else find(producer.serializer)


def _handlers(consumer: Consumer) -> dict[str | None, Any]:
    """Return the consumer's handlers by type or topic. The one under None takes all other messages."""
    default = Rules(consumer.rules) if consumer.rules else find_function(consumer.handler)
    return {None: default} | {name: find_function(handler) for name, handler in consumer.handlers.items()}


def shape_of(producer: Producer) -> Shape | None:
    """Return the shape of the document that the producer captures and reads, or None if it has no source."""
    given = producer.source.shape(producer.key) if producer.source else None
    if given and producer.envelope:
        return replace(given, marks_json_nulls=True)
    if not producer.captures or not isinstance(rules := _serializer(producer), Rules):
        return given
    shape = converter_of(producer, rules).shape()
    # The topic may depend on a column that the rules do not send.
    return replace(shape, columns=None) if producer.routed else shape


def serializer_of(producer: Producer) -> Function | None:
    """Return the function that makes the producer's bodies, or None if PostgreSQL makes the default JSON by itself."""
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
    """Return a serializer that writes the default body in the producer's format."""
    syntax = format_named(format_of(producer))
    kind = producer.content_type or syntax.CONTENT_TYPE
    name = producer.source.name.rpartition(".")[2].strip('"') if producer.source else producer.name

    def body(change: Change) -> Outgoing:
        return Outgoing(None if change.deleted else syntax.dump(change.data, name), content_type=kind)

    return batch(lambda changes: [body(change) for change in changes])


def _styled(serializer: Function, producer: Producer) -> Function:
    """Return a serializer that passes each of this one's bodies through the producer's stylesheet."""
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
    """Return the function that checks each body against the producer's contract, or None. It raises `Reject`."""
    contract = envelope_of(producer).contract
    return contract.check if contract else None


def handlers_of(consumer: Consumer, settings: Settings) -> Callable[[Incoming], Function]:
    """Return the function that picks a message's handler. It raises `Reject` for a message that has none."""
    given = _handlers(consumer)
    if isinstance(given[None], Rules):
        # A mistake in the file is no message's fault, so it stops the lane. One type of many fails its own messages.
        converter_of(consumer, given[None]).require_incoming()
    echoes = _echoes(given, settings)
    handlers = {name: _applying(consumer, h, echoes) if isinstance(h, Rules) else h for name, h in given.items()}
    mirrors = MirrorHandler(partial(_choose, given), _mirrored(settings))
    handlers |= {name: mirrors for name, handler in given.items() if isinstance(handler, Mirror)}

    def pick(message: Incoming) -> Function:
        handler: Function | None = _choose(handlers, message)
        if handler is None:
            raise Reject(f"no handler for type {message.type!r} or topic {message.topic!r}; add one to handlers=")
        return handler

    return pick


def _echoes(handlers: dict[str | None, Any], settings: Settings) -> list[str]:
    """Return the producers that send by the same rules files as these handlers apply."""
    return producers_of(settings.producers, [each.path for each in handlers.values() if isinstance(each, Rules)])


def _mirrored(settings: Settings) -> Iterator[tuple[str, Mirror]]:
    """Yield each topic of the deployment that has a mirror, with that mirror."""
    for consumer in settings.consumers:
        try:
            yield from mirrors_of(consumer)
        except FerrymanError:
            continue  # its own lanes report a handler that cannot be imported


def _choose(handlers: dict[str | None, Any], message: Incoming) -> Any:
    """Return a message's handler."""
    return _for_type_or_topic(handlers, message.type, message.topic)


def _for_type_or_topic(handlers: dict[str | None, Any], type: str | None, topic: str) -> Any:
    """Return the handler for the type, or else for the topic, or else the default one."""
    return handlers.get(type or "") or handlers.get(topic) or handlers[None]


def _applying(consumer: Consumer, rules: Rules, echoes: Sequence[str]) -> Function:
    """Return a batch handler that applies the rules. The producers in `echoes` do not capture its writes."""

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


def declared_handlers(consumer: Consumer) -> Callable[[str | None, str], Any]:
    """Return a function that gives the function, `Mirror` or `Rules` for a message's type and topic, or None."""
    return partial(_for_type_or_topic, _handlers(consumer))


def rules_for(consumer: Consumer) -> Callable[[str | None, str], Converter | None]:
    """Return a function that gives the rules for a message's type and topic, or None if no rules apply it."""
    declared = declared_handlers(consumer)

    def pick(type: str | None, topic: str) -> Converter | None:
        handler = declared(type, topic)
        return converter_of(consumer, handler) if isinstance(handler, Rules) else None

    return pick


def tombstone_handler_of(consumer: Consumer, settings: Settings) -> Function:
    """Return a handler that applies the tombstones of all the consumer's rules in one statement.

    Rows of different tables that refer to each other can be deleted in no other way.
    """
    pick = rules_for(consumer)

    @batch
    def delete(messages: Sequence[Incoming]) -> None:
        link, by_rules = current_link(), defaultdict(list)
        for message in messages:
            if converter := pick(message.type, message.topic):
                by_rules[converter].append(RulesInput.of(message))
        deletions = Deletions(link, target_reader(link))
        echoes = _echoes(_handlers(consumer), settings) if any(it.spec.rule.suppress for it in by_rules) else []
        with suppress(*echoes) if echoes else nullcontext():
            for converter, tombstones in by_rules.items():
                converter.apply(tombstones, link, statements=deletions.statements)
            deletions.require_possible()
            deletions.run()

    types = cache(lambda converter: converter.field_types(current_link()))
    delete.field_types = lambda message: types(pick(message.type, message.topic))  # type: ignore[attr-defined]
    return delete


def body_reader_of(consumer: Consumer) -> Callable[[Incoming, bytes], object]:
    """Return the function that turns stored bytes into the handler's body. It raises `Reject`."""
    handlers, envelope = _handlers(consumer), envelope_of(consumer)
    is_xml = format_of(consumer).lower() == "xml" or bool(envelope.contract and envelope.contract.format == "xml")
    if not (is_xml or envelope.contract or any(isinstance(handler, Rules) for handler in handlers.values())):
        return (lambda message, body: body) if consumer.binary else _text

    def read(message: Incoming, body: bytes) -> object:
        document = charsets.as_declared(body, message.content_type)
        if envelope.contract:
            envelope.contract.check(document)
        if isinstance(_choose(handlers, message), Rules):
            return document
        if envelope.stylesheet:
            return envelope.stylesheet(document) if consumer.binary else envelope.stylesheet.text(document)
        return body if consumer.binary else _xml_text(document) if is_xml else _text(message, body)

    return read


def _xml_text(body: str | bytes) -> str:
    """Decode XML by its declared encoding, and drop the declaration, which would no longer be true."""
    from ferryman.formats.safe_xml import etree, parse

    return str(etree.tostring(parse(body), encoding="unicode"))


def _text(message: Incoming, body: bytes) -> str:
    """Decode a body by the charset of its content type, or else as UTF-8."""
    if message.content_type and isinstance(text := charsets.as_declared(body, message.content_type), str):
        return text
    try:
        return body.decode().removeprefix("\ufeff")  # several times as fast as the codec utf-8-sig
    except UnicodeDecodeError as error:
        raise Reject(
            f"the body is not UTF-8 ({error.reason} at byte {error.start}); use Consumer(binary=True)"
        ) from None
