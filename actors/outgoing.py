"""The outgoing stages."""

import dramatiq

from ferryman.config.loading import load_settings
from ferryman.pipeline import dedupe as deduping
from ferryman.pipeline import serialize as serializing
from ferryman.pipeline.publish import Publisher
from ferryman.store.tables import MAX_ATTEMPTS

from .host import stage_actor, work


@stage_actor()
def dedupe() -> None:
    work("dedupe", deduping.step)


@stage_actor()
def serialize() -> None:
    work("serialize", serializing.step)


@stage_actor(max_retries=MAX_ATTEMPTS - 1)
def publish() -> None:
    """The retry middleware brings a failed send back. The row counts the attempts, so losing Redis changes nothing."""
    publisher = Publisher()
    work("publish", publisher)
    if publisher.to_retry:
        raise dramatiq.Retry("a send failed", delay=round(load_settings().interval * 1000))
