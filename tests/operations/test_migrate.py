import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from ferryman import Consumer, FerrymanError, Producer, Table, database
from ferryman.operations.migrate import migrate

pytestmark = pytest.mark.empty_database

PRODUCTS = Producer("products", source=Table("product"))


@pytest.fixture(autouse=True)
def product(shop):
    shop.sql("create table product (id int primary key, name text)")


def run(settings, **options):
    with database.borrowed():
        return list(migrate(settings, **options))


def triggers(shop):
    return shop.sql("select count(*) from pg_trigger where tgrelid = 'product'::regclass")[0][0]


def test_several_at_once_do_each_thing_once_and_another_does_nothing(shop):
    settings = replace(shop.settings, producers=[PRODUCTS])
    with ThreadPoolExecutor(4) as pool:
        done = [line for lines in pool.map(run, [settings] * 4) for line in lines]
    assert len(done) == len(set(done))
    assert triggers(shop) == 4
    assert run(settings) == []


def test_writers_do_not_queue_behind_it(shop):
    slow, waiting = shop.connect(), threading.Event()
    shop.sql("insert into product values (1)", on=slow)
    with ThreadPoolExecutor(1) as pool:
        migration = pool.submit(run, replace(shop.settings, producers=[PRODUCTS]), waiting=waiting.set)
        assert waiting.wait(20)
        shop.sql("set lock_timeout = '10s'; insert into product values (2)")
        assert not migration.done()
        slow.commit()
    assert triggers(shop) == 4


def test_a_partition_that_is_created_meanwhile_does_not_leave_the_table_uncaptured(shop):
    shop.sql("create table sale (id int primary key) partition by range (id)")
    with database.borrowed():
        for line in migrate(replace(shop.settings, producers=[Producer("sales", source=Table("sale"))])):
            if "key function" in line:
                shop.sql("create table sale_all partition of sale default")
    shop.sql("insert into sale values (1)")
    assert shop.statuses() == ["new"]


def test_it_restores_a_disabled_trigger_and_removes_a_dropped_producers(shop):
    shop.configure(PRODUCTS)
    shop.sql("alter table product disable trigger user")
    assert shop.configure(PRODUCTS) == ['producer "products": set its triggers on "product"']
    shop.sql("insert into product values (1)")
    shop.configure()
    assert (triggers(shop), shop.statuses()) == (0, ["new"])


def test_it_names_every_broken_source_and_changes_nothing(shop):
    with pytest.raises(FerrymanError) as raised:
        shop.configure(
            Producer("a", source=Table("prodcut")),
            Producer("b", source=Table("product", columns=["nmae"])),
            Producer("c", source=Table("product"), key=["name"]),
            Producer("d", source=Table("product", where="size > 1")),
        )
    assert str(raised.value).splitlines() == [
        'producer "a": table "prodcut" does not exist; did you mean "product"?',
        'producer "b": table "product" has no column "nmae"; did you mean "name"?',
        'producer "c": (name) is not unique in table "product"; add a unique index, or use a RecordSet',
        'producer "d": its rows cannot be read: UndefinedColumn: column "size" does not exist',
    ]
    assert shop.sql("select to_regnamespace('ferryman')") == [(None,)]


def test_consumer_keeps_key_order_when_its_number_of_lanes_changes(shop):
    seen = []
    consumer = Consumer("inbox", topics=["in"], handler=lambda body, message: seen.append(int(body)))
    shop.configure(consumer)
    shop.feed("inbox", *({"key": str(n % 7), "body": str(n)} for n in range(20)))
    shop.configure(replace(consumer, lanes=1))
    shop.feed("inbox", *({"key": str(n % 7), "body": str(n)} for n in range(20, 40)))
    shop.drain()
    assert seen == list(range(40))


@pytest.mark.parametrize("together", [True, False])
def test_every_producer_of_a_partitioned_table_captures_every_partition(shop, together):
    shop.sql("""
        create table sale (id int primary key, product int) partition by range (id);
        create table sale_low partition of sale for values from (0) to (10);
        create table sale_high partition of sale for values from (10) to (30) partition by range (id);
        create table sale_teens partition of sale_high for values from (10) to (20)""")
    producers = [
        Producer("first", source=Table("sale")),
        Producer("second", source=Table("sale"), keep="all"),
        Producer("high", source=Table("sale_high")),
        Producer("products", source=Table("product", parts={"sale": "product"})),
    ]
    for count in [len(producers)] if together else range(1, len(producers) + 1):
        shop.configure(*producers[:count])
    assert run(shop.settings) == []
    shop.sql("""create table sale_later partition of sale_high for values from (20) to (30);
        insert into sale values (1, 1); insert into sale_teens values (11, 2); insert into sale_later values (21, 3)""")
    assert dict(shop.sql("select producer, array_agg(key order by id) from ferryman.outgoing group by 1")) == {
        "first": ["1", "11", "21"],
        "second": ["1", "11", "21"],
        "high": ["11", "21"],
        "products": ["1", "2", "3"],
    }


@pytest.mark.parametrize("change", ["disable trigger user", "enable replica trigger {row}", "enable trigger {row}"])
def test_it_restores_a_trigger_that_was_switched_off_on_one_partition(shop, change):
    shop.sql("""create table sale (id int primary key) partition by range (id);
        create table sale_all partition of sale default""")
    shop.configure(Producer("sales", source=Table("sale")))
    ((row,),) = shop.sql("select tgname from pg_trigger where tgrelid = 'sale_all'::regclass and tgparentid <> 0")
    shop.sql(f"alter table sale_all {change.format(row=row)}")
    assert run(shop.settings) == ['producer "sales": set its triggers on "sale"']
    missed = [] if change == "enable trigger {row}" else [("the triggers on public.sale_all were missing or disabled",)]
    assert shop.sql("select cause from ferryman.backfill_due") == missed
    shop.sql("set session_replication_role = replica; insert into sale values (1); reset session_replication_role")
    assert shop.statuses() == ["new"]
    assert run(shop.settings) == []
