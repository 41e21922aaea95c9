"""Rules, formats and contracts as the settings name them, through the real stages."""

import pytest

import ferryman
from ferryman import Consumer, Producer, RecordSet, Rules, Table
from tests.rules.shop import BODY, INVOICE, TABLES
from tests.rules.test_contracts import XSD, template

CUSTOMER = "table: customer\nmatch: tax_id\nfields: {TaxId: tax_id, Name: name}"


@pytest.fixture
def shop(shop):
    shop.sql(TABLES)
    return shop


def bodies(shop):
    return [(each.topic, each.key.decode(), each.body and each.body.decode()) for each in shop.broker.sent]


def test_one_file_captures_sends_and_applies_without_an_echo(shop, write):
    path = write("invoice.yaml", INVOICE)
    shop.configure(
        Producer("out", rules=path),
        Producer("audit", source=Table("invoice", columns=["state"])),
        Consumer("in", topics=["theirs"], rules=path),
    )
    shop.feed("in", BODY)
    shop.drain()
    shop.sql("update invoice_line set remark = 'not in the rules'")
    shop.drain()
    assert bodies(shop) == [("shop.audit", "1", '{"state":"posted"}')]
    shop.sql("update invoice_line set quantity = 3 where sku = 'b'")
    shop.drain()
    shop.sql("delete from invoice_line; delete from invoice")
    shop.drain()
    assert [sent[1:] for sent in bodies(shop) if sent[0] == "shop.out"] == [
        ("A1", BODY.replace(":2,", ":3,")),
        ("A1", None),
    ]


def test_rules_can_forward_what_they_apply(shop, write):
    path = write("invoice.yaml", INVOICE + "suppress: false")
    shop.configure(Producer("out", topic="{state}", rules=path), Consumer("in", topics=["theirs"], rules=path))
    shop.feed("in", BODY)
    shop.drain()
    assert bodies(shop) == [("posted", "A1", BODY)]


def test_a_source_adds_its_filter_or_makes_a_record_set(shop, write):
    moves = write("moves.yaml", "table: stock_move\nmatch: document\nfields: {Sku: sku}")
    shop.configure(
        Producer("c", source=Table("customer", where="city = 'Oslo'"), serializer=Rules(write("c.yaml", CUSTOMER))),
        Producer("m", source=RecordSet("stock_move", by=["document"], order_by="-sku"), rules=moves),
    )
    shop.sql("insert into customer (tax_id, city) values ('a', 'Oslo'), ('b', 'Rome')")
    shop.sql("insert into stock_move (document, sku) values ('d', 'x'), ('d', 'y')")
    shop.drain()
    assert sorted(bodies(shop)) == [
        ("shop.c", "a", '{"TaxId":"a","Name":null}'),
        ("shop.m", "d", '[{"Sku":"y"},{"Sku":"x"}]'),
    ]


def test_one_consumer_serves_several_types_and_waits_for_a_late_reference(shop, write):
    handlers = {
        "invoices": Rules(write("i.yaml", INVOICE.replace("create", "wait"))),
        "customers": Rules(write("c.yaml", CUSTOMER), format="xml"),
    }
    shop.configure(Consumer("in", topics=list(handlers), handlers=handlers))
    shop.feed("in", BODY, '{"Number": "A2", "State": "?"}', '{"Number": "A3"}')
    shop.drain()
    assert shop.statuses("incoming") == ["waiting", "processing_failed", "processed"]
    xml = '<?xml version="1.0" encoding="windows-1251"?><customer><TaxId>77</TaxId><Name>Яна</Name></customer>'
    shop.feed("in", {"topic": "customers", "body": xml.encode("cp1251")})
    shop.drain_until(lambda: shop.statuses("incoming")[0] == "processed")
    assert shop.sql("select number, name from invoice join customer c on c.id = customer_id") == [("A1", "Яна")]


