"""Finds options that are set but can have no effect, because of what else the settings say.

Each is a warning and not an error, because such settings run, and did so in earlier releases.
"""

from collections.abc import Iterator

from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.events import Event, OnMessage
from ferryman.config.settings import Settings
from ferryman.config.sources import Part, RecordSet, Table, names
from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.flows import declaring
from ferryman.flows.folder import LoadedFlow, read_folder
from ferryman.jobs.kinds import KINDS
from ferryman.operations import envelope_faults
from ferryman.pipeline import conversion
from ferryman.rules import Rules
from ferryman.rules.endpoints import converter_of, rules_of
from ferryman.rules.registry_formats import FORMATS, registry_format
from ferryman.store.capture.catalog import relation
from ferryman.store.reports.message_filter import FINISHED
from ferryman.transports.kafka import Kafka
from ferryman.transports.rabbitmq import RabbitMQ


def of_endpoint(settings: Settings, endpoint: Endpoint) -> Iterator[Finding]:
    """Yield the unused options of one producer or consumer. This imports its functions, and asks no server."""
    if not _is_importable(endpoint):
        return
    yield from (_unused(endpoint, option, reason) for option, reason in envelope_faults.unused(endpoint))
    if endpoint.key_format and not registry_format(endpoint):
        yield _unused(endpoint, "key_format=", "no schema registry is used", 'set format="avro"')
    if isinstance(endpoint, Producer):
        yield from _of_producer(endpoint)
    if isinstance(endpoint, Consumer):
        yield from _of_subscription(settings, endpoint)
        yield from _of_consumer(settings, endpoint)


def of_parts(producer: Producer) -> Iterator[Finding]:
    """Yield the parts and followed references that a producer's rules do not send. This needs a database connection."""
    if not (producer.captures and _is_importable(producer)):
        return
    for spec in (spec for rules in rules_of(producer) for spec in converter_of(producer, rules).spec.walk()):
        if spec.rule.only == "in":
            followed = (it.places["follow"] for it in spec.walk() if it.rule.follow)
            yield from (
                _unused(place, "follow: true", "only: in keeps the field from being sent") for place in followed
            )
    if not (isinstance(producer.source, Table) and producer.source.parts):
        return
    if rules_of(producer) and (shape := conversion.shape_of(producer)):
        read = {branch.table for branch in shape.branches if branch.many}
        for table in producer.source.parts:
            if relation(table).sql not in read:
                yield _unused(producer, f'the part "{table}"', "the rules do not read it", "add it to the rules")


def of_jobs(settings: Settings) -> Iterator[Finding]:
    """Yield the unused options of events, flows, pools and the retention job."""
    for event in settings.events:
        yield from _of_event(event)
    keep = settings.retention
    records = [getattr(keep, status) for statuses in FINISHED.values() for status in statuses]
    if keep.bodies and all(period is not None and period <= keep.bodies for period in records):
        yield _unused("settings", "Retention(bodies=)", "no finished message is kept that long", "shorten it")
    if settings.flow_vars and not settings.flows:
        yield _unused("settings", "flow_vars=", "there are no flows", "name their folder in flows=")
    flows, faults = read_folder(settings)
    yield from _of_letter_case(settings, flows)
    # A flow that cannot be read may be the one that uses a pool.
    if all(fault.severity == "warning" for fault in faults):
        used = {it.pool for it in declaring.reactions(settings, flows)} | {kind.pool for kind in KINDS.values()}
        for pool in sorted(settings.pools.keys() - used):
            yield _unused("settings", f'the pool "{pool}"', "no event handler or flow runs in it")


def _of_letter_case(settings: Settings, flows: list[LoadedFlow]) -> Iterator[Finding]:
    """Warn of a flow's trigger or pool that differs from a declared one only in letter case, and so is a new one."""
    events = [event.name for event in settings.events]
    for it in flows:
        named = [("trigger", list(it.flow.triggers), events), ("pool", [it.flow.pool], list(settings.pools))]
        for option, given, declared in named:
            by_lower_case = {name.lower(): name for name in declared}
            for name in given:
                if name not in declared and (meant := by_lower_case.get(name.lower())):
                    cause = f'the {option} "{name}" is not the settings\' "{meant}", because letter case counts'
                    yield Finding(it.file.location([option]), cause, f'write "{meant}"', "warning")


def _is_importable(endpoint: Endpoint) -> bool:
    """Return whether the endpoint's functions can be imported. If not, another check reports it."""
    try:
        rules_of(endpoint)
    except FerrymanError:
        return False
    return True


def _unused(location: object, option: str, reason: str, alternative: str = "") -> Finding:
    fix = f"{alternative}, or remove it" if alternative else "remove it"
    return Finding(str(location), f"{option} has no effect, because {reason}", fix, "warning")


