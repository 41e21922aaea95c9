"""Trying a consumer's blocked messages again, all together.

A message is blocked when a constraint stops it. What it waits for may be in another blocked message, of any lane and
topic, and that one may wait for it in turn. So they are not retried one by one: they go to their handler as one batch,
with the messages that are held behind them, and a mirror or rules then apply whatever can be applied together.
"""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from ferryman import logs
from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer
from ferryman.config.settings import Settings
from ferryman.echo import applying
from ferryman.errors import Blocked, describe
from ferryman.jobs.arrivals import Arrivals
from ferryman.pipeline import conversion, lanes
from ferryman.pipeline.incoming.duplicates import Duplicates
from ferryman.runtime.backstop import BatchRun, reconnect_if_lost
from ferryman.runtime.user_code import SAVEPOINTS, Call, Isolation, Outcomes
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import is_outage
from ferryman.store.connection.link import Link, db
from ferryman.store.connection.orm import handlers_link
from ferryman.store.messages import blocked, erasure, receipts
from ferryman.store.messages.leases import Lease, Overtaken
from ferryman.store.messages.message import Message, Selection

if TYPE_CHECKING:
    from ferryman.pipeline.incoming.deserialize import Handling

log = logging.getLogger("ferryman")

REST_FACTOR = 3
"""Messages that stay blocked rest for this many times as long as their try took."""


def settle(
    worker: Worker,
    lease: Lease,
    fields: Selection,
    handling_of: Callable[[Consumer, Settings], "Handling"],
    handle: Callable[[Sequence[Call], Isolation, Outcomes], None],
) -> bool:
    """If this lane has a due message that a constraint blocks, handle those of all the consumer's lanes as one batch.

    Returns whether any has moved on.
    """
    if not blocked.is_due(lease):
        return False
    consumer = worker.settings.consumer(lease.name)
    handling, link = handling_of(consumer, worker.settings), handlers_link(find(consumer.using))
    try:
        return _try_together(worker, lease, consumer, handling, link, fields, handle)
    except Exception as error:  # nothing may jam a lane
        if is_outage(error) or isinstance(error, Overtaken):
            raise
        # In the queue, the backstop traces the error to its message.
        log.warning("%s could not try its blocked messages together: %s", consumer, describe(error))
        reconnect_if_lost()
        with lease.transaction():
            ids = blocked.due_in(lease)
            blocked.free_held(lease, set(filter(None, _fail_overdue(lease, ids, db))), db)
            blocked.send_back(ids, db)
        return True


def _try_together(
    worker: Worker,
    lease: Lease,
    consumer: Consumer,
    handling: "Handling",
    link: Link,
    fields: Selection,
    handle: Callable[[Sequence[Call], Isolation, Outcomes], None],
) -> bool:
    """Hand the waiting messages that are due to their handler in one transaction, and record the outcomes."""
    settings, outcomes, started = worker.settings, Outcomes(), time.monotonic()
    with lease.transaction(link):
        taken = blocked.take(lease, consumer.hold_key, link)
        if not taken.ids:
            return False
        rows = {row.position: row for row in blocked.read(taken.ids, fields)}
        checked = Duplicates(lease.endpoint, list(rows.values()), skip_unchanged=False)
        isolation = Isolation(
            worker,
            lease,
            BatchRun(),
            link,
            consumer.timeout or settings.handler_timeout,
            ordering_key=lambda position: _key_of(rows[position]),
            may_wait=True,
        )
        fresh = [row for row in rows.values() if row.position not in checked.duplicates]
        tombstones = _rules_tombstones(consumer, fresh)
        calls = handling.calls(list(tombstones.values()), outcomes, conversion.tombstone_handler_of(consumer, settings))
        for group in _groups([row for row in fresh if row.position not in tombstones], taken.unexplained):
            calls += handling.calls(group, outcomes)
        arrivals = Arrivals(settings, consumer.name, fresh, link)
        with applying(link, consumer.name, settings.suppressed_by(consumer), arrivals.first):
            handle(calls, isolation, outcomes)
        notes = handling.logs()
        blocked.finish("processed", {rows[p].id: notes.get(p) for p in outcomes.results}, link)
        blocked.finish("duplicate", {rows[p].id: reason for p, reason in checked.duplicates.items()}, link)
        erasure.erase_repeats(checked.originals, link)
        arrivals.announce(map(handling.message, outcomes.results))
        receipts.write(checked.receipts(outcomes.results, outcomes.waits), link)
        waits = {rows[p].id: wait for p, wait in outcomes.waits.items() if isinstance(wait, Blocked)}
        blocked.wait_again(waits, consumer.wait_timeout, REST_FACTOR * (time.monotonic() - started), link)
        # A failure, or a wait of another kind, is recorded by the lane's holder, as for any message.
        others = [rows[p].id for p in (*outcomes.errors, *outcomes.waits) if rows[p].id not in waits]
        blocked.send_back(others, link)
        gone = [rows[p].key for p in (*outcomes.results, *checked.duplicates)]
        gone += _fail_overdue(lease, waits.keys(), link)
        blocked.free_held(lease, {key for key in gone if key is not None}, link)
    logs.finished("consumer", consumer.name, "processed", ((rows[p].id, rows[p].key) for p in outcomes.results))
    if handling.replier.used:
        worker.host.hand_on("publish")
    return bool(gone or others)


def _key_of(row: Message) -> tuple[str | None, str] | None:
    """Return the topic and key within which a message keeps its order, or None if it has no key."""
    return None if row.key is None else (row.topic, row.key)


def _rules_tombstones(consumer: Consumer, rows: Sequence[Message]) -> dict[int, Message]:
    """Return, by position, the tombstones that rules apply and that have nothing else of their key beside them."""
    with_body, rules_for = {_key_of(row) for row in rows if row.body is not None}, conversion.rules_for(consumer)
    return {it.position: it for it in rows if _key_of(it) not in with_body and rules_for(it.type, it.topic or "")}


def _groups(rows: Sequence[Message], unexplained: set[int]) -> list[list[Message]]:
    """Put the messages in one group, by topic, but give a key whose obstacle is not known a group of its own.

    Such a key would have the batch split in halves to find it, which parts the messages that need each other.
    """
    apart: dict[object, list[Message]] = {_key_of(row) or row.id: [] for row in rows if row.id in unexplained}
    together: list[Message] = []
    for row in rows:
        apart.get(_key_of(row) or row.id, together).append(row)
    groups = filter(None, [sorted(together, key=lambda row: row.topic or ""), *apart.values()])
    # There may be no time for them all, so the group that has gone untried for longest is first.
    return sorted(groups, key=lambda group: group[0].last_tried_at or group[0].registered_at)[:SAVEPOINTS]


def _fail_overdue(lease: Lease, ids: Collection[int], link: Link) -> list[str | None]:
    """Fail the messages that have waited too long, and return their keys."""
    failed = blocked.fail_overdue(ids, link)
    for number, key, error in failed:
        lanes.log_failure(lease, "processing_failed", number, key, error)
    return [key for _, key, _ in failed]
