"""Making a change's messages in Python: calling the serializer, choosing the topics, and checking the contract."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ferryman.config.endpoints import Producer
from ferryman.errors import Reject, storable
from ferryman.messages import Change, Outgoing, pack_headers, takes_batch, to_bytes, unpack_headers
from ferryman.pipeline import conversion
from ferryman.pipeline.outgoing.change_events import ChangeEvents
from ferryman.pipeline.outgoing.changes import at_rest, change_of, state_of
from ferryman.pipeline.outgoing.encoding import Encoder
from ferryman.store.messages.message import Message
from ferryman.store.messages.outbox import Ready


@dataclass(frozen=True)
class Rendered:
    """The messages that one change has become."""

    messages: list[Ready]
    """None at all means that the change is cancelled."""
    recipients: list[str] | None = None
    """For a routed key, the topics that hold its state from now on."""


@dataclass(frozen=True)
class Renderer:
    """Turns one producer's changes into messages."""

    producer: Producer
    max_body: int
    serializer: Callable[..., Any] | None
    check: Callable[[bytes], None] | None
    events: ChangeEvents | None = None
    """What makes the messages in place of a serializer, under Debezium's envelope."""
    encoder: Encoder | None = None
    """What turns JSON bodies into a schema registry's format."""

    @classmethod
    def of(cls, producer: Producer, max_body: int) -> Self:
        """Return the renderer that the producer's settings describe."""
        return cls(producer, max_body, conversion.serializer_of(producer), conversion.body_check_of(producer))

    @property
    def needs_python(self) -> bool:
        """Whether the bodies must pass through Python. If not, PostgreSQL makes them by itself."""
        return bool(self.serializer or self.check or self.producer.routed or self.events or self.encoder)

    @property
    def takes_batch(self) -> bool:
        """Whether `render` may be given many changes in one call."""
        return self.serializer is None or takes_batch(self.serializer)

    @cached_property
    def makes_states(self) -> bool:
        """Whether a later body makes an earlier one of its key needless. One that may say what changed does not."""
        producer = self.producer
        return producer.latest and not (producer.keeps_before and producer.serializer)

    def render(self, rows: Sequence[Message], recipients: Mapping[str, Sequence[str]]) -> list[Rendered]:
        """Return the messages of each change, in order.

        Args:
            rows: The changes. The `data` of each is its row's JSON text, or None if the row is deleted.
            recipients: By key, the topics that have held its state until now.
        """
        parse = bool(self.serializer or self.producer.routed)
        changes = [change_of(self.producer, row, parse=parse) for row in rows]
        made = iter(self._serialize([change for row, change in zip(rows, changes, strict=True) if not row.is_ready]))
        now = dict(recipients)
        rendered = []
        for row, change in zip(rows, changes, strict=True):
            if row.is_ready:
                results = [Outgoing(row.body)]
            elif self.events:
                results = self.events.messages(row)
            elif self.serializer:
                results = _outgoing(next(made))
            else:
                results = [Outgoing(state_of(row), content_type="application/json")]
            topics = None
            if self.producer.routed:
                results, topics = self._route(row, change, results, now.get(row.key or "", ()))
                now[row.key or ""] = topics or []
            rendered.append(Rendered(self._ready(row, results), topics))
        return rendered

    def _serialize(self, changes: list[Change]) -> Sequence[object]:
        """Call the serializer, for each change or once for all, and return a result for each."""
        if self.serializer is None or not changes:
            return []
        if not self.takes_batch:
            return [self.serializer(change) for change in changes]
        results = self.serializer(changes)
        if not isinstance(results, Sequence) or isinstance(results, str | bytes) or len(results) != len(changes):
            raise Reject(
                f"a batch serializer must return a list with one result for each of its {len(changes)} changes"
            )
        return results

    def _route(
        self, row: Message, change: Change, results: list[Outgoing], before: Sequence[str]
    ) -> tuple[list[Outgoing], list[str] | None]:
        """Address each result to the change's topics, and add a tombstone for each topic that the key has left.

        Also returns the topics that hold the key's state afterwards, or None if nothing is to be stored.
        """
        if row.topic is not None and not row.reads:
            return results, None
        if change.deleted and change.before is not None:
            topics = list(dict.fromkeys([*before, *self._recipients(replace(change, data=change.before))]))
        else:
            topics = [] if change.deleted and row.key is not None and before else self._recipients(change)
        if row.topic is not None:
            # A backfill for one recipient, of the keys that are meant for it.
            wanted = row.topic in topics
            return (results, [*dict.fromkeys([*before, row.topic])]) if wanted else ([], None)
        addressed = [result for result in results if result.topic]
        # A topic that is chosen for what changed gets an event. Only one that is chosen for the row holds its state.
        by_change = callable(self.producer.topic) and self.producer.keeps_before and change.operation and change.data
        holders = self._recipients(at_rest(change)) if by_change else topics
        lost = [it for it in before if it not in (*topics, *holders) and (self.producer.captures or change.deleted)]
        for result in results:
            if not result.topic:
                addressed += [replace(result, topic=topic) for topic in (topics or lost if change.deleted else topics)]
        if not change.deleted:
            farewell = replace(change, data=None, deleted=True, operation="delete")
            last = _outgoing(self._serialize([farewell])[0]) if self.serializer and lost else [Outgoing(None)]
            if self.events and lost:
                last = self.events.messages(row, as_deletion=True)
            addressed += [replace(result, topic=topic) for topic in lost for result in last if not result.topic]
        if row.key is None or not (self.producer.captures or self.producer.latest):
            return addressed, None
        # A cancelled state reaches nobody, so its key stays where it was.
        return addressed, [] if change.deleted else [it for it in holders if it in before or (results and it in topics)]

    def _recipients(self, change: Change) -> list[str]:
        """Return the topics that the routing function or the topic's template chooses for a change."""
        route = self.producer.topic
        if change.deleted and change.data is None and self.producer.captures:
            return []  # it was never sent to anyone
        if callable(route):
            chosen = route(change)
            topics = [chosen] if isinstance(chosen, str) else list(chosen or ())
        else:
            rows = change.data if isinstance(change.data, list) else [change.data or {}]
            topics = [_fill(route or "", {"key": change.key, **row}) for row in rows]
        if not all(isinstance(topic, str) and topic and storable(topic) == topic for topic in topics):
            raise Reject(f"a recipient must be a topic's name, not {topics!r}")
        return list(dict.fromkeys(topics))

    def _ready(self, row: Message, results: Sequence[Outgoing]) -> list[Ready]:
        """Check, encode and complete a change's results for the publisher's queue. Raises `Reject` for a bad one."""
        messages: list[Ready] = []
        for result in results:
            body = None if result.body is None else to_bytes(result.body)
            if body is not None and self.check and len(body) <= self.max_body:
                self.check(body)
            if self.encoder and len(body or b"") <= self.max_body:
                registered = row.raw_key if row.raw_key is not None or row.key is None else row.key.encode()
                result = self.encoder.encode(result, row.topic, registered)
                body = None if result.body is None else to_bytes(result.body)
            if body is not None and len(body) > self.max_body:
                raise Reject(over_the_limit(len(body), self.max_body))
            key = row.raw_key if result.key is None else to_bytes(result.key)
            headers = row.headers
            if result.headers:
                headers = pack_headers([*unpack_headers(headers), *unpack_headers(pack_headers(result.headers))])
            texts = (result.topic or row.topic, result.type or row.type, row.content_type or result.content_type)
            topic, type_, content_type = (text and storable(text) for text in texts)
            raw_key = None if row.key is not None and key == row.key.encode() else key
            # A requeue sends in the order of the ids. A tombstone's new id must not put it after its key's next event.
            keeps_id = not messages and not self.events
            state = self.makes_states and row.key is not None
            messages.append(Ready(row.position, keeps_id, body, state, topic, raw_key, headers, type_, content_type))
        if len(messages) > 1:
            # Several messages for one key and topic make up the state together, so none may replace another.
            counts = Counter((message.topic, message.raw_key) for message in messages)
            for message in messages:
                message.state &= counts[message.topic, message.raw_key] == 1
        return messages


def over_the_limit(size: int, max_body: int) -> str:
    """Return the error of a message whose body is too large."""
    return f"a body of {size} bytes is over the limit of {max_body}; raise Settings(max_body=)"


def _fill(template: str, values: Mapping[str, object]) -> str:
    """Put a row's values into a topic's template."""
    try:
        return template.format_map({name: value for name, value in values.items() if value is not None})
    except KeyError as error:
        raise Reject(f'the topic "{template}" needs {error}, which is null or absent') from None


def _outgoing(result: object) -> list[Outgoing]:
    """Return whatever a serializer gave as a list of `Outgoing`. Raises `Reject` for a type that cannot be sent."""
    if result is None:
        return []
    several: Sequence[Any] = result if isinstance(result, list | tuple) else [result]
    results = [item if isinstance(item, Outgoing) else Outgoing(item) for item in several]
    for item in results:
        if not isinstance(item.body, str | bytes | None) or not isinstance(item.key, str | bytes | None):
            wrong = item.key if isinstance(item.body, str | bytes | None) else item.body
            raise Reject(f"a serializer's body and key must be text or bytes, not {type(wrong).__name__}")
    return results
