"""The serialize stage: reading the rows that have changed, and making their bodies."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ferryman.config.endpoints import Producer
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError, Reject
from ferryman.pipeline import dedupe, lanes
from ferryman.pipeline.outgoing import change_events, changes, following
from ferryman.pipeline.outgoing.encoding import encoder_of, serialize_encoded_keys
from ferryman.pipeline.outgoing.rendering import Rendered, Renderer, over_the_limit
from ferryman.pipeline.outgoing.source_cache import source_of
from ferryman.rules.registry_formats import registry_format
from ferryman.runtime import user_code
from ferryman.runtime.backstop import BatchRun, StageCode
from ferryman.runtime.user_code import Call, Isolation, Outcomes
from ferryman.runtime.worker import Worker
from ferryman.store.capture import documents
from ferryman.store.capture.documents import Tree
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.connection.link import db
from ferryman.store.connection.user_settings import users_calls
from ferryman.store.messages import folding, leases, outbox, queues, waiting
from ferryman.store.messages.leases import MAX_USER_BATCH, Lease, Overtaken
from ferryman.store.messages.message import Message, Selection
from ferryman.store.messages.outbox import Head
from ferryman.store.messages.parking import Parked
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.tables import BATCH_BYTES, BATCH_ROWS, SERIALIZE

_KEY = ("key", "origin", "topic", "reads", "from_part", "part_path", "progress")
_KEY_FIELDS = Selection(*_KEY)
_ALL_FIELDS = Selection(
    *_KEY, "registered_at", "attempts", "data", "is_ready", "body", "raw_key", "headers", "type", "content_type"
)

_fitting: dict[str, int] = {}
"""How many of each producer's documents last fitted in a batch's bytes."""


def step(worker: Worker) -> bool:
    """Serialize one batch of the lane that has waited longest, and return whether there was work."""
    return lanes.serve(worker, SERIALIZE, StageCode(_serialize, _check), lanes.Sharing(_group, _serialize_keys))


def _group(settings: Settings, name: str) -> list[str]:
    """Return the producer's own name if its lanes may share turns, which they may if it runs no code of the user's."""
    producer = settings.producer(name)
    return [name] if producer.latest and not Renderer.of(producer, settings.max_body).needs_python else []


def _check(worker: Worker, lease: Lease) -> None:
    """Raise if the source cannot be read at all, or no message can be moved on."""
    producer = worker.settings.producer(lease.name)
    source = source_of(worker.settings, producer, lease.endpoint)
    tree = source.tree if source else None
    with queues.blank_message(lease) as position:
        outbox.serialize_in_place(lease, [position], tree, producer.latest, worker.settings.max_body)


def _serialize(worker: Worker, lease: Lease, run: BatchRun) -> bool:
    """Make the bodies of a lane's next changes, queue them for the publisher, and return whether there were any.

    It takes the fastest way that the producer allows: wholly in SQL, in bulk for an envelope, or message by message.
    """
    if _group(worker.settings, lease.name) and not (lease.has_parked or run.limit):
        found_keys, unfinished = _serialize_keys(worker, [lease])
        if not unfinished:
            return found_keys
    return _serialize_claimed(worker, lease, run)


def _serialize_claimed(worker: Worker, lease: Lease, run: BatchRun) -> bool:
    """Claim a lane's next changes, make and queue their bodies, and return whether there were any."""
    producer = worker.settings.producer(lease.name)
    renderer = Renderer.of(producer, worker.settings.max_body)
    source = source_of(worker.settings, producer, lease.endpoint)
    tree = source.tree if source else None
    if source and producer.envelope:
        events = change_events.events_of(worker.settings, producer, lease.endpoint, source)
        if not (renderer.needs_python or producer.pause_after or lease.has_parked or lease.suspects or run.limit):
            found_changes = change_events.serialize_in_bulk(worker, lease, run, events, source)
            if found_changes is not None:
                return found_changes
        renderer = replace(renderer, events=events)
    if encoder := encoder_of(worker.settings, producer, tree):
        encoder.register()
        renderer = replace(renderer, encoder=encoder)
    if renderer.needs_python:
        rows = min(MAX_USER_BATCH, 2 * _fitting.get(producer.name, MAX_USER_BATCH))
        batch = run.claim(lease, _ALL_FIELDS, user_code.next_batch_size(lease, rows))
    else:
        lease.suspects = 0
        batch = run.claim(lease, _KEY_FIELDS, BATCH_ROWS)
    found = bool(batch.rows)
    if producer.latest:
        _fold(batch, run, producer)
    if tree:
        following.follow(batch, tree, producer.lanes)
    _inherit_tombstones(batch)
    lanes.apply_key_order(batch, _replaces if producer.latest else _follows)

    with user_code.under_suspicion(worker, batch) as outcomes, lease.transaction(release=True):
        _cancel_absent(batch, tree)
        keys = {row.position: row.key for row in batch.rows}
        isolation = Isolation(
            worker,
            lease,
            run,
            db,
            producer.timeout or worker.settings.handler_timeout,
            ordering_key=keys.get,
            hold_failed=not producer.latest,
            stop_after_failures=lanes.failures_until_pause(lease, producer),
        )
        if renderer.needs_python:
            _render(batch, renderer, tree, isolation, outcomes)
        else:
            _in_place(batch, renderer, tree, outcomes)
        if source:
            source.require_current()
        _record_failures(batch, producer, outcomes)
        waiting.mark_waiting(lease, outcomes.waits, producer.wait_timeout)
        batch.advance(left=[position for position in keys if position not in outcomes])
    return found