def test_a_mistake_in_the_file_fails_no_message(shop, write):
    shop.configure(Consumer("in", topics=["t"], rules=write("c.yaml", CUSTOMER.replace("name", "title"))))
    shop.feed("in", '{"TaxId": "1"}')
    shop.drain()
    assert shop.statuses("incoming") == ["new"]
    shop.sql("alter table customer add title text")
    shop.drain_until(lambda: shop.statuses("incoming") == ["processed"])


def test_a_contract_holds_for_ready_bodies_and_custom_handlers(shop, write):
    contract, seen = write("c.json", '{"properties": {"total": {"minimum": 0}}}'), []
    shop.configure(
        Producer("out", contract=contract),
        Consumer("in", topics=["t"], contract=contract, handler=lambda body, message: seen.append(body)),
    )
    good, bad = '{"total":1}', '{"total":-1}'
    for key, given in enumerate([{"body": bad}, {"data": {"total": -1}}, {"body": good}]):
        ferryman.enqueue("out", key, using=shop.connect(autocommit=True), **given)
    shop.feed("in", bad, good)
    shop.drain()
    assert ([body for *_, body in bodies(shop)], seen) == ([good], [good])
    failed = "select error from ferryman.{} where status = 'processing_failed'"
    errors = shop.sql(f"{failed.format('outgoing')} union all {failed.format('incoming')}")
    assert errors == [(f"the body breaks the contract {contract}: $.total: -1 is less than the minimum of 0",)] * 3


def test_xml_and_stylesheets_serve_default_bodies_and_custom_functions(shop, write):
    xslt = write("s.xsl", template('<Name><xsl:value-of select="*/name"/></Name>'))
    contract, seen = write("n.xsd", XSD.format('<xs:element name="Name" type="xs:string"/>')), []
    source = Table("customer", columns=["name"])
    shop.configure(
        Producer("plain", source=source, format="xml"),
        Producer("styled", source=source, xslt=xslt, contract=contract),
        Producer("own", source=source, xslt=xslt, serializer=lambda change: "<a><name>Own</name></a>"),
        Consumer("text", topics=["t"], format="xml", handler=lambda body, message: seen.append(body)),
        Consumer("styled", topics=["t"], xslt=xslt, handler=lambda body, message: seen.append(body.strip())),
    )
    shop.sql("insert into customer (tax_id, name) values ('1', 'Zoë')")
    for consumer in ("text", "styled"):
        shop.feed(consumer, {"body": "<a><name>Яна</name></a>".encode("utf-16")})
    shop.drain()
    own, plain, styled = (body.strip() for *_, body in sorted(bodies(shop)))
    assert plain.endswith("><name>Zoë</name></customer>")
    assert (own.split("\n")[1], styled.split("\n")[1]) == ("<Name>Own</Name>", "<Name>Zoë</Name>")
    assert {each.content_type for each in shop.broker.sent} == {"application/xml"}
    assert sorted(text.rpartition("?>")[2].strip() for text in seen) == ["<Name>Яна</Name>", "<a><name>Яна</name></a>"]


def test_a_wait_on_a_date_and_a_fraction_ends_when_the_row_comes_or_the_time_is_up(shop, write):
    shop.sql("create table rate (id serial primary key, day date, value numeric, unique (day, value))")
    shop.sql("alter table invoice add rate int references rate")
    rate = "{column: rate, table: rate, match: [day, value], missing: wait, fields: {Day: day, Value: value}"
    text = f"table: invoice\nmatch: number\nfields:\n  No: number\n  Rate: {rate}}}\n  Soon: {rate}, timeout: 0.1}}"
    shop.configure(Consumer("in", topics=["t"], rules=write("r.yaml", text)))
    body = '{"No": "%s", "%s": {"Day": "2024-01-31", "Value": %s}}'
    shop.feed("in", body % ("a", "Rate", "1.10"), body % ("b", "Soon", "2"))
    shop.drain()
    shop.sql("insert into rate (day, value) values ('2024-01-31', 1.1)")
    shop.drain_until(lambda: shop.statuses("incoming") == ["processed", "processing_failed"])
    assert shop.sql("select number, rate from invoice") == [("a", 1)]
