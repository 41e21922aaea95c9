"""The search by key: did it reach the other system, and if not, why?"""

from contextlib import suppress
from dataclasses import replace

from flask import Blueprint, render_template

from ferryman.console import context
from ferryman.errors import FerrymanError
from ferryman.operations import messages
from ferryman.operations.messages import STATUSES, MessageFilter, Summary

LOOK_BACK = 500

pages = Blueprint("search", __name__)


@pages.get("/find")
def find() -> str:
    key = context.text("key") or ""
    found = _with_key(key) or _with_key(key := key.strip())
    numbered = None
    with suppress(FerrymanError):
        numbered = messages.show(context.whole(key)).summary
    answers = _answers(found)
    return render_template("find.html", key=key, found=found[: context.PAGE_ROWS], answers=answers, numbered=numbered)


def _with_key(key: str) -> list[Summary]:
    found = {it.id: it for way in STATUSES if key for it in _latest(MessageFilter(way, key=key))}
    return sorted(found.values(), key=lambda it: -it.id)


def _latest(chosen: MessageFilter) -> list[Summary]:
    """A page and, if there are more, what it would hide: another producer's key, a failure, the one that was sent."""
    page = messages.page(chosen, size=context.PAGE_ROWS)
    if page.older is None:
        return page.messages
    telling = replace(chosen, statuses=tuple(status for status in chosen.wanted if status != "duplicate"))
    stuck = replace(chosen, statuses=("failed", "waiting") if "waiting" in chosen.wanted else ("failed",))
    return [*page.messages, *messages.page(telling, size=LOOK_BACK).messages, *messages.page(stuck).messages]


def _answers(newest_first: list[Summary]) -> list[Summary]:
    """For each producer or consumer, and each of its topics, the message that says how the key stands."""
    # A fold may keep the lower id, so the newest message is often the duplicate of one that was sent.
    told = {(it.direction, it.endpoint) for it in newest_first if it.status != "duplicate"}
    stopped = {(it.direction, it.endpoint) for it in newest_first if _is_stuck(it)}
    answers: dict[tuple[str, str, str | None], Summary] = {}
    for it in sorted(newest_first, key=lambda it: not _is_stuck(it)):
        endpoint = it.direction, it.endpoint
        if not (it.status == "duplicate" and endpoint in told) and not (it.held and endpoint in stopped):
            answers.setdefault((*endpoint, it.topic), it)
    return list(answers.values())


def _is_stuck(message: Summary) -> bool:
    return message.status == "waiting" or message.status.endswith("_failed")
