"""The serialize stage: read what changed, and make its body."""

import time
from collections import defaultdict
from collections.abc import Sequence

from ferryman.config.endpoints import Producer
from ferryman.errors import FerrymanError, describe
from ferryman.pipeline import conversion, dedupe, lanes, user_code
from ferryman.pipeline.rendering import ALL_COLUMNS, KEY_COLUMNS, Registered, Rendered, Renderer
from ferryman.pipeline.user_code import Call, Isolation, Outcomes
from ferryman.pipeline.worker import Worker
from ferryman.store import documents, outbox, queues
from ferryman.store.database import DATABASE_ERRORS, is_outage, sqlstate
from ferryman.store.documents import Shape, Tree
from ferryman.store.leases import MAX_USER_BATCH, Lease
from ferryman.store.link import own
from ferryman.store.parking import Parked
from ferryman.store.queues import BATCH_BYTES, Batch
from ferryman.store.tables import SERIALIZE

ROWS = 2000
CATALOG_SECONDS = 5

_trees: dict[tuple[object, Shape], tuple[float, Tree]] = {}
_fitting: dict[str, int] = {}
"""How many of each producer's documents last fitted in a batch's bytes."""


def step(worker: Worker) -> bool:
    return lanes.serve(worker, SERIALIZE, _serialize)


def _serialize(worker: Worker, lease: Lease) -> bool:
    producer = worker.settings.producer(lease.name)
    renderer = Renderer.of(producer, worker.settings.max_body)
    tree = _tree(worker, producer)
    if renderer.needs_python:
        rows = min(MAX_USER_BATCH, 2 * _fitting.get(producer.name, MAX_USER_BATCH))
        batch = queues.claim(lease, Registered, ALL_COLUMNS, user_code.batch_rows(lease, rows))
    else:
        lease.suspects = 0
        batch = queues.claim(lease, Registered, KEY_COLUMNS, ROWS)
    found = bool(batch.rows)
    if producer.latest:
        dedupe.fold(batch)
    _follow_parts(batch, producer, tree)
    _inherit_tombstones(batch)
    lanes.set_aside(batch, _replaces if producer.latest else _follows)

    with user_code.under_suspicion(worker, batch) as outcomes, lease.transaction(release=True):
        _cancel_absent(batch, tree)
        keys = {row.position: row.key for row in batch.rows}
        isolation = Isolation(
            worker,
            lease,
            own,
            producer.timeout or worker.settings.handler_timeout,
            line=(lambda position: None) if producer.latest else keys.get,
            patience=lanes.patience(lease, producer),
        )
        if renderer.needs_python:
            _render(batch, renderer, tree, isolation, outcomes)
        else:
            _in_place(batch, producer, tree, outcomes)
        _record_failures(batch, producer, outcomes)
        batch.advance(left=[position for position in keys if position not in outcomes])
    if outcomes.results:
        worker.host.hand_on("publish")
    return found


def _tree(worker: Worker, producer: Producer) -> Tree | None:
    if (shape := conversion.shape_of(producer)) is None:
        return None
    place = (worker.settings.database_url, shape)
    expires, tree = _trees.get(place, (0.0, None))
    if tree is None or time.monotonic() > expires:
        tree = documents.resolve(shape)
        _trees[place] = (time.monotonic() + CATALOG_SECONDS, tree)
    return tree


def _follows(row: Registered, earlier: Parked) -> str:
    return "holds"


def _replaces(row: Registered, earlier: Parked) -> str | None:
    if earlier.topic != row.topic:
        return None
    return "replaced" if earlier.status == "processing_failed" or not row.reads else None


def _follow_parts(batch: Batch[Registered], producer: Producer, tree: Tree | None) -> None:
    """Swap the changes that are known only by a part's key for changes of their documents."""
    indirect = [row for row in batch.rows if row.via]
    if indirect and tree:
        groups = defaultdict(list)
        for row in indirect:
            groups[row.via or "", row.origin].append(row.key or "")
        with batch.lease.transaction():
            for (via, origin), keys in groups.items():
                outbox.trace_to_documents(batch.lease, tree, producer.lanes, via, keys, origin)
            queues.remove(batch.lease, [row.position for row in indirect])
        batch.drop({row.position for row in indirect})


def _inherit_tombstones(batch: Batch[Registered]) -> None:
    """The failed change that a part's change replaces may have been a deletion."""
    parts = {row.position: row for row in batch.rows if row.via is not None} if batch.lease.has_parked else {}
    if parts:
        with batch.lease.transaction():
            for position in outbox.stand_for_failed(batch.lease, list(parts)):
                parts[position].via = None


