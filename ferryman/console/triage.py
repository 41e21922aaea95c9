"""Requeueing and discarding messages: first the count, then the act."""

from dataclasses import replace
from typing import Any

from flask import Blueprint, render_template, request, url_for
from werkzeug import Response

from ferryman.console import context
from ferryman.console.registers import REGISTER, chosen, given_filter
from ferryman.console.wording import counted
from ferryman.errors import FerrymanError
from ferryman.operations import bulk, messages, triage
from ferryman.operations.messages import MessageFilter
from ferryman.operations.triage import TriageResult
from ferryman.store.reports import overview

AT_ONCE = 2000
"""More messages than this are left to a job."""
ROUTE = f"{REGISTER}/<any(requeue, discard):action>"

pages = Blueprint("triage", __name__)


def _wanted(direction: str) -> MessageFilter:
    wanted = messages.failed_by_default(chosen(direction))
    if not wanted.ids and not context.text("all"):
        raise FerrymanError("no message is selected; go back and tick some")
    return wanted


def _act(action: str, wanted: MessageFilter, **options: Any) -> TriageResult:
    return triage.requeue(wanted, **options) if action == "requeue" else triage.discard(wanted, **options)


def _skipped(outcome: TriageResult) -> list[str]:
    reasons = {
        "overtaken by a newer state of the same key": outcome.overtaken,
        "whose contents are erased or have expired": outcome.erased,
        "already under way": outcome.pending,
        "already finished": outcome.finished,
        "no longer there": outcome.unmatched,
    }
    return [f"{counted(count, 'message')} {reason}" for reason, count in reasons.items() if count]


def _back(wanted: MessageFilter) -> str:
    if len(wanted.ids) == 1:
        return url_for("registers.message", direction=wanted.direction, number=wanted.ids[0])
    given: dict[str, Any] = {name: value for name, value in given_filter().items() if name not in ("since", "until")}
    return url_for("registers.register", direction=wanted.direction, **given)


@pages.get(ROUTE)
def confirm(direction: str, action: str) -> str:
    by, wanted = context.administrator(), _wanted(direction)
    fields = given_filter()
    if not wanted.ids:
        # What fails while the question is on the screen is not part of the answer.
        wanted = replace(wanted, until=min(filter(None, (wanted.until, overview.now()))))
        times = {"since": wanted.since, "until": wanted.until}
        fields |= {"all": "1"} | {name: time.isoformat() for name, time in times.items() if time}
    matches = messages.count(wanted)
    if matches > AT_ONCE:
        _act(action, replace(wanted, limit=1), by=by, dry_run=True)  # to be refused now, and not in the job
    outcome = TriageResult(matches) if matches > AT_ONCE else _act(action, wanted, by=by, dry_run=True)
    return render_template(
        "confirm.html",
        direction=direction,
        action=action,
        wanted=wanted,
        outcome=outcome,
        skipped=_skipped(outcome),
        as_job=matches > AT_ONCE,
        given=given_filter(),
        fields=[*fields.items(), *(("id", number) for number in wanted.ids), ("matches", matches)],
        back=_back(wanted),
    )


@pages.post(ROUTE)
def act(direction: str, action: str) -> Response:
    by, wanted = context.administrator(), _wanted(direction)
    options: dict[str, Any] = {"reason": context.text("reason")}
    if action == "requeue":
        options = {name: name in request.form for name in ("force", "reserialize")}
    if wanted.until and (matches := context.number("matches") or 0) > AT_ONCE:
        job = bulk.start_bulk(action, wanted, matches, by, **options)
        return context.done(f"A job will {action} {counted(matches, 'message')}.", url_for("work.job", number=job.id))
    outcome = _act(action, wanted, by=by, **options)
    said = f"{'Requeued' if action == 'requeue' else 'Discarded'} {counted(outcome.changed, 'message')}."
    return context.done(" ".join([said, *(f"Skipped {line}." for line in _skipped(outcome))]), _back(wanted))