def _serialize_keys(worker: Worker, held: Sequence[Lease]) -> lanes.Shared:
    """Serialize the heads of a producer's lanes wholly in SQL, which is possible while they hold only changed keys.

    A lane is left unfinished if its messages have to be claimed and looked at. That is also the way for a batch that
    fails here, as the backstop can then narrow it down.
    """
    heads: dict[int, Head] = {}
    serialize = _key_serializer(worker.settings, held[0])
    try:
        if serialize:
            heads = {head.batch.lease.lane: head for head in serialize(held, False)}
            to_fold = [head for head in heads.values() if head.outcome == "fold"]
            for _, first, batch in to_fold:
                with batch.lease.transaction():
                    folding.fold(batch.lease, first, None if batch.full else batch.last)
            if to_fold:
                heads |= {head.batch.lease.lane: head for head in serialize([it.batch.lease for it in to_fold], True)}
    except (Overtaken, Reject, *DATABASE_ERRORS) as error:
        if is_outage(error):
            raise
    finished = {lane: head for lane, head in heads.items() if head.outcome in ("done", "empty")}
    for head in finished.values():
        head.batch.lease.suspects = 0
        head.batch.advance()
    if finished:
        leases.release([head.batch.lease for head in finished.values()])
    return lanes.Shared(
        any(head.outcome == "done" for head in finished.values()),
        [(lease, _serialize_claimed) for lease in held if lease.lane not in finished],
    )


def _key_serializer(settings: Settings, lease: Lease) -> Callable[[Sequence[Lease], bool], list[Head]] | None:
    """Return the function that serializes the changed keys of the lane's producer, or None if it has none.

    The function takes the lanes, and whether their superseded changes have been dropped.
    """
    producer = settings.producer(lease.name)
    # A schema is registered before the statement that would find its table altered, so it must be the current one.
    has_schema = registry_format(producer) is not None
    if (source := source_of(settings, producer, lease.endpoint, check=has_schema)) is None:
        return None
    if not (has_schema and (encoder := encoder_of(settings, producer, source.tree))):
        return lambda held, folded: outbox.serialize_keys(
            held, source.tree, source.version, settings.max_body, folded=folded
        )
    if encoder.key:
        return None
    encoder.register()
    return lambda held, folded: [
        serialize_encoded_keys(each, source, encoder, settings.max_body, folded=folded) for each in held
    ]


def _fold(batch: Batch, run: BatchRun, producer: Producer) -> None:
    """Leave one change of each key. Under `before=True` it takes the earlier row of the first that it replaces."""
    lease, claimed = batch.lease, len(batch.messages)
    dedupe.fold(batch, run)
    if producer.keeps_before and batch.rows and (lease.has_parked or len(batch.rows) < claimed):
        with lease.transaction():
            if lease.has_parked:
                folding.inherit_before(lease, batch.messages.positions)
            data = folding.data_at(lease, batch.messages.positions)
        for row in batch.rows:
            row.data = data.get(row.position)


def _follows(row: Message, earlier: Parked) -> str:
    """Say that an event waits behind any earlier parked message of its key."""
    return "holds"


