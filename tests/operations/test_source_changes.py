"""Rows that change with no trigger make a backfill due, and a worker never reads them by a stale definition."""

from dataclasses import replace

import pytest

from ferryman import Producer, Table
from ferryman.operations import backfill, health
from ferryman.operations.backfill import start_backfill

ITEMS = Producer("items", source=Table("item", parts={"line": "item"}))


@pytest.fixture(autouse=True)
def tables(shop):
    shop.sql("""create type size as enum ('s', 'm');
        create table item (id int primary key, name varchar(9), size size);
        create table line (id int primary key, item int, note text) partition by range (id);
        create table low partition of line for values from (0) to (10);
        create table high (like line);
        insert into item values (1, 'a', 's'); insert into line values (1, 1); insert into high values (11, 1)""")
    shop.configure(ITEMS)


def due(shop):
    return [it.cause for it in health.drift(shop.settings) if it.severity == "warning"]


def run_backfill(shop, **options):
    start_backfill(shop.settings, "items", **options)
    shop.drain()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("alter table item alter name type varchar(9) using upper(name)", "rewritten"),
        ("alter table line alter note type text using 'x'", "rewritten"),
        ("alter table item alter name type int using 0", "another type"),
        ("alter table item add price int default 5", "added with a default"),
        ("alter table item drop name", "dropped or renamed"),
        ("alter type size rename value 's' to 'small'", "enum"),
        ("alter table line attach partition high default", "attached"),
        ("alter table line detach partition low", "detached"),
        ("drop table low", "dropped"),
    ],
)
def test_backfill_is_due_until_it_has_run_even_after_a_migration(shop, change, cause):
    shop.sql(change)
    assert cause in due(shop)[0]
    assert any("a backfill is due" in line for line in shop.configure(ITEMS))
    run_backfill(shop, to="one.recipient")
    assert cause in due(shop)[0]
    run_backfill(shop)
    assert due(shop) == []


def test_changes_that_leave_the_rows_alone_need_no_backfill(shop):
    shop.sql("vacuum full item")
    shop.configure(ITEMS)
    shop.sql("""alter table item add price int, alter name type text, alter name set not null;
        alter type size add value 'l'; create index on item (name); alter table low rename to lowest;
        create table rest partition of line default""")
    shop.sql("insert into line values (20, 1)")
    assert due(shop) == []


def test_column_that_is_not_published_needs_no_backfill(shop):
    shop.configure(replace(ITEMS, source=Table("item", columns=["name"])))
    run_backfill(shop)
    shop.sql("alter table item add price int default 5, alter size type text using 'x'")
    assert due(shop) == []


def test_changed_filter_and_disabled_triggers_make_a_backfill_due(shop):
    shop.sql("alter table item disable trigger user")
    shop.configure(replace(ITEMS, source=replace(ITEMS.source, where="id > 0")))
    assert "the filter on public.item has changed" in due(shop)[0]
    assert "missing or disabled" in due(shop)[0]


def test_backfill_starts_again_if_the_table_changes_under_it(shop, monkeypatch):
    shop.sql("insert into item values (2, 'b')")
    monkeypatch.setattr(backfill, "CHUNK_KEYS", 1)
    answers = iter([True, False])

    def time_remains(turn):
        turn.unfinished = not next(answers, True)
        if turn.unfinished:
            shop.drain("serialize", "publish")
            shop.sql("alter table item add price int default 5")
        return not turn.unfinished

    monkeypatch.setattr(backfill.Turn, "time_remains", time_remains)
    run_backfill(shop)
    assert [body["price"] for body in dict(shop.sent()).values()] == [5, 5]
    assert due(shop) == []


def test_migration_and_backfill_clear_a_capture_error(shop):
    shop.sql("alter table item rename id to number; insert into item values (2)")
    shop.configure(ITEMS)
    assert list(health.capture_errors())
    run_backfill(shop)
    assert sorted(dict(shop.sent())) == ["1", "2"]
    assert list(health.capture_errors()) == []


def test_row_is_read_by_its_keys_new_type_at_once(shop):
    shop.sql("update item set name = 'b'")
    shop.drain()
    shop.sql("alter table item alter id type bigint; insert into item values (5000000000)")
    shop.drain()
    assert dict(shop.sent())["5000000000"]["id"] == 5000000000


def test_new_primary_key_waits_for_the_migration_and_sends_no_tombstone(shop):
    plain = replace(ITEMS, source=Table("item"))
    shop.configure(plain)
    shop.sql("update item set name = 'b'")
    shop.drain()
    shop.sql("alter table item drop constraint item_pkey, add primary key (name); insert into item values (2, 'c')")
    shop.drain()
    assert shop.statuses() == ["sent", "new"]
    shop.configure(plain)
    shop.sql("insert into item values (3, 'd')")
    shop.drain_until(lambda: "new" not in shop.statuses())
    assert dict(shop.sent())["d"]["id"] == 3
