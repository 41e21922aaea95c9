"""The shop's tables. They are on `ferryman.database`, so a handler's writes commit with its message's status."""

from peewee import (
    SQL,
    AutoField,
    BooleanField,
    DateField,
    DecimalField,
    ForeignKeyField,
    IntegerField,
    Model,
    TextField,
)

import ferryman


class Base(Model):
    id = AutoField()

    class Meta:
        database = ferryman.database
        legacy_table_names = False


class Category(Base):
    code = TextField(unique=True)
    name = TextField()


class Product(Base):
    code = TextField(unique=True)
    name = TextField()
    price = DecimalField(12, 2, constraints=[SQL("default 0")])
    category = ForeignKeyField(Category, null=True)
    draft = BooleanField(constraints=[SQL("default false")])


class Invoice(Base):
    number = TextField(unique=True)
    customer = TextField()
    issued_on = DateField(constraints=[SQL("default current_date")])


class InvoiceLine(Base):
    invoice = ForeignKeyField(Invoice, backref="lines", on_delete="cascade")
    product = ForeignKeyField(Product)
    quantity = IntegerField()
    price = DecimalField(12, 2)


class StockMove(Base):
    document_id = IntegerField(index=True)
    product = ForeignKeyField(Product)
    quantity = IntegerField()


TABLES = [Category, Product, Invoice, InvoiceLine, StockMove]
