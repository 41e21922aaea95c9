"""Running stages in the calling process, with no Redis and no clock."""

from collections.abc import Callable
from functools import partial

from ferryman.config.settings import Settings
from ferryman.jobs.runner import Runner
from ferryman.pipeline import dedupe
from ferryman.pipeline.incoming import deserialize
from ferryman.pipeline.outgoing import publish, serialize
from ferryman.runtime.worker import Host, Worker

Step = Callable[[Worker], bool]

STEPS: dict[str, Callable[[], Step]] = {
    "serialize": lambda: serialize.step,
    "publish": publish.PublishStep,
    "dedupe": lambda: partial(dedupe.step, stalled_for=0),
    "deserialize": lambda: deserialize.step,
    "jobs": lambda: Runner(every_pool=True),
}


def drain(settings: Settings, *stages: str) -> None:
    """Run the stages (by default all but dedupe) until none has anything to do right now."""
    while any([_drain(settings, stage) for stage in stages or [name for name in STEPS if name != "dedupe"]]):  # noqa: C419
        pass


def _drain(settings: Settings, stage: str) -> bool:
    worker, step = Worker(settings, Host(linger=0), stage), STEPS[stage]()
    found = []

    def noting(worker: Worker) -> bool:
        found.append(step(worker))
        return found[-1]

    if worker.enlist():
        worker.run(lambda: worker.drain(noting))
    return any(found) or worker.unfinished
