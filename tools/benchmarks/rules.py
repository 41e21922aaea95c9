"""Ten-line invoices by conversion rules, against batch functions written by hand for the same bodies.

Only the stage in which the two differ is timed, in this process, so no broker's share evens them out.
"""

import os
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec
from psycopg2.extras import execute_values

import ferryman
from ferryman import Consumer, Producer, Settings
from ferryman.config.loading import adopt
from ferryman.operations.migrate import migrate
from ferryman.store.messages import endpoints, inbox
from ferryman.testing import in_process
from ferryman.transports.memory import Memory
from ferryman.transports.protocol import Record

from .bench import Bench, sql
from .case import Case, Invalid, Sample, Target

INVOICES = 20_000
CUSTOMERS = 1000
TABLES = """
create table customer (id serial primary key, tax_id text not null unique, name text);
create table invoice (
    id serial primary key, number text not null unique, issued_on date, state text,
    customer_id int references customer);
create table invoice_line (
    id serial primary key, invoice_id int not null references invoice, sku text, quantity int, price numeric(12, 2));
create index on invoice_line (invoice_id);
"""
FILL = f"""
insert into customer (tax_id, name) select 'T' || n, 'Customer ' || n from generate_series(0, {CUSTOMERS - 1}) n;
insert into invoice (number, issued_on, state, customer_id)
select 'N' || n, date '2024-01-01' + mod(n, 365), 'posted', 1 + mod(n, {CUSTOMERS})
from generate_series(1, %(count)s) n;
"""
FILL_LINES = """
insert into invoice_line (invoice_id, sku, quantity, price)
select id, 'S' || line, line, line + 0.25 from invoice, generate_series(1, 10) line order by id, line;
analyze
"""
RULES = """
table: invoice
match: [number]
fields:
  Number: number
  Date: {column: issued_on, format: "%d.%m.%Y"}
  State: {column: state, values: {draft: D, posted: P}}
  Customer:
    {column: customer_id, table: customer, match: [tax_id], missing: create, fields: {TaxId: tax_id, Name: name}}
  Lines: {rows: invoice_line, by: invoice_id, fields: {Sku: sku, Quantity: quantity, Price: price}}
"""
SOURCE = ferryman.Table(
    "invoice", parts={"invoice_line": ferryman.Part("invoice_id", columns=["sku", "quantity", "price"])}
)

encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=Decimal).decode


@ferryman.batch
def render(changes: list[ferryman.Change]) -> list[bytes]:
    ids = list({change.data["customer_id"] for change in changes})
    found = ferryman.database.execute_sql("select id, tax_id, name from customer where id = any (%s)", [ids])
    customers = {id: {"TaxId": tax_id, "Name": name} for id, tax_id, name in found}
    return [
        encode(
            {
                "Number": row["number"],
                "Date": date.fromisoformat(row["issued_on"]).strftime("%d.%m.%Y"),
                "State": {"draft": "D", "posted": "P"}[row["state"]],
                "Customer": customers[row["customer_id"]],
                "Lines": [
                    {"Sku": line["sku"], "Quantity": line["quantity"], "Price": line["price"]}
                    for line in row["invoice_line"]
                ],
            }
        )
        for row in (change.data for change in changes)
    ]


@ferryman.batch
def upsert(messages: list[ferryman.Incoming]) -> None:
    invoices = {document["Number"]: document for document in (decode(message.body) for message in messages)}
    cursor = ferryman.database.cursor()
    write = partial(execute_values, cursor, page_size=100_000)
    customers = {each["Customer"]["TaxId"]: each["Customer"]["Name"] for each in invoices.values()}
    write("insert into customer (tax_id, name) values %s on conflict do nothing", sorted(customers.items()))
    cursor.execute("select tax_id, id from customer where tax_id = any (%s)", [list(customers)])
    customer_ids = dict(cursor.fetchall())
    heads = [
        (
            number,
            datetime.strptime(each["Date"], "%d.%m.%Y").date(),
            {"D": "draft", "P": "posted"}[each["State"]],
            customer_ids[each["Customer"]["TaxId"]],
        )
        for number, each in invoices.items()
    ]
    statement = """insert into invoice (number, issued_on, state, customer_id) values %s on conflict (number) do update
        set (issued_on, state, customer_id) = (excluded.issued_on, excluded.state, excluded.customer_id)
        returning number, id"""
    ids = dict(write(statement, heads, fetch=True))
    cursor.execute("delete from invoice_line where invoice_id = any (%s)", [list(ids.values())])
    lines = [
        (ids[number], line["Sku"], line["Quantity"], line["Price"])
        for number, each in invoices.items()
        for line in each["Lines"]
    ]
    write("insert into invoice_line (invoice_id, sku, quantity, price) values %s", lines)


