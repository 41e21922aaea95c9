"""Publishing to RabbitMQ, and telling a refusal from an outage."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from ferryman.errors import Outage, storable
from ferryman.messages import to_bytes
from ferryman.transports.protocol import Envelope, Report
from ferryman.transports.rounds import send_in_halves, send_in_rounds

from .connection import ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED, Refused
from .endpoint import Endpoint
from .properties import Properties, Unfit
from .publisher import Answers, Publication, Publisher

_TO_QUEUE = ""
"""The default exchange, whose routing keys are the names of queues."""


class RabbitSender:
    """Keeps a connection for each send in progress, so that one batch's trouble never reaches another."""

    def __init__(self, endpoint: Endpoint, exchange: str, source: str) -> None:
        self.exchange, self.source = exchange, source
        self.largest_taken = 64 << 10
        """A body up to this size is presumed to be within the broker's limit."""
        self._endpoint = endpoint
        self._idle: list[Publisher] = []
        self._blocked: list[Publisher] = []

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        return _Send(self, envelopes, may_go_on).run()

    def close(self) -> None:
        for publishers in (self._idle, self._blocked):
            while publisher := _pop(publishers):
                publisher.connection.close()

    @contextmanager
    def publisher(self) -> Iterator[Publisher]:
        self._await_blocked()
        while (publisher := _pop(self._idle)) and publisher.connection.failure is not None:
            pass
        publisher = publisher or Publisher(self._endpoint)
        try:
            yield publisher
        except BaseException as error:
            if not isinstance(error, Outage):
                publisher.connection.give_up("the send was interrupted")
            raise
        finally:
            if publisher.connection.failure is None:
                (self._blocked if publisher.connection.alarm else self._idle).append(publisher)

    def _await_blocked(self) -> None:
        """What a blocked connection has written is read when the alarm clears. Nothing newer may overtake it."""
        for publisher in list(self._blocked):
            if publisher.connection.failure is None and (alarm := publisher.connection.alarm):
                raise Outage(alarm)
        while blocked := _pop(self._blocked):
            with suppress(Outage, Refused):
                blocked.settle()
            blocked.connection.close()


def _pop(publishers: list[Publisher]) -> Publisher | None:
    try:
        return publishers.pop()
    except IndexError:
        return None


class _Send:
    """One call of `send`."""

    def __init__(self, sender: RabbitSender, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> None:
        self._sender, self._envelopes, self._may_go_on = sender, envelopes, may_go_on
        self._report = Report([-1] * len(envelopes), [-1] * len(envelopes))
        self._confirmed: set[int] = set()

    def run(self) -> Report:
        send_in_rounds(self._envelopes, range(len(self._envelopes)), self._report, self._transmit, self._may_go_on)
        return self._report

    def _transmit(self, round_: list[int]) -> None:
        envelopes, report, sender = self._envelopes, self._report, self._sender
        # Only the broker names things "amq.", so such a key is a queue that a client made for its replies.
        to_queues = [index for index in round_ if envelopes[index].topic.startswith("amq.")]
        group = sorted(set(round_) - set(to_queues)) if to_queues else round_
        # A body over the limit closes the channel, and its neighbours' confirms are lost. So a large one goes alone.
        start = 0
        for at, index in enumerate(group):
            if (size := len(envelopes[index].body or b"")) > sender.largest_taken:
                self._send(sender.exchange, group[start:at])
                self._send(sender.exchange, [index])
                start = at + 1
                if index in self._confirmed:
                    sender.largest_taken = max(sender.largest_taken, size)
        self._send(sender.exchange, group[start:])
        self._send(_TO_QUEUE, to_queues)
        report.unsent.update(index for index in round_ if index not in self._confirmed and index not in report.refused)

    def _send(self, exchange: str, group: list[int]) -> None:
        if group and self._report.outage is None:
            send_in_halves(group, self._report, partial(self._attempt, exchange), self._may_go_on)

    def _attempt(self, exchange: str, group: list[int]) -> list[int]:
        """Publish once, and return the messages that may have failed through no fault of their own."""
        answers = Answers()
        refusal = None
        try:
            with self._sender.publisher() as publisher:
                try:
                    publisher.publish(
                        self._publications(exchange, group, publisher.prepare()), answers, self._may_go_on
                    )
                except Refused as error:
                    refusal = error
        finally:
            returned = self._note(answers)
        self._unroutable(exchange, returned)
        if answers.declined:
            key = storable(self._envelopes[min(answers.declined)].topic)
            raise Outage(f'RabbitMQ could not queue a message for "{key}": a queue is full, or has no leader')
        if refusal is None:
            return []
        failed = [index for index in group if index not in answers.confirmed and index not in self._report.refused]
        if refusal.code == NOT_FOUND:
            cause = f'exchange "{exchange}" does not exist; run `ferryman migrate`, or have it declared'
        elif refusal.code == ACCESS_REFUSED and len({self._envelopes[index].topic for index in failed}) == 1:
            # Rights depend only on the exchange and the routing key, so these messages need not be tried apart.
            cause = f"the user may not publish: {refusal}"
        elif refusal.code not in (ACCESS_REFUSED, PRECONDITION_FAILED):
            raise Outage(f"RabbitMQ closed the channel: {refusal}")
        elif len(group) > 1:
            return failed
        else:
            large = len(self._envelopes[group[0]].body or b"") > self._sender.largest_taken
            fix = "; if it is too large, raise the server's max_message_size" if large else ""
            cause = f"RabbitMQ refused the message: {refusal}{fix}"
        self._report.refused.update(dict.fromkeys(failed, cause))
        return []

    def _publications(self, exchange: str, group: list[int], frame_max: int) -> Iterator[Publication]:
        source = self._sender.source
        for index in group:
            envelope = self._envelopes[index]
            try:
                properties = Properties(envelope, source, frame_max)
            except Unfit as unfit:
                self._report.refused[index] = str(unfit)
            else:
                yield Publication(index, exchange, properties, envelope.body or b"")

    def _note(self, answers: Answers) -> list[int]:
        """Count what a queue has taken as confirmed, and return what the broker sent back."""
        # A copy, taken first: after an outage answers may still be coming, and a return comes before its confirm.
        confirmed, envelopes = answers.confirmed.copy(), self._envelopes
        returned = []
        if answers.returned:
            returned = [
                i for i in confirmed if (to_bytes(envelopes[i].topic), to_bytes(envelopes[i].id)) in answers.returned
            ]
        self._confirmed |= confirmed.difference(returned)
        return sorted(returned)

    def _unroutable(self, exchange: str, returned: list[int]) -> None:
        replies = []
        for index in returned:
            envelope, own = self._envelopes[index], self._sender.exchange
            if exchange != _TO_QUEUE and envelope.correlation_id is not None and envelope.reply_to is None:
                # Most clients put the name of a queue in reply_to, where a Ferryman puts a routing key.
                replies.append(index)
                continue
            cause = f'unroutable: no queue is bound to routing key "{storable(envelope.topic)}" on exchange "{own}"'
            self._report.refused[index] = cause + (", and no queue has that name" if exchange == _TO_QUEUE else "")
        self._send(_TO_QUEUE, replies)
