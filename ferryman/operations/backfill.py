"""Registering the rows that a table already has, as a durable job."""

from collections.abc import Sequence

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, Outage, storable
from ferryman.jobs import kinds
from ferryman.jobs.kinds import Started
from ferryman.jobs.turn import Turn
from ferryman.operations import audit
from ferryman.operations.migrate import tree_of
from ferryman.pipeline import fingerprints
from ferryman.store.capture import documents, source_changes
from ferryman.store.capture.documents import Tree
from ferryman.store.capture.references import ForeignKeys
from ferryman.store.connection.link import db
from ferryman.store.messages import endpoints, outbox
from ferryman.store.reports import verify_work
from ferryman.store.upkeep import deployment

CHUNK_KEYS = 5000


def parents_first(settings: Settings, producers: Sequence[str] | None = None) -> list[str]:
    """Return the producers in an order in which each follows those whose rows its foreign keys point at.

    Producers whose tables point at each other keep the order given. It raises if any of them cannot be backfilled.

    Args:
        settings: The deployment's.
        producers: Their names. By default, all that have a source.
    """
    if producers is None and not (producers := [it.name for it in settings.producers if it.captures]):
        raise FerrymanError("no producer has a source, so there are no rows to register")
    keys, tables = ForeignKeys(), {}
    for name in producers:
        tree = _startable_source(settings, name)
        tables[name] = {keys.root(path[-1].table.oid) for path in [(tree,), *tree.parts()]}
    needs = {name: keys.ancestors(own) for name, own in tables.items()}
    parents = {name: {other for other in tables if tables[other] & needs[name]} for name in tables}
    for through in parents:
        for found in parents.values():
            if through in found:
                found |= parents[through]
    # Each set holds the producer itself and all its parents' sets, so a parent's is the smaller.
    return sorted(tables, key=lambda name: len(parents[name]))


def start_backfill(settings: Settings, producer: str, to: str | None = None, *, by: str | None = None) -> Started:
    """Start a backfill, or find the unfinished one.

    Args:
        settings: The deployment.
        producer: The name of a producer that has a source.
        to: The one topic that is to get the rows. It is refused if the broker would take no message for it.
        by: Who asks, for the audit log. By default this process's operator.
    """
    _startable_source(settings, producer)
    if to is not None:
        if not to or storable(to) != to:
            raise FerrymanError(f"{to!r} cannot be a topic's name")
        if fault := settings.broker_of(settings.producer(producer)).topic_fault(to):
            raise FerrymanError(f'"{to[:300]}" is not a topic that can be written: {fault}')
    key = producer if to is None else f"{producer} to {to}"
    with db.atomic():
        started = kinds.start("backfill", {"producer": producer, "to": to}, name=key, key=key)
        if started.new:
            audit.record(by or audit.operator(), "backfill", f"producer:{producer}", to and f"to {to}")
    return started


def backfill(turn: Turn) -> dict[str, int]:
    """Register a producer's keys, a chunk at a time.

    Each chunk commits with its last key, so an interruption repeats nothing and skips nothing.
    A backfill to every recipient clears the capture errors and the reasons for a backfill that were known when it
    began. If the source changes meanwhile, it starts again from the first key.
    """
    producer = migrated_producer(turn.settings, turn.params["producer"])
    tree = _source(turn.settings, producer.name)
    endpoint = endpoints.id_of("producer", producer.name)
    to_all = turn.params["to"] is None
    if turn.total is None or (to_all and source_changes.has_unassigned(endpoint, tree)):
        total = documents.count(tree)
        with turn.transaction():
            turn.checkpoint = None
            turn.progress(0, total)
            if to_all:
                source_changes.assign(endpoint, tree, turn.id)
                verify_work.note_capture_errors(turn.id, endpoint)
    while turn.time_remains():
        with turn.transaction():
            keys = documents.keys_after(tree, turn.checkpoint, CHUNK_KEYS)
            done = (turn.done or 0) + len(keys)
            turn.progress(done, max(done, turn.total or 0) if keys else done)
            if not keys:
                source_changes.clear(turn.id)
                verify_work.clear_capture_errors(turn.id)
                verify_work.sweep(turn.id)
                break
            outbox.register_later(endpoint, producer.lanes, keys, topic=turn.params["to"])
            turn.checkpoint = keys[-1]
    return {"registered": turn.done or 0}


def migrated_producer(settings: Settings, name: str) -> Producer:
    """Return the producer that has or had this name. Raises `Outage` unless these are its migrated settings.

    A job that meets the outage waits for a worker of the right release.
    """
    name = settings.current_name("producer", name)
    # A release that does not know the producer yet is as much out of step as one that has it otherwise.
    only_migrated = name not in settings.endpoints["producer"] and name in deployment.fingerprints("producer")
    if only_migrated or not fingerprints.is_migrated(settings, settings.producer(name)):
        raise Outage(f'producer "{name}" has settings here other than those migrated; run `ferryman migrate`')
    return settings.producer(name)


def _startable_source(settings: Settings, producer: str) -> Tree:
    tree = _source(settings, producer)
    endpoints.id_of("producer", producer)
    migrated_producer(settings, producer)
    return tree


def _source(settings: Settings, producer: str) -> Tree:
    if (tree := tree_of(settings.producer(producer))) is None:
        raise FerrymanError(f'producer "{producer}" has no source, so there are no rows to register')
    return tree
