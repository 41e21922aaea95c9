"""Reading a consumer's records as its mirrors and rules would, and comparing them with the tables."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import force_setattr

from ferryman import exact_json
from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer
from ferryman.config.settings import Settings
from ferryman.errors import Blocked, Reject, SomeBlocked, describe
from ferryman.messages import Incoming
from ferryman.narrowing import Narrowing
from ferryman.operations.verification.key_states import UNTRACED, KeyState, Posting
from ferryman.pipeline import conversion
from ferryman.pipeline.incoming.decoding import decoder_of
from ferryman.pipeline.incoming.deserialize import text_if_utf8
from ferryman.rules import Rules
from ferryman.rules.comparing.conversions import RulesCopy
from ferryman.rules.comparing.copies import Claim, Copy, Difference
from ferryman.rules.comparing.images import Texts
from ferryman.rules.comparing.mirrors import MirrorCopy
from ferryman.rules.endpoints import converter_of
from ferryman.rules.mirror.declaration import Mirror
from ferryman.rules.mirror.handler import under_settings
from ferryman.store.connection.database import sqlstate
from ferryman.store.connection.link import Link, acting_on, current_link
from ferryman.store.connection.orm import handlers_link
from ferryman.store.connection.user_settings import before_call, users_calls
from ferryman.store.messages.mirror_layouts import Layout
from ferryman.store.messages.tables import REPAIR_SOURCE
from ferryman.transports.protocol import Record

# Only the output of dates is set, so that a date in a body is read as the handler reads it.
_SETTINGS = """set local extra_float_digits = 3; set local datestyle = 'ISO';
    set local statement_timeout = 0; set local jit = off"""


class HandlerRoute(NamedTuple):
    """The messages of a topic that one mirror or rules file takes. With no type, it takes those that no other does."""

    topic: str
    type: str | None
    handler: Mirror | Rules

    def copy(self, consumer: Consumer, link: Link, learned: Layout | None = None) -> Copy:
        """Return its tables. It raises `Blocked` if a mirror's do not fit it."""
        if isinstance(self.handler, Mirror):
            return MirrorCopy(self.handler, self.topic, link, learned)
        return RulesCopy(converter_of(consumer, self.handler), link)


def routes_of(consumer: Consumer) -> list[HandlerRoute]:
    """Return the consumer's routes, which are none unless a mirror or rules handle some of its messages."""
    declared = conversion.declared_handlers(consumer)
    types = [None, *(name for name in consumer.handlers if name not in consumer.topics)]
    found = (HandlerRoute(topic, type, declared(type, topic)) for topic in consumer.topics for type in types)
    return [it for it in found if isinstance(it.handler, Mirror | Rules)]


class KeySpace(msgspec.Struct):
    """The keys that name the rows of one table. Several topics can share them.

    Attributes:
        name: The `key_space` of its copies.
        table: The table's name.
        routes: The indexes of the routes that write it.
        given: The columns and parts that its messages have given so far.
        keys: How many keys the table has.
        unsent: How many of those have no message.
        spelling: Which of a copy's `message_keys` is how the topic spells a key. It is -1 if none is, and None until
            a message has shown it.
        spared: Why the rows that have no message are not to be deleted, if they are not.
    """

    name: str
    table: str
    routes: list[int] = []
    given: set[str] = set()
    keys: int = 0
    unsent: int = 0
    spelling: int | None = None
    spared: str | None = None


class Learned(msgspec.Struct):
    """What a verification has found out about the routes, kept in its checkpoint."""

    spaces: list[KeySpace] = []
    layouts: dict[int, Layout] = {}
    time_zone: str | None = None
    """Keys are spelt in one time zone, whichever process has the job."""


class _Reading(NamedTuple):
    space: int
    claims: list[Claim]
    differences: list[Difference | None]
    sets: bool
    ignores_tombstones: bool


