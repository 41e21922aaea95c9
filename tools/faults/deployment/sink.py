"""No handler here is idempotent: each call appends to a log, and a payment adds to a counter."""

import json
from collections.abc import Sequence

from ferryman import Consumer, Incoming, Settings, batch, database

from .environment import BROKERS, RELEASE, named


def _run(function: str, messages: Sequence[Incoming]) -> None:
    rows = [{"stream": m.topic, "key": m.key, "message_id": m.message_id, "body": m.body} for m in messages]
    database.execute_sql(f"select {function}(%s)", [json.dumps(rows)])  # type: ignore[no-untyped-call]


@batch
def add_payments(messages: Sequence[Incoming]) -> None:
    _run("add_payments", messages)


@batch
def copy_batch(messages: Sequence[Incoming]) -> None:
    _run("keep", messages)


def copy_one(body: str, message: Incoming) -> None:
    _run("keep", [message])


# No release is more work than the first, on which the run measures its rate.
_LANES = 3 if RELEASE % 2 else 4

FERRYMAN = Settings(
    "sink",
    brokers=BROKERS,
    consumers=[
        Consumer(**named("payments"), topics=["payments"], handler=add_payments, lanes=_LANES),
        Consumer(**named("items"), topics=["items"], handler=copy_batch, lanes=_LANES),
        Consumer("invoices", topics=["invoices"], handler=copy_batch if RELEASE % 2 else copy_one),
    ],
)
