"""The five counts. A message that is wrong both on the broker and in the second database counts once."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .evidence import LINES, Arrival, Ledger

COUNTS = ("lost", "invented", "out_of_order", "stale", "applied_twice")
BROKER, SINK = "on the broker", "in the sink"

Value = tuple[int, int] | None
"""A cell's version and stamp, or None if it is absent."""


class Seen(NamedTuple):
    id: str | None
    values: tuple[Value, ...]
    sequence: int | None


@dataclass
class Verdict:
    findings: dict[str, dict[Hashable, str]] = field(default_factory=lambda: {name: {} for name in COUNTS})
    changes: int = 0
    messages: int = 0
    """Different ids on the broker."""
    repeats: int = 0
    late_states: int = 0
    """States that reached the broker after one with a higher `ce_sequence`, which tells a reader to skip them."""

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(found) for name, found in self.findings.items()}

    @property
    def figures(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("changes", "messages", "repeats", "late_states")}

    def note(self, count: str, subject: Hashable, text: str) -> None:
        self.findings[count].setdefault(subject, text)


def judge(
    ledger: Ledger,
    on_broker: Iterable[Arrival],
    applied: Iterable[Arrival],
    copies: Iterable[Arrival],
    counters: Mapping[int, tuple[int, int]],
    *,
    queues_may_differ: bool = False,
) -> Verdict:
    """Judge a run. With `queues_may_differ`, the sink may have got an unconfirmed state that `on_broker` lacks."""
    verdict = Verdict(changes=sum(map(len, ledger.values())))
    written = {(stream, cell // LINES if stream == "invoices" else cell) for stream, cell in ledger}
    sent, handled, kept = (_by_key(arrivals, verdict) for arrivals in (on_broker, applied, copies))
    for place in sorted({*written, *sent, *handled, *kept, *(("payments", key) for key in counters)}):
        key = _Key(*place, ledger, verdict)
        key.count(sent[place], handled[place], may_be_unseen=queues_may_differ and key.stream != "payments")
        if key.stream == "payments":
            key.judge_payments(sent[place], BROKER)
            key.judge_payments(handled[place], SINK)
            key.judge_counter(handled[place], counters.get(place[1], (0, 0)))
        else:
            key.judge_states(sorted(sent[place], key=lambda seen: seen.sequence or 0), BROKER)
            key.judge_states(handled[place], SINK)
            key.judge_last(sent[place], BROKER)
            key.judge_last(kept[place], SINK)
    return verdict


def _by_key(arrivals: Iterable[Arrival], verdict: Verdict) -> defaultdict[tuple[str, int], list[Seen]]:
    keys = defaultdict(list)
    for stream, key, identity, body, sequence in arrivals:
        try:
            place, values = (stream, int("" if key is None else key)), _values(stream, body)
        except (ValueError, LookupError, TypeError):
            verdict.note("invented", identity, f"{stream} {key!r}: no writer makes a message like {body!r}")
        else:
            keys[place].append(Seen(identity, values, sequence))
    return keys


def _values(stream: str, body: str | bytes | None) -> tuple[Value, ...]:
    if stream == "items" and body is None:
        return (None,)
    data = json.loads(body or "")
    if stream != "invoices":
        return ((data["version"], data["stamp"]),)
    lines = {line["line"]: (line["version"], line["stamp"]) for line in data["lines"]}
    if len(lines) < len(data["lines"]) or not lines.keys() <= set(range(LINES)):
        raise ValueError
    return tuple(lines.get(line) for line in range(LINES))


class _Key:
    def __init__(self, stream: str, key: int, ledger: Ledger, verdict: Verdict) -> None:
        self.stream, self._name, self._verdict = stream, f"{stream} {key}", verdict
        if stream == "invoices":
            # An invoice starts with no lines.
            self._cells = [{0: None} | ledger.get((stream, key * LINES + line), {}) for line in range(LINES)]
        else:
            self._cells = [ledger.get((stream, key), {})]

    def count(self, sent: Sequence[Seen], handled: Sequence[Seen], *, may_be_unseen: bool) -> None:
        """An id names one body, and is applied once at most."""
        bodies: dict[str | None, tuple[Value, ...]] = {}
        newest = 0
        for seen in sent:
            if bodies.setdefault(seen.id, seen.values) != seen.values:
                self._note("invented", seen.id, f"id {seen.id} came with two bodies {BROKER}")
            self._verdict.late_states += self.stream != "payments" and (seen.sequence or 0) < newest
            newest = max(newest, seen.sequence or 0)
        self._verdict.messages += len(bodies)
        self._verdict.repeats += len(sent) - len(bodies)
        done = set()
        for seen in handled:
            if bodies.get(seen.id, seen.values if may_be_unseen else None) != seen.values:
                self._note("invented", seen.id, f"message {seen.id} was applied, and is not {BROKER}")
            if seen.id in done:
                self._note("applied_twice", seen.id, f"message {seen.id} was applied again")
            done.add(seen.id)

    def judge_payments(self, arrivals: Sequence[Seen], where: str) -> None:
        """Every payment arrives, under one id, and first arrivals are in the order of the calls."""
        [stamps] = self._cells
        ids: dict[int, str | None] = {}
        newest = 0
        for seen in arrivals:
            if not self._is_real(seen, where):
                continue
            [(version, _)] = filter(None, seen.values)
            if version not in ids and version < newest:
                self._note("out_of_order", seen.id, f"payment {version} came after {newest} {where}")
            if ids.setdefault(version, seen.id) != seen.id:
                count = "invented" if where == BROKER else "applied_twice"
                self._note(count, seen.id, f"payment {version} came as {ids[version]} and as {seen.id} {where}")
            newest = max(newest, version)
        for version in sorted(stamps.keys() - ids.keys()):
            self._note("lost", version, f"payment {version} is not {where}")

    def judge_counter(self, handled: Sequence[Seen], counter: tuple[int, int]) -> None:
        """The log has been held against the ledger, so the counter need only agree with the log."""
        logged = (len(handled), sum(value[1] for seen in handled for value in seen.values if value))
        if counter != logged:
            count = "lost" if counter < logged else "applied_twice"
            self._note(count, "counter", f"its counter has {counter}, and its payments make {logged}")

    def judge_states(self, arrivals: Sequence[Seen], where: str) -> None:
        """States may be skipped, but no cell goes back. An absent cell is taken as the first deletion that fits."""
        reached = [0] * len(self._cells)
        ids = set()
        for seen in arrivals:
            if (where == SINK and seen.id in ids) or not self._is_real(seen, where):
                continue
            ids.add(seen.id)
            for n, (value, stamps) in enumerate(zip(seen.values, self._cells, strict=True)):
                deletions = (v for v, stamp in stamps.items() if stamp is None and v >= reached[n])
                version = value[0] if value else min(deletions, default=-1)
                if version < reached[n]:
                    self._note("out_of_order", seen.id, f"{seen.id} has {value} after version {reached[n]} {where}")
                reached[n] = max(reached[n], version)

    def judge_last(self, arrivals: Sequence[Seen], where: str) -> None:
        def final(stamps: Mapping[int, int | None]) -> Value:
            stamp = stamps.get(version := max(stamps, default=0))
            return None if stamp is None else (version, stamp)

        expected = tuple(map(final, self._cells))
        last = arrivals[-1].values if arrivals else (None,) * len(expected)
        if last != expected:
            self._note("stale", None, f"it ends as {last} {where}, and as {expected} in the ledger")

    def _is_real(self, seen: Seen, where: str) -> bool:
        for value, stamps in zip(seen.values, self._cells, strict=True):
            if not (None in stamps.values() if value is None else stamps.get(value[0], "none") == value[1]):
                self._note("invented", seen.id, f"{seen.id} {where} has {value}, which no transaction committed")
                return False
        return True

    def _note(self, count: str, subject: Hashable, text: str) -> None:
        self._verdict.note(count, (self._name, subject), f"{self._name}: {text}")
