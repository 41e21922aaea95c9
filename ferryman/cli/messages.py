"""`ferryman messages`, `show`, `find` and `trace`."""

import sys
from base64 import b64encode
from dataclasses import replace
from itertools import islice

import click

from ferryman.cli.output import deployment, json_option, plain, print_json, say, table, text_or_base64
from ferryman.cli.selecting import selecting
from ferryman.errors import FerrymanError
from ferryman.operations import find as finding
from ferryman.operations import messages as register
from ferryman.operations import trace as tracing
from ferryman.operations.framed_messages import Unframed, unframed
from ferryman.operations.messages import STATUSES, Detail, MessageFilter, Summary

TABLE_ROWS = 50
SHOWN_BYTES = 64 * 1024
_KEY_WIDTH = 40
_ROWS_AT_ONCE = 5000


@click.command()
@selecting
@click.option("--group-by", type=click.Choice(["error", "status", "producer", "consumer", "topic", "key"]))
@json_option
def messages(chosen: MessageFilter, group_by: str | None, as_json: bool) -> None:
    """List messages, newest first, or count them. A table has 50 unless given --limit; JSON has all."""
    if group_by == "error":
        _causes(chosen, as_json)
    elif group_by:
        _counts(chosen, group_by, as_json)
    elif as_json:
        for message in register.each(chosen):
            print_json(message, **{chosen.kind: message.endpoint})
    else:
        _list(chosen)


def _list(chosen: MessageFilter) -> None:
    found = register.each(chosen if chosen.limit else replace(chosen, limit=TABLE_ROWS + 1))
    shown, any_shown = islice(found, chosen.limit or TABLE_ROWS), False
    while rows := [_row(message) for message in islice(shown, _ROWS_AT_ONCE)]:
        table(["id", "time", chosen.kind, "key", "status", "attempts", "error"], rows)
        any_shown = True
    if not any_shown:
        say("no messages match")
    elif next(found, None):
        say(f"these are the newest {TABLE_ROWS}; --limit shows more", err=True)


def _row(it: Summary) -> list[object]:
    key = it.key if len(it.key or "") <= _KEY_WIDTH else f"{it.key:.{_KEY_WIDTH - 1}}…"
    return [it.id, it.at, it.endpoint, key, _status(it), it.attempts, (it.error or "").partition("\n")[0]]


def _status(message: Summary) -> str:
    return f"{message.status} (held)" if message.held else message.status + " (deferred)" * message.deferred


def _causes(chosen: MessageFilter, as_json: bool) -> None:
    causes = register.causes(register.failed_by_default(chosen))
    if as_json:
        for it in causes:
            print_json(it, error=it.cause, **{chosen.kind: it.endpoint})
    elif causes:
        rows: list[list[object]] = []
        for it in causes:
            rows.append([it.messages, it.endpoint, it.status, it.last_at, it.example, it.cause])
            lines = [f"  {one.messages:,} of them: {one.cause}" for one in it.variants if one.cause != it.cause]
            lines += [f"  and {more:,} more variants"] if (more := it.distinct - len(it.variants)) else []
            rows += [[None] * 5 + [line] for line in lines]
        table(["messages", chosen.kind, "status", "last", "example", "cause"], rows)
    else:
        say("no messages with an error match" if chosen.statuses else "no failed messages match")


def _counts(chosen: MessageFilter, field: str, as_json: bool) -> None:
    if field in ("producer", "consumer") and field != chosen.kind:
        raise FerrymanError(f"{chosen.direction} messages have a {chosen.kind}, not a {field}")
    counts = register.counts_by(chosen, "endpoint" if field == chosen.kind else field)
    if as_json:
        for value, number in counts:
            print_json({field: value, "messages": number})
    else:
        table(["messages", field], [[number, value] for value, number in counts])


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[outgoing|incoming] ID")
@click.option("--body", "only_body", is_flag=True, help="Write the body alone, byte for byte unless to a terminal.")
@json_option
def show(words: tuple[str, ...], only_body: bool, as_json: bool) -> None:
    """Show one message with its body, headers, log, errors and what operators did to it."""
    before, number = words[:-1], words[-1].strip().removeprefix("#")
    direction = " ".join(before).lower() or None
    if direction not in (None, *STATUSES) or not (number.isascii() and number.isdigit() and len(number) < 30):
        raise click.UsageError("give a message's id, perhaps after outgoing or incoming")
    settings = deployment()
    it = register.show(int(number), direction)
    if only_body:
        if it.body is None:
            raise FerrymanError(f"message {number} has no body: {_no_body(it)}")
        click.echo(plain(it.body, "\n\t") if sys.stdout.isatty() else it.body, nl=sys.stdout.isatty())
    elif as_json:
        print_json(it.summary, **_json_fields(it) | _decoded_fields(it, unframed(settings, it)))
    else:
        _describe(it, unframed(settings, it))


