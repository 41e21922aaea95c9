"""The steps that write to the database: `sql`, `enqueue` and `emit`."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

import psycopg2.extras

from ferryman import enqueueing
from ferryman.errors import Reject
from ferryman.flows.references import as_text
from ferryman.flows.results import Fail, Ok, Step
from ferryman.jobs import events
from ferryman.store.connection.link import db
from ferryman.store.jobs.job_table import from_json, to_json

MAX_ROWS = 100_000
ROWS = ("first", "optional", "all")


def sql(step: Step, /, query: str, params: Any = None, rows: str = "first") -> Ok | Fail:
    """The first row, or with `rows: all` the list of them. A statement that returns none gives its `count`."""
    if rows not in ROWS:
        raise Reject(f"rows: must be one of {', '.join(ROWS)}")
    if isinstance(params, Mapping):
        params = {name: _parameter(value) for name, value in params.items()}
    elif params is not None:
        params = [_parameter(value) for value in (params if isinstance(params, list) else [params])]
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


def _parameter(value: Any) -> Any:
    """A mapping, or a list that holds one, goes as JSON. Any other list is an array."""
    if isinstance(value, Mapping) or (isinstance(value, list) and any(isinstance(it, Mapping) for it in value)):
        return to_json(value)
    if isinstance(value, list):
        return [_parameter(item) for item in value]
    return str(value) if isinstance(value, UUID) else value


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
    """The message's `id` and `correlation_id`. One with `reply_to` is given a correlation id if it has none."""
    if correlation_id is None and reply_to:
        correlation_id = step.idempotency_key
    correlation_id = None if correlation_id is None else as_text(correlation_id)
    number = enqueueing.enqueue(
        producer,
        key,
        body=body,
        data=data,
        deleted=deleted,
        headers={name: it if isinstance(it, bytes | None) else as_text(it) for name, it in (headers or {}).items()},
        type=type,
        topic=topic,
        reply_to=reply_to,
        correlation_id=correlation_id,
        content_type=content_type,
    )
    return Ok({"id": number, "correlation_id": correlation_id}, "filtered" if number is None else None)


def emit(step: Step, /, event: str, params: Mapping[str, Any] | None = None) -> Ok:
    return Ok({"jobs": events.emit(event, params)})
