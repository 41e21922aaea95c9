"""Erasing messages: first what it would do, then the act."""

from flask import Blueprint, render_template, request, url_for
from werkzeug import Response

from ferryman.console import context
from ferryman.console.registers import REGISTER, chosen, given_filter
from ferryman.console.triage import AT_ONCE
from ferryman.console.wording import counted
from ferryman.errors import FerrymanError
from ferryman.operations import bulk, erasure
from ferryman.operations.erasure import Erasure
from ferryman.operations.messages import MessageFilter
from ferryman.store.reports.message_filter import MAX_ID

ROUTE = f"{REGISTER}/erase"

pages = Blueprint("erasure", __name__)


def _wanted(direction: str) -> MessageFilter:
    wanted = chosen(direction, given_filter())
    if not wanted.ids and not (context.text("all") and given_filter()):
        raise FerrymanError("no message is selected; go back and tick some, or set a filter")
    return wanted


def _page(wanted: MessageFilter, outcome: Erasure, fields: list[tuple[str, object]]) -> str:
    if len(wanted.ids) == 1:
        back = url_for("registers.message", direction=wanted.direction, number=wanted.ids[0])
    else:
        back = url_for("registers.register", direction=wanted.direction, name=wanted.endpoint)
    return render_template(
        "erase.html",
        direction=wanted.direction,
        outcome=outcome,
        advice=erasure.advice(outcome, wanted.direction),
        given={} if wanted.ids else given_filter(),
        fields=fields,
        back=back,
    )


@pages.get(ROUTE)
def confirm(direction: str) -> str:
    by, wanted = context.administrator(), _wanted(direction)
    outcome = erasure.erase(wanted, by=by, dry_run=True)
    # An age such as "2h" would mean another time by the answer.
    times = {name: time.isoformat() for name, time in (("since", wanted.since), ("until", wanted.until)) if time}
    shown = {"all": 1, "through": outcome.through, "shown": outcome.seal, "matches": outcome.erased}
    return _page(wanted, outcome, [*(given_filter() | times | shown).items(), *(("id", it) for it in wanted.ids)])


@pages.post(ROUTE)
def act(direction: str) -> str | Response:
    """Answer with a page of its own, because the jobs that hold a copy are more than a notice can carry."""
    by, wanted, keys = context.administrator(), _wanted(direction), "keys" in request.form
    through, shown = context.number("through") or MAX_ID, context.text("shown")
    if (matches := context.number("matches") or 0) > AT_ONCE:
        job = bulk.start_erasure(wanted, matches, by, keys=keys, through=through, shown=shown)
        return context.done(f"A job will erase {counted(matches, 'message')}.", url_for("work.job", number=job.id))
    return _page(wanted, erasure.erase(wanted, by=by, keys=keys, through=through, shown=shown), [])
