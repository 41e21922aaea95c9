"""The incoming stages."""

import threading

from ferryman.config.loading import load_settings
from ferryman.pipeline import deserialize as deserializing
from ferryman.pipeline.load import read
from ferryman.pipeline.worker import Worker

from .host import host, lifecycle, stage_actor, until_next_tick, work


@stage_actor()
def load(consumer: str) -> None:
    """Start a reader. It lives on in a thread of its own, and takes none of Dramatiq's."""
    settings = load_settings()
    worker = Worker(settings, host, "load", consumer)
    with until_next_tick("load"):
        # During a deploy an old process may be asked for a new consumer.
        if consumer in settings.endpoints["consumer"] and not lifecycle.stopping.is_set() and worker.enlist():
            reader = threading.Thread(target=worker.run, args=[lambda: read(worker)], daemon=True)
            reader.start()
            lifecycle.readers = [*filter(threading.Thread.is_alive, lifecycle.readers), reader]


@stage_actor()
def deserialize() -> None:
    """Retries are off: a handler that fails waits for an operator."""
    work("deserialize", deserializing.step)
