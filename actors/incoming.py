"""The actors of the incoming stages: `load` stores what the broker delivers, and `deserialize` runs the handlers."""

from ferryman.config.loading import load_settings
from ferryman.pipeline.incoming import deserialize as deserializing
from ferryman.pipeline.incoming.load import read
from ferryman.runtime.worker import Worker

from .host import host, lifecycle, stage_actor, until_next_tick, work


@stage_actor()
def load(consumer: str) -> None:
    """Start a reader, which stores a consumer's messages in the inbox. It lives on in a thread outside Dramatiq's.

    Args:
        consumer: The consumer's name.
    """
    settings = load_settings()
    worker = Worker(settings, host, "load", consumer)
    with until_next_tick("load"):
        # During a deploy an old process may be asked for a new consumer.
        if consumer in settings.endpoints["consumer"] and not lifecycle.stopping.is_set() and worker.enlist():
            lifecycle.start_thread("ferryman-load-watch", lambda: worker.run(lambda: read(worker)))


@stage_actor(max_retries=0)
def deserialize(lane: int | None = None) -> None:
    """Pass stored messages to their handlers. Retries are off: a message whose handler fails waits for an operator.

    Args:
        lane: The lane to start with. The worker then serves the stage's other lanes in turn.
    """
    work("deserialize", deserializing.step, lane)
