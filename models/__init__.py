"""This deployment's peewee models: an example shop, and the views of the two registers."""

from ferryman import IncomingMessage, OutgoingMessage

from . import shop
from .permits import Permit
from .shop import Category, Invoice, InvoiceLine, Product, StockMove

TABLES = [*shop.TABLES, Permit]

__all__ = [
    "TABLES",
    "Category",
    "IncomingMessage",
    "Invoice",
    "InvoiceLine",
    "OutgoingMessage",
    "Permit",
    "Product",
    "StockMove",
]
