"""The examples in docs/events.md and docs/flows.md."""

import sys
from dataclasses import replace
from decimal import Decimal

import pytest

import ferryman
from ferryman.flows.findings import findings
from tests.docs.pages import block, blocks


@pytest.fixture
def deploy(flows, monkeypatch):
    def deploy(page):
        for example in blocks(page):
            if example.title:
                example.write(flows.folder)
        declared = blocks(page)[0].run()["FERRYMAN"]
        flows.shop.settings = replace(declared, brokers={"main": flows.shop.broker}, database_url=flows.shop.url)
        flows.shop.configure(*declared.producers)
        assert findings(flows.shop.settings) == []

    monkeypatch.chdir(flows.folder)
    monkeypatch.syspath_prepend(flows.folder)
    yield deploy
    for module in ("prices", "credit"):
        sys.modules.pop(module, None)


def test_the_events_page(shop, deploy):
    shop.sql("create table product as select 1 as id, 1.004 as price, true as draft")
    shop.sql("alter table product add primary key (id)")
    deploy("docs/events.md")
    block("docs/events.md", "Starting an event").run(ferryman=ferryman)
    shop.sql(block("docs/events.md", "Starting an event", "sql").text)
    shop.sql("update product set draft = false")
    shop.drain()
    assert shop.sql("select price from product") == [(Decimal("5.00"),)]


def test_the_flows_page(shop, flows, deploy):
    shop.sql("create table orders as select * from (values (1, 5), (2, 500), (3, 5000)) it (id, total)")
    deploy("docs/flows.md")
    runs = [flows.run(event="order.placed", id=number) for number in (1, 2, 3)]
    assert [(run.job.status, len(run.history)) for run in runs] == [("done", 3), ("done", 4), ("failed", 3)]
    assert sorted(shop.sent()) == [("1", {"id": 1, "total": 5}), ("2", {"id": 2, "total": 500})]
    assert flows.run(event="quote.wanted", id=4).job.step == "answer"

    shop.sql("create table price (sku text, price numeric, currency text)")
    lines = '<Line sku="a"><Price>1.10</Price></Line><Line sku="b"><Price>2</Price></Line>'
    flows.run(event="prices.received", list=7, xml=f'<Prices currency="EUR">{lines}</Prices>')
    assert shop.sql("select * from price order by sku") == [("a", Decimal("1.10"), "EUR"), ("b", 2, "EUR")]
