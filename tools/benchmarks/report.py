"""Writing the saved results into the docs, between their markers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from . import bench, chart
from .case import Case, Target
from .contenders import debezium
from .results import Result, Results, bound, number, unit_of

_PROGRAMS = {"PostgreSQL": ["PostgreSQL"], "Python": ["Python"], "Java": ["Java"], "broker": ["Kafka", "RabbitMQ"]}
_CHARTED = (
    *("ready", "captured", "ready-single", "captured-single", "updates"),
    *("handle-batch", "handle-single", "rabbit-publish", "rabbit-load", "pgbench"),
)
# The rows of the README's table. Each has a title, a case, and the figure to show if not the case's own value.
_HEADLINES = (
    ("Ready bodies, a second", "ready", None),
    ("Captured rows, a second", "captured", None),
    ("Ready bodies written one a transaction, a second", "ready-single", None),
    ("Captured rows written one a transaction, a second", "captured-single", None),
    ("Updates over 5,000 keys, a second, until the topic is current", "updates", None),
    ("Commit to consumer at 1,000 a second, p99 in ms", "latency", None),
    ("Memory of all processes, in MB", "ready", "all processes MB"),
)


def write(page: Path, cases: Sequence[Case], results: Results) -> None:
    picture = page.with_suffix(".svg")
    picture.write_text(chart.draw([case for case in cases if case.name in _CHARTED], results), "utf-8")
    sections = {
        "results": "\n\n".join(
            [f"![Rates of each contender]({picture.name})", targets(cases, results), method(cases, results)]
        ),
        "rounds": _rounds(cases, results),
        "ceiling": _ceiling(cases, results),
        "settings": _settings(),
    }
    page.write_text(fill(page.read_text("utf-8"), sections), "utf-8")


def write_figures(readme: Path, results: Results) -> None:
    readme.write_text(fill(readme.read_text("utf-8"), {"figures": figures(results)}), "utf-8")


def figures(results: Results) -> str:
    """Return the README's comparison with Debezium."""

    def cell(case: str, contender: str, figure: str | None = None) -> str:
        result = results.find(case, contender, figure)
        if result is None or result.error:
            return "failed" if result else "not run"
        return number(result.on(figure).median) + (f" (at scale {result.scale:g})" if result.scale != 1 else "")

    rows = [
        [title, cell(case, "ferryman", figure), cell(case, "debezium", figure)] for title, case, figure in _HEADLINES
    ]
    return (
        f"{_table(['', 'Ferryman', 'Debezium'], rows)}\n\n"
        f"Transactions a second of `pgbench`: {cell('pgbench', 'ferryman')} with a table captured, "
        f"and {cell('pgbench', 'no capture')} without."
    )


def fill(text: str, sections: Mapping[str, str]) -> str:
    for name, section in sections.items():
        opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
        found = re.search(f"{opening}.*?{closing}", text, re.DOTALL)
        if not found:
            raise ValueError(f"the page lacks {opening} and {closing}")
        text = f"{text[: found.start()]}{opening}\n{section}\n{closing}{text[found.end() :]}"
    return text


def targets(cases: Sequence[Case], results: Results) -> str:
    rows = []
    for case in cases:
        work = f"{case.title}. {case.note}".strip()
        for target in case.targets:
            verdict = results.judge(case, target)
            own, other = results.compared(case, target)
            measured = _measured(own, case, target)
            if target.contender != "ferryman" or target.figure:
                named = target.figure.rpartition(" ")[0] if target.figure else ""
                subject = ", ".join(name for name in (target.contender, named) if name not in ("", "ferryman"))
                measured = f"{subject}: {measured}"
            beside = f"{target.of}: {_measured(other, case, target)}" if target.of else ""
            ratio = f"{number(verdict.value)} ×" if target.of and verdict.value is not None else ""
            outcome = {True: "met", False: "**missed**", None: "**no result**"}[verdict.met]
            wanted = bound(case, target).removesuffix(f" {target.of}")
            rows.append([work, measured, beside, ratio, wanted, outcome if wanted else ""])
            work = ""
    return _table(["work", "Ferryman", "beside", "ratio", "target", "outcome"], rows)


def _measured(result: Result | None, case: Case, target: Target) -> str:
    if result is None:
        return "not run"
    if result.error:
        return f"failed ({result.error})"
    return _median(result.on(target.figure), unit_of(case, Target(target.contender, figure=target.figure)))


def _median(result: Result, unit: str) -> str:
    count = len(result.samples)
    remarks = ["one round" if count == 1 else "–".join(map(number, result.spread))]
    remarks += [f"{count} rounds"] if count not in (1, 3) else []
    remarks += [f"**at scale {result.scale:g}**"] if result.scale != 1 else []
    return f"{number(result.median)} {unit} ({', '.join(remarks)})"


def method(cases: Sequence[Case], results: Results) -> str:
    """Return the line that names the machine and the versions, or one line for each if the results have several."""
    machines = {result.run["machine"] for case in cases for result in results.of(case.name).values()}
    return "\n\n".join(f"Measured on {machine}." for machine in sorted(machines))


def _rounds(cases: Sequence[Case], results: Results) -> str:
    rows = []
    for case in cases:
        saved = results.of(case.name)
        for contender in case.contenders:
            if (result := saved.get(contender)) and not result.error and (result.costs or result.figures):
                costs = [sum(result.costs.get(name, 0) for name in names) for names in _PROGRAMS.values()]
                figures = [(*name.rpartition(" "), value) for name, value in result.figures.items()]
                also = "; ".join(f"{name} {number(value)} {unit}".strip() for name, _, unit, value in figures)
                rows.append(
                    [f"`{case.name}`", contender, *(number(cost) if cost >= 0.1 else "" for cost in costs), also]
                )
    return _table(["case", "contender", *_PROGRAMS, "also measured"], rows)


def _ceiling(cases: Sequence[Case], results: Results) -> str:
    rows = []
    for case in cases:
        result = results.of(case.name).get("ferryman")
        if case.name in ("ready", "captured", "handle-batch", "handle-single") and result and not result.error:
            database, python = result.costs["PostgreSQL"], result.costs["Python"]
            rows.append([f"`{case.name}`", number(1e6 / database), number(1e6 / python), number(python / database)])
    heads = ["messages/s for each PostgreSQL core", "for each worker core", "worker cores for each PostgreSQL core"]
    return _table(["case", *heads], rows)


def _settings() -> str:
    groups = {
        "PostgreSQL": {"fsync": "on", **bench.POSTGRES},
        "Kafka's JVM": {"options": " ".join(bench.KAFKA_JAVA)},
        "Debezium's JVM": {"options": " ".join(debezium.JAVA)},
        "Debezium, always": debezium.CONNECTOR,
        "Debezium, for ready bodies": debezium.READY,
        "Debezium, for captured rows": debezium.CAPTURED,
        "Debezium, for its envelope": debezium.ENVELOPE,
        "Debezium, for latency": debezium.PROMPT,
    }
    blocks = ("\n".join([f"# {title}", *(f"{k}={v}" for k, v in group.items())]) for title, group in groups.items())
    return "```properties\n" + "\n\n".join(blocks) + "\n```"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
