"""Getting new bodies from the serialize stage to the publish stage.

Under a light load the time between the stages is most of a message's delay, so the serializer publishes its own
bodies. It does so under a slot of the publish stage, whose maximum and pauses therefore hold. Under a backlog it sends
a hint instead, and the stages run side by side.
"""

import time

from ferryman.pipeline import lanes
from ferryman.pipeline.outgoing import serialize
from ferryman.pipeline.outgoing.publish import PublishStep
from ferryman.runtime.turns import APART_SECONDS
from ferryman.runtime.worker import Worker


class SerializeStep:
    """Serializes one batch each time that it is called, and publishes it or has it published."""

    def __init__(self) -> None:
        self._publish = PublishStep()
        self._not_before = 0.0

    def __call__(self, worker: Worker) -> bool:
        worked = serialize.step(worker)
        if worked and not (self._may_publish(worker) and self._publish_own(worker)):
            worker.give_up_second_slot()
            worker.host.hand_on("publish")
        return worked

    def _may_publish(self, worker: Worker) -> bool:
        """Return whether this is the first serializer, with no backlog, and its bodies are for a broker's own pace."""
        if worker.slot > 0 or not worker.keeps_up or worker.should_leave() or time.monotonic() < self._not_before:
            return False
        settings = worker.settings
        return not any(settings.broker_of(settings.producer(lease.name)).throttled for lease in worker.turns.taken)

    def _publish_own(self, worker: Worker) -> bool:
        """Publish the lanes of the last turn, and return whether that has left nothing for another publisher to do."""
        began = time.monotonic()
        publisher = worker.second_slot("publish")
        if publisher:
            publisher.turns.confine_to(worker.turns.taken)
            publisher.keeps_up = True
            while publisher.turns.waiting and publisher.keeps_up and not publisher.should_leave():
                self._publish(publisher)
        if publisher is None or time.monotonic() - began > lanes.QUICK_SECONDS:
            self._not_before = time.monotonic() + APART_SECONDS
            return False
        return publisher.keeps_up and not publisher.should_leave()
