"""Erasing messages. A GET shows what would be erased, and the POST of its form erases it."""

from dataclasses import replace

from flask import Blueprint, render_template, request, url_for
from werkzeug import Response

from ferryman.console import context
from ferryman.console.registers import REGISTER, chosen, given_filter
from ferryman.console.triage import AT_ONCE, way_back
from ferryman.console.wording import counted
from ferryman.errors import FerrymanError, describe
from ferryman.operations import bulk, erasure, messages
from ferryman.operations.erasure import Erasure
from ferryman.operations.messages import MessageFilter
from ferryman.operations.shown import Changed
from ferryman.store.reports.message_filter import MAX_ID

ROUTE = f"{REGISTER}/erase"
_TIMES = ("since", "until")

pages = Blueprint("erasure", __name__)


def _wanted(direction: str) -> MessageFilter:
    """Return the ticked messages whatever has become of them, or else all that match the filter."""
    if "id" in request.values:
        return chosen(direction, {})
    if not (context.text("all") and given_filter()):
        raise FerrymanError("no message is selected; go back and tick some, or set a filter")
    fixed = {name: value for name in _TIMES if (value := context.text(f"fixed_{name}"))}
    return chosen(direction, given_filter() | fixed)


def _page(wanted: MessageFilter, outcome: Erasure, change: Changed | None = None) -> str:
    """Render the question if the outcome is a dry run's, and otherwise the result."""
    # An age such as "2h" would mean another time by the answer.
    times = {f"fixed_{name}": time.isoformat() for name in _TIMES if (time := getattr(wanted, name))}
    shown = {"all": 1, "through": outcome.through, "shown": outcome.seal, "matches": outcome.erased}
    return render_template(
        "erase.html",
        direction=wanted.direction,
        outcome=outcome,
        change=change and describe(change),
        advice=erasure.advice(outcome, wanted.direction),
        given={} if wanted.ids else given_filter(),
        listed=list(messages.each(replace(wanted, limit=context.PAGE_ROWS))) if outcome.dry_run else [],
        fields=[*(given_filter() | times | shown).items(), *(("id", it) for it in wanted.ids)],
        back=way_back(wanted.direction),
    )


@pages.get(ROUTE)
def confirm(direction: str) -> str:
    """Show what would be erased, and ask."""
    by, wanted = context.administrator(), _wanted(direction)
    return _page(wanted, erasure.erase(wanted, by=by, dry_run=True))


@pages.post(ROUTE)
def act(direction: str) -> str | Response | tuple[str, int]:
    """Erase what the question showed, or ask again if that has changed.

    The result is a page of its own, because a notice could not list the jobs that still hold a copy.
    """
    by, wanted, keys = context.administrator(), _wanted(direction), "keys" in request.form
    through, shown = context.number("through") or MAX_ID, context.text("shown")
    try:
        if (matches := context.number("matches") or 0) > AT_ONCE:
            job = bulk.start_erasure(wanted, matches, by, keys=keys, through=through, shown=shown)
            said = f"A job will erase {counted(matches, 'message')}."
            return context.done(said, url_for("work.job", number=job.id))
        return _page(wanted, erasure.erase(wanted, by=by, keys=keys, through=through, shown=shown))
    except Changed as change:
        return _page(wanted, erasure.erase(wanted, by=by, dry_run=True), change), 409
