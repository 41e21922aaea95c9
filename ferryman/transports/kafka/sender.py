"""Sending to Kafka, and telling a refusal from an outage."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from confluent_kafka import KafkaError

from ferryman.errors import Outage, storable
from ferryman.transports.progress import SILENCE_SECONDS
from ferryman.transports.protocol import Envelope, Report
from ferryman.transports.rounds import send_in_halves, send_in_rounds

from .clients import MISSING
from .cluster import Cluster
from .config import TOPIC_NAME, TOPIC_RULE, Config
from .producer import PooledProducer

_CREATION_TIME = 2.0
"""For how many seconds a missing topic is asked for again.

A broker that creates topics on use says for a moment that they do not exist.
"""
_TIMEOUT_WHILE_DOWN = 0.5
_FULL_TIMEOUT_EVERY = 15.0
_PIPELINE_FROM = 4
"""With this many messages of one ordering key in a batch, a round trip for each is too slow."""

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
    """Sends batches, each on a producer of its own, so that a failure in one never delays or purges another."""

    def __init__(self, config: Config, source: str, max_body: int) -> None:
        self.config = config
        self.down = False
        self.missing_since: dict[str, float] = {}
        self._full_timeout_at = 0.0
        self._source, self._max_body = source, max_body
        self._idle: dict[bool, list[PooledProducer]] = {False: [], True: []}

    def send(self, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> Report:
        report = _KafkaSend(self, envelopes, may_go_on).run()
        if report.outage is not None and not self.down:
            self._full_timeout_at = time.monotonic()
        self.down = report.outage is not None
        return report

    def look_up_timeout(self) -> float:
        """Return how many seconds to wait for a topic's metadata.

        During an outage it is short, so that workers are not tied up. Now and then it is full even so, or a cluster
        that comes back behind a slow link would never be seen to answer.
        """
        if self.down:
            if time.monotonic() - self._full_timeout_at < _FULL_TIMEOUT_EVERY:
                return _TIMEOUT_WHILE_DOWN
            self._full_timeout_at = time.monotonic()
        return SILENCE_SECONDS

    def close(self) -> None:
        for producers in self._idle.values():
            producers.clear()

    @contextmanager
    def producer(self, *, gapless: bool) -> Iterator[PooledProducer]:
        """Lend an idle producer or a new one, and keep it afterwards unless it has failed."""
        try:
            producer = self._idle[gapless].pop()
        except IndexError:
            producer = PooledProducer(self.config, self._source, self._max_body, gapless=gapless)
        try:
            yield producer
        finally:
            if not producer.spent:
                self._idle[gapless].append(producer)


class _KafkaSend:
    """The state and steps of one call of `KafkaSender.send`."""

    def __init__(self, sender: KafkaSender, envelopes: Sequence[Envelope], may_go_on: Callable[[], bool]) -> None:
        self._sender, self._envelopes, self._may_go_on = sender, envelopes, may_go_on
        self._prefix = sender.config.prefix
        self._report = Report([-1] * len(envelopes), [-1] * len(envelopes))
        self._closed_topics: dict[str, str] = {}
        self._limits: dict[str, str | None] = {}

    def run(self) -> Report:
        indexes: Sequence[int] = range(len(self._envelopes))
        if (runs := self._runs_to_pipeline()) and self._may_go_on():
            try:
                self._pipeline(runs)
            except Outage as outage:
                self._report.outage = str(outage)
            indexes = self._unconfirmed(indexes)
        send_in_rounds(self._envelopes, indexes, self._report, self._transmit, self._may_go_on)
        return self._report

    def _runs_to_pipeline(self) -> list[list[int]]:
        """Group the messages into runs, one for each ordering key that stays on one partition, if any run is long."""
        envelopes = self._envelopes
        names = [envelope.ordering_key for envelope in envelopes if envelope.ordering_key is not None]
        if len(names) - len(set(names)) < _PIPELINE_FROM - 1:
            return []
        if int(self._sender.config.settings.get("message.timeout.ms", 0)):
            return []
        runs: dict[str, list[int]] = {}
        for index, envelope in enumerate(envelopes):
            if envelope.ordering_key is not None:
                runs.setdefault(envelope.ordering_key, []).append(index)
        if max(map(len, runs.values())) < _PIPELINE_FROM:
            return []
        return [run for run in runs.values() if len({(envelopes[i].topic, envelopes[i].key) for i in run}) == 1]

    def _pipeline(self, runs: list[list[int]]) -> None:
        """Send each run's first message, then all the rest at once. What fails here is left to the rounds.

        No gap can open. A gapless producer builds no request after one has failed, and the broker turns down those
        already on their way, because their sequence numbers skip. It checks the numbers only of a producer that it
        has seen on that partition, which is why the first messages go ahead.
        """
        envelopes, report = self._envelopes, self._report
        with self._sender.producer(gapless=True) as producer:
            self._look_up(producer, {envelopes[run[0]].topic for run in runs})
            runs = [run for run in runs if envelopes[run[0]].topic not in self._closed_topics]
            heads = [run[0] for run in runs]
            errors = producer.deliver(envelopes, heads, report, self._may_go_on)
            if not errors and not producer.spent and not self._unconfirmed(heads):
                partitions = {envelopes[head].ordering_key: report.partitions[head] for head in heads}
                tails = sorted(index for run in runs for index in run[1:])
                errors = producer.deliver(envelopes, tails, report, self._may_go_on, partitions)
            producer.spent |= bool(errors)

    def _transmit(self, round_: list[int]) -> None:
        """Send one round, and report whatever is neither confirmed nor refused as unsent."""
        report = self._report
        send_in_halves(round_, report, self._attempt, self._may_go_on)
        report.unsent.update(index for index in self._unconfirmed(round_) if index not in report.refused)

    def _attempt(self, group: list[int]) -> list[int]:
        """Send once, and return the messages that may have failed through no fault of their own."""
        envelopes, report = self._envelopes, self._report
        with self._sender.producer(gapless=False) as producer:
            self._look_up(producer, {envelopes[index].topic for index in group})
            group = self._refuse_closed(group)
            errors = producer.deliver(envelopes, group, report, self._may_go_on)
            if not errors and not producer.spent:
                return []
            if producer.fatal is not None and producer.fatal.code() in _FORBIDDEN:
                # Credentials that may write to no topic at all are not even given a producer id.
                errors = dict.fromkeys(self._unconfirmed(group), producer.fatal)
            for index, error in errors.items():
                if error.code() in _AGAINST_TOPIC:
                    self._close_topic(envelopes[index].topic, error)
                    # The client would remember the error for minutes after the topic or the right has been added.
                    producer.spent = True
        failed = self._refuse_closed(self._unconfirmed(group))
        if len(group) > 1 or not failed or not self._may_go_on():
            return failed
        cause = producer.fatal or errors.get(failed[0])
        if cause is None or cause.code() not in _AGAINST_MESSAGE:
            raise Outage(self._sender.config.scrub(f"Kafka did not confirm: {cause.str() if cause else 'it gave up'}"))
        report.refused[failed[0]] = self._refusal(envelopes[failed[0]], cause)
        return []

    def _look_up(self, producer: PooledProducer, topics: set[str]) -> None:
        """Check that new topics exist. A message for a missing one would wait in the client for half a minute."""
        sender = self._sender
        unknown = (topics if sender.down else topics - producer.topics) - self._closed_topics.keys()
        timeout = sender.look_up_timeout()
        while unknown:
            for topic in list(unknown):
                error: KafkaError | None = KafkaError(KafkaError.TOPIC_EXCEPTION)
                if TOPIC_NAME.fullmatch(self._prefix + topic):
                    error = producer.look_up(topic, timeout)
                if error is None:
                    sender.missing_since.pop(topic, None)
                elif error.code() in MISSING and self._may_be_coming(topic):
                    continue
                elif error.code() in _AGAINST_TOPIC:
                    self._close_topic(topic, error)
                    producer.topics.discard(topic)
                unknown.remove(topic)
            if unknown:
                time.sleep(0.05)

    def _may_be_coming(self, topic: str) -> bool:
        now = time.monotonic()
        return now - self._sender.missing_since.setdefault(topic, now) < _CREATION_TIME

    def _close_topic(self, topic: str, error: KafkaError) -> None:
        """Record why a topic takes no messages, so that the rest of the batch's are refused without a request."""
        name = storable(self._prefix + topic)
        if error.code() in MISSING:
            cause = f'topic "{name}" does not exist; create it'
        elif error.code() in _FORBIDDEN:
            cause = f'these credentials are not authorized to write to topic "{name}"; grant them Write on it'
        else:
            cause = f'"{name}" is not a topic that can be written: {TOPIC_RULE}'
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
        """Return the error to store on a message that the broker refused, with the fix if one is known."""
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
        return [index for index in indexes if partitions[index] < 0] if -1 in partitions else []
