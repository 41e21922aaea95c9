import json
from dataclasses import replace
from unittest.mock import Mock

import httpx
import pytest

from ferryman import Consumer, Producer, Table, database
from ferryman.config.validation import faults
from models import TABLES
from tests.docs.pages import block

PAGE = "docs/producers.md"


@pytest.fixture(autouse=True)
def tables(shop):
    database.create_tables(TABLES)
    shop.sql("insert into product (code, name) values ('tea', 'Tea')")


def test_sources_and_enqueueing(shop):
    shop.configure(*block(PAGE, "Sources").run()["PRODUCERS"])
    shop.sql("""insert into invoice (id, number, customer) values (1, 'A-1', 'c');
        insert into invoice_line values (1, 1, 1, 3, 1); insert into stock_move values (1, 7, 1, 3)""")
    block(PAGE, "Enqueueing").run()
    shop.sql(block(PAGE, "Enqueueing", "sql").text)
    shop.drain()
    assert shop.sent("shop.invoices")[0][1]["invoice_line"] == [{"quantity": 3}]
    assert [key for key, _ in shop.sent("shop.moves") + shop.sent("shop.products")] == ["7", "1"]
    assert [body for key, body in shop.sent("shop.payments") if key == "42"] == ["paid", *[{"total": 9.9}] * 3, None]


def test_look_ups(shop):
    shop.sql("""insert into category values (1, 'd', 'Drink'); update product set category_id = 1;
        insert into invoice (id, number, customer) values (1, 'A-1', 'c');
        insert into invoice_line values (1, 1, 1, 3, 1)""")
    names = block(PAGE, "Look-ups").run()
    shop.configure(names["PRODUCTS"], names["INVOICES"])
    shop.sql("update category set name = 'Drinks'")
    shop.drain()
    assert shop.sent("shop.products") == [("1", {"name": "Tea", "category": {"id": 1, "code": "d", "name": "Drinks"}})]
    assert shop.sent("shop.invoices") == [("1", json.loads(block(PAGE, "Look-ups", "json").text))]


def test_serializer_and_routing(shop):
    routed = block(PAGE, "Routing").run()
    cards = Producer("cards", source=Table("product"), serializer=block(PAGE, "Serializers").run()["render"])
    shop.configure(cards, routed["BY_TEMPLATE"], routed["BY_FUNCTION"])
    for change in ("update product set name = 'Green'", "delete from product"):
        shop.sql(change)
        shop.drain()
    assert shop.sent("shop.cards") == [("1", {"title": "Green"}), ("1", None)]
    assert [len(shop.sent(topic)) for topic in ("stock.tea", "web", "till.tea")] == [2, 2, 2]


def test_consumers_page(shop):
    page = "docs/consumers.md"
    catalogue = block(page, "Handlers").run()["CATALOGUE"]
    categories = replace(catalogue, name="categories", handler=block(page, "Batches").run()["add_all"])
    quotes = replace(catalogue, name="quotes", handler=block(page, "Waiting and replying").run()["quote"])
    shop.configure(catalogue, categories, quotes, Producer("products", source=Table("product")))
    shop.feed("quotes", {"body": "rye", "reply_to": "asker"})
    shop.drain()
    shop.feed("catalogue", '{"code": "rye", "name": "Rye"}', "{}", {"key": "tea", "body": None})
    shop.feed("categories", {"key": "food", "body": "Food"})
    block(page, "Echo").run()
    shop.drain_until(shop.sent)
    assert shop.sql("select code from product union select code from category order by 1") == [
        ("food",),
        ("quiet",),
        ("rye",),
    ]
    assert shop.sent() == [(None, 0)]
    assert shop.statuses("incoming").count("processing_failed") == 1


def test_delays_section(shop):
    shop.configure(Producer("payments"))
    block(PAGE, "Delays").run()
    shop.sql(block(PAGE, "Delays", "sql").text)
    shop.advance("4d")
    assert shop.statuses() == ["sent", "delayed"] * 2


def test_trying_again_section(shop, monkeypatch):
    answers = [
        httpx.ConnectError("refused"),
        httpx.Response(503),
        httpx.Response(200, request=httpx.Request("POST", "/")),
    ]
    monkeypatch.setattr(httpx, "post", Mock(side_effect=answers))
    notify = block("docs/consumers.md", "Trying again later").run(CRM_URL="/")["notify"]
    shop.configure(Consumer("crm", topics=["in"], handler=notify))
    shop.feed("crm", "{}")
    shop.advance(2)
    assert shop.sql("select status, error from ferryman.incoming") == [("waiting", "the CRM answered 503")]
    shop.advance(30)
    assert shop.sql("select status, log from ferryman.incoming") == [("processed", "try 3")]


def test_settings_page():
    assert faults(block("docs/settings.md", "Settings").run()["FERRYMAN"]) == []


def test_what_changed(shop):
    shop.sql("create table offer (id int primary key, price numeric)")
    shop.configure(block(PAGE, "What changed").run()["DROPS"])
    shop.sql("insert into offer values (1, 5); update offer set price = 4.50")
    shop.sql("update offer set price = 6; delete from offer")
    shop.drain()
    assert shop.sent() == [("1", {"was": "5", "now": "4.50"})]
