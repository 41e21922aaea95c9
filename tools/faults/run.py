"""A run: rounds of faults under traffic, each followed by a wait for the work to resume, and then the check."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial

from .kinds import Kind
from .plan import Fault, rounds
from .rate import SHARE_OF_CAPACITY, measure_capacity
from .rig import Rig
from .summary import RESUME_LIMIT, Round, Struck, Summary
from .writers import writing

STANDSTILL_SECONDS = 60.0
"""Work that has stood still for this long ends the run."""


@dataclass(frozen=True)
class Goal:
    seed: int
    faults: int
    messages: int
    rate: float | None
    """Changes a second. None takes a share of what the machine is measured to carry."""
    seconds: float
    """No round begins after this."""
    kinds: Sequence[Kind]
    alone: bool


class Run:
    def __init__(self, rig: Rig, goal: Goal, summary: Summary, say: Callable[[str], None]) -> None:
        self._rig, self._goal, self._summary, self._say = rig, goal, summary, say
        self._began = time.monotonic()

    def perform(self) -> None:
        rig, goal, summary = self._rig, self._goal, self._summary
        summary.rate = (goal.rate or self._choose_rate()) if rig.probe(STANDSTILL_SECONDS) else None
        if summary.rate is None:
            rig.write_state("start")
            summary.problems.append("messages did not get through, even before the first fault")
            return
        with writing(rig.source.application_url, rig.sink.url, goal.seed, summary.rate) as traffic:
            self._inflict()
        summary.problems += [f"a writer failed: {error}" for error in traffic.errors]
        if not rig.settle(STANDSTILL_SECONDS):
            rig.write_state("end")
            summary.problems.append(f"the queues did not drain in {STANDSTILL_SECONDS:g} s")
        self._say("checking")
        summary.failed = rig.failed()
        summary.verdict = rig.check()
        if summary.faults < goal.faults or summary.verdict.messages < goal.messages:
            summary.problems.append(f"it ended short of {goal.faults:,} faults and {goal.messages:,} messages")

    def _choose_rate(self) -> float | None:
        capacity = measure_capacity(self._rig, self._goal.seed, STANDSTILL_SECONDS)
        if not capacity:
            return None
        rate = max(round(SHARE_OF_CAPACITY * capacity), 1)
        self._say(f"this machine carries {capacity:,.0f} changes a second, so the writers make {rate:,}")
        return rate

    def _inflict(self) -> None:
        goal, summary = self._goal, self._summary
        for number, faults in enumerate(rounds(goal.seed, goal.kinds, alone=goal.alone), 1):
            with ExitStack() as stack:
                for setting in {fault.kind.setting for fault in faults if fault.kind.setting}:
                    stack.enter_context(setting(self._rig))
                played = self._play(number, faults)
                summary.rounds.append(played)
            [(messages,)] = self._rig.sink.sql("select count(*) from applied")
            what = faults[0].kind.name if played.alone else f"{len(faults)} faults"
            outcome = "did not resume" if played.resumed is None else f"resumed in {played.resumed:4.1f} s"
            self._say(f"round {number:2}  {what:16} {outcome}  so far {summary.faults:3} faults, {messages:,} messages")
            reached = summary.faults >= goal.faults and messages >= goal.messages
            if reached or played.resumed is None or time.monotonic() - self._began > goal.seconds:
                return

    def _play(self, number: int, faults: Sequence[Fault]) -> Round:
        with ThreadPoolExecutor(len(faults)) as pool:
            struck = list(pool.map(partial(self._strike, time.monotonic()), faults))
        calm = time.monotonic()
        for side in self._rig.sides.values():
            for name, process in side.processes.items():
                if not process.running:
                    self._summary.problems.append(f"the {side.name}'s {name} ended by itself in round {number}")
                    process.start()
        late = (RESUME_LIMIT - 1, partial(self._rig.write_state, f"round-{number}"))
        return Round(struck, round(time.monotonic() - calm, 2) if self._rig.probe(STANDSTILL_SECONDS, late) else None)

    def _exclusive(self, fault: Fault) -> AbstractContextManager[object]:
        """What keeps two faults off one target. A fault that needs a worker picks a free one itself."""
        if fault.kind.target == "worker":
            return nullcontext()
        if fault.kind.target == "broker":
            return self._rig.broker_lock
        return self._rig.sides[fault.side].exclusive(fault.kind.target)

    def _strike(self, round_began: float, fault: Fault) -> Struck:
        time.sleep(max(round_began + fault.start - time.monotonic(), 0))
        with self._exclusive(fault):
            began = time.time()
            hit = fault.kind.strike(self._rig, self._rig.sides[fault.side], fault.seconds)
            struck = Struck(fault.kind.name, fault.target, round(began, 3), round(time.time() - began, 2), hit)
        with (self._rig.logs / "faults.log").open("a") as log:
            print(struck, file=log)
        return struck
