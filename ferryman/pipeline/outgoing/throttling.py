"""Holding the publish stage to a broker's rate limit, and to its requests to be left alone."""

from ferryman.runtime.worker import Worker
from ferryman.store.connection.encoding import for_database
from ferryman.store.messages import throttles
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.tables import BATCH_ROWS
from ferryman.transports.protocol import Broker

TURN_SECONDS = 0.5
"""A batch holds as many messages as the rate allows in this time."""
LONGEST_REST_SECONDS = 5.0


def batch_rows(broker: Broker) -> int:
    """Return the most messages to claim for one send."""
    return min(max(int(broker.rate * TURN_SECONDS), 1), BATCH_ROWS) if broker.rate else BATCH_ROWS


def wait_for_turn(worker: Worker, batch: Batch, broker: Broker) -> bool:
    """Wait until the batch may be sent. If that would take long, free the lane for that time and return False."""
    lease, settings = batch.lease, worker.settings
    name = settings.broker_name(settings.producer(lease.name))
    turn = throttles.reserve(name, len(batch.messages) / broker.rate if broker.rate else 0)
    if turn.granted:
        worker.host.stopping.wait(turn.begins_in)
        return True
    lease.release()
    lease.rest(min(turn.begins_in, LONGEST_REST_SECONDS), turn.reason)
    return False


def pause(broker_name: str, seconds: float, reason: str) -> None:
    """Keep every worker process from sending to the broker for this long."""
    throttles.pause(broker_name, seconds, for_database(reason))
