"""Events, flows and Ferryman's own jobs."""

from collections import Counter
from typing import Any

from flask import Blueprint, abort, render_template, request

from ferryman.console import context, runs, spelling
from ferryman.jobs.kinds import KINDS
from ferryman.operations import jobs
from ferryman.operations.job_actions import Action
from ferryman.operations.jobs import STATUSES, JobFilter
from ferryman.operations.messages import entries
from ferryman.operations.verify import report_of
from ferryman.store.reports.message_filter import MAX_ID

SECTION = "/<any(events, flows, upkeep):section>"
_SECTIONS = {"event": "events", "flow": "flows"}

pages = Blueprint("work", __name__)


def given() -> dict[str, Any]:
    """Return the fields of the filter that are filled in."""
    return {name: value for name in ("status", "name", "error") if (value := context.text(name))}


def chosen(section: str) -> JobFilter:
    fields = given()
    return JobFilter(
        ids=list(map(context.whole, request.values.getlist("id"))),
        kinds=[kind for kind in KINDS if _SECTIONS.get(kind, "upkeep") == section],
        statuses=[fields["status"]] if "status" in fields else [],
        name=fields.get("name"),
        error=fields.get("error"),
        before=context.number("before"),
    )


def noun(section: str) -> str:
    return "run" if section == "flows" else "job"


@pages.get(SECTION)
def listing(section: str) -> str:
    wanted = chosen(section)
    found = jobs.list_jobs(wanted, context.PAGE_ROWS + 1)
    counts: dict[str, Counter[str]] = {}
    for it in jobs.job_counts():
        if it.kind in wanted.kinds:
            counts.setdefault(it.name, Counter())[it.status] += it.jobs
    return render_template(
        "jobs.html",
        section=section,
        noun=noun(section),
        jobs=found[: context.PAGE_ROWS],
        older=found[-2].id if len(found) > context.PAGE_ROWS else None,
        counts=counts,
        statuses=STATUSES,
        given=given(),
    )


@pages.get(f"/jobs/<int(max={MAX_ID}):number>")
def job(number: int) -> str:
    if not (found := jobs.list_jobs(JobFilter(ids=[number]))):
        abort(404, f"There is no job {number}; it may have expired.")
    it = found[0]
    section = _SECTIONS.get(it.kind, "upkeep")
    return render_template(
        "job.html",
        it=it,
        section=section,
        noun=noun(section),
        params=_lines(it.params),
        result=_lines(it.result),
        report=report_of(it.result) if it.kind == "verify" and it.result else None,
        journal=entries(it.journal),
        run=runs.drawn(it.id) if it.kind == "flow" else None,
        actions=[name for name in ("requeue", "end-wait", "restart", "discard") if not Action(name).refusal(it)],
    )


def _lines(value: object) -> dict[str, str]:
    pairs = value if isinstance(value, dict) else {} if value is None else {"value": value}
    return {spelling.spelt(name): spelling.named(name, it)[:2000] for name, it in list(pairs.items())[:100]}
