"""The examples of the page on mirrors do what it says."""

from ferryman.operations.check import check
from tests.docs.pages import block
from tests.rules.mirror.delivery import send, settle, unfinished

PAGE = "docs/mirror.md"


def test_the_examples_run_as_they_are_written(shop):
    shop.sql("""create table customer (id int primary key, name text);
        create table invoice (id int primary key, customer_id int references customer);
        create table client (id int primary key, title text, deleted_at timestamptz)""")
    shop.configure(block(PAGE, "Mirrors").run()["COPY"])
    send(shop, ("invoice", 1, {"id": 1, "customer_id": 1}), ("invoice", 2, {"id": 2, "customer_id": 7}))
    send(shop, ("customer", 1, {"id": 1, "name": "Ada", "born": "1815-12-10"}))
    assert block(PAGE, "When the source gains a column", "text").text.strip() in "".join(map(str, check(shop.settings)))
    shop.sql("alter table customer add column born date")
    shop.sql("update ferryman.parked set ready_at = now() - interval '1 day'")
    settle(shop)
    assert shop.sql("select invoice.id, name from invoice, customer") == [(1, "Ada")]
    assert unfinished(shop) == [("2", "processing_failed", block(PAGE, "Any order of arrival", "text").text.strip())]

    shop.configure(block(PAGE, "Options").run()["COPY"])
    send(shop, ("customer", 2, {"id": 2, "name": "Bob", "password": "x"}))
    send(shop, ("customer", 2, None))
    assert shop.sql("select id, title, deleted_at is not null from client") == [(2, "Bob", True)]
