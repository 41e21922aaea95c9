"""Sending to Kafka, and telling a refusal from an outage."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from confluent_kafka import KafkaError

from ferryman.errors import Outage, storable
from ferryman.transports.protocol import Envelope, Report
from ferryman.transports.waves import send_in_halves, send_in_waves

from .clients import MISSING, PATIENCE
from .cluster import Cluster
from .config import Config
from .outlet import Outlet

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
_CREATION_TIME = 2.0
"""A broker that creates topics on use says for a moment that they do not exist."""
_PATIENCE_WHILE_DOWN = 0.5
_LONG_LINE = 4

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)
_AGAINST_TOPIC = (*MISSING, *_FORBIDDEN, KafkaError.TOPIC_EXCEPTION)
_AGAINST_MESSAGE = (
    *_TOO_LARGE,
    KafkaError.INVALID_MSG,
    KafkaError.INVALID_MSG_SIZE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.POLICY_VIOLATION,
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE,
    KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT,
    KafkaError._BAD_MSG,
    KafkaError._INVALID_ARG,
)


class KafkaSender:
    """Keeps a producer for each send in progress, so that one batch's trouble never holds up or purges another."""

    def __init__(self, config: Config, source: str, max_body: int) -> None:
        self.config = config
        self.down = False
        self.missing_since: dict[str, float] = {}
        self._source, self._max_body = source, max_body
        self._idle: dict[bool, list[Outlet]] = {False: [], True: []}

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        report = _Send(self, envelopes, may_go_on).run()
        self.down = report.outage is not None
        return report

    def close(self) -> None:
        for outlets in self._idle.values():
            outlets.clear()

    @contextmanager
    def outlet(self, *, gapless: bool) -> Iterator[Outlet]:
        try:
            outlet = self._idle[gapless].pop()
        except IndexError:
            outlet = Outlet(self.config, self._source, self._max_body, gapless=gapless)
        try:
            yield outlet
        finally:
            if not outlet.spent:
                self._idle[gapless].append(outlet)


