"""The tables and rules that these tests share."""

from dataclasses import replace
from datetime import UTC, datetime

from ferryman import exact_json
from ferryman.messages import Change, Incoming
from ferryman.rules.converter import Converter
from ferryman.store.capture import documents
from ferryman.store.connection.link import db

TABLES = """
create table customer (id serial primary key, tax_id text not null unique, name text, city text);
create table invoice (
    id serial primary key, number text not null unique, issued_on date, state text not null default 'draft',
    customer_id int references customer, note text, active boolean not null default true);
create table invoice_line (
    id serial primary key, invoice_id int not null references invoice, sku text not null,
    quantity int not null default 1, price numeric(12, 2), remark text);
create table line_tax (id serial primary key, line_id int not null references invoice_line, rate numeric);
create table stock_move (id serial primary key, document text not null, sku text, quantity int);
"""

INVOICE = """\
table: invoice
match: [number]
element: Invoice
fields:
  Number: number
  Date: {column: issued_on, format: "%d.%m.%Y"}
  State: {column: state, values: {draft: D, posted: P}}
  Customer:
    column: customer_id
    table: customer
    match: [tax_id]
    missing: create
    fields: {TaxId: tax_id, Name: name}
  Lines:
    rows: invoice_line
    by: invoice_id
    fields: {Sku: sku, Quantity: quantity, Price: price}
"""

BODY = (
    '{"Number":"A1","Date":"31.01.2024","State":"P","Customer":{"TaxId":"77","Name":"Zoë & Co"},'
    '"Lines":[{"Sku":"b","Quantity":2,"Price":1.10},{"Sku":"a","Quantity":1,"Price":null}]}'
)


def take(rules, *bodies, key=None):
    """Apply bodies, or pairs of key and body, as one batch."""
    pairs = [body if isinstance(body, tuple) else (key, body) for body in bodies]
    encoded = [(key, exact_json.encode(body) if isinstance(body, dict | list) else body) for key, body in pairs]
    rules([Incoming(id=1, consumer="c", topic="t", key=key, body=body) for key, body in encoded])


def send(rules, *keys):
    """What a producer would send for these registered keys."""
    with db.atomic():
        texts = documents.read(documents.resolve(Converter(rules).shape()), keys)
    now = datetime.now(UTC)
    pairs = zip(keys, texts, strict=True)
    sent = rules([Change("p", key, text and exact_json.parse(text), text is None, None, now) for key, text in pairs])
    return [replace(each, key=each.key or key) for each, key in zip(sent, keys, strict=True)]


def body_of(rules, key):
    return send(rules, key)[0].body.decode()
