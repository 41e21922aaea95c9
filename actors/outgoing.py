"""The outgoing stages."""

import dramatiq

from ferryman.config.loading import load_settings
from ferryman.pipeline import dedupe as deduping
from ferryman.pipeline import serialize as serializing
from ferryman.pipeline.publish import Publisher
from ferryman.store.tables import MAX_ATTEMPTS

from .host import STAGE_OPTIONS, work


@dramatiq.actor(**STAGE_OPTIONS)
def dedupe() -> None:
    work("dedupe", deduping.step)


@dramatiq.actor(**STAGE_OPTIONS)
def serialize() -> None:
    work("serialize", serializing.step)


@dramatiq.actor(**STAGE_OPTIONS | {"max_retries": MAX_ATTEMPTS - 1})
def publish() -> None:
    """The retry middleware brings a failed send back. The row counts the attempts, so losing Redis changes nothing."""
    publisher = Publisher()
    work("publish", publisher)
    if publisher.to_retry:
        raise dramatiq.Retry("a send failed", delay=round(load_settings().interval * 1000))
