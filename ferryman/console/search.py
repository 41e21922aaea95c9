"""The Find page, which looks up a key or an id."""

from contextlib import suppress

from flask import Blueprint, render_template

from ferryman.console import context
from ferryman.errors import FerrymanError
from ferryman.operations import find as finding
from ferryman.operations import jobs, messages
from ferryman.operations.jobs import JobFilter

pages = Blueprint("search", __name__)


@pages.get("/find")
def find() -> str:
    """Show what became of a key, and the message, job or run that has it as its id."""
    found = finding.find(context.text("key") or "")
    numbered, numbered_jobs = None, []
    with suppress(FerrymanError):
        number = context.whole(found.key)
        numbered_jobs = jobs.list_jobs(JobFilter(ids=[number]))
        numbered = messages.show(number).summary
    return render_template(
        "find.html",
        found=found,
        numbered=numbered,
        numbered_jobs=numbered_jobs,
        keys={} if found.latest else finding.key_columns(context.settings()),
    )