def _json_fields(it: Detail) -> dict[str, object]:
    return {
        MessageFilter(it.summary.direction).kind: it.summary.endpoint,
        **{name: getattr(it, name) for name in ("data", "content_type", "origin", "timestamp", "log", "journal")},
        "headers": [{"name": name, **text_or_base64("value", value)} for name, value in it.headers],
        **text_or_base64("raw_key", it.raw_key),
        **text_or_base64("body", it.body),
    }


def _decoded_fields(message: Detail, it: Unframed) -> dict[str, object]:
    """Return JSON's further fields for a message in a schema registry's format. Its `body` is then the decoded one."""
    texts = {"body": it.body and it.body.decode(), "decoded_key": it.key and it.key.decode()}
    stored = it.body and message.body and b64encode(message.body).decode()
    fields = texts | {"body_base64": stored, "schema_id": it.schema_id, "not_decoded": it.fault}
    return {name: value for name, value in fields.items() if value is not None}


def _no_body(it: Detail) -> str:
    """Return why a message has no body."""
    if it.removal:
        return f"it was erased by {plain(it.removal.by)}" if it.removal.event == "erased" else it.removal.detail or ""
    unmade = it.summary.direction == "outgoing" and it.summary.ready_at is None
    return "it has not been serialized" if unmade else "it is a tombstone"


def _describe(it: Detail, decoded: Unframed) -> None:
    summary = it.summary
    facts: dict[str, object] = {
        "id": summary.id,
        MessageFilter(summary.direction).kind: summary.endpoint,
        "status": _status(summary),
        "key": summary.key,
        "key on the wire": decoded.key or it.raw_key,
        "schema id": decoded.schema_id,
        "not decoded": decoded.fault,
    }
    content = decoded.body or it.body
    names = "topic partition offset type message_id correlation_id reply_to content_type origin attempts timestamp"
    times = "registered_at ready_at last_tried_at next_attempt_at finished_at"
    for name in f"{names} {times}".split():
        facts[name.replace("_", " ")] = getattr(summary if hasattr(summary, name) else it, name)
    for name, value in facts.items():
        if value is not None:
            click.echo(f"{name:16} {plain(value)}")
    journal = [
        f"{plain(line.at)}  {line.event}{plain(line.by and f' by {line.by}')}: {line.detail or ''}".removesuffix(": ")
        for line in it.journal
        if line is not it.journal[-1] or line.detail != summary.error or not line.detail
    ]
    body = f"(none: {_no_body(it)})" if content is None else plain(content[:SHOWN_BYTES], "\n\t") or "(empty)"
    if len(content or b"") > SHOWN_BYTES:
        body += f"\n… of {summary.size:,} bytes; --body writes all"
    headers = [plain(name) + ("" if value is None else f": {plain(value)}") for name, value in it.headers]
    sections = {"headers": "\n".join(headers), "error": summary.error, "log": it.log, "journal": "\n".join(journal)}
    for title, text in (sections | {"data": it.data, "body": body}).items():
        if text:
            click.secho(f"\n{title}", bold=True)
            say("  " + text.replace("\n", "\n  "))


@click.command()
@click.argument("key")
@json_option
def find(key: str, as_json: bool) -> None:
    """Say whether a key's newest message arrived, at each producer and consumer."""
    settings = deployment()
    answers = finding.find(key).answers
    if as_json:
        for it in answers:
            print_json(it.message, earlier_failures=[failure.id for failure in it.earlier_failures])
    elif answers:
        table(["id", "time", "name", "key", "status", "attempts", "error"], [_row(it.message) for it in answers])
        for failure in (failure for it in answers for failure in it.earlier_failures):
            say(f"an earlier message of {failure.endpoint}, {failure.id}, is still {failure.status}")
    else:
        say(f'no message has the key "{key}"')
        for producer, spelling in finding.key_columns(settings).items():
            say(f"the key of {producer} is {spelling}")


@click.command()
@click.argument("name", metavar="PRODUCER|CONSUMER")
@click.argument("key")
@click.option("--limit", type=click.IntRange(1, 10**6), default=200, show_default=True, help="The newest messages.")
@json_option
def trace(name: str, key: str, limit: int, as_json: bool) -> None:
    """List everything that happened to one key, with the replies to its requests."""
    deployment()
    found = tracing.trace(name, key, limit=limit)
    if as_json:
        known = {it.id: it for it in (*found.messages, *found.replies, *found.requests)}
        for event in found.events:
            fields = ("status", "key", "topic", "partition", "offset", "attempts", "message_id", "correlation_id")
            print_json(event, **{field: getattr(known[event.message], field) for field in fields})
    elif found.events:
        rows = [
            [it.at, it.message, it.endpoint, it.event, ": ".join(filter(None, (it.by and f"by {it.by}", it.detail)))]
            for it in found.events
        ]
        table(["time", "message", "name", "event", "detail"], rows)
    else:
        say(f'"{name}" has no message with the key "{plain(key)}"; none was registered, or it has expired')
    if found.truncated:
        say(f"these are the newest {limit} messages; --limit shows more", err=True)
