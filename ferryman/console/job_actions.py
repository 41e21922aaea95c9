"""Asking for an action on jobs or runs, and doing it."""

from collections import Counter
from typing import Any

from flask import Blueprint, abort, render_template, request, url_for
from werkzeug import Response

from ferryman.console import context, work
from ferryman.console.wording import counted
from ferryman.errors import FerrymanError, Reject
from ferryman.exact_json import parse
from ferryman.operations import job_actions
from ferryman.operations.job_actions import Action, Stamps
from ferryman.operations.shown import Changed

ROUTE = f"{work.SECTION}/<any(requeue, discard, restart, 'end-wait'):action>"
MOST_JOBS = 20_000
"""The form of one question lists its jobs, and a form's size is limited."""
JOBS_NAMED = 10

pages = Blueprint("job_actions", __name__)


@pages.get(ROUTE)
def confirm(section: str, action: str) -> str:
    context.administrator()
    ticked = work.chosen(section).ids
    changed = job_actions.changes({job: stamp for job, stamp in _seen().items() if job in ticked})
    warning = f"This has changed since it was shown: {job_actions.listed(changed)}" if changed else None
    return _question(section, _action(action), warning)


@pages.post(ROUTE)
def act(section: str, action: str) -> Response | tuple[str, int]:
    by, asked = context.administrator(), _action(action)
    try:
        done = job_actions.carry_out(asked, _seen() or _selection(section, asked).stamps, by)
    except Changed as change:
        return _question(section, asked, str(change)), 409
    said = f"{asked.past} {counted(len(done.jobs), work.noun(section))}"
    if done.left:
        said += f". Left alone: {job_actions.listed(done.left)}"
    return context.done(said, _back(section), "good" if done.jobs and not done.left else "warn")


def _action(name: str) -> Action:
    if name in ("restart", "end-wait") and request.view_args and request.view_args["section"] != "flows":
        abort(404, "Only a flow's run has steps.")
    try:
        result = parse(given) if (given := context.text("result")) else None
    except Reject as error:
        raise FerrymanError(f"the result cannot be read: {error}") from None
    step = context.text("from") if name == "requeue" else None
    return Action(name, step, name == "end-wait" and bool(context.text("timed_out")), result)


def _seen() -> Stamps:
    """Return the stamps of the jobs that the last page showed. Each field is a stamp, a colon, and ids."""
    fields = (field.rpartition(":") for field in request.values.getlist("seen"))
    return {context.whole(job): stamp for stamp, _, jobs in fields for job in jobs.split(".")}


def _selection(section: str, action: Action) -> job_actions.JobSelection:
    chosen = work.chosen(section)
    if not chosen.ids and not context.text("all"):
        raise FerrymanError(f"no {work.noun(section)} is selected; go back and tick some")
    return job_actions.select(action, chosen, MOST_JOBS)


def _back(section: str) -> str:
    ids = work.chosen(section).ids
    if len(ids) == 1:
        return url_for("work.job", number=ids[0])
    return url_for("work.listing", section=section, **work.given())


def _question(section: str, action: Action, warning: str | None) -> str:
    selection, by_stamp = _selection(section, action), dict[str, list[str]]()
    for job in selection.jobs:
        by_stamp.setdefault(job.stamp, []).append(str(job.id))
    fields: list[tuple[str, Any]] = [
        *work.given().items(),
        *([("id", number) for number in work.chosen(section).ids] or [("all", 1)]),
        *([("from", action.step)] if action.step else []),
        *(("seen", f"{stamp}:{'.'.join(jobs)}") for stamp, jobs in by_stamp.items()),
    ]
    return render_template(
        "confirm_jobs.html",
        section=section,
        action=action,
        noun=work.noun(section),
        count=len(selection.jobs),
        named=selection.jobs[:JOBS_NAMED],
        groups=Counter((job.name, job.shown_status) for job in selection.jobs).most_common(JOBS_NAMED),
        left=job_actions.listed(selection.left),
        is_cut=len(selection.jobs) + len(selection.left) == MOST_JOBS,
        warning=warning,
        given=work.given(),
        fields=fields,
        back=_back(section),
    )
