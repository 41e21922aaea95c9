"""The actors of the outgoing stages: `serialize` makes bodies, `publish` sends them, and `dedupe` drops stale ones."""

import dramatiq

from ferryman.config.loading import load_settings
from ferryman.pipeline import dedupe as deduping
from ferryman.pipeline.outgoing.handover import SerializeStep
from ferryman.pipeline.outgoing.publish import PublishStep
from ferryman.store.messages.tables import MAX_ATTEMPTS

from .host import stage_actor, work


@stage_actor()
def dedupe(lane: int | None = None) -> None:
    """Remove superseded messages from queues that are stalled or paused, in either direction.

    Args:
        lane: The lane to start with. The worker then serves the stage's other lanes in turn.
    """
    work("dedupe", deduping.step, lane)


@stage_actor(max_retries=0)
def serialize(lane: int | None = None) -> None:
    """Turn registered changes into bodies. Retries are off: a message whose serializer fails waits for an operator.

    Under a light load it also publishes those bodies, if `publish` has a slot to spare.

    Args:
        lane: The lane to start with. The worker then serves the stage's other lanes in turn.
    """
    work("serialize", SerializeStep(), lane)


@stage_actor(max_retries=MAX_ATTEMPTS - 1)
def publish(lane: int | None = None) -> None:
    """Send ready bodies to the broker, trying each at most three times.

    Dramatiq's retry middleware runs the actor again after a failed send. The message's row counts the attempts, so
    losing Redis changes nothing.

    Args:
        lane: The lane to start with. The worker then serves the stage's other lanes in turn.
    """
    publisher = PublishStep()
    work("publish", publisher, lane)
    if publisher.to_retry:
        raise dramatiq.Retry("a send failed", delay=round(load_settings().interval * 1000))
