"""Publishing to RabbitMQ, and telling a refusal from an outage."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from ferryman.errors import Outage, storable
from ferryman.messages import to_bytes
from ferryman.transports.protocol import Envelope, Report
from ferryman.transports.rounds import send_in_halves, send_in_rounds

from .address import Address
from .backoff import QueueBackoff
from .connection import ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED, ChannelRefused
from .properties import Unfit, properties_of, routing_key_of
from .publisher import Confirms, Publication, Publisher

_TO_QUEUE = ""
"""The default exchange, whose routing keys are the names of queues."""


class RabbitSender:
    """Sends batches, each on a connection of its own, so that a failure in one never affects another."""

    def __init__(self, endpoint: Address, exchange: str, source: str) -> None:
        self.exchange, self.source = exchange, source
        self.largest_taken = 64 << 10
        """A body up to this size is presumed to be within the broker's limit."""
        self.backoff = QueueBackoff()
        self._endpoint = endpoint
        self._idle: list[Publisher] = []
        self._blocked: list[Publisher] = []

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        return _AmqpSend(self, envelopes, may_go_on).run()

    def close(self) -> None:
        for publishers in (self._idle, self._blocked):
            while publisher := _pop(publishers):
                publisher.connection.close()

    @contextmanager
    def publisher(self) -> Iterator[Publisher]:
        """Lend an idle publisher or a new one, and keep it afterwards unless its connection has failed."""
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
        """Wait for the confirms of connections that an alarm blocked, or raise `Outage` while it lasts.

        The broker reads what they have written once the alarm clears, and nothing newer may overtake that.
        """
        for publisher in list(self._blocked):
            if publisher.connection.failure is None and (alarm := publisher.connection.alarm):
                raise Outage(alarm)
        while blocked := _pop(self._blocked):
            with suppress(Outage, ChannelRefused):
                blocked.settle()
            blocked.connection.close()


def _pop(publishers: list[Publisher]) -> Publisher | None:
    try:
        return publishers.pop()
    except IndexError:
        return None


@dataclass
class _Routing:
    """What one exchange did with the messages that it was given. A message in neither set was not confirmed."""

    exchange: str
    routed: set[int] = field(default_factory=set)
    unroutable: set[int] = field(default_factory=set)