class Router:
    """Looks at a consumer's tables, on the connection and under the settings that its handlers have. It only reads.

    Args:
        settings: The deployment's.
        consumer: The consumer.
        learned: What is known so far. The router adds to it.
    """

    def __init__(self, settings: Settings, consumer: Consumer, learned: Learned) -> None:
        self._settings, self._consumer, self._learned = settings, consumer, learned
        self.routes = routes_of(consumer)
        self._numbers = {(it.topic, it.type): number for number, it in enumerate(self.routes)}
        self._read_body = conversion.body_reader_of(consumer)

    def route_of(self, record: Record) -> int | None:
        """Return the index of a record's route, or None if a function handles it."""
        is_typed = record.type in self._consumer.handlers and record.type not in self._consumer.topics
        return self._numbers.get((record.topic, record.type if is_typed else None))

    @contextmanager
    def session(self, route: int) -> Iterator[Callable[[], Copy]]:
        """Open a transaction, and give a function that returns the route's tables as they are now."""
        link, its = handlers_link(find(self._consumer.using)), self.routes[route]
        with link.atomic(), acting_on(link), users_calls(link):
            link.run(before_call() + _SETTINGS)
            zone = "select set_config('TimeZone', coalesce(%s, current_setting('TimeZone')), true)"
            self._learned.time_zone = link.value(zone, [self._learned.time_zone])
            with under_settings(link) if isinstance(its.handler, Mirror) else nullcontext():
                yield lambda: its.copy(self._consumer, link, self._learned.layouts.get(route))

    def space_of(self, route: int, copy: Copy) -> int:
        """Return the index of a copy's key space, and add it if it is new."""
        spaces = self._learned.spaces
        number = next((number for number, it in enumerate(spaces) if it.name == copy.key_space), len(spaces))
        if number == len(spaces):
            spaces.append(KeySpace(copy.key_space, copy.root.table.name))
        if route not in spaces[number].routes:
            spaces[number].routes.append(route)
        return number

    def states(self, route: int, topic: int, records: Sequence[Record], for_repair: bool) -> Iterator[KeyState]:
        """Yield, in order, the state of each key that the records speak of. With `for_repair` it keeps its record."""
        readings = self._read(route, records)
        # The key of a message that cannot be read may still name its row.
        unread = {i: _as_tombstone(records[i]) for i, it in enumerate(readings) if isinstance(it, str)}
        traces = dict(zip(unread, self._read(route, list(unread.values())), strict=True))
        for index, (record, reading) in enumerate(zip(records, readings, strict=True)):
            place = (record.partition or 0, record.offset or 0, record.timestamp or 0.0)
            posting = Posting(topic, *place, record.key, record.state_sequence, f"{record.source} {record.state_of}")
            if not isinstance(reading, str):
                yield from self._states(route, posting, record, reading, for_repair)
            elif not isinstance(trace := traces[index], str):
                yield KeyState(trace.space, _spelt(trace.claims[0].key), route, posting, error=reading)
            else:
                name = f"with no key at offset {posting.offset} of partition {posting.partition}".encode()
                key = b"%s on %s" % (name if record.key is None else record.key, record.topic.encode())
                # A tombstone whose key can name no row has nothing to delete.
                is_void = record.body is None and record.key is not None and self._consumer.envelope is None
                yield KeyState(UNTRACED, key, route, posting, suspect=not is_void, error=reading)

    def compare(self, route: int, states: Sequence[KeyState]) -> list[KeyState]:
        """Look at the tables again. Return the states that still differ, each with its verdict."""
        differing = []
        with self.session(route) as tables:
            copy = tables()
            space = self.space_of(route, copy)
            for it in states:
                if it.space != space:
                    it.error = it.error or f'the key of "{copy.root.table.name}" has changed since its message was sent'
                if it.error:
                    it.verdict = "unknown"
                    differing.append(it)
            readable = [it for it in states if not it.error]
            for it, difference in zip(readable, copy.compare([it.claim for it in readable]), strict=True):
                if difference:
                    it.verdict, it.names = difference.verdict, list(difference.names)
                    differing.append(it)
        return differing

    def add_tombstones(self, route: int, states: Sequence[KeyState]) -> None:
        """Give each of these rows, which have no message, a tombstone, if one is read back as exactly its key."""
        its = self.routes[route]
        with self.session(route) as tables:
            copy = tables()

        def spellings(state: KeyState) -> list[str]:
            keys, usual = copy.message_keys(state.claim.key), max(self._learned.spaces[state.space].spelling or 0, 0)
            return keys[usual:] + keys[:usual]

        left = [(it, spellings(it)) for it in states if not copy.ignores_tombstones]
        while left := [(it, keys) for it, keys in left if keys and not it.records]:
            tombstone = partial(Record, its.topic, body=None, headers=(), timestamp=None, type=its.type)
            records = [tombstone(keys.pop(0).encode(), source=REPAIR_SOURCE) for _, keys in left]
            for (it, _), record, reading in zip(left, records, self._read(route, records), strict=True):
                if not isinstance(reading, str) and (reading.space, _spelt(reading.claims[0].key)) == it.place:
                    it.records = [([], record)]

    def _states(
        self, route: int, posting: Posting, record: Record, reading: _Reading, for_repair: bool
    ) -> Iterator[KeyState]:
        space, is_shared = self._learned.spaces[reading.space], len(reading.claims) > 1
        for claim, difference in zip(reading.claims, reading.differences, strict=True):
            it = KeyState(reading.space, _spelt(claim.key), route, posting, shares_message=is_shared)
            names = claim.rows[0].names if claim.rows and not reading.sets else []
            if names:
                space.given.update(names)
                it.partial = len(names) < len(space.given)
            it.ignored = claim.rows is None and reading.ignores_tombstones
            it.suspect = difference is not None and not it.ignored
            if it.suspect or it.partial:
                it.rows, it.size = claim.rows, len(record.body or b"") // len(reading.claims)
                it.records = [(names, record)] if for_repair and not is_shared else []
            yield it

    def _read(self, route: int, records: Sequence[Record]) -> list[_Reading | str]:
        """Return what each record says, or why it cannot be read."""
        found: dict[int, _Reading | str] = {index: it.fault for index, it in enumerate(records) if it.fault}
        if len(found) < len(records):
            with self.session(route) as tables:
                for group in (narrowing := Narrowing([index for index in range(len(records)) if index not in found])):
                    try:
                        self._read_group(route, tables, {index: records[index] for index in group}, found)
                    except Exception as error:  # whichever driver's the link is
                        if not isinstance(error, Reject | Blocked) and (sqlstate(error) or "")[:2] not in ("22", "23"):
                            raise
                        if isinstance(error, Blocked) or not narrowing.split(group):
                            found |= dict.fromkeys(group, describe(error).partition("\n")[0])
        return [found[index] for index in range(len(records))]

    def _read_group(
        self, route: int, tables: Callable[[], Copy], records: dict[int, Record], found: dict[int, _Reading | str]
    ) -> None:
        while records := {index: it for index, it in records.items() if index not in found}:
            try:
                with current_link().atomic():
                    copy = tables()
                    said = copy.read(self._messages(copy, records))
                    differences = iter(copy.compare([claim for claims in said for claim in claims]))
            except SomeBlocked as some:
                found |= {index: str(wait) for index, wait in some.waits.items()}
                continue
            if isinstance(copy, MirrorCopy) and copy.learned:
                self._learned.layouts[route] = copy.learned
            space = self.space_of(route, copy)
            for index, claims in zip(records, said, strict=True):
                if self._learned.spaces[space].spelling is None and len(claims) == 1 and records[index].key:
                    keys = [it.encode() for it in copy.message_keys(claims[0].key)]
                    key = records[index].key or b""
                    self._learned.spaces[space].spelling = keys.index(key) if key in keys else -1
                its = [next(differences) for _ in claims]
                found[index] = _Reading(space, claims, its, copy.sets, copy.ignores_tombstones)

    def _messages(self, copy: Any, records: dict[int, Record]) -> list[Incoming]:
        """Return the records as their handler would be given them, each with its index as its id."""
        decode, messages = decoder_of(self._consumer, self._settings), []
        for index, it in records.items():
            message = Incoming(
                id=index,
                consumer=self._consumer.name,
                topic=it.topic,
                body=None,
                key=None if it.key is None else text_if_utf8(it.key),
                message_id=it.message_id,
                type=it.type,
                content_type=it.content_type,
            )
            if (body := decode(message, it.body, copy) if decode else it.body) is not None:
                force_setattr(message, "body", self._read_body(message, body))
            messages.append(message)
        return messages


def _as_tombstone(record: Record) -> Record:
    return msgspec.structs.replace(record, body=None, fault=None if record.key is not None else "it has no key")


def _spelt(key: Texts) -> bytes:
    return exact_json.encode(key)
