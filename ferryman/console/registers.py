"""The Outgoing and Incoming pages, and the page of one message."""

from dataclasses import replace

from flask import Blueprint, Response, abort, render_template, request

from ferryman.console import context
from ferryman.console.bodies import shown
from ferryman.errors import FerrymanError, describe
from ferryman.findings import Finding
from ferryman.operations import messages
from ferryman.operations.find import key_columns
from ferryman.operations.framed_messages import unframed
from ferryman.operations.messages import STATUSES, MessageFilter, Page, Summary
from ferryman.operations.trace import DIRECTIONS, trace
from ferryman.store.reports import overview
from ferryman.store.reports.message_filter import MAX_ID

FIELDS = ("status", "name", "topic", "key", "error", "cause", "since", "until")
REGISTER = "/<any(outgoing, incoming):direction>"
TIMELINE_MESSAGES = 15
CAUSES = 10

pages = Blueprint("registers", __name__)


def given_filter() -> dict[str, str]:
    """Return the filter's fields as they were typed, without the spaces around them. A key may really have some."""
    given = {name: context.text(name) or "" for name in FIELDS}
    given = {name: value if name == "key" else value.strip() for name, value in given.items()}
    return {name: value for name, value in given.items() if value}


def chosen(direction: str, given: dict[str, str]) -> MessageFilter:
    """Return the filter of these fields and of the request's ids."""
    since, until = (messages.parse_time(given[name]) if name in given else None for name in ("since", "until"))
    return MessageFilter(
        direction,
        ids=tuple(map(context.whole, request.values.getlist("id"))),
        statuses=tuple(given["status"].split(",")) if "status" in given else (),
        endpoint=given.get("name"),
        topic=given.get("topic"),
        key=given.get("key"),
        error=given.get("error"),
        cause=given.get("cause"),
        since=since,
        until=until,
    )


@pages.get(REGISTER)
def register(direction: str) -> tuple[str, int]:
    """List the messages that match the filter, under their causes."""
    page, causes, waits, fault, given = Page([], None), [], [], None, given_filter()
    try:
        key = given.get("key", "")
        if key != key.strip() and not messages.count(MessageFilter(direction, key=key), at_most=1):
            given = {name: value.strip() for name, value in given.items() if value.strip()}
        wanted = chosen(direction, given)
        page = messages.page(wanted, context.number("before"), context.PAGE_ROWS)
        failed = tuple(status for status in wanted.wanted if status.endswith("_failed"))
        causes = messages.causes(replace(wanted, statuses=failed, limit=CAUSES)) if failed else []
        # Deferred sends are `ready`, like the whole backlog, so they are looked for only on request.
        retried = tuple(it for it in wanted.wanted if it == "waiting" or (it == "ready" and wanted.statuses))
        waits = messages.causes(replace(wanted, statuses=retried, limit=CAUSES)) if retried else []
    except FerrymanError as error:  # the form stays, with what was typed
        fault = describe(error)
    html = render_template(
        "register.html",
        direction=direction,
        statuses=STATUSES[direction],
        names=[it.name for it in overview.endpoints() if DIRECTIONS[it.kind] == direction],
        given=given,
        keys=key_columns(context.settings(), given["name"]) if direction == "outgoing" and "name" in given else {},
        page=page,
        causes=causes,
        waits=waits,
        most_causes=CAUSES,
        fault=fault,
    )
    return html, 400 if fault else 200


@pages.get(f"{REGISTER}/<int(max={MAX_ID}):number>")
def message(direction: str, number: int) -> str:
    """Show one message, with its body, errors and the timeline of its key."""
    detail = messages.show(number, direction)
    it = detail.summary
    timeline = None if it.key is None else trace(it.endpoint, it.key, direction, TIMELINE_MESSAGES)
    decoded = unframed(context.settings(), detail)
    return render_template(
        "message.html",
        direction=direction,
        it=it,
        detail=detail,
        body=None if detail.body is None else shown(decoded.body or detail.body),
        decoded=decoded,
        data=None if detail.data is None else shown(detail.data.encode()),
        timeline=timeline,
        obstacles=_obstacles(it),
    )


def _obstacles(message: Summary) -> list[Finding]:
    """Return the findings that explain why a message that should be moving is not."""
    if message.status not in ("new", "ready", "waiting") or message.held:
        return []
    settings, kind = context.settings(), "producer" if message.direction == "outgoing" else "consumer"
    places = ["clock", "workers", "Redis", "everything", f'{kind} "{message.endpoint}"']
    if endpoint := settings.endpoints[kind].get(message.endpoint):
        places.append(f'broker "{settings.broker_name(endpoint)}"')
    return [finding for finding in context.watch().status().findings if finding.location in places]


@pages.get(f"{REGISTER}/<int(max={MAX_ID}):number>/<any(body, data):part>")
def download(direction: str, number: int, part: str) -> Response:
    """Send a message's body or data as a file. Its own content type is not used, so no browser renders it."""
    detail = messages.show(number, direction)
    content = detail.body if part == "body" else None if detail.data is None else detail.data.encode()
    if content is None:
        abort(404, f"This message has no {part}.")
    suffix = {"JSON": "json", "XML": "xml", "text": "txt", "hex": "bin"}[shown(content).form]
    headers = {
        "Content-Disposition": f'attachment; filename="{direction}-{detail.summary.id}.{suffix}"',
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(content, content_type="application/octet-stream", headers=headers)