class _Send:
    """One call of `send`."""

    def __init__(self, sender: KafkaSender, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> None:
        self._sender, self._envelopes, self._may_go_on = sender, envelopes, may_go_on
        self._prefix = sender.config.prefix
        self._report = Report([-1] * len(envelopes), [-1] * len(envelopes))
        self._closed_topics: dict[str, str] = {}
        self._limits: dict[str, str | None] = {}

    def run(self) -> Report:
        indexes: Sequence[int] = range(len(self._envelopes))
        if (lines := self._long_lines()) and self._may_go_on():
            try:
                self._pipeline(lines)
            except Outage as outage:
                self._report.outage = str(outage)
            indexes = self._unconfirmed(indexes)
        send_in_waves(self._envelopes, indexes, self._report, self._transmit, self._may_go_on)
        return self._report

    def _long_lines(self) -> list[list[int]]:
        """The lines that stay on one partition, if any is long enough for a round trip a message to hurt."""
        envelopes = self._envelopes
        names = [envelope.line for envelope in envelopes if envelope.line is not None]
        if len(names) - len(set(names)) < _LONG_LINE - 1:
            return []
        if int(self._sender.config.settings.get("message.timeout.ms", 0)):
            return []
        lines: dict[str, list[int]] = {}
        for index, envelope in enumerate(envelopes):
            if envelope.line is not None:
                lines.setdefault(envelope.line, []).append(index)
        if max(map(len, lines.values())) < _LONG_LINE:
            return []
        return [line for line in lines.values() if len({(envelopes[i].topic, envelopes[i].key) for i in line}) == 1]

    def _pipeline(self, lines: list[list[int]]) -> None:
        """Send each line's first message, then all the rest at once. What fails here is left to the waves.

        No gap can open. A gapless producer builds no request after one has failed, and the broker turns down those
        already on their way, because their sequence numbers skip. It checks the numbers only of a producer that it
        has seen on that partition, which is why the first messages go ahead.
        """
        envelopes, report = self._envelopes, self._report
        with self._sender.outlet(gapless=True) as outlet:
            self._look_up(outlet, {envelopes[line[0]].topic for line in lines})
            lines = [line for line in lines if envelopes[line[0]].topic not in self._closed_topics]
            heads = [line[0] for line in lines]
            errors = outlet.deliver(envelopes, heads, report, self._may_go_on)
            if not errors and not outlet.spent and not self._unconfirmed(heads):
                partitions = {envelopes[head].line: report.partitions[head] for head in heads}
                tails = sorted(index for line in lines for index in line[1:])
                errors = outlet.deliver(envelopes, tails, report, self._may_go_on, partitions)
            outlet.spent |= bool(errors)

    def _transmit(self, wave: list[int]) -> None:
        report = self._report
        send_in_halves(wave, report, self._attempt, self._may_go_on)
        report.unsent.update(index for index in self._unconfirmed(wave) if index not in report.refused)

    def _attempt(self, group: list[int]) -> list[int]:
        """Send once, and return the messages that may have failed through no fault of their own."""
        envelopes, report = self._envelopes, self._report
        with self._sender.outlet(gapless=False) as outlet:
            self._look_up(outlet, {envelopes[index].topic for index in group})
            group = self._refuse_closed(group)
            errors = outlet.deliver(envelopes, group, report, self._may_go_on)
            if not errors and not outlet.spent:
                return []
            if outlet.fatal is not None and outlet.fatal.code() in _FORBIDDEN:
                # Credentials that may write to no topic at all are not even given a producer id.
                errors = dict.fromkeys(self._unconfirmed(group), outlet.fatal)
            for index, error in errors.items():
                if error.code() in _AGAINST_TOPIC:
                    self._close_topic(envelopes[index].topic, error)
                    # The client would remember the verdict for minutes after the topic or the right has been added.
                    outlet.spent = True
        failed = self._refuse_closed(self._unconfirmed(group))
        if len(group) > 1 or not failed or not self._may_go_on():
            return failed
        cause = outlet.fatal or errors.get(failed[0])
        if cause is None or cause.code() not in _AGAINST_MESSAGE:
            raise Outage(self._sender.config.scrub(f"Kafka did not confirm: {cause.str() if cause else 'it gave up'}"))
        report.refused[failed[0]] = self._refusal(envelopes[failed[0]], cause)
        return []

    def _look_up(self, outlet: Outlet, topics: set[str]) -> None:
        """Ask about new topics first: a message for a missing one would wait in the client for half a minute."""
        sender = self._sender
        unknown = (topics if sender.down else topics - outlet.topics) - self._closed_topics.keys()
        while unknown:
            for topic in list(unknown):
                error: KafkaError | None = KafkaError(KafkaError.TOPIC_EXCEPTION)
                if _TOPIC_NAME.fullmatch(self._prefix + topic):
                    error = outlet.look_up(topic, _PATIENCE_WHILE_DOWN if sender.down else PATIENCE)
                if error is None:
                    sender.missing_since.pop(topic, None)
                elif error.code() in MISSING and self._may_be_coming(topic):
                    continue
                elif error.code() in _AGAINST_TOPIC:
                    self._close_topic(topic, error)
                    outlet.topics.discard(topic)
                unknown.remove(topic)
            if unknown:
                time.sleep(0.05)

    def _may_be_coming(self, topic: str) -> bool:
        now = time.monotonic()
        return now - self._sender.missing_since.setdefault(topic, now) < _CREATION_TIME

    def _close_topic(self, topic: str, error: KafkaError) -> None:
        name = storable(self._prefix + topic)
        if error.code() in MISSING:
            cause = f'topic "{name}" does not exist; create it'
        elif error.code() in _FORBIDDEN:
            cause = f'these credentials are not authorized to write to topic "{name}"; grant them Write on it'
        else:
            cause = f'"{name}" is not a topic that can be written: a name has 1 to 249 of a-z, A-Z, 0-9, ".", "_", "-"'
        self._closed_topics[topic] = cause

    def _refuse_closed(self, group: list[int]) -> list[int]:
        """Refuse the messages for topics that take none, and return the others."""
        if not self._closed_topics:
            return group
        for index in group:
            if cause := self._closed_topics.get(self._envelopes[index].topic):
                self._report.refused[index] = cause
        return [index for index in group if index not in self._report.refused]

    def _refusal(self, envelope: Envelope, error: KafkaError) -> str:
        topic = self._prefix + envelope.topic
        if error.code() not in _TOO_LARGE:
            hint = "; a compacted topic takes no message without a key" if envelope.key is None else ""
            return f'topic "{topic}" refused the message: {error.str()}{hint}'
        size = len(envelope.body or b"") + len(envelope.key or b"")
        size += sum(len(name) + len(value or b"") for name, value in envelope.headers)
        too_large = f"the message is too large: {size} bytes, plus about 200 of Ferryman's headers"
        config = self._sender.config
        if size + 300 > (own := int(config.settings.get("message.max.bytes", 1 << 62))):
            return f"{too_large}, and Kafka(message_max_bytes=...) sets a limit of {own}; raise or remove it"
        if topic not in self._limits:
            try:
                self._limits[topic] = Cluster(config).topic_settings(topic).get("max.message.bytes")
            except Outage:
                self._limits[topic] = None
        limit = self._limits[topic] or "its own, which these credentials could not read"
        return f'{too_large}, and topic "{topic}" has a limit of {limit}; raise its max.message.bytes'

    def _unconfirmed(self, indexes: Sequence[int]) -> list[int]:
        partitions = self._report.partitions
        return [index for index in indexes if partitions[index] < 0]
