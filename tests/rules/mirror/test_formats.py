"""A mirror reads whatever a consumer can: Debezium's envelope, Avro, and JSON under a registered schema."""

import pytest

from ferryman import Consumer, Mirror, Producer, RecordSet, Table
from tests.avro.conftest import peer, registry  # noqa: F401
from tests.debezium import recording, scenario
from tests.rules.mirror.delivery import settle, unfinished

# Debezium sends an interval as microseconds, and moves a time with a zone to UTC.
LOSSY = ["span", "zoned_clock"]


@pytest.mark.parametrize("connector", ["default", "bare"])
def test_debeziums_own_records_make_an_equal_copy(shop, connector):
    tables = ("kinds", "line", "note")
    shop.sql(f"{scenario.TABLES}; create schema source")
    for statement in (scenario.EXISTING, *scenario.STATEMENTS):
        shop.sql(statement)
    for it in tables:
        shop.sql(f"alter table {it} set schema source; create table {it} (like source.{it} including all)")
    topics = [f"server.public.{it}" for it in tables]
    shop.configure(Consumer("copy", topics=topics, handler=Mirror(), envelope="debezium"))
    for table, topic in zip(tables, topics, strict=True):
        records = recording.recorded()[connector][table]
        shop.feed("copy", *({"topic": topic, "key": key, "body": body} for key, body in records))
    settle(shop)
    assert [error for *_, error in unfinished(shop) if "was truncated" not in error] == []
    # Debezium sends the NaN of row 4 as null.
    rows = "select to_jsonb(it) - %s::text[] from {}kinds it where id <> 4 order by id"
    assert shop.sql(rows.format(""), LOSSY) == shop.sql(rows.format("source."), LOSSY)
    assert shop.sql("table line order by 1, 3") == shop.sql("table source.line order by 1, 3")
    # The update did not send the large values again.
    assert shop.sql("select title, length(content), cardinality(marks) from note") == [("second", 2100, 530)]


@pytest.mark.usefixtures("peer")
@pytest.mark.parametrize("options", [{"format": "avro"}, {"format": "json_schema"}, {"envelope": "debezium"}], ids=str)
def test_what_a_producer_sends_in_any_format_makes_an_equal_copy(shop, options):
    tables = """
        create table bill (day date, "No." int, total numeric(8, 2), at timestamptz, scan bytea, tags text[],
            extra jsonb, primary key (day, "No."));
        create table line (id int primary key, day date, "No." int, foreign key (day, "No.") references bill);
        create table price (list int, sku uuid, amount numeric, primary key (list, sku))"""
    shop.sql(f"create schema source; set search_path = source; {tables}; reset search_path; {tables}")
    sources = {
        "bill": Table("source.bill", parts={"source.line": ["day", "No."]}),
        "price": RecordSet("source.price", by="list"),
    }
    if "envelope" in options:
        sources = {name: Table(f"source.{name}") for name in ("line", "bill", "price")}
    shop.configure(
        *(Producer(name, source=source, **options) for name, source in sources.items()),
        Consumer("copy", topics=[f"shop.{name}" for name in sources], handler=Mirror(), **options),
    )
    steps = [
        """insert into source.bill select '2024-02-29', n, 1.10, '2024-01-01 10:00:00.5+03', '\\x00ff',
               '{a,NULL}', '{"a": [1]}' from generate_series(1, 2) n;
           insert into source.line select "No.", day, "No." from source.bill;
           insert into source.price select n % 2, gen_random_uuid(), n * 1.50 from generate_series(1, 4) n""",
        """delete from source.line where id = 1; delete from source.bill where "No." = 1;
           update source.bill set extra = null; delete from source.price where list = 0 or amount < 2""",
    ]
    for step in steps:
        delivered = len(shop.broker.sent)
        shop.sql(step)
        shop.drain("serialize", "publish")
        shop.feed("copy", *({"topic": it.topic, "key": it.key, "body": it.body} for it in shop.broker.sent[delivered:]))
        settle(shop)
        assert unfinished(shop) == []
        for table in ("bill", "line", "price"):
            rows = shop.sql(f"select to_jsonb(it) from source.{table} it order by 1")
            assert rows
            assert shop.sql(f"select to_jsonb(it) from {table} it order by 1") == rows