def body(number: int, quantity: int = 0) -> bytes:
    day = date.fromordinal(date(2024, 1, 1).toordinal() + number % 365)
    return encode(
        {
            "Number": f"N{number}",
            "Date": f"{day:%d.%m.%Y}",
            "State": "P",
            "Customer": {"TaxId": f"T{number % CUSTOMERS}", "Name": f"Customer {number % CUSTOMERS}"},
            "Lines": [{"Sku": f"S{n}", "Quantity": n + quantity, "Price": Decimal(f"{n}.25")} for n in range(1, 11)],
        }
    )


def _rules(bench: Bench, more: str = "") -> dict[str, Any]:
    (path := bench.folder() / "invoice.yaml").write_text(RULES + more)
    return {"rules": path}


def _deploy(bench: Bench, url: str, **declared: Any) -> Settings:
    settings = adopt(Settings("bench", brokers={"main": Memory()}, database_url=url, **declared))
    bench.round.callback(ferryman.database.point_at, None)
    list(migrate(settings))
    return settings


def _timed(bench: Bench, settings: Settings, stage: str, count: int) -> Sample:
    before, stopwatch = os.times(), bench.stopwatch()
    in_process.drain(settings, stage)
    sample = stopwatch.rate(count)
    # The servers are this process's children, so the stopwatch would count them twice.
    spent = round(sum(os.times()[:2]) - sum(before[:2]), 3)
    return Sample(sample.value, count, {**sample.cpu, "Python": spent})


def outgoing(options: Callable[[Bench], dict[str, Any]], bench: Bench) -> Sample:
    url, count = bench.database(), bench.size(INVOICES)
    sql(url, TABLES + FILL + FILL_LINES, {"count": count})
    sql(url, "update invoice set state = 'draft'")
    settings = _deploy(bench, url, producers=[Producer("invoices", **options(bench))])
    sql(url, "update invoice set state = 'posted'")
    sql(url, "vacuum analyze invoice")
    sample = _timed(bench, settings, "serialize", count)
    made = sorted(bytes(made) for (made,) in sql(url, "select body from ferryman.queued where stage = 'publish'"))
    if made != sorted(body(number) for number in range(1, count + 1)):
        raise Invalid(f"{len(made)} bodies were made, and they are not the {count} expected")
    return sample


def incoming(options: Callable[[Bench], dict[str, Any]], bench: Bench, per_message: int = 1) -> Sample:
    """Half of the invoices are there already, and each of their lines changes."""
    url, count = bench.database(), bench.size(INVOICES)
    sql(url, TABLES + FILL + FILL_LINES, {"count": count // 2})
    settings = _deploy(bench, url, consumers=[Consumer("invoices", topics=["invoices"], **options(bench))])
    usual: dict[str, Any] = {"topic": "invoices", "headers": (), "timestamp": 1.7e9, "partition": 0}
    records = [Record(key=f"N{n}".encode(), body=body(n, quantity=1), offset=n, **usual) for n in range(1, count + 1)]
    if per_message > 1:
        files = (
            b",".join(each.body or b"" for each in records[n : n + per_message]) for n in range(0, count, per_message)
        )
        records = [
            Record(key=None, body=b'{"Invoices":[%s]}' % file, offset=n, **usual) for n, file in enumerate(files)
        ]
    with ferryman.database.borrowed():
        for start in range(0, len(records), 2000):
            inbox.store(endpoints.id_of("consumer", "invoices"), records[start : start + 2000], "bench")
    sample = _timed(bench, settings, "deserialize", count)
    stored = sql(url, "select count(distinct invoice_id), count(*), sum(quantity) from invoice_line")
    if stored != [(count, 10 * count, 65 * count)]:
        raise Invalid(f"{count} invoices left these invoices, lines and quantities: {stored[0]}")
    return sample


CASES = [
    Case(
        f"rules-{direction}",
        f"Ten-line invoices, {stage}",
        "invoices/s",
        {"rules": partial(measure, _rules), "by hand": partial(measure, by_hand)},
        [Target("rules", at_least=0.7, of="by hand")],
        note=f"One thread runs the {stage} stage alone, in JSON.",
    )
    for direction, stage, measure, by_hand in (
        ("out", "serialize", outgoing, lambda bench: {"source": SOURCE, "key": "number", "serializer": render}),
        ("in", "deserialize", incoming, lambda bench: {"handler": upsert}),
    )
]
CASES.append(
    Case(
        "rules-each",
        "Ten-line invoices, a hundred in each message",
        "invoices/s",
        {
            "each": partial(incoming, partial(_rules, more="each: Invoices"), per_message=100),
            "one in a message": partial(incoming, _rules),
        },
        [Target("each", at_least=0.9, of="one in a message")],
        note="One thread runs the deserialize stage alone, in JSON.",
    )
)
