"""Registering the rows that a table already has, as a durable job."""

from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, storable
from ferryman.jobs import kinds
from ferryman.jobs.kinds import Started
from ferryman.jobs.turn import Turn
from ferryman.operations.migrate import tree_of
from ferryman.store import documents, endpoints, outbox
from ferryman.store.documents import Tree

CHUNK_KEYS = 5000


def start_backfill(settings: Settings, producer: str, to: str | None = None) -> Started:
    """Start a backfill, or find the unfinished one. `to` is the one topic that is to get the rows."""
    _source(settings, producer)
    if to is not None and (not to or storable(to) != to):
        raise FerrymanError(f"{to!r} cannot be a topic's name")
    endpoints.id_of("producer", producer)
    key = producer if to is None else f"{producer} to {to}"
    return kinds.start("backfill", {"producer": producer, "to": to}, name=key, key=key)


def backfill(turn: Turn) -> dict[str, int]:
    """Each chunk commits with the last key that it holds, so an interruption repeats nothing and skips nothing."""
    producer = turn.settings.producer(turn.params["producer"])
    tree = _source(turn.settings, producer.name)
    endpoint = endpoints.id_of("producer", producer.name)
    if turn.total is None:
        turn.progress(0, documents.count(tree))
    while turn.time_remains():
        with turn.transaction():
            keys = documents.keys_after(tree, turn.checkpoint, CHUNK_KEYS)
            done = (turn.done or 0) + len(keys)
            turn.progress(done, max(done, turn.total or 0) if keys else done)
            if not keys:
                break
            outbox.register_later(endpoint, producer.lanes, keys, topic=turn.params["to"])
            turn.checkpoint = keys[-1]
    return {"registered": turn.done or 0}


def _source(settings: Settings, producer: str) -> Tree:
    if (tree := tree_of(settings.producer(producer))) is None:
        raise FerrymanError(f'producer "{producer}" has no source, so there are no rows to register')
    return tree
