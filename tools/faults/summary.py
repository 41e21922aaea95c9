"""What a run found, as text and as JSON."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from .checker.verdict import COUNTS, Verdict

RESUME_LIMIT = 15.0
_EXAMPLES = 5


@dataclass(frozen=True)
class Struck:
    kind: str
    target: str
    began: float
    seconds: float
    hit: str

    def __str__(self) -> str:
        began = datetime.fromtimestamp(self.began).time().isoformat("milliseconds")
        return f"{began} for {self.seconds:5.2f} s  {self.kind:16} {self.target:19} {self.hit}".rstrip()


@dataclass(frozen=True)
class Round:
    faults: list[Struck]
    resumed: float | None
    """Seconds from the end of its last fault until new messages had passed through every lane. None for never."""

    @property
    def alone(self) -> bool:
        return len({fault.kind for fault in self.faults}) == 1


@dataclass
class Summary:
    broker: str
    seed: int
    strict_database: bool = False
    rate: float | None = None
    seconds: float = 0.0
    rounds: list[Round] = field(default_factory=list)
    verdict: Verdict | None = None
    failed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def faults(self) -> int:
        return sum(len(played.faults) for played in self.rounds)

    @property
    def slow_rounds(self) -> list[int]:
        return [n for n, played in enumerate(self.rounds, 1) if played.resumed is None or played.resumed > RESUME_LIMIT]

    @property
    def passed(self) -> bool:
        sound = self.verdict is not None and not any(self.verdict.counts.values())
        return sound and not (self.failed or self.problems or self.slow_rounds)

    def kinds(self) -> dict[str, dict[str, Any]]:
        """For each kind, how often it struck, and the slowest resumption after it: by itself, and among others."""
        table = {}
        for kind in sorted({fault.kind for played in self.rounds for fault in played.faults}):
            its = [played for played in self.rounds if any(fault.kind == kind for fault in played.faults)]
            table[kind] = {
                "faults": sum(fault.kind == kind for played in its for fault in played.faults),
                "resumed_alone": _slowest([played for played in its if played.alone]),
                "resumed_among_others": _slowest([played for played in its if not played.alone]),
            }
        return table

    def as_json(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            "passed": self.passed,
            "broker": self.broker,
            "seed": self.seed,
            "strict_database": self.strict_database,
            "rate": self.rate,
            "seconds": round(self.seconds),
            "faults": self.faults,
            **(verdict.figures | verdict.counts if verdict else {}),
            "failed": len(self.failed),
            "slowest_resumption": _slowest(self.rounds),
            "slow_rounds": self.slow_rounds,
            "problems": self.problems,
            "examples": {name: found[:100] for name, found in self._findings().items() if found},
            "kinds": self.kinds(),
            "rounds": [asdict(played) for played in self.rounds],
        }

    def __str__(self) -> str:
        lines = [f"{'fault':18}{'times':>6}{'resumed alone, s':>19}{'among others, s':>18}"]
        for kind, row in self.kinds().items():
            times, alone, among = ("-" if value is None else value for value in row.values())
            lines.append(f"{kind:18}{times:>6}{alone:>19}{among:>18}")
        setup = f"{self.broker}{', strict database' if self.strict_database else ''}, seed {self.seed}"
        lines += ["", f"{setup}, {self.rate or 0:,.0f} changes a second: {self.faults} faults in {self.seconds:.0f} s"]
        for name, figure in self.verdict.figures.items() if self.verdict else ():
            lines.append(f"{name.replace('_', ' '):18}{figure:>10,}")
        for name, found in self._findings().items():
            lines += [f"{name.replace('_', ' '):18}{len(found):>10,}", *(f"    {it}" for it in found[:_EXAMPLES])]
        lines += [f"work did not resume within {RESUME_LIMIT:g} s of round {number}" for number in self.slow_rounds]
        return "\n".join([*lines, *self.problems, "PASSED" if self.passed else "FAILED"])

    def _findings(self) -> dict[str, list[str]]:
        if self.verdict is None:
            return {}
        return {name: list(self.verdict.findings[name].values()) for name in COUNTS} | {"failed": self.failed}


def _slowest(rounds: list[Round]) -> float | str | None:
    times = [played.resumed for played in rounds if played.resumed is not None]
    return "never" if len(times) < len(rounds) else max(times, default=None)
