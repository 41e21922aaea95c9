"""Draining captured rows in Avro, against the same rows in JSON."""

import io
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient

from ferryman.dev.schema_registry import EmbeddedRegistry

from .arrivals import Arrivals
from .bench import Bench
from .case import Case, Invalid, Sample, Target
from .contenders import deployment
from .draining import BACKLOG, WORKER_MEMORY, Start, timed, warm


def _registry(bench: Bench) -> EmbeddedRegistry:
    """A worker asks it for its schema's id once a minute, so its own speed does not count."""
    return bench.run.enter_context(EmbeddedRegistry())


class _Framed(Arrivals):
    """Reads only the keys while the stopwatch runs, and decodes every body by the registry's schema afterwards.

    The reader shares the machine, and decoding Avro in Python would take more CPU than making it does.
    """

    def __init__(self, bench: Bench, topic: str) -> None:
        super().__init__(bench, topic)
        self._client = SchemaRegistryClient({"url": bench.shared(_registry).url})
        self._unread: list[tuple[list[bytes], list[bytes]]] = []

    def enter(self, keys: Iterable[bytes], bodies: Iterable[bytes]) -> None:
        keys = list(keys)
        self._unread.append((keys, list(bodies)))
        super().enter(keys, [b'{"id":%b,"version":0}' % key for key in keys])

    def confirm(self) -> None:
        super().confirm()
        schemas = {}
        for keys, bodies in self._unread:
            for key, body in zip(keys, bodies, strict=True):
                if (header := body[:5]) not in schemas:
                    text = self._client.get_schema(int.from_bytes(header)).schema_str
                    schemas[header] = fastavro.parse_schema(json.loads(text))
                order, number = fastavro.schemaless_reader(io.BytesIO(body[5:]), schemas[header]), int(key)
                if (order["id"], order["total"] * 100) != (number, number % 100_000):
                    raise Invalid(f"the message {key!r} holds {order}")


def _in_avro(bench: Bench, topic: str) -> deployment.Deployment:
    return deployment.in_avro(bench, topic, bench.shared(_registry).url)


def _drain(start: Start, reader: type[Arrivals], bench: Bench) -> Sample:
    (relay, arrivals), backlog = warm(bench, start, reader=reader), bench.size(BACKLOG)
    relay.hold()
    relay.write(arrivals.expect(backlog))
    return timed(bench, relay, arrivals, backlog)


CASES = [
    Case(
        "avro",
        f"Drain {BACKLOG:,} captured rows in Avro",
        "messages/s",
        {"avro": partial(_drain, _in_avro, _Framed), "json": partial(_drain, deployment.captured, Arrivals)},
        [Target("avro", at_least=0.7, of="json"), replace(WORKER_MEMORY, contender="avro")],
        note="Keys are text. The Avro bodies are decoded and checked after the stopwatch stops.",
    )
]
