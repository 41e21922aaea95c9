"""Getting new bodies from the serialize stage to the publish stage.

Under a light load the time between the stages is most of a message's delay, so the serializer publishes its own
bodies. It does so under a slot of the publish stage, whose maximum and pauses therefore hold. Under a backlog it sends
a hint instead, and the stages run side by side.
"""

import time
from weakref import WeakKeyDictionary

from ferryman.pipeline import lanes
from ferryman.pipeline.outgoing import serialize
from ferryman.pipeline.outgoing.publish import PublishStep
from ferryman.runtime.turns import APART_SECONDS
from ferryman.runtime.worker import Worker
from ferryman.transports.protocol import Broker

_SHUNNED_TIMES = 10
"""A broker that has kept a serializer waiting is left to the publishers for this many times as long."""
_shunned_until: WeakKeyDictionary[Broker, float] = WeakKeyDictionary()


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
        """Return whether this is the first serializer, with no backlog, and its bodies are for a quick broker."""
        now = time.monotonic()
        if worker.slot > 0 or not worker.keeps_up or worker.should_leave() or now < self._not_before:
            return False
        broker = _broker_of_turn(worker)
        return not broker.throttled and now >= _shunned_until.get(broker, 0)

    def _publish_own(self, worker: Worker) -> bool:
        """Publish the lanes of the last turn, and return whether that has left nothing for another publisher to do."""
        began = time.monotonic()
        if (publisher := worker.second_slot("publish")) is None:
            self._not_before = time.monotonic() + APART_SECONDS
            return False
        publisher.turns.confine_to(worker.turns.taken)
        publisher.keeps_up = True
        while publisher.turns.waiting and publisher.keeps_up and not publisher.should_leave():
            self._publish(publisher)
        if (waited := time.monotonic() - began) > lanes.QUICK_SECONDS:
            _shunned_until[_broker_of_turn(worker)] = time.monotonic() + _SHUNNED_TIMES * waited
            return False
        return publisher.keeps_up and not publisher.should_leave()


def _broker_of_turn(worker: Worker) -> Broker:
    """Return the broker for the lanes of a serializer's last turn, which are all of one producer."""
    return worker.settings.broker_of(worker.settings.producer(worker.turns.taken[0].name))