def _replaces(row: Message, earlier: Parked) -> str | None:
    """Say how a state relates to an earlier parked change of its key. It supersedes one that has failed."""
    if earlier.topic != row.topic:
        return None
    if earlier.retries:
        return "holds"
    return "replaced" if earlier.status == "processing_failed" or not row.reads else None


def _inherit_tombstones(batch: Batch) -> None:
    """Let a part's change send a tombstone, if it replaces a failed change of its document, which may be a deletion."""
    parts = {row.position: row for row in batch.rows if row.from_part} if batch.lease.has_parked else {}
    if parts:
        with batch.lease.transaction():
            for position in outbox.promote_to_document_changes(batch.lease, list(parts)):
                parts[position].from_part = False


def _cancel_absent(batch: Batch, tree: Tree | None) -> None:
    """Cancel the changes to parts whose document is deleted or filtered out.

    The document's own change sends its tombstone.
    """
    if tree is None and any(row.reads for row in batch.rows):
        raise FerrymanError("it has captured changes waiting, but no source any more; put it back, or discard them")
    parts = [row for row in batch.rows if row.from_part]
    if parts and tree:
        absent = outbox.missing(tree, {row.key or "" for row in parts})
        positions = [row.position for row in parts if row.key in absent]
        queues.finish(batch.lease, positions, "cancelled")
        batch.drop(set(positions))


def _in_place(batch: Batch, renderer: Renderer, tree: Tree | None, outcomes: Outcomes) -> None:
    """Make the bodies in SQL. If some are too large, those fail, and the others stay for the next batch."""
    if not (positions := [row.position for row in batch.rows if row.position not in outcomes]):
        return
    try:
        with db.atomic():
            outbox.serialize_in_place(batch.lease, positions, tree, renderer.producer.latest, renderer.max_body)
        outcomes.results.update(dict.fromkeys(positions))
    except outbox.Oversized as oversized:
        for row in batch.rows:
            if size := oversized.sizes.get(row.id):
                outcomes.errors[row.position] = over_the_limit(size, renderer.max_body)


def _render(batch: Batch, renderer: Renderer, tree: Tree | None, isolation: Isolation, outcomes: Outcomes) -> None:
    """Make the bodies in Python, by the serializer, and queue them for the publisher. Failures go into `outcomes`."""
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
    with users_calls(db, documents.OUTPUT_SETTINGS if tree else None):
        isolation.run([Call(render, group) for group in groups], outcomes)
    done: list[tuple[int, Rendered]] = sorted(outcomes.results.items())
    outbox.mark_ready(lease, [message for _, result in done for message in result.messages])
    queues.remove(lease, [position for position, result in done if result.messages])
    queues.finish(lease, [position for position, result in done if not result.messages], "cancelled")
    if moved := {rows[p].key or "": result.recipients for p, result in done if result.recipients is not None}:
        outbox.remember_recipients(lease.endpoint, moved)


def _with_data(rows: list[Message], producer: Producer, tree: Tree | None, outcomes: Outcomes) -> list[Message]:
    """Read the source's rows into the changes that need them, and return as many changes as fit in a batch's bytes."""
    has_branches = bool(tree and tree.branches)
    reading = [
        row
        for row in rows
        if (row.reads or (has_branches and changes.holds_row_change(row))) and row.position not in outcomes
    ]
    if not reading or tree is None:
        return rows
    db.run(outbox.READING)
    texts = documents.read(tree, [row.key or "" for row in reading], size=BATCH_BYTES)
    for row, text in zip(reading, texts, strict=False):
        is_whole = row.reads and not (row.from_part and producer.keeps_before)
        row.data = text if is_whole else changes.with_document(row, text, tree)
    _fitting[producer.name] = (
        len(texts) if len(texts) < len(reading) else max(len(texts), _fitting.get(producer.name, BATCH_ROWS))
    )
    return rows if len(texts) == len(reading) else rows[: rows.index(reading[len(texts)])]


def _record_failures(batch: Batch, producer: Producer, outcomes: Outcomes) -> None:
    """Park and log the changes whose serializer failed, and count them towards `pause_after`."""
    lease = batch.lease
    queues.mark_processing_failed(lease, outcomes.errors)
    for row in batch.rows if outcomes.errors else ():
        if error := outcomes.errors.get(row.position):
            lanes.log_failure(lease, "processing_failed", row.id, row.key, error)
    if producer.pause_after and outcomes.errors:
        lanes.count_failures(lease, producer, outcomes.failed_in_order, db)
