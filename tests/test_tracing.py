import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import ferryman
from ferryman import Consumer, Producer, Table


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer", provider.get_tracer)
    return exporter.get_finished_spans


def enqueue_in_span(shop, *messages):
    with trace.get_tracer("test").start_as_current_span("request") as span, ferryman.database.atomic():
        ferryman.enqueue_many("rows", messages)
    shop.drain("serialize", "publish")
    shop.feed("inbox", *({"headers": list(envelope.headers)} for envelope in shop.broker.sent))
    return span.get_span_context()


def configure(shop, handler):
    shop.sql("create table t (id int primary key); insert into t values (1)")
    shop.configure(Producer("rows", source=Table("t")), Consumer("inbox", topics=["in"], handler=handler, lanes=1))


def test_a_handler_continues_the_trace_of_the_enqueue(shop, spans):
    seen = []
    configure(shop, lambda body, message: seen.append(trace.get_current_span().get_span_context().trace_id))
    request = enqueue_in_span(shop, {"body": "ready"}, {"data": {"a": 1}, "headers": {"b": "c"}}, {"key": 1})
    shop.feed("inbox", {}, {"headers": [("traceparent", b"\xff")]})
    shop.drain("deserialize")
    assert seen[:4] == [request.trace_id] * 3 + [0] and seen[4] != request.trace_id
    assert [span.parent.span_id for span in spans()[1:4]] == [request.span_id] * 3


def test_a_batch_is_linked_to_each_trace_and_a_given_traceparent_is_kept(shop, spans):
    configure(shop, ferryman.batch(lambda messages: None))
    request = enqueue_in_span(shop, {"body": "a"}, {"body": "b", "headers": {"traceparent": f"00-{7:032}-{8:016}-01"}})
    shop.drain("deserialize")
    assert {link.context.trace_id for link in spans()[-1].links} == {request.trace_id, 7}