def _of_producer(producer: Producer) -> Iterator[Finding]:
    rules, source, body_format = rules_of(producer), producer.source, producer.format.lower()
    if producer.on_capture_error != "record" and not producer.captures:
        yield _unused(producer, "on_capture_error=", "nothing is captured without source= or rules=")
    if producer.limits and producer.limits.lag is not None:
        yield _unused(producer, "Limits(lag=)", "only a consumer has lag", "use oldest=")
    converts = producer.serializer or rules or producer.xslt or producer.contract or body_format != "json"
    if producer.timeout and not (converts or producer.routed):
        yield _unused(producer, "timeout=", "there is no serializer to time")
    if producer.wait_timeout != Producer.wait_timeout and not (converts or producer.routed):
        yield _unused(producer, "wait_timeout=", "there is no serializer that could raise Again")
    if isinstance(source, RecordSet) and producer.key and names(producer.key) != names(source.by):
        yield _unused(producer, "RecordSet(by=)", "key= groups the rows instead", "give key= the same columns")
    if rules:
        yield from _overridden_by_rules(producer, rules)
        parts = source.parts.values() if isinstance(source, Table) else ()
        if any(isinstance(it, Table | RecordSet | Part) and it.lookups for it in (source, *parts)):
            yield _unused(producer, "lookups=", "the rules choose what is sent", "give their references follow: true")
        if any(isinstance(it, Table | RecordSet | Part) and it.columns is not None for it in (source, *parts)):
            yield _unused(producer, "columns=", "the rules choose what is sent", "drop the other fields from the rules")
    elif producer.serializer and body_format not in ("json", *FORMATS) and not (body_format == "xml" and producer.xslt):
        yield _unused(producer, f'format="{producer.format}"', "the serializer makes the body itself", "use rules=")


def _of_consumer(settings: Settings, consumer: Consumer) -> Iterator[Finding]:
    for producer in settings.producers:
        if producer.name in consumer.suppress and not producer.captures:
            reason = "that producer captures no table, and enqueue() is never suppressed"
            yield _unused(consumer, f'suppress=["{producer.name}"]', reason)
    rules, body_format = rules_of(consumer), consumer.format.lower()
    handlers = filter(None, [consumer.handler, *consumer.handlers.values()])
    if all(isinstance(find(handler), Rules) for handler in handlers):
        yield from _overridden_by_rules(consumer, rules)
        if consumer.binary:
            yield _unused(consumer, "binary=", "rules always read the body's bytes")
    elif body_format not in ("json", *FORMATS) and all(it.format or it.xslt for it in rules):
        option = f'format="{consumer.format}"'
        if body_format != "xml":
            reason = "only rules read this format, and a handler function gets the body as it came"
            yield _unused(consumer, option, reason, "use rules=")
        elif consumer.binary and not consumer.xslt:
            yield _unused(consumer, option, "binary=True gives the handler the bytes as they came")


def _overridden_by_rules(endpoint: Endpoint, rules: list[Rules]) -> Iterator[Finding]:
    """Yield the endpoint's options that its `Rules(...)` override with their own."""
    own_formats = [(it.format or ("xml" if it.xslt else endpoint.format)).lower() for it in rules]
    if endpoint.format.lower() not in ("json", *own_formats):
        yield _unused(endpoint, f'format="{endpoint.format}"', "Rules(...) names another format")
    if endpoint.xslt and all(it.xslt and str(it.xslt) != str(endpoint.xslt) for it in rules):
        yield _unused(endpoint, "xslt=", "Rules(...) names another stylesheet")


def _of_subscription(settings: Settings, consumer: Consumer) -> Iterator[Finding]:
    broker = settings.broker_of(consumer)
    if isinstance(broker, Kafka):
        # On RabbitMQ, by contrast, bindings that the settings do not know of can bring any routing key.
        for event in settings.events:
            topic = event.on.topic if isinstance(event.on, OnMessage) and event.on.consumer == consumer.name else None
            if topic and not broker.delivers(topic, settings.subscription(consumer)):
                yield _unused(event, "on=", f'{consumer} does not read "{topic}"', "correct the topic")
        if consumer.queue:
            yield _unused(consumer, "queue=", "Kafka has no queues", "use group=")
        if consumer.exchanges:
            yield _unused(consumer, "exchanges=", "Kafka has no exchanges")
    if isinstance(broker, RabbitMQ):
        if consumer.start != "earliest":
            yield _unused(consumer, "start=", "a RabbitMQ queue is always read from its head")
        if consumer.group and consumer.queue:
            yield _unused(consumer, "group=", "on RabbitMQ it only names the queue, and queue= does that here")


def _of_event(event: Event) -> Iterator[Finding]:
    if not event.cron:
        if event.timezone != "UTC":
            yield _unused(event, "timezone=", "there is no cron=")
        if event.params:
            yield _unused(event, "params=", "only a start by cron= is given them", "pass them to emit()")
