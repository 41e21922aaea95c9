"""Draining a backlog in Debezium's default envelope, with the schema in every key and body."""

from collections.abc import Iterable
from functools import partial

import msgspec

from .arrivals import Arrivals
from .bench import Bench
from .case import Case, Invalid, Sample, Target
from .contenders import debezium, deployment
from .draining import FIRST_ROWS, WORKER_MEMORY, Start, timed
from .warming import warm_broker

BACKLOG = 200_000
WARM_UP = 100_000


class _Payload(msgspec.Struct, gc=False):
    id: int = 0
    after: msgspec.Raw = msgspec.Raw(b"null")


class _Wrapped(msgspec.Struct, gc=False):
    schema: msgspec.Raw
    payload: _Payload


_unwrap = msgspec.json.Decoder(_Wrapped).decode


class _Events(Arrivals):
    def enter(self, keys: Iterable[bytes | str | None], bodies: Iterable[bytes | None]) -> None:
        try:
            numbers = [_unwrap(key).payload.id for key in keys]
            orders = [_unwrap(body).payload.after for body in bodies]
        except (TypeError, msgspec.DecodeError) as error:
            raise Invalid(f"a message is not a change event with its schema: {error}") from None
        super().enter(numbers, orders)


def _warm_up_debezium(bench: Bench) -> None:
    """Have the JVM compile this path before any round is timed."""
    with bench.round:
        topic = bench.topic()
        relay, arrivals = debezium.enveloped(bench, topic), _Events(bench, topic)
        relay.write(arrivals.expect(bench.size(WARM_UP)))
        arrivals.wait()


def _drain(start: Start, singly: bool, bench: Bench) -> Sample:
    bench.shared(warm_broker)
    if start is debezium.enveloped:
        bench.shared(_warm_up_debezium)
    topic, backlog = bench.topic(), bench.size(BACKLOG)
    relay, arrivals = start(bench, topic), _Events(bench, topic)
    relay.write(arrivals.expect(FIRST_ROWS))
    arrivals.wait()
    relay.hold()
    (relay.write_singly if singly else relay.write)(arrivals.expect(backlog))
    return timed(bench, relay, arrivals, backlog)


CASES = [
    Case(
        name,
        f"Drain {BACKLOG:,} rows in Debezium's envelope{how}",
        "messages/s",
        {
            "ferryman": partial(_drain, deployment.enveloped, singly),
            "debezium": partial(_drain, debezium.enveloped, singly),
        },
        [Target("ferryman", at_least=1.0, of="debezium"), WORKER_MEMORY],
        note="Both embed the schema in each key and body, as the JSON converter does by default.",
    )
    for name, singly, how in (("envelope", False, ""), ("envelope-single", True, ", written one a transaction"))
]
