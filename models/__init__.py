"""This deployment's peewee models: an example shop, and the views of the two registers."""

from ferryman import IncomingMessage, OutgoingMessage

from .shop import TABLES, Category, Invoice, InvoiceLine, Product, StockMove

__all__ = [
    "TABLES",
    "Category",
    "IncomingMessage",
    "Invoice",
    "InvoiceLine",
    "OutgoingMessage",
    "Product",
    "StockMove",
]
