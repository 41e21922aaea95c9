import pytest

from ferryman import FerrymanError, Producer, RecordSet, Table
from ferryman.operations import backfill
from ferryman.operations.backfill import start_backfill
from ferryman.operations.foreground import run_here
from ferryman.pipeline.outgoing import serialize
from ferryman.runtime.worker import Host, Worker


@pytest.fixture(autouse=True)
def product(shop, monkeypatch):
    monkeypatch.setattr(backfill, "CHUNK_KEYS", 7)
    shop.sql("create table product (id int primary key, branch text, day date)")
    shop.sql("insert into product select n, 'b''%' || n % 3, date '2030-01-01' + n % 10 from generate_series(1, 60) n")


def run(shop, **options):
    return run_here(shop.settings, start_backfill(shop.settings, "products", **options).id)


@pytest.mark.parametrize(
    ("source", "keys"), [(Table("product", where="id % 2 = 0"), 30), (RecordSet("product", by=["branch", "day"]), 30)]
)
def test_each_published_key_is_sent_once(shop, source, keys):
    shop.configure(Producer("products", source=source))
    job = run(shop)
    shop.drain()
    assert (job.status, job.done, job.total) == ("done", keys, keys)
    assert len(shop.sent()) == len(dict(shop.sent())) == keys
    assert all(body for _, body in shop.sent())


def test_it_goes_on_from_where_it_was_interrupted(shop, monkeypatch):
    shop.configure(Producer("products", source=Table("product")))
    register, chunks = backfill.outbox.register_later, []

    def cut_off_once(*arguments, **options):
        register(*arguments, **options)
        chunks.append(arguments[2][0])
        if len(chunks) == 3:
            backfill.documents.db.run("select pg_terminate_backend(pg_backend_pid())")

    monkeypatch.setattr(backfill.outbox, "register_later", cut_off_once)
    assert run(shop).done == 60
    assert chunks[:4] == ["1", "8", "15", "15"]
    assert shop.sql("select count(*), count(distinct key) from ferryman.outgoing") == [(60, 60)]


def test_live_change_does_not_wait_for_the_backfill(shop, monkeypatch):
    monkeypatch.setattr(backfill, "CHUNK_KEYS", 5000)
    shop.sql("insert into product select generate_series(61, 12000)")
    shop.configure(Producer("products", source=Table("product")))
    run(shop)
    shop.sql("insert into product values (0)")
    worker = Worker(shop.settings, Host(), "serialize")
    worker.enlist()
    for _ in range(Producer.lanes):
        serialize.step(worker)
    shop.drain("publish")
    assert "0" in dict(shop.sent())
    assert len(shop.sent()) < 5000


@pytest.mark.parametrize(("topic", "to", "count"), [("all", "new", 60), ("{branch}", "b'%1", 20)])
def test_it_loads_one_recipient_with_what_is_meant_for_it(shop, topic, to, count):
    shop.configure(Producer("products", source=Table("product"), topic=topic))
    run(shop, to=to)
    shop.drain()
    assert len(shop.sent()) == len(shop.sent(to)) == count


def test_producer_without_a_source_is_refused(shop):
    shop.configure(Producer("products"))
    with pytest.raises(FerrymanError, match="has no source"):
        run(shop)
