"""Requeueing and discarding messages. A GET shows what would be done, and the POST of its form does it."""

from dataclasses import replace
from typing import Any

from flask import Blueprint, render_template, request, url_for
from werkzeug import Response

from ferryman.console import context
from ferryman.console.registers import REGISTER, chosen, given_filter
from ferryman.console.wording import counted
from ferryman.errors import FerrymanError, describe
from ferryman.operations import bulk, messages, triage
from ferryman.operations.messages import MessageFilter
from ferryman.operations.preview import Preview, preview
from ferryman.operations.shown import Changed
from ferryman.operations.triage import TriageResult

AT_ONCE = 2000
"""More messages than this are left to a job."""
ROUTE = f"{REGISTER}/<any(requeue, discard):action>"
_FIXED = ("since", "until", "status")

pages = Blueprint("triage", __name__)


def _wanted(direction: str) -> MessageFilter:
    """Return the messages that the request is about, as the page before it described them."""
    if not request.values.getlist("id") and not context.text("all"):
        raise FerrymanError("no message is selected; go back and tick some")
    # The stamps of ticked messages say all that the list's filter did, which then serves only for going back.
    given = {} if "seen" in request.values and "id" in request.values else given_filter()
    # An age such as `1h` would mean another time at each step, so a question fixes the times for its answer.
    given |= {name: value for name in _FIXED if (value := context.text(f"fixed_{name}"))}
    return messages.failed_by_default(chosen(direction, given))


def _act(action: str, wanted: MessageFilter, **options: Any) -> TriageResult:
    return (
        triage.requeue(wanted, again=_again(), **options) if action == "requeue" else triage.discard(wanted, **options)
    )


def _again() -> bool:
    """Return whether the operator picked the messages from a page that showed their statuses."""
    return "again" in request.form if request.method == "POST" else "seen" in request.args


def _skipped(action: str, direction: str, outcome: TriageResult) -> list[str]:
    """Return a phrase for each reason why messages were skipped."""
    success = "processed" if direction == "incoming" else "sent"
    reasons = {
        "overtaken by a newer state of the same key": outcome.overtaken,
        "whose contents are erased or have expired": outcome.erased,
        "already under way": outcome.pending,
        f"already {success if action == 'requeue' else 'finished'}": outcome.finished,
    }
    return [f"{counted(count, 'message')} {reason}" for reason, count in reasons.items() if count]


def way_back(direction: str) -> str:
    """Return the address of the list with its filter as it was typed, or of the one message."""
    ids, given = request.values.getlist("id"), given_filter()
    if len(ids) == 1 and not given:
        return url_for("registers.message", direction=direction, number=context.whole(ids[0]))
    fields: dict[str, Any] = given
    return url_for("registers.register", direction=direction, **fields)


def _question(direction: str, action: str, found: Preview, change: Changed | None = None) -> str:
    """Render the question. Its form carries all that the answer needs in order to do just what it says."""
    by, wanted = context.administrator(), found.chosen
    fields: list[tuple[str, object]] = [*given_filter().items(), ("shown", found.seal), ("matches", found.matches)]
    outcome = TriageResult()
    if wanted:
        as_job = found.matches > AT_ONCE
        # For a job only one is tried, so that a bad request is refused now.
        outcome = _act(action, replace(wanted, limit=1) if as_job else wanted, by=by, dry_run=True)
        outcome = TriageResult(found.matches) if as_job else outcome
        fixed = {name: time.isoformat() for name, time in (("since", wanted.since), ("until", wanted.until)) if time}
        fixed |= {"status": ",".join(wanted.statuses)}
        fields += [(f"fixed_{name}", value) for name, value in fixed.items()]
        fields += [pair for it in found.listed for pair in (("id", it.id), ("seen", it.stamp))] or [("all", 1)]
        fields += [("again", 1)] if _again() else []
    return render_template(
        "confirm.html",
        direction=direction,
        action=action,
        found=found,
        changes=found.changes or ([describe(change)] if change else []),
        outcome=outcome,
        skipped=_skipped(action, direction, outcome),
        repeats=sum(it.messages for it in found.groups if it.status in ("processed", "sent")) - outcome.finished,
        as_job=found.matches > AT_ONCE,
        given=given_filter(),
        fields=fields,
        back=way_back(direction),
    )


@pages.get(ROUTE)
def confirm(direction: str, action: str) -> str:
    """Show the messages that the action would change, and ask."""
    context.administrator()
    return _question(direction, action, preview(_wanted(direction), request.args.getlist("seen")))


@pages.post(ROUTE)
def act(direction: str, action: str) -> Response | tuple[str, int]:
    """Do what the question showed or, if its messages have changed since, ask again."""
    by, wanted, seen = context.administrator(), _wanted(direction), request.form.getlist("seen")
    # Ticked messages are looked at as they are now, whatever the question fixed.
    afresh = MessageFilter(direction, ids=wanted.ids) if wanted.ids and seen else wanted
    if wanted.ids and (found := preview(afresh, seen)).changes:
        return _question(direction, action, found), 409
    options: dict[str, Any] = {"reason": context.text("reason")}
    if action == "requeue":
        options = {name: name in request.form for name in ("force", "reserialize")}
    matches, shown = context.number("matches") or 0, context.text("shown")
    try:
        if wanted.until and matches > AT_ONCE:
            job = bulk.start_bulk(action, wanted, matches, by, shown, **options)
            said = f"A job will {action} {counted(matches, 'message')}."
            return context.done(said, url_for("work.job", number=job.id))
        outcome = _act(action, wanted, by=by, shown=shown, **options)
    except Changed as change:
        return _question(direction, action, preview(afresh, seen), change), 409
    skipped = _skipped(action, direction, outcome)
    if (gone := matches - outcome.changed - outcome.skipped) > 0:
        skipped.append(f"{counted(gone, 'message')} that had moved on")
    said = f"{'Requeued' if action == 'requeue' else 'Discarded'} {counted(outcome.changed, 'message')}."
    said = " ".join([said, *(f"Skipped {line}." for line in skipped)])
    return context.done(said, way_back(direction), "good" if outcome.changed and not skipped else "warn")
