"""The steps that write to the database: `sql`, `enqueue`, `reply` and `emit`."""

from collections.abc import Mapping
from typing import Any

import psycopg2.extras

from ferryman import enqueueing
from ferryman.config.settings import replies_name
from ferryman.errors import Reject
from ferryman.flows import text
from ferryman.flows.references import as_text
from ferryman.flows.results import Fail, Ok, Step
from ferryman.flows.steps import StepContext, parameters
from ferryman.jobs import events
from ferryman.store.connection.link import db
from ferryman.store.jobs.job_table import from_json, to_json

MAX_ROWS = 100_000
ROWS = ("first", "optional", "all")


def sql(step: Step, /, query: str, params: Any = None, rows: str = "first") -> Ok | Fail:
    """Run a query, and return its first row, or all with `rows: all`. Any other statement returns its `count`."""
    if rows not in ROWS:
        raise Reject(f"rows: must be one of {', '.join(ROWS)}")
    params = parameters.adapted(query, params)
    with db.driver().cursor() as cursor:
        psycopg2.extras.register_default_json(cursor, loads=from_json)
        psycopg2.extras.register_default_jsonb(cursor, loads=from_json)
        cursor.execute(query, params or None)
        if cursor.description is None:
            return Ok({"count": cursor.rowcount})
        if rows == "all" and cursor.rowcount > MAX_ROWS:
            return Fail(f"the query gave {cursor.rowcount} rows, and the limit is {MAX_ROWS}", "too-large")
        names = [column.name for column in cursor.description]
        if twice := [name for name in names if names.count(name) > 1]:
            raise Reject(f'the query gives two columns named "{twice[0]}"; rename one with AS')
        found = [dict(zip(names, row, strict=True)) for row in cursor.fetchmany(MAX_ROWS if rows == "all" else 1)]
    if found:
        return Ok(found if rows == "all" else found[0])
    if rows == "first":
        return Fail("the query gave no row", "empty")
    return Ok([] if rows == "all" else None, "empty")


def enqueue(
    step: Step,
    /,
    producer: str,
    key: Any = None,
    body: Any = None,
    data: Any = None,
    deleted: bool = False,
    headers: Mapping[str, Any] | None = None,
    type: str | None = None,
    topic: str | None = None,
    reply_to: str | None = None,
    correlation_id: Any = None,
    content_type: str | None = None,
) -> Ok:
    """Register a message as `ferryman.enqueue` does, and return its `id` and `correlation_id`.

    A message with `reply_to` and no correlation id is given one, so that a `wait` step can find its reply.
    """
    if correlation_id is None and reply_to:
        correlation_id = step.idempotency_key
    correlation_id = None if correlation_id is None else as_text(correlation_id)
    number = enqueueing.enqueue(
        producer,
        text.with_strings(key),
        body=text.encoded(body, content_type),
        data=text.with_strings(data),
        deleted=deleted,
        headers={name: _header(value) for name, value in (headers or {}).items()},
        type=text.with_strings(type),
        topic=text.with_strings(topic),
        reply_to=reply_to,
        correlation_id=correlation_id,
        content_type=content_type,
    )
    return Ok({"id": number, "correlation_id": correlation_id}, "filtered" if number is None else None)


def _header(value: Any) -> str | bytes | None:
    return value if type(value) is bytes or value is None else as_text(value)


def reply(
    step: Step,
    context: StepContext,
    /,
    to: Mapping[str, Any] | None = None,
    body: Any = None,
    data: Any = None,
    headers: Mapping[str, Any] | None = None,
    type: str | None = None,
    content_type: str | None = None,
) -> Ok:
    """Answer an incoming message as `Incoming.reply` does: by default the one that started the run."""
    request, settings = step.event if to is None else to, context.settings
    if not request.get("consumer"):
        raise Reject("there is no message to answer; start the flow by an OnMessage event, or give one as to:")
    if not request.get("reply_to"):
        raise Reject(f"message {request.get('id')} names no reply_to, so it cannot be answered")
    if (body is None) == (data is None):
        raise Reject("give either body:, as text or bytes, or data:")
    consumer = settings.consumer(settings.current_name("consumer", request["consumer"]))
    return enqueue(
        step,
        replies_name(settings.broker_name(consumer)),
        request.get("key"),
        body if data is None else to_json(text.with_strings(data)),
        headers=headers,
        type=type or f"{request.get('type') or request.get('topic')}.reply",
        topic=request["reply_to"],
        correlation_id=request.get("correlation_id") or request.get("message_id") or f"{consumer.name}-{request['id']}",
        content_type=content_type or (None if data is None else "application/json"),
    )


def emit(step: Step, /, event: str, params: Mapping[str, Any] | None = None) -> Ok:
    """Start an event, and return the ids of its jobs."""
    return Ok({"jobs": events.emit(event, text.with_strings(params))})
