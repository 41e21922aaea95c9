"""This deployment: an example shop. Addresses come from DATABASE_URL, REDIS_URL and KAFKA_URL."""

import os
from pathlib import Path

from ferryman import Consumer, Event, EventHandler, Kafka, OnChange, Producer, RecordSet, Settings, Table

FERRYMAN = Settings(
    name="shop",
    brokers={"main": Kafka.from_env()},
    producers=[
        Producer("products", topic="shop.products", source=Table("product", where="not draft")),
        # A document: a change to any line registers its invoice, and one message holds the whole.
        Producer("invoices", topic="shop.invoices", source=Table("invoice", parts={"invoice_line": "invoice_id"})),
        # The rows that share these columns travel as one array.
        Producer("moves", topic="shop.moves", source=RecordSet("stock_move", by=["document_id"])),
        Producer("cards", topic="web.cards", source=Table("product"), key=["code"], serializer="handlers.cards.render"),
        # No source: fed by ferryman.enqueue().
        Producer("payments", topic="shop.payments"),
        # Fed by the event handlers and the flows below.
        Producer("notices", topic="shop.notices"),
        Producer("registry", topic="registry.entries"),
        Producer("inspections", topic="inspection.visits"),
    ],
    consumers=[
        Consumer("catalogue", topics=["mdm.products"], handler="handlers.products.upsert", suppress=["products"]),
    ],
    events=[
        Event(
            "prices.changed",
            handlers=[
                EventHandler("handlers.prices.recalculate", timeout=120, priority=10),
                EventHandler("handlers.prices.notify"),
            ],
        ),
        Event("permit.approved", on=OnChange("permit", where="status = 'approved'")),
    ],
    flows=Path(__file__).parent / "handlers/flows",
    flow_vars={"storage": {"token": os.environ.get("STORAGE_TOKEN", "")}},
)