def _cancel_absent(batch: Batch[Registered], tree: Tree | None) -> None:
    """A part of a document that is not published has nothing to send. Its tombstone is the document's own affair."""
    if tree is None and any(row.reads for row in batch.rows):
        raise FerrymanError("it has captured changes waiting, but no source any more; put it back, or discard them")
    parts = [row for row in batch.rows if row.via is not None]
    if parts and tree:
        absent = _unless_faulty(tree, {row.key or "" for row in parts})
        positions = [row.position for row in parts if row.key in absent]
        queues.finish(batch.lease, positions, "cancelled")
        batch.drop(set(positions))


def _unless_faulty(tree: Tree, keys: set[str]) -> set[str]:
    try:
        with own.atomic():
            return outbox.missing(tree, keys)
    except DATABASE_ERRORS as error:
        _raise_unless_one_row(error)
        return set()  # reading the documents will find the row at fault


def _raise_unless_one_row(error: Exception) -> None:
    """A dropped column or a missing right is no message's fault. The lane waits until it is mended."""
    if is_outage(error) or (sqlstate(error) or "42").startswith(("42", "3F", "57")):
        _trees.clear()
        raise error


def _in_place(batch: Batch[Registered], producer: Producer, tree: Tree | None, outcomes: Outcomes) -> None:
    pending = [batch.rows] if batch.rows else []
    stopped = set()
    while pending:
        rows = [row for row in pending.pop() if row.key not in stopped]
        if positions := [row.position for row in rows]:
            try:
                with own.atomic():
                    outbox.serialize_in_place(batch.lease, positions, tree, producer.latest)
                outcomes.results.update(dict.fromkeys(positions))
            except DATABASE_ERRORS as error:
                _raise_unless_one_row(error)
                if len(rows) > 1:
                    pending += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
                else:
                    outcomes.errors[positions[0]] = describe(error)
                    stopped |= {rows[0].key} - {None}


def _render(
    batch: Batch[Registered], renderer: Renderer, tree: Tree | None, isolation: Isolation, outcomes: Outcomes
) -> None:
    lease, producer = batch.lease, renderer.producer
    rows = {row.position: row for row in _with_data(batch.rows, producer, tree, outcomes)}
    keys = {row.key for row in rows.values() if row.key is not None}
    recipients = outbox.recipients(lease.endpoint, keys) if producer.routed else {}

    def render(positions: Sequence[int]) -> list[Rendered]:
        rendered = renderer.render([rows[position] for position in positions], recipients)
        for position, result in zip(positions, rendered, strict=True):
            if result.recipients is not None:
                recipients[rows[position].key or ""] = result.recipients
        return rendered

    groups = [list(rows)] if renderer.takes_batch else [[position] for position in rows]
    isolation.run([Call(render, group) for group in groups], outcomes)
    done: list[tuple[int, Rendered]] = sorted(outcomes.results.items())
    outbox.mark_ready(lease, [message for _, result in done for message in result.messages])
    queues.remove(lease, [position for position, result in done if result.messages])
    queues.finish(lease, [position for position, result in done if not result.messages], "cancelled")
    if moved := {rows[p].key or "": result.recipients for p, result in done if result.recipients is not None}:
        outbox.remember_recipients(lease.endpoint, moved)


def _with_data(rows: list[Registered], producer: Producer, tree: Tree | None, outcomes: Outcomes) -> list[Registered]:
    """The first rows, as many as fit in a batch's bytes, with the source's data in those that are to read it."""
    reading = [row for row in rows if row.reads and row.position not in outcomes]
    if not reading or tree is None:
        return rows
    try:
        with own.atomic():
            own.run(outbox.READING)
            texts = documents.read(tree, [row.key or "" for row in reading], size=BATCH_BYTES)
    except DATABASE_ERRORS as error:
        _raise_unless_one_row(error)
        if len(reading) > 1:
            return _with_data(rows[: rows.index(reading[len(reading) // 2])], producer, tree, outcomes)
        outcomes.errors[reading[0].position] = describe(error)
        return rows
    for row, text in zip(reading, texts, strict=False):
        row.data = text
    _fitting[producer.name] = (
        len(texts) if len(texts) < len(reading) else max(len(texts), _fitting.get(producer.name, ROWS))
    )
    return rows if len(texts) == len(reading) else rows[: rows.index(reading[len(texts)])]


def _record_failures(batch: Batch[Registered], producer: Producer, outcomes: Outcomes) -> None:
    lease = batch.lease
    queues.mark_processing_failed(lease, outcomes.errors)
    for row in batch.rows if outcomes.errors else ():
        if error := outcomes.errors.get(row.position):
            lanes.log_failure(lease, "processing_failed", row.id, row.key, error)
    if producer.pause_after and outcomes.errors:
        lanes.count_failures(lease, producer, outcomes.failed_in_order, own)
