"""The offsets that a broker removed before they were read, and acknowledging their loss."""

from flask import Blueprint, render_template, request, url_for
from werkzeug import Response

from ferryman.console import context
from ferryman.console.wording import counted
from ferryman.operations import gaps
from ferryman.store.messages.offsets import Gap

pages = Blueprint("gaps", __name__)


def _found() -> list[Gap]:
    """Return the gaps. The brokers are asked only on request, because one that is down makes the page wait."""
    return gaps.gaps(context.settings()) if context.text("ask") else gaps.recorded_gaps()


@pages.get("/gaps")
def show() -> str:
    """List the gaps of each consumer."""
    return render_template("gaps.html", gaps=_found(), asked=bool(context.text("ask")))


@pages.post("/gaps/acknowledge")
def acknowledge() -> Response:
    """Acknowledge the gaps that the page showed, unless one has changed since."""
    shown = request.form.getlist("gap")
    meant = [it for it in _found() if it.stamp in shown]
    if not shown or len(meant) < len(set(shown)):
        said = "Nothing was done, because a gap has grown or been acknowledged since it was shown."
        return context.done(said, url_for(".show", ask=context.text("ask")), "warn")
    done = gaps.acknowledge(meant, by=context.administrator(), reason=context.text("reason"))
    said = f"Acknowledged {counted(len(done), 'gap')}."
    return context.done(said, url_for(".show"), "good" if len(done) == len(meant) else "warn")