class _AmqpSend:
    """The state and steps of one call of `RabbitSender.send`."""

    def __init__(self, sender: RabbitSender, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> None:
        self._sender, self._envelopes, self._may_go_on = sender, envelopes, may_go_on
        self._report = Report([-1] * len(envelopes), [-1] * len(envelopes))
        self._rejected: set[int] = set()
        self._full_key: str | None = None
        """A routing key whose messages wait for a queue to take them."""

    def run(self) -> Report:
        report = self._report
        send_in_rounds(self._envelopes, range(len(self._envelopes)), report, self._transmit, self._may_go_on)
        if report.outage is None and self._full_key is not None:
            key = storable(self._full_key)
            report.outage = f'RabbitMQ could not queue a message for "{key}": a queue is full, or has no leader'
        return report

    def _transmit(self, round_: list[int]) -> None:
        """Send one round, as far as the backoff allows, and report the rest as unsent."""
        envelopes, report, backoff = self._envelopes, self._report, self._sender.backoff
        sent: set[int] = set()
        group, waiting = backoff.admit(envelopes, round_)
        while group:
            sent |= (taken := self._route(group))
            rejected = {envelopes[index].topic for index in self._rejected}
            backoff.record({envelopes[index].topic for index in taken}, rejected)
            self._full_key = min(rejected, default=self._full_key)
            self._rejected.clear()
            group, waiting = backoff.admit(envelopes, waiting)
        if waiting:
            self._full_key = envelopes[waiting[0]].topic
        report.unsent.update(index for index in round_ if index not in sent and index not in report.refused)

    def _route(self, group: list[int]) -> set[int]:
        """Publish each message to the exchange, to the queue that its topic names, or to both. Return those sent.

        Most clients put the name of a queue in `reply_to`, where a Ferryman puts a routing key. That the exchange has
        routed a reply does not show that its queue has it, because any queue may be bound to `#`. So it goes both ways.
        """
        envelopes, exchange = self._envelopes, self._sender.exchange
        # Only the broker names things "amq.", so such a topic is a queue that a client made for its replies.
        queue_only = {index for index in group if envelopes[index].topic.startswith("amq.")}
        correlated = {i for i in group if envelopes[i].correlation_id is not None and envelopes[i].reply_to is None}
        queue_first = queue_only | {index for index in correlated if not envelopes[index].default_topic}
        by_name, by_binding = _Routing(_TO_QUEUE), _Routing(exchange)

        self._publish(by_name, sorted(queue_first))
        if withheld := queue_only | (queue_first - by_name.routed - by_name.unroutable):
            group = [index for index in group if index not in withheld]
        self._publish(by_binding, group)
        self._publish(by_name, sorted(by_binding.unroutable & (correlated - queue_first)))

        unbound = by_binding.unroutable | queue_only
        for index in sorted((unbound & by_name.unroutable) | (by_binding.unroutable - correlated)):
            key = storable(envelopes[index].topic)
            cause = f'unroutable: no queue is bound to routing key "{key}" on exchange "{exchange}"'
            self._report.refused[index] = cause + (
                ", and no queue has that name" if index in by_name.unroutable else ""
            )
        return by_binding.routed | (unbound & by_name.routed)

    def _publish(self, routing: _Routing, group: list[int]) -> None:
        """Publish a group. A large body goes alone, because one over the limit loses its neighbours' confirms."""
        envelopes, sender = self._envelopes, self._sender
        start = 0
        for at, index in enumerate(group):
            if (size := len(envelopes[index].body or b"")) > sender.largest_taken:
                self._publish_together(routing, group[start:at])
                self._publish_together(routing, [index])
                start = at + 1
                if index in routing.routed:
                    sender.largest_taken = max(sender.largest_taken, size)
        self._publish_together(routing, group[start:])

    def _publish_together(self, routing: _Routing, group: list[int]) -> None:
        if group and self._report.outage is None:
            send_in_halves(group, self._report, partial(self._attempt, routing), self._may_go_on)

    def _attempt(self, routing: _Routing, group: list[int]) -> list[int]:
        """Publish once, and return the messages that may have failed through no fault of their own."""
        answers = Confirms()
        try:
            with self._sender.publisher() as publisher:
                try:
                    publications = self._publications(routing.exchange, group, publisher.prepare())
                    publisher.publish(publications, answers, self._may_go_on)
                    return []
                except ChannelRefused as error:
                    refusal = error
        finally:
            self._note(routing, answers)
        answered = answers.confirmed | answers.declined | self._report.refused.keys()
        failed = [index for index in group if index not in answered]
        topics = {self._envelopes[index].topic for index in failed}
        if refusal.code == NOT_FOUND:
            cause = f'exchange "{routing.exchange}" does not exist; run `ferryman migrate`, or have it declared'
        elif refusal.code == ACCESS_REFUSED and len(topics) == 1:
            # Rights depend only on the exchange and the routing key, so these messages need not be tried apart.
            if routing.exchange == _TO_QUEUE and not self._is_queue(topics.pop()):
                routing.unroutable.update(failed)
                return []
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

    def _is_queue(self, name: str) -> bool:
        """Return whether the name is a queue's, as far as this user is allowed to know."""
        if name.startswith("amq."):
            return True
        with self._sender.publisher() as publisher:
            try:
                publisher.connection.ask("queue_declare", name, passive=True)
            except ChannelRefused as refusal:
                return refusal.code not in (NOT_FOUND, ACCESS_REFUSED)
        return True

    def _publications(self, exchange: str, group: list[int], frame_max: int) -> Iterator[Publication]:
        source = self._sender.source
        for index in group:
            envelope = self._envelopes[index]
            try:
                routing_key, properties = routing_key_of(envelope), properties_of(envelope, source, frame_max)
            except Unfit as unfit:
                self._report.refused[index] = str(unfit)
            else:
                yield Publication(index, exchange, routing_key, properties, envelope.body or b"")

    def _note(self, routing: _Routing, answers: Confirms) -> None:
        """Sort the broker's answers into messages that a queue took, that none wanted, and that one rejected."""
        # A copy, taken first: after an outage answers may still be coming, and a return comes before its confirm.
        confirmed, envelopes = answers.confirmed.copy(), self._envelopes
        if answers.returned:
            routing.unroutable.update(
                i for i in confirmed if (to_bytes(envelopes[i].topic), to_bytes(envelopes[i].id)) in answers.returned
            )
        routing.routed |= confirmed - routing.unroutable
        self._rejected |= answers.declined
