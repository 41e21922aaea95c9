"""Rows are serialized in SQL, documents in Python, and payments come as ready bodies and as data."""

import json

from ferryman import Change, Producer, Settings, Table

from .broker import BROKERS


def render(change: Change) -> str:
    return json.dumps({"lines": change.data["invoice_line"]})


FERRYMAN = Settings(
    "source",
    brokers=BROKERS,
    producers=[
        Producer("items", topic="items", source=Table("item")),
        Producer(
            "invoices",
            topic="invoices",
            source=Table("invoice", parts={"invoice_line": "invoice_id"}),
            serializer=render,
        ),
        Producer("payments", topic="payments"),
    ],
)
