"""Rows are serialized in SQL, documents in Python, and payments come as ready bodies and as data."""

import json

from ferryman import Change, Part, Producer, Settings, Table, database

from .environment import BROKERS, RELEASE, STRICT_DATABASE, named


def render(change: Change) -> str:
    if STRICT_DATABASE:
        # If this outlives the call, a producer reads the tenant's empty tables and sends tombstones for live rows.
        database.execute_sql("set search_path = tenant, public")  # type: ignore[no-untyped-call]
    return json.dumps({"lines": change.data["invoice_line"]})


# Every row passes the filter of the release that was migrated last, so only an outdated worker filters one out.
_ITEMS = Table("item", where=f"release <= {RELEASE}", columns=["id", "version", "stamp"] if RELEASE % 2 else None)
_LINES = Part("invoice_id", order_by=["-line"] if RELEASE % 2 else None)

FERRYMAN = Settings(
    "source",
    brokers=BROKERS,
    producers=[
        Producer(**named("items"), topic="items", source=_ITEMS),
        Producer(
            "invoices",
            topic="invoices",
            source=Table("invoice", parts={"invoice_line": _LINES}),
            serializer=render,
        ),
        Producer(**named("payments"), topic="payments"),
    ],
)
