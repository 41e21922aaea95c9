"""`enqueue_async` and `emit_async`, on each library's connection."""

import asyncio
import json
import runpy
from contextlib import asynccontextmanager
from decimal import Decimal

import asyncpg
import psycopg
import pytest
from fastapi.testclient import TestClient
from psycopg.rows import dict_row
from sqlalchemy import make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from ferryman import Event, EventHandler, FerrymanError, Producer, emit_async, enqueue_async
from tests.processes import ROOT

AWKWARD = "100% $1 :p1 'é'"


@asynccontextmanager
async def on_asyncpg(url):
    async def set_codec(connection):
        await connection.set_type_codec("json", encoder=json.dumps, decoder=json.loads, schema="pg_catalog")

    async with (
        asyncpg.create_pool(url, min_size=1, init=set_codec) as pool,
        pool.acquire() as connection,
        connection.transaction(),
    ):
        with pytest.raises(FerrymanError, match="A pool or an engine has no transaction"):
            await enqueue_async("out", body="x", using=pool)
        yield connection


@asynccontextmanager
async def on_psycopg(url):
    async with await psycopg.AsyncConnection.connect(url, row_factory=dict_row) as connection:
        yield connection


def on_sqlalchemy(driver, *, session):
    @asynccontextmanager
    async def transaction(url):
        engine = create_async_engine(make_url(url).set(drivername=f"postgresql+{driver}"))
        try:
            async with AsyncSession(engine) if session else engine.connect() as using:
                yield using
                await using.commit()
        finally:
            await engine.dispose()

    return transaction


TRANSACTIONS = {
    "asyncpg": on_asyncpg,
    "psycopg": on_psycopg,
    "session on asyncpg": on_sqlalchemy("asyncpg", session=True),
    "session on psycopg": on_sqlalchemy("psycopg", session=True),
    "connection on asyncpg": on_sqlalchemy("asyncpg", session=False),
}


def test_messages_and_events_commit_and_roll_back_with_each_librarys_transaction(shop):
    handled = []

    def note(job):
        handled.append(job.params)

    async def use(name, transaction):
        with pytest.raises(ZeroDivisionError):
            async with transaction(shop.url) as using:
                await enqueue_async("out", "undone", body="0", using=using)
                await emit_async("placed", {"by": "undone"}, using=using)
                raise ZeroDivisionError
        async with transaction(shop.url) as using:
            # A refusal leaves the transaction usable.
            with pytest.raises(FerrymanError, match='did you mean "out"'):
                await enqueue_async("outt", body="0", using=using)
            with pytest.raises(FerrymanError, match='did you mean "placed"'):
                await emit_async("plaecd", using=using)
            assert await enqueue_async("out", name, data=[AWKWARD, Decimal("1.10")], using=using) > 0
            assert await enqueue_async("out", name, body="1", delay=3600, using=using) > 0
            assert len(await emit_async("placed", {"by": name}, using=using)) == 1

    shop.configure(Producer("out"), events=[Event("placed", handlers=[EventHandler(note)])])
    for name, transaction in TRANSACTIONS.items():
        asyncio.run(use(name, transaction))
    assert {it.key: it.data for it in shop.published()} == {name: [AWKWARD, Decimal("1.10")] for name in TRANSACTIONS}
    assert sorted(params["by"] for params in handled) == sorted(TRANSACTIONS)
    assert shop.statuses() == ["sent", "delayed"] * len(TRANSACTIONS)
    with pytest.raises(FerrymanError, match="synchronous connection goes to enqueue"):
        asyncio.run(enqueue_async("out", body="0", using=shop.connect()))


def test_the_fastapi_example_rolls_back_an_order_that_it_refuses(shop, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", shop.url)
    folder = ROOT / "examples" / "fastapi_app"
    example = runpy.run_path(str(folder / "shop.py"), run_name="__main__")
    shop.configure(*runpy.run_path(str(folder / "settings.py"))["FERRYMAN"].producers)
    with TestClient(example["app"]) as client:
        assert client.post("/orders/A-1?quantity=1").status_code == 201
        assert client.post("/orders/A-2?quantity=99").status_code == 409
    assert shop.sql("select number from orders") == [("A-1",)]
    assert sorted((it.topic, it.key) for it in shop.published()) == [
        ("shop.confirmations", "A-1"),
        ("shop.orders", "A-1"),
    ]
    shop.advance("3d")
    assert [it.key for it in shop.published("shop.reminders")] == ["A-1"]
