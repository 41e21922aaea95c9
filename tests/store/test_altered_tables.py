"""Capture goes on when a table is altered under it, also on connections that have written before."""

import pytest

from ferryman import Part, Producer, Table

PLAIN = "create table item (id int primary key, name text, shown boolean default true)"
PARTITIONED = (
    f"{PLAIN} partition by hash (id); create table item_0 partition of item for values with (modulus 1, remainder 0)"
)


def write_often(shop):
    """Write until the connection has cached a plan for each operation."""
    for _ in range(7):
        shop.sql("insert into item (id) values (1); update item set name = 'a'; delete from item")
    shop.sql("insert into item (id, name) values (1, 'a')")
    shop.drain()
    shop.broker.sent.clear()


@pytest.mark.parametrize("keep", ["latest", "all"])
@pytest.mark.parametrize(
    ("alter", "update", "fields"),
    [
        ("add size int", "size = 3", {"name": "a", "size": 3}),
        ("rename name to title", "title = 'b'", {"title": "b"}),
        ("alter name type int using 0", "name = 5", {"name": 5}),
    ],
)
def test_connection_that_wrote_to_a_partitioned_table_sees_its_new_columns(shop, keep, alter, update, fields):
    shop.sql(PARTITIONED)
    shop.configure(Producer("items", source=Table("item"), keep=keep))
    write_often(shop)
    shop.sql(f"alter table item {alter}")
    shop.sql(f"update item set {update}")
    shop.drain()
    assert shop.sent() == [("1", {"id": 1, "shown": True} | fields)]
    assert shop.sql("select error from ferryman.capture_error") == []


def test_renamed_partitioned_table_still_takes_writes_and_keeps_their_rows(shop):
    shop.sql(PARTITIONED)
    shop.configure(Producer("items", source=Table("item"), keep="all", on_capture_error="raise"))
    shop.sql("alter table item rename to article; insert into article values (1, 'a'); delete from article")
    shop.configure(Producer("items", source=Table("article"), keep="all"))
    shop.drain()
    assert shop.sent() == [("1", {"id": 1, "name": "a", "shown": True}), ("1", None)]


@pytest.mark.parametrize("table", [PLAIN, PARTITIONED], ids=["plain", "partitioned"])
@pytest.mark.parametrize("keep", ["latest", "all"])
def test_key_is_registered_while_a_published_column_is_missing(shop, table, keep):
    shop.sql(f"{table}; insert into item values (2, 'b', true), (3, 'hidden', false)")
    shop.configure(Producer("items", source=Table("item", columns=["name"], where="shown"), keep=keep))
    shop.sql("alter table item rename name to title")
    shop.sql("update item set title = 'new'")
    shop.configure(Producer("items", source=Table("item", columns=["title"], where="shown"), keep=keep))
    shop.drain()
    assert shop.sent() == [("2", {"title": "new"})]
    # Only a producer that sends every version of a row may have lost one.
    assert len(shop.sql("select 1 from ferryman.capture_error")) == (keep == "all")


def test_key_is_registered_while_a_column_of_the_filter_or_of_a_part_is_missing(shop):
    shop.sql(f"{PLAIN}; create table line (id int primary key, item int, note text)")
    shop.sql("insert into item values (1), (2); insert into line values (1, 1, 'a')")
    shop.configure(Producer("items", source=Table("item", where="shown", parts={"line": Part("item", ["note"])})))
    shop.sql("alter table item drop shown; alter table line drop note")
    shop.sql("update line set id = 7; delete from item where id = 2")
    shop.configure(Producer("items", source=Table("item", parts={"line": Part("item", ["id"])})))
    shop.drain()
    assert dict(shop.sent()) == {"1": {"id": 1, "name": None, "line": [{"id": 7}]}, "2": None}
