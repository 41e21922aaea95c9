"""Bringing the database and the brokers in line with the settings."""

from collections.abc import Callable, Iterator

from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.jobs import declaring
from ferryman.pipeline import conversion
from ferryman.store import capture, documents, endpoints, partitions, schema
from ferryman.store.documents import Tree
from ferryman.store.endpoints import Declared
from ferryman.store.link import own
from ferryman.store.triggers import Capture

PATIENCE_SECONDS = 300.0


def migrate(
    settings: Settings, patience: float = PATIENCE_SECONDS, waiting: Callable[[], None] = lambda: None
) -> Iterator[str]:
    """Yields a line for each thing done. `waiting` is called whenever a table's lock could not be had at once."""
    trees = _trees(settings)
    for version in schema.exclusively(schema.upgrade, patience, waiting):
        yield f"registers: migrated to version {version}"
    yield from schema.exclusively(lambda: endpoints.declare(declared(settings)), patience, waiting)
    partitions.begin({"outgoing_sent": settings.retention.sent, "incoming_processed": settings.retention.processed})
    captures = [capture_of(settings, settings.producer(name), tree) for name, tree in trees.items()]
    names = {it.endpoint: f'producer "{it.producer}"' for it in captures}
    # Each step has a transaction of its own, so that no table's lock is held while another's is awaited.
    for step in list(capture.steps(captures)):
        if schema.exclusively(lambda step=step: _take(step, captures), patience, waiting):  # type: ignore[misc]
            yield f"{names.get(step.endpoint, 'registers')}: {step.done}"
    yield from declaring.declare(settings, patience, waiting)
    for name, broker in settings.brokers.items():
        for line in broker.declare(settings.topology(name)):
            yield f'broker "{name}": {line}'


def _take(step: capture.Step, captures: list[Capture]) -> bool:
    """Unless another migrator has been first."""
    due = step in capture.steps([it for it in captures if it.endpoint == step.endpoint])
    if due:
        own.run(step.sql)
    return due


def declared(settings: Settings) -> list[Declared]:
    return [_declared(settings, endpoint) for named in settings.endpoints.values() for endpoint in named.values()]


def _declared(settings: Settings, endpoint: Endpoint) -> Declared:
    broker = settings.broker_name(endpoint)
    if isinstance(endpoint, Consumer):
        return Declared("consumer", endpoint.name, broker, endpoint.lanes, endpoint.latest, None, False, False, 0)
    assert isinstance(endpoint, Producer)
    topic = None if endpoint.routed else settings.topic_of(endpoint)
    screened = endpoint.routed or endpoint.contract is not None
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
    """The producer's document, tried against the database. Raises with the cause if it cannot be captured or read."""
    if (shape := conversion.shape_of(producer)) is None:
        return None
    tree = documents.resolve(shape)
    for *_, watched in [(tree,), *tree.parts()]:
        if watched.table.kind not in ("r", "p"):
            raise FerrymanError(f'"{watched.table.name}" is not a table, so its changes cannot be captured')
    documents.require_readable(tree)
    return tree


def _trees(settings: Settings) -> dict[str, Tree]:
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
    return Capture(
        endpoints.id_of("producer", producer.name),
        producer.name,
        settings.broker_name(producer),
        producer.lanes,
        tree,
        keeps_rows=not producer.latest and not tree.branches and not tree.shape.many,
        on_error=producer.on_capture_error,
        on_truncate=producer.source.on_truncate if producer.source else "tombstones",
    )
