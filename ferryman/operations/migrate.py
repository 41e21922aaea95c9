"""Bringing the database and the brokers in line with the settings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.findings import Finding
from ferryman.flows import declaring
from ferryman.operations import deploy_faults
from ferryman.pipeline import conversion, fingerprints
from ferryman.pipeline.outgoing import change_events
from ferryman.rules import registry_formats
from ferryman.store.capture import documents, source_changes, trigger_steps
from ferryman.store.capture.documents import Tree
from ferryman.store.capture.triggers import Capture
from ferryman.store.connection.link import db
from ferryman.store.messages import endpoints
from ferryman.store.messages.endpoints import Declared
from ferryman.store.upkeep import deployment, partitions, schema

LOCK_WAIT_SECONDS = 300.0


def migrate(
    settings: Settings, lock_wait: float = LOCK_WAIT_SECONDS, waiting: Callable[[], None] = lambda: None
) -> Iterator[str]:
    """Migrate the registers, endpoints, triggers, events and brokers, and yield a line for each change.

    Args:
        settings: The deployment.
        lock_wait: How many seconds to go on trying for a table's lock.
        waiting: Called whenever a lock could not be had at once.
    """
    _refuse(deploy_faults.other_deployment(settings))
    trees = _trees(settings)
    for version in schema.exclusively(schema.upgrade, lock_wait, waiting):
        yield f"registers: migrated to version {version}"
    yield from schema.exclusively(partial(_declare, settings), lock_wait, waiting)
    keep = settings.retention
    partitions.begin(
        dict.fromkeys(("outgoing_sent", "outgoing_batch_sent"), keep.sent)
        | dict.fromkeys(("incoming_processed", "incoming_batch_processed"), keep.processed)
    )
    captures = [capture_of(settings, settings.producer(name), tree) for name, tree in trees.items()]
    names = {it.endpoint: f'producer "{it.producer}"' for it in captures}
    # Each step has a transaction of its own, so that no table's lock is held while another's is awaited.
    for step in list(trigger_steps.steps(captures)):
        if schema.exclusively(lambda step=step: _take(step, captures), lock_wait, waiting):  # type: ignore[misc]
            yield f"{names.get(step.endpoint, 'registers')}: {step.done}"
    for it in captures:
        if (producer := settings.producer(it.producer)).envelope:
            # The columns are on record before any worker has seen them, in case they are altered under a backlog.
            change_events.ChangeEvents(settings, producer, it.endpoint, it.tree)
        record = partial(source_changes.record, it.endpoint, it.tree, migrated=True)
        if reasons := schema.exclusively(record, lock_wait, waiting):
            yield str(deploy_faults.backfill_finding(it.producer, reasons))
    yield from declaring.declare(settings, lock_wait, waiting)
    for name, broker in settings.brokers.items():
        for line in broker.declare(settings.topology(name)):
            yield f'broker "{name}": {line}'


def _refuse(faults: Iterable[Finding]) -> None:
    if text := "\n".join(map(str, faults)):
        raise FerrymanError(text)


def _declare(settings: Settings) -> list[str]:
    """Store the deployment's name and endpoints. The name is checked again, as another migrator may have been first."""
    wanted = declared(settings)
    _refuse(deploy_faults.other_deployment(settings))
    _refuse(deploy_faults.refusals(wanted))
    before = deployment.name() or settings.name
    deployment.record_name(settings.name)
    renamed = [f'settings: renamed from "{before}"'] if before != settings.name else []
    return renamed + endpoints.declare(wanted)


def _take(step: trigger_steps.TriggerStep, captures: list[Capture]) -> bool:
    """Take a step and return True, unless another migrator has been first."""
    if due := step.as_of_now(trigger_steps.steps([it for it in captures if it.endpoint == step.endpoint])):
        db.run(due.sql)
        if due.unwatched:
            reason = source_changes.Due(f"the triggers on {due.unwatched} were missing or disabled", removes=True)
            source_changes.remember(due.endpoint, [reason])
    return bool(due)


def declared(settings: Settings) -> list[Declared]:
    """Return the settings' producers and consumers in the form that the database stores."""
    return [_declared(settings, endpoint) for named in settings.endpoints.values() for endpoint in named.values()]


def _declared(settings: Settings, endpoint: Endpoint) -> Declared:
    return replace(
        _columns(settings, endpoint),
        fingerprint=fingerprints.fingerprint(settings, endpoint),
        former_names=endpoint.former_names,
        default_names=_default_names(settings, endpoint),
    )


def _default_names(settings: Settings, endpoint: Endpoint) -> dict[str, str]:
    """Return the options that are left to defaults made from names. A reply always names its own topic."""
    defaults = {"group": settings.default_name(endpoint)} if isinstance(endpoint, Consumer) else {}
    if endpoint in settings.producers:
        defaults = {"topic": settings.default_name(endpoint), "type": endpoint.first_name}
    return {option: value for option, value in defaults.items() if not getattr(endpoint, option)}


def _columns(settings: Settings, endpoint: Endpoint) -> Declared:
    broker = settings.broker_name(endpoint)
    if isinstance(endpoint, Consumer):
        return Declared("consumer", endpoint.name, broker, endpoint.lanes, endpoint.latest, None, False, False, 0)
    assert isinstance(endpoint, Producer)
    topic = None if endpoint.routed else settings.topic_of(endpoint)
    screened = endpoint.routed or endpoint.contract is not None or registry_formats.is_framed(endpoint)
    return Declared(
        "producer",
        endpoint.name,
        broker,
        endpoint.lanes,
        endpoint.latest,
        topic,
        endpoint.captures,
        screened,
        settings.max_body,
    )


def tree_of(producer: Producer) -> Tree | None:
    """Return the tables and columns of a producer's documents, or None if it has no source.

    It raises with the cause if they cannot be captured or read.
    """
    if (shape := conversion.shape_of(producer)) is None:
        return None
    tree = documents.resolve(shape)
    for *_, watched in tree.watched():
        if watched.table.kind not in ("r", "p"):
            raise FerrymanError(f'"{watched.table.name}" is not a table, so its changes cannot be captured')
    documents.require_readable(tree)
    if producer.envelope:
        change_events.columns_of(producer, tree)
    return tree


def _trees(settings: Settings) -> dict[str, Tree]:
    """Return the tree of each producer that has a source. Raises with the faults of all of them at once."""
    trees, faults = {}, []
    for producer in settings.producers:
        try:
            if tree := tree_of(producer):
                trees[producer.name] = tree
        except FerrymanError as error:
            faults.append(f"{producer}: {error}")
    if faults:
        raise FerrymanError("\n".join(faults))
    return trees


def capture_of(settings: Settings, producer: Producer, tree: Tree) -> Capture:
    """Return what the producer's triggers are generated from."""
    return Capture(
        endpoints.id_of("producer", producer.name),
        producer.name,
        settings.broker_name(producer),
        producer.lanes,
        tree,
        keeps_rows=not (producer.latest or producer.keeps_before or tree.branches or tree.shape.many),
        keeps_before=producer.keeps_before,
        sends_unchanged=producer.envelope is not None,
        on_error=producer.on_capture_error,
        on_truncate=producer.source.on_truncate if producer.source else "tombstones",
        former_names=producer.former_names,
    )
