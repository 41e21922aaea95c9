"""No handler here is idempotent: each call appends to a log, and a payment adds to a counter."""

import json
from collections.abc import Sequence

from ferryman import Consumer, Incoming, Settings, batch, database

from .broker import BROKERS


def _run(function: str, messages: Sequence[Incoming]) -> None:
    rows = [{"stream": m.topic, "key": m.key, "message_id": m.message_id, "body": m.body} for m in messages]
    database.execute_sql(f"select {function}(%s)", [json.dumps(rows)])  # type: ignore[no-untyped-call]


@batch
def add_payments(messages: Sequence[Incoming]) -> None:
    _run("add_payments", messages)


@batch
def copy_items(messages: Sequence[Incoming]) -> None:
    _run("keep", messages)


def copy_invoice(body: str, message: Incoming) -> None:
    _run("keep", [message])


FERRYMAN = Settings(
    "sink",
    brokers=BROKERS,
    consumers=[
        Consumer("payments", topics=["payments"], handler=add_payments),
        Consumer("items", topics=["items"], handler=copy_items),
        Consumer("invoices", topics=["invoices"], handler=copy_invoice),
    ],
)
