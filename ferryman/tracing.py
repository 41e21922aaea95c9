"""W3C trace context from `enqueue` to the handler. Without OpenTelemetry it does nothing."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from ferryman.messages import Incoming, pack_headers, unpack_headers

_HEADERS = ("traceparent", "tracestate")


@cache
def _propagator() -> Any:
    try:
        return import_module("opentelemetry.trace.propagation.tracecontext").TraceContextTextMapPropagator()
    except ImportError:
        return None


def current_headers() -> dict[str, str]:
    """The headers that carry the caller's span, if it has one."""
    headers: dict[str, str] = {}
    # A program that has not imported OpenTelemetry has no span.
    if "opentelemetry.trace" in sys.modules:
        _propagator().inject(headers)
    return headers


def with_trace(packed: bytes | None, trace: dict[str, str]) -> bytes | None:
    """Stored headers with the trace added, unless they name one already."""
    pairs = unpack_headers(packed)
    return packed if any(name.lower() == "traceparent" for name, _ in pairs) else pack_headers([*pairs, *trace.items()])


def call_traced(messages: Sequence[Incoming], handler: Callable[..., Any], *arguments: object) -> None:
    """Call a handler in a span that continues its message's trace. A batch's span is linked to each of theirs."""
    traced = [it for it in messages if b"traceparent" in bytes(it.headers._packed or b"")] if _propagator() else ()
    if not traced:
        handler(*arguments)
        return
    trace, context = import_module("opentelemetry.trace"), import_module("opentelemetry.context")
    parents = [_parent(message) for message in traced]
    first, alone = messages[0], len(messages) == 1
    attributes = {
        "messaging.operation.type": "process",
        "messaging.destination.name": first.topic,
        "ferryman.consumer": first.consumer,
        **({"ferryman.message.id": first.id} if alone else {"messaging.batch.message_count": len(messages)}),
    }
    links = [] if alone else [trace.Link(trace.get_current_span(parent).get_span_context()) for parent in parents]
    token = context.attach(parents[0] if alone else context.Context())
    try:
        with trace.get_tracer("ferryman").start_as_current_span(
            f"process {first.topic}", kind=trace.SpanKind.CONSUMER, attributes=attributes, links=links
        ):
            handler(*arguments)
    finally:
        context.detach(token)


def _parent(message: Incoming) -> Any:
    pairs = message.headers.pairs
    return _propagator().extract({name: value.decode("latin-1") for name, value in pairs if name in _HEADERS and value})
