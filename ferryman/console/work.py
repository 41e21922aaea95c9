"""Events, flows and Ferryman's own jobs."""

from collections import Counter
from dataclasses import replace
from typing import Any

from flask import Blueprint, abort, render_template, request, url_for
from werkzeug import Response

from ferryman.console import context, runs, spelling
from ferryman.console.wording import counted
from ferryman.errors import FerrymanError
from ferryman.jobs.kinds import KINDS
from ferryman.operations import audit, jobs
from ferryman.operations.jobs import STATUSES, JobFilter
from ferryman.operations.messages import entries
from ferryman.store.connection.link import db
from ferryman.store.reports.message_filter import MAX_ID

SECTION = "/<any(events, flows, upkeep):section>"
ROUTE = f"{SECTION}/<any(requeue, discard):action>"
_SECTIONS = {"event": "events", "flow": "flows"}
_OPEN_TO = {"requeue": ("failed", "waiting"), "discard": jobs.UNFINISHED}

pages = Blueprint("work", __name__)


def _given() -> dict[str, Any]:
    return {name: value for name in ("status", "name", "error") if (value := context.text(name))}


def _chosen(section: str) -> JobFilter:
    given = _given()
    return JobFilter(
        ids=list(map(context.whole, request.values.getlist("id"))),
        kinds=[kind for kind in KINDS if _SECTIONS.get(kind, "upkeep") == section],
        statuses=[given["status"]] if "status" in given else [],
        name=given.get("name"),
        error=given.get("error"),
        before=context.number("before"),
    )


def _noun(section: str) -> str:
    return "run" if section == "flows" else "job"


@pages.get(SECTION)
def listing(section: str) -> str:
    chosen = _chosen(section)
    found = jobs.list_jobs(chosen, context.PAGE_ROWS + 1)
    counts: dict[str, Counter[str]] = {}
    for it in jobs.job_counts():
        if it.kind in chosen.kinds:
            counts.setdefault(it.name, Counter())[it.status] += it.jobs
    return render_template(
        "jobs.html",
        section=section,
        noun=_noun(section),
        jobs=found[: context.PAGE_ROWS],
        older=found[-2].id if len(found) > context.PAGE_ROWS else None,
        counts=counts,
        statuses=STATUSES,
        given=_given(),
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
        noun=_noun(section),
        params=_lines(it.params),
        result=_lines(it.result),
        report=it.result if it.kind == "verify" else None,
        journal=entries(it.journal),
        run=runs.drawn(it.id) if it.kind == "flow" else None,
        open_to=_OPEN_TO,
    )


def _lines(value: object) -> dict[str, str]:
    pairs = value if isinstance(value, dict) else {} if value is None else {"value": value}
    return {spelling.spelt(name): spelling.named(name, it)[:2000] for name, it in list(pairs.items())[:100]}


def _affected(section: str, action: str) -> list[int]:
    chosen = _chosen(section)
    if not chosen.ids and not context.text("all"):
        raise FerrymanError(f"no {_noun(section)} is selected; go back and tick some")
    asked = chosen.statuses or (_OPEN_TO[action] if chosen.ids else ["failed"])
    statuses = [status for status in asked if status in _OPEN_TO[action]]
    return jobs.job_ids(replace(chosen, statuses=statuses)) if statuses else []


def _back(section: str) -> str:
    ids = _chosen(section).ids
    return url_for(".job", number=ids[0]) if len(ids) == 1 else url_for(".listing", section=section, **_given())


@pages.get(ROUTE)
def confirm(section: str, action: str) -> str:
    context.administrator()
    ids = _affected(section, action)
    selection = [("id", number) for number in _chosen(section).ids] or [("all", 1)]
    fields = [*_given().items(), *selection, ("before", min(max(ids, default=0) + 1, MAX_ID))]
    values = {"section": section, "action": action, "noun": _noun(section), "count": len(ids), "given": _given()}
    return render_template("confirm_jobs.html", fields=fields, back=_back(section), **values)


@pages.post(ROUTE)
def act(section: str, action: str) -> Response:
    by, ids = context.administrator(), _affected(section, action)
    with db.atomic():
        changed = jobs.requeue_jobs(ids, by) if action == "requeue" else jobs.discard_jobs(ids, by)
        if changed:
            which = ",".join(map(str, changed[:20])) + ",…" * (len(changed) > 20)
            audit.record(by, action, f"{_noun(section)}s {which}", messages=len(changed))
    said = f"{'Requeued' if action == 'requeue' else 'Discarded'} {counted(len(changed), _noun(section))}."
    return context.done(said, _back(section))
