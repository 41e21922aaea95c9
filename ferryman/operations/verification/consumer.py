"""Comparing the last message of each key on a consumer's topics with the tables that its mirrors and rules write.

Each message is compared as it is read, and the tables' keys are read after the topics. For a key that differs, the
inbox is looked at and then the rows again. It is a difference only if no message of the key was on its way then, and
the next round finds no new one on the topic. A repair queues the key's message again, so the handler does the writing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from ferryman import exact_json
from ferryman.config.endpoints import Consumer
from ferryman.errors import Blocked, FerrymanError
from ferryman.jobs.turn import Turn
from ferryman.operations.verification import rounds
from ferryman.operations.verification.consumer_report import ConsumerAsides, ConsumerReport, consumer_caveats
from ferryman.operations.verification.key_states import UNTRACED, KeyPlace, KeyState, StoredKey, latest
from ferryman.operations.verification.rounds import Rounds, RoundsCheckpoint
from ferryman.operations.verification.router import Learned, Router
from ferryman.operations.verification.sparing import reason_to_spare
from ferryman.pipeline import fingerprints
from ferryman.store.messages import controls, endpoints, inbox
from ferryman.store.messages.tables import BATCH_BYTES
from ferryman.store.reports import verify_inbox
from ferryman.store.reports.verify_work import BUCKETS, Pile
from ferryman.transports.protocol import Record

BATCH = 1000
"""This many messages are compared in one query."""


class ConsumerCheckpoint(RoundsCheckpoint):
    """How far the verification of a consumer has got."""

    report: ConsumerReport
    fingerprint: str
    asides: ConsumerAsides = msgspec.field(default_factory=ConsumerAsides)
    learned: Learned = msgspec.field(default_factory=Learned)
    scans: list[tuple[int, int]] = msgspec.field(default_factory=list)
    """The key spaces that are still to be read, each with the index of one of its holdings."""
    last_key: list[str | None] | None = None
    repairs: int = 0
    """How many entries the last round has left to be repaired."""
    after_repair: str = "end"


class ConsumerVerification(Rounds[ConsumerCheckpoint]):
    """One verification of a consumer, taken a step at a time."""

    def __init__(self, turn: Turn, consumer: Consumer) -> None:
        fingerprint = fingerprints.fingerprint(turn.settings, consumer)
        fresh = ConsumerCheckpoint(ConsumerReport(consumer.name, turn.params["repair"]), fingerprint)
        super().__init__(turn, turn.settings.broker_of(consumer), fresh)
        if self.state.fingerprint != fingerprint:
            raise FerrymanError(f"the settings of {consumer} changed while it was verified; verify again")
        self.consumer, self.endpoint = consumer, endpoints.id_of("consumer", consumer.name)
        self.report, self.asides, self.spaces = self.state.report, self.state.asides, self.state.learned.spaces
        self.router = Router(self.settings, consumer, self.state.learned)
        self._repairs = Pile(turn.id, -1, "suspects")
        self._unread: dict[int, list[Record]] = defaultdict(list)
        self._unread_bytes = self._weight = 0
        self._last: dict[KeyPlace, KeyState] = {}

    def _steps(self) -> dict[str, Callable[[], None]]:
        return {
            "begin": self._begin,
            "topics": lambda: self._read_topic(then="compare" if self.state.round else "tables"),
            "tables": self._list_tables,
            "rows": self._read_keys,
            "compare": self._compare,
            "repair": self._repair,
        }

    def _begin(self) -> None:
        with self.turn.transaction():
            self.state.topics = list(dict.fromkeys(it.topic for it in self.router.routes))
            self.state.step = "topics"
            self._save("reading the topic", 0, 0)

    def _take(self, topic: int, records: list[Record]) -> int:
        self.report.messages += len(records)
        for record in records:
            if (route := self.router.route_of(record)) is None:
                _add(self.asides.unhandled, record.topic)
            else:
                self._unread[route].append(record)
                self._unread_bytes += len(record.body or b"")
        if sum(map(len, self._unread.values())) >= min(BATCH, rounds.CHUNK) or self._unread_bytes >= BATCH_BYTES // 4:
            self._read_records()
        return self._weight

    def _read_records(self) -> None:
        for route, records in self._unread.items():
            topic = self.state.topics.index(records[0].topic)
            for found in self.router.states(route, topic, records, self.report.repair):
                held = self._last.get(found.place)
                self._weight -= held.weight if held else 0
                self._last[found.place] = kept = latest(held, found)
                self._weight += kept.weight
        self._unread.clear()
        self._unread_bytes = 0

    def _give_up_taken(self) -> tuple[list[KeyState], int]:
        self._read_records()
        taken, weight, self._last, self._weight = list(self._last.values()), self._weight, {}, 0
        return taken, weight

    def _list_tables(self) -> None:
        """Decide whose keys to read. Only after the topics is it known by which columns a mirror's rows go."""
        scans, keyed_by = {}, defaultdict(set)
        for number, route in enumerate(self.router.routes):
            with self.router.session(number) as tables, suppress(*[Blocked] if route.type else []):
                copy = tables()
                scans[self.router.space_of(number, copy)] = (copy.root.table.oid, len(copy.holdings), bool(copy.key))
                keyed_by[copy.root.table.oid].add(tuple(sql for sql, _ in copy.key))
        outdated = {it.table for number, it in enumerate(self.spaces) if number not in scans}
        with self.turn.transaction():
            for number, (oid, holdings, has_key) in scans.items():
                table = self.spaces[number].table
                if has_key and len(keyed_by[oid]) == 1 and table not in outdated:
                    self.state.scans += [(number, holding) for holding in range(holdings)]
                elif table not in self.report.unsearched:
                    self.report.unsearched.append(table)
            self.state.step = "rows"
            self._save("reading the rows", 0, 0)

    def _read_keys(self) -> None:
        state = self.state
        if not state.scans:
            with self.turn.transaction():
                state.step = "compare"
                self._save("comparing", 0, BUCKETS)
            return
        number, holding = state.scans[0]
        space = self.spaces[number]
        with self.router.session(space.routes[0]) as tables:
            if (copy := tables()).key_space != space.name:
                raise FerrymanError(f'the key of table "{space.table}" changed while it was verified; verify again')
            keys = copy.keys_after(holding, state.last_key, rounds.CHUNK)
        with self.turn.transaction():
            self._pile("rows").add(StoredKey(number, exact_json.encode(key)) for key in keys)
            state.entries += len(keys)
            if holding == 0:
                space.keys += len(keys)
                self.report.keys += len(keys)
            state.last_key = list(keys[-1]) if len(keys) >= rounds.CHUNK else None
            state.scans = state.scans if state.last_key else state.scans[1:]
            self._save("reading the rows", self.report.keys, self.report.keys)

    def _compare(self) -> None:
        """Compare the next buckets of keys, and keep those that need another round."""
        state = self.state
        buckets = self._next_buckets(state.entries)
        differing, unsettled = self._judge(buckets) if state.round else ([], self._suspects(buckets))
        unsettled, pending = self._examine(unsettled), []
        if not state.round:
            self._count_doubts(unsettled)
            if buckets.stop == BUCKETS:
                self._weigh_deletions()
        if self._has_waited_enough():
            differing += [it for it in unsettled if it.progress == "waiting"]
            unsettled, pending = [], [it for it in unsettled if it.progress != "waiting"]
        with self.turn.transaction():
            for it in pending:
                self._count("pending", it)
            repairs = [it for it in differing if self._conclude(it) and self.report.repair]
            self._repairs.add(repairs)
            state.repairs += _weight(repairs)
            self._leave_buckets(buckets, unsettled, _weight(unsettled))
            if buckets.stop == BUCKETS and state.repairs:
                state.step, state.after_repair = "repair", state.step
            self._save("comparing", buckets.stop, BUCKETS)
        self._rest()

    def _suspects(self, buckets: range) -> list[KeyState]:
        """Return the keys that differed when their last message was read, and those that have no message."""
        last: dict[KeyPlace, KeyState] = {}
        for it in self._pile("messages").read(buckets, KeyState):
            last[it.place] = latest(last.get(it.place), it)
        unsent = {(it.space, it.key) for it in self._pile("rows").read(buckets, StoredKey)} - last.keys()
        rows = [KeyState(space, key, self.spaces[space].routes[0]) for space, key in unsent]
        for route, group in _batches(rows):
            self.router.add_tombstones(route, group)
        return [it for it in last.values() if it.suspect] + rows

    def _judge(self, buckets: range) -> tuple[list[KeyState], list[KeyState]]:
        """Return the differences that a later round confirms, and the keys that need another look."""
        suspects, renewed = {it.place: it for it in self._pile("suspects").read(buckets, KeyState)}, set()
        for it in self._pile("messages").read(buckets, KeyState):
            if it.place in suspects:
                suspects[it.place] = latest(suspects[it.place], it)
                renewed.add(it.place)
        differing, unsettled = list[KeyState](), list[KeyState]()
        for place, it in suspects.items():
            if it.suspect:
                (unsettled if place in renewed or it.progress in ("moving", "waiting") else differing).append(it)
        return differing, unsettled

    def _examine(self, suspects: Sequence[KeyState]) -> list[KeyState]:
        """Return those that still differ. The inbox is read before the rows, so a message is in one or the other."""
        places = {id(it): place for it in suspects if (place := self._place_in_inbox(it))}
        progress = dict(zip(places, verify_inbox.progress(self.endpoint, list(places.values())), strict=True))
        for it in suspects:
            it.progress = progress.get(id(it))
        return [it for route, group in _batches(suspects) for it in self.router.compare(route, group)]

    def _place_in_inbox(self, state: KeyState) -> verify_inbox.Sought | None:
        if it := state.posting:
            return verify_inbox.Sought(self.state.topics[it.topic], it.key, it.partition, it.offset)
        # An earlier repair's tombstone may be on its way.
        return next((verify_inbox.Sought(record.topic, record.key) for _, record in state.records), None)

    def _count_doubts(self, suspects: Sequence[KeyState]) -> None:
        for it in suspects:
            if it.space == UNTRACED or it.error:
                _add(self.asides.untraced, self.router.routes[it.route].topic)
            elif it.posting is None:
                self.spaces[it.space].unsent += 1

    def _weigh_deletions(self) -> None:
        """Note what the topics may have lost, and decide for each table whether rows with no message are to go."""
        absent, retention = self._losses()
        doubts = {topic: f'a function handles some messages of topic "{topic}"' for topic in self.asides.unhandled}
        doubts |= {topic: f'topic "{topic}" has messages that cannot be read' for topic in self.asides.untraced}
        doubts |= {it: f'topic "{it}" is empty' for it, ends in self.state.offsets.items() if not any(ends.values())}
        doubts |= {topic: f'topic "{topic}" does not exist' for topic in absent} | retention
        self.asides.notes += [f'topic "{topic}" does not exist, so it was taken as empty' for topic in absent]
        self.asides.notes += [
            f"{cause}, so a row whose last message has gone shows as extra, and one that the table lacks goes "
            "unnoticed; cleanup.policy=compact keeps the last message of each key"
            for cause in retention.values()
        ]
        for space in self.spaces:
            if space.unsent and not self.turn.params.get("delete_extra"):
                space.spared = reason_to_spare(self.settings, self.consumer, self.router, space, doubts)

    def _conclude(self, it: KeyState) -> bool:
        """Count a difference in the report, and return whether a repair is to queue its messages."""
        asides = self.asides
        self._count(it.verdict, it)
        if it.error:
            asides.first_error = asides.first_error or it.error
            return False
        for name in it.names:
            _add(asides.columns, f"{self.spaces[it.space].table}.{name.rstrip()}")
        asides.failed += it.progress == "failed"
        asides.waiting += it.progress == "waiting"
        asides.shared += it.shares_message
        if it.posting is None:
            asides.undeletable += not it.records
            if it.records:
                asides.unsent[it.space] = asides.unsent.get(it.space, 0) + 1
            if self.spaces[it.space].spared:
                return False
        return bool(it.records) and not it.shares_message and it.progress != "waiting"

    def _count(self, verdict: str, it: KeyState) -> None:
        if it.space == UNTRACED:
            self.report.count(verdict, it.key)
            return
        values = it.claim.key
        shown = (values[0] or "").encode() if len(values) == 1 else it.key
        table = self.spaces[it.space].table
        self.report.count(verdict, shown, f"in {table}" if len({it.table for it in self.spaces}) > 1 else None)

    def _repair(self) -> None:
        """Queue the next buckets' messages, but none of a key for which the consumer has loaded a newer one.

        The readers wait meanwhile, so whatever they load next is queued behind the repair.
        """
        state = self.state
        buckets = self._next_buckets(state.repairs)
        self._catch_up(lock=False)
        with self.turn.transaction():
            self._catch_up(lock=True)
            repairs = {it.place: it for it in self._repairs.read(buckets, KeyState)}
            width = max(BUCKETS * rounds.CHUNK // max(state.entries, 1), 1)
            for start in buckets[::width]:
                for it in self._pile("messages").read(range(start, min(start + width, buckets.stop)), KeyState):
                    if it.place in repairs and latest(repairs[it.place], it) is it:
                        del repairs[it.place]
            going = self._permitted(list(repairs.values()))
            inbox.store_again(self.endpoint, [record for it in going for _, record in it.records])
            self.report.queued += len(going)
            self._repairs.remove(buckets)
            state.bucket = buckets.stop % BUCKETS
            if not state.bucket:
                state.repairs, state.step = 0, state.after_repair
            self._save("repairing", buckets.stop, BUCKETS)

    def _permitted(self, repairs: list[KeyState]) -> list[KeyState]:
        """Leave out the repairs that might undo a function's later work, and those that would undo an erasure."""
        unhandled = self.asides.unhandled
        alone = [it for it in repairs if it.posting is None or it.records[0][1].topic not in unhandled]
        erased = verify_inbox.erased(self.endpoint, [record for it in alone for _, record in it.records])
        going = [it for it in alone if not any((r.topic, r.partition, r.offset) in erased for _, r in it.records)]
        self.asides.beside_function += len(repairs) - len(alone)
        self.asides.erased += len(alone) - len(going)
        return going

    def _catch_up(self, lock: bool) -> None:
        """Read the topics as far as the consumer has loaded them."""
        loaded = verify_inbox.loaded(self.endpoint, lock=lock)
        keep = partial(self._keep_messages, "repairing", self.state.bucket, BUCKETS)
        for topic, name in enumerate(self.state.topics):
            offsets = self.state.offsets[name]
            ends = {
                number: end for (its, number), end in loaded.items() if its == name and end > offsets.get(number, 0)
            }
            if ends:
                with self._open(name) as log:
                    for records in log.read({number: offsets.get(number, 0) for number in ends}, ends):
                        offsets.update({it.partition or 0: (it.offset or 0) + 1 for it in records})
                        if self._take(topic, records) >= rounds.CHUNK:
                            keep()
                keep()

    def _end(self) -> ConsumerReport:
        with self.turn.transaction():
            pauses = controls.pauses_by_endpoint().get(("consumer", self.consumer.name), ())
            self.report.paused = any(it.stage in ("load", "deserialize") for it in pauses)
            self.report.caveats = list(consumer_caveats(self.report, self.asides, self.spaces))
            self._sweep(self.report.keys)
        return self.report


def _batches(states: Iterable[KeyState]) -> Iterable[tuple[int, list[KeyState]]]:
    """Yield the states by route, a query's worth at a time."""
    by_route = defaultdict(list)
    for it in states:
        by_route[it.route].append(it)
    for route, group in by_route.items():
        yield from ((route, group[start : start + BATCH]) for start in range(0, len(group), BATCH))


def _weight(states: Iterable[KeyState]) -> int:
    return sum(it.weight for it in states)


def _add(counts: dict[str, int], name: str) -> None:
    counts[name] = counts.get(name, 0) + 1
