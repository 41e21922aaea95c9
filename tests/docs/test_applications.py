import asyncio
import shutil

import asyncpg
import pytest
from confluent_kafka import Producer as KafkaProducer

import ferryman
from ferryman import Producer, Table
from ferryman.operations.check import check
from tests.docs.pages import block
from tests.processes import ROOT
from tests.waiting import wait_until

PAGE = "docs/applications.md"


def test_the_snippets_run(shop):
    shop.configure(
        Producer("confirmations"), events=[ferryman.Event("order_placed", handlers=[ferryman.EventHandler(print)])]
    )
    connection = shop.connect()
    block(PAGE, "Enqueueing on your transaction").run(ferryman=ferryman, connection=connection)
    connection.commit()
    assert [message.data for message in shop.published()] == [{"order": "A-1"}]
    names = block(PAGE, "Handlers on your ORM").run(Settings=ferryman.Settings, Consumer=ferryman.Consumer)
    assert names["FERRYMAN"].consumer("payments").using == "django.db.connection"

    async def place_order():
        connection = await asyncpg.connect(shop.url)
        await block(PAGE, "Asynchronous applications").run(ferryman=ferryman)["place_order"](connection, "A-2")
        await connection.close()

    shop.sql("create table orders (number text)")
    asyncio.run(place_order())
    assert shop.published()[-1].data == {"order": "A-2"}


@pytest.mark.parametrize("library", ["peewee", "django", "sqlalchemy"])
def test_an_example_rolls_back_sends_and_handles_on_real_workers(site, kafka, library):
    shutil.copytree(ROOT / "examples" / f"{library}_app", site.folder, dirs_exist_ok=True)
    with (site.folder / "settings.py").open("a") as settings:
        settings.write(
            f"\nimport dataclasses\nFERRYMAN = dataclasses.replace(FERRYMAN, name={site.name!r}, interval=0.1)\n"
        )
    site.env["KAFKA_PREFIX"] = f"{site.name}."
    payments = kafka.create_topic(f"{site.name}.bank.payments", 1)
    site.run("python", "-m", "shop", "create")
    site.ferryman("migrate")
    worker, _ = site.worker(), site.clock()
    site.run("python", "-m", "shop")
    bank = KafkaProducer({"bootstrap.servers": kafka.url})
    for _ in range(2):
        bank.produce(payments, '{"amount": 7}', "A-1", headers={"ce_id": "1", "ce_source": "bank"})
    bank.flush(30)

    wait_until(lambda: site.sql("select count(finished_at) from ferryman.incoming") == [(2,)], timeout=60)
    wait_until(lambda: site.sql("select bool_and(status = 'sent') from ferryman.outgoing") == [(True,)])
    assert site.sql("select * from orders") == [("A-1", 7)]
    outgoing = site.sql("select producer, key from ferryman.outgoing order by 1")
    assert outgoing == [("confirmations", "A-1"), ("orders", "A-1")]
    assert "Traceback" not in worker.log_text


CHANGES = {
    "alter table t add extra int": None,
    "alter table t rename note to remark": None,
    "alter table t drop note": None,
    "alter table t alter note type varchar(9)": None,
    "alter table t alter id type bigint": "stale",
    "alter table t rename id to number": "t.id does not exist",
    "alter table t drop shown": "shown",
    "drop table t; create table t (id int primary key, note text, shown bool default true)": "triggers",
    "alter table t rename to old; create table t (like old including all)": "triggers",
}


@pytest.mark.parametrize(("change", "stale"), CHANGES.items())
def test_the_applications_migration_is_never_blocked_and_check_names_what_went_stale(shop, change, stale):
    shop.sql("create table t (id int primary key, note text, shown bool default true)")
    shop.configure(Producer("ts", source=Table("t", where="shown")))
    shop.sql("insert into t values (1)")
    shop.drain()
    shop.sql("insert into t values (2)")
    shop.sql(f"set lock_timeout = '2s'; {change}")
    shop.sql("insert into t values (3)")
    findings = [str(finding) for finding in check(shop.settings) if 'producer "ts"' in str(finding)]
    if stale:
        assert any(stale in finding for finding in findings), findings
    else:
        assert [finding for finding in findings if "a backfill is due" not in finding] == []
        assert {message.key for message in shop.published()} == {"1", "2", "3"}
